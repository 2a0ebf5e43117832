//! A parsed pipeline, and what can be learnt from it without a device.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use tintype_compiler::compile::{self, Compiled, Options};
use tintype_compiler::explain;
use tintype_compiler::partition;
use tintype_ir::Arguments;
use tintype_ir::bounds::StaticParams;
use tintype_ir::{arguments, evaluate};
use tintype_plan::{Verified, Watchdog};

use crate::call::Bound;
use crate::context::Handlers;
use crate::graph::Graph;
use crate::{
    Call, Context, Diagnostic, Error, Limits, Outcome, ParamValue, Port, Prints, ScheduleChoice, Target, names,
};

/// A pipeline whose text has no errors. It holds for any sizes, params and device, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Pipeline(Arc<Parsed>, Handlers);

#[derive(Clone, Debug)]
struct Parsed {
    ir: tintype_ir::Pipeline,
    warnings: Vec<Diagnostic>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    shaping: OnceLock<StaticParams>,
}

/// A pipeline compiled for one call's sizes and params.
pub struct Planned(Compiled, Pipeline);

impl Pipeline {
    pub fn parse(source: &str) -> Result<Self, Error> {
        let tintype_syntax::Parsed { pipeline, diagnostics } = tintype_syntax::parse(source);
        let Some(ir) = pipeline else { return Err(Error { diagnostics, prints: Prints::default() }) };
        Ok(Self::new(ir, diagnostics))
    }

    /// For tools that work with the compiler itself. The IR must keep the rules that the front end does.
    #[doc(hidden)]
    pub fn from_ir(ir: tintype_ir::Pipeline) -> Self {
        Self::new(ir, vec![])
    }

    fn new(ir: tintype_ir::Pipeline, warnings: Vec<Diagnostic>) -> Self {
        let (inputs, outputs) = (ir.input_ports(), ir.output_ports());
        Self(Arc::new(Parsed { ir, warnings, inputs, outputs, shaping: OnceLock::new() }), Handlers::default())
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }

    pub fn inputs(&self) -> &[Port] {
        &self.0.inputs
    }

    pub fn outputs(&self) -> &[Port] {
        &self.0.outputs
    }

    pub fn params(&self) -> &[tintype_ir::Param] {
        self.0.ir.params.as_raw_slice()
    }

    /// The names that the inputs' extents bind.
    pub fn sizes(&self) -> &[tintype_ir::Size] {
        self.0.ir.sizes.as_raw_slice()
    }

    /// The Func IR, for tools that work with the compiler itself.
    #[doc(hidden)]
    pub fn ir(&self) -> &tintype_ir::Pipeline {
        &self.0.ir
    }

    /// The written schedule's faults that can be found without sizes.
    pub fn check_schedule(&self) -> Vec<Diagnostic> {
        compile::check(self.ir())
    }

    /// Whether a call could give the param this value.
    pub fn check_param(&self, name: &str, value: ParamValue) -> Result<(), Error> {
        let given = arguments::NamedArguments { params: vec![(name.to_owned(), value)], ..Default::default() };
        Ok(arguments::bind_params(self.ir(), &given).map(drop)?)
    }

    /// The extents of the inputs, and those of the outputs, for `call`. Sizes may stand for data.
    pub fn extents(&self, call: &Call<'_>) -> Result<[Vec<Vec<usize>>; 2], Error> {
        let ir = self.ir();
        let arguments = call.bind(ir)?.arguments;
        let inputs = ir.inputs().map(|(_, input)| evaluate::extents(ir, &arguments, &input.extents));
        let outputs = ir.outputs.iter().map(|output| evaluate::extents(ir, &arguments, &output.extents));
        Ok([inputs.collect::<Result<_, _>>()?, outputs.collect::<Result<_, _>>()?])
    }

