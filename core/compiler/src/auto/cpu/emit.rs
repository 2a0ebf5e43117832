//! Emits the directives that carry out the search's [`Choices`].

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId, FuncRef, LoopKind, LoopVar};

use super::choices::{Choices, Form, Kernel, Level, Location, Loops, Member, WINDOW_ROWS};
use super::dag::{Dag, Node, Options};
use crate::auto::choices::KernelShape;
use crate::auto::loops::{innermost_level, map_registers};
use crate::schedule::nest::{AxisId, Domain};
use crate::schedule::{LoopLevel, Schedule, StageScheduler};

type Emitted<T = ()> = Result<T, Diagnostic>;

pub fn emit(schedule: &mut Schedule, dag: &Dag, choices: &Choices) -> Emitted {
    // By Func: the one that has its buffer or its tile.
    let mut stored = Vec::from_iter((0..choices.locations.len()).map(FuncId::from_index));
    let members = || choices.kernels.iter().flat_map(|kernel| &kernel.members);
    for member in members().filter(|member| matches!(member.form, Form::Registers | Form::Copied)) {
        stored[member.func.index()] = schedule.emit(member.func, DirectiveKind::InAll)?;
    }
    for member in members() {
        if let Some([original, reader]) = dag.node(member.func).copy_of {
            let directive = DirectiveKind::In { reader: FuncRef::Defined(reader) };
            stored[member.func.index()] = schedule.emit(stored[original.index()], directive)?;
        }
    }
    for kernel in &choices.kernels {
        emit_kernel(schedule, dag, kernel, &stored)?;
    }
    for &func in &dag.order {
        let node = dag.node(func);
        if node.options == Options::Any && node.has_updates() && choices.locations[func.index()] == Location::Inline {
            schedule.compute_at(func, LoopLevel::Inline)?;
        } else if node.options == Options::None
            && node.first_location == Location::Root
            && !node.stages.is_empty()
            && schedule.of(func).compute.is_none()
        {
            schedule.compute_at(func, LoopLevel::Root)?;
        }
    }
    schedule.promote_wrappers();
    Ok(())
}

fn emit_kernel(schedule: &mut Schedule, dag: &Dag, kernel: &Kernel, stored: &[FuncId]) -> Emitted {
    let (root, mut round) = (&kernel.members[0], None);
    let host = stored[root.func.index()];
    if kernel.members.len() > 1 && root.loops[0].tile.iter().all(|&size| size == 0) {
        let var = LoopVar::new("task").first_unused(|var| schedule.of(host).nests[0].has_ever_had(var));
        schedule.emit(host, DirectiveKind::GpuSingleBlock { var: var.into() })?;
    }
    for (position, member) in kernel.members.iter().enumerate() {
        let node = dag.node(member.func);
        let is_in_wrapper = position == 1 && root.form == Form::Copied;
        let func = if is_in_wrapper { member.func } else { stored[member.func.index()] };
        let mut order = node.order.clone();
        if let Some(inner) = order.iter().position(|&dimension| Some(dimension) == member.inner) {
            order[..=inner].rotate_right(1);
        }
        if order != schedule.of(func).storage_order {
            schedule.store_in_order(func, &order)?;
        }
        if member.level == Level::Root && is_sweep(schedule, node, func) {
            schedule.stage(func, 1).emit(DirectiveKind::InlineDefinition)?;
        }

        let task = innermost_level(schedule, host, 0, LoopKind::GpuBlocks).unwrap_or(LoopLevel::Root);
        let level = match member.level {
            Level::Root => LoopLevel::Root,
            Level::Round { slides } if let Some(round) = &round => {
                if slides {
                    schedule.emit(func, task.store_directive())?;
                }
                LoopLevel::At(host, LoopVar::clone(round))
            }
            Level::Task | Level::Round { .. } => task,
            Level::Step(reduction) => {
                let nest = &schedule.of(reduction).nests[1];
                let axis = nest.axis_of(Domain::For(0)).expect("a reduction has a loop");
                LoopLevel::At(reduction, nest.axes[axis].var.clone())
            }
        };
        schedule.compute_at(func, level)?;
        for stage in 0..schedule.func(func).stages.len() {
            let window = kernel.window.filter(|_| position == 0);
            let rounds = map_stage(&mut schedule.stage(func, stage), node, &order, member, stage, window)?;
            round = round.or(rounds);
        }
        if member.form == Form::Registers {
            map_in_registers(schedule, node, member, func)?;
        }
    }
    Ok(())
}

