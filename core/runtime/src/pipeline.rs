//! A parsed pipeline, and what can be learnt from it without a device.

use std::sync::Arc;

use tintype_compiler::compile::{self, Compiled, Options};
use tintype_compiler::ir::{self, Arguments};
use tintype_compiler::plan::Verified;
use tintype_compiler::{emit, front};

use crate::{Call, Diagnostic, Error, Limits, Port, Prints, ScheduleChoice, Target, interface};

/// A pipeline whose text has no errors. It holds for any sizes, params and device, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Pipeline(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    ir: ir::Pipeline,
    warnings: Vec<Diagnostic>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

/// A pipeline compiled for one call's sizes and params.
pub struct Planned(Compiled);

impl Pipeline {
    pub fn parse(source: &str) -> Result<Self, Error> {
        let front::Parsed { pipeline, diagnostics } = front::parse(source);
        let Some(ir) = pipeline else { return Err(Error { diagnostics, prints: Prints::default() }) };
        let (inputs, outputs) = (interface::inputs(&ir), interface::outputs(&ir));
        Ok(Self(Arc::new(Parsed { ir, warnings: diagnostics, inputs, outputs })))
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

    pub fn params(&self) -> &[ir::Param] {
        self.0.ir.params.items()
    }

    /// The names that the inputs' extents bind.
    pub fn sizes(&self) -> &[ir::Size] {
        self.0.ir.sizes.items()
    }

    /// The Func IR, for tools that work with the compiler itself.
    pub fn ir(&self) -> &ir::Pipeline {
        &self.0.ir
    }

    /// The written schedule's faults that can be found without sizes.
    pub fn check_schedule(&self) -> Vec<Diagnostic> {
        compile::check(self.ir())
    }

    /// Compiles for a device with these limits. Inputs need no data if `call` gives their sizes.
    pub fn plan(&self, call: &Call<'_>, limits: Limits) -> Result<Planned, Error> {
        let bound = call.bind(self.ir())?;
        Ok(Planned(self.compile(&bound.arguments, call.schedule, limits)?))
    }

    pub(crate) fn compile(
        &self,
        arguments: &Arguments,
        schedule: ScheduleChoice,
        limits: Limits,
    ) -> Result<Compiled, Diagnostic> {
        compile::compile(self.ir(), arguments, &Options { limits, schedule })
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
        Ok(self.compile(arguments, schedule, Limits { binding_bytes: u64::MAX, ..limits })?.warnings)
    }

    pub(crate) fn is(&self, other: &Pipeline) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Planned {
    /// The warnings beyond [`Pipeline::warnings`].
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }

    /// The loop nest, as text.
    pub fn loops(&self) -> &str {
        &self.0.loops
    }

    /// The code of all the kernels: UTF-8 text, except for SPIR-V.
    pub fn source(&self, target: Target) -> Result<Vec<u8>, Error> {
        Ok(emit::source(&self.0.plan, target)?)
    }

    /// The buffers, kernels and steps, for tools that work with the compiler itself.
    pub fn ir(&self) -> &Verified {
        &self.0.plan
    }
}
