//! Builds what local state becomes: selects for branches, sequential loops, and accesses of local arrays.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{BinaryOp, Constant, Exit, ExprId, ExprKind, ForLoop, Loop, Scalar, State, Type, UnaryOp, VarId};

use super::analysis::BindingTime;
use super::{Components, IrBuilder, Operand, OperandRange, TypeResult};

/// A read passes through each store that no loop has applied yet, so this many are applied by a loop of one step.
const MAX_PENDING_STORES: usize = 12;

/// One array for each scalar of an element.
#[derive(Clone, Debug)]
pub struct LocalArray {
    /// Shaped like an element. Its operands are the arrays.
    pub parts: Components,
    pub length: u32,
}

/// A scalar or an array that a loop carries.
#[derive(Clone, Copy)]
pub struct Carried<'a> {
    pub name: &'a str,
    pub value: ExprId,
    pub length: Option<u32>,
}

/// A loop whose body is being built.
pub struct OpenLoop {
    each: Loop,
    /// What the body reads for each state.
    pub locals: Vec<ExprId>,
}

impl Components {
    /// The same shape, with the next of `exprs` for each scalar.
    pub fn with_exprs(&self, exprs: &mut dyn Iterator<Item = ExprId>) -> Self {
        let operands = self.operands.iter().zip(exprs).map(|(old, expr)| Operand::typed(expr, old.span)).collect();
        Self { operands, ..self.clone() }
    }
}

impl IrBuilder {
    /// Each scalar in its own type, or a constant in its default type.
    pub fn materialize_all(&mut self, value: &Components) -> TypeResult<Vec<ExprId>> {
        value.operands.iter().map(|&operand| self.materialize(operand)).collect()
    }

    /// Converts `new` to the types of `old`, the value of the `var` called `name`.
    pub fn assigned(&mut self, name: &str, old: &Components, new: &Components) -> TypeResult<Components> {
        let mut exprs = Vec::new();
        for (&old, &new) in old.operands.iter().zip(&new.broadcast_to(old)?.operands) {
            let (ty, found) = (self.type_of(old), self.type_of(new));
            if !self.common_type(&[old, new]).is_ok_and(|common| common == ty) {
                let hint = match found {
                    Type::F32 if ty == Type::I32 => {
                        "start it as a float, such as `0.0`, or cast this with `i32(...)`".into()
                    }
                    _ => format!("cast the new value with `{ty}(...)`, or the first value with `{found}(...)`"),
                };
                let message = format!("`{name}` holds `{ty}`, and its new value is `{found}`");
                return Err(Diagnostic::typing(new.span, message)
                    .label(old.span, "its first value sets its type")
                    .hint(hint));
            }
            exprs.push(self.coerce(new, ty)?);
        }
        Ok(old.with_exprs(&mut exprs.into_iter()))
    }

    /// Whether sizes and params alone decide `condition`, and whether it reads a size.
    pub fn static_condition(&self, condition: ExprId) -> (bool, bool) {
        let exprs = &self.pipeline.exprs;
        let is_static =
            exprs[condition].free_vars.is_empty() && self.info[condition.index()].binding_time <= BindingTime::PerRun;
        let is_size = |node: ExprId| matches!(exprs[node].kind, ExprKind::Size(_));
        (is_static, is_static && exprs.reachable([condition]).into_iter().any(is_size))
    }

    pub fn not(&mut self, condition: ExprId) -> ExprId {
        self.push_unary(UnaryOp::Not, condition, self.pipeline.exprs[condition].span)
    }

    /// The condition of all the open [`branches`](Self::branches) from `first` on, if there are any.
    pub fn path(&mut self, first: usize) -> Option<ExprId> {
        let conditions = self.branches[first..].to_vec();
        conditions.into_iter().reduce(|a, b| self.push_binary(BinaryOp::And, a, b, self.pipeline.exprs[b].span))
    }

    pub fn path_or_true(&mut self, first: usize, span: Span) -> ExprId {
        self.path(first).unwrap_or_else(|| self.push_scalar(Scalar::bool(true), span))
    }

