//! Compiles as if buffers could be of any size, so that the schedule doesn't depend on how the run is partitioned.

use std::sync::Arc;

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::normalize::normalize;
use tintype_ir::{Arguments, FuncId, Pipeline, Source};
use tintype_plan::{Role, Target, Verified};

use super::boxes;
use crate::compile::{Compiled, Options, lower_and_verify, schedule_and_place};
use crate::fallback::{self, HasWarnings};
use crate::lower::stored_type;
use crate::schedule::{PlacedSchedule, Placement, Schedule};

/// Kernels index even single bytes with an `i32`.
const MAX_ADDRESSABLE_BYTES: u64 = (1 << 31) - 16;

pub enum Unbounded {
    Lowered(Box<Compiled>),
    /// A buffer is too large for a kernel to address, so there is no plan.
    PlacedOnly(Box<PlacedSchedule>),
}

pub fn compile(pipeline: &Pipeline, arguments: &Arguments, options: &Options) -> Result<Unbounded, Diagnostic> {
    let target = &options.target.with_binding_bytes(u64::MAX);
    let (pipeline, regions) = normalize(pipeline, arguments)?;
    fallback::try_schedules(&pipeline, options, |attempt| {
        let placed = schedule_and_place(&pipeline, arguments, &regions, attempt, target)?;
        if largest_buffer(&placed, target) > MAX_ADDRESSABLE_BYTES {
            return Ok(Unbounded::PlacedOnly(Box::new(placed)));
        }
        let automatic = || match compile(&pipeline, arguments, &options.with_auto_schedule())? {
            Unbounded::Lowered(compiled) => Ok(Some(*compiled)),
            Unbounded::PlacedOnly(_) => Ok(None),
        };
        lower_and_verify(placed, attempt, target, automatic).map(Unbounded::from)
    })
}

/// The most bytes in one buffer on `target`.
pub fn binding_bytes(target: &Target) -> u64 {
    target.limits.binding_bytes.min(MAX_ADDRESSABLE_BYTES)
}

impl From<Compiled> for Unbounded {
    fn from(compiled: Compiled) -> Self {
        Self::Lowered(Box::new(compiled))
    }
}

impl HasWarnings for Unbounded {
    fn warnings_mut(&mut self) -> &mut Vec<Diagnostic> {
        match self {
            Self::Lowered(compiled) => &mut compiled.warnings,
            Self::PlacedOnly(placed) => &mut placed.warnings,
        }
    }
}

impl Unbounded {
    pub fn placed(&self) -> &PlacedSchedule {
        match self {
            Self::Lowered(compiled) => &compiled.placed,
            Self::PlacedOnly(placed) => placed,
        }
    }

    pub fn plan(&self) -> Option<&Verified> {
        if let Self::Lowered(compiled) = self { Some(&compiled.plan) } else { None }
    }

    /// The size of its largest buffer, as a multiple of what `target` allows. Above 1 if it has no plan.
    pub fn oversize(&self, target: &Target) -> f64 {
        let bound = self.plan().into_iter().flat_map(|plan| {
            plan.kernels.iter().flat_map(|kernel| kernel.bindings()).map(|(buffer, _)| &plan.buffers[buffer])
        });
        let sizes = bound.filter(|buffer| buffer.role != Role::Log).map(|buffer| buffer.bytes);
        sizes.fold(largest_buffer(self.placed(), target), u64::max) as f64 / binding_bytes(target) as f64
    }

    /// This schedule, with the plan that runs it in parts.
    pub fn with_plan(mut self, plan: Verified, more_warnings: Vec<Diagnostic>) -> Compiled {
        self.warnings_mut().extend(more_warnings);
        match self {
            Self::Lowered(compiled) => Compiled { plan, ..*compiled },
            Self::PlacedOnly(placed) => Compiled {
                plan,
                warnings: placed.warnings.clone(),
                placed: Arc::from(placed),
                metadata: <_>::default(),
            },
        }
    }
}

fn largest_buffer(placed: &PlacedSchedule, target: &Target) -> u64 {
    let Schedule { pipeline, arguments, .. } = &placed.schedule;
    let bytes = |&func: &FuncId| match &pipeline.funcs[func].source {
        // Normalization has evaluated these extents already.
        Source::Input(input) => {
            boxes::port_layout(pipeline, arguments, func, &input.extents, target).map_or(0, |it| it.bytes())
        }
        _ if placed.placement(func) == Placement::Root => {
            let (types, extents) = (&pipeline.funcs[func].types, boxes::extents(&placed.regions(func).stored));
            let layouts = types.iter().map(|&ty| target.layout(stored_type(ty, types, target), extents.clone()));
            layouts.map(|layout| layout.bytes()).fold(0, u64::saturating_add)
        }
        _ => 0,
    };
    placed.order.iter().map(bytes).max().unwrap_or(0)
}
