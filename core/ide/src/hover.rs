//! What the word at a place means, and where it is defined.

use super::context::{Context, Known, word_at};
use super::{Facts, manual};
use tintype_ir::diagnostic::Span;
use tintype_ir::suggest::listed;
use tintype_ir::{Driver, FuncId, Pipeline, Type};
use tintype_syntax::resolve::{SymbolKind, resolve};
use tintype_syntax::{BUILT_INS, FORMS, Meaning, TokenKind, probe, syntax_tree, tokens};

/// Of the Funcs that one name stands for, in a `def` or a `repeat`.
const MOST_SHOWN: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hover {
    pub span: Span,
    /// As code. It may have several lines.
    pub signature: String,
    /// The manual's words or the author's comment, with code in backquotes. It may be empty.
    pub about: String,
    /// A topic and what is known of it, likewise.
    pub facts: Vec<(String, String)>,
}

/// `facts` is asked only about a Func or a size, and may give those of an older text.
pub fn hover<'f>(source: &str, offset: usize, facts: impl FnOnce() -> Option<&'f Facts>) -> Option<Hover> {
    let span = word_at(source, offset);
    let (word, context) = (&source[span.range()], Context::new(source, span).filter(|_| span.start < span.end)?);
    if let Some((signature, about)) = from_manual(&context, word) {
        return Some(Hover { span, signature, about: about.to_owned(), facts: vec![] });
    }
    let (pipeline, meanings) = probe(source, span.start as usize);
    let (mut funcs, mut values) = (Vec::new(), Vec::new());
    for meaning in meanings {
        match meaning {
            Meaning::Func(func) => funcs.push(func),
            Meaning::Value(value) => values.push(value),
        }
    }
    let Some(known) = symbol(&context, word) else {
        let built_in = BUILT_INS.iter().find(|built_in| built_in.name == word && context.back(1) != ".");
        return match (built_in, manual::keyword(word)) {
            (Some(built_in), _) => {
                let (about, facts) = (manual::built_in(word).to_owned(), listing("Gives", &values));
                Some(Hover { span, signature: built_in.usage(), about, facts })
            }
            _ if !funcs.is_empty() => Some(with_funcs(Hover { span, ..Hover::default() }, &pipeline, &funcs, facts())),
            (_, keyword) => keyword.map(|it| Hover { span, signature: it.0.into(), about: it.1.into(), facts: vec![] }),
        };
    };
    let mut hover = Hover { span, about: comment_on(source, &known), signature: known.head, facts: vec![] };
    let is_type = |value: &String| Type::ALL.iter().any(|ty| value.trim_start_matches('(').starts_with(ty.name()));
    hover.facts = match known.kind {
        SymbolKind::Func | SymbolKind::Input | SymbolKind::Table => {
            return Some(with_funcs(hover, &pipeline, &funcs, facts()));
        }
        SymbolKind::Def => listing("Gives", &values),
        _ if funcs.is_empty() => listing(if values.iter().any(is_type) { "Type" } else { "Is" }, &values),
        _ => listing("Is", &funcs.iter().map(|&func| pipeline.funcs[func].name.clone()).collect::<Vec<_>>()),
    };
    if known.kind == SymbolKind::Size {
        hover.facts.extend(facts().and_then(|it| it.size(word)).map(|size| ("Now".into(), size.to_string())));
    }
    Some(hover)
}

/// One fact, or none if there are no items.
fn listing(topic: &str, items: &[String]) -> Vec<(String, String)> {
    items.first().map(|_| (topic.to_owned(), listed(items))).into_iter().collect()
}

