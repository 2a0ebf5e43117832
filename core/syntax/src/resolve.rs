//! Name resolution on the AST alone. Unlike expansion, it covers dead code such as a `def` that is never called.
//!
//! Where only expansion could decide, as between a definition and an update of a family's member, it takes the reading
//! that leaves fewer names unresolved.

use rustc_hash::FxHashMap;
use tintype_ir::DirectiveSpec;
use tintype_ir::diagnostic::Span;

use crate::ast::{Assign, Declaration, Domain, Expr, ExprKind, Name, Program, Statement, StatementKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// A Func's pure variable, or the variable of a `for` or a `repeat`.
    Variable,
    Argument,
    Let,
    Var,
    Func,
    Input,
    Table,
    Param,
    Size,
    Def,
    Module,
}

#[derive(Clone, Copy)]
pub struct Symbol<'s> {
    pub name: Name<'s>,
    pub kind: SymbolKind,
    /// The text that declares it, without the body of a Func or a `def`.
    pub head: Span,
}

/// One use or definition of a name.
pub struct NameOccurrence<'a, 's> {
    pub name: Name<'s>,
    pub symbol: Option<Symbol<'s>>,
    /// It is a directive's argument, so it may name a loop, which has no definition.
    pub may_be_loop: bool,
    /// The name after it, if a `.` follows.
    pub member: Option<Name<'s>>,
    /// The `def`s around it, outermost first.
    pub defs: &'a [Name<'s>],
    scopes: &'a [Scope<'s>],
}

impl<'s> NameOccurrence<'_, 's> {
    /// The symbol that it defines, if that is in the outermost scope.
    pub fn top_level_definition(&self) -> Option<Symbol<'s>> {
        self.scopes[0].symbols.get(self.name.text).copied().filter(|symbol| symbol.name.span == self.name.span)
    }

    /// The symbols in scope, shadowed ones included: innermost scope first, and the latest first within a scope.
    pub fn in_scope(&self) -> impl Iterator<Item = Symbol<'s>> {
        self.scopes.iter().rev().flat_map(|scope| {
            let mut symbols: Vec<Symbol> = scope.symbols.values().copied().collect();
            tintype_ir::sort::by_key(&mut symbols, |symbol| std::cmp::Reverse(symbol.name.span.start));
            symbols
        })
    }
}

/// Which definitions escape from a scope to the enclosing one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Escapes {
    Nothing,
    Funcs,
    AllButLets,
}

struct Scope<'s> {
    escapes: Escapes,
    symbols: FxHashMap<&'s str, Symbol<'s>>,
}

struct Resolver<'v, 's> {
    scopes: Vec<Scope<'s>>,
    defs: Vec<Name<'s>>,
    visit: &'v mut dyn FnMut(NameOccurrence<'_, 's>),
}

pub fn resolve<'s>(program: &Program<'s>, visit: &mut dyn FnMut(NameOccurrence<'_, 's>)) {
    let mut resolver = Resolver { scopes: vec![], defs: vec![], visit };
    resolver.scoped(Escapes::Nothing, |resolver| {
        // The schedule and an input's `from` may refer forwards, so they are resolved last.
        let is_schedule = |statement: &&Statement| matches!(statement.kind, StatementKind::Schedule { .. });
        let (schedules, others): (Vec<_>, Vec<_>) = program.statements.iter().partition(is_schedule);
        others.into_iter().chain(schedules).for_each(|statement| resolver.statement(statement));
        for statement in &program.statements {
            if let StatementKind::Input(input) = &statement.kind {
                resolver.all(&input.source);
            }
        }
    });
}

