//! Assignments: a Func's first definition, its updates, and second names.

use super::Expander;
use super::family::{Slot, indexed_name};
use super::lookup::{defined_twice, keys};
use super::scope::{Env, Key, ScopeId};
use super::value::{Found, Value};
use crate::faults::{Fallible, Fault};
use crate::parser::tree::{Assign, Expr, ExprKind, Name};
use crate::typed::{Operand, Update};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::DIMENSIONS;
use tintype_ir::suggest::{closest, counted, did_you_mean};
use tintype_ir::{FuncId, VarId};

/// What a definition counts as against the limit on nesting, in proportion to the stack that it takes.
const DEFINITION_LEVELS: usize = 4;

/// A definition or an update whose expressions are being evaluated.
pub struct Defining<'s> {
    pub name: &'s str,
    /// The variables written on the left of a definition, or all those of the Func being updated.
    vars: Vec<VarId>,
    /// What `...` stands for, if the left has it.
    further: Option<Vec<VarId>>,
    /// Whether a call may add to `further`.
    may_grow: bool,
}

/// `f(args)` on the left of `=`.
#[derive(Clone, Copy)]
struct Left<'s> {
    func: &'s Expr<'s>,
    args: &'s [Expr<'s>],
    /// Which argument is `...`.
    dots: Option<usize>,
}

impl<'s> Expander<'s> {
    pub(super) fn assignment(&mut self, assign: &'s Assign<'s>, span: Span, env: Env) -> Fallible<()> {
        let ExprKind::Call(func, args) = &assign.target.kind else { return self.second_name(assign, env) };
        if self.scheduling.is_some() {
            let error = Diagnostic::error(assign.target.span, "a schedule can't define or update a Func");
            return Err(error.hint("move this above the `schedule` block").into());
        }
        let mut dots = (0..args.len()).filter(|&at| matches!(args[at].kind, ExprKind::Further));
        let left = Left { func, args, dots: dots.next() };
        if let Some(second) = dots.next() {
            return Err(
                Diagnostic::error(args[second].span, "one `...` already stands for all further dimensions").into()
            );
        }
        DIMENSIONS.check(args.len(), assign.target.span)?;
        let slot = self.slot(func, env)?;
        match self.occupant(&slot, env) {
            None => self.define(slot, left, assign, span, env),
            Some((Value::Func(func), _)) => {
                self.notice(slot.name.span, &Value::Func(func));
                self.update(func, left, assign, span, env)
            }
            Some((_, first)) => Err(defined_twice(slot.name.text, slot.span, first).into()),
        }
    }

    /// `name = func`.
    fn second_name(&mut self, assign: &'s Assign<'s>, env: Env) -> Fallible<()> {
        let (target, written) = (assign.target.span, self.written(assign.target.span));
        if let ExprKind::Index(owner, indices) = &assign.target.kind
            && indices.iter().filter_map(Expr::as_name).any(|name| self.is_unbound(name.text, env))
            && (indices.len() > 1 || self.scopes.find(env.scope, &[Key::Family(self.written(owner.span))]).is_none())
        {
            return Err(self.square_brackets(owner.span, target).into());
        }
        if assign.is_update() {
            let error = Diagnostic::error(target, format!("an update needs arguments after `{written}`"));
            return Err(error
                .hint("only a Func can change; one with no dimensions is written `total() += ...`")
                .into());
        }
        let (slot, found) = (self.slot(&assign.target, env), self.evaluate(&assign.value, env));
        match found? {
            Found { value: value @ (Value::Func(_) | Value::Stage(..)), .. } => self.assign(slot?, value, env),
            Found { value: Value::Parts(_) | Value::Range(_) | Value::Text(_), .. } => {
                let error = Diagnostic::error(target, format!("`{written} =` names a Func, and this is given a value"));
                let error =
                    error.hint(format!("write `let {written} = ...`, or define a Func: `{written}(x, y) = ...`"));
                Err(error.fix("Add `let`", [(Span { end: target.start, ..target }, "let ")]).into())
            }
            other => self.as_func(&other).map(drop),
        }
    }

    fn is_unbound(&self, name: &'s str, env: Env) -> bool {
        self.scopes.find(env.scope, &keys(name, false)).is_none() && !self.is_in_doubt(name)
    }

