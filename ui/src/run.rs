//! A run that succeeded, with all that it takes to repeat it.

use std::sync::Arc;

use tintype_compiler::ir::Arguments;
use tintype_runtime::{Buffer, Call, Device, ParamValue, Pipeline};

/// Nothing overwrites its buffers while it is held.
pub struct Run {
    /// Changes with the text, the inputs, the sliders and the device, but not from frame to frame of an animation.
    pub setup: u64,
    /// The edit of the text that it is for.
    pub revision: u64,
    /// The text that the pipeline's spans point into.
    pub source: Arc<str>,
    pub pipeline: Pipeline,
    pub device: Device,
    pub arguments: Arguments,
    /// Those that don't use their defaults.
    pub inputs: Vec<(String, Buffer)>,
    pub params: Vec<(String, ParamValue)>,
    /// In the order of the pipeline's outputs.
    pub outputs: Arc<[Buffer]>,
}

impl Run {
    /// Its inputs and params, with no buffers for the outputs.
    pub fn call(&self) -> Call<'static> {
        let call = self.inputs.iter().fold(Call::new(), |call, (name, buffer)| call.input_buffer(name, buffer));
        self.params.iter().fold(call, |call, (name, value)| call.param(name, *value))
    }
}
