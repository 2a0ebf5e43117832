//! Runs the pipeline once, from a request to a [`Picture`]. It runs as a job between frames, and knows nothing of the
//! model or the panels.

mod appearance;
mod buffers;
mod devices;
mod downsample;
mod drawing;
mod estimate;
mod inputs;
mod picture;
mod probe;
pub(crate) mod readback;
mod reduction;
mod request;
mod run;
mod video;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::compiler::ir::Arguments;
use tintype_runtime::link::{Link, View};
use tintype_runtime::{Backend, Buffer, Call, Error, FrameState, Outcome, Pipeline, Runner, Type};

use crate::platform::Platform;
pub(crate) use appearance::inherited;
pub use appearance::{Appearance, InputFile};
use buffers::{BufferPool, check_size};
pub(crate) use devices::Devices;
use drawing::Drawing;
use inputs::InputCache;
pub use inputs::InputSource;
pub use picture::{Axes, Picture, Pixels, Plane, Slice};
pub(crate) use picture::{MAX_CHANNELS, stride};
use probe::Prober;
pub(crate) use request::{RunKind, RunReport, RunRequest};
pub use run::Run;
pub(crate) use video::VideoFrame;

pub(crate) struct Engine {
    devices: Devices,
    runner: Runner,
    inputs: InputCache,
    outputs: BufferPool,
    prober: Prober,
    last: Option<Frame>,
    /// The estimated time, with the `setup_id` that it is for.
    estimate: Option<(u64, Duration)>,
    pictures: u64,
    /// Whether images are downsampled, so that the CPU keeps up.
    downsamples: bool,
}

struct Frame {
    run: Arc<Run>,
    outcome: Outcome,
    drawing: Drawing,
    alpha_source: Option<usize>,
}

enum Failure {
    Error(Error),
    TooSlow(Duration),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

impl Engine {
    pub fn new(devices: Devices) -> Self {
        let (runner, prober) = (Runner::new(&devices.run), Prober::new(&devices.run));
        let (inputs, outputs) = Default::default();
        let downsamples = devices.run.info().backend == Backend::Reference;
        Self { devices, runner, inputs, outputs, prober, last: None, estimate: None, pictures: 0, downsamples }
    }

    /// Repeats a run that had downsampled images, with the originals.
    pub async fn at_full_size(platform: &dyn Platform, run: &Run, view: View, time_limit: Duration) -> RunReport {
        let request = RunRequest {
            kind: RunKind::FirstFrame,
            setup_id: run.setup_id,
            revision: run.revision,
            document_id: run.document_id,
            pipeline: run.pipeline.clone(),
            link: Link { view, ..run.link.clone() },
            own_files: run.own_files.clone(),
            pointer: run.frame_state,
            elapsed: 0.0,
            stroke: Vec::new(),
            frames: Vec::new(),
            time_limit,
        };
        Self { downsamples: false, ..Self::new(Devices::of_window(&run.device)) }.run(platform, request).await
    }

    pub async fn run(&mut self, platform: &dyn Platform, request: RunRequest) -> RunReport {
        let mut report = RunReport { revision: request.revision, ..RunReport::default() };
        match self.try_run(platform, &request, &mut report).await {
            Ok(()) => {}
            Err(Failure::TooSlow(estimate)) => report.over_limit = Some(estimate),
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
            None => self.compute(platform, request, report).await?,
        };
        let Frame { run, outcome, .. } = self.last.insert(frame);
        let run = run.clone();
        (report.run, report.prints) = (Some(run.clone()), outcome.prints.clone());
        report.diagnostics = outcome.warnings.clone();
        report.picture = Some(Arc::new(self.picture(run, request).await?));
        Ok(())
    }