    /// Compiles for a device with these limits. Inputs need no data if `call` gives their sizes.
    pub fn plan(&self, call: &Call<'_>, limits: Limits) -> Result<Planned, Error> {
        let compile =
            |bound: Bound| self.compile(&bound.arguments, call.schedule, limits, |port| bound.buffers[port].is_some());
        let compiled = call.bind(self.ir()).and_then(compile);
        let compiled = compiled.map_err(|error| self.fail(call.context_or(Context::none()), error))?;
        Ok(Planned(compiled, self.clone()))
    }

    /// Sets the print handler for the calls whose [`Context`] has none. It gets the context's data, if that is a `T`.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU32, Ordering};
    /// use tintype_runtime::{Call, Context, Device, LimitsChoice, Pipeline, Wait};
    ///
    /// let mut pipeline = Pipeline::parse("f(x) = print(x)\noutput f[3]")?;
    /// pipeline.on_print(|count: Option<&AtomicU32>, _line| _ = count.map(|count| count.fetch_add(1, Ordering::Relaxed)));
    ///
    /// let context = Context::new(AtomicU32::new(0));
    /// Device::reference(LimitsChoice::Device).run(&pipeline, &Call::new().context(&context)).wait()?;
    /// assert_eq!(context.data().load(Ordering::Relaxed), 3);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub fn on_print<T: Any>(&mut self, handler: impl Fn(Option<&T>, &str) + Send + Sync + 'static) -> &mut Self {
        self.1.on_print(handler);
        self
    }

    /// Sets the error handler, as [`on_print`](Self::on_print) does the print handler. Errors are still returned.
    pub fn on_error<T: Any>(&mut self, handler: impl Fn(Option<&T>, &Error) + Send + Sync + 'static) -> &mut Self {
        self.1.on_error(handler);
        self
    }

    /// Goes back to the default handlers.
    pub fn clear_handlers(&mut self) {
        self.1 = Handlers::default();
    }

    /// The debug name of a Func or an input: its label, or else its own name. `None` if there is no such Func.
    pub fn label(&self, func: &str) -> Option<&str> {
        self.ir().funcs.iter().find(|other| other.name == func).map(tintype_ir::Func::debug_name)
    }

    /// Names the kernels and the buffer of a Func or an input, as `label` does in text.
    ///
    /// ```
    /// use tintype_runtime::{Call, Limits, Pipeline, name_of};
    ///
    /// struct Ramp<T>(T);
    /// let mut pipeline = Pipeline::parse("f(x) = x\noutput f[100]")?;
    /// pipeline.set_label("f", name_of::<Ramp<u8>>())?;
    /// assert_eq!(pipeline.plan(&Call::new(), Limits::WEBGPU)?.kernel_names(), ["Ramp<...>"]);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub fn set_label(&mut self, func: &str, label: impl Into<String>) -> Result<(), Error> {
        let found = self.ir().funcs.iter_enumerated().find(|(_, other)| other.name == func).map(|(id, _)| id);
        let id = found.ok_or_else(|| Diagnostic::error(None, format!("the pipeline has no Func called `{func}`")))?;
        Arc::make_mut(&mut self.0).ir.funcs[id].label = Some(label.into());
        Ok(())
    }

    /// Hands a run's prints and error to their handlers.
    pub(crate) fn deliver(&self, context: &Context, result: Result<Outcome, Error>) -> Result<Outcome, Error> {
        let mut outcome = result.map_err(|error| self.fail(context, error))?;
        context.print(&self.1, &mut outcome.prints);
        Ok(outcome)
    }

    /// Hands an error to its handler, and gives it back to be returned.
    pub(crate) fn fail(&self, context: &Context, error: impl Into<Error>) -> Error {
        let mut error = error.into();
        error.diagnostics.iter_mut().for_each(|diagnostic| names::mention_label(self.ir(), diagnostic));
        context.fail_with(&self.1, error)
    }

    /// `is_resident` is asked whether each input, and then each output, is a caller's buffer.
    pub(crate) fn compile(
        &self,
        arguments: &Arguments,
        schedule: ScheduleChoice,
        limits: Limits,
        is_resident: impl Fn(usize) -> bool,
    ) -> Result<Compiled, Diagnostic> {
        partition::compile(self.ir(), arguments, &Options { target: limits, schedule }, is_resident)
    }

    /// Refuses a written schedule as a device with these limits would, bar the size of buffers, or gives its warnings.
    pub(crate) fn judge_schedule(
        &self,
        arguments: &Arguments,
        schedule: ScheduleChoice,
        limits: Limits,
    ) -> Result<Vec<Diagnostic>, Diagnostic> {
        if self.ir().schedule.is_none() || schedule != ScheduleChoice::File {
            return Ok(vec![]);
        }
        let limits = limits.with_binding_bytes(u64::MAX).without_quirks().with_watchdog(Watchdog::NONE);
        Ok(compile::compile(self.ir(), arguments, &Options { target: limits, schedule })?.warnings)
    }

    /// Whether they differ only in params that kernels read as they run.
    #[doc(hidden)]
    pub fn shares_a_plan(&self, first: &Arguments, second: &Arguments) -> bool {
        self.0.shaping.get_or_init(|| StaticParams::of(self.ir())).share_a_plan(first, second)
    }

    pub(crate) fn is(&self, other: &Pipeline) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl AsRef<tintype_ir::Pipeline> for Pipeline {
    fn as_ref(&self) -> &tintype_ir::Pipeline {
        self.ir()
    }
}