    /// Runs `work` with `defining` as the innermost definition, and gives back what `...` came to stand for.
    fn within<T>(
        &mut self,
        defining: Defining<'s>,
        work: impl FnOnce(&mut Self) -> Fallible<T>,
    ) -> Fallible<(T, Vec<VarId>)> {
        let outer = self.defining.replace(defining);
        self.depth += DEFINITION_LEVELS;
        let result = work(self);
        self.depth -= DEFINITION_LEVELS;
        let own = std::mem::replace(&mut self.defining, outer);
        Ok((result?, own.and_then(|own| own.further).unwrap_or_default()))
    }

    fn define(&mut self, slot: Slot<'s>, left: Left<'s>, assign: &'s Assign<'s>, span: Span, env: Env) -> Fallible<()> {
        let name = indexed_name(slot.name.text, &slot.indices);
        if assign.is_update() {
            return Err(self.update_of_nothing(&slot, &name, left.args.len(), env));
        }
        let scope = self.scopes.child(env.scope);
        let written = left.args.iter().filter(|arg| !matches!(arg.kind, ExprKind::Further));
        let mut vars = written.map(|arg| self.own_variable(arg, &slot, scope, env)).collect::<Fallible<Vec<_>>>()?;
        let further = left.dots.map(|_| vec![]);
        let defining = Defining { name: slot.name.text, vars: vars.clone(), further, may_grow: true };
        let (value, further) = self.within(defining, |this| this.parts(&assign.value, Env { scope, ..env }))?;
        let dots = left.dots.unwrap_or(0);
        vars.splice(dots..dots, further);
        let func = self.builder.define((&name, slot.span), vars, &value, span)?;
        self.source_order.sort_from(0, &mut self.builder.pipeline.funcs[func].reductions);
        self.open_ended.extend(left.dots.map(|_| func));
        self.note_origin(func);
        self.assign(slot, Value::Func(func), env)
    }

    fn update_of_nothing(&self, slot: &Slot<'s>, name: &str, dimensions: usize, env: Env) -> Fault {
        if self.is_in_doubt(slot.name.text) {
            return Fault::Reported;
        }
        let error = Diagnostic::error(slot.span, format!("`{name}` is updated before it is defined"));
        let hint = if slot.indices.is_empty() && self.scopes.find(env.scope, &[Key::Plain(slot.name.text)]).is_some() {
            "a `def` or a block can update only the Funcs that it defines".to_owned()
        } else {
            let vars = ["x", "y", "z", "w"][..dimensions.min(4)].join(", ");
            if let Some(near) = closest(slot.name.text, self.scopes.visible_names(env.scope)) {
                return error.hint(did_you_mean(near)).fix(format!("Write `{near}`"), [(slot.name.span, near)]).into();
            }
            format!("define it everywhere first, with no `for` or `if`, as in `{name}({vars}) = 0`")
        };
        error.hint(hint).into()
    }

    fn own_variable(&mut self, arg: &'s Expr<'s>, slot: &Slot, scope: ScopeId, env: Env) -> Fallible<VarId> {
        let func = slot.name.text;
        let taken = arg.as_name().and_then(|name| self.scopes.own(env.home, Key::Plain(name.text)));
        let error = match (arg.as_name(), taken) {
            (Some(name), None) => return self.bind_new_var(scope, name),
            _ if self.is_in_doubt(func) => return Err(Fault::Reported),
            (Some(name), Some(taken)) => Diagnostic::error(
                arg.span,
                format!("a Func's variables are new names, and `{}` is already defined", name.text),
            )
            .label(taken.span, "defined here"),
            (None, _) => Diagnostic::error(arg.span, format!("the first definition of `{func}` takes a new name here")),
        };
        Err(error.hint(format!("to set some points, define `{func}` everywhere and then update it")).into())
    }

    pub(super) fn bind_new_var(&mut self, scope: ScopeId, name: Name<'s>) -> Fallible<VarId> {
        let var = self.builder.new_var(name.text, name.span);
        self.bind_var(scope, name, var).map(|()| var)
    }

    pub(super) fn bind_var(&mut self, scope: ScopeId, name: Name<'s>, var: VarId) -> Fallible<()> {
        let operand = self.builder.var(var, name.span);
        self.bind(scope, name, operand.into())
    }

