//! One run of the pipeline, from the document to a picture. It goes on between frames, and knows nothing of panels.

mod devices;
mod drawing;
mod estimate;
mod inputs;
mod probe;
mod shrink;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tintype_ir::Arguments;
use tintype_ir::evaluate;
use tintype_runtime::link::{Link, View};
use tintype_runtime::{
    Backend, Buffer, Call, Diagnostic, Error, Moment, Outcome, Pipeline, Prints, Runner, Span, Type,
};

use crate::picture::{Picture, Plane};
use crate::platform::{File, Host};
use crate::run::Run;
pub use devices::Devices;
use drawing::Drawing;
use inputs::Inputs;
use probe::Prober;

/// An extent with one digit too many must be an error, and not the end of a page with unsaved text in it.
const MOST_VALUES: usize = 1 << 26;

/// How much has to be done. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Due {
    /// Another Func of the last run.
    Picture,
    SameFrame,
    NextFrame,
    FirstFrame,
}

pub struct Request {
    pub due: Due,
    pub setup: u64,
    pub revision: u64,
    pub opened: u64,
    pub pipeline: Pipeline,
    pub link: Link,
    pub own: BTreeMap<String, File>,
    /// The pointer, and the clock and the frame if there is no frame before.
    pub first: Moment,
    /// The seconds that a next frame adds to the clock.
    pub elapsed: f64,
    /// Where a paused simulation has been pressed since the last request.
    pub stroke: Vec<[f32; 2]>,
    /// Work that is estimated to take longer is not started.
    pub patience: Duration,
}

#[derive(Default)]
pub struct Report {
    pub revision: u64,
    pub run: Option<Arc<Run>>,
    pub picture: Option<Arc<Picture>>,
    pub diagnostics: Vec<Diagnostic>,
    pub prints: Prints,
    /// The estimate, if it was beyond the request's patience.
    pub refused: Option<Duration>,
    /// How long the compiler held its thread.
    pub compiling: Duration,
}

