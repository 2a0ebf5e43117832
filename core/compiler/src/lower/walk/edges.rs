//! Calls of an inlined stencil at a clamped index, as when each step of an iteration repeats its edge.
//!
//! Evaluated at `max(v, 0)`, the stencil would read at `max(v, 0) + 1`, which no other point of the tile does, and each
//! further step would multiply such indices. So it is evaluated at `v`, and outside the edge a select takes the value
//! of the next point in. The tile then shares as much at the border as in the interior.

use tintype_ir::FuncId;
use tintype_plan::{Binary, Op, ValueId};

use super::Lowerer;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Values;

/// The furthest that an index may pass the edge. A call takes a select for each step of that.
const MAX_OVERSHOOT: i64 = 16;

impl Lowerer<'_> {
    /// `None` unless one of `args` is clamped, and never by much.
    pub(super) fn call_at_edge(&mut self, func: FuncId, args: &[ValueId]) -> Lowered<Option<Values>> {
        let clamp = |(dimension, &arg): (usize, &ValueId)| {
            let Op::Binary(op @ (Binary::Min | Binary::Max), index, edge) = self.build.op(arg) else { return None };
            let (limit, range) = (self.build.const_int(edge)?, self.build.range(index));
            let overshoot = if op == Binary::Max { limit - range.lo } else { range.hi - limit };
            // The steps of a loop share nothing, so each would evaluate all the points up to the edge.
            (self.build.is_index(index) && overshoot <= MAX_OVERSHOOT && !self.moves_with_a_loop(index))
                .then_some((dimension, op, index, edge))
        };
        let Some((dimension, op, index, edge)) = args.iter().enumerate().find_map(clamp) else { return Ok(None) };
        let (is_outside, inwards) = match op {
            Binary::Max => (self.build.binary(Binary::Lt, index, edge), 1),
            _ => (self.build.binary(Binary::Lt, edge, index), -1),
        };
        let mut args = Values::from_slice(args);
        args[dimension] = index;
        let inside = self.call(func, args.clone())?;
        if self.build.is_always(is_outside, false) {
            return Ok(Some(inside));
        }
        // Where `max` takes effect, the `min` of a clamp inside it doesn't.
        let index = match self.build.op(index) {
            Op::Binary(Binary::Min, uncapped, cap) if op == Binary::Max && self.is_at_least(cap, edge) => uncapped,
            _ => index,
        };
        let next = self.build.offset(index, inwards);
        args[dimension] = self.build.binary(op, next, edge);
        let outside = self.call(func, args)?;
        Ok(Some(outside.into_iter().zip(inside).map(|(a, b)| self.build.select(is_outside, a, b)).collect()))
    }

    fn moves_with_a_loop(&self, index: ValueId) -> bool {
        self.build.affine(index).terms.iter().any(|&(atom, _)| match self.build.op(atom) {
            Op::Binary(Binary::Min, uncapped, _) => self.moves_with_a_loop(uncapped),
            op => op == Op::Bound,
        })
    }

    fn is_at_least(&self, value: ValueId, floor: ValueId) -> bool {
        self.build.range(value).lo >= self.build.range(floor).hi
    }
}
