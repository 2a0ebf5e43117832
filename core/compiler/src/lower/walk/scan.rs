//! Realizes the Funcs that have `gpu_scan`, in the registers of their host's threads.
//!
//! A thread evaluates every stage at all of its points, whether or not they exist. For a recurrence it learns the
//! state before its first step from [the other threads](crate::lower::scan), and then takes its steps as written.
//!
//! Where several workgroups share a recurrence, the host's loops are walked more than once. An early pass goes only as
//! far as the recurrences whose transitions it stores.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::{FuncId, LoopKind, MAX_UNCOMPENSATED_ADDITIONS, Type};
use tintype_plan::{ValueId, Word};

use super::Lowerer;
use super::scan_step::StageRun;
use super::scan_tile::Tile;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Affine, Builder, Values};
use crate::lower::record::Record;
use crate::lower::scan::{Carry, CarryBuffer, Monoid, Round, Team, Transition, block_transitions, entering_states};
use crate::lower::state::{Cursor, DimensionRange};
use crate::schedule::gpu_scan::{Carries, HostLoops, Index, ScanKernel, ScannedFunc};
use crate::schedule::nest::AxisId;
use crate::schedule::recurrence::{Recurrence, ScanStage};

impl Lowerer<'_> {
    /// Every thread must get here. In the last pass, each of the kernel's scanned Funcs ends up realized.
    pub(super) fn realize_scans(&mut self, cursor: &Cursor, kernel: &ScanKernel) -> Lowered {
        let (schedule, host) = (self.cx.schedule, self.cx.schedule.name(cursor.func));
        let span = schedule.of(kernel.group.funcs[0].func).scanned_at();
        let threads: i64 = kernel.tilings.iter().map(|tiling| tiling.threads).product();
        if threads != self.workgroup.size().into_iter().map(i64::from).product() {
            let message = format!("all the threads of `{host}` must scan, but another Func there has more of them");
            return Err(Diagnostic::schedule(span, message).into());
        }
        let axes = cursor.axis_intervals(&mut self.build, false);
        let threads: Values = kernel.loops.iter().map(|it| index_of(&mut self.build, cursor, it.threads)).collect();
        let mut corner: Values = cursor.variables(&mut self.build, &axes, false).iter().map(|it| it.1.lo).collect();
        // A thread scans neighbouring points, however far apart the stripes of the host are.
        for ((first, &thread), tiling) in corner.iter_mut().zip(&threads).zip(&kernel.tilings) {
            let moved = self.build.affine(*first).plus(&self.build.affine(thread), tiling.points() - tiling.lanes);
            *first = self.build.materialise(moved);
        }
        let (mut unfinished, mut shared) = (Vec::<FuncId>::new(), Vec::new());
        for scanned in &kernel.group.funcs {
            let origin = |(index, range): (&Index, &Interval)| match *index {
                Index::Follows { dimension, offset } => self.build.offset(corner[dimension], offset),
                Index::Whole => self.build.int(range.lo),
            };
            let origins = scanned.indices.iter().zip(&scanned.region).map(origin).collect();
            let counts =
                (0..scanned.indices.len()).map(|dimension| scanned.tiling(dimension, &kernel.tilings).points());
            let tile = Tile { origins, counts: counts.collect() };
            if scanned.reads.iter().any(|func| unfinished.contains(func))
                || !self.scan_func(cursor, kernel, scanned, &tile)?
            {
                unfinished.push(scanned.func);
            } else if scanned.is_shared(&kernel.tilings) && !self.cx.is_early_pass(cursor.func) {
                shared.push((scanned, tile));
            }
        }
        if !shared.is_empty() {
            if self.build.is_in_loop() {
                self.build.barrier();
            }
            shared.iter().try_for_each(|(scanned, tile)| self.share_scanned(kernel, (scanned, tile), &threads))?;
            self.build.barrier();
        }
        let (bytes, limit) = (self.build.workgroup_bytes(), self.cx.target.limits.workgroup_bytes);
        if bytes > limit.into() {
            let message =
                format!("the scans in `{host}` take {bytes} bytes of workgroup memory, and the limit is {limit}");
            return Err(Diagnostic::limit(span, message)
                .hint("use fewer threads, or fewer lanes across the scans")
                .into());
        }
        Ok(())
    }

    /// False if this pass stops short of the Func's values.
    fn scan_func(&mut self, cursor: &Cursor, kernel: &ScanKernel, scanned: &ScannedFunc, tile: &Tile) -> Lowered<bool> {
        let (func, mut values) = (scanned.func, Vec::new());
        let inputs = self.load_inputs(scanned, tile)?;
        for (position, (stage, inputs)) in scanned.stages.iter().zip(inputs).enumerate() {
            let mut run = StageRun { scanned, stage, tile, old: &values, inputs, found: FxHashMap::default() };
            let mut is_finished = true;
            for (index, recurrence) in stage.recurrences.iter().enumerate() {
                let carries =
                    kernel.carries.iter().find(|it| (it.func, it.stage, it.recurrence) == (func, position, index));
                if carries.is_none_or(|carries| carries.pass <= self.cx.scan_pass) {
                    self.scan_recurrence(cursor, kernel, &mut run, recurrence, carries)?;
                }
                is_finished &= carries.is_none_or(|carries| carries.pass < self.cx.scan_pass);
            }
            if !is_finished {
                return Ok(false);
            }
            let mut new = Vec::new();
            for point in 0..tile.len() {
                let mut env = self.scan_env(&run, point);
                let value = |component| self.new_value(&run, &mut env, point, component);
                new.push((0..stage.values.len()).map(value).collect::<Lowered<Values>>()?);
                self.record_values(func, &new[point]);
                self.build.mark_evaluation(func, stage.stage);
            }
            values = new;
        }
        let range = |(&origin, &count): (&ValueId, &i64)| DimensionRange::unguarded(origin, count);
        let storage =
            self.allocate_ranges(func, &tile.origins.iter().zip(&tile.counts).map(range).collect::<Vec<_>>())?;
        self.calls.invalidate_realizations();
        for (point, values) in values.iter().enumerate() {
            let coordinates = tile.coordinates(&mut self.build, point);
            self.access().store(&storage, &coordinates, values)?;
        }
        Ok(true)
    }

    /// By stage and point. All loads are issued before any thread waits for another, and with no barrier among them,
    /// each thread can take the version for the interior by itself.
    fn load_inputs(&mut self, scanned: &ScannedFunc, tile: &Tile) -> Lowered<Vec<Vec<Vec<ValueId>>>> {
        let (schedule, mut types) = (self.cx.schedule, Vec::new());
        for stage in &scanned.stages {
            types.extend(
                stage
                    .inputs
                    .iter()
                    .map(|&input| schedule.pipeline.exprs[input].ty)
                    .collect::<Vec<Type>>()
                    .repeat(tile.len()),
            );
        }
        let record = Record::private(&mut self.build, self.cx.analysis.debug_name(scanned.func), &types);
        self.versioned(false, 0, |this| {
            let mut values = Vec::new();
            for (stage, point) in
                scanned.stages.iter().flat_map(|stage| (0..tile.len()).map(move |point| (stage, point)))
            {
                let mut env = tile.env(&mut this.build, schedule.func(scanned.func), stage, point);
                values.extend(this.eval_all(&mut env, &stage.inputs)?);
            }
            record.store(&mut this.build, &values);
            Ok(())
        })?;
        let mut values = record.load(&mut self.build, &types).into_iter();
        let mut of_stage =
            |stage: &ScanStage| (0..tile.len()).map(|_| values.by_ref().take(stage.inputs.len()).collect()).collect();
        Ok(scanned.stages.iter().map(&mut of_stage).collect())
    }

    fn scan_recurrence(
        &mut self,
        cursor: &Cursor,
        kernel: &ScanKernel,
        run: &mut StageRun,
        recurrence: &Recurrence,
        carries: Option<&Carries>,
    ) -> Lowered {
        let direction = run.stage.direction.expect("a recurrence has a direction");
        let (tiling, lines) = (run.scanned.tiling(direction.dimension, &kernel.tilings), run.tile.lines(direction));
        let along = run.scanned.host_direction(run.stage).map(|direction| direction.dimension);
        let loops = along.map_or(HostLoops::default(), |dimension| kernel.loops[dimension]);
        let count = loops.rounds.map_or(1, |axis| cursor.trip_count(axis));
        let round =
            Round { index: index_of(&mut self.build, cursor, loops.rounds), count, counts_down: direction.is_backward };
        let types: Vec<Type> =
            recurrence.state.iter().map(|lag| self.cx.pipeline.funcs[run.scanned.func].types[lag.component]).collect();

        let is_long = count * tiling.points() > MAX_UNCOMPENSATED_ADDITIONS;
        let composed = recurrence.algebra.as_ref().filter(|it| tiling.is_parallel() || (is_long && it.is_float_sum()));
        let Some(monoid) = composed.map(|algebra| Monoid { algebra }) else {
            for line in &lines {
                let carry = Carry::new(&mut self.build, round, &types, |build| {
                    types.iter().map(|&ty| build.zero(ty)).collect()
                });
                let last = self.take_steps(run, recurrence, line, &carry.values)?;
                carry.pass_on(&mut self.build, &last);
            }
            return Ok(());
        };

        let mut transitions = Vec::new();
        for line in &lines {
            let steps = line.iter().map(|&point| self.step_transition(run, recurrence, monoid, point));
            let steps = steps.collect::<Lowered<Vec<Transition>>>()?;
            transitions.push(monoid.fold_steps(&mut self.build, &steps));
        }
        let axis = loops.threads.and_then(|own| cursor.nest.of_kind(LoopKind::GpuThreads).position(|axis| axis == own));
        let team = Team::new(&mut self.build, self.cx.target, self.workgroup.size(), axis, direction.is_backward);
        let buffer = carries.map(|carries| self.bind_carries(cursor.func, carries));
        let block = index_of(&mut self.build, cursor, loops.blocks);
        let (block, first_line) =
            (self.build.affine(block), tile_number(&mut self.build, cursor, kernel, along).scaled(lines.len() as i64));
        let line_number = |line: usize| first_line.clone().offset(line as i64);
        if let Some(buffer) = buffer.as_ref().filter(|buffer| buffer.carries.pass == self.cx.scan_pass) {
            block_transitions(&mut self.build, monoid, (&team, round), transitions, |build, line, total| {
                buffer.transition(&block, &line_number(line)).store(build, &total.numbers());
            });
            return Ok(());
        }
        let states =
            entering_states(&mut self.build, monoid, (&team, round), transitions, |build, line| match &buffer {
                Some(buffer) => buffer.state(&block, &line_number(line)).load(build, &monoid.state_types()).into(),
                None => monoid.initial(build),
            });
        for (line, state) in lines.iter().zip(states) {
            let state: Values = state.iter().map(|&it| self.build.cast(it, monoid.algebra.ty, types[0])).collect();
            self.take_steps(run, recurrence, line, &state)?;
        }
        Ok(())
    }

    fn bind_carries<'k>(&mut self, host: FuncId, carries: &'k Carries) -> CarryBuffer<'k> {
        let own = self.cx.buffers.carries(host);
        let (buffer, first_word) = self.assumptions.copy_of(own).unwrap_or((own, 0));
        let is_written = self.cx.is_early_pass(host);
        CarryBuffer { carries, memory: self.access().bind_buffer(buffer, Word::U32, is_written), first_word }
    }
}

/// The index of a loop that has been entered, or 0 if there is none.
fn index_of(build: &mut Builder, cursor: &Cursor, axis: Option<AxisId>) -> ValueId {
    axis.and_then(|axis| cursor.index(axis)).unwrap_or_else(|| build.int(0))
}

/// The number of this thread's tile among all that lie side by side across the host's dimension `along`.
fn tile_number(build: &mut Builder, cursor: &Cursor, kernel: &ScanKernel, along: Option<usize>) -> Affine {
    let mut number = Affine::default();
    for (_, (loops, tiling)) in
        kernel.loops.iter().zip(&kernel.tilings).enumerate().rev().filter(|it| Some(it.0) != along)
    {
        for (axis, extent) in
            [(loops.blocks, tiling.blocks), (loops.rounds, tiling.rounds), (loops.threads, tiling.threads)]
        {
            let index = index_of(build, cursor, axis);
            number = number.scaled(extent).plus(&build.affine(index), 1);
        }
    }
    number
}
