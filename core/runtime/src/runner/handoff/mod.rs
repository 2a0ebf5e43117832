//! For a host that compiles on one thread and runs on another, as the playground does.
//!
//! | On the compiler's thread | Sent with serde | On the device's thread |
//! | --- | --- | --- |
//! | [`Pipeline::parse`](crate::Pipeline::parse) | [`ir::Interface`](tintype_ir::Interface) | A pipeline that calls are bound to |
//! | [`Binding::from_parts`] | Its arguments and [residency](Binding::residency) | [`Pipeline::bind`](crate::Pipeline::bind) |
//! | [`Binding::plan`], [`plan_unfused`], [`plan_for_capacity`] | [`PackedPlan`] | [`Kernels`], which a [`KernelRunner`] runs |

mod kernel_runner;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tintype_compiler::auto::Strategy;
use tintype_compiler::compile::{lower_and_verify, schedule_and_place};
use tintype_compiler::fallback::{Attempt, Scheduler};
use tintype_device::{Executable, Executor, WgslPlan};
use tintype_ir::normalize::normalize;
use tintype_plan::{RunShape, Verified};

use super::sizing;
use crate::{Binding, Device, Diagnostic, Error, Limits, Scalar, ScheduleChoice};

pub use kernel_runner::KernelRunner;
pub use tintype_device::WgslCache;

/// A plan with a small kernel for nearly every Func, whatever the written schedule. It runs more slowly than the
/// automatic one, but is quick to compile, and an edit changes few of its kernels.
pub fn plan_unfused(binding: &Binding, limits: Limits) -> Result<Verified, Error> {
    let (pipeline, regions) = normalize(binding.pipeline().ir(), binding.arguments())?;
    let scheduler = Scheduler::Auto { strategy: Strategy::Unfused, workgroup_bytes: 0 };
    let attempt = Attempt { written: None, scheduler };
    let placed = schedule_and_place(&pipeline, binding.arguments(), &regions, attempt, &limits)?;
    Ok(lower_and_verify(placed, attempt, &limits, || Ok(None))?.plan)
}

/// A plan whose kernels serve the `earlier` sizes as well as this binding's, if the pipeline can have one. It comes
/// with the values of its further params, and with the part of it that this binding uses.
///
/// A `require` may fail in its padding, so only exact kernels can tell that one has failed.
pub fn plan_for_capacity(
    binding: &Binding,
    earlier: &[Vec<i32>],
    limits: Limits,
) -> Option<(Verified, Vec<Scalar>, RunShape)> {
    let (plan, mut fit) = sizing::capacity_after(earlier, binding, limits)?;
    Some((plan.compiled.plan, fit.params.split_off(binding.arguments().params.len()), fit.shape))
}

/// A plan on its way to the device's thread.
#[derive(Serialize, Deserialize)]
pub struct PackedPlan {
    code: Code,
    /// Set for a plan for a capacity.
    shape: Option<RunShape>,
}

#[derive(Serialize, Deserialize)]
enum Code {
    Saved(ByteBuf, Box<Limits>),
    Wgsl(Box<WgslPlan>),
}

impl PackedPlan {
    /// For any device. Its thread verifies the plan again, and generates the code.
    pub fn saved(plan: &Verified, shape: Option<RunShape>) -> Self {
        Self { code: Code::Saved(plan.save().into(), Box::new(*plan.target())), shape }
    }

    /// For a browser's device, whose thread is left almost nothing to do.
    pub fn as_wgsl(plan: &Verified, shape: Option<RunShape>, cache: &mut WgslCache) -> Result<Self, Error> {
        Ok(Self { code: Code::Wgsl(Box::new(WgslPlan::new(plan, cache)?)), shape })
    }

    /// Compiles the kernels that the device's cache lacks. The plan must have been made for the device's limits.
    pub async fn compile(self, device: &Device) -> Result<Kernels, Error> {
        let executor = device.executor.clone();
        let executor = executor.ok_or_else(|| Diagnostic::unsupported(None, "only a GPU takes a packed plan"))?;
        let executable = match self.code {
            Code::Wgsl(plan) => plan.compile(&executor).await?,
            // Saying so drops the plan's decoder from the download.
            Code::Saved(..) if cfg!(target_family = "wasm") => Err(Diagnostic::bug("a browser takes WGSL"))?,
            Code::Saved(bytes, limits) => {
                let plan = tintype_plan::load(&bytes, &limits)?;
                Executable::compile(&executor, plan, &device.limits(), ScheduleChoice::File).await?
            }
        };
        Ok(Kernels { executor, executable: Arc::new(executable), shape: self.shape })
    }
}

/// A plan whose kernels are compiled for a device. It holds no buffers.
#[derive(Clone)]
pub struct Kernels {
    executor: Arc<Executor>,
    pub(crate) executable: Arc<Executable>,
    shape: Option<RunShape>,
}
