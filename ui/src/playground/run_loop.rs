//! Decides when to run. One run is in flight at a time, and all changes made meanwhile are coalesced into the next.
//!
//! A run never waits for the compiler. One that lacks a plan is set aside, until that is ready or an edit replaces it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use tintype_runtime::info::Speed;
use tintype_runtime::{Backend, DeviceOptions, DiagnosticKind, Error};

use super::compiling::Compiling;
use super::parsing::{GRACE, Parsing};
use crate::context::{AppHandle, CancelOnDrop, Job, cancellation};
use crate::engine::{Devices, Engine, RunKind, RunReport, RunRequest};
use crate::model::{BlockReason, Command, InspectorTab, Model, Notice, Tab};
use crate::platform::Storage;

/// Holds the hash of a text while its first run is in flight, so that a hang is detected after a reload.
const UNFINISHED_KEY: &str = "tintype-unfinished-v1";
/// Work that has taken this long is shown as running. A run then counts as hung if the page is left.
const SLOW: Duration = Duration::from_millis(600);
/// Caps the animation clock's step, so that it doesn't leap when a hidden page is shown again.
const MAX_FRAME_TIME: Duration = Duration::from_millis(250);

pub struct RunLoop {
    devices: Devices,
    /// The device that the user chose, if it isn't the window's.
    choice: Option<DeviceOptions>,
    opening: Option<Job<Result<(Devices, DeviceOptions), Error>>>,
    parsing: Parsing,
    compiling: Compiling,
    /// The document that `compiling` is for.
    document_id: u64,
    /// `None` while a job has it.
    engine: Option<Engine>,
    in_flight: Option<InFlight>,
    /// The request that lacked a plan.
    waiting: Option<RunRequest>,
    tab_storage: Box<dyn Storage>,
    /// When the last run started.
    started: Duration,
    /// The revision of the last text that has run to its end.
    finished_revision: Option<u64>,
    /// Whether the device failed during the last run.
    has_device_failed: bool,
    /// Whether a run has ended since the last frame. The next then waits for a frame, which paces animations.
    is_undrawn: bool,
}

struct InFlight {
    /// The report is `None` if the run was cancelled.
    job: Job<(Engine, RunRequest, Option<RunReport>)>,
    cancel: Option<CancelOnDrop>,
    revision: u64,
    is_on_cpu: bool,
}

impl RunLoop {
    pub fn new(devices: Devices, tab_storage: Box<dyn Storage>) -> Self {
        Self {
            devices,
            choice: None,
            opening: None,
            parsing: Parsing::default(),
            compiling: Compiling::default(),
            document_id: 0,
            engine: None,
            in_flight: None,
            waiting: None,
            tab_storage,
            started: Duration::ZERO,
            finished_revision: None,
            has_device_failed: false,
            is_undrawn: false,
        }
    }

    /// Blocks the run if this text was running when the page hung.
    pub fn check_unfinished(&self, model: &mut Model) {
        if self.tab_storage.get(UNFINISHED_KEY).is_ok_and(|note| note == Some(fingerprint(&model.document.source))) {
            model.results.blocked = Some(BlockReason::NeverFinished);
        }
    }

    /// The page is closing normally, so a run that has only just started has not hung.
    pub fn close(&self, now: Duration) {
        if self.in_flight.is_some() && now - self.started < SLOW {
            _ = self.tab_storage.remove(UNFINISHED_KEY);
        }
    }

    /// The last window's device was lost.
    pub fn use_window(&mut self, devices: Devices, model: &mut Model) {
        (self.choice, self.opening) = (None, None);
        self.block_after_loss(model);
        self.switch(devices, model);
    }

    /// Work that lost the device would lose the next one too, and browsers then take the GPU from the whole site.
    fn block_after_loss(&self, model: &mut Model) {
        let is_timing = matches!(model.view.tab, Tab::Inspector(InspectorTab::Profile | InspectorTab::Compare));
        if self.in_flight.is_some() || self.has_device_failed || is_timing {
            model.results.blocked = Some(BlockReason::NeverFinished);
            // So that a reload doesn't start it either.
            _ = self.tab_storage.set(UNFINISHED_KEY, &fingerprint(&model.document.source));
        }
    }

    pub fn open(&mut self, options: DeviceOptions, app: &AppHandle) {
        let display = self.devices.display.clone();
        self.opening = Some(app.job(async move |_| Ok((Devices::open(options.clone(), display).await?, options))));
    }

    pub fn use_speed(&mut self, speed: &Speed, model: &mut Model) {
        let mut devices = self.devices.clone();
        devices.run = devices.run.with_speed(speed);
        if devices.run.limits() != self.devices.run.limits() {
            self.switch(devices, model);
        }
    }

    fn switch(&mut self, devices: Devices, model: &mut Model) {
        model.use_device(devices.run.clone());
        (self.devices, self.engine, self.in_flight, self.waiting) = (devices, None, None, None);
        (self.compiling, self.finished_revision, self.has_device_failed) = Default::default();
    }

    /// Before a frame: collects the jobs that have finished.
    pub fn before_frame(&mut self, model: &mut Model, app: &AppHandle) {
        let now = app.now();
        self.collect(model, now);
        self.collect_device(model, app);
        self.is_undrawn = false;
        model.results.is_slow = self.busy_since().is_some_and(|since| now - since >= SLOW);
    }

    /// Takes the next step at once, where waiting for a frame would only delay the picture.
    pub fn between_frames(&mut self, model: &mut Model, app: &AppHandle) {
        self.collect(model, app.now());
        self.start(model, app);
    }

