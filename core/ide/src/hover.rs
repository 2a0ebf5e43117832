//! Hover and go-to-definition.

use serde::{Deserialize, Serialize};
use tintype_ir::diagnostic::Span;
use tintype_ir::suggest::quoted_list;
use tintype_ir::{DirectiveSpec, Driver, FuncId, Pipeline, Type};
use tintype_syntax::query::{Referent, ScalarInfo, SymbolKind, probe, resolve_names};
use tintype_syntax::{TokenKind, builtins, tokens};

use super::context::{Context, Declaration, word_at};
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
pub fn hover<'f>(source: &str, offset: usize, facts: impl FnOnce() -> Option<&'f Facts>) -> Option<Hover> {
    let span = word_at(source, offset);
    let (word, context) = (&source[span.range()], Context::new(source, span).filter(|_| span.start < span.end)?);
    if let Some((signature, documentation)) = from_manual(&context, word) {
        return Some(Hover { span, signature, documentation: documentation.to_owned(), facts: vec![] });
    }
    let (pipeline, referents) = probe(source, span.start as usize);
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

/// The name in the definition of the word at `offset`.
pub fn definition(source: &str, offset: usize) -> Option<Span> {
    let span = word_at(source, offset);
    let context = Context::new(source, span).filter(|_| span.start < span.end)?;
    // Expansion knows which member of a family is meant, and what follows a `.`.
    let is_path = context.back(1) == "." || source[span.end as usize..].starts_with('[');
    let declaration = symbol(&context, &source[span.range()]);
    if is_path
        && let (pipeline, referents) = probe(source, span.start as usize)
        && let [Referent::Func(func), ..] = referents[..]
    {
        let defined = word_at(source, pipeline.funcs[func].span.start as usize);
        if declaration.is_none() || source[defined.range()] == source[span.range()] {
            return Some(defined);
        }
    }
    declaration.map(|declaration| declaration.span)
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

/// The comment at the end of the line that defines it, or else the one just above that line.
fn comment_on(source: &str, declaration: &Declaration) -> String {
    if matches!(declaration.kind, SymbolKind::Variable | SymbolKind::Argument | SymbolKind::Size) {
        return String::new();
    }
    let start =
        source[..source.floor_char_boundary(declaration.span.start as usize)].rfind('\n').map_or(0, |at| at + 1);
    let own = tokens(source[start..].lines().next().unwrap_or_default());
    let comments: Vec<&str> = match own.last().filter(|last| last.kind == TokenKind::Comment) {
        Some(comment) => vec![comment.text],
        None => source[..start].lines().rev().map(str::trim).take_while(|line| line.starts_with("# ")).collect(),
    };
    comments.iter().rev().map(|comment| comment.trim_start_matches('#').trim()).collect::<Vec<_>>().join(" ")
}
