//! Runs the pipeline once, from a request to a [`Picture`]. It runs as a job between frames, and knows nothing of the
//! model or the panels.

mod appearance;
mod buffers;
mod cpu;
mod devices;
mod drawing;
mod execute;
mod inputs;
mod picture;
mod plans;
mod probe;
pub(crate) mod readback;
mod request;
mod run;
mod source;
mod specialize;
mod video;

use std::sync::Arc;

use tintype_runtime::compiler::handoff::KernelRunner;
use tintype_runtime::compiler::ir::Arguments;
use tintype_runtime::{Buffer, FrameState, Type};

use crate::platform::Platform;
use crate::worker::{Probe, Sources};
pub(crate) use appearance::inherited;
pub use appearance::{Appearance, InputFile};
use buffers::{BufferPool, check_size};
pub(crate) use devices::Devices;
use drawing::Drawing;
use execute::{Choice, Failure, Messages};
use inputs::InputCache;
pub use picture::{Axes, Picture, Pixels, Plane, Slice};
pub(crate) use picture::{MAX_CHANNELS, stride};
pub(crate) use plans::{Need, Plan, Plans};
use probe::Prober;
pub(crate) use request::{MissingPlan, RunKind, RunReport, RunRequest};
pub use run::Run;
pub use source::InputSource;
use specialize::Specializer;
pub(crate) use video::VideoFrame;

pub(crate) struct Engine {
    devices: Devices,
    /// It compiles none itself. A run that lacks one says so in its report.
    pub plans: Plans,
    runner: KernelRunner,
    inputs: InputCache,
    outputs: BufferPool,
    prober: Prober,
    specializer: Specializer,
    last: Option<Frame>,
    pictures: u64,
}

struct Frame {
    run: Arc<Run>,
    messages: Messages,
    drawing: Drawing,
    alpha_source: Option<usize>,
}

impl Engine {
    pub fn new(devices: Devices) -> Self {
        let (plans, runner, prober, inputs, outputs, specializer) = Default::default();
        Self { devices, plans, runner, inputs, outputs, prober, specializer, last: None, pictures: 0 }
    }

    pub async fn run(&mut self, platform: &dyn Platform, request: &RunRequest) -> RunReport {
        let mut report = RunReport { revision: request.revision, ..RunReport::default() };
        match self.try_run(platform, request, &mut report).await {
            Ok(()) => {}
            Err(Failure::TooSlow(estimate)) => report.over_limit = Some(estimate),
            Err(Failure::Missing(missing)) => report.missing = Some(*missing),
            Err(Failure::Error(error)) => {
                report.diagnostics.splice(..0, error.diagnostics);
                report.prints = if report.run.is_some() { report.prints } else { error.prints };
            }
        }
        report
    }

    async fn try_run(
        &mut self,
        platform: &dyn Platform,
        request: &RunRequest,
        report: &mut RunReport,
    ) -> Result<(), Failure> {
        let is_current = |last: &mut Frame| {
            request.kind == RunKind::Picture
                && last.run.setup_id == request.setup_id
                && last.alpha_source == alpha_source(&self.inputs, &last.run, request)
        };
        let frame = match self.last.take_if(is_current) {
            Some(frame) => frame,
            None => self.compute(platform, request).await?,
        };
        let Frame { run, messages, .. } = self.last.insert(frame);
        let run = run.clone();
        (report.run, report.prints) = (Some(run.clone()), messages.prints.clone());
        report.diagnostics = messages.warnings.clone();
        (report.needs, report.is_provisional) = (vec![run.need(None)], run.is_provisional);
        report.picture = Some(Arc::new(self.picture(platform, run, request, report).await?));
        Ok(())
    }

