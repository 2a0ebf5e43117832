//! Hover and go-to-definition.

use serde::{Deserialize, Serialize};
use tintype_ir::diagnostic::Span;
use tintype_ir::suggest::quoted_list;
use tintype_ir::{DirectiveSpec, Driver, FuncId, Pipeline, Type};
use tintype_syntax::query::{Referent, ScalarInfo, Symbol, SymbolKind, imported_file, probe, resolve_names};
use tintype_syntax::{SourceMap, builtins};

use super::context::{Context, Declaration, word_at};
use super::modules::{self, Member, comment_on, summary};
use super::{Facts, manual};

/// One name in a `def` or a `repeat` can stand for many Funcs.
const MAX_SHOWN_FUNCS: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hover {
    pub span: Span,
    /// As code. It may have several lines.
    pub signature: String,
    /// The manual's words or the author's comment, with code in backquotes. It may be empty.
    pub documentation: String,
    /// Pairs of a heading and a text, with code in backquotes.
    pub facts: Vec<(String, String)>,
}

/// Describes the word at `offset`. `facts` is called only for a Func or a size, and may describe an older text.
pub fn hover<'s, 'f>(
    sources: impl Into<SourceMap<'s>>,
    offset: usize,
    facts: impl FnOnce() -> Option<&'f Facts>,
) -> Option<Hover> {
    let sources @ SourceMap { text: source, .. } = sources.into();
    let span = word_at(source, offset);
    let (word, context) = (&source[span.range()], Context::new(sources, span).filter(|_| span.start < span.end)?);
    if let Some(Member { declaration, documentation }) = member(&context, word) {
        let signature = declaration.head.replacen(' ', &format!(" {}.", context.back(2)), 1);
        let signature = if declaration.kind == SymbolKind::Func { declaration.head } else { signature };
        return Some(Hover { span, signature, documentation, facts: vec![] });
    }
    if let Some((signature, documentation)) = from_manual(&context, word) {
        return Some(Hover { span, signature, documentation: documentation.to_owned(), facts: vec![] });
    }
    let (pipeline, referents) = probe(sources, span.start as usize);
    let (mut funcs, mut values, mut has_type) = (Vec::new(), Vec::new(), false);
    for referent in referents {
        match referent {
            Referent::Func(func) => funcs.push(func),
            Referent::Value(components, shape) => {
                has_type |= matches!(components[0], ScalarInfo::Typed(_));
                let text = shape.spell(&mut components.iter().map(ToString::to_string));
                // NaN differs from itself, so the probe may repeat it.
                if !values.contains(&text) {
                    values.push(text);
                }
            }
        }
    }
    let Some(declaration) = symbol(&context, word) else {
        let builtin = builtins::find(word).filter(|_| context.back(1) != ".");
        return match (builtin, manual::keyword(word)) {
            (Some(builtin), _) => {
                let (documentation, facts) = (builtin.summary.to_owned(), listing("Gives", &values));
                Some(Hover { span, signature: builtin.usage(), documentation, facts })
            }
            _ if !funcs.is_empty() => Some(with_funcs(Hover { span, ..Hover::default() }, &pipeline, &funcs, facts())),
            (_, keyword) => {
                keyword.map(|it| Hover { span, signature: it.0.into(), documentation: it.1.into(), facts: vec![] })
            }
        };
    };
    let mut hover =
        Hover { span, documentation: comment_on(source, &declaration), signature: declaration.head, facts: vec![] };
    hover.facts = match declaration.kind {
        SymbolKind::Func | SymbolKind::Input | SymbolKind::Table => {
            return Some(with_funcs(hover, &pipeline, &funcs, facts()));
        }
        SymbolKind::Def => listing("Gives", &values),
        SymbolKind::Module => {
            hover.documentation = imported_file(sources, word).map_or(String::new(), |it| summary(sources.file(it).1));
            vec![]
        }
        _ if funcs.is_empty() => listing(if has_type { "Type" } else { "Is" }, &values),
        _ => listing("Is", &funcs.iter().map(|&func| pipeline.funcs[func].name.clone()).collect::<Vec<_>>()),
    };
    if declaration.kind == SymbolKind::Size {
        hover.facts.extend(facts().and_then(|it| it.size(word)).map(|size| ("Now".into(), size.to_string())));
    }
    Some(hover)
}

/// `(a, b)`, or `a` alone.
fn tuple_text(components: &[impl ToString]) -> String {
    let text = components.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if components.len() > 1 { format!("({text})") } else { text }
}

/// One fact, or none if there are no items.
fn listing(topic: &str, items: &[String]) -> Vec<(String, String)> {
    items.first().map(|_| (topic.to_owned(), quoted_list(items))).into_iter().collect()
}

