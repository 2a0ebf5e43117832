//! Loop fission, for a Func none of whose boxes fit, however small.
//!
//! The longest loop is taken to be the cause. A reduction is first lifted into a Func, that Func is then made a root,
//! and finally it is split into a chain of Funcs, each of which continues the last with some of its stages or steps.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::{Interval, Region};
use tintype_ir::rewrite::{call_components, definition, redirect_calls};
use tintype_ir::{ExprKind, Exprs, ForLoop, FuncId, ReductionId, Scalar, Stage};
use tintype_ir::{bounds, evaluate};

use super::grid::{Cutter, MAX_PARTS, slice, steps};
use super::working::{FusionGroup, Lineage, WorkingPipeline};
use crate::schedule::Schedule;
use crate::schedule::dependence::accumulations;

/// A loop this short, over channels say, may be cut into single steps whose inner loops are then cut.
const MAX_SINGLE_STEPS: i64 = 64;

/// A box that can't be cut to fit.
pub struct Indivisible {
    pub group: FusionGroup,
    pub region: Region,
}

/// Stages, each with its number in the Func that they come from.
type Link = Vec<(Stage, usize)>;

impl WorkingPipeline<'_> {
    /// False if nothing would help.
    pub fn apply_fission(&mut self, indivisible: &Indivisible, bytes: u64) -> Result<bool, Diagnostic> {
        let mut loops: Vec<(f64, FuncId, Option<ReductionId>)> = Vec::new();
        for &func in &indivisible.group.computed {
            for stage in &self.func(func).stages {
                loops.push((self.step_count(&stage.loops), func, None));
                for expr in self.pipeline.exprs.reachable(stage.roots()) {
                    if let ExprKind::Reduce { reduction, .. } = self.pipeline.exprs[expr].kind {
                        let steps = self.step_count(&self.pipeline.exprs.reductions[reduction].loops);
                        loops.push((steps, func, Some(reduction)));
                    }
                }
            }
        }
        loops.retain(|&(steps, ..)| steps > 1.0);
        tintype_ir::sort::by(&mut loops, |a, b| b.0.total_cmp(&a.0));
        for (_, func, reduction) in loops {
            let is_changed = match reduction {
                Some(reduction) => self.lift(func, reduction),
                None => self.roots.insert(func) || self.split_stages(func) || self.split_steps(indivisible, bytes)?,
            };
            if is_changed {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// One step for each root that no box fits. That spares a long pipeline planning all its tasks again for each.
    pub fn apply_fission_to_all(&mut self, bytes: u64) -> Result<(), Diagnostic> {
        let (regions, mut order) = (bounds::infer(&self.pipeline, self.arguments)?, self.pipeline.realization_order());
        for func in order.clone() {
            let Some(found) = regions.get(func).filter(|_| self.roots.contains(&func)) else { continue };
            let (group, region) = (self.group(func, &order, |other| self.is_stored(other)), found.needed.clone());
            let cutter = Cutter { working: self, group: &group, bytes, max_points: f64::INFINITY };
            if cutter.measure(&cutter.smallest(&region))?.excess > 0.0
                && self.apply_fission(&Indivisible { group, region }, bytes)?
            {
                order = self.pipeline.realization_order();
            }
        }
        Ok(())
    }

    fn range(&self, each: &ForLoop) -> Interval {
        let (start, count) = evaluate::loop_range(&self.pipeline, self.arguments, each);
        Interval::from_extent(start.into(), count)
    }

    fn step_count(&self, loops: &[ForLoop]) -> f64 {
        loops.iter().map(|each| self.range(each).extent() as f64).product()
    }

    pub fn lift(&mut self, func: FuncId, reduction: ReductionId) -> bool {
        let mut schedule = Schedule::new(&self.pipeline, self.arguments);
        let Some(lifted) = schedule.lift(func, reduction) else { return false };
        self.pipeline = schedule.pipeline;
        self.pipeline.funcs[lifted].reductions = self.func(func).reductions.clone();
        self.roots.insert(lifted)
    }

    /// Splits the updates where their free variables first change, since each side may then be cut its own way.
    fn split_stages(&mut self, func: FuncId) -> bool {
        let mut first: Link = self.func(func).stages.iter().cloned().zip(0..).collect();
        if first.len() <= 2 {
            return false;
        }
        let differs = |&stage: &usize| {
            let is_free = |stage, dimension| self.pipeline.is_free(func, stage, dimension);
            (0..self.func(func).vars.len()).any(|dimension| is_free(stage, dimension) != is_free(1, dimension))
        };
        let second = first.split_off((2..first.len()).find(differs).unwrap_or(2));
        self.chain(func, vec![first, second]);
        true
    }

    /// Splits the range of a loop of the only update. Unless that is an accumulation, it must be the outermost loop.
    fn split_steps(&mut self, indivisible: &Indivisible, bytes: u64) -> Result<bool, Diagnostic> {
        let func = indivisible.group.computed[0];
        let [first, update] = &self.func(func).stages.clone()[..] else { return Ok(false) };
        let mut candidates: Vec<usize> = (0..update.loops.len()).rev().collect();
        candidates.retain(|&index| self.range(&update.loops[index]).extent() > 1);
        if accumulations(&self.pipeline, func, 1).is_none() {
            candidates.truncate(1);
        }
        let Some((index, count)) = self.clone().choose_steps(indivisible, bytes, &candidates)? else {
            return Ok(false);
        };
        let range = self.range(&update.loops[index]);
        let (step, count) = steps(range, count);
        let mut links: Vec<Link> = (0..count)
            .map(|slice_index| {
                vec![(narrowed_loop(&mut self.pipeline.exprs, update, index, slice(range, step, slice_index)), 1)]
            })
            .collect();
        if update.loops[index].reversed {
            links.reverse();
        }
        links[0].insert(0, (first.clone(), 0));
        self.chain(func, links);
        Ok(true)
    }

    /// One of the `candidates` loops, and the number of ranges to split it into. It tries them out on this copy.
    fn choose_steps(
        mut self,
        indivisible: &Indivisible,
        bytes: u64,
        candidates: &[usize],
    ) -> Result<Option<(usize, i64)>, Diagnostic> {
        let (group, func) = (&indivisible.group, indivisible.group.computed[0]);
        let update = self.func(func).stages[1].clone();
        let ranges: Vec<Interval> = update.loops.iter().map(|each| self.range(each)).collect();
        let smallest = Cutter { working: &self, group, bytes, max_points: f64::INFINITY }.smallest(&indivisible.region);
        let mut excess = |region: &Region, index: usize, count: i64| {
            let (step, count) = steps(ranges[index], count);
            let stage =
                narrowed_loop(&mut self.pipeline.exprs, &update, index, slice(ranges[index], step, (count - 1) / 2));
            self.pipeline.funcs[func].stages[1] = stage;
            Cutter { working: &self, group, bytes, max_points: f64::INFINITY }.measure(region).map(|found| found.excess)
        };
        // If the box has to be cut as well, shorter ranges leave room for parts of more than a point.
        for (region, slack) in [(&indivisible.region, 1), (&smallest, 4)] {
            for &index in candidates {
                let max = ranges[index].extent().min(MAX_PARTS as i64);
                let (mut too_few, mut enough) = (1, max);
                if excess(region, index, enough)? > 0.0 {
                    continue;
                }
                while too_few + 1 < enough {
                    let count = (too_few + enough) / 2;
                    *(if excess(region, index, count)? > 0.0 { &mut too_few } else { &mut enough }) = count;
                }
                return Ok(Some((index, (enough * slack).min(max))));
            }
        }
        let Some(&index) = candidates.first() else { return Ok(None) };
        let one_step = |stage, (index, range): (usize, &Interval)| {
            narrowed_loop(&mut self.pipeline.exprs, &stage, index, slice(*range, 1, 0))
        };
        self.pipeline.funcs[func].stages[1] = ranges.iter().enumerate().fold(update, one_step);
        let fits = Cutter { working: &self, group, bytes, max_points: f64::INFINITY }.measure(&smallest)?.excess == 0.0;
        let count = ranges[index].extent();
        Ok((fits && count <= MAX_SINGLE_STEPS).then_some((index, count)))
    }

    /// Makes a root of each link. The last is `func` itself, so its readers need no change.
    pub fn chain(&mut self, func: FuncId, links: Vec<Link>) {
        let whole = self.func(func).clone();
        let own = || Lineage { original: func, stages: (0..whole.stages.len()).map(Some).collect() };
        let Lineage { original, stages: numbers } = self.lineage.remove(&func).unwrap_or_else(own);
        let (count, args, mut previous) = (links.len(), &whole.stages[0].args, None);
        for (index, link) in links.into_iter().enumerate() {
            let id = if index + 1 == count { func } else { self.pipeline.funcs.push(whole.clone()) };
            let (mut stages, mut numbers): (Vec<Stage>, Vec<_>) =
                link.into_iter().map(|(stage, number)| (stage, numbers[number])).unzip();
            if let Some(previous) = previous {
                let values = call_components(&mut self.pipeline, previous, args, whole.span);
                stages.insert(0, definition(args.clone(), values, whole.span));
                numbers.insert(0, None);
            }
            self.pipeline.funcs[id].stages = stages;
            redirect_calls(&mut self.pipeline, id, &[func], id);
            self.lineage.insert(id, Lineage { original, stages: numbers });
            self.roots.insert(id);
            previous = Some(id);
        }
    }
}

/// `update`, with its loop at `index` over only `range`.
pub fn narrowed_loop(exprs: &mut Exprs, update: &Stage, index: usize, range: Interval) -> Stage {
    let mut stage = update.clone();
    let [start, end] = [range.lo, range.hi + 1].map(|end| exprs.constant(Scalar::i32(end as i32), update.span));
    stage.loops[index] = ForLoop { start, end, ..stage.loops[index] };
    stage
}
