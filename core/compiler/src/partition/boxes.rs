//! Arithmetic on boxes.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::{Interval, Region};
use tintype_ir::{Arguments, ExprId, Func, FuncId, Pipeline, Type, evaluate};
use tintype_plan::{Layout, Part, Target};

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

pub fn extents(region: &Region) -> Vec<u64> {
    region.iter().map(|range| range.extent() as u64).collect()
}

/// With padded rows, so no target needs more.
pub fn layout(ty: Type, region: &Region) -> Layout {
    Layout::new(ty, extents(region))
}

/// The memory that all the components of `func` take over `region`.
pub fn bytes(func: &Func, region: &Region) -> u64 {
    func.types.iter().map(|&ty| layout(ty, region).bytes()).fold(0, u64::saturating_add)
}

pub fn region_of(part: &Part) -> Region {
    let range = |(&origin, &extent): (&u64, &u64)| Interval::from_extent(origin as i64, extent as i64);
    part.origin.iter().zip(part.layout.extents()).map(range).collect()
}

/// As in `[0..640, 0..240]`.
pub fn show(region: &Region) -> String {
    let ranges: Vec<String> = region.iter().map(|range| format!("{}..{}", range.lo, range.hi + 1)).collect();
    format!("[{}]", ranges.join(", "))
}

/// The layout of an input or an output whose extents are written as `extents`.
pub fn port_layout(
    pipeline: &Pipeline,
    arguments: &Arguments,
    func: FuncId,
    extents: &[ExprId],
    target: &Target,
) -> Result<Layout, Diagnostic> {
    let extents = evaluate::extents(pipeline, arguments, extents)?;
    Ok(target.layout(pipeline.funcs[func].types[0], extents.into_iter().map(|extent| extent as u64).collect()))
}
