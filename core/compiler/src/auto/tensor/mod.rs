//! Puts sums of `f16` products on tensor cores, where the cost model prefers that.
//!
//! | Step | Module |
//! | --- | --- |
//! | Follow each sum to the end of its epilogue, which is the Func that gets the kernel | `epilogues` |
//! | List the ways to fuse that Func's producers | `fusion`, `transpose`, `split` |
//! | Price each with every tiling, and against plain arithmetic | `effort`, `work`, `cost` |
//! | Emit the directives | this one |

mod cost;
mod effort;
mod epilogues;
mod fusion;
mod split;
mod transpose;
mod work;

use rustc_hash::FxHashSet;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId, LoopKind, Number, Type};
use tintype_plan::{Target, TensorCores};

use super::cost_model::CostModel;
use super::run_pass;
use crate::contraction::{LANES, Product, Tiling, VECTOR};
use crate::schedule::nest::{AxisId, Domain};
use crate::schedule::{LoopLevel, Schedule, StageScheduler};
use epilogues::Readers;
use fusion::Fusion;
use split::Split;

/// What every step reads.
struct Survey<'a> {
    schedule: &'a Schedule,
    regions: &'a Regions,
    pinned: &'a FxHashSet<FuncId>,
    readers: &'a Readers,
    target: &'a Target,
    cores: TensorCores,
    model: CostModel,
    may_split: bool,
}

/// Schedules the kernels that use tensor cores, and pins their Funcs. Those that the author gave `gpu_tensor_cores` keep
/// their loops, and only have their producers placed.
pub fn schedule(
    schedule: &mut Schedule,
    regions: Regions,
    pinned: &mut FxHashSet<FuncId>,
    target: &Target,
) -> Result<Regions, Diagnostic> {
    let exprs = &schedule.pipeline.exprs;
    let has_halves = |_: &TensorCores| exprs.indices().any(|expr| exprs[expr].ty == Type::F16);
    let Some(cores) = target.capabilities.usable_tensor_cores().filter(has_halves) else { return Ok(regions) };
    let mut has_split = false;
    let regions = run_pass(schedule, regions, |schedule, regions| {
        let splits = sweep(schedule, regions, pinned, (target, cores), true)?;
        has_split = !splits.is_empty();
        splits.into_iter().try_for_each(|split| split::emit(schedule, split))
    })?;
    if !has_split {
        return Ok(regions);
    }
    run_pass(schedule, regions, |schedule, regions| sweep(schedule, regions, pinned, (target, cores), false).map(drop))
}

/// Takes each kernel in turn, consumers first. Gives the sums that should be split, whose kernels are left for a second
/// sweep.
fn sweep(
    schedule: &mut Schedule,
    regions: &Regions,
    pinned: &mut FxHashSet<FuncId>,
    (target, cores): (&Target, TensorCores),
    may_split: bool,
) -> Result<Vec<Split>, Diagnostic> {
    let readers = &Readers::new(schedule, regions, pinned);
    let (mut wrapped, mut copies, mut splits, mut deferred) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut declined = FxHashSet::default();
    for root in readers.kernels() {
        let (is_written, model) = (schedule.tensor_cores(root).is_some(), CostModel::new(target));
        let survey =
            Survey { schedule, regions, pinned, readers, target, cores, model, may_split: may_split && !is_written };
        if !is_written && (!survey.is_open(root) || declined.contains(&root)) || is_written && !may_split {
            continue;
        }
        let fusions = survey.fusions(root);
        if !is_written && fusions.iter().any(|fusion| fusion.arrangement.products().any(Product::masks_one_side)) {
            // Its nested products stay off tensor cores too, as their kernels would store the scores.
            declined.extend(fusions.iter().flat_map(Fusion::inlined));
            continue;
        }
        let Some((fusion, tiling)) = survey.cheapest(root, fusions, is_written) else { continue };
        if let Some(split) = fusion.split {
            splits.push(split);
            deferred.extend(fusion.inlined().chain([root]).filter(|&func| pinned.insert(func)));
            continue;
        }
        let extents = survey.extents(root);
        let (in_place, copied): (Vec<_>, Vec<_>) =
            fusion.transpositions.iter().partition(|&&it| survey.is_transposed_in_place(it));
        in_place.into_iter().try_for_each(|transposition| transpose::emit(schedule, transposition, true))?;
        copies.extend(copied);
        for &func in &fusion.stored {
            if schedule.of(func).compute.is_none() {
                schedule.compute_at(func, LoopLevel::Root)?;
            }
        }
        for func in fusion.inlined().chain([root]) {
            schedule.compute_at(func, if func == root { LoopLevel::Root } else { LoopLevel::Inline })?;
            pinned.insert(func);
        }
        if is_written {
            continue;
        }
        if schedule.func(root).has_updates() {
            wrapped.push((root, fusion, tiling, extents));
        } else {
            emit_kernel(&mut schedule.stage(root, 0), &fusion, &tiling, &extents)?;
        }
    }
    // Wrappers come last, since the steps above know only the Funcs that were there at the start.
    copies.into_iter().try_for_each(|transposition| transpose::emit(schedule, transposition, false))?;
    for (root, fusion, tiling, extents) in wrapped {
        let stored = schedule.wrap_for_storage(root)?.expect("an open Func has no wrapper");
        schedule.compute_at(root, LoopLevel::Inline)?;
        schedule.compute_at(stored, LoopLevel::Root)?;
        pinned.insert(stored);
        emit_kernel(&mut schedule.stage(stored, 0), &fusion, &tiling, &extents)?;
    }
    schedule.promote_wrappers();
    deferred.iter().for_each(|func| _ = pinned.remove(func));
    Ok(splits)
}