    fn update(&mut self, func: FuncId, left: Left<'s>, assign: &'s Assign<'s>, span: Span, env: Env) -> Fallible<()> {
        let name = self.written(left.func.span);
        self.builder.begin_update(func, name, left.func.span)?;
        let vars = self.builder.pipeline.funcs[func].vars.clone();
        let written = left.args.len() - usize::from(left.dots.is_some());
        let further = left.dots.map(|dots| dots..dots + vars.len().saturating_sub(written));
        let count = written + further.as_ref().map_or(0, ExactSizeIterator::len);
        self.builder.expect_dimensions(func, name, count, "argument", assign.target.span)?;

        let may_grow = self.open_ended.remove(&func);
        let defining = Defining { name, further: further.clone().map(|at| vars[at].to_vec()), vars, may_grow };
        let (update, grown) = self.within(defining, |this| this.evaluate_update(func, left, assign, span, env))?;
        // The right side may have made a Func that uses this one.
        self.builder.begin_update(func, name, left.func.span)?;
        if let Some(further) = further.filter(|further| grown.len() > further.len()) {
            for (dimension, &var) in (further.end..).zip(&grown[further.len()..]) {
                self.builder.add_dimension(func, dimension, var, span)?;
            }
            return self.update(func, left, assign, span, env);
        }
        let earlier = self.builder.pipeline.funcs[func].reductions.len();
        self.builder.update(update)?;
        self.source_order.sort_from(earlier, &mut self.builder.pipeline.funcs[func].reductions);
        Ok(())
    }

    fn evaluate_update(
        &mut self,
        func: FuncId,
        left: Left<'s>,
        assign: &'s Assign<'s>,
        span: Span,
        env: Env,
    ) -> Fallible<Update> {
        let vars = self.builder.pipeline.funcs[func].vars.clone();
        let free = self.scopes.child(env.scope);
        for (at, arg) in left.args.iter().enumerate() {
            let is_after_dots = left.dots.is_some_and(|dots| at > dots);
            let dimension = if is_after_dots { vars.len() + at - left.args.len() } else { at };
            if let Some(name) =
                arg.as_name().filter(|name| name.text == self.builder.pipeline.vars[vars[dimension]].name)
            {
                self.bind_var(free, name, vars[dimension])?;
            }
        }
        let (loops, inner) = self.loops(&assign.domain, env, Env { scope: free, ..env })?;
        let (args, value) = (self.evaluate_all(left.args, inner), self.parts(&assign.value, inner));
        let condition = assign.domain.condition.as_ref().map(|condition| self.operand(condition, inner)).transpose();
        let mut value = value?;
        let (args, condition) = (args?, condition?);
        let place = self.coordinates(func, left.func.span, &args, assign.target.span)?;
        if let Some(operator) = assign.operator {
            let old = self.builder.call(func, &place, assign.target.span)?;
            value = self.builder.binary_parts(operator, &old, &value, value.span)?;
        }
        Ok(Update { func, place, value, loops, condition, span })
    }

    /// The `count` variables that `...` stands for in a call.
    pub(super) fn further_vars(&mut self, count: usize, span: Span) -> Fallible<Vec<Operand>> {
        let Some(Defining { name, vars, further: Some(further), may_grow }) = &mut self.defining else {
            let error = Diagnostic::error(span, "`...` stands for the further dimensions of the Func being defined");
            return Err(error.hint("write it on the left too: `f(x, y, ...) = g(x, y, ...)`").into());
        };
        if further.len() < count && !*may_grow {
            let (wanted, held) = (counted(count, "further dimension"), further.len());
            return Err(Diagnostic::error(span, format!("this call needs {wanted}, and `{name}` has {held}")).into());
        }
        while further.len() < count {
            let all_vars = &self.builder.pipeline.vars;
            let is_taken = |name: &String| vars.iter().chain(&*further).any(|&var| all_vars[var].name == *name);
            let name = (0..).map(|n| format!("_{n}")).find(|name| !is_taken(name)).unwrap_or_default();
            further.push(self.builder.new_var(name, span));
        }
        Ok(further[..count].iter().map(|&var| self.builder.var(var, span)).collect())
    }

    /// The error for a variable of the Func being updated that the update doesn't leave free.
    pub(super) fn unfree_variable(&self, Name { text, span }: Name) -> Option<Diagnostic> {
        let Defining { name, vars, .. } = self.defining.as_ref().filter(|_| self.calls.is_empty())?;
        let place = vars.iter().position(|&var| self.builder.pipeline.vars[var].name == text)? + 1;
        Some(Diagnostic::error(span, format!("`{text}` is not free in this update of `{name}`")).hint(format!(
            "it is free only when it stands alone as argument {place} on the left; or give it a range: `for {text} in a..b`"
        )))
    }
}
