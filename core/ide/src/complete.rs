//! Completion.

use serde::{Deserialize, Serialize};
use tintype_ir::diagnostic::Span;
use tintype_ir::{ArgKind, DirectiveSpec, Driver, Type};
use tintype_syntax::query::{Referent, STATEMENT_KEYWORDS, SymbolKind, probe};
use tintype_syntax::source_map::standard_modules;
use tintype_syntax::{SourceMap, TokenKind, builtins};

use super::context::{Call, Context, Declaration, word_at};
use super::modules::{self, Member};
use super::{loops, manual};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CompletionKind {
    Value,
    Func,
    /// A loop, or a Func that has a legal loop for `compute_at` or `store_at`.
    Loop,
    Function,
    Directive,
    Type,
    Keyword,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Completion {
    pub label: String,
    pub kind: CompletionKind,
    /// Its declaration, or how it is called.
    pub detail: String,
    /// A sentence or two, with code in backquotes. It may be empty.
    pub documentation: String,
    /// For a function or a directive: whether its call has arguments.
    pub takes_arguments: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Completions {
    /// The word that is being written.
    pub replaces: Span,
    /// The likeliest first. They aren't filtered by what has been typed: see [`filter_completions`].
    pub items: Vec<Completion>,
}

impl Completion {
    fn new(label: impl Into<String>, kind: CompletionKind, detail: impl Into<String>) -> Self {
        Self { label: label.into(), kind, detail: detail.into(), documentation: String::new(), takes_arguments: None }
    }
}

impl From<Declaration> for Completion {
    fn from(declaration: Declaration) -> Self {
        let kind = match declaration.kind {
            SymbolKind::Func | SymbolKind::Input | SymbolKind::Table => CompletionKind::Func,
            SymbolKind::Def => CompletionKind::Function,
            _ => CompletionKind::Value,
        };
        Self::new(declaration.name, kind, declaration.head)
    }
}

pub fn complete<'s>(sources: impl Into<SourceMap<'s>>, offset: usize) -> Completions {
    let sources = sources.into();
    let replaces = word_at(sources.text, offset);
    Completions { replaces, items: Context::new(sources, replaces).map_or(vec![], |context| items(&context)) }
}

/// The items that match what has been typed: an exact match first, then prefix matches, then matches of an inner word.
pub fn filter_completions<'a>(items: &'a [Completion], typed: &str) -> Vec<&'a Completion> {
    let lowered = typed.to_lowercase();
    let rank = |item: &Completion| {
        let label = item.label.to_lowercase();
        let has_word = label.match_indices(['_', '.']).any(|(at, _)| label[at + 1..].starts_with(&lowered));
        let tests = [item.label == typed, item.label.starts_with(typed), label.starts_with(&lowered), has_word];
        tests.iter().position(|&passes| passes)
    };
    let mut ranked: Vec<_> = items.iter().filter_map(|item| Some((rank(item)?, item))).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}

fn items(context: &Context) -> Vec<Completion> {
    let statement = context.statement();
    let opening = statement.first().map_or("", |first| first.text);
    let follows_value = statement.last().is_some_and(|last| last.ends_operand());
    match (opening, context.back(2), context.back(1)) {
        (_, _, "input" | "param" | "table" | "let" | "def" | "repeat" | "for") => vec![],
        ("var", ..) if statement.len() == 1 => vec![],
        ("def", ..) if statement.iter().all(|token| token.text != "=") => vec![],
        (_, _, ":") => Type::ALL.iter().map(|ty| Completion::new(ty.name(), CompletionKind::Type, "")).collect(),
        ("import", _, "import") if statement.len() == 1 => standard_modules().map(module).collect(),
        ("import", "import", _) if follows_value => keywords(&["as"]),
        ("import", _, "as") => vec![],
        (_, _, "schedule") => keywords(&["auto"]),
        ("param", _, "from") => drivers(""),
        ("param", owner @ ("pointer" | "key"), ".") => drivers(&format!("{owner}.")),
        ("input", _, "from") => outputs(context),
        (_, _, ".") => members(context),
        ("input", _, "as") => keywords(&["stored"]),
        ("input", ..) if follows_value => keywords(&["in", "from", "as"]),
        ("param", ..) if follows_value => keywords(&["in", "from"]),
        ("output", _, "]" | ")") => keywords(&["as", "rows"]),
        ("output", "]" | ")", "rows") => [names(context), builtin_functions()].concat(),
        (_, "for" | "repeat" | ",", _) if follows_value && !context.is_in_schedule() => keywords(&["in", "for", "if"]),
        _ if follows_value => keywords(&["for", "if", "in", "else"]),
        ("output" | "label", _, "output" | "label") => funcs(context),
        ("", ..) if context.is_in_schedule() => [funcs(context), keywords(&["let", "repeat", "if"])].concat(),
        ("", ..) if context.is_in_braces() => {
            let of_blocks = keywords(&["var", "for", "if", "break"]);
            [keywords(&STATEMENT_KEYWORDS), of_blocks, names(context), builtin_functions()].concat()
        }
        ("", ..) => {
            [keywords(&STATEMENT_KEYWORDS), keywords(&["import"]), names(context), builtin_functions()].concat()
        }
        _ => (context.call().filter(|call| call.is_method).and_then(|call| directive_arguments(context, &call)))
            .unwrap_or_else(|| {
                let constants: Vec<&str> = builtins::CONSTANTS.iter().map(|constant| constant.name).collect();
                [names(context), builtin_functions(), keywords(&constants), keywords(&["true", "false"])].concat()
            }),
    }
}