impl<'s> Resolver<'_, 's> {
    fn scoped(&mut self, escapes: Escapes, work: impl FnOnce(&mut Self)) {
        self.scopes.push(Scope { escapes, symbols: FxHashMap::default() });
        work(self);
        self.scopes.pop();
    }

    fn find(&self, name: Name) -> Option<Symbol<'s>> {
        self.scopes.iter().rev().find_map(|scope| scope.symbols.get(name.text).copied())
    }

    fn visit_name(&mut self, name: Name<'s>, may_be_loop: bool) {
        self.visit_owner(name, None, may_be_loop);
    }

    fn visit_owner(&mut self, name: Name<'s>, member: Option<Name<'s>>, may_be_loop: bool) {
        let symbol = self.find(name);
        (self.visit)(NameOccurrence { name, symbol, may_be_loop, member, defs: &self.defs, scopes: &self.scopes });
    }

    fn symbols_for(&mut self, kind: SymbolKind) -> &mut FxHashMap<&'s str, Symbol<'s>> {
        let keeps = |scope: &&mut Scope| match kind {
            SymbolKind::Variable | SymbolKind::Argument | SymbolKind::Let | SymbolKind::Var => true,
            SymbolKind::Func => scope.escapes < Escapes::Funcs,
            _ => scope.escapes < Escapes::AllButLets,
        };
        &mut self.scopes.iter_mut().rfind(keeps).expect("nothing outlives the outermost scope").symbols
    }

    fn define(&mut self, name: Name<'s>, kind: SymbolKind, head: Span) {
        self.symbols_for(kind).entry(name.text).or_insert(Symbol { name, kind, head });
        self.visit_name(name, false);
    }

    fn statements(&mut self, statements: &[Statement<'s>]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement<'s>) {
        let span = statement.span;
        match &statement.kind {
            StatementKind::Import(import) => self.define(import.name, SymbolKind::Module, span),
            StatementKind::Input(input) => self.declaration(input, SymbolKind::Input, span),
            StatementKind::Param(param) => self.declaration(param, SymbolKind::Param, span),
            StatementKind::Table(table) => self.declaration(table, SymbolKind::Table, span),
            StatementKind::Let(names, value) => {
                self.expr(value);
                names.iter().for_each(|&name| self.define(name, SymbolKind::Let, span));
            }
            StatementKind::Var(names, value) => {
                self.expr(value);
                names.iter().for_each(|&name| self.define(name, SymbolKind::Var, span));
            }
            StatementKind::For(domain, body) => {
                self.over(domain, |this| this.scoped(Escapes::Nothing, |this| this.statements(body)));
            }
            StatementKind::Def(def) => {
                self.defs.push(def.name);
                self.scoped(Escapes::Nothing, |this| {
                    def.params.iter().for_each(|&param| this.define(param, SymbolKind::Argument, param.span));
                    this.expr(&def.body);
                });
                self.defs.pop();
                self.define(def.name, SymbolKind::Def, Span { end: def.body.span.start, ..span });
            }
            StatementKind::Repeat(head, body) => {
                self.expr(&head.range);
                self.scoped(Escapes::Funcs, |this| {
                    this.define(head.name, SymbolKind::Variable, span_to(head.name, &head.range));
                    this.predeclare_families(body);
                    this.statements(body);
                });
            }
            StatementKind::If(branches) => {
                for (condition, body) in branches {
                    self.all(condition);
                    self.scoped(Escapes::AllButLets, |this| this.statements(body));
                }
            }
            StatementKind::Schedule { body, .. } => self.scoped(Escapes::Nothing, |this| this.statements(body)),
            StatementKind::Output(it) => self.all([&it.func].into_iter().chain(&it.extents).chain(&it.rows)),
            StatementKind::Label(value, _) | StatementKind::Return(value) | StatementKind::Bare(value) => {
                self.expr(value);
            }
            StatementKind::Assign(assign) => self.assignment(assign),
            StatementKind::Break | StatementKind::Broken => {}
        }
    }

    /// An iteration of a `repeat` may use a member that a later statement defined in the previous iteration.
    fn predeclare_families(&mut self, body: &[Statement<'s>]) {
        for statement in body {
            match &statement.kind {
                StatementKind::Assign(assign) if split_target(assign).0.as_name().is_none() => {
                    let is_var = |name: &Name| self.find(*name).is_some_and(|symbol| symbol.kind == SymbolKind::Var);
                    if let Some(name) = assign.target.head().filter(|name| !is_var(name)) {
                        let symbol = Symbol { name, kind: SymbolKind::Func, head: assign.target.span };
                        self.symbols_for(SymbolKind::Func).entry(name.text).or_insert(symbol);
                    }
                }
                StatementKind::If(branches) => branches.iter().for_each(|(_, body)| self.predeclare_families(body)),
                StatementKind::Repeat(_, body) => self.predeclare_families(body),
                _ => {}
            }
        }
    }

    fn declaration(&mut self, declaration: &Declaration<'s>, kind: SymbolKind, span: Span) {
        for extent in &declaration.extents {
            match extent.as_name().filter(|&name| self.find(name).is_none()) {
                Some(name) => self.define(name, SymbolKind::Size, span),
                None => self.expr(extent),
            }
        }
        self.all(declaration.value.iter().chain(&declaration.range));
        self.define(declaration.name, kind, span);
    }

    fn assignment(&mut self, assign: &Assign<'s>) {
        let is_var = |name: Name| self.find(name).is_some_and(|symbol| symbol.kind == SymbolKind::Var);
        if assign.target.assigned_names().into_iter().any(is_var) {
            return self.over(&assign.domain, |this| this.all([&assign.target, &assign.value]));
        }
        let Some(name) = assign.target.head() else { return };
        let (func, args) = split_target(assign);
        if let ExprKind::Index(_, indices) = &func.kind {
            self.all(indices);
        }
        let earlier = self.symbols_for(SymbolKind::Func).get(name.text).map(|symbol| symbol.name.span);
        let is_first = earlier.is_none_or(|earlier| earlier == name.span);
        self.over(&assign.domain, |this| {
            for arg in args {
                match arg.as_name().filter(|&name| is_first || this.find(name).is_none()) {
                    Some(variable) => this.define(variable, SymbolKind::Variable, assign.target.span),
                    None => this.expr(arg),
                }
            }
            this.expr(&assign.value);
        });
        let is_alias = func.span == assign.target.span;
        self.define(
            name,
            SymbolKind::Func,
            if is_alias { func.span.to(assign.value.span) } else { assign.target.span },
        );
    }

    /// Runs `body` with the domain's names in scope.
    fn over(&mut self, domain: &Domain<'s>, body: impl FnOnce(&mut Self)) {
        self.all(domain.loops.iter().map(|each| &each.range));
        self.scoped(Escapes::Nothing, |this| {
            for each in &domain.loops {
                this.define(each.name, SymbolKind::Variable, span_to(each.name, &each.range));
            }
            body(this);
            this.all(&domain.condition);
        });
    }

    fn all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr<'s>>)
    where
        's: 'a,
    {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &Expr<'s>) {
        match &expr.kind {
            ExprKind::Constant(_) | ExprKind::String(_) | ExprKind::Ellipsis | ExprKind::Unbounded => {}
            ExprKind::Name(name) => self.visit_name(*name, false),
            ExprKind::Member(owner, member) => match owner.kind {
                ExprKind::Name(name) => self.visit_owner(name, Some(*member), false),
                _ => self.expr(owner),
            },
            ExprKind::Group(inner) | ExprKind::Prefix(_, inner) => self.expr(inner),
            ExprKind::Tuple(items) | ExprKind::List(items) => self.all(items),
            ExprKind::Block(statements) => self.scoped(Escapes::Nothing, |this| this.statements(statements)),
            ExprKind::Chain(first, rest) => self.all([&**first].into_iter().chain(rest.iter().map(|(_, it)| it))),
            ExprKind::Range { start, end, .. } => self.all([&**start, end]),
            ExprKind::Call(callee, args) if is_directive(callee) => {
                self.expr(callee);
                args.iter().for_each(|arg| self.directive_argument(arg));
            }
            ExprKind::Call(head, args) | ExprKind::Index(head, args) => self.all([&**head].into_iter().chain(args)),
            ExprKind::Over(body, domain) => self.over(domain, |this| this.expr(body)),
        }
    }

    fn directive_argument(&mut self, arg: &Expr<'s>) {
        match &arg.kind {
            ExprKind::Name(name) => self.visit_name(*name, true),
            ExprKind::Member(owner, _) => self.directive_argument(owner),
            _ => self.expr(arg),
        }
    }
}

fn span_to(name: Name, end: &Expr) -> Span {
    name.span.to(end.span)
}

/// The `f` or `f[j]` on the left, and its arguments.
fn split_target<'a, 's>(assign: &'a Assign<'s>) -> (&'a Expr<'s>, &'a [Expr<'s>]) {
    match &assign.target.kind {
        ExprKind::Call(func, args) => (func, args),
        _ => (&assign.target, &[]),
    }
}

fn is_directive(callee: &Expr) -> bool {
    matches!(callee.kind, ExprKind::Member(_, name) if DirectiveSpec::named(name.text).is_some())
}