    async fn compute(&mut self, platform: &dyn Platform, request: &RunRequest) -> Result<Frame, Failure> {
        let RunRequest { pipeline, link, .. } = request;
        let device = self.devices.run.clone();
        let data = self.inputs.load(platform, request).await?;
        if request.kind == RunKind::FirstFrame
            || (data.is_new && pipeline.inputs().iter().any(|it| it.fed_by.is_some()))
        {
            self.last = None;
        }
        let mut run = Run {
            setup_id: request.setup_id,
            revision: request.revision,
            source: Sources::of(link),
            document_id: request.document_id,
            link: link.clone(),
            own_files: request.own_files.clone(),
            pipeline: pipeline.clone(),
            constants: request.constants.clone(),
            is_provisional: false,
            kernels: None,
            device,
            arguments: Arguments::default(),
            inputs: data.buffers,
            files: Arc::new([]),
            params: link.params.clone().into_iter().collect(),
            frame_state: request.pointer,
            outputs: Arc::new([]),
            fed_from: None,
            _frames: data.frames,
        };
        let mut drawing = Drawing::default();
        if let Some(last) = &self.last {
            // A drawing fits only the setup that it was made with. To keep it through a change, advance a frame, which
            // makes it part of the state.
            let advances =
                request.kind == RunKind::NextFrame || (last.run.setup_id != run.setup_id && !last.drawing.is_empty());
            run.continue_from(&last.run, advances.then_some(request.elapsed));
            if !advances {
                drawing = last.drawing.clone();
            }
        }
        self.specializer.apply(platform, &mut run).await?;
        let pipeline = &run.pipeline.clone();
        let binding = pipeline.bind(&run.call())?;
        let [_, output_extents] = binding.extents()?;
        run.arguments = binding.arguments().clone();
        let mut shapes = Vec::new();
        for (port, extents) in pipeline.outputs().iter().zip(output_extents) {
            check_size(&port.name, port.span, &extents)?;
            shapes.push((port.ty, extents));
        }
        let choice = Choice::new(&self.plans, run.need(None), request.time_limit)?;
        (run.is_provisional, run.kernels) = (!choice.plan.is_exact(), choice.plan.kernels.clone());
        run.outputs = self.outputs.take(&self.devices, &shapes).await?;
        let alpha_source = alpha_source(&self.inputs, &run, request);
        self.inputs.resolve_alpha(&mut run, alpha_source);

        let messages = choice.run(platform, &mut self.runner, (&run, pipeline), &run.outputs).await?;
        for &position in &request.stroke {
            let at = |is_down| FrameState { pointer: Some(position), is_down, ..run.frame_state };
            let released = self.run_again(platform, &choice, &run, &shapes, at(false)).await?;
            drawing.add(&released, &self.run_again(platform, &choice, &run, &shapes, at(true)).await?).await?;
        }
        if !drawing.is_empty() {
            run.outputs = drawing.over(&run.outputs).await?;
        }
        Ok(Frame { run: Arc::new(run), messages, drawing, alpha_source })
    }

    /// Recomputes the frame's outputs with the pointer elsewhere.
    async fn run_again(
        &mut self,
        platform: &dyn Platform,
        choice: &Choice,
        run: &Run,
        shapes: &[(Type, Vec<usize>)],
        frame_state: FrameState,
    ) -> Result<Arc<[Buffer]>, Failure> {
        let mut run = Run { outputs: self.outputs.take(&self.devices, shapes).await?, frame_state, ..run.clone() };
        run.arguments = run.pipeline.bind(&run.call())?.arguments().clone();
        choice.run(platform, &mut self.runner, (&run, &run.pipeline), &run.outputs).await?;
        Ok(run.outputs)
    }

    async fn picture(
        &mut self,
        platform: &dyn Platform,
        run: Arc<Run>,
        request: &RunRequest,
        report: &mut RunReport,
    ) -> Result<Picture, Failure> {
        let (ir, view) = (run.pipeline.ir(), &request.link.view);
        let output = ir.outputs.iter().position(|output| Some(&output.name) == view.func.as_ref());
        let inner =
            ir.funcs.iter_enumerated().find(|(_, func)| output.is_none() && Some(&func.name) == view.func.as_ref());
        let (name, func, component, buffers, index, origin) = match inner {
            Some((id, func)) => {
                let component = view.part.min(func.types.len() - 1);
                let choice =
                    Choice::new(&self.plans, run.need(Some(Probe { func: id, component })), request.time_limit)?;
                let (buffers, origin) = self.prober.compute(platform, &self.devices, &run, &choice).await?;
                report.is_provisional |= !choice.plan.is_exact();
                report.needs.push(choice.need);
                (func.name.clone(), id, component, buffers, 0, origin)
            }
            None => {
                let index = output.unwrap_or(0);
                let output = &ir.outputs[index];
                (output.name.clone(), output.func, 0, run.outputs.clone(), index, vec![0; output.extents.len()])
            }
        };
        let buffer = buffers[index].clone();
        let mut plane = Plane::new(buffer.clone(), self.devices.pixels(&buffer).await?, origin);
        match inner {
            Some((_, func)) => plane.for_inner_func(&run, func).await?,
            None => plane.for_output(&run, index).await?,
        }
        let mut before = None;
        if let Some((func, buffer)) = run.original().filter(|_| view.wipe.is_some()) {
            let origin = vec![0; buffer.extents().len()];
            let plane = before.insert(Plane::new(buffer.clone(), self.devices.pixels(buffer).await?, origin));
            plane.for_input(&run, func);
        }
        self.pictures += 1;
        let output = inner.is_none().then_some(index);
        let table = match output.and_then(|index| run.table_of(index)).filter(|_| plane.axes.plane.is_none()) {
            Some(group) => Some(run.read_table(&group).await?),
            None => None,
        };
        Ok(Picture { serial: self.pictures, name, func, component, output, table, plane, before, run, _held: buffers })
    }
}

/// The input whose left-out alpha is restored on the output in view, or else on the first output.
fn alpha_source(inputs: &InputCache, run: &Run, request: &RunRequest) -> Option<usize> {
    let in_view = run.pipeline.outputs().iter().position(|port| Some(&port.name) == request.link.view.func.as_ref());
    let output = in_view.unwrap_or(0);
    inputs.alpha_source(&run.pipeline, output, run.outputs[output].extents())
}
