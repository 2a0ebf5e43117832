//! Maps a stage's block loops onto the grid of workgroups, which has three axes of limited length.
//!
//! Loops past the third share the last axis. If an axis would be too long, all the loops are flattened into one index
//! and laid out in two dimensions.

use tintype_ir::LoopKind;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Binary, Op, ValueId};

use crate::lower::builder::Builder;
use crate::lower::context::Context;
use crate::lower::metadata::GridLoops;
use crate::lower::state::Cursor;
use crate::schedule::nest::AxisId;

/// Gives the grid, the condition that leaves out the workgroups that flattening added, and where the loops went.
pub fn bind_block_loops(
    cx: &Context,
    build: &mut Builder,
    cursor: &mut Cursor,
) -> Result<([u32; 3], ValueId, GridLoops), Diagnostic> {
    let limit = i64::from(cx.target.limits.workgroups_per_axis);
    let (loops, trivial): (Vec<AxisId>, Vec<AxisId>) =
        cursor.nest.of_kind(LoopKind::GpuBlocks).partition(|&axis| cursor.trip_count(axis) > 1);
    trivial.into_iter().for_each(|axis| cursor.bind(axis, build.int(0)));
    let count =
        |loops: &[AxisId]| loops.iter().fold(1i64, |count, &axis| count.saturating_mul(cursor.trip_count(axis)));
    let by_grid_axis: Vec<&[AxisId]> = match loops.len() {
        0..=3 => loops.chunks(1).collect(),
        _ => vec![&loops[..1], &loops[1..2], &loops[2..]],
    };
    let (total, counts) = (count(&loops), by_grid_axis.iter().map(|loops| count(loops)).collect::<Vec<_>>());
    let with_counts = |loops: &[AxisId]| loops.iter().map(|&axis| (axis, cursor.trip_count(axis))).collect();
    let (by_axis, flattened) = (by_grid_axis.iter().copied().map(with_counts).collect(), with_counts(&loops));
    if counts.iter().all(|&count| count <= limit) {
        let mut grid = [1; 3];
        for (axis, loops) in by_grid_axis.into_iter().enumerate() {
            grid[axis] = counts[axis] as u32;
            let index = build.thread_coordinate(Op::WorkgroupId(axis as u8), grid[axis]);
            delinearize(build, cursor, loops, index);
        }
        return Ok((grid, build.boolean(true), GridLoops::ByAxis(by_axis)));
    }
    if total > i64::from(i32::MAX) - limit {
        let message = format!("`{}` would need {total} workgroups", cx.schedule.name(cursor.func));
        return Err(
            Diagnostic::limit(cx.pipeline.funcs[cursor.func].span, message).hint("give each workgroup more to do")
        );
    }
    let rows = (total - 1) / limit + 1;
    let grid = [((total - 1) / rows + 1) as u32, rows as u32, 1];
    let [column, row] = [0, 1].map(|axis| build.thread_coordinate(Op::WorkgroupId(axis), grid[axis as usize]));
    let index = build.materialise(build.affine(column).plus(&build.affine(row), grid[0].into()));
    delinearize(build, cursor, &loops, index);
    Ok((grid, build.binary_imm(Binary::Lt, index, total), GridLoops::Flattened(flattened)))
}

/// Binds several loops, innermost first, from one index that counts through them all.
fn delinearize(build: &mut Builder, cursor: &mut Cursor, loops: &[AxisId], mut index: ValueId) {
    for &axis in loops {
        let own = build.remainder_by(index, cursor.trip_count(axis));
        index = build.divide_by(index, cursor.trip_count(axis));
        cursor.name_index(build, axis, own);
        cursor.bind(axis, own);
    }
}
