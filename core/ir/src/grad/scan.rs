//! Updates that write each point at most once: overwrites and scans. The adjoint of a scan is a linear scan that runs
//! the other way.

use rustc_hash::FxHashSet;

use super::accumulate::Adjoint;
use super::backward;
use super::build::{VarMap, slope_type};
use super::read::{Flow, Masking, Read, Seed};
use super::updates::Reversal;
use super::{Fallible, Variable, refusal};
use crate::rewrite::call_components;
use crate::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, Stage, UnaryOp};

/// For each loop of an update: the dimension that it walks along and its direction, unless no index reads it.
pub struct Walk(Vec<Option<(usize, i64)>>);

impl Walk {
    pub fn covers_all_loops(&self) -> bool {
        self.0.iter().all(Option::is_some)
    }

    pub fn other_loops(&self, stage: &Stage) -> Vec<ForLoop> {
        stage.loops.iter().zip(&self.0).filter(|(_, along)| along.is_none()).map(|(each, _)| *each).collect()
    }

    fn loops<'s>(&'s self, stage: &'s Stage) -> impl DoubleEndedIterator<Item = (&'s ForLoop, usize, i64)> {
        stage
            .loops
            .iter()
            .zip(&self.0)
            .filter_map(|(each, along)| along.map(|(dimension, sign)| (each, dimension, sign)))
    }

    fn walks_along(&self, dimension: usize) -> bool {
        self.0.iter().flatten().any(|along| along.0 == dimension)
    }
}

impl Reversal<'_, '_> {
    /// `None` unless each index that reads a loop is its variable, or the negative of that, plus something static.
    pub fn walk(&mut self, stage: &Stage) -> Option<Walk> {
        let mut walk = vec![None; stage.loops.len()];
        for (dimension, &arg) in stage.args.iter().enumerate() {
            let Some(position) = stage.loops.iter().position(|each| self.build.depends_on(arg, &[each.var])) else {
                continue;
            };
            let mut terms = self.build.linear(arg).terms;
            terms.retain(|term| !self.build.is_static(term.0));
            let [(term, sign @ (1 | -1))] = terms[..] else { return None };
            let is_own = self.build[term].kind == ExprKind::Var(stage.loops[position].var);
            if !is_own || walk[position].replace((dimension, sign)).is_some() {
                return None;
            }
        }
        Some(Walk(walk))
    }

    /// The least and the greatest index that a loop writes.
    fn written_ends(&mut self, stage: &Stage, (each, dimension, sign): (&ForLoop, usize, i64)) -> [ExprId; 2] {
        let [first, last] = self.build.ends(each).map(|end| {
            let index = self.build.substitute(&[stage.args[dimension]], &VarMap::from_iter([(each.var, end)]))[0];
            self.build.simplified(index)
        });
        if sign > 0 { [first, last] } else { [last, first] }
    }

    fn is_written(&mut self, stage: &Stage, walk: &Walk, point: &[ExprId]) -> ExprId {
        let map: VarMap = self.vars.iter().copied().zip(point.iter().copied()).collect();
        let mut conditions = Vec::new();
        for each in walk.loops(stage) {
            let ends = self.written_ends(stage, each);
            conditions.push(self.build.is_within(point[each.1], ends));
        }
        for (dimension, &coordinate) in point.iter().enumerate() {
            if !walk.walks_along(dimension) && !self.is_free(stage, dimension) {
                let index = self.build.lift_reductions(stage.args[dimension]);
                let index = self.build.substitute(&[index], &map)[0];
                conditions.push(self.build.binary(BinaryOp::Eq, coordinate, index));
            }
        }
        self.build.all(&conditions)
    }

    /// Whether a read of the Func at `args` sees what an earlier step would write there. `None` if that varies.
    fn reads_earlier_step(&mut self, stage: &Stage, walk: &Walk, args: &[ExprId]) -> Option<bool> {
        let offsets: Vec<Option<i64>> =
            args.iter().zip(&stage.args).map(|(&a, &b)| self.build.difference(a, b)).collect();
        let is_aside = |dimension: usize| !walk.walks_along(dimension) && offsets[dimension].is_some_and(|it| it != 0);
        let is_outside = walk.loops(stage).any(|each| {
            let ([first, last], index) = (self.written_ends(stage, each), args[each.1]);
            let (before, after) = (self.build.offset(first, -1), self.build.offset(last, 1));
            self.build.is_at_most(index, before) || self.build.is_at_most(after, index)
        });
        if stage.loops.is_empty() || is_outside || (0..args.len()).any(is_aside) {
            return Some(false);
        }
        let offsets: Vec<i64> = offsets.into_iter().collect::<Option<_>>()?;
        let mut lags = walk.loops(stage).map(|(each, at, sign)| offsets[at] * if each.reversed { sign } else { -sign });
        Some(lags.rfind(|&lag| lag != 0).is_some_and(|lag| lag > 0))
    }

