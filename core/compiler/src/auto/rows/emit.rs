//! The directives for a row kernel.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId, FuncRef, LoopKind, LoopVar, Number};

use super::{Along, Export, Group, Pass, RowShape};
use crate::auto::reductions::rfactor;
use crate::schedule::nest::{AxisId, Domain};
use crate::schedule::{LoopLevel, Schedule, StageScheduler};

type Emitted<T = ()> = Result<T, Diagnostic>;

pub fn kernel(schedule: &mut Schedule, group: &Group, shape: &RowShape) -> Emitted {
    group.stored_source.into_iter().try_for_each(|source| schedule.compute_at(source, LoopLevel::Root))?;
    let has_updates = schedule.func(group.root).has_updates();
    let root = if has_updates { schedule.wrap_for_storage(group.root)? } else { None }.unwrap_or(group.root);
    schedule.compute_at(root, LoopLevel::Root)?;
    let level = LoopLevel::At(root, store(schedule, root, &group.map, group, shape)?);
    for (pass, export) in &group.exports {
        let copy = schedule.emit(
            pass.func,
            match *export {
                Export::Output(index) => DirectiveKind::Output { number: Number::Literal(index as i64) },
                Export::Reader(reader) => DirectiveKind::In { reader: FuncRef::Defined(reader) },
            },
        )?;
        schedule.compute_at(copy, LoopLevel::Root)?;
        schedule.emit(copy, DirectiveKind::ComputeWith { host: FuncRef::Defined(root) })?;
        cover(schedule, copy, pass.func)?;
        store(schedule, copy, pass, group, shape)?;
    }
    group.inlined.iter().try_for_each(|&func| schedule.compute_at(func, LoopLevel::Inline))?;
    for pass in &group.passes {
        schedule.compute_at(pass.func, level.clone())?;
        reduction(schedule, pass, shape)?;
    }
    Ok(())
}

/// Factors the group's one reduction into partial results, and makes the group theirs.
pub fn split_into_chunks(schedule: &mut Schedule, group: &mut Group, shape: &mut RowShape) -> Emitted {
    let (pass, dimensions) = (&mut group.passes[0], schedule.func(group.root).vars.len());
    let (runs, chunk_runs) = (shape.runs(pass), shape.lanes * shape.turns(pass).0);
    let stage = &mut schedule.stage(group.root, 1);
    let axes = along_axes(stage, pass, dimensions);
    let (in_run, rest) = split_runs(stage, &axes, pass, &runs, LoopKind::Serial)?;
    let rest = rest.expect("a row has several runs");
    let var = stage.var(rest);
    let (chunk, step) = stage.split(rest, var.derived("chunk"), var, chunk_runs)?;
    stage.reorder(&[&in_run[..], &[step, chunk]].concat())?;
    let partial = rfactor(schedule, group.root, 1, chunk)?;
    if shape.lanes_first {
        let mut order = schedule.of(partial).storage_order.clone();
        order.rotate_right(1);
        schedule.store_in_order(partial, &order)?;
    }

    let extents = Vec::from_iter(runs.into_iter().take(in_run.len()).chain([chunk_runs]));
    pass.along = (dimensions + 1..).zip(extents).map(|(variable, extent)| Along { variable, extent }).collect();
    (group.root, pass.func, shape.chunks) = (partial, partial, 1);
    group.exports.iter_mut().for_each(|export| export.0.chunk_runs = Some(chunk_runs));
    Ok(())
}

/// The loops of a pass's variables along the rows.
fn along_axes(stage: &StageScheduler, pass: &Pass, dimensions: usize) -> Vec<AxisId> {
    let domain =
        |along: &Along| along.variable.checked_sub(dimensions).map_or(Domain::Dimension(along.variable), Domain::For);
    pass.along.iter().filter_map(|along| stage.nest().axis_of(domain(along))).collect()
}

