//! Which definition each name in a file refers to.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::Span;
use tintype_ir::{DirectiveKind, FuncRef, Pipeline};
use tintype_syntax::query::{
    Referent, Symbol, SymbolKind, imported_file, probe, public_symbols, resolve_names, significant_tokens,
};
use tintype_syntax::source_map::{is_in_standard_module, resolve_path};
use tintype_syntax::{SourceMap, Token, TokenKind, tokens};

use super::context::word_at;
use super::schedule_words::ScheduleWords;
use super::workspace::{Workspace, imports_of};

/// Telling two inner Funcs of one name apart takes an expansion for each use.
const MAX_PROBES: usize = 64;

/// A name in a file of a [`Workspace`], or in a standard module.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub path: String,
    /// Its bytes in that file.
    pub start: usize,
    pub end: usize,
}

/// A use or a definition of a name, with the definition. That is `None` for a built-in, or for what is undefined.
pub(crate) type Occurrence = (Span, Option<Place>);

/// The name at `offset`, and its definition.
pub fn name_at(workspace: &Workspace, path: &str, offset: usize) -> Option<(String, Span, Option<Place>)> {
    let text = workspace.get(path)?;
    let word = word_at(text, offset);
    let name = text[word.range()].to_owned();
    let is_around = |(span, _): &Occurrence| span.start <= word.start && word.end <= span.end;
    let (_, definition) = occurrences(workspace, path, &[&name]).into_iter().find(is_around)?;
    Some((name, word, definition))
}

/// Every use of the name at `offset` in the workspace, and its definition.
pub fn references(workspace: &Workspace, path: &str, offset: usize) -> Vec<Place> {
    let Some((name, _, Some(definition))) = name_at(workspace, path, offset) else { return vec![] };
    let in_file = |path: &String| {
        let own = occurrences(workspace, path, &[&name]).into_iter().filter(|it| it.1.as_ref() == Some(&definition));
        own.map(|(span, _)| Place { path: path.clone(), start: span.range().start, end: span.range().end })
            .collect::<Vec<_>>()
    };
    workspace.iter().filter(|(_, text)| text.contains(&name)).flat_map(|(path, _)| in_file(path)).collect()
}

/// The occurrences of these names in one file, in order.
pub(crate) fn occurrences(workspace: &Workspace, path: &str, names: &[&str]) -> Vec<Occurrence> {
    let (text, imports) = (workspace.get(path).map_or("", String::as_str), imports_of(workspace, path));
    let file = File { sources: SourceMap::new(text, &imports), path, pipeline: OnceCell::new() };
    let (mut found, mut modules, mut symbols) = (Vec::new(), FxHashMap::default(), FxHashMap::default());
    resolve_names(text, &mut |occurrence| {
        let (name, symbol) = (occurrence.name, occurrence.symbol);
        symbols.extend(symbol.map(|symbol| (name.span.start, symbol)));
        found.extend(names.contains(&name.text).then_some((name.span, symbol)));
        let member = occurrence.member.filter(|_| symbol.is_some_and(|it| it.kind == SymbolKind::Module));
        modules.extend(member.map(|member| (member.span.start, name.text)));
    });
    let all = significant_tokens(tokens(text));
    let schedule = ScheduleWords::of(&all);
    let variables = Variables::of(&found, &symbols);
    let local = |span: Span| {
        if span.file() == 0 { symbols.get(&span.start).map_or(span, |it| variables.own(it)) } else { span }
    };

    let named = found.iter().filter(|(span, _)| !schedule.loops.contains_key(&span.start));
    let mut result: Vec<_> = named.map(|&(span, symbol)| (span, symbol.map(|it| variables.own(&it)))).collect();
    let (mut members, mut inner, mut probes) = (FxHashMap::default(), FxHashMap::default(), 0..MAX_PROBES);
    for (at, token) in all.iter().enumerate() {
        let start = token.span.start;
        if token.kind == TokenKind::String && schedule.span.is_some_and(|it| it.range().contains(&(start as usize))) {
            // A schedule may name a Func by its path, in quotes.
            let head = token.text.trim_start_matches('"').split(['.', '[', '"']).next().unwrap_or_default();
            let funcs = || public_symbols(text).into_iter().filter(|it| it.kind == SymbolKind::Func);
            let span = Span { start: start + 1, end: start + 1 + head.len() as u32 };
            let func = names.contains(&head).then(|| funcs().find(|it| it.name.text == head)).flatten();
            result.extend(func.map(|func| (span, Some(func.name.span))));
        }
        if token.kind != TokenKind::Name || !names.contains(&token.text) {
            continue;
        }
        let follows_dot = at > 0 && all[at - 1].text == ".";
        let definition = if let Some(&module) = modules.get(&start) {
            *members.entry((module, token.text)).or_insert_with(|| file.module_member(module, token.text))
        } else if let Some(&callee) = schedule.loops.get(&start) {
            // A loop that the schedule made itself is no occurrence of anything.
            let Some(variable) = file.loop_variable(callee, token.text) else { continue };
            Some(local(variable))
        } else if follows_dot && !schedule.is_own_word(token.span) {
            match inner.entry(token.text).or_insert_with(|| file.inner_definitions(token.text))[..] {
                [] => continue,
                [only] if may_have_members(&all[..at - 1], &symbols) => Some(only),
                ref several => probes.next().and_then(|_| file.inner_func(token.span, several)),
            }
        } else {
            continue;
        };
        result.push((token.span, definition));
    }
    tintype_ir::sort::by_key(&mut result, |(span, _)| span.start);
    result.dedup_by_key(|(span, _)| span.start);
    result.into_iter().map(|(span, definition)| (span, definition.map(|it| file.place(it)))).collect()
}

