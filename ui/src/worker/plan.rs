//! Plans for the engine to run: exact ones, and those that stand in while an exact one compiles.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tintype_runtime::compiler::handoff::{self, PackedPlan, WgslCache};
use tintype_runtime::compiler::ir::interval::{Region, point_count};
use tintype_runtime::compiler::plan::{RunShape, Verified};
use tintype_runtime::{Binding, Diagnostic, Error, Pipeline, Scalar};

use super::stand_in::{Indices, StandIn, Uniforms};
use super::subject::Subject;
use super::{Host, Question, bands, cpu, estimate};

/// An unfused plan stands in only if a laptop would keep up with a drag, and have the memory.
const MAX_UNFUSED_TIME: Duration = Duration::from_millis(30);
const MAX_STAND_IN_BYTES: u64 = 256 << 20;
/// More than the viewer takes, so a larger probe isn't planned.
const MAX_PROBED_POINTS: u64 = 1 << 28;
/// A band with less work wouldn't pay for its compiling and its copies.
const MIN_BAND_TIME: Duration = Duration::from_millis(15);
/// For all the workers together. Each has its own copy of the inputs, and may compute as much as the whole run does.
const MAX_BANDS_BYTES: u64 = 1 << 30;

static TRANSLATIONS: LazyLock<Mutex<WgslCache>> = LazyLock::new(Mutex::default);

#[derive(Serialize, Deserialize)]
pub struct MakePlan {
    pub subject: Subject,
    pub kind: PlanKind,
    pub delivery: Delivery,
    /// Whether the estimate is at a CPU's pace.
    pub is_for_cpu: bool,
    /// How many workers may share a run on the CPU.
    pub cpu_workers: usize,
    /// Those of the last stand-in.
    pub earlier_uniforms: Option<Uniforms>,
    /// The sizes that the text has run at, oldest first.
    pub earlier_sizes: Vec<Vec<i32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PlanKind {
    /// The plan that the command line would make, which the inspector explains.
    Exact,
    /// Its floats are uniforms. It is also unfused, unless that would run too slowly.
    StandIn,
    /// Its kernels serve the earlier sizes too.
    Capacity,
}

/// The form in which the device takes a plan.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Delivery {
    /// The plan is for the CPU back end, and stays in the worker.
    None,
    Saved,
    Wgsl,
}

#[derive(Default, Serialize, Deserialize)]
pub struct PlanAnswer {
    pub packed: Option<PackedPlan>,
    pub estimate: Duration,
    pub warnings: Vec<Diagnostic>,
    /// On the CPU: how many workers are to share a run. The estimate allows for them.
    pub bands: usize,
    /// Of the probed Func.
    pub region: Option<Region>,
    /// For a stand-in.
    pub uniforms: Option<Uniforms>,
    /// For a capacity: the params that follow from the sizes.
    pub size_params: Vec<Scalar>,
}

impl Question for MakePlan {
    type Answer = PlanAnswer;

    fn answer(self, _: &dyn Host) -> Result<PlanAnswer, Error> {
        if self.delivery != Delivery::None
            && let Some(warning) = self.subject.pipeline()?.needs_cpu(self.subject.limits)
        {
            let answer = Self { delivery: Delivery::None, is_for_cpu: true, ..self }.plan()?;
            return Ok(PlanAnswer { warnings: [vec![warning], answer.warnings].concat(), ..answer });
        }
        self.plan()
    }
}

impl MakePlan {
    fn plan(&self) -> Result<PlanAnswer, Error> {
        let region = self.subject.region()?;
        let answer = match self.kind {
            _ if region.as_ref().is_some_and(|region| point_count(region) > MAX_PROBED_POINTS) => PlanAnswer::default(),
            _ if self.delivery == Delivery::None => self.on_cpu()?,
            PlanKind::Exact => {
                let planned = self.subject.plan()?;
                PlanAnswer { warnings: planned.warnings().to_vec(), ..self.pack(planned.ir(), None)? }
            }
            PlanKind::StandIn => {
                let (plan, uniforms) = self.stand_in()?;
                PlanAnswer { uniforms: Some(uniforms), ..self.pack(&plan, None)? }
            }
            PlanKind::Capacity => {
                let limits = self.subject.limits.with_memory_bytes(MAX_STAND_IN_BYTES);
                let found = handoff::plan_for_capacity(&self.subject.bind()?, &self.earlier_sizes, limits);
                let (plan, size_params, shape) =
                    found.ok_or_else(|| Diagnostic::unsupported(None, "these sizes need exact kernels"))?;
                PlanAnswer { size_params, ..self.pack(&plan, Some(shape))? }
            }
        };
        Ok(PlanAnswer { region, ..answer })
    }

    /// The plan of the kind [`PlanKind::StandIn`].
    pub fn stand_in(&self) -> Result<(Verified, Uniforms), Error> {
        let (subject, original) = (&self.subject, self.subject.pipeline()?);
        let rewrite = |indices| {
            let StandIn { ir, arguments, uniforms } =
                StandIn::new(original.ir(), subject, indices, self.earlier_uniforms.as_ref());
            subject.bind_to(&Pipeline::from_ir(ir), arguments).map(|binding| (binding, uniforms))
        };
        let unfused = |binding: &Binding| {
            handoff::plan_unfused(binding, subject.limits).ok().filter(|plan| {
                plan.memory_bytes() <= MAX_STAND_IN_BYTES && estimate::time(plan, &estimate::GPU) <= MAX_UNFUSED_TIME
            })
        };
        let (binding, uniforms) = rewrite(Indices::Fixed)?;
        // A probe's own extents follow from the indices that read it.
        if subject.probe.is_none()
            && let Ok((binding, wider)) = rewrite(Indices::Vary)
            && !wider.fix_the_same_as(&uniforms)
            && let Some(plan) = unfused(&binding)
        {
            return Ok((plan, wider));
        }
        match unfused(&binding) {
            Some(plan) => Ok((plan, uniforms)),
            None => Ok((binding.plan(subject.limits)?.ir().clone(), uniforms)),
        }
    }

    fn on_cpu(&self) -> Result<PlanAnswer, Error> {
        let max_bands = bands::max_count(&self.subject.bind()?)?.min(self.cpu_workers);
        cpu::compile(&self.subject, |plan, warnings| {
            let time = estimate::time(plan, &estimate::CPU);
            let fitting = MAX_BANDS_BYTES / plan.memory_bytes().max(1);
            let bands = (time.div_duration_f64(MIN_BAND_TIME) as u64).min(fitting).clamp(1, max_bands as u64);
            PlanAnswer { estimate: time / bands as u32, warnings, bands: bands as usize, ..PlanAnswer::default() }
        })
    }

    fn pack(&self, plan: &Verified, shape: Option<RunShape>) -> Result<PlanAnswer, Error> {
        let packed = match self.delivery {
            Delivery::None => None,
            Delivery::Saved => Some(PackedPlan::saved(plan, shape)),
            Delivery::Wgsl => {
                let mut translations = TRANSLATIONS.lock().unwrap_or_else(PoisonError::into_inner);
                Some(PackedPlan::as_wgsl(plan, shape, &mut translations)?)
            }
        };
        let estimate = estimate::time(plan, if self.is_for_cpu { &estimate::CPU } else { &estimate::GPU });
        Ok(PlanAnswer { packed, estimate, ..PlanAnswer::default() })
    }
}
