//! Scopes, and the names bound in them.

use std::cell::Cell;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::Span;

use super::locals::Variable;
use super::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScopeId(usize);

/// The scopes in which statements look names up and bind new ones.
#[derive(Clone, Copy)]
pub struct Env {
    /// The innermost scope, where `let` binds.
    pub scope: ScopeId,
    /// Where inputs, params, tables and `def`s are bound. They escape an `if`, but not an iteration of a `repeat`.
    pub declarations: ScopeId,
    /// Where Funcs are bound. They escape both.
    pub func_scope: ScopeId,
    /// Outside every `def`, block and schedule.
    pub is_top: bool,
}

impl Env {
    pub fn top(scope: ScopeId) -> Self {
        Self { is_top: true, ..Self::inner(scope) }
    }

    pub fn inner(scope: ScopeId) -> Self {
        Self { scope, declarations: scope, func_scope: scope, is_top: false }
    }
}

/// A scope restricted to its first bindings. A `def` captures one, so it sees only the names defined before it.
#[derive(Clone, Copy)]
pub struct ScopeSnapshot {
    scope: ScopeId,
    before: usize,
}

/// `level` and the family `level[j]` don't clash.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key<'s> {
    Plain(&'s str),
    Family(&'s str),
}

impl<'s> Key<'s> {
    pub fn text(self) -> &'s str {
        let (Key::Plain(text) | Key::Family(text)) = self;
        text
    }
}

pub struct Binding<'s> {
    pub value: Value<'s>,
    pub span: Span,
    /// For a `def`'s argument: its reductions, which are ranked in source order when the body first uses it.
    pub unranked_reductions: Cell<Range<usize>>,
    pub variable: Option<Variable<'s>>,
    serial: usize,
}

struct Scope<'s> {
    parent: Option<ScopeSnapshot>,
    names: FxHashMap<Key<'s>, Binding<'s>>,
}

#[derive(Default)]
pub struct Scopes<'s> {
    scopes: Vec<Scope<'s>>,
    bindings: usize,
}

impl<'s> Scopes<'s> {
    fn open(&mut self, parent: Option<ScopeSnapshot>) -> ScopeId {
        self.scopes.push(Scope { parent, names: FxHashMap::default() });
        ScopeId(self.scopes.len() - 1)
    }

    pub fn root(&mut self) -> ScopeId {
        self.open(None)
    }

    pub fn child(&mut self, scope: ScopeId) -> ScopeId {
        self.open(Some(ScopeSnapshot { scope, before: usize::MAX }))
    }

    pub fn child_of(&mut self, snapshot: ScopeSnapshot) -> ScopeId {
        self.open(Some(snapshot))
    }

    pub fn snapshot(&self, scope: ScopeId) -> ScopeSnapshot {
        ScopeSnapshot { scope, before: self.bindings }
    }

    /// Replaces any binding of `key` in this scope.
    pub fn set(&mut self, scope: ScopeId, key: Key<'s>, value: Value<'s>, span: Span) {
        let binding =
            Binding { value, span, unranked_reductions: Cell::default(), variable: None, serial: self.bindings };
        self.bindings += 1;
        self.scopes[scope.0].names.insert(key, binding);
    }

    /// Looks in `scope` alone.
    pub fn own(&self, scope: ScopeId, key: Key<'s>) -> Option<&Binding<'s>> {
        self.scopes[scope.0].names.get(&key)
    }

    /// It must have been bound.
    pub fn own_mut(&mut self, scope: ScopeId, key: Key<'s>) -> &mut Binding<'s> {
        self.scopes[scope.0].names.get_mut(&key).expect("the name is bound")
    }

    pub fn is_empty(&self, scope: ScopeId) -> bool {
        self.scopes[scope.0].names.is_empty()
    }

    /// The bindings of `scope` alone, in the order they were made.
    pub fn all_own(&self, scope: ScopeId) -> Vec<(Key<'s>, &Binding<'s>)> {
        let mut all: Vec<_> = self.scopes[scope.0].names.iter().map(|(&key, binding)| (key, binding)).collect();
        tintype_ir::sort::by_key(&mut all, |(_, binding)| binding.serial);
        all
    }

    /// `scope` and those around it, innermost first.
    fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = ScopeSnapshot> {
        std::iter::successors(Some(ScopeSnapshot { scope, before: usize::MAX }), |inner| {
            let outer = self.scopes[inner.scope.0].parent?;
            Some(ScopeSnapshot { before: outer.before.min(inner.before), ..outer })
        })
    }

    /// The innermost binding of any of `keys`; within one scope, of the first.
    pub fn find(&self, scope: ScopeId, keys: &[Key<'s>]) -> Option<&Binding<'s>> {
        self.outwards(scope).find_map(|at| {
            keys.iter().find_map(|&key| self.own(at.scope, key).filter(|binding| binding.serial < at.before))
        })
    }

    pub fn visible_names(&self, scope: ScopeId) -> impl Iterator<Item = &'s str> {
        self.outwards(scope).flat_map(|at| {
            let names = self.scopes[at.scope.0].names.iter();
            names.filter(move |(_, binding)| binding.serial < at.before).map(|(key, _)| key.text())
        })
    }
}