    /// Adds the seed of an update that `walk` describes, and returns the reads of the Func as it was before.
    pub fn scan(&mut self, index: usize, stage: &Stage, walk: &Walk) -> Fallible<Vec<Read>> {
        let stage = self.unconditional(stage);
        let mut earlier = FxHashSet::default();
        for (call, args) in self.build.calls_of(self.func, stage.roots()) {
            let is_earlier = self.reads_earlier_step(&stage, walk, &args).ok_or_else(|| {
                refusal(self.build[call].span, "this read, whose distance from the point being written varies")
                    .hint("a scan may read its Func at fixed offsets; read other points in a later Func")
            })?;
            earlier.extend(is_earlier.then_some(call));
        }
        let before = self.state(index - 1);
        let after = if earlier.is_empty() { self.func } else { self.state(index) };
        let stage = self.build.redirected(
            &stage,
            self.func,
            &|call| if earlier.contains(&call) { after } else { before },
            None,
        );
        let written = if earlier.is_empty() { self.adjoint } else { self.reverse_scan(&stage, walk, after)? };
        let seed = self.seed(&stage, written);

        let mut reads = backward::reads(self.build, &seed, &FxHashSet::from_iter([before, after].map(Variable::Func)))?;
        reads.push(self.build.whole_read(Variable::Func(after), self.adjoint, &self.domain));
        // A point that no step writes is the same before and after.
        for read in reads.iter_mut().filter(|read| read.source == Variable::Func(after)) {
            let is_written = self.is_written(&stage, walk, &read.args);
            let is_kept = self.build.unary(UnaryOp::Not, is_written);
            read.guard = self.build.binary(BinaryOp::And, read.guard, is_kept);
            read.masking = read.masking.max(Masking::Holes);
        }
        self.seeds.push(seed);
        Ok(reads)
    }

    /// The adjoint of each value that is written: the Func's own there, and what later steps make of it. `stage` reads
    /// earlier steps from `after`.
    fn reverse_scan(&mut self, stage: &Stage, walk: &Walk, after: FuncId) -> Fallible<Adjoint> {
        let (vars, point, mut map) = self.new_point();
        let (is_written, template) = (self.is_written(stage, walk, &point), self.seed(stage, self.adjoint));
        let build = &mut *self.build;
        let own = build.call(self.adjoint.func, &point).into_iter().map(|it| build.guarded(is_written, it)).collect();
        let func = build.define("scan", &vars, own);
        let mut loops = build.copy_loops(&stage.loops, &mut map);
        loops.iter_mut().for_each(|each| each.reversed = !each.reversed);
        let args = build.substitute(&stage.args, &map);
        let mut values = call_components(build.pipeline, func, &args, stage.span);

        let (mut masking, variables) = (self.adjoint.masking, FxHashSet::from_iter([Variable::Func(after)]));
        for (component, &value) in stage.values.iter().enumerate() {
            let (one, guard) = (build.float(slope_type(build[value].ty), 1.0), build.always());
            let roots = vec![(value, Flow { value: one, guard, masking: Masking::None })];
            for read in backward::reads(build, &Seed { roots, ..template.clone() }, &variables)? {
                if !build.same_axes(&read.axes, &template.axes) {
                    return Err(refusal(stage.span, "a scan that reads its own Func inside a `for` block")
                        .hint("make the scan one of the block's own loops"));
                }
                // The step that reads this one's point. Past the last, it is clamped, and its adjoint is 0.
                let (mut reader, mut its_point) = (map.clone(), args.clone());
                for (each, dimension, sign) in walk.loops(stage) {
                    let offset = build.difference(read.args[dimension], stage.args[dimension]).unwrap_or(0);
                    let (step, ends) = (build.offset(map[&each.var], -offset * sign), build.ends(each));
                    reader.insert(each.var, if offset == 0 { step } else { build.clamp(step, ends) });
                    its_point[dimension] = build.offset(args[dimension], -offset);
                }
                let later = call_components(build.pipeline, func, &its_point, stage.span)[component];
                for (total, &slope) in values.iter_mut().zip(&read.values) {
                    let slope = build.guarded(read.guard, slope);
                    let (slope, later) = (build.substitute(&[slope], &reader)[0], build.cast(later, build[slope].ty));
                    let term = build.binary(BinaryOp::Mul, slope, later);
                    *total = build.binary(BinaryOp::Add, *total, term);
                }
                masking = masking.max(read.masking);
            }
        }
        build.add_stage(func, Stage { args, values, loops, condition: None, span: stage.span });
        Ok(Adjoint { func, masking })
    }
}