    fn busy_since(&self) -> Option<Duration> {
        let running = (self.in_flight.is_some() || self.waiting.is_some()).then_some(self.started);
        running.into_iter().chain(self.parsing.started()).min()
    }

    fn collect(&mut self, model: &mut Model, now: Duration) {
        if std::mem::replace(&mut self.document_id, model.document.id) != model.document.id {
            (self.compiling, self.waiting) = Default::default();
        }
        self.parsing.collect(model);
        self.compiling.collect(now);
        let Some((engine, mut request, report)) = self.in_flight.as_ref().and_then(|it| it.job.take()) else { return };
        (self.engine, self.in_flight) = (Some(engine), None);
        let kinds = report.iter().flat_map(|report| &report.diagnostics).map(|diagnostic| diagnostic.kind);
        self.has_device_failed = self.devices.run.is_lost()
            || kinds.into_iter().any(|kind| matches!(kind, DiagnosticKind::Device | DiagnosticKind::DeviceLost));
        if self.finished_revision != Some(request.revision) && !self.devices.run.is_lost() {
            _ = self.tab_storage.remove(UNFINISHED_KEY);
        }
        let Some(mut report) = report.filter(|_| request.document_id == model.document.id) else {
            return model.put_back(&request);
        };
        let is_waiting = report.missing.is_some();
        self.compiling.note_run(std::mem::take(&mut report.needs), report.missing.take(), now);
        if !is_waiting {
            (self.finished_revision, self.is_undrawn) = (Some(request.revision), true);
            return model.finish(report);
        }
        // Only the Func in view lacked a plan, and the frame itself must not be computed twice.
        if report.run.is_some() {
            (request.kind, request.stroke) = (RunKind::Picture, Vec::new());
        }
        self.waiting = Some(request);
    }

    fn collect_device(&mut self, model: &mut Model, app: &AppHandle) {
        if let Some(lost) = self.choice.take_if(|_| self.devices.run.is_lost()) {
            self.block_after_loss(model);
            self.open(lost, app);
        }
        match self.opening.as_ref().and_then(Job::take) {
            Some(Ok((devices, choice))) => {
                if self.devices.run.is_lost() {
                    self.block_after_loss(model);
                }
                self.choice = Some(choice);
                if let Some(sharing_error) = devices.sharing_error() {
                    app.send(Command::Notify(Notice::warning(format!(
                        "Pictures go through the host: {sharing_error}."
                    ))));
                }
                self.switch(devices, model);
            }
            Some(Err(error)) => app.send(Command::Notify(Notice::error(format!("Can't switch devices: {error}.")))),
            None => {}
        }
    }

    /// After a frame: starts whatever is due.
    pub fn start(&mut self, model: &mut Model, app: &AppHandle) {
        let now = app.now();
        self.parsing.start(model, app, now);
        if !self.devices.run.is_lost() {
            self.cancel_outdated_run(model, app, now);
            if let Some(request) = self.next_request(model, now) {
                self.run(request, app, now);
            }
            self.compiling.start(&model.document, &self.devices.run, app, now);
        }
        if let Some(left) = self.busy_since().and_then(|since| (since + SLOW).checked_sub(now)) {
            app.request_repaint_after(left);
        }
    }

    /// Only a run on the CPU can be stopped.
    fn cancel_outdated_run(&mut self, model: &Model, app: &AppHandle, now: Duration) {
        let is_outdated = |in_flight: &&mut InFlight| in_flight.revision != model.results.revision;
        let Some(in_flight) = self.in_flight.as_mut().filter(is_outdated) else { return };
        if in_flight.is_on_cpu {
            match (self.started + GRACE).checked_sub(now) {
                Some(left) => app.request_repaint_after(left),
                None => in_flight.cancel = None,
            }
        }
    }

    fn next_request(&mut self, model: &mut Model, now: Duration) -> Option<RunRequest> {
        if self.in_flight.is_some() || self.is_undrawn {
            return None;
        }
        if let Some(outdated) = self.waiting.take_if(|request| !model.still_wants(request)) {
            model.put_back(&outdated);
        }
        if self.waiting.is_some() {
            return self.waiting.take_if(|_| !self.compiling.is_waiting());
        }
        if model.results.is_provisional && self.compiling.has_exact_plans() {
            model.refine();
        }
        model.wants_run().then(|| model.take_request((now - self.started).min(MAX_FRAME_TIME))).flatten()
    }

    fn run(&mut self, request: RunRequest, app: &AppHandle, now: Duration) {
        let revision = request.revision;
        if self.finished_revision != Some(revision) {
            // Without storage there is no draft to come back to either.
            _ = self.tab_storage.set(UNFINISHED_KEY, &fingerprint(&request.link.source));
        }
        let mut engine = self.engine.take().unwrap_or_else(|| Engine::new(self.devices.clone()));
        engine.plans = self.compiling.plans.clone();
        let device = &self.devices.run;
        let is_on_cpu = device.info().backend == Backend::Cpu || self.compiling.has_fallen_back();
        let (cancel, cancellation) = cancellation();
        let job = app.job(async move |app| {
            let report = cancellation.interrupts(engine.run(&*app.platform, &request)).await;
            (engine, request, report)
        });
        (self.in_flight, self.started) = (Some(InFlight { job, cancel: Some(cancel), revision, is_on_cpu }), now);
    }
}

fn fingerprint(source: &str) -> String {
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
