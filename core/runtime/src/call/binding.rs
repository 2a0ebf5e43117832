//! All that a plan depends on besides the device.

use tintype_compiler::capacity::{self, CapacityPlan};
use tintype_compiler::compile::{Compiled, Options};
use tintype_compiler::partition;
use tintype_ir::arguments::check_static_exprs;
use tintype_ir::interval::Interval;
use tintype_ir::{Arguments, evaluate};
use tintype_plan::{Signature, Watchdog};

use crate::{Diagnostic, Error, Limits, Pipeline, ScheduleChoice};

/// A [`Call`](crate::Call) that has been checked against a pipeline, without its data.
///
/// A [`Runner`](crate::Runner) makes one for each run. It is public for hosts that run plans themselves.
///
/// ```
/// use tintype_runtime::{Call, Limits, ParamValue, Pipeline, Type};
///
/// let pipeline = Pipeline::parse("input v: f32[N]\nparam gain: f32 = 1.0\nf(x) = v(x) * gain\noutput f[N]")?;
/// let call = Call::new().input_shape("v", Type::F32, &[100]);
/// let first = pipeline.bind_for_run(&call)?;
/// assert_eq!(first.plan(Limits::WEBGPU)?.kernel_names(), ["f"]);
///
/// let second = pipeline.bind_for_run(&call.param("gain", ParamValue::Number(2.0)))?;
/// assert!(second.shares_plan_with(&first));
/// assert_eq!(second.param_words(), [2.0_f32.to_bits()]);
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Binding {
    pub(super) pipeline: Pipeline,
    pub(super) arguments: Arguments,
    pub(super) schedule: ScheduleChoice,
    /// For the inputs and then the outputs: whether it is a buffer, and so stays on the device.
    pub(super) is_resident: Vec<bool>,
    /// For each size: what [`Call::capacity`](crate::Call::capacity) gave.
    pub(super) capacity: Vec<Option<i32>>,
}

impl Binding {
    /// If the pipeline's structure [depends on arguments](Pipeline::depends_on_arguments), this has the call's Funcs.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// The value of each size and param, in the order of [`Pipeline::sizes`] and [`Pipeline::params`].
    pub fn arguments(&self) -> &Arguments {
        &self.arguments
    }

    /// The extents of the inputs, and those of the outputs.
    pub fn extents(&self) -> Result<[Vec<Vec<usize>>; 2], Error> {
        let ir = self.pipeline.ir();
        let inputs = ir.inputs().map(|(_, input)| evaluate::extents(ir, &self.arguments, &input.extents));
        let outputs = ir.outputs.iter().map(|output| evaluate::extents(ir, &self.arguments, &output.extents));
        Ok([inputs.collect::<Result<_, _>>()?, outputs.collect::<Result<_, _>>()?])
    }

    /// Whether a plan for either serves the other: they differ only in params that kernels read as they run.
    pub fn shares_plan_with(&self, other: &Binding) -> bool {
        self.pipeline.is_same_as(&other.pipeline)
            && (self.schedule, &self.is_resident) == (other.schedule, &other.is_resident)
            && (self.arguments == other.arguments
                || self.pipeline.static_params().share_a_plan(&self.arguments, &other.arguments))
    }

    /// The contents of the plan's uniform buffer.
    pub fn param_words(&self) -> Vec<u32> {
        Signature::uniform_words(&self.arguments.params).collect()
    }

    /// For the inputs and then the outputs: whether it is a buffer. This and the arguments are all that
    /// [`from_parts`](Self::from_parts) needs to make the same binding on another thread.
    pub fn residency(&self) -> &[bool] {
        &self.is_resident
    }

    /// For [tools](crate::compiler). The parts must come from a binding of a pipeline with the same declarations.
    pub fn from_parts(pipeline: &Pipeline, arguments: Arguments, is_resident: Vec<bool>) -> Result<Self, Error> {
        let pipeline = pipeline.specialize(&arguments)?;
        check_static_exprs(pipeline.ir(), &arguments)?;
        let (schedule, capacity) = (ScheduleChoice::File, vec![None; arguments.sizes.len()]);
        Ok(Self { pipeline, arguments, schedule, is_resident, capacity })
    }

    pub(crate) fn schedule(&self) -> ScheduleChoice {
        self.schedule
    }

    pub(crate) fn is_resident(&self, port: usize) -> bool {
        self.is_resident[port]
    }

    pub(crate) fn capacity(&self) -> &[Option<i32>] {
        &self.capacity
    }

    /// Whether a plan for a capacity could serve both.
    pub(crate) fn differs_only_in_sizes(&self, other: &Binding) -> bool {
        let resized = Arguments { sizes: other.arguments.sizes.clone(), params: self.arguments.params.clone() };
        self.pipeline.is_same_as(&other.pipeline)
            && self.schedule == other.schedule
            && self.pipeline.static_params().share_a_plan(&resized, &other.arguments)
    }

    /// Compiles for all sizes in these ranges.
    pub(crate) fn compile_for_capacity(&self, sizes: &[Interval], target: Limits) -> Result<CapacityPlan, Diagnostic> {
        target.check_types(self.pipeline.ir())?;
        let options = Options { target, schedule: self.schedule };
        capacity::compile(self.pipeline.ir(), sizes, &self.arguments.params, &options)
    }

    /// The same, with host arrays in place of its buffers.
    pub(crate) fn without_buffers(&self) -> Self {
        Self { is_resident: vec![false; self.is_resident.len()], ..self.clone() }
    }

    /// Partitions the run if it is too large for the target.
    pub(crate) fn compile(&self, target: Limits) -> Result<Compiled, Diagnostic> {
        target.check_types(self.pipeline.ir())?;
        let options = Options { target, schedule: self.schedule };
        let mut compiled =
            partition::compile(self.pipeline.ir(), &self.arguments, &options, |port| self.is_resident[port])?;
        compiled.warnings.extend(self.pipeline.new_warnings());
        Ok(compiled)
    }

    /// For the reference, which ignores schedules: the errors and warnings that a written one has on the target, but
    /// for the size of buffers.
    pub(crate) fn check_schedule(&self, target: Limits) -> Result<Vec<Diagnostic>, Diagnostic> {
        let (ir, schedule) = (self.pipeline.ir(), self.schedule);
        let mut warnings: Vec<Diagnostic> = self.pipeline.new_warnings().collect();
        if ir.schedule.is_some() && schedule == ScheduleChoice::File {
            let target = target.without_quirks().with_watchdog(Watchdog::NONE).with_f64();
            warnings.extend(partition::check(ir, &self.arguments, &Options { target, schedule })?);
        }
        Ok(warnings)
    }
}
