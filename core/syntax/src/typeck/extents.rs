//! The edges of inputs, tables and the Funcs that have ranges.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::pluralize;
use tintype_ir::{BinaryOp, Constant, FuncId, Source};

use super::{IrBuilder, Operand, OperandRange, TypeResult};
use crate::operator::Operator;

impl IrBuilder {
    /// Gives a computed Func edges, for `extent` and boundary conditions: a range or none for each leading dimension.
    pub fn set_ranges(&mut self, func: FuncId, ranges: Vec<Option<OperandRange>>) {
        self.func_edges.insert(func, ranges);
        self.inherited_edges.remove(&func);
    }

    /// The range of each dimension of an input, a table, or a Func that [was given some](Self::set_ranges).
    pub fn buffer_ranges(&self, func: FuncId, span: Span) -> Option<Vec<Option<OperandRange>>> {
        let extents: Vec<Operand> = match &self.pipeline.funcs[func].source {
            Source::Computed | Source::State { .. } => return self.func_edges.get(&func).cloned(),
            Source::Input(input) => input.extents.iter().map(|&extent| Operand::typed(extent, span)).collect(),
            Source::Table(table) => table.extents().iter().map(|&extent| Operand::int(extent as u64, span)).collect(),
        };
        let range = |end| Some(OperandRange { start: Operand::int(0, span), end, inclusive: false, reversed: false });
        Some(extents.into_iter().map(range).collect())
    }

    /// The ranges for a boundary condition that is given none. Inherited ones must cover both sides of an image.
    pub fn default_ranges(&mut self, func: FuncId, span: Span) -> TypeResult<Option<Vec<Option<OperandRange>>>> {
        let ranges = self.ranges(func, span)?;
        let covers_image = !ranges.is_empty() && ranges.iter().take(2).all(Option::is_some);
        Ok((covers_image || self.func_edges.contains_key(&func)).then_some(ranges))
    }

    /// `extent(func, dimension)`, where `written` is the Func's name.
    pub fn extent(&mut self, func: FuncId, written: &str, dimension: i128, span: Span) -> TypeResult<Operand> {
        let (count, defined) = (self.pipeline.funcs[func].vars.len(), self.pipeline.funcs[func].span);
        let Some(at) = usize::try_from(dimension).ok().filter(|&at| at < count) else {
            let message = format!("`{written}` has {}, so none is number {dimension}", pluralize(count, "dimension"));
            return Err(Diagnostic::typing(span, message).label(defined, "defined here").hint("they count from 0"));
        };
        let range = self.ranges(func, span)?[at].ok_or_else(|| {
            let name = &self.pipeline.funcs[func].name;
            Diagnostic::typing(
                span,
                format!("`{written}` is a Func with no edges in dimension {at}, so it has no extent"),
            )
            .label(defined, "defined here")
            .hint(format!("a boundary condition gives it some: `repeat_edge({name}, 0..W, 0..H)`"))
        })?;
        let extent = self.range_length(&range, span)?;
        Ok(Operand::typed(self.index(extent, "an extent")?, span))
    }

    /// Checks that the ranges of `func` start at 0, for code that runs from 0 to its extents.
    pub fn expect_origin(&mut self, func: FuncId, span: Span) -> TypeResult<()> {
        for range in self.ranges(func, span)?.into_iter().flatten() {
            if self.constant_value(range.start) != Some(Constant::Int(0)) {
                return Err(Diagnostic::typing(span, "the standard modules take Funcs whose ranges start at 0")
                    .label(range.start.span, "this one starts here")
                    .hint("shift it first, as in `g(x, y) = f(x + a, y + b)` and `repeat_edge(g, 0..w, 0..h)`"));
            }
        }
        Ok(())
    }

    /// The number of values in a range. A size stays itself, since later passes look for those.
    fn range_length(&mut self, range: &OperandRange, span: Span) -> TypeResult<Operand> {
        let (start, end) = self.half_open(range)?;
        if start.as_constant() == Some(Constant::Int(0)) {
            return Ok(end);
        }
        let length = self.binary(Operator::Sub, end, start, span)?;
        self.min_max(&[length, Operand::int(0, span)], [BinaryOp::Max], span)
    }
}
