//! Which params the kernels are specialized for. The others are read from the uniform buffer.
//!
//! An integer param is baked in if a region or a footprint depends on it, since allocations have constant extents.
//! A driven param never is: one plan serves all its values.

use rustc_hash::FxHashSet;
use tintype_ir::{ExprId, ExprKind, ParamId, Scalar, bounds};

use crate::schedule::nest::Privatization;
use crate::schedule::{PlacedSchedule, Schedule};

/// `footprint_indices` are the arguments of the calls that footprints are inferred from.
pub fn find_baked_params(
    placed: &PlacedSchedule,
    footprint_indices: impl IntoIterator<Item = ExprId>,
) -> FxHashSet<ParamId> {
    let pipeline = &placed.schedule.pipeline;
    let param = |expr: ExprId| match pipeline.exprs[expr].kind {
        ExprKind::Param(param) => Some(param),
        _ => None,
    };
    let in_footprints: FxHashSet<ParamId> =
        pipeline.exprs.reachable(footprint_indices).into_iter().filter_map(param).collect();
    let shapes_a_region =
        |param: ParamId| placed.schedule.static_params.is_static(param) && moves_a_region(placed, param);
    let candidates =
        pipeline.params.iter_enumerated().filter(|(_, param)| param.driver.is_none() && param.default.ty.is_integer());
    candidates.map(|(id, _)| id).filter(|&id| in_footprints.contains(&id) || shapes_a_region(id)).collect()
}

/// The indices from which the bins of `gpu_privatize` get their extents.
pub fn privatized_indices(placed: &PlacedSchedule) -> impl Iterator<Item = ExprId> {
    let schedule = &placed.schedule;
    let stages = placed.order.iter().flat_map(|&func| schedule.func(func).stages.iter().zip(&schedule.of(func).nests));
    let privatized = stages.filter(|(_, nest)| matches!(nest.privatization, Some(Privatization::Whole { .. })));
    privatized.flat_map(|(stage, _)| stage.args.iter().copied())
}

/// Whether changing `param` by 1 changes any Func's region.
fn moves_a_region(placed: &PlacedSchedule, param: ParamId) -> bool {
    let Schedule { pipeline, arguments, .. } = &placed.schedule;
    let moves = |delta: i128| {
        let mut perturbed = arguments.clone();
        let value = &mut perturbed.params[param.index()];
        *value = Scalar::from_i128(value.ty, value.to_i128() + delta);
        let is_same =
            |regions: bounds::Regions| placed.order.iter().all(|&func| regions.get(func) == placed.regions.get(func));
        !bounds::infer(pipeline, &perturbed).is_ok_and(is_same)
    };
    moves(1) || moves(-1)
}
