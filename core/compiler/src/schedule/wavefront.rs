//! `wavefront`: regroups an update's steps into waves, each of which depends only on those before it.
//!
//! The steps of one wave are its *front*, and may run in parallel. A barrier parts the waves if the front has thread
//! loops, and a dispatch does if it has block loops.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{ExprId, FuncId, LoopKind, LoopVar};

use super::Schedule;
use super::dependence::self_reads;
use super::loops::Subject;
use super::nest::{AxisId, Dependence, Domain, LoopNest, Transform};

/// Error diffusion needs 2, or 3 with a wide kernel. Much more would leave few steps in a front.
const MAX_SKEW: i64 = 8;

#[derive(Clone, Debug)]
pub struct Wavefront {
    pub wave: AxisId,
    /// The loops of the front, as the directive left them.
    front: Vec<AxisId>,
    pub skew: Option<Skew>,
}

/// The wave of a step is its index `along`, plus `factor` times its index `across`.
#[derive(Clone, Copy, Debug)]
pub struct Skew {
    pub along: AxisId,
    pub across: AxisId,
    pub factor: i64,
}

/// How the loops that carry a dependence can be regrouped.
#[derive(Clone, Debug)]
pub(crate) enum Waves {
    /// Within one step of `wave`, each point of `front` reads no other's. Any other loops inside it stay serial.
    Rows {
        wave: AxisId,
        front: Vec<AxisId>,
    },
    /// No step reads nearer than this many steps away.
    Runs {
        axis: AxisId,
        length: i64,
    },
    Diagonals(Skew),
}

impl LoopNest {
    /// The present loops of the front, innermost first.
    pub(crate) fn front_loops(&self) -> Vec<AxisId> {
        let mut front = self.wavefront.as_ref().map_or(Vec::new(), |wavefront| wavefront.front.clone());
        for transform in &self.transforms {
            match *transform {
                Transform::Split { whole, outer, inner, .. } if front.contains(&whole) => front.extend([outer, inner]),
                Transform::Fuse { inner, outer, fused } if front.contains(&inner) || front.contains(&outer) => {
                    front.push(fused)
                }
                _ => {}
            }
        }
        self.loops.iter().copied().filter(|axis| front.contains(axis)).collect()
    }

    fn front_has(&self, kind: LoopKind) -> bool {
        self.front_loops().into_iter().any(|axis| self.axes[axis].kind == kind)
    }

    /// The loop of waves, if each takes a dispatch. The default mapping gives the front block loops.
    pub(super) fn dispatched_wave(&self) -> Option<AxisId> {
        let spans_workgroups =
            self.front_has(LoopKind::GpuBlocks) || (self.gpu_loop().is_none() && !self.single_thread);
        self.wavefront.as_ref().map(|wavefront| wavefront.wave).filter(|_| spans_workgroups)
    }

    /// The loop of waves, if each ends in a barrier.
    pub(crate) fn synchronized_wave(&self) -> Option<AxisId> {
        let wave = self.wavefront.as_ref()?.wave;
        (self.front_has(LoopKind::GpuThreads) && self.position(wave) < self.loops.len() - self.dispatched)
            .then_some(wave)
    }
}

impl Schedule {
    /// `None` unless the stage's loops are as it was written, and there are waves of more than one step.
    pub(crate) fn waves(&self, func: FuncId, stage: usize) -> Option<Waves> {
        let nest = &self.of(func).nests[stage];
        let is_untouched = nest.transforms.is_empty() && nest.axes.iter().all(|axis| axis.kind == LoopKind::Serial);
        (is_untouched && !nest.atomic && nest.wavefront.is_none()).then_some(())?;
        // Steps write different points if they differ in a loop that has a dimension of its own.
        let carried = nest.carried_loops();
        let distances: Vec<_> = carried.iter().map(|&axis| self.distances(func, stage, axis)).collect();
        let is_elsewhere = |distance: &Option<i64>| distance.is_some_and(|distance| distance != 0);
        let parts_rows =
            |&position: &usize| distances[position].as_ref().is_some_and(|it| it.0.iter().all(is_elsewhere));
        if let Some(outer) = (0..carried.len()).rev().find(parts_rows) {
            let front = Vec::from_iter((0..outer).filter(|&it| distances[it].is_some()).map(|it| carried[it]));
            if !front.is_empty() {
                return Some(Waves::Rows { wave: carried[outer], front });
            }
        }
        let distances: Vec<(Vec<Option<i64>>, i64)> = distances.into_iter().map_while(|it| it).collect();
        let known = |position: usize| distances.get(position)?.0.iter().copied().collect::<Option<Vec<i64>>>();
        let inner = known(0)?;
        if let Some(outer) = known(1) {
            // A wave must keep each pair of steps that touch one point in the order of the loops.
            let keeps_order = |weights: [i64; 2]| {
                let order = |(&i, &j): (&i64, &i64)| if j == 0 { i.signum() } else { j.signum() };
                inner.iter().zip(&outer).all(|it| (weights[0] * it.0 + weights[1] * it.1).signum() == order(it))
            };
            let sides = if distances[0].1 < distances[1].1 { [[1, 0], [0, 1]] } else { [[0, 1], [1, 0]] };
            let skews = (1..=MAX_SKEW).flat_map(|factor| sides.map(|sides| (sides, factor)));
            let ([along, across], factor) = skews
                .into_iter()
                .find(|&([along, _], factor)| keeps_order(if along == 0 { [1, factor] } else { [factor, 1] }))?;
            return Some(Waves::Diagonals(Skew { along: carried[along], across: carried[across], factor }));
        }
        let length = inner.iter().map(|distance| distance.abs()).min().filter(|&length| length > 1)?;
        Some(Waves::Runs { axis: carried[0], length })
    }

