//! Boundary conditions, each made into an ordinary Func.

use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryOp, FuncId};

use super::{Components, IrBuilder, Operand, OperandRange, TypeResult};
use crate::operator::Operator;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    RepeatEdge,
    RepeatImage,
    MirrorImage,
    MirrorInterior,
    ConstantExterior,
}

#[derive(Clone, Copy)]
struct DimensionBounds {
    first: Operand,
    last: Operand,
    /// One past `last`.
    end: Operand,
}

impl IrBuilder {
    pub fn is_boundary(&self, func: FuncId) -> bool {
        self.boundaries.contains(&func)
    }

    /// A Func that reads `source` only inside `ranges`, which bound its leading dimensions.
    pub fn boundary_condition(
        &mut self,
        (name, boundary): (&str, Boundary),
        source: FuncId,
        ranges: &[Option<OperandRange>],
        exterior: Option<Components>,
        span: Span,
    ) -> TypeResult<FuncId> {
        let vars = self.unnamed_vars(self.pipeline.funcs[source].vars.len(), span);
        let mut args: Vec<Operand> = vars.iter().map(|&var| self.var(var, span)).collect();
        let mut all_inside = None;
        for (arg, range) in args.iter_mut().zip(ranges) {
            let Some(range) = range else { continue };
            let bounds = self.dimension_bounds(range, span)?;
            if exterior.is_some() {
                let inside = self.inside(*arg, bounds)?;
                all_inside =
                    Some(all_inside.map_or(Ok(inside), |rest| self.binary(Operator::LogicalAnd, rest, inside, span))?);
            }
            // After wrapping the clamp is redundant, but it lets bounds inference prove the range.
            let wrapped = self.wrap_coordinate(boundary, *arg, bounds)?;
            *arg = self.clamp(wrapped, bounds.first, bounds.last, span)?;
        }
        let mut value = self.call(source, &args, span)?;
        if let (Some(exterior), Some(inside)) = (exterior, all_inside) {
            let exterior = exterior.broadcast_to(&value)?;
            value = self.select(&[inside], &[value, exterior], span)?;
        }
        let func = self.define((name, span), vars, &value, span)?;
        self.set_ranges(func, ranges.to_vec());
        self.boundaries.insert(func);
        Ok(func)
    }

    fn dimension_bounds(&mut self, range: &OperandRange, span: Span) -> TypeResult<DimensionBounds> {
        let (first, end) = self.half_open(range)?;
        let last = match range.inclusive {
            true => self.range_end(range.end)?,
            false => self.binary(Operator::Sub, end, Operand::int(1, span), span)?,
        };
        Ok(DimensionBounds { first, last, end })
    }

    fn inside(&mut self, at: Operand, bounds: DimensionBounds) -> TypeResult<Operand> {
        let above = self.binary(Operator::Le, bounds.first, at, at.span)?;
        let below = self.binary(Operator::Le, at, bounds.last, at.span)?;
        self.binary(Operator::LogicalAnd, above, below, at.span)
    }

    /// Maps `at` into range for a periodic boundary. The `select` lets a kernel's interior skip the remainder.
    fn wrap_coordinate(&mut self, boundary: Boundary, at: Operand, bounds: DimensionBounds) -> TypeResult<Operand> {
        use Operator::{Add, Mul, Rem, Sub};
        let span = at.span;
        let extent = match boundary {
            Boundary::RepeatEdge | Boundary::ConstantExterior => return Ok(at),
            Boundary::RepeatImage | Boundary::MirrorImage => self.binary(Sub, bounds.end, bounds.first, span)?,
            Boundary::MirrorInterior => self.binary(Sub, bounds.last, bounds.first, span)?,
        };
        let distance = self.binary(Sub, at, bounds.first, span)?;
        let offset = if boundary == Boundary::RepeatImage {
            self.binary(Rem, distance, extent, span)?
        } else {
            let period = self.binary(Mul, extent, Operand::int(2, span), span)?;
            let forward = self.binary(Rem, distance, period, span)?;
            let mut backward = self.binary(Sub, period, forward, span)?;
            if boundary == Boundary::MirrorImage {
                backward = self.binary(Sub, backward, Operand::int(1, span), span)?;
            }
            self.min_max(&[forward, backward], [BinaryOp::Min], span)?
        };
        let wrapped = self.binary(Add, offset, bounds.first, span)?;
        let inside = self.inside(at, bounds)?;
        self.select(&[inside], &[at.into(), wrapped.into()], span)?.single()
    }
}
