//! What a warp's loads and stores cost, given coalescing, wide accesses and bank conflicts.

use super::footprint::{DimFootprint, stars};

/// One dimension of an array in memory.
#[derive(Clone, Copy)]
pub struct StoredDim {
    /// Which of the Func's dimensions it is.
    pub dimension: usize,
    pub min: i64,
    pub extent: i64,
}

/// How a Func lies in memory.
pub struct MemoryLayout<'a> {
    /// Innermost first.
    pub dims: &'a [StoredDim],
    pub element_bytes: f32,
    pub line_bytes: f32,
    pub is_global: bool,
    /// Rows start on 16 bytes.
    pub is_padded: bool,
    /// Lowering will permute its words to avoid bank conflicts.
    pub is_swizzled: bool,
}

/// The instructions with which a thread moves `count` points of a box, and the transactions of each for a warp.
pub fn access_cost(dims: &[DimFootprint], count: f32, layout: &MemoryLayout) -> (f32, f32) {
    let Some((first, mut outer)) = layout.dims.split_first() else { return (count, 1.0) };
    let (mut row, extent) = (dims[first.dimension], first.extent);
    (row.thread.lo, row.thread.hi) = (row.thread.lo - first.min, row.thread.hi - first.min);
    let mut runs = take_run(&mut row);
    let mut lane_bits = row.lane_bits;
    // The packed channels of a pixel share their loads, wherever it starts in a word.
    let is_pixel = layout.is_global && (3..=8).contains(&extent) && row.symbols[0] == 0 && row.thread.extent() > 2;
    // Interleaved channels share a row with the next dimension.
    if let Some((second, rest)) = outer.split_first().filter(|_| layout.is_global && extent <= 8) {
        let mut next = dims[second.dimension];
        runs *= take_run(&mut next);
        lane_bits = next.lane_bits.map(|bits| bits << extent.ilog2());
        row.is_gathered |= next.is_gathered;
        row.thread.lo += (next.thread.lo - second.min) * extent;
        row.thread.hi += (next.thread.hi - second.min) * extent;
        row.alignment = row.alignment.min(next.alignment + extent.trailing_zeros());
        row.stride = if row.lanes > 1.0 { row.stride } else { next.stride * extent as f32 };
        (row.lanes, row.is_scattered, outer) = (row.lanes * next.lanes, row.is_scattered || next.is_scattered, rest);
    }
    let aligned_bytes = (1u32 << row.alignment.min(8)) as f32 * layout.element_bytes;
    let unit_bytes = if aligned_bytes >= 16.0 && layout.is_padded {
        16.0
    } else if aligned_bytes >= 4.0 {
        4.0
    } else {
        layout.element_bytes
    };
    let per_unit = (unit_bytes / layout.element_bytes).max(1.0) as i64;
    let units = (row.thread.hi.div_euclid(per_unit) - row.thread.lo.div_euclid(per_unit) + 1) as f32;
    let all_rows = runs * outer.iter().map(|stored| dims[stored.dimension].extent()).product::<f32>();
    let in_box = match stars::steps(dims) {
        0 => units * all_rows,
        steps => {
            // The outermost rows of a star's footprint have no margins.
            let rows = |taken| stars::points(outer.iter().map(|stored| &dims[stored.dimension]), taken, steps);
            let core = ((row.extent() - row.margin.extent) / per_unit as f32).ceil().clamp(1.0, units.max(1.0));
            runs * (core * rows(steps) + (units - core) * rows(steps - 1))
        }
    };
    // In a sparse box, short runs straddle their units.
    let instructions = in_box.min(count / (per_unit as f32).sqrt().min(row.extent())).max(count.min(1.0));
    let straddled = ((extent as f32 * layout.element_bytes / 4.0).floor() + 2.0
        - f32::from(layout.element_bytes > 1.0))
        / extent as f32;
    let instructions = instructions * if is_pixel && unit_bytes < 4.0 { straddled } else { 1.0 };

    // Strides are in words, modulo the 32 banks.
    let (mut distinct_rows, mut stride, mut bank_shift, mut is_scattered) = (1.0, (extent + 3) / 4 * 4, 0, false);
    for stored in outer {
        let dim = &dims[stored.dimension];
        distinct_rows *= (dim.lanes * dim.stride.min(1.0)).max(1.0);
        bank_shift += if dim.lanes > 1.0 { dim.stride.max(1.0) as i64 * (stride % 32) } else { 0 };
        (stride, is_scattered) = (stride.wrapping_mul(stored.extent) % 32, is_scattered || dim.is_scattered);
    }
    let row_bytes = match lane_bits {
        Some(bits) => {
            let in_line = (layout.line_bytes / layout.element_bytes) as u32 - 1;
            let lines = (1u64 << (bits & !in_line).count_ones()) as f32;
            if lines > 1.0 { lines * layout.line_bytes } else { row.lanes * unit_bytes }
        }
        None => (row.lanes * (row.stride * layout.element_bytes).min(layout.line_bytes)).max(unit_bytes),
    };
    let is_gathered = row.is_gathered || outer.iter().any(|stored| dims[stored.dimension].is_gathered);
    let lines = distinct_rows * (row_bytes / layout.line_bytes).ceil();
    let transactions = match (layout.is_global, is_scattered || row.is_scattered) {
        (true, true) => 1.0 + lines.min(32.0) / 3.0,
        (true, false) if is_gathered => {
            // A slanted warp crosses rows and columns one at a time, and each of its threads is in just one line.
            let crossed = lines.min(distinct_rows + row_bytes / layout.line_bytes);
            crossed.min(1.0 + 32.0 * (1.0 - (-crossed / 32.0).exp()) / 2.5)
        }
        (false, false) if layout.is_swizzled => unit_bytes / 4.0,
        (false, true) => lines.min(3.0),
        (false, false) if bank_shift % 32 != 0 => (distinct_rows * row_bytes / layout.line_bytes).ceil(),
        _ => lines,
    };
    (instructions, transactions.clamp(if unit_bytes > 4.0 && layout.is_global { 2.0 } else { 1.0 }, 32.0))
}

/// Cuts a thread's spread coordinates down to their first consecutive run, and gives the number of runs.
fn take_run(dim: &mut DimFootprint) -> f32 {
    let (extent, run) = (dim.extent(), dim.spread.map_or(dim.thread.extent(), |bits| 1 << bits.trailing_ones()));
    dim.thread.hi = dim.thread.lo + run - 1;
    extent / run as f32
}