    /// For each read of another point than the one written: how many steps of a loop later that is written, if that
    /// is constant. Also gives the loop's steps. `None` if no index is a shift of the loop's variable.
    fn distances(&self, func: FuncId, stage: usize, axis: AxisId) -> Option<(Vec<Option<i64>>, i64)> {
        let (exprs, update) = (&self.pipeline.exprs, &self.func(func).stages[stage]);
        let (Domain::For(index), _) = *self.of(func).nests[stage].domains.iter().find(|it| it.1 == axis)? else {
            return None;
        };
        let each = &update.loops[index];
        let shifts = update.args.iter().enumerate().filter_map(|(dimension, &arg)| Some((dimension, self.shift(arg)?)));
        let (dimension, own) = shifts.into_iter().find(|(_, shift)| shift.var == Some(each.var))?;
        let is_elsewhere =
            |args: &&[ExprId]| args.iter().zip(&update.args).any(|(&a, &b)| exprs[a].class != exprs[b].class);
        let distance = |args: &[ExprId]| {
            let read =
                self.shift(args[dimension]).filter(|read| (read.var, read.is_negated) == (own.var, own.is_negated))?;
            Some((read.offset - own.offset) * if each.reversed == own.is_negated { 1 } else { -1 })
        };
        let reads = self_reads(exprs, func, update.roots()).into_iter().filter(is_elsewhere);
        Some((reads.map(distance).collect(), self.range(each).1))
    }

    pub(super) fn wavefront(&mut self, subject: Subject) -> Result<(), Diagnostic> {
        let Subject { func, stage, span } = subject;
        let Some(waves) = self.waves(func, stage) else {
            let message = format!("`wavefront` finds no waves in the steps of `{}`", self.stage_name(func, stage));
            return Err(Diagnostic::schedule(span, message).label(self.func(func).stages[stage].span, "this stage").hint(
                "it comes before any other directive on the loops of an update that reads only earlier rows, or only \
                 points at fixed distances",
            ));
        };
        let nest = self.edit_nest(subject);
        let [name, front] = ["wave", "front"].map(|name| LoopVar::new(name).first_unused(|var| nest.has_ever_had(var)));
        let wavefront = match waves {
            Waves::Rows { wave, front } => {
                nest.axes[wave].var = name;
                Wavefront { wave, front, skew: None }
            }
            Waves::Runs { axis, length } => {
                let (wave, within) = nest.split(axis, name, front, length);
                Wavefront { wave, front: vec![within], skew: None }
            }
            Waves::Diagonals(skew) => {
                let (wave, position) = (nest.new_axis(name, Dependence::Carried), nest.position(skew.along));
                (nest.loops[position], nest.axes[skew.across].var) = (wave, front);
                Wavefront { wave, front: vec![skew.across], skew: Some(skew) }
            }
        };
        wavefront.front.iter().for_each(|&axis| nest.axes[axis].dependence = Dependence::Independent);
        let carried = nest.carried_loops();
        let outer = &carried[carried.iter().take_while(|&&axis| axis != wavefront.wave).count()..];
        tintype_ir::sort::by_key(&mut nest.loops, |axis| (outer.contains(axis), !carried.contains(axis)));
        (nest.inherited, nest.wavefront) = (nest.transforms.len(), Some(wavefront));
        Ok(())
    }
}

/// Checks that later directives have left the waves in order, each around its whole front.
pub(super) fn check_waves(schedule: &Schedule, func: FuncId, stage: usize) -> Result<(), Diagnostic> {
    let nest = &schedule.of(func).nests[stage];
    let Some(Wavefront { wave, .. }) = nest.wavefront else { return Ok(()) };
    let threads = nest.of_kind(LoopKind::GpuThreads).filter(|_| nest.front_has(LoopKind::GpuThreads));
    let mut inside = nest.front_loops().into_iter().chain(threads);
    if nest.loops.contains(&wave)
        && nest.axes[wave].kind == LoopKind::Serial
        && inside.all(|axis| nest.position(axis) < nest.position(wave))
    {
        return Ok(());
    }
    let (name, stage) = (&nest.axes[wave].var, schedule.stage_name(func, stage));
    Err(Diagnostic::schedule(nest.written_at, format!("the waves of `{stage}` would overlap"))
        .hint(format!("leave `{name}` a plain serial loop, outside the loops of its front and any thread loops")))
}