/// Whether `func`'s first update can evaluate its definition, and so save a pass over its buffer.
fn is_sweep(schedule: &Schedule, node: &Node, func: FuncId) -> bool {
    schedule.func(func).has_updates()
        && !schedule.of(func).inlines_definition
        && !schedule.of(func).nests[1].is_merge
        && !node.profile.has_side_effects
        && node.stages[1].count(false) > 1.0
        && schedule.first_sweep(func).is_some()
}

/// Computes a Func with updates in the lanes of its `wrapper`.
fn map_in_registers(schedule: &mut Schedule, node: &Node, member: &Member, wrapper: FuncId) -> Emitted {
    let level = innermost_level(schedule, wrapper, 0, LoopKind::GpuThreads);
    schedule.compute_at(member.func, level.unwrap_or(LoopLevel::Inline))?;
    for (index, (stage, loops)) in node.stages.iter().zip(&member.loops).enumerate() {
        let trip_counts = &stage.extents[node.extents.len()..];
        let shape = KernelShape { unroll: loops.unrolled_steps.max(1), ..KernelShape::default() };
        let unrolled = shape.unrolled(trip_counts.iter().copied());
        map_registers(&mut schedule.stage(member.func, index), trip_counts, &unrolled, false)?;
    }
    Ok(())
}

/// From the inside: the register tile, a lane's own steps, the lanes, the rows, a window's rounds, and the tasks.
/// Gives the loop of the rounds.
fn map_stage(
    stage: &mut StageScheduler,
    node: &Node,
    order: &[usize],
    member: &Member,
    index: usize,
    window: Option<usize>,
) -> Emitted<Option<LoopVar>> {
    let (Loops { lane, width, unrolled, tile, is_atomic, .. }, extents) =
        (&member.loops[index], &node.stages[index].extents);
    let [mut registers, mut steps, mut lanes, mut rows, mut rounds, mut tasks]: [Vec<AxisId>; 6] = Default::default();
    let dimensions = order.iter().map(|&dimension| (dimension, Domain::Dimension(dimension)));
    for (variable, domain) in dimensions.chain((order.len()..extents.len()).zip((0..).map(Domain::For))) {
        let Some(mut axis) = stage.nest().axis_of(domain) else { continue };
        let (var, is_carried) = (stage.var(axis), stage.nest().carries_dependence(axis));
        let split = |stage: &mut StageScheduler, axis: &mut AxisId, name: &str, factor: i64| {
            let outer;
            (outer, *axis) = stage.split(*axis, var.derived(name), var.clone(), factor)?;
            Emitted::Ok(outer)
        };
        match tile.get(variable) {
            Some(1) => {
                tasks.push(axis);
                continue;
            }
            Some(&size @ 2..) => tasks.push(split(stage, &mut axis, "outer", size)?),
            _ => {}
        }
        if window == Some(variable) {
            rounds.push(split(stage, &mut axis, "round", WINDOW_ROWS)?);
        }
        match unrolled.get(variable) {
            Some(&size @ 2..) if size >= extents[variable] => {
                registers.push(axis);
                continue;
            }
            Some(&size @ 2..) => {
                registers.push(stage.split_lanes(axis, size, LoopKind::Unrolled)?);
                axis = stage.nest().find(&var).expect("the outer part of a split keeps the name");
            }
            _ => {}
        }
        if *lane == Some(variable) {
            if *width > 0 {
                rows.insert(0, split(stage, &mut axis, "part", *width)?);
            }
            lanes.push(axis);
        } else if is_carried && !is_atomic {
            if member.form == Form::Stepping { rounds.push(axis) } else { steps.push(axis) }
        } else {
            rows.push(axis);
        }
    }
    if *is_atomic {
        stage.emit(DirectiveKind::Atomic)?;
    }
    stage.move_innermost(&[&registers[..], &steps, &lanes, &rows, &rounds, &tasks].concat())?;
    stage.mark(&registers, LoopKind::Unrolled)?;
    stage.mark(&lanes, LoopKind::GpuThreads)?;
    stage.mark(&tasks, LoopKind::GpuBlocks)?;
    Ok(rounds.first().filter(|_| window.is_some()).map(|&axis| stage.var(axis)))
}
