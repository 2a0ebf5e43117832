//! A pipeline that is compiled and not run: its schedule, its graph and its generated code.

mod kernel_source;

use tintype_codegen::Listing;
use tintype_compiler::compile::Compiled;
use tintype_compiler::explain;
use tintype_plan::Verified;

use crate::graph::Graph;
use crate::outcome::check_messages;
use crate::{Binding, Call, Context, Diagnostic, Error, Limits, Pipeline, Prints, Target};

pub use kernel_source::KernelSource;

/// A pipeline compiled for one call's sizes and params.
pub struct Planned {
    compiled: Compiled,
    pipeline: Pipeline,
}

/// The limits that `tintype emit` plans code in this language for, when it is given no device.
pub fn typical_limits(target: Target) -> Limits {
    match target {
        Target::Cuda => Limits::CUDA,
        // A module is for any browser, and asks for larger buffers only if it needs them.
        Target::Js => {
            Limits::WEBGPU.with_binding_bytes(Limits::DESKTOP.limits.binding_bytes).with_memory_bytes(u64::MAX)
        }
        _ => Limits::DESKTOP,
    }
}

impl Pipeline {
    /// Compiles for a device with these limits. Inputs need no data if `call` gives their sizes.
    pub fn plan(&self, call: &Call<'_>, limits: Limits) -> Result<Planned, Error> {
        Planned::new(&self.bind(call)?, limits, call.context_or_none())
    }

    /// The algorithm as a Halide Python program with no schedule, and with estimates for Halide's autoschedulers.
    pub fn to_halide(&self, call: &Call<'_>) -> Result<String, Error> {
        let binding = call.bind(self)?.binding;
        Ok(tintype_halide::algorithm(binding.pipeline().ir(), binding.arguments())?)
    }
}

impl Binding {
    /// Compiles for a device with these limits, in tiles if need be.
    pub fn plan(&self, limits: Limits) -> Result<Planned, Error> {
        Planned::new(self, limits, Context::none())
    }
}

impl Planned {
    fn new(binding: &Binding, limits: Limits, context: &Context) -> Result<Self, Error> {
        let pipeline = binding.pipeline().clone();
        Ok(Self { compiled: binding.compile(limits).map_err(|error| pipeline.report(context, error))?, pipeline })
    }

    /// The warnings beyond [`Pipeline::warnings`].
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.compiled.warnings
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
        self.compiled.schedule()
    }

    /// The loop nest, as text.
    pub fn loops(&self) -> String {
        explain::loops_text(&self.compiled)
    }

    /// The code of all the kernels: UTF-8 text, except for SPIR-V.
    pub fn source(&self, target: Target) -> Result<Vec<u8>, Error> {
        Ok(match target {
            Target::Halide => self.listing(target)?.text.into(),
            _ => tintype_codegen::source(&self.compiled.plan, target)?,
        })
    }

    /// The code as text, with the span in the pipeline that each line comes from. SPIR-V is disassembled.
    pub fn listing(&self, target: Target) -> Result<Listing, Error> {
        Ok(match target {
            Target::Halide => tintype_halide::scheduled(self.pipeline.ir(), &self.compiled)?,
            _ => tintype_codegen::listing(self.ir(), target)?,
        })
    }

    /// The plan as bytes, for a [`LoadedPlan`](crate::LoadedPlan) of the same version of Tintype.
    pub fn save(&self) -> Vec<u8> {
        self.ir().save()
    }

    /// Decodes the log buffer of a run that the caller made itself: its prints, or its failed `require`.
    ///
    /// `words` must hold the log's header, the failure's record, and the records of all the prints that were kept.
    pub fn read_log(&self, words: &[u32]) -> Result<Prints, Error> {
        let Some(log) = &self.ir().log else { return Ok(Prints::default()) };
        let needed = log.words_for(log.kept_prints(words));
        if (words.len() as u64) < needed {
            let message = format!("the log takes {needed} words, but {} were given", words.len());
            return Err(self.pipeline.report(Context::none(), Diagnostic::argument(None, message)));
        }
        self.pipeline.deliver_prints(Context::none(), check_messages(log.decode(words), &[]))
    }

    /// The plan with its schedule, for [`explain`].
    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// The buffers, kernels and steps, for [tools](crate::compiler) and for hosts that run the plan themselves.
    pub fn ir(&self) -> &Verified {
        &self.compiled.plan
    }
}
