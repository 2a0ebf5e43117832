//! A pipeline that runs for each frame, from buffers to buffers.

use std::sync::Arc;

use pollster::block_on;
use tintype_runtime::{Array, Buffer, Call, Device, Diagnostic, Error, Outcome, Pipeline, Runner};

use crate::failure::Failure;
use crate::process::interrupt;

/// Where the stages run.
#[derive(Clone)]
pub struct Engine {
    pub device: Device,
    /// For a memory budget with no room for whole frames. Arrays can go through the device in tiles, and buffers can't.
    pub keeps_frames_on_host: bool,
}

pub struct Stage {
    pub pipeline: Pipeline,
    runner: Runner,
    keeps_frames_on_host: bool,
}

impl Stage {
    pub fn new(engine: &Engine, pipeline: Pipeline) -> Self {
        Self { pipeline, runner: Runner::new(&engine.device), keeps_frames_on_host: engine.keeps_frames_on_host }
    }

    /// Each buffer is for the port in its place. An input with none has its default.
    pub fn run(&mut self, mut call: Call, inputs: &[Option<&Buffer>], outputs: &[Buffer]) -> Result<Outcome, Error> {
        call = call.stop_when(&interrupt::is_superseded);
        let inputs =
            self.pipeline.inputs().iter().zip(inputs).filter_map(|(port, buffer)| Some((&port.name, (*buffer)?)));
        if !self.keeps_frames_on_host {
            call = inputs.fold(call, |call, (name, buffer)| call.input_buffer(name, buffer));
            let outputs = self.pipeline.outputs().iter().zip(outputs);
            call = outputs.fold(call, |call, (port, buffer)| call.output_buffer(&port.name, buffer));
            return block_on(self.runner.run(&self.pipeline, &call));
        }
        let arrays = inputs.map(|(name, buffer)| Ok((name, block_on(buffer.read())?)));
        let arrays = arrays.collect::<Result<Vec<_>, Error>>()?;
        let call = arrays.iter().fold(call, |call, (name, array)| call.input(name, array));
        let mut outcome = block_on(self.runner.run(&self.pipeline, &call))?;
        outcome.outputs.drain(..).zip(outputs).try_for_each(|(array, buffer)| buffer.write(array))?;
        // The other stages have the same budget.
        self.runner.free_memory();
        Ok(outcome)
    }
}

/// A stage that converts colours, from text that [`convert`](crate::video::convert) wrote.
pub struct Conversion(Stage);

impl Conversion {
    pub fn new(engine: &Engine, text: &str) -> Result<Self, Failure> {
        Ok(Self(Stage::new(engine, Pipeline::parse(text).map_err(without_places)?)))
    }

    pub fn run(&mut self, inputs: &[&Buffer], outputs: &[Buffer]) -> Result<(), Failure> {
        let inputs: Vec<_> = inputs.iter().copied().map(Some).collect();
        self.0.run(Call::new(), &inputs, outputs).map(drop).map_err(without_places)
    }
}

/// The user never sees the text that these point into.
fn without_places(error: Error) -> Failure {
    let plain =
        |it: Diagnostic| Diagnostic::new(it.kind, None, format!("can't convert the video's colours: {}", it.message));
    error.diagnostics.into_iter().map(plain).collect::<Vec<_>>().into()
}

/// Gives `buffer` new contents, and returns its old ones for reuse.
pub fn exchange(buffer: &Buffer, contents: Array) -> Result<Array, Error> {
    let old = block_on(buffer.read())?;
    buffer.write(contents)?;
    Ok(Arc::unwrap_or_clone(old))
}