impl Survey<'_> {
    /// Whether nothing is decided of `func`, unless that it is at the root.
    fn is_open(&self, func: FuncId) -> bool {
        epilogues::is_unscheduled(self.schedule, func)
            && !self.pinned.contains(&func)
            && matches!(self.schedule.of(func).compute, None | Some((LoopLevel::Root, _)))
            && !(self.schedule.func(func).has_updates() && self.schedule.is_wrapped(func))
    }

    fn volume(&self, func: FuncId) -> f32 {
        self.extents(func).iter().map(|&extent| extent as f32).product()
    }

    fn point_bytes(&self, func: FuncId) -> f32 {
        self.schedule.func(func).types.iter().map(|ty| ty.bytes() as f32).sum()
    }

    fn bytes(&self, func: FuncId) -> f32 {
        self.volume(func) * self.point_bytes(func)
    }

    fn extents(&self, func: FuncId) -> Vec<i64> {
        self.regions.get(func).map_or(Vec::new(), |found| found.stored.iter().map(|range| range.extent()).collect())
    }
}

fn emit_kernel(
    stage: &mut StageScheduler,
    fusion: &Fusion,
    tiling: &Tiling,
    extents: &[i64],
) -> Result<(), Diagnostic> {
    let sides = if tiling.rows_are_inner { [0, 1] } else { [1, 0] };
    let (mut tile, mut blocks) = (Vec::new(), Vec::new());
    for side in sides {
        let dimensions = &fusion.dimensions[side];
        let axis = |&dimension: &usize| stage.nest().axis_of(Domain::Dimension(dimension)).expect("the stage is pure");
        let mut axes: Vec<AxisId> = dimensions.iter().map(axis).collect();
        if fusion.pads(side) && extents[dimensions[0]] % VECTOR != 0 {
            let var = stage.var(axes[0]);
            let (outer, inner) = stage.split(axes[0], var.derived("vector"), var, VECTOR)?;
            axes.splice(..1, [inner, outer]);
        }
        let whole = stage.fuse(&axes)?.expect("a side has a dimension");
        let var = stage.var(whole);
        let (outer, inner) = stage.split(whole, var.derived("tile"), var, [tiling.rows, tiling.columns][side])?;
        tile.push(inner);
        blocks.push((fusion.extents[side], outer));
    }
    // Workgroups that run together then share all of the smaller operand, and a little of the larger.
    tintype_ir::sort::by_key(&mut blocks, |block| block.0);
    stage.move_innermost(&[tile[0], tile[1], blocks[0].1, blocks[1].1])?;
    let outside = stage.nest().loops[2..].to_vec();
    stage.mark(&outside, LoopKind::GpuBlocks)?;
    let [subgroups, depth, rounds] = [tiling.threads() / LANES, tiling.depth, tiling.rounds_held].map(Number::Literal);
    stage.emit(DirectiveKind::GpuTensorCores { subgroups, depth, rounds }).map(drop)
}
