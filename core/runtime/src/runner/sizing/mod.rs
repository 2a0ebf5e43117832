//! Chooses between exact kernels and kernels for a capacity, from the sizes that a runner has been called with.
//!
//! The first size gets exact kernels, unless the call gives a capacity. Any other runs within one, until it has come
//! often enough to earn its own.

mod ranges;

use std::collections::VecDeque;
use std::sync::Arc;

use tintype_compiler::capacity::{CapacityPlan, Fit};
use tintype_compiler::compile::Compiled;
use tintype_device::can_stage_resident;
use tintype_ir::interval::Interval;
use tintype_plan::Splitting;

use crate::{Binding, Diagnostic, Limits};
use ranges::SeenSizes;

const RUNS_TO_EARN_EXACT_KERNELS: u32 = 8;
const MAX_COUNTED_SIZES: usize = 64;
const MAX_KEPT_EXACT_PLANS: usize = 4;
/// Each costs a compile, and the cause seldom depends on the capacity.
const MAX_REFUSED_CAPACITIES: usize = 4;
/// A run that needs more takes long enough that compiling matters little, and its padding would take much memory.
const MAX_CAPACITY_BYTES: u64 = 2 << 30;

#[derive(Default)]
pub(super) struct Sizing(Option<History>);

/// Of the latest calls, as far back as they differ only in their sizes.
struct History {
    first: Binding,
    seen: SeenSizes,
    /// The runs within a capacity of each set of sizes, the latest first.
    runs: VecDeque<(Vec<i32>, u32)>,
    /// The plans that sizes have earned, the latest first.
    exact: VecDeque<(Binding, Compiled)>,
    capacity: Option<Arc<CapacityPlan>>,
    refused: Vec<Vec<Interval>>,
    is_abandoned: bool,
}

impl Sizing {
    /// `None` if the run is to have exact kernels. An error is a bug in the compiler.
    pub fn capacity_plan(
        &mut self,
        binding: &Binding,
        target: Limits,
    ) -> Result<Option<(Arc<CapacityPlan>, Fit)>, Diagnostic> {
        let history = self.history(binding);
        if history.is_abandoned || history.has_earned_exact_kernels(binding) {
            return Ok(None);
        }
        let sizes = &binding.arguments().sizes;
        if !history.capacity.as_ref().is_some_and(|plan| ranges::contain(plan.sizes(), sizes)) {
            history.grow(binding, target)?;
        }
        Ok(history.capacity.clone().and_then(|plan| fit(&plan, binding).map(|fit| (plan, fit))))
    }

    pub fn exact_plan(&mut self, binding: &Binding, target: Limits) -> Result<Compiled, Diagnostic> {
        let history = self.history(binding);
        if let Some((_, compiled)) = history.exact.iter().find(|(other, _)| other.shares_plan_with(binding)) {
            return Ok(compiled.clone());
        }
        let compiled = binding.compile(target)?;
        if history.has_earned_exact_kernels(binding) {
            history.exact.truncate(MAX_KEPT_EXACT_PLANS - 1);
            history.exact.push_front((binding.clone(), compiled.clone()));
        }
        Ok(compiled)
    }

    /// Notes a run within a capacity.
    pub fn count_run(&mut self, binding: &Binding) {
        let (runs, sizes) = (&mut self.history(binding).runs, &binding.arguments().sizes);
        let earlier = runs.iter().position(|(other, _)| other == sizes).and_then(|found| runs.remove(found));
        runs.truncate(MAX_COUNTED_SIZES - 1);
        runs.push_front((sizes.clone(), earlier.map_or(0, |(_, count)| count) + 1));
    }

    /// Gives every size exact kernels, until something else about the calls changes.
    pub fn abandon_capacity(&mut self) {
        self.0.iter_mut().for_each(|history| (history.is_abandoned, history.capacity) = (true, None));
    }

    /// With `binding` in it.
    fn history(&mut self, binding: &Binding) -> &mut History {
        self.0.take_if(|history| !history.first.differs_only_in_sizes(binding));
        let history = self.0.get_or_insert_with(|| History {
            first: binding.clone(),
            seen: SeenSizes::new(&binding.arguments().sizes),
            runs: VecDeque::new(),
            exact: VecDeque::new(),
            capacity: None,
            refused: Vec::new(),
            is_abandoned: false,
        });
        history.seen.add(&binding.arguments().sizes);
        history
    }
}

impl History {
    fn has_earned_exact_kernels(&self, binding: &Binding) -> bool {
        self.runs
            .iter()
            .any(|(sizes, count)| *sizes == binding.arguments().sizes && *count >= RUNS_TO_EARN_EXACT_KERNELS)
    }

    /// Compiles for the first capacity that holds the sizes of `binding` and is worth having, if there is one.
    fn grow(&mut self, binding: &Binding, target: Limits) -> Result<(), Diagnostic> {
        let target = target.with_memory_bytes(target.limits.memory_bytes.min(MAX_CAPACITY_BYTES));
        for sizes in self.seen.capacities(&binding.arguments().sizes, binding.capacity()) {
            if self.refused.len() == MAX_REFUSED_CAPACITIES || self.refused.contains(&sizes) {
                continue;
            }
            match binding.compile_for_capacity(&sizes, target) {
                Ok(plan) if is_worthwhile(&plan.compiled) => {
                    self.capacity = Some(Arc::new(plan));
                    break;
                }
                Err(bug) if bug.is_bug() => return Err(bug),
                _ => self.refused.push(sizes),
            }
        }
        Ok(())
    }
}

/// The plan for a capacity that a runner would reach through the `earlier` sizes, without compiling for each of them.
pub(super) fn capacity_after(earlier: &[Vec<i32>], binding: &Binding, target: Limits) -> Option<(CapacityPlan, Fit)> {
    let (mut seen, mut capacity) = (SeenSizes::new(earlier.first()?), None::<Vec<Interval>>);
    for sizes in earlier.iter().chain([&binding.arguments().sizes]) {
        seen.add(sizes);
        if !capacity.as_ref().is_some_and(|capacity| ranges::contain(capacity, sizes)) {
            capacity = seen.capacities(sizes, binding.capacity()).into_iter().next();
        }
    }
    let plan = binding.compile_for_capacity(&capacity?, target).ok().filter(|plan| is_worthwhile(&plan.compiled))?;
    fit(&plan, binding).map(|fit| (plan, fit))
}

/// `None` also if a buffer of the call's can't be copied into the plan's larger one.
fn fit(plan: &CapacityPlan, binding: &Binding) -> Option<Fit> {
    let fit = plan.fit(binding.arguments())?;
    let mut ports = plan.compiled.plan.signature.port_layouts().zip(&fit.shape.ports).enumerate();
    let can_stage = ports.all(|(port, (whole, own))| !binding.is_resident(port) || can_stage_resident(whole, own));
    drop(ports);
    can_stage.then_some(fit)
}

/// A warning might not hold for the true sizes. A kernel that is split is long, and its grid can't shrink.
fn is_worthwhile(compiled: &Compiled) -> bool {
    compiled.warnings.is_empty() && compiled.plan.kernels.iter().all(|kernel| kernel.splitting == Splitting::Whole)
}