/// Whether what comes `before` a dot is something defined, and not a word such as `pointer`.
fn may_have_members(before: &[Token], symbols: &FxHashMap<u32, Symbol>) -> bool {
    match before {
        [.., dot, _] if dot.text == "." => true,
        [.., owner] => owner.kind != TokenKind::Name || symbols.contains_key(&owner.span.start),
        [] => false,
    }
}

struct File<'s> {
    sources: SourceMap<'s>,
    path: &'s str,
    pipeline: OnceCell<Pipeline>,
}

impl File<'_> {
    fn place(&self, span: Span) -> Place {
        let own = self.sources.file(span.file()).0;
        let path = match span.file() {
            0 => self.path.into(),
            _ if is_in_standard_module(span) => own.into(),
            _ => resolve_path(self.path, own).unwrap_or_default(),
        };
        Place { path, start: span.local().start, end: span.local().end }
    }

    fn module_member(&self, module: &str, name: &str) -> Option<Span> {
        let file = imported_file(self.sources, module)?;
        let symbol = public_symbols(self.sources.file(file).1).into_iter().find(|it| it.name.text == name)?;
        Some(Span::in_file(file, symbol.name.span.range()))
    }

    /// What `owner.name` could mean, where the owner is a Func: the definitions of `name` in the `def`s and blocks of
    /// every file in reach.
    fn inner_definitions(&self, name: &str) -> Vec<Span> {
        let mut found = Vec::new();
        let files =
            (0..).map(|file| (file, self.sources.file(file))).take_while(|(file, it)| *file == 0 || !it.0.is_empty());
        for (file, (_, text)) in files.filter(|(_, (_, text))| text.contains(name)) {
            resolve_names(text, &mut |it| {
                let is_inner = |symbol: Symbol| symbol.name.span == it.name.span && symbol.kind != SymbolKind::Variable;
                if it.name.text == name && it.symbol.is_some_and(is_inner) && it.top_level_definition().is_none() {
                    found.push(Span::in_file(file, it.name.span.range()));
                }
            });
        }
        found
    }

    /// The one of the `definitions` that expansion finds for the member at `span`.
    fn inner_func(&self, span: Span, definitions: &[Span]) -> Option<Span> {
        let (pipeline, referents) = probe(self.sources, span.start as usize);
        let &Referent::Func(func) = referents.first()? else { return None };
        definitions.iter().copied().find(|it| it.start == pipeline.funcs[func].span.start)
    }

    /// The variable that a loop is named after, in the directive whose name starts at `callee`.
    fn loop_variable(&self, callee: u32, name: &str) -> Option<Span> {
        let pipeline = self.pipeline.get_or_init(|| probe(self.sources, 0).0);
        let directives = &pipeline.schedule.as_ref()?.directives;
        let directive = directives.iter().find(|it| it.span.is_some_and(|span| span.start == callee))?;
        let (mut owner, stage) = match directive.kind {
            DirectiveKind::ComputeAt { host, .. } | DirectiveKind::StoreAt { host, .. } => (host, 0),
            _ => (directive.func, directive.stage),
        };
        // A Func that a directive returns has the names of the one that it was made from.
        let func = loop {
            match owner {
                FuncRef::Defined(func) => break &pipeline.funcs[func],
                FuncRef::Returned(index) => owner = directives[index].func,
            }
        };
        let own = func.stages.get(stage).into_iter().flat_map(|stage| &stage.loops).map(|it| it.var);
        let reductions = func.reductions.iter().flat_map(|&it| &pipeline.exprs.reductions[it].loops);
        let others = func.stages.iter().flat_map(|stage| &stage.loops).chain(reductions).map(|it| it.var);
        let mut variables = own.chain(func.vars.iter().copied()).chain(others).map(|var| &pipeline.vars[var]);
        variables.find(|var| var.name == name).map(|var| var.span).filter(|&span| self.sources.slice(span) == name)
    }
}

/// An update's free variable must have the name of the Func's own, so the two count as one.
struct Variables<'a, 's> {
    symbols: &'a FxHashMap<u32, Symbol<'s>>,
    /// By the start of the left side that declares them, and their names.
    declared: FxHashMap<(u32, &'s str), Span>,
}

impl<'a, 's> Variables<'a, 's> {
    fn of(found: &[(Span, Option<Symbol<'s>>)], symbols: &'a FxHashMap<u32, Symbol<'s>>) -> Self {
        let variables = found.iter().filter_map(|it| it.1).filter(|symbol| symbol.kind == SymbolKind::Variable);
        Self { symbols, declared: variables.map(|it| ((it.head.start, it.name.text), it.name.span)).collect() }
    }

    /// The name in the symbol's definition.
    fn own(&self, symbol: &Symbol<'s>) -> Span {
        let func = self.symbols.get(&symbol.head.start).filter(|func| func.kind == SymbolKind::Func);
        let first =
            func.filter(|_| symbol.kind == SymbolKind::Variable).map(|func| (func.head.start, symbol.name.text));
        first.and_then(|first| self.declared.get(&first)).copied().unwrap_or(symbol.name.span)
    }
}
