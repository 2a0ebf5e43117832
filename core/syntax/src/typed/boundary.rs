//! Boundary conditions, each made into an ordinary Func.

use super::{Builder, Checked, Operand, Operator, Parts, Range};
use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryOp, FuncId, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    RepeatEdge,
    RepeatImage,
    MirrorImage,
    MirrorInterior,
    ConstantExterior,
}

/// The bounds of one dimension.
#[derive(Clone, Copy)]
struct Fence {
    first: Operand,
    last: Operand,
    /// One past `last`.
    end: Operand,
}

impl Builder {
    /// The ranges that an input or a table holds.
    pub fn held_ranges(&self, func: FuncId, span: Span) -> Option<Vec<Option<Range>>> {
        let extents: Vec<Operand> = match &self.pipeline.funcs[func].source {
            Source::Computed => return None,
            Source::Input(input) => input.extents.iter().map(|&extent| Operand::typed(extent, span)).collect(),
            Source::Table(table) => table.extents().iter().map(|&extent| Operand::int(extent as u64, span)).collect(),
        };
        let start = Operand::int(0, span);
        Some(extents.into_iter().map(|end| Some(Range { start, end, inclusive: false, reversed: false })).collect())
    }

    /// A Func that reads `source` only inside `ranges`, which bound its leading dimensions.
    pub fn bounded(
        &mut self,
        (name, boundary): (&str, Boundary),
        source: FuncId,
        ranges: &[Option<Range>],
        exterior: Option<Parts>,
        span: Span,
    ) -> Checked<FuncId> {
        let vars = self.unnamed_vars(self.pipeline.funcs[source].vars.len(), span);
        let mut args: Vec<Operand> = vars.iter().map(|&var| self.var(var, span)).collect();
        let mut all_inside = None;
        for (arg, range) in args.iter_mut().zip(ranges) {
            let Some(range) = range else { continue };
            let fence = self.fence(range, span)?;
            if exterior.is_some() {
                let inside = self.inside(*arg, fence)?;
                all_inside =
                    Some(all_inside.map_or(Ok(inside), |rest| self.binary(Operator::Both, rest, inside, span))?);
            }
            // The clamp changes nothing after a fold, but shows bounds inference that the fold stays inside.
            let folded = self.fold(boundary, *arg, fence)?;
            *arg = self.clamp(folded, fence.first, fence.last, span)?;
        }
        let mut value = self.call(source, &args, span)?;
        if let (Some(mut exterior), Some(inside)) = (exterior, all_inside) {
            if !exterior.is_tuple() {
                exterior.operands.resize(value.count(), exterior.part(0));
            }
            value = self.select(&[inside], &[value, exterior], span)?;
        }
        self.define((name, span), vars, &value, span)
    }

    fn fence(&mut self, range: &Range, span: Span) -> Checked<Fence> {
        let (first, end) = self.half_open(range)?;
        let last = match range.inclusive {
            true => self.range_end(range.end)?,
            false => self.binary(Operator::Sub, end, Operand::int(1, span), span)?,
        };
        Ok(Fence { first, last, end })
    }

    fn inside(&mut self, at: Operand, fence: Fence) -> Checked<Operand> {
        let above = self.binary(Operator::Le, fence.first, at, at.span)?;
        let below = self.binary(Operator::Le, at, fence.last, at.span)?;
        self.binary(Operator::Both, above, below, at.span)
    }

    /// Where a periodic boundary reads for `at`. The `select` lets a kernel's interior skip the remainder.
    fn fold(&mut self, boundary: Boundary, at: Operand, fence: Fence) -> Checked<Operand> {
        use Operator::{Add, Mul, Rem, Sub};
        let span = at.span;
        let reach = match boundary {
            Boundary::RepeatEdge | Boundary::ConstantExterior => return Ok(at),
            Boundary::RepeatImage | Boundary::MirrorImage => self.binary(Sub, fence.end, fence.first, span)?,
            Boundary::MirrorInterior => self.binary(Sub, fence.last, fence.first, span)?,
        };
        let distance = self.binary(Sub, at, fence.first, span)?;
        let offset = if boundary == Boundary::RepeatImage {
            self.binary(Rem, distance, reach, span)?
        } else {
            let period = self.binary(Mul, reach, Operand::int(2, span), span)?;
            let forward = self.binary(Rem, distance, period, span)?;
            let mut backward = self.binary(Sub, period, forward, span)?;
            if boundary == Boundary::MirrorImage {
                backward = self.binary(Sub, backward, Operand::int(1, span), span)?;
            }
            self.extremes(&[forward, backward], [BinaryOp::Min], span)?
        };
        let folded = self.binary(Add, offset, fence.first, span)?;
        let inside = self.inside(at, fence)?;
        self.select(&[inside], &[at.into(), folded.into()], span)?.single()
    }
}