pub struct Engine {
    devices: Devices,
    runner: Runner,
    inputs: Inputs,
    outputs: Pool,
    prober: Prober,
    last: Option<Frame>,
    /// For one setup.
    estimate: Option<(u64, Duration)>,
    pictures: u64,
    /// Whether images are made small enough for the CPU to keep up.
    reduces: bool,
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
        let reduces = devices.run.info().backend == Backend::Reference;
        Self { devices, runner, inputs, outputs, prober, last: None, estimate: None, pictures: 0, reduces }
    }

    /// Repeats a run whose images were reduced, with them as they are.
    pub async fn at_full_size(host: &Host, run: &Run, view: View, patience: Duration) -> Report {
        let request = Request {
            due: Due::FirstFrame,
            setup: run.setup,
            revision: run.revision,
            opened: run.opened,
            pipeline: run.pipeline.clone(),
            link: Link { view, ..run.link.clone() },
            own: run.own.clone(),
            first: run.moment,
            elapsed: 0.0,
            stroke: Vec::new(),
            patience,
        };
        Self { reduces: false, ..Self::new(Devices::of_window(&run.device)) }.run(host, request).await
    }

    pub async fn run(&mut self, host: &Host, request: Request) -> Report {
        let mut report = Report { revision: request.revision, ..Report::default() };
        match self.fill(host, &request, &mut report).await {
            Ok(()) => {}
            Err(Failure::TooSlow(estimate)) => report.refused = Some(estimate),
            Err(Failure::Error(error)) => {
                report.diagnostics.splice(..0, error.diagnostics);
                report.prints = if report.run.is_some() { report.prints } else { error.prints };
            }
        }
        report
    }

    async fn fill(&mut self, host: &Host, request: &Request, report: &mut Report) -> Result<(), Failure> {
        let is_current = |last: &mut Frame| {
            request.due == Due::Picture
                && last.run.setup == request.setup
                && last.alpha_source == alpha_source(&self.inputs, &last.run, request)
        };
        let frame = match self.last.take_if(is_current) {
            Some(frame) => frame,
            None => self.compute(host, request, report).await?,
        };
        let Frame { run, outcome, .. } = self.last.insert(frame);
        let run = run.clone();
        (report.run, report.prints) = (Some(run.clone()), outcome.prints.clone());
        report.diagnostics = outcome.warnings.clone();
        report.picture = Some(Arc::new(self.picture(run, request).await?));
        Ok(())
    }

    async fn compute(&mut self, host: &Host, request: &Request, report: &mut Report) -> Result<Frame, Failure> {
        let Request { pipeline, link, .. } = request;
        let device = self.devices.run.clone();
        let data = self.inputs.load(host, request, self.reduces).await?;
        if request.due == Due::FirstFrame || (data.is_new && pipeline.inputs().iter().any(|it| it.fed_by.is_some())) {
            self.last = None;
        }
        let mut run = Run {
            setup: request.setup,
            revision: request.revision,
            source: link.source.as_str().into(),
            opened: request.opened,
            link: link.clone(),
            own: request.own.clone(),
            pipeline: pipeline.clone(),
            device,
            arguments: Arguments::default(),
            inputs: data.buffers,
            files: Arc::new([]),
            params: link.params.clone().into_iter().collect(),
            moment: request.first,
            outputs: Arc::new([]),
            fed_from: None,
            is_reduced: data.is_reduced,
        };
        let mut drawing = Drawing::default();
        if let Some(last) = &self.last {
            // A drawing fits only the setup that it was made with. It lives through a change as the next frame's state.
            let advances = request.due == Due::NextFrame || (last.run.setup != run.setup && !last.drawing.is_empty());
            run.carry_on(&last.run, advances.then_some(request.elapsed));
            if !advances {
                drawing = last.drawing.clone();
            }
        }
        run.arguments = run.bind()?;
        let shapes = pipeline.ir().outputs.iter().zip(pipeline.outputs()).map(|(output, port)| {
            let extents = evaluate::extents(pipeline.ir(), &run.arguments, &output.extents)?;
            check_size(&port.name, port.span, &extents).map(|()| (port.ty, extents))
        });
        let shapes = shapes.collect::<Result<Vec<_>, _>>()?;
        run.outputs = self.outputs.take(&self.devices, &shapes).await?;
        let alpha_source = alpha_source(&self.inputs, &run, request);
        self.inputs.settle_alpha(&mut run, alpha_source);
        let call = run.call_with_outputs();

        self.estimate.take_if(|(setup, _)| *setup != run.setup);
        let estimate = match self.estimate {
            Some((_, estimate)) => estimate,
            None => {
                let (estimate, held) = host.timed(estimate::time(&mut self.runner, pipeline, &call)).await;
                report.compiling = held;
                self.estimate.insert((run.setup, estimate?)).1
            }
        };
        let outcome = perform(&mut self.runner, pipeline, &call, estimate, request.patience).await?;
        for &place in &request.stroke {
            let released = self.repeat(&run, &shapes, place, false).await?;
            drawing.add(&released, &self.repeat(&run, &shapes, place, true).await?).await?;
        }
        if !drawing.is_empty() {
            run.outputs = drawing.over(&run.outputs).await?;
        }
        Ok(Frame { run: Arc::new(run), outcome, drawing, alpha_source })
    }

    /// The outputs of the same frame with the pointer at `place`.
    async fn repeat(
        &mut self,
        run: &Run,
        shapes: &[(Type, Vec<usize>)],
        place: [f32; 2],
        is_down: bool,
    ) -> Result<Arc<[Buffer]>, Error> {
        let outputs = self.outputs.take(&self.devices, shapes).await?;
        let run = Run { outputs, moment: Moment { pointer: Some(place), is_down, ..run.moment }, ..run.clone() };
        self.runner.run(&run.pipeline, &run.call_with_outputs()).await?;
        Ok(run.outputs)
    }

    async fn picture(&mut self, run: Arc<Run>, request: &Request) -> Result<Picture, Failure> {
        let (ir, view) = (run.pipeline.ir(), &request.link.view);
        let output = ir.outputs.iter().position(|output| Some(&output.name) == view.func.as_ref());
        let inner = ir.funcs.iter().find(|(_, func)| output.is_none() && Some(&func.name) == view.func.as_ref());
        let (name, func, part, buffers, index, origin) = match inner {
            Some((id, func)) => {
                let part = view.part.min(func.types.len() - 1);
                let (buffers, origin) = self.prober.compute(&self.devices, &run, id, part, request.patience).await?;
                (func.name.clone(), id, part, buffers, 0, origin)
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
        Ok(Picture { serial: self.pictures, name, func, part, output, plane, before, run, _held: buffers })
    }
}

/// The input whose left-out transparency the output in view takes back, or else the first output.
fn alpha_source(inputs: &Inputs, run: &Run, request: &Request) -> Option<usize> {
    let in_view = run.pipeline.outputs().iter().position(|port| Some(&port.name) == request.link.view.func.as_ref());
    let output = in_view.unwrap_or(0);
    inputs.alpha_source(&run.pipeline, output, run.outputs[output].extents())
}

/// Waits for the device, so that an animation never gets ahead of it.
async fn perform(
    runner: &mut Runner,
    pipeline: &Pipeline,
    call: &Call<'_>,
    estimate: Duration,
    patience: Duration,
) -> Result<Outcome, Failure> {
    if estimate > patience {
        return Err(Failure::TooSlow(estimate));
    }
    let outcome = runner.run(pipeline, call).await?;
    runner.device().finish().await?;
    Ok(outcome)
}

fn check_size(name: &str, span: Span, extents: &[usize]) -> Result<(), Diagnostic> {
    if extents.iter().fold(1, |values: usize, &extent| values.saturating_mul(extent)) <= MOST_VALUES {
        return Ok(());
    }
    Err(Diagnostic::error(span, format!("`{name}` is too large to show, at {extents:?}"))
        .hint(format!("the playground takes up to {MOST_VALUES} values; `tintype run` takes more")))
}

/// Sets of buffers to write into. One that a picture or a run still holds is left alone.
#[derive(Default)]
struct Pool(Vec<Arc<[Buffer]>>);

impl Pool {
    async fn take(&mut self, devices: &Devices, shapes: &[(Type, Vec<usize>)]) -> Result<Arc<[Buffer]>, Error> {
        let shape = |buffer: &Buffer| (buffer.ty(), buffer.extents().to_vec());
        self.0.retain(|set| set.iter().map(shape).eq(shapes.iter().cloned()));
        if let Some(free) = self.0.iter().find(|set| Arc::strong_count(set) == 1) {
            return Ok(free.clone());
        }
        let mut fresh = Vec::new();
        for (ty, extents) in shapes {
            fresh.push(devices.buffer(*ty, extents).await?);
        }
        Ok(self.0.push_mut(fresh.into()).clone())
    }
}