/// Splits a run off `axes` as loops of this kind, which it gives. What is left is fused into the other loop given.
fn split_runs(
    stage: &mut StageScheduler,
    axes: &[AxisId],
    pass: &Pass,
    runs: &[i64],
    kind: LoopKind,
) -> Emitted<(Vec<AxisId>, Option<AxisId>)> {
    let (mut in_run, mut rest) = (Vec::new(), Vec::new());
    for ((&axis, along), &run) in axes.iter().zip(&pass.along).zip(runs) {
        let var = stage.var(axis);
        if run == along.extent && rest.is_empty() {
            in_run.push(axis);
        } else if run == 1 {
            rest.push(axis);
        } else {
            let inner = match kind {
                LoopKind::Serial => stage.split(axis, var.clone(), var.derived("lane"), run)?.1,
                _ => stage.split_lanes(axis, run, kind)?,
            };
            in_run.push(inner);
            rest.extend(stage.nest().find(&var));
        }
    }
    stage.mark(&in_run, kind)?;
    Ok((in_run, stage.fuse(&rest)?))
}

/// One stage's loops along its rows, each list innermost first.
struct RowLoops {
    in_run: Vec<AxisId>,
    /// A loop over the threads that share a row, and those over their turns.
    lane: Option<AxisId>,
    turns: Vec<AxisId>,
}

fn split_along(
    stage: &mut StageScheduler,
    axes: &[AxisId],
    pass: &Pass,
    shape: &RowShape,
    kind: LoopKind,
) -> Emitted<RowLoops> {
    let (in_run, mut rest) = split_runs(stage, axes, pass, &shape.runs(pass), kind)?;
    if let Some((axis, runs)) = rest.zip(pass.chunk_runs) {
        let var = stage.var(axis);
        rest = Some(stage.split(axis, var.derived("chunk"), var, runs)?.1);
    }
    let (mut turn, mut lane) = (rest, None);
    if let Some(axis) = rest.filter(|_| shape.lanes > 1) {
        let var = stage.var(axis);
        let (outer, inner) = stage.split(axis, var.clone(), var.derived("thread"), shape.lanes)?;
        (turn, lane) = (Some(outer), Some(inner));
    }
    let (mut turns, (count, unrolled)) = (Vec::from_iter(turn), shape.turns(pass));
    if let Some(axis) = turn.filter(|_| (2..count).contains(&unrolled)) {
        let var = stage.var(axis);
        turns = [stage.split_lanes(axis, unrolled, LoopKind::Unrolled)?]
            .into_iter()
            .chain(stage.nest().find(&var))
            .collect();
    } else if unrolled == count {
        stage.mark(&turns, LoopKind::Unrolled)?;
    }
    Ok(RowLoops { in_run, lane, turns })
}

/// Splits a thread's tile off a workgroup's `rows`. Gives the tile's loops, and one loop over the threads.
fn split_across(
    stage: &mut StageScheduler,
    rows: &[AxisId],
    tiles: &[i64],
    counts: &[i64],
) -> Emitted<(Vec<AxisId>, Option<AxisId>)> {
    let (mut tile, mut threads) = (Vec::new(), Vec::new());
    for ((&axis, &size), &count) in rows.iter().zip(tiles).zip(counts).filter(|&(_, &count)| count > 1) {
        let var = stage.var(axis);
        if size >= count {
            stage.mark(&[axis], LoopKind::Unrolled)?;
            tile.push(axis);
            continue;
        }
        tile.extend((size > 1).then(|| stage.split_lanes(axis, size, LoopKind::Unrolled)).transpose()?);
        threads.extend(stage.nest().find(&var));
    }
    Ok((tile, stage.fuse(&threads)?))
}

/// The rows of a workgroup, by axis.
fn row_counts(shape: &RowShape) -> Vec<i64> {
    shape.tile.iter().zip(&shape.threads).map(|(tile, threads)| tile * threads).collect()
}

/// Marks the thread loops, and gives them innermost first. With no lanes, the rows take the workgroup's first threads.
fn mark_threads(
    stage: &mut StageScheduler,
    lane: Option<AxisId>,
    rows: Option<AxisId>,
    shape: &RowShape,
) -> Emitted<Vec<AxisId>> {
    let threads: Vec<AxisId> = match (lane, rows) {
        (None, Some(axis)) if shape.lanes_first && shape.row_threads() > shape.lanes => {
            let var = stage.var(axis);
            let (outer, inner) = stage.split(axis, var.clone(), var.derived("thread"), shape.lanes)?;
            vec![inner, outer]
        }
        _ if shape.lanes_first => lane.into_iter().chain(rows).collect(),
        _ => rows.into_iter().chain(lane).collect(),
    };
    stage.mark(&threads, LoopKind::GpuThreads).map(|()| threads)
}