fn keywords(words: &[&'static str]) -> Vec<Completion> {
    let item = |&word: &&str| {
        let (usage, documentation) = manual::keyword(word).unwrap_or_default();
        Completion { documentation: documentation.into(), ..Completion::new(word, CompletionKind::Keyword, usage) }
    };
    words.iter().map(item).collect()
}

fn names(context: &Context) -> Vec<Completion> {
    context.visible().into_iter().map(Completion::from).collect()
}

fn funcs(context: &Context) -> Vec<Completion> {
    names(context).into_iter().filter(|item| item.kind == CompletionKind::Func).collect()
}

fn builtin_functions() -> Vec<Completion> {
    let items = builtins::all().iter().map(|builtin| Completion {
        documentation: builtin.summary.into(),
        takes_arguments: Some(true),
        ..Completion::new(builtin.name, CompletionKind::Function, builtin.usage())
    });
    items.collect()
}

fn drivers(written: &str) -> Vec<Completion> {
    let item = |driver: Driver| {
        let item =
            Completion::new(driver.name().strip_prefix(written)?, CompletionKind::Value, driver.types()[0].name());
        Some(Completion { documentation: manual::driver(driver).into(), ..item })
    };
    Driver::with_keys().filter_map(item).collect()
}

fn outputs(context: &Context) -> Vec<Completion> {
    let outputs =
        context.repairs().flat_map(|text| probe(context.with_text(&text), 0).0.outputs.into_iter().map(|it| it.name));
    let mut names: Vec<String> = outputs.collect();
    names.sort();
    names.dedup();
    names.into_iter().map(|name| Completion::new(name, CompletionKind::Func, "output")).collect()
}

fn module((name, text): (&str, &str)) -> Completion {
    let item = Completion::new(name, CompletionKind::Value, format!("import {name}"));
    Completion { documentation: modules::summary(text), ..item }
}

/// After a `.`: what a module offers; or the Funcs inside the `def` that made the owner, and in a schedule the
/// directives.
fn members(context: &Context) -> Vec<Completion> {
    if let Some(members) = modules::members(context) {
        let item = |Member { declaration, documentation }| {
            let takes_arguments = (declaration.kind == SymbolKind::Def).then(|| !declaration.head.ends_with("()"));
            Completion { documentation, takes_arguments, ..declaration.into() }
        };
        return members.into_iter().map(item).collect();
    }
    let mut items = inner_funcs(context).unwrap_or_default();
    if context.is_in_schedule() {
        items.extend(DirectiveSpec::distinct().map(|spec| Completion {
            documentation: spec.description.into(),
            takes_arguments: Some(!spec.parameters.is_empty()),
            ..Completion::new(spec.name, CompletionKind::Directive, spec.usages().next().unwrap_or_default())
        }));
    }
    items
}

fn inner_funcs(context: &Context) -> Option<Vec<Completion>> {
    let mut earlier = context.before.iter().rev().skip(1).peekable();
    if earlier.peek()?.text == "]" {
        earlier.find(|token| token.text == "[");
    }
    let owner = earlier.next().filter(|token| token.kind == TokenKind::Name)?;
    context.repairs().take(2).find_map(|text| {
        let (pipeline, referents) = probe(context.with_text(&text), owner.span.start as usize);
        let &Referent::Func(func) = referents.first()? else { return None };
        let prefix = format!("{}.", pipeline.funcs[func].name);
        let named = pipeline.funcs.iter_enumerated().filter(|(id, _)| !pipeline.nameless.contains(id));
        let inner = named.filter_map(|(_, inner)| {
            let name = inner.name.strip_prefix(&prefix).filter(|name| !name.contains('.'))?;
            Some(Completion::new(name, CompletionKind::Func, &*inner.name))
        });
        Some(inner.collect())
    })
}

/// `None` where the argument is an ordinary expression.
fn directive_arguments(context: &Context, call: &Call) -> Option<Vec<Completion>> {
    let spec = DirectiveSpec::named(call.callee.text)?;
    if !matches!(context.back(1), "(" | ",") {
        return None;
    }
    let as_loop = |(name, detail): (String, String)| Completion::new(name, CompletionKind::Loop, detail);
    Some(match (spec.parameter(call.earlier.len()), &call.earlier[..]) {
        (Some(ArgKind::Host), _) => {
            let hosts = loops::hosts(context, call, spec).into_iter();
            hosts
                .map(|(name, loops)| Completion::new(name, CompletionKind::Loop, format!("at {}", loops.join(", "))))
                .collect()
        }
        (Some(ArgKind::HostLoop), [.., host]) => {
            loops::of_host(context, call, spec, host).into_iter().map(as_loop).collect()
        }
        (Some(ArgKind::Func), _) => funcs(context),
        (Some(ArgKind::Loop | ArgKind::Loops), earlier) => {
            let is_new = |(name, _): &(String, String)| earlier.iter().all(|taken| taken.trim() != name);
            loops::present(context, call).into_iter().filter(is_new).map(as_loop).collect()
        }
        // A new loop's name, or a number.
        _ => names(context).into_iter().filter(|item| item.kind == CompletionKind::Value).collect(),
    })
}
