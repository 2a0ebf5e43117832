//! `separate_scans`: a summed-area table written as one update becomes a scan along rows and one along columns.
//!
//! In `f(i, j) = v + f(i - 1, j) + f(i, j - 1) - f(i - 1, j - 1)`, the difference between two rows is a running total
//! of `v` along the row. It starts from their difference just outside the update's range.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::rewrite::{call_components, copy_vars, substitute_vars};
use tintype_ir::{Addend, BinaryOp, ExprId, ExprKind, FuncId, Scalar, Stage, VarId};

use super::Schedule;
use super::loops::Subject;
use super::sweep::SelfRead;

/// The parts of such an update.
struct Table {
    /// The dimension of the first scan, and the coordinate before its first step.
    along: usize,
    seed: i64,
    /// The reads a step back along that dimension, and along the other.
    neighbours: [ExprId; 2],
    terms: Vec<Addend>,
}

impl Schedule {
    /// Whether `separate_scans` takes the first update of `func`.
    pub(crate) fn is_summed_area_table(&self, func: FuncId) -> bool {
        self.table(func).is_some()
    }

    fn table(&self, func: FuncId) -> Option<Table> {
        let sweep = self.first_sweep(func).filter(|_| self.func(func).types.len() == 1)?;
        let read = |addend: &Addend| sweep.earlier_reads().find(|read| read.expr == addend.expr);
        let (reads, terms): (Vec<Addend>, Vec<Addend>) =
            self.pipeline.addends(func, 1, 0)?.into_iter().partition(|addend| read(addend).is_some());
        let mut reads: Vec<(bool, &SelfRead)> =
            reads.iter().filter_map(|it| Some((it.is_subtracted, read(it)?))).collect();
        let dimension = |read: &SelfRead| read.displacement.iter().position(|&distance| distance != 0);
        tintype_ir::sort::by_key(&mut reads, |&(is_subtracted, read)| (is_subtracted, dimension(read)));
        let [(false, first), (false, second), (true, corner)] = reads[..] else { return None };

        let is_one_step = |read: &SelfRead| read.displacement.iter().map(|distance| distance.abs()).sum::<i64>() == 1;
        let both = first.displacement.iter().zip(&second.displacement).map(|(a, b)| a + b);
        let is_table = is_one_step(first)
            && is_one_step(second)
            && dimension(first) != dimension(second)
            && both.eq(corner.displacement.iter().copied())
            && terms.iter().all(|term| !term.is_carried || sweep.reads.iter().any(|read| read.expr == term.expr));
        let along = dimension(first).filter(|_| is_table)?;
        let range = self.coordinates(sweep.places[along])?;
        let seed = if first.displacement[along] < 0 { range.lo - 1 } else { range.hi + 1 };
        Some(Table { along, seed, neighbours: [first.expr, second.expr], terms })
    }

    pub(super) fn separate_scans(&mut self, Subject { func, span, .. }: Subject) -> Result<(), Diagnostic> {
        let is_unscheduled = self.of(func).nests[1].written_at.is_none() && !self.of(func).inlines_definition;
        let Some(Table { along, seed, neighbours, terms }) = self.table(func).filter(|_| is_unscheduled) else {
            let (name, stage) = (self.name(func), self.stage_name(func, 1));
            return Err(Diagnostic::schedule(span, format!("`separate_scans` can't apply to `{stage}`")).hint(
                format!(
                    "it takes an unscheduled one that adds `{name}(i - 1, j) + {name}(i, j - 1) - {name}(i - 1, j - 1)`"
                ),
            ));
        };
        let update = self.func(func).stages[1].clone();
        let (exprs, span) = (&mut self.pipeline.exprs, update.span);
        let add = |total, term: &Addend| {
            exprs.binary(if term.is_subtracted { BinaryOp::Sub } else { BinaryOp::Add }, total, term.expr, span)
        };
        let rows = Stage { values: vec![terms.iter().fold(neighbours[0], add)], ..update.clone() };

        let ExprKind::Call { args: mut outside, .. } = exprs[neighbours[1]].kind.clone() else {
            unreachable!("it is a read")
        };
        outside[along] = exprs.constant(Scalar::i32(seed as i32), span);
        let (outside, own) =
            (self.defined_at(func, &outside)[0], call_components(&mut self.pipeline, func, &update.args, span)[0]);
        let total = self.pipeline.exprs.binary(BinaryOp::Add, neighbours[1], own, span);
        let values = vec![self.pipeline.exprs.binary(BinaryOp::Sub, total, outside, span)];
        let old: Vec<VarId> = update.loops.iter().map(|each| each.var).collect();
        let (vars, indices) = copy_vars(&mut self.pipeline, &old);
        let renamed = old.into_iter().zip(indices).collect();
        let mut columns = substitute_vars(&mut self.pipeline.exprs, &Stage { values, ..update }, &renamed);
        columns.loops.iter_mut().zip(vars).for_each(|(each, var)| each.var = var);

        self.pipeline.funcs[func].stages.splice(1..2, [rows, columns]);
        let nests = [1, 2].map(|stage| self.default_nest(func, stage));
        self.of_mut(func).nests.splice(1..2, nests);
        Ok(())
    }
}