    async fn compute(
        &mut self,
        platform: &dyn Platform,
        request: &RunRequest,
        report: &mut RunReport,
    ) -> Result<Frame, Failure> {
        let RunRequest { pipeline, link, .. } = request;
        let device = self.devices.run.clone();
        let data = self.inputs.load(platform, request, self.downsamples).await?;
        if request.kind == RunKind::FirstFrame
            || (data.is_new && pipeline.inputs().iter().any(|it| it.fed_by.is_some()))
        {
            self.last = None;
        }
        let mut run = Run {
            setup_id: request.setup_id,
            revision: request.revision,
            source: link.source.as_str().into(),
            document_id: request.document_id,
            link: link.clone(),
            own_files: request.own_files.clone(),
            pipeline: pipeline.clone(),
            device,
            arguments: Arguments::default(),
            inputs: data.buffers,
            files: Arc::new([]),
            params: link.params.clone().into_iter().collect(),
            frame_state: request.pointer,
            outputs: Arc::new([]),
            fed_from: None,
            _frames: data.frames,
            is_downsampled: data.is_downsampled,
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
        let binding = pipeline.bind(&run.call())?;
        let [_, output_extents] = binding.extents()?;
        run.arguments = binding.arguments().clone();
        let mut shapes = Vec::new();
        for (port, extents) in pipeline.outputs().iter().zip(output_extents) {
            check_size(&port.name, port.span, &extents)?;
            shapes.push((port.ty, extents));
        }
        run.outputs = self.outputs.take(&self.devices, &shapes).await?;
        let alpha_source = alpha_source(&self.inputs, &run, request);
        self.inputs.resolve_alpha(&mut run, alpha_source);
        let call = run.call_with_outputs();

        self.estimate.take_if(|(setup_id, _)| *setup_id != run.setup_id);
        let estimate = match self.estimate {
            Some((_, estimate)) => estimate,
            None => {
                let (estimate, blocked) =
                    blocking_time(platform, estimate::time(&mut self.runner, pipeline, &call)).await;
                report.compiling = blocked;
                self.estimate.insert((run.setup_id, estimate?)).1
            }
        };
        let outcome = run_within_limit(&mut self.runner, pipeline, &call, estimate, request.time_limit).await?;
        for &position in &request.stroke {
            let released = self.run_with_pointer(&run, &shapes, position, false).await?;
            drawing.add(&released, &self.run_with_pointer(&run, &shapes, position, true).await?).await?;
        }
        if !drawing.is_empty() {
            run.outputs = drawing.over(&run.outputs).await?;
        }
        Ok(Frame { run: Arc::new(run), outcome, drawing, alpha_source })
    }

    /// Recomputes the frame's outputs with the pointer at `position`.
    async fn run_with_pointer(
        &mut self,
        run: &Run,
        shapes: &[(Type, Vec<usize>)],
        position: [f32; 2],
        is_down: bool,
    ) -> Result<Arc<[Buffer]>, Error> {
        let outputs = self.outputs.take(&self.devices, shapes).await?;
        let run = Run {
            outputs,
            frame_state: FrameState { pointer: Some(position), is_down, ..run.frame_state },
            ..run.clone()
        };
        self.runner.run(&run.pipeline, &run.call_with_outputs()).await?;
        Ok(run.outputs)
    }

    async fn picture(&mut self, run: Arc<Run>, request: &RunRequest) -> Result<Picture, Failure> {
        let (ir, view) = (run.pipeline.ir(), &request.link.view);
        let output = ir.outputs.iter().position(|output| Some(&output.name) == view.func.as_ref());
        let inner =
            ir.funcs.iter_enumerated().find(|(_, func)| output.is_none() && Some(&func.name) == view.func.as_ref());
        let (name, func, component, buffers, index, origin) = match inner {
            Some((id, func)) => {
                let component = view.part.min(func.types.len() - 1);
                let (buffers, origin) =
                    self.prober.compute(&self.devices, &run, id, component, request.time_limit).await?;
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
        Ok(Picture { serial: self.pictures, name, func, component, output, plane, before, run, _held: buffers })
    }
}

/// The input whose left-out alpha is restored on the output in view, or else on the first output.
fn alpha_source(inputs: &InputCache, run: &Run, request: &RunRequest) -> Option<usize> {
    let in_view = run.pipeline.outputs().iter().position(|port| Some(&port.name) == request.link.view.func.as_ref());
    let output = in_view.unwrap_or(0);
    inputs.alpha_source(&run.pipeline, output, run.outputs[output].extents())
}

/// Runs the call unless its estimate is over the limit. Waits for the device, so that an animation never gets ahead of
/// it.
async fn run_within_limit(
    runner: &mut Runner,
    pipeline: &Pipeline,
    call: &Call<'_>,
    estimate: Duration,
    time_limit: Duration,
) -> Result<Outcome, Failure> {
    if estimate > time_limit {
        return Err(Failure::TooSlow(estimate));
    }
    let outcome = runner.run(pipeline, call).await?;
    runner.device().finish().await?;
    Ok(outcome)
}

/// Also returns the time that was spent polling `work`, which excludes its waits for the driver.
async fn blocking_time<T>(platform: &dyn Platform, work: impl Future<Output = T>) -> (T, Duration) {
    let (mut work, mut blocked) = (pin!(work), Duration::ZERO);
    let result = poll_fn(|context| {
        let start = platform.now();
        let progress = work.as_mut().poll(context);
        blocked += platform.now() - start;
        progress
    });
    (result.await, blocked)
}
