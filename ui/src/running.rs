//! When to run. One run is under way at a time, so whatever changes meanwhile shares the next.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use tintype_runtime::{Device, DeviceOptions, Error};

use crate::drafts::Storage;
use crate::engine::{Devices, Engine, Report};
use crate::model::{Command, HeldBack, Model, Notice};
use crate::platform::{Host, Job};

/// Holds the hash of a text while its first run is under way, and so outlives a page that hangs.
const UNFINISHED_KEY: &str = "tintype-unfinished-v1";
/// A text that holds a browser's thread for longer is felt between keys, so the next waits for a pause in the typing.
const FELT: Duration = Duration::from_millis(40);
/// A page's first text takes about this many times as long, since the browser compiles the compiler meanwhile.
const COLD: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(600);
/// A run that has taken this long is shown as under way, and is suspect if the page is left.
const SLOW: Duration = Duration::from_millis(600);
/// The clock of a hidden page doesn't leap when it is seen again.
const LONGEST_FRAME: Duration = Duration::from_millis(250);

pub struct Running {
    devices: Devices,
    /// What was asked for, if it isn't the window's own device.
    choice: Option<DeviceOptions>,
    opening: Option<Job<Result<(Devices, DeviceOptions), Error>>>,
    /// Away while it runs.
    engine: Option<Engine>,
    busy: Option<Busy>,
    notes: Box<dyn Storage>,
    /// Of the last run to start.
    started: Duration,
    revision: u64,
    /// How long compiling the last text held its thread.
    cost: Option<Duration>,
    pub last_edit: Option<Duration>,
}

struct Busy {
    job: Job<(Engine, Report)>,
    is_new_text: bool,
}

impl Running {
    pub fn new(window: &Device, notes: Box<dyn Storage>) -> Self {
        let devices = Devices::of_window(window);
        let (choice, opening, engine, busy, started, cost) = Default::default();
        Self { devices, choice, opening, engine, busy, notes, started, revision: 0, cost, last_edit: None }
    }

    /// Holds a run back if this text was running when the page or the device went down.
    pub fn check_unfinished(&self, model: &mut Model) {
        if self.notes.get(UNFINISHED_KEY).is_ok_and(|note| note == Some(fingerprint(model))) {
            model.results.held_back = Some(HeldBack::NeverFinished);
        }
    }

    /// The page is being left in good order.
    pub fn close(&self, now: Duration) {
        if self.busy.is_some() && now - self.started < SLOW {
            _ = self.notes.remove(UNFINISHED_KEY);
        }
    }

    pub fn use_window(&mut self, window: &Device, model: &mut Model) {
        (self.choice, self.opening) = (None, None);
        self.switch(Devices::of_window(window), model);
    }

    pub fn open(&mut self, options: DeviceOptions, host: &Host) {
        let display = self.devices.display.clone();
        self.opening = Some(host.job(async move |_| Ok((Devices::open(options.clone(), display).await?, options))));
    }

    fn switch(&mut self, devices: Devices, model: &mut Model) {
        model.use_device(devices.run.clone());
        (self.devices, self.engine, self.busy) = (devices, None, None);
    }

    /// Before a frame: takes in what has finished.
    pub fn collect(&mut self, model: &mut Model, host: &Host) {
        if let Some(Busy { job, is_new_text }) = &self.busy
            && let Some((engine, report)) = job.take()
        {
            if *is_new_text && !self.devices.run.is_lost() {
                let is_first = self.cost.is_none();
                self.cost = Some(report.compiling / if is_first { COLD } else { 1 });
                _ = self.notes.remove(UNFINISHED_KEY);
            }
            (self.engine, self.busy) = (Some(engine), None);
            model.finish(report);
        }
        if let Some(lost) = self.choice.take_if(|_| self.devices.run.is_lost()) {
            self.open(lost, host);
        }
        match self.opening.as_ref().and_then(Job::take) {
            Some(Ok((devices, choice))) => {
                let was_lost = self.devices.run.is_lost();
                self.choice = Some(choice);
                if let Some(obstacle) = devices.obstacle() {
                    host.send(Command::Notify(Notice::warning(format!("Pictures go through the host: {obstacle}."))));
                }
                self.switch(devices, model);
                if was_lost {
                    self.check_unfinished(model);
                }
            }
            Some(Err(error)) => host.send(Command::Notify(Notice::error(format!("Can't switch devices: {error}.")))),
            None => {}
        }
        model.results.is_slow = self.busy.is_some() && host.now() - self.started >= SLOW;
    }

    /// After a frame: starts the run that is due, if any.
    pub fn start(&mut self, model: &mut Model, host: &Host, context: &egui::Context) {
        let now = host.now();
        if self.busy.is_some() {
            return SLOW.checked_sub(now - self.started).map_or((), |left| context.request_repaint_after(left));
        }
        if !model.wants_run() || self.devices.run.is_lost() {
            return;
        }
        let felt = self.cost.filter(|&cost| cost > FELT && !host.platform.is_desktop());
        let pause = felt.map_or(Duration::ZERO, |cost| (6 * cost).min(LONGEST_PAUSE));
        if let Some(left) = self.last_edit.and_then(|edit| pause.checked_sub(now - edit)).filter(|left| !left.is_zero())
        {
            return context.request_repaint_after(left);
        }
        let Some(request) = model.take_request((now - self.started).min(LONGEST_FRAME)) else { return };
        let is_new_text = std::mem::replace(&mut self.revision, request.revision) != request.revision;
        if is_new_text {
            // Without storage there is no draft to come back to either.
            _ = self.notes.set(UNFINISHED_KEY, &fingerprint(model));
        }
        let mut engine = self.engine.take().unwrap_or_else(|| Engine::new(self.devices.clone()));
        let job = host.job(async move |host| {
            let report = engine.run(&host, request).await;
            (engine, report)
        });
        (self.busy, self.started) = (Some(Busy { job, is_new_text }), now);
        context.request_repaint_after(SLOW);
    }
}

fn fingerprint(model: &Model) -> String {
    let mut hasher = DefaultHasher::new();
    model.document.source.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
