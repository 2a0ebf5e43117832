//! The scheduler's profile for CPUs, where a workgroup is a task for one core, and its threads are SIMD lanes.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Give long updates partial results | `updates` |
//! | Summarise each Func, and what a lane does once others are inlined in it | `dag`, `span`, `body` |
//! | Locate each Func: inline, in a tile, or at the root | `search`, `choices` |
//! | ...by the cycles of the kernels that it affects | `group`, `tiling`, `in_place` |
//! | ...in which each stage has its cheapest lanes and register tile | `mapping`, `costs` |
//! | Emit the directives | `emit` |

mod body;
mod choices;
mod costs;
mod dag;
mod emit;
mod group;
mod in_place;
mod mapping;
mod search;
mod span;
mod tiling;
mod updates;

pub use choices::{Choices, Kernel};

use tintype_ir::FuncId;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::Target;

use super::{Strategy, coefficients, pin_written, reductions, rounds, run_pass, scatters};
use crate::schedule::Schedule;
use choices::Level;
use costs::Weights;
use dag::Dag;
use search::Search;

/// An update with more points than a quarter of this has lanes enough, and stays as it is written.
const SATURATING_LANES: u32 = 64;

/// A schedule whose updates have lanes and tasks enough, and whose Funcs are still to be located.
pub struct SearchSpace {
    schedule: Schedule,
    regions: Regions,
    dag: Dag,
    strategy: Strategy,
}

impl SearchSpace {
    pub fn new(
        mut schedule: Schedule,
        mut regions: Regions,
        target: &Target,
        strategy: Strategy,
    ) -> Result<Self, Diagnostic> {
        let (mut pinned, it) = (pin_written(&mut schedule)?, &mut schedule);
        if strategy == Strategy::Fused {
            regions = run_pass(it, regions, |it, regions| rounds::unroll(it, regions, &pinned))?;
            regions = run_pass(it, regions, |it, regions| coefficients::hoist(it, regions, &pinned))?;
        }
        let few_lanes = target.with_saturating_threads(SATURATING_LANES);
        regions = run_pass(it, regions, |it, regions| scatters::gather(it, regions, &pinned, &few_lanes))?;
        regions = run_pass(it, regions, |it, _| reductions::lift_long(it, &pinned))?;
        if strategy == Strategy::Fused {
            regions = run_pass(it, regions, |it, _| updates::lift_contractions(it, &pinned))?;
            regions = updates::share_recurrences(it, regions, &mut pinned, target)?;
        }
        regions = run_pass(it, regions, |it, regions| updates::factor(it, regions, &pinned, target))?;
        let dag = Dag::new(&schedule, &regions, &pinned, target);
        Ok(Self { schedule, regions, dag, strategy })
    }

    pub fn target(&self) -> &Target {
        &self.dag.target
    }

    /// The cost model's choices for the seed 0, and for any other seed those of a perturbed model.
    pub fn choose(&self, seed: u32) -> Choices {
        Search::new(&self.dag, Weights::TYPICAL.perturbed(seed)).run(self.strategy == Strategy::Fused)
    }

    pub fn apply(&self, choices: &Choices) -> Result<(Schedule, Regions), Diagnostic> {
        let mut schedule = self.schedule.clone();
        let regions = run_pass(&mut schedule, self.regions.clone(), |it, _| emit::emit(it, &self.dag, choices))?;
        Ok((schedule, regions))
    }

    /// The kernels that differ from `kernel` in one side of a task's tile, or in having no window.
    pub fn neighbours(&self, kernel: &Kernel) -> Vec<Kernel> {
        let (node, mut found) = (self.dag.node(kernel.root()), Vec::new());
        for (index, (loops, stage)) in kernel.members[0].loops.iter().zip(&node.stages).enumerate() {
            for (variable, (&size, &all)) in loops.tile.iter().zip(&stage.extents).enumerate() {
                let unrolled = loops.unrolled.get(variable).copied().unwrap_or(1);
                let size = if size == 0 { all } else { size };
                let may_divide =
                    if kernel.members.len() > 1 { node.is_free(variable) } else { stage.is_parallel(variable) };
                for other in [2 * size, size / 2, 4 * size, size / 4].map(|it| it.min(all) / unrolled * unrolled) {
                    if may_divide && other > 0 && other != size {
                        found.push_mut(kernel.clone()).members[0].loops[index].tile[variable] =
                            if other < all { other } else { 0 };
                    }
                }
            }
        }
        if kernel.window.is_some() {
            let plain = found.push_mut(Kernel { window: None, ..kernel.clone() });
            let sliding = plain.members.iter_mut().filter(|member| matches!(member.level, Level::Round { .. }));
            sliding.for_each(|member| member.level = Level::Task);
        }
        found
    }
}

impl Kernel {
    pub fn root(&self) -> FuncId {
        self.members[0].func
    }
}