/// The name in the definition of the word at `offset`.
pub fn definition(source: &str, offset: usize) -> Option<Span> {
    let span = word_at(source, offset);
    let context = Context::new(source, span).filter(|_| span.start < span.end)?;
    // Expansion knows which member of a family is meant, and what follows a `.`.
    let is_path = context.back(1) == "." || source[span.end as usize..].starts_with('[');
    let known = symbol(&context, &source[span.range()]);
    if is_path
        && let (pipeline, meanings) = probe(source, span.start as usize)
        && let [Meaning::Func(func), ..] = meanings[..]
    {
        let defined = word_at(source, pipeline.funcs[func].span.start as usize);
        if known.is_none() || source[defined.range()] == source[span.range()] {
            return Some(defined);
        }
    }
    known.map(|known| known.span)
}

/// For a word whose place alone says what it is.
fn from_manual(context: &Context, word: &str) -> Option<(String, &'static str)> {
    let is_param = context.statement().first().is_some_and(|first| first.text == "param");
    let driver = |name: &str| {
        let driver = Driver::ALL.into_iter().find(|driver| driver.name() == name)?;
        Some((format!("from {name}"), manual::driver(driver)))
    };
    match context.back(1) {
        "from" if is_param => driver(word),
        "." if is_param => driver(&format!("{}.{word}", context.back(2))),
        "." => FORMS
            .iter()
            .find(|form| form.name == word)
            .map(|form| (form.usages().collect::<Vec<_>>().join("\n"), manual::directive(word))),
        ":" => Type::from_name(word).map(|ty| (ty.name().to_owned(), manual::of_type(ty))),
        _ => None,
    }
}

fn symbol(context: &Context, word: &str) -> Option<Known> {
    let mut found = None;
    resolve(&syntax_tree(context.source), &mut |mention| {
        if mention.name.span == context.word {
            found = Some(mention.symbol.map(|symbol| Known::new(symbol, context.source)));
        }
    });
    let in_broken_statement = || context.visible().into_iter().find(|known| known.name == word);
    found.unwrap_or_else(|| (context.back(1) != ".").then(in_broken_statement).flatten())
}

fn with_funcs(mut hover: Hover, pipeline: &Pipeline, funcs: &[FuncId], facts: Option<&Facts>) -> Hover {
    let mut signatures = Vec::new();
    for &id in funcs.iter().take(MOST_SHOWN) {
        let func = &pipeline.funcs[id];
        let vars: Vec<&str> = func.vars.iter().map(|&var| &*pipeline.vars[var].name).collect();
        let types = func.types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
        let types = if func.types.len() > 1 { format!("({types})") } else { types };
        signatures.extend(func.is_computed().then(|| format!("{}({}): {types}", func.name, vars.join(", "))));
        let Some(known) = facts.and_then(|facts| facts.func(&func.name)) else { continue };
        if funcs.len() == 1 {
            hover.facts.push(("Region".into(), known.region.clone()));
            hover.facts.extend(known.home.clone().map(|home| ("Computed".into(), home)));
        } else {
            let home = known.home.as_ref().map_or(String::new(), |home| format!("; {home}"));
            hover.facts.push((format!("`{}`", func.name), known.region.clone() + &home));
        }
    }
    if !signatures.is_empty() {
        signatures.extend((funcs.len() > MOST_SHOWN).then(|| format!("# and {} more", funcs.len() - MOST_SHOWN)));
        hover.signature = signatures.join("\n");
    }
    hover
}

/// The comment at the end of the line that defines it, or else the one just above that line.
fn comment_on(source: &str, known: &Known) -> String {
    if matches!(known.kind, SymbolKind::Variable | SymbolKind::Argument | SymbolKind::Size) {
        return String::new();
    }
    let start = source[..source.floor_char_boundary(known.span.start as usize)].rfind('\n').map_or(0, |at| at + 1);
    let own = tokens(source[start..].lines().next().unwrap_or_default());
    let comments: Vec<&str> = match own.last().filter(|last| last.kind == TokenKind::Comment) {
        Some(comment) => vec![comment.text],
        None => source[..start].lines().rev().map(str::trim).take_while(|line| line.starts_with("# ")).collect(),
    };
    comments.iter().rev().map(|comment| comment.trim_start_matches('#').trim()).collect::<Vec<_>>().join(" ")
}
