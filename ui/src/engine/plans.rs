//! The plans that are ready to run, and which of them serves a run.

use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::compiler::handoff::Kernels;
use tintype_runtime::compiler::ir::interval::Region;
use tintype_runtime::info::DeviceType;
use tintype_runtime::{Backend, Device, Diagnostic, Error, Scalar};

use crate::platform::Platform;
use crate::worker::{self, Constants, Delivery, MakePlan, PlanKind, Subject, Uniforms};

/// Of each kind: enough for every position of a short slider.
const MAX_PLANS: usize = 24;

/// What a run needs a plan for.
#[derive(Clone, Debug)]
pub struct Need {
    pub subject: Subject,
    pub constants: Arc<Constants>,
}

/// The result of compiling for a need.
pub struct Plan {
    pub need: Need,
    pub kind: PlanKind,
    pub outcome: Result<Arc<ReadyPlan>, Error>,
}

pub struct ReadyPlan {
    pub kind: PlanKind,
    /// `None` on the CPU.
    pub kernels: Option<Kernels>,
    /// There: how many workers share a run.
    pub bands: usize,
    pub estimate: Duration,
    pub warnings: Vec<Diagnostic>,
    /// Of the probed Func.
    pub region: Option<Region>,
    uniforms: Option<Uniforms>,
    size_params: Vec<Scalar>,
}

/// Cheap to clone.
#[derive(Clone, Default)]
pub struct Plans(Vec<Arc<Plan>>);

impl Need {
    /// Whether one exact plan serves both.
    pub fn is_same_as(&self, other: &Need) -> bool {
        self.subject.arguments.sizes == other.subject.arguments.sizes && self.is_same_but_for_sizes(other)
    }

    pub fn is_same_but_for_sizes(&self, other: &Need) -> bool {
        self.subject.source == other.subject.source && self.has_same_structure(other) && self.has_same_params(other)
    }

    /// Whether one stand-in serves both, unless they differ in a value that it fixes.
    pub fn is_like(&self, other: &Need) -> bool {
        self.subject.arguments.sizes == other.subject.arguments.sizes && self.has_same_structure(other)
    }

    fn has_same_structure(&self, other: &Need) -> bool {
        let (own, theirs) = (&self.subject, &other.subject);
        self.constants.structure == other.constants.structure
            && (own.probe, &own.is_resident, own.limits) == (theirs.probe, &theirs.is_resident, theirs.limits)
    }

    fn has_same_params(&self, other: &Need) -> bool {
        let values = self.subject.arguments.params.iter().zip(&other.subject.arguments.params);
        values.zip(&self.constants.is_static).all(|((own, theirs), &is_static)| own == theirs || !is_static)
    }
}

impl Plan {
    /// Has a worker plan it, and the device compile it. It fits in with the `earlier` plans, so as to share kernels.
    pub async fn compile(
        platform: &dyn Platform,
        device: &Device,
        (need, kind): (Need, PlanKind),
        earlier: Plans,
        earlier_sizes: Vec<Vec<i32>>,
    ) -> Self {
        let delivery = match device.info().backend {
            Backend::Cpu => Delivery::None,
            _ if platform.is_desktop() => Delivery::Saved,
            _ => Delivery::Wgsl,
        };
        let alike = earlier.0.iter().rev().filter(|plan| plan.need.subject.probe == need.subject.probe);
        let earlier_uniforms = alike.filter_map(|plan| plan.outcome.as_ref().ok()).find_map(|it| it.uniforms.clone());
        let (subject, is_for_cpu) = (need.subject.clone(), device.device_type() == DeviceType::Cpu);
        let cpu_workers = platform.cpu_workers();
        let question = MakePlan { subject, kind, delivery, is_for_cpu, cpu_workers, earlier_uniforms, earlier_sizes };
        let ready = async {
            // The worker that compiles for the CPU is the one that will run it.
            let answer = worker::ask_with(platform, question, (delivery == Delivery::None).then_some(0), None).await?;
            let kernels = match answer.packed {
                Some(packed) => Some(packed.compile(device).await?),
                None => None,
            };
            let worker::PlanAnswer { estimate, warnings, bands, region, uniforms, size_params, .. } = answer;
            let estimate = if kernels.is_none() { estimate / device.threads() as u32 } else { estimate };
            Ok(Arc::new(ReadyPlan {
                kind,
                kernels,
                bands: bands.max(1),
                estimate,
                warnings,
                region,
                uniforms,
                size_params,
            }))
        };
        Self { need, kind, outcome: ready.await }
    }

    fn serves(&self, need: &Need) -> bool {
        match (self.kind, self.outcome.as_ref().ok().and_then(|ready| ready.uniforms.as_ref())) {
            (PlanKind::Exact | PlanKind::Capacity, _) => self.need.is_same_as(need),
            (PlanKind::StandIn, Some(uniforms)) => {
                self.need.is_like(need) && uniforms.hold_for(&need.constants.floats, &need.subject.arguments.params)
            }
            // What made it fail would do so for other floats too.
            (PlanKind::StandIn, None) => self.need.is_like(need) && self.need.has_same_params(need),
        }
    }
}

impl ReadyPlan {
    pub fn is_exact(&self) -> bool {
        self.kind == PlanKind::Exact
    }

    /// The values of its params after the pipeline's own.
    pub fn further_params(&self, constants: &Constants) -> Vec<Scalar> {
        self.uniforms.as_ref().map_or_else(|| self.size_params.clone(), |uniforms| uniforms.values(&constants.floats))
    }
}

impl Plans {
    /// The plan of this kind that serves `need`, or the error that compiling it gave.
    pub fn find(&self, need: &Need, kind: PlanKind) -> Option<&Result<Arc<ReadyPlan>, Error>> {
        self.0.iter().rev().find(|plan| plan.kind == kind && plan.serves(need)).map(|plan| &plan.outcome)
    }

    /// The exact plan or its error, and otherwise any plan that stands in for it.
    pub fn best(&self, need: &Need) -> Option<&Result<Arc<ReadyPlan>, Error>> {
        let mut others = [PlanKind::Capacity, PlanKind::StandIn].into_iter().filter_map(|kind| self.find(need, kind));
        self.find(need, PlanKind::Exact).or_else(|| others.find(|outcome| outcome.is_ok()))
    }

    /// Whether there is one for a text that differs only in its floats.
    pub fn has_other_floats(&self, need: &Need) -> bool {
        self.0.iter().any(|plan| plan.need.is_like(need) && plan.need.constants.floats != need.constants.floats)
    }

    pub fn insert(&mut self, plan: Plan) {
        // An error may have been the worker's own, so another text lets it be tried again.
        let is_settled = |old: &Plan| match old.kind {
            PlanKind::StandIn => old.need.constants.structure == plan.need.constants.structure,
            _ => old.need.subject.source == plan.need.subject.source,
        };
        self.0.retain(|old| old.outcome.is_ok() || is_settled(old));
        // A stand-in may ignore the schedule, and would hide its error at each key.
        if plan.kind == PlanKind::Exact && plan.outcome.is_err() {
            self.0.retain(|old| old.kind == PlanKind::Exact || !old.need.is_like(&plan.need));
        }
        let of_kind: Vec<_> = (0..self.0.len()).filter(|&index| self.0[index].kind == plan.kind).collect();
        if of_kind.len() >= MAX_PLANS {
            self.0.remove(of_kind[0]);
        }
        self.0.push(Arc::new(plan));
    }
}
