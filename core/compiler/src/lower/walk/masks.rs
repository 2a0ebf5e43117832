//! In a plan for a [capacity](crate::capacity), lets a thread skip the steps that all lie past a loop's true end.

use tintype_ir::{BinaryOp, Driver, ExprKind};
use tintype_plan::Binary;

use super::Lowerer;
use crate::lower::state::{Cursor, Guard, GuardKind};

impl Lowerer<'_> {
    /// A guard for each part `var < size` of an atomic update's condition, which holds if it does at any step inside
    /// the loops entered so far. Other updates may have work to do at a step whose condition fails.
    pub(super) fn mask_guards(&mut self, cursor: &Cursor) -> Vec<Guard> {
        let (pipeline, mut guards) = (self.cx.pipeline, Vec::new());
        let mut pending = Vec::from_iter(cursor.definition.condition.filter(|_| cursor.atomics.is_some()));
        while let Some(part) = pending.pop() {
            let ExprKind::Binary(op, left, right) = pipeline.exprs[part].kind else { continue };
            match (op, &pipeline.exprs[left].kind, &pipeline.exprs[right].kind) {
                (BinaryOp::And, ..) => pending.extend([left, right]),
                (BinaryOp::Lt, &ExprKind::Var(var), &ExprKind::Param(size))
                    if pipeline.params[size].driver == Some(Driver::Sizes) =>
                {
                    let axes = cursor.axis_intervals(&mut self.build, false);
                    let variables = cursor.variables(&mut self.build, &axes, false);
                    let end = self.param(size, pipeline.exprs[right].ty);
                    for (_, steps) in variables.into_iter().filter(|&(own, _)| own == var) {
                        let passes = self.build.binary(Binary::Lt, steps.lo, end);
                        guards.push(Guard { kind: GuardKind::Excess, passes });
                    }
                }
                _ => {}
            }
        }
        guards
    }
}
