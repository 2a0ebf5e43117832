//! A run that succeeded, with all that it takes to repeat it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tintype_runtime::compiler::handoff::Kernels;
use tintype_runtime::compiler::ir::{Arguments, Func, OutputGroup};
use tintype_runtime::files::{self, Table};
use tintype_runtime::link::Link;
use tintype_runtime::{Buffer, Call, Device, Error, FrameState, ParamValue, Pipeline};

use super::appearance::InputFile;
use super::plans::Need;
use super::readback;
use super::source::InputSource;
use crate::worker::{Constants, Probe, Sources, Subject, Workload};

/// One frame's inputs and outputs. No later run overwrites its buffers while it is held.
#[derive(Clone)]
pub struct Run {
    /// Changes with the text, the inputs, the sliders and the device, but not from frame to frame of an animation.
    pub setup_id: u64,
    /// The revision of the text.
    pub revision: u64,
    /// The texts that the pipeline's spans point into.
    pub source: Sources,
    /// The document that it is of, with that document's link and files at the time.
    pub document_id: u64,
    pub link: Link,
    pub own_files: BTreeMap<String, InputSource>,
    /// Its [interface](tintype_runtime::compiler::ir::Interface) alone, which binds calls but can't be planned. A
    /// [worker](crate::worker) answers for the rest.
    pub pipeline: Pipeline,
    pub(crate) constants: Arc<Constants>,
    /// Whether its outputs came from a plan that stood in for the exact one.
    pub is_provisional: bool,
    /// `None` on the CPU.
    pub(crate) kernels: Option<Kernels>,
    pub device: Device,
    pub arguments: Arguments,
    /// The inputs that don't use their defaults.
    pub inputs: Vec<(String, Buffer)>,
    /// The metadata of each input. At most one still has left-out alpha.
    pub files: Arc<[InputFile]>,
    /// The params that the user has set.
    pub params: Vec<(String, ParamValue)>,
    pub frame_state: FrameState,
    /// In the order of the pipeline's outputs.
    pub outputs: Arc<[Buffer]>,
    pub(crate) fed_from: Option<PreviousFrame>,
    /// Keeps a video's later frames from overwriting its inputs.
    pub(crate) _frames: Vec<Arc<Buffer>>,
}

/// The outputs of the frame before.
#[derive(Clone)]
pub(crate) struct PreviousFrame {
    pipeline: Pipeline,
    outputs: Arc<[Buffer]>,
}

impl Run {
    /// A call with its inputs and params, and no output buffers.
    pub fn call(&self) -> Call<'static> {
        let call = self.inputs.iter().fold(Call::new(), |call, (name, buffer)| call.input_buffer(name, buffer));
        let call = self.params.iter().fold(call, |call, (name, value)| call.param(name, *value));
        call.at(&self.pipeline, &self.frame_state)
    }

    /// What to ask a worker about, for this run's exact plan.
    pub fn subject(&self) -> Subject {
        let inputs = self.pipeline.inputs().iter().map(|input| self.input(&input.name).is_some());
        let is_resident = inputs.chain(self.pipeline.outputs().iter().map(|_| true)).collect();
        let (source, arguments, limits) = (self.source.clone(), self.arguments.clone(), self.device.limits());
        Subject { source, arguments, is_resident, limits, probe: None }
    }

    pub(crate) fn need(&self, probe: Option<Probe>) -> Need {
        Need { subject: Subject { probe, ..self.subject() }, constants: self.constants.clone() }
    }

    /// What to send to a worker that is to repeat it on the CPU.
    pub(crate) async fn workload(&self) -> Result<Workload, Error> {
        let mut inputs = Vec::new();
        for (name, buffer) in &self.inputs {
            inputs.push((name.clone(), buffer.read().await?));
        }
        Ok(Workload { subject: self.subject(), inputs })
    }

    pub fn input(&self, name: &str) -> Option<&Buffer> {
        self.inputs.iter().find(|(other, _)| other == name).map(|(_, buffer)| buffer)
    }

    /// The `output` statement that the output at `index` is part of, if that declares a table.
    pub(crate) fn table_of(&self, index: usize) -> Option<OutputGroup> {
        let mut tables = self.pipeline.ir().output_groups().into_iter().filter(|group| group.is_table);
        tables.find(|group| group.columns.contains(&index))
    }

    pub(crate) async fn read_table(&self, group: &OutputGroup) -> Result<Table, Error> {
        let mut arrays = Vec::new();
        for index in group.columns.clone().chain(group.rows) {
            arrays.push(readback::read(&self.device, &self.outputs[index]).await?);
        }
        // The count of rows comes straight after the columns.
        Ok(Table::of(self.pipeline.ir(), group, &|index| arrays[index - group.columns.start].clone()))
    }

    pub(crate) fn file(&self, input: &str) -> Option<&InputFile> {
        self.pipeline.inputs().iter().position(|port| port.name == input).map(|index| &self.files[index])
    }

    /// The first input that is an image: the "before" of a comparison.
    pub(crate) fn original(&self) -> Option<(&Func, &Buffer)> {
        let ir = self.pipeline.ir();
        let mut inputs = self.pipeline.inputs().iter().zip(ir.inputs());
        let (port, (id, _)) = inputs.find(|(port, _)| files::takes_any_image(port))?;
        Some((&ir.funcs[id], self.input(&port.name)?))
    }

    /// Makes this the frame that comes `elapsed` seconds after `last`, or with `None`, the same frame again.
    ///
    /// This is how a simulation survives an edit. If the state no longer fits the inputs, this stays frame 0.
    pub(crate) fn continue_from(&mut self, last: &Run, elapsed: Option<f64>) {
        let (previous, frame, seconds) = match elapsed {
            Some(elapsed) => {
                let previous = PreviousFrame { pipeline: last.pipeline.clone(), outputs: last.outputs.clone() };
                (Some(previous), last.frame_state.frame.saturating_add(1), last.frame_state.seconds + elapsed)
            }
            None => (last.fed_from.clone(), last.frame_state.frame, last.frame_state.seconds),
        };
        let Some((previous, state)) =
            previous.and_then(|previous| self.state(&previous).map(|state| (previous, state)))
        else {
            return;
        };
        self.inputs.retain(|(name, _)| state.iter().all(|(fed, _)| fed != name));
        self.inputs.extend(state);
        (self.frame_state.frame, self.frame_state.seconds, self.fed_from) = (frame, seconds, Some(previous));
    }

    /// The buffer that each fed-back input takes from `previous`, if all of their types and extents match.
    fn state(&self, previous: &PreviousFrame) -> Option<Vec<(String, Buffer)>> {
        let [extents, _] = self.pipeline.extents(&self.call()).ok()?;
        let inputs = self.pipeline.inputs().iter().zip(extents);
        let fed = inputs.filter_map(|(input, extents)| Some((input, extents, &self.pipeline.outputs()[input.fed_by?])));
        let state = fed.map(|(input, extents, output)| {
            let index = previous.pipeline.outputs().iter().position(|port| port.name == output.name)?;
            let buffer = &previous.outputs[index];
            (buffer.ty() == input.ty && buffer.extents() == extents).then(|| (input.name.clone(), buffer.clone()))
        });
        state.collect()
    }
}