    /// A select between values of one type.
    pub fn merge(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> ExprId {
        let (ty, span) = (self.pipeline.exprs[then].ty, self.pipeline.exprs[condition].span);
        if then == otherwise { then } else { self.push(ExprKind::Select { condition, then, otherwise }, ty, span) }
    }

    /// Unlike [`Self::for_loop`], it takes any integers as ends.
    pub fn counter(&mut self, name: &str, range: &OperandRange, span: Span) -> TypeResult<(ForLoop, Operand)> {
        let ((start, end), var) = (self.half_open(range)?, self.new_var(name, span));
        let each =
            ForLoop { var, start: self.materialize(start)?, end: self.materialize(end)?, reversed: range.reversed };
        self.analyze_loop(&each);
        Ok((each, Operand::typed(self.push(ExprKind::Local(var), Type::I32, span), span)))
    }

    /// A counter from 0 up to `count`.
    pub fn counter_below(&mut self, count: u32, span: Span) -> TypeResult<(ForLoop, Operand)> {
        let [start, end] = [0, count].map(|end| Operand::int(end, span));
        self.counter("at", &OperandRange { start, end, inclusive: false, reversed: false }, span)
    }

    fn local(&mut self, name: &str, like: ExprId, span: Span) -> (VarId, ExprId) {
        let var = self.new_var(name, span);
        (var, self.push(ExprKind::Local(var), self.pipeline.exprs[like].ty, span))
    }

    pub fn open_loop(&mut self, counter: ForLoop, carried: &[Carried], span: Span) -> OpenLoop {
        let state = |&Carried { name, value, length }: &Carried| {
            let (var, local) = self.local(name, value, span);
            (State { var, first: Some(value), next: local, length }, local)
        };
        let (states, locals) = carried.iter().map(state).unzip();
        OpenLoop { each: Loop { counter, states, exits: Vec::new(), span }, locals }
    }

    /// Gives the final value of each state.
    pub fn close_loop(
        &mut self,
        OpenLoop { mut each, .. }: OpenLoop,
        exits: Vec<Exit>,
        nexts: &[ExprId],
    ) -> Vec<ExprId> {
        each.states.iter_mut().zip(nexts).for_each(|(state, &next)| state.next = next);
        let (span, id) = (each.span, self.pipeline.exprs.loops.push(Loop { exits, ..each }));
        let result = |(component, &next): (usize, &ExprId)| {
            self.push(ExprKind::Loop { id, component }, self.pipeline.exprs[next].ty, span)
        };
        nexts.iter().enumerate().map(result).collect()
    }

    /// The array that has `element` at each value of a [`counter_below`](Self::counter_below) `length`.
    pub fn fill(
        &mut self,
        (counter, at): (ForLoop, Operand),
        length: u32,
        element: &Components,
        span: Span,
    ) -> TypeResult<LocalArray> {
        let (index, when) = (self.materialize(at)?, self.push_scalar(Scalar::bool(true), span));
        let (mut states, mut nexts) = (Vec::new(), Vec::new());
        for value in self.materialize_all(element)? {
            let (var, array) = self.local("array", value, span);
            let next = self.push(ExprKind::Store { array, index, value, when }, self.pipeline.exprs[value].ty, span);
            states.push(State { var, first: None, next, length: Some(length) });
            nexts.push(next);
        }
        let open = OpenLoop { each: Loop { counter, states, exits: Vec::new(), span }, locals: Vec::new() };
        Ok(LocalArray { parts: element.with_exprs(&mut self.close_loop(open, Vec::new(), &nexts).into_iter()), length })
    }

    /// `index`, clamped to the array.
    pub fn array_index(&mut self, array: &LocalArray, mut index: Operand) -> TypeResult<ExprId> {
        let (what, span) = ("the index of an array", index.span);
        self.expect_integer(index, what)?;
        if let Some(at) = self.constant_value(index).and_then(Constant::as_integer) {
            index = Operand::int(at, span);
        } else if self.type_of(index).bits() < 32 {
            index = Operand::typed(self.index(index, what)?, span);
        }
        let clamped = self.clamp(index, Operand::int(0, span), Operand::int(array.length - 1, span), span)?;
        self.index(clamped, what)
    }

    pub fn element(&mut self, array: &LocalArray, index: ExprId, span: Span) -> TypeResult<Components> {
        let arrays = self.materialize_all(&array.parts)?;
        let element = array.parts.with_exprs(&mut arrays.into_iter().map(|array| self.read(array, index, span)));
        Ok(Components { span, ..element })
    }

    /// Store-to-load forwarding, so that no `Element` reads a `Store`.
    fn read(&mut self, array: ExprId, index: ExprId, span: Span) -> ExprId {
        let (root, stores) = self.pipeline.exprs.stores(array);
        let first = self.push(ExprKind::Element { array: root, index }, self.pipeline.exprs[root].ty, span);
        stores.into_iter().fold(first, |earlier, [at, value, when]| {
            let exprs = &self.pipeline.exprs;
            let is_constant = |expr: ExprId| matches!(exprs[expr].kind, ExprKind::Const(_));
            match (exprs[at].class == exprs[index].class, is_constant(at) && is_constant(index)) {
                (true, _) if exprs[when].kind == ExprKind::Const(Scalar::bool(true)) => value,
                (true, _) => self.merge(when, value, earlier),
                (false, true) => earlier,
                (false, false) => {
                    let is_same = self.push_binary(BinaryOp::Eq, at, index, span);
                    let is_written = self.push_binary(BinaryOp::And, when, is_same, span);
                    self.merge(is_written, value, earlier)
                }
            }
        })
    }

    /// `array` with `value` at `index`, if `when` holds.
    pub fn store(&mut self, array: Carried, [index, value, when]: [ExprId; 3], span: Span) -> TypeResult<ExprId> {
        let kind = ExprKind::Store { array: array.value, index, value, when };
        let stored = self.push(kind, self.pipeline.exprs[value].ty, span);
        if self.pipeline.exprs.stores(stored).1.len() < MAX_PENDING_STORES {
            return Ok(stored);
        }
        let (counter, _) = self.counter_below(1, span)?;
        let open = self.open_loop(counter, &[Carried { value: stored, ..array }], span);
        let unchanged = open.locals.clone();
        Ok(self.close_loop(open, Vec::new(), &unchanged)[0])
    }
}
