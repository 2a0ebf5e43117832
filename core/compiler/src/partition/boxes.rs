//! Arithmetic on boxes.

use tintype_ir::interval::{Interval, Region};
use tintype_ir::{Func, Type};
use tintype_plan::{Layout, Part};

pub fn hull(a: &Region, b: &Region) -> Region {
    a.iter().zip(b).map(|(a, &b)| a.union(b)).collect()
}

pub fn overlap(a: &Region, b: &Region) -> Option<Region> {
    a.iter().zip(b).map(|(a, &b)| Some(a.intersection(b)).filter(|both| both.extent() > 0)).collect()
}

pub fn contains(outer: &Region, inner: &Region) -> bool {
    outer.iter().zip(inner).all(|(outer, &inner)| outer.contains(inner))
}

pub fn points(region: &[Interval]) -> f64 {
    region.iter().map(|range| range.extent() as f64).product()
}

pub fn layout(ty: Type, region: &Region) -> Layout {
    Layout::new(ty, region.iter().map(|range| range.extent() as u64).collect())
}

/// The memory that all the parts of `func` take over `region`.
pub fn bytes(func: &Func, region: &Region) -> u64 {
    func.types.iter().map(|&ty| layout(ty, region).bytes()).fold(0, u64::saturating_add)
}

pub fn region_of(tile: &Part) -> Region {
    let range = |(&origin, &extent): (&u64, &u64)| Interval::from_extent(origin as i64, extent as i64);
    tile.origin.iter().zip(tile.layout.extents()).map(range).collect()
}

/// As in `[0..640, 0..240]`.
pub fn show(region: &Region) -> String {
    let ranges: Vec<String> = region.iter().map(|range| format!("{}..{}", range.lo, range.hi + 1)).collect();
    format!("[{}]", ranges.join(", "))
}

/// A size for a message, rounded up.
pub fn show_bytes(bytes: u64) -> String {
    match bytes {
        0..0x1_0000 => format!("{bytes} bytes"),
        0x1_0000..0x100_0000 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        _ => format!("{} MiB", bytes.div_ceil(1 << 20)),
    }
}