impl Planned {
    /// The warnings beyond [`Pipeline::warnings`].
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }

    /// The debug name of each kernel, in the order in which they run.
    pub fn kernel_names(&self) -> Vec<&str> {
        self.ir().kernels.iter().map(|kernel| kernel.name.as_str()).collect()
    }

    /// The debug name of each buffer: the inputs, the outputs, then the rest.
    pub fn buffer_names(&self) -> Vec<&str> {
        self.ir().buffers.iter().map(|buffer| buffer.name.as_str()).collect()
    }

    /// The kernels, the buffers with their sizes, and their dependencies, in Graphviz's language.
    pub fn graph(&self) -> String {
        let mut graph = Graph::default();
        graph.plan(self.ir(), |_| None);
        graph.finish()
    }

    /// The schedule in force, as a `schedule { ... }` block that gives the same plan when it is pasted.
    pub fn schedule(&self) -> String {
        self.0.schedule()
    }

    /// The loop nest, as text.
    pub fn loops(&self) -> String {
        explain::loops_text(&self.0)
    }

    /// The code of all the kernels: UTF-8 text, except for SPIR-V.
    pub fn source(&self, target: Target) -> Result<Vec<u8>, Error> {
        Ok(match target {
            Target::Cuda if self.0.plan.is_streamed() => {
                let error = Diagnostic::error(None, "a generated program can't stream its inputs and outputs");
                return Err(error.hint("raise the memory budget, or use smaller sizes").into());
            }
            Target::Js => tintype_codegen::js::module(&self.0.plan)?.into(),
            Target::Cuda | Target::Halide => self.listing(target)?.text.into(),
            _ => tintype_codegen::source(&self.0.plan, target)?,
        })
    }

    /// The code as text, with the place in the pipeline that each line comes from. SPIR-V is disassembled.
    #[doc(hidden)]
    pub fn listing(&self, target: Target) -> Result<tintype_codegen::Listing, Error> {
        Ok(match target {
            Target::Cuda => tintype_codegen::cuda::listing(&self.0.plan),
            Target::Js => tintype_codegen::origins::around_wgsl(tintype_codegen::js::module(&self.0.plan)?, self.ir())?,
            Target::Halide => tintype_halide::scheduled(self.1.ir(), &self.0)?,
            _ => tintype_codegen::listing(self.ir(), target)?,
        })
    }

    /// The plan with its schedule, for the compiler's `explain`.
    #[doc(hidden)]
    pub fn compiled(&self) -> &Compiled {
        &self.0
    }

    /// The buffers, kernels and steps, for tools that work with the compiler itself.
    #[doc(hidden)]
    pub fn ir(&self) -> &Verified {
        &self.0.plan
    }
}
