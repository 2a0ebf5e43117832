//! Decides when to run. One run is in flight at a time, and all changes made meanwhile are coalesced into the next.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use tintype_runtime::info::Speed;
use tintype_runtime::{Device, DeviceOptions, Error};

use crate::context::{AppHandle, Job};
use crate::engine::{Devices, Engine, RunReport};
use crate::model::{BlockReason, Command, Model, Notice};
use crate::platform::Storage;

/// Holds the hash of a text while its first run is in flight, so that a hang is detected after a reload.
const UNFINISHED_KEY: &str = "tintype-unfinished-v1";
/// A compile that blocks a browser's thread for longer delays keystrokes, so the next one is debounced.
const NOTICEABLE: Duration = Duration::from_millis(40);
/// A page's first compile takes about this many times as long, since the browser is still compiling the wasm.
const COLD_START_FACTOR: u32 = 4;
const MAX_DEBOUNCE: Duration = Duration::from_millis(600);
/// A run that has taken this long is shown as running, and counts as hung if the page is left.
const SLOW: Duration = Duration::from_millis(600);
/// Caps the animation clock's step, so that it doesn't leap when a hidden page is shown again.
const MAX_FRAME_TIME: Duration = Duration::from_millis(250);

pub struct RunLoop {
    devices: Devices,
    /// The device that the user chose, if it isn't the window's.
    choice: Option<DeviceOptions>,
    opening: Option<Job<Result<(Devices, DeviceOptions), Error>>>,
    /// `None` while a job has it.
    engine: Option<Engine>,
    in_flight: Option<InFlight>,
    tab_storage: Box<dyn Storage>,
    /// When the last run started, and the revision of its text.
    started: Duration,
    revision: u64,
    /// How long compiling the last text blocked its thread.
    compile_time: Option<Duration>,
    pub last_edit: Option<Duration>,
}

struct InFlight {
    job: Job<(Engine, RunReport)>,
    is_new_text: bool,
}

impl RunLoop {
    pub fn new(window: &Device, tab_storage: Box<dyn Storage>) -> Self {
        let devices = Devices::of_window(window);
        let (choice, opening, engine, in_flight, started, compile_time) = Default::default();
        Self {
            devices,
            choice,
            opening,
            engine,
            in_flight,
            tab_storage,
            started,
            revision: 0,
            compile_time,
            last_edit: None,
        }
    }

    /// Blocks the run if this text was running when the page hung or the device was lost.
    pub fn check_unfinished(&self, model: &mut Model) {
        if self.tab_storage.get(UNFINISHED_KEY).is_ok_and(|note| note == Some(fingerprint(model))) {
            model.results.blocked = Some(BlockReason::NeverFinished);
        }
    }

    /// The page is closing normally, so a run that has only just started has not hung.
    pub fn close(&self, now: Duration) {
        if self.in_flight.is_some() && now - self.started < SLOW {
            _ = self.tab_storage.remove(UNFINISHED_KEY);
        }
    }

    pub fn use_window(&mut self, window: &Device, model: &mut Model) {
        (self.choice, self.opening) = (None, None);
        self.switch(Devices::of_window(window), model);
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
        (self.devices, self.engine, self.in_flight) = (devices, None, None);
    }

    /// Before a frame: collects the jobs that have finished.
    pub fn collect(&mut self, model: &mut Model, app: &AppHandle) {
        if let Some(InFlight { job, is_new_text }) = &self.in_flight
            && let Some((engine, report)) = job.take()
        {
            if *is_new_text && !self.devices.run.is_lost() {
                let is_first = self.compile_time.is_none();
                self.compile_time = Some(report.compiling / if is_first { COLD_START_FACTOR } else { 1 });
                _ = self.tab_storage.remove(UNFINISHED_KEY);
            }
            (self.engine, self.in_flight) = (Some(engine), None);
            model.finish(report);
        }
        if let Some(lost) = self.choice.take_if(|_| self.devices.run.is_lost()) {
            self.open(lost, app);
        }
        match self.opening.as_ref().and_then(Job::take) {
            Some(Ok((devices, choice))) => {
                let was_lost = self.devices.run.is_lost();
                self.choice = Some(choice);
                if let Some(sharing_error) = devices.sharing_error() {
                    app.send(Command::Notify(Notice::warning(format!(
                        "Pictures go through the host: {sharing_error}."
                    ))));
                }
                self.switch(devices, model);
                if was_lost {
                    self.check_unfinished(model);
                }
            }
            Some(Err(error)) => app.send(Command::Notify(Notice::error(format!("Can't switch devices: {error}.")))),
            None => {}
        }
        model.results.is_slow = self.in_flight.is_some() && app.now() - self.started >= SLOW;
    }

    /// After a frame: starts the pending run, if there is one.
    pub fn start(&mut self, model: &mut Model, app: &AppHandle, context: &egui::Context) {
        let now = app.now();
        if self.in_flight.is_some() {
            return SLOW.checked_sub(now - self.started).map_or((), |left| context.request_repaint_after(left));
        }
        if !model.wants_run() || self.devices.run.is_lost() {
            return;
        }
        let noticeable =
            self.compile_time.filter(|&compile_time| compile_time > NOTICEABLE && !app.platform.is_desktop());
        let pause = noticeable.map_or(Duration::ZERO, |compile_time| (6 * compile_time).min(MAX_DEBOUNCE));
        if let Some(left) = self.last_edit.and_then(|edit| pause.checked_sub(now - edit)).filter(|left| !left.is_zero())
        {
            return context.request_repaint_after(left);
        }
        let Some(request) = model.take_request((now - self.started).min(MAX_FRAME_TIME)) else { return };
        let is_new_text = std::mem::replace(&mut self.revision, request.revision) != request.revision;
        if is_new_text {
            // Without storage there is no draft to come back to either.
            _ = self.tab_storage.set(UNFINISHED_KEY, &fingerprint(model));
        }
        let mut engine = self.engine.take().unwrap_or_else(|| Engine::new(self.devices.clone()));
        let job = app.job(async move |app| {
            let report = engine.run(&*app.platform, request).await;
            (engine, report)
        });
        (self.in_flight, self.started) = (Some(InFlight { job, is_new_text }), now);
        context.request_repaint_after(SLOW);
    }
}

fn fingerprint(model: &Model) -> String {
    let mut hasher = DefaultHasher::new();
    model.document.source.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