/// The name in the definition of the word at `offset`, which may be in another [file](Span::file). For a module, or the
/// path in an `import`, it is the start of that file.
pub fn definition<'s>(sources: impl Into<SourceMap<'s>>, offset: usize) -> Option<Span> {
    let sources @ SourceMap { text: source, .. } = sources.into();
    let start_of = |name: &str| imported_file(sources, name).map(|file| Span::in_file(file, 0..0));
    let mut import = None;
    resolve_names(source, &mut |occurrence| {
        let is_around = |it: &Symbol| it.kind == SymbolKind::Module && it.head.range().contains(&offset);
        import = import.or(occurrence.symbol.filter(is_around));
    });
    if let Some(import) = import {
        return start_of(import.name.text);
    }
    let span = word_at(source, offset);
    let context = Context::new(sources, span).filter(|_| span.start < span.end)?;
    if let Some(member) = member(&context, &source[span.range()]) {
        return Some(member.declaration.span);
    }
    // Expansion knows which member of a family is meant, and what follows a `.`.
    let is_path = context.back(1) == "." || source[span.end as usize..].starts_with('[');
    let declaration = symbol(&context, &source[span.range()]);
    if is_path
        && let (pipeline, referents) = probe(sources, span.start as usize)
        && let [Referent::Func(func), ..] = referents[..]
    {
        let at = pipeline.funcs[func].span;
        let defined = Span::in_file(at.file(), word_at(sources.file(at.file()).1, at.local().start).range());
        if declaration.is_none() || sources.slice(defined) == sources.slice(span) {
            return Some(defined);
        }
    }
    declaration.and_then(|it| if it.kind == SymbolKind::Module { start_of(&it.name) } else { Some(it.span) })
}

fn member(context: &Context, word: &str) -> Option<Member> {
    modules::members(context)?.into_iter().find(|member| member.declaration.name == word)
}

/// The documentation of a word that its context alone identifies: a type, a directive, or what follows `from`.
fn from_manual(context: &Context, word: &str) -> Option<(String, &'static str)> {
    let is_param = context.statement().first().is_some_and(|first| first.text == "param");
    let driver = |name: &str| Some((format!("from {name}"), manual::driver(Driver::named(name)?)));
    match context.back(1) {
        "from" if is_param && word == "key" => Some(("from key.left, key.a, key[1]".into(), manual::KEY)),
        "from" if is_param => driver(word),
        "." if is_param => driver(&format!("{}.{word}", context.back(2))),
        "." => DirectiveSpec::named(word).map(|spec| (spec.usages().collect::<Vec<_>>().join("\n"), spec.description)),
        ":" => Type::from_name(word).map(|ty| (ty.name().to_owned(), manual::of_type(ty))),
        _ => None,
    }
}

fn symbol(context: &Context, word: &str) -> Option<Declaration> {
    let mut found = None;
    resolve_names(context.source, &mut |occurrence| {
        if occurrence.name.span == context.word {
            found = Some(occurrence.symbol.map(|symbol| Declaration::new(symbol, context.source)));
        }
    });
    let in_broken_statement = || context.visible().into_iter().find(|declaration| declaration.name == word);
    found.unwrap_or_else(|| (context.back(1) != ".").then(in_broken_statement).flatten())
}

fn with_funcs(mut hover: Hover, pipeline: &Pipeline, funcs: &[FuncId], facts: Option<&Facts>) -> Hover {
    let mut signatures = Vec::new();
    for &id in funcs.iter().take(MAX_SHOWN_FUNCS) {
        let func = &pipeline.funcs[id];
        let vars: Vec<&str> = func.vars.iter().map(|&var| &*pipeline.vars[var].name).collect();
        let types = tuple_text(&func.types);
        signatures.extend(func.is_computed().then(|| format!("{}({}): {types}", func.name, vars.join(", "))));
        let Some(compiled) = facts.and_then(|facts| facts.func(&func.name)) else { continue };
        if funcs.len() == 1 {
            hover.facts.push(("Region".into(), compiled.region.clone()));
            hover.facts.extend(compiled.placement.clone().map(|placement| ("Computed".into(), placement)));
        } else {
            let placement = compiled.placement.as_ref().map_or(String::new(), |placement| format!("; {placement}"));
            hover.facts.push((format!("`{}`", func.name), compiled.region.clone() + &placement));
        }
    }
    if !signatures.is_empty() {
        signatures
            .extend((funcs.len() > MAX_SHOWN_FUNCS).then(|| format!("# and {} more", funcs.len() - MAX_SHOWN_FUNCS)));
        hover.signature = signatures.join("\n");
    }
    hover
}