/// Maps a stage that stores results. Gives the loop at which the reductions are computed.
fn store(schedule: &mut Schedule, func: FuncId, pass: &Pass, group: &Group, shape: &RowShape) -> Emitted<LoopVar> {
    let (counts, mut blocks, stage) = (row_counts(shape), Vec::new(), &mut schedule.stage(func, 0));
    let (mut rows, mut along) = (Vec::new(), along_axes(stage, pass, usize::MAX));
    for (&(dimension, factor), &count) in pass.across.iter().zip(&counts) {
        let mut axis = stage.nest().axis_of(Domain::Dimension(dimension)).expect("a pure stage has every dimension");
        let var = stage.var(axis);
        if factor > 1 {
            let (row, within) = stage.split(axis, var.clone(), var.derived("within"), factor)?;
            along.iter_mut().filter(|other| **other == axis).for_each(|other| *other = within);
            axis = row;
        }
        let (block, row) = if count > 1 { stage.split(axis, var.derived("outer"), var, count)? } else { (axis, axis) };
        blocks.push(block);
        rows.push(row);
    }
    let whole_words = |axis: usize| (shape.tile[axis] as u64).next_multiple_of(group.min_tile[axis] as u64) as i64;
    let tiles: Vec<i64> = (0..rows.len())
        .map(|axis| if counts[axis] % whole_words(axis) == 0 { whole_words(axis) } else { shape.tile[axis] })
        .collect();
    let (tile, row_thread) = split_across(stage, &rows, &tiles, &counts)?;
    let RowLoops { in_run, lane, turns } = split_along(stage, &along, pass, shape, LoopKind::Vectorized)?;
    let threads = mark_threads(stage, lane, row_thread, shape)?;
    let inner = [in_run, tile, turns, threads.clone()].concat();
    stage.move_innermost(&[&inner[..], &blocks].concat())?;
    let mut blocks = stage.nest().loops[inner.len()..].to_vec();
    if blocks.is_empty() {
        let var = LoopVar::new("block").first_unused(|var| stage.nest().has_ever_had(var));
        stage.emit(DirectiveKind::GpuSingleBlock { var: var.into() })?;
        blocks.extend(stage.nest().loops.last());
    }
    stage.mark(&blocks, LoopKind::GpuBlocks)?;
    Ok(stage.var(threads.first().copied().filter(|_| shape.lanes == 1).unwrap_or(blocks[0])))
}

/// Maps a reduction to the workgroup's threads, or with one lane, to the registers of the thread that it is in.
fn reduction(schedule: &mut Schedule, pass: &Pass, shape: &RowShape) -> Emitted {
    let dimensions = schedule.func(pass.func).vars.len();
    let counts = if shape.lanes == 1 { shape.tile.to_vec() } else { row_counts(shape) };
    for index in 0..schedule.func(pass.func).stages.len() {
        let stage = &mut schedule.stage(pass.func, index);
        let rows: Vec<AxisId> =
            pass.across.iter().filter_map(|it| stage.nest().axis_of(Domain::Dimension(it.0))).collect();
        let (tile, row_thread) = split_across(stage, &rows, &shape.tile, &counts)?;
        if index != 1 {
            let threads = mark_threads(stage, None, row_thread, shape)?;
            stage.move_innermost(&[tile, threads].concat())?;
            continue;
        }
        let axes = along_axes(stage, pass, dimensions);
        let RowLoops { in_run, lane, turns } = split_along(stage, &axes, pass, shape, LoopKind::Unrolled)?;
        let threads = mark_threads(stage, lane, row_thread, shape)?;
        if let Some(lane) = lane {
            stage.emit(DirectiveKind::GpuReduce { var: stage.nest().name(lane) })?;
        }
        stage.move_innermost(&[tile, in_run, threads, turns].concat())?;
    }
    Ok(())
}

/// Gives `copy` the loops of all of `func`, and so the kernel's workgroups, though its reader may need less.
fn cover(schedule: &mut Schedule, copy: FuncId, func: FuncId) -> Emitted {
    let regions = schedule.infer_regions()?;
    let Some((part, whole)) = regions.get(copy).zip(regions.get(func)) else { return Ok(()) };
    for (dimension, &range) in whole.stored.iter().enumerate().filter(|&(at, &range)| part.stored[at] != range) {
        schedule.bound_to(copy, dimension, range)?;
    }
    Ok(())
}
