//! Cuts an associative update into a partial result for each chunk, and merges those by a tree.
//!
//! It is `rfactor` at the chunks' own bounds. The partial results lie along one more dimension, so each level of the
//! tree is an ordinary root that reads a box of the level below.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::rewrite::{call_components, definition, new_var};
use tintype_ir::{BinaryOp, ExprId, Func, FuncId, Pipeline, Stage};

use super::alignment::Alignment;
use super::merge::Merge;
use super::planner::{Cuts, Planner};
use crate::schedule::IndexBuilder;

/// A merge reads about this many chunks' worth of partial results, and so many of them.
const MERGED_CHUNKS: f64 = 4.0;
const MIN_FAN_IN: f64 = 4.0;
const MAX_FAN_IN: f64 = 32.0;
const MAX_PARTIALS: i64 = 1 << 26;

impl Planner<'_> {
    /// Cuts a stage along its `loops`. The partial results are `aligned` so. False if its steps can't be regrouped.
    pub fn factor(
        &mut self,
        func: FuncId,
        stage: usize,
        loops: Vec<(usize, Vec<i64>)>,
        mut aligned: Vec<Option<Alignment>>,
    ) -> Result<bool, Diagnostic> {
        let Some(merge) = Merge::of(&mut self.working.pipeline, func, stage) else { return Ok(false) };
        let original = self.working.func(func).clone();
        let (update, span) = (&original.stages[stage], original.stages[stage].span);
        let mut count = loops.iter().fold(1, |count: i64, (_, bounds)| count.saturating_mul(bounds.len() as i64 - 1));
        if count > MAX_PARTIALS {
            let message = format!("this would take {count} pieces, and the limit is {MAX_PARTIALS}");
            return Err(Diagnostic::limit(span, message).hint("use larger chunks"));
        }
        let extent = |(range, aligned): (&Interval, &Option<Alignment>)| {
            aligned.map_or(range.extent(), |it| self.chunks.cell_extent(it)) as f64
        };
        let cell: f64 = self.needed(func).iter().zip(&aligned).map(extent).product();
        let fan_in = (MERGED_CHUNKS * self.chunks.points / cell).clamp(MIN_FAN_IN, MAX_FAN_IN) as i64;
        aligned.push(None);
        let cuts = Cuts { aligned, is_partial: true, reads_chunks: true, ..Cuts::default() };

        let pipeline = &mut self.working.pipeline;
        let (number_var, number) = new_var(pipeline, "piece", span);
        let with = |args: &[ExprId], last: ExprId| [args, &[last]].concat();
        let own = &original.stages[0].args;
        let empty = merge.empty(&original.types, update.loops.len());
        let declare = |pipeline: &mut Pipeline, suffix: &str| {
            let (name, vars) = (format!("{}.{suffix}", original.name), [&original.vars[..], &[number_var]].concat());
            let (types, values) = empty.iter().map(|&value| (value.ty, pipeline.exprs.constant(value, span))).unzip();
            let stages = vec![definition(with(own, number), values, span)];
            pipeline.funcs.push(Func { name, label: None, vars, types, stages, ..original.clone() })
        };

        let mut below = declare(pipeline, "partial");
        let steps = merge.steps(pipeline, [func, below], update, number);
        pipeline.funcs[below].stages.push(steps);
        if let Merge::Search(_) = merge {
            // From this, each part makes its steps a reduction again.
            pipeline.closed_forms.insert(below, pipeline.closed_forms[&func].clone());
        }
        self.cuts.insert(below, Cuts { loops, ..cuts.clone() });
        self.working.roots.insert(below);

        while count > 1 {
            let (level, (var, step)) = (declare(pipeline, "merge"), new_var(pipeline, "step", span));
            let mut build = IndexBuilder { exprs: &mut pipeline.exprs, span };
            let first = build.with(BinaryOp::Mul, number, fan_in);
            let index = build.exprs.binary(BinaryOp::Add, first, step, span);
            let condition = (count > fan_in && count % fan_in != 0).then(|| build.with(BinaryOp::Lt, index, count));
            let index = build.with(BinaryOp::Min, index, count - 1);
            let loops = vec![build.counting(var, fan_in.min(count))];
            let old = call_components(pipeline, level, &with(own, number), span);
            let new = call_components(pipeline, below, &with(own, index), span);
            let values = merge.both(&mut pipeline.exprs, update, &old, &new);
            pipeline.funcs[level].stages.push(Stage { args: with(own, number), values, loops, condition, span });
            self.cuts.insert(level, cuts.clone());
            self.working.roots.insert(level);
            (below, count) = (level, (count + fan_in - 1) / fan_in);
        }

        let zero = IndexBuilder { exprs: &mut pipeline.exprs, span }.number(0);
        let old = call_components(pipeline, func, own, span);
        let total = call_components(pipeline, below, &with(own, zero), span);
        let values = merge.finish(&mut pipeline.exprs, update, &old, &total);
        pipeline.funcs[func].stages[stage] = definition(own.clone(), values, span);
        Ok(true)
    }
}
