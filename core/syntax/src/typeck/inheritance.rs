//! The edges that a Func inherits from those that it reads, so that `grey(x, y) = img(x, y, 1)` has `img`'s extents.

use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, Stage, VarId};

use super::{IrBuilder, Operand, OperandRange, TypeResult};

/// The range of one dimension.
#[derive(Clone, Copy)]
pub struct Edges {
    range: OperandRange,
    /// Whether a boundary condition defines what lies outside it.
    is_extended: bool,
}

impl IrBuilder {
    /// For each dimension of `func`: the range that it was declared with, or else the one that it inherits.
    pub fn ranges(&mut self, func: FuncId, span: Span) -> TypeResult<Vec<Option<OperandRange>>> {
        // A chain of Funcs may be too long for recursion.
        let mut pending = vec![func];
        while let Some(&next) = pending.last() {
            if self.inherited_edges.contains_key(&next) {
                pending.pop();
                continue;
            }
            let (calls, waiting) = (self.calls_of_others(next, span)?, pending.len());
            pending.extend(calls.iter().map(|call| call.0).filter(|it| !self.inherited_edges.contains_key(it)));
            if pending.len() == waiting {
                let edges = self.find_edges(next, &calls, span)?;
                self.inherited_edges.insert(next, edges);
            }
        }
        Ok(self.inherited_edges[&func].iter().map(|edges| edges.map(|it| it.range)).collect())
    }

    fn calls_of_others(&mut self, func: FuncId, span: Span) -> TypeResult<Vec<(FuncId, Vec<ExprId>)>> {
        let reachable = self.pipeline.exprs.reachable(self.pipeline.funcs[func].stages.iter().flat_map(Stage::roots));
        self.consume_fuel(reachable.len(), span)?;
        let call = |expr: ExprId| match &self.pipeline.exprs[expr].kind {
            ExprKind::Call { func: callee, args, .. } if *callee != func => Some((*callee, args.clone())),
            _ => None,
        };
        Ok(reachable.into_iter().filter_map(call).collect())
    }

    fn find_edges(
        &mut self,
        func: FuncId,
        calls: &[(FuncId, Vec<ExprId>)],
        span: Span,
    ) -> TypeResult<Vec<Option<Edges>>> {
        let (declared, is_extended) = (self.buffer_ranges(func, span).unwrap_or_default(), self.is_boundary(func));
        let dimensions = self.pipeline.funcs[func].vars.clone().into_iter().enumerate();
        let edges = dimensions.map(|(at, var)| match declared.get(at).copied().flatten() {
            Some(range) => Ok(Some(Edges { range, is_extended })),
            None => self.inherit(var, calls, span),
        });
        edges.collect()
    }

    /// Reads that may not leave their ranges decide, and give the intersection. Extended ones give the union: first
    /// those at `var` itself, and failing them those at an offset from it, as in a stencil.
    fn inherit(&mut self, var: VarId, calls: &[(FuncId, Vec<ExprId>)], span: Span) -> TypeResult<Option<Edges>> {
        let mut by_priority: [Vec<Edges>; 3] = Default::default();
        for (callee, args) in calls {
            for (&arg, edges) in args.iter().zip(&self.inherited_edges[callee]) {
                let Some(edges) = *edges else { continue };
                if self.pipeline.exprs[arg].kind == ExprKind::Var(var) {
                    by_priority[usize::from(edges.is_extended)].push(edges);
                } else if edges.is_extended && self.is_offset_from(arg, var) {
                    by_priority[2].push(edges);
                }
            }
        }
        let Some(found) = by_priority.into_iter().find(|found| !found.is_empty()) else { return Ok(None) };
        found[1..].iter().try_fold(found[0], |so_far, next| self.merge_edges(so_far, next.range, span)).map(Some)
    }

    fn is_offset_from(&self, mut index: ExprId, var: VarId) -> bool {
        let exprs = &self.pipeline.exprs;
        let ignores_var = |expr: ExprId| !exprs[expr].free_vars.contains(&var);
        loop {
            index = match exprs[index].kind {
                ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, inner, offset) if ignores_var(offset) => inner,
                ExprKind::Binary(BinaryOp::Add, offset, inner) if ignores_var(offset) => inner,
                ref kind => return *kind == ExprKind::Var(var),
            };
        }
    }

    fn merge_edges(&mut self, edges: Edges, other: OperandRange, span: Span) -> TypeResult<Edges> {
        let (own, other) = (self.half_open(&edges.range)?, self.half_open(&other)?);
        let (low, high) =
            if edges.is_extended { (BinaryOp::Min, BinaryOp::Max) } else { (BinaryOp::Max, BinaryOp::Min) };
        let mut pick = |op, ends: [Operand; 2]| {
            let [first, second] = [self.materialize(ends[0])?, self.materialize(ends[1])?];
            let are_same = self.pipeline.exprs[first].class == self.pipeline.exprs[second].class;
            if are_same { Ok(ends[0]) } else { self.min_max(&ends, [op], span) }
        };
        let (start, end) = (pick(low, [own.0, other.0])?, pick(high, [own.1, other.1])?);
        Ok(Edges { range: OperandRange { start, end, inclusive: false, reversed: false }, ..edges })
    }
}
