//! The whole playground in egui_kittest, on a platform whose jobs run between frames and whose clock they move.

use std::collections::BTreeMap;
use std::future::{poll_fn, ready};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::Duration;

use egui::{DroppedFileHandle, Event, Modifiers, PointerButton, Pos2, Theme, Vec2, vec2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use egui_kittest::wgpu::{WgpuTestRenderer, create_render_state, default_wgpu_setup};
use egui_wgpu::{RendererOptions, WgpuSetup};
use image::RgbaImage;
use tintype_runtime::LimitsChoice;
use tintype_runtime::link::Link;
use tintype_ui::model::{Command, Model};
use tintype_ui::platform::{
    Destination, File, HistoryEntry, LocalFuture, Message, OnReport, Platform, Storage, StorageError, Stores, Task,
};
use tintype_ui::worker::{Evaluate, Host, MakePlan, Named};
use tintype_ui::{Playground, Start, Window};

pub const WIDE: Vec2 = vec2(1440.0, 900.0);
pub const PHONE: Vec2 = vec2(390.0, 800.0);
const FRAME: Duration = Duration::from_millis(20);

/// The world around the playground.
#[derive(Default)]
pub struct World {
    pub tasks: Vec<Task>,
    pub now: Duration,
    /// Takes the place of `now`, for what times the GPU.
    pub clock: Option<Box<dyn FnMut() -> Duration + Send>>,
    pub saved: Vec<(String, Vec<u8>)>,
    /// What the next dialog gives.
    pub picked: Option<File>,
    pub also_picked: Vec<File>,
    /// The browser's current entry, and those that a new one has been put after.
    pub address: HistoryEntry,
    pub history: Vec<HistoryEntry>,
    pub copied: String,
    pub refuses_copies: bool,
    /// What other programs have written.
    pub disk: BTreeMap<PathBuf, Vec<u8>>,
    pub stored: BTreeMap<String, String>,
    /// Then only the tab's own note can be written, as in a browser.
    pub is_full: bool,
    pub is_blocked: bool,
    pub is_browser: bool,
    pub browser_adapters: Option<String>,
    pub camera: Option<crate::video::Camera>,
    /// All that the workers have been asked, as text.
    pub questions: Vec<String>,
    /// A question that has all of these words goes unanswered for as long as they are here.
    pub stalls: Vec<&'static str>,
    /// Set by a job that is waiting for such an answer.
    has_stalled: bool,
    pub worker_failure: Option<String>,
    pub cpu_workers: usize,
    /// The worker that each run on the CPU was for.
    pub evaluated_by: Vec<Option<usize>>,
}

/// By its clock everything is slow, so a timing makes its least number of runs.
struct Worker {
    seconds: AtomicU64,
    on_report: Option<OnReport>,
}

impl Host for Worker {
    fn now(&self) -> Duration {
        Duration::from_secs(self.seconds.fetch_add(1, Ordering::Relaxed))
    }

    fn report(&self, bytes: &[u8]) {
        self.on_report.iter().for_each(|on_report| on_report(bytes));
    }
}

#[derive(Clone, Default)]
pub struct FakePlatform(Arc<Mutex<World>>);

impl FakePlatform {
    pub fn lock(&self) -> std::sync::LockResult<MutexGuard<'_, World>> {
        self.0.lock()
    }

    pub fn get(&self) -> MutexGuard<'_, World> {
        self.lock().unwrap()
    }
}

impl Platform for FakePlatform {
    fn spawn(&self, task: Task) {
        self.get().tasks.push(task);
    }

    fn ask(&self, Message { bytes: question, worker, on_report }: Message) -> LocalFuture<Result<Vec<u8>, String>> {
        if let Ok(Evaluate::NAME) = postcard::from_bytes(&question) {
            self.get().evaluated_by.push(worker);
        }
        let host = Worker { seconds: AtomicU64::new(0), on_report };
        let (platform, mut text) = (self.clone(), String::from_utf8_lossy(&question).into_owned());
        if let Ok((MakePlan::NAME, MakePlan { kind, .. })) = postcard::from_bytes(&question) {
            text += &format!("{kind:?}");
        }
        self.get().questions.push(text.clone());
        Box::pin(poll_fn(move |_| {
            let mut world = platform.get();
            world.has_stalled = !world.stalls.is_empty() && world.stalls.iter().all(|word| text.contains(word));
            match &world.worker_failure {
                _ if world.has_stalled => Poll::Pending,
                Some(failure) => Poll::Ready(Err(failure.clone())),
                None => Poll::Ready(Ok(tintype_ui::worker::serve(&question, &host))),
            }
        }))
    }

    fn cpu_workers(&self) -> usize {
        self.get().cpu_workers.max(1)
    }

    /// Each look at the clock takes a little time, so that whatever waits on it ends.
    fn now(&self) -> Duration {
        let mut world = self.get();
        if let Some(clock) = &mut world.clock {
            return clock();
        }
        world.now += Duration::from_millis(1);
        world.now
    }

    fn storage(&self) -> Stores {
        let seed = fastrand::Rng::with_seed(self.now().as_millis() as u64).u64(..);
        Stores { shared: Box::new(Store(self.clone())), tab: Box::new(Store(self.clone())), now: || 0, seed }
    }

    fn fetch(&self, path: &str) -> LocalFuture<Result<Vec<u8>, String>> {
        Box::pin(ready(tintype_examples::asset(path).map(Vec::from).ok_or_else(|| "no such file".into())))
    }

    fn pick_files(&self, _: &'static [&'static str], takes_several: bool) -> LocalFuture<Result<Vec<File>, String>> {
        let mut world = self.get();
        let (first, more) = (world.picked.take(), std::mem::take(&mut world.also_picked));
        Box::pin(ready(Ok(first.into_iter().chain(more.into_iter().filter(|_| takes_several)).collect())))
    }

    fn read_dropped(&self, dropped: DroppedFileHandle) -> LocalFuture<Result<File, String>> {
        let name = dropped.path().display().to_string();
        Box::pin(ready(dropped.bytes().map(|bytes| File { name, path: None, bytes: bytes.into() })))
    }

    fn read_file(&self, path: &Path) -> LocalFuture<Result<Option<File>, String>> {
        let file = |bytes: &Vec<u8>| File { name: path.display().to_string(), path: None, bytes: bytes[..].into() };
        Box::pin(ready(Ok(self.get().disk.get(path).map(file))))
    }

    fn save_file(&self, to: Destination, bytes: Vec<u8>) -> LocalFuture<Result<Option<PathBuf>, String>> {
        let path = match to {
            Destination::Ask(name) => name.into(),
            Destination::Path(path) => path,
        };
        self.get().saved.push((path.display().to_string(), bytes));
        Box::pin(ready(Ok(Some(path))))
    }

    fn page(&self) -> String {
        "https://example.org/tintype/".into()
    }

    fn show_address(&self, entry: &HistoryEntry, is_new: bool) {
        let mut world = self.get();
        let before = std::mem::replace(&mut world.address, entry.clone());
        world.history.extend(is_new.then_some(before));
    }

    fn copy(&self, _: &egui::Context, text: String) -> LocalFuture<bool> {
        let mut world = self.get();
        if !world.refuses_copies {
            world.copied = text;
        }
        Box::pin(ready(!world.refuses_copies))
    }

    fn browser_adapters(&self) -> LocalFuture<Option<String>> {
        Box::pin(ready(self.get().browser_adapters.clone()))
    }

    fn media(&self) -> Option<&dyn tintype_ui::platform::Media> {
        self.get().camera.is_some().then_some(self)
    }

    fn is_desktop(&self) -> bool {
        !self.get().is_browser
    }
}

struct Store(FakePlatform);

impl Store {
    fn open(&self) -> Result<MutexGuard<'_, World>, StorageError> {
        Some(self.0.get()).filter(|world| !world.is_blocked).ok_or(StorageError::Blocked("by the user".into()))
    }
}

impl Storage for Store {
    fn get(&self, key: &str) -> Result<Option<String>, StorageError> {
        Ok(self.open()?.stored.get(key).cloned())
    }

    fn set(&self, key: &str, value: &str) -> Result<(), StorageError> {
        let mut world = self.open()?;
        let has_room = !world.is_full || key == "tintype-tab";
        has_room.then(|| _ = world.stored.insert(key.into(), value.into())).ok_or(StorageError::Full)
    }

    fn remove(&self, key: &str) -> Result<(), StorageError> {
        self.open()?.stored.remove(key);
        Ok(())
    }

    fn keys(&self) -> Result<Vec<String>, StorageError> {
        Ok(self.open()?.stored.keys().cloned().collect())
    }
}

pub fn address_of(link: &Link) -> HistoryEntry {
    HistoryEntry::new(link.url("").unwrap())
}

/// It derefs to kittest's harness.
pub struct App {
    harness: Harness<'static, Option<Playground>>,
    pub world: FakePlatform,
    /// The jobs that wait for a worker that has stalled.
    pub stalled: Vec<LocalFuture<()>>,
}

impl App {
    /// A wide, light playground that has run `source`, and is paused if that is an animation.
    pub fn open(source: &str) -> Self {
        let mut link = Link::new(source);
        link.view.paused = source.contains(" from ");
        let mut app = Self::start(Start::Address(address_of(&link)), FakePlatform::default());
        app.settle();
        app
    }

    /// Loads the page at an entry of the history.
    pub fn visit(entry: &HistoryEntry, world: &FakePlatform) -> Self {
        world.get().address = entry.clone();
        let mut app = Self::start(Start::Address(entry.clone()), world.clone());
        app.settle();
        app
    }

    /// Goes to an entry without loading the page.
    pub fn follow(&mut self, entry: &HistoryEntry) {
        self.world.get().address = entry.clone();
        self.send(Command::Follow(entry.clone()));
    }

    pub fn address(&self) -> HistoryEntry {
        self.world.get().address.clone()
    }

    pub fn playground(&mut self) -> &mut Playground {
        self.harness.state_mut().as_mut().unwrap()
    }

    pub fn source(&self) -> &str {
        &self.model().document.source
    }

    /// One that has yet to draw.
    pub fn start(start: Start, world: FakePlatform) -> Self {
        let WgpuSetup::CreateNew(mut setup) = default_wgpu_setup() else { unreachable!() };
        setup.device_descriptor = Arc::new(|adapter| LimitsChoice::Device.descriptor(adapter));
        Self::start_on(setup.into(), start, world)
    }

    pub fn start_on(setup: WgpuSetup, start: Start, world: FakePlatform) -> Self {
        let graphics = create_render_state(setup, RendererOptions::PREDICTABLE);
        let frame = |ui: &mut egui::Ui, playground: &mut Option<Playground>| {
            // kittest's own `ui` has a margin.
            let whole = egui::UiBuilder::new().max_rect(ui.ctx().content_rect());
            let mut ui = egui::Ui::new(ui.ctx().clone(), egui::Id::unique("playground"), whole);
            playground.iter_mut().for_each(|playground| playground.ui(&mut ui));
        };
        let builder = Harness::builder().with_size(WIDE).with_render_cursor(false);
        let renderer = WgpuTestRenderer::from_render_state(graphics.clone());
        let mut harness = builder.renderer(renderer).build_ui_state(frame, None);
        let playground = Playground::new(Window { context: &harness.ctx, graphics: &graphics }, world.clone(), start);
        harness.ctx.set_theme(Theme::Light);
        *harness.state_mut() = Some(playground);
        Self { harness, world, stalled: Vec::new() }
    }

    /// By this clock everything is slow, so a timing makes its least number of runs.
    pub fn use_fast_clock(&self) {
        let mut now = self.world.get().now;
        self.world.get().clock = Some(Box::new(move || {
            now += Duration::from_millis(40);
            now
        }));
    }

    pub fn model(&self) -> &Model {
        self.harness.state().as_ref().unwrap().model()
    }

    pub fn send(&mut self, command: Command) {
        self.harness.state().as_ref().unwrap().handle().send(command);
        self.settle();
    }

    pub fn edit(&mut self, source: &str) {
        self.send(Command::Edit(source.into()));
    }

    pub fn click(&mut self, label: &str) {
        self.harness.get_by_label(label).click();
        self.settle();
    }

    /// Presses the primary button at the first place, and lets go at the last.
    pub fn drag(&mut self, path: &[Pos2]) {
        let button = |pos, pressed| Event::PointerButton {
            pos,
            button: PointerButton::Primary,
            pressed,
            modifiers: Modifiers::NONE,
        };
        self.harness.hover_at(path[0]);
        self.harness.event(button(path[0], true));
        path[1..].iter().for_each(|&position| self.harness.hover_at(position));
        self.harness.event(button(path[path.len() - 1], false));
        self.settle();
    }

    pub fn shows(&self, text: &str) -> bool {
        self.harness.query_all_by_label_contains(text).next().is_some()
    }

    /// Draws a frame and runs the jobs that it starts. Returns whether another frame is wanted within a second.
    pub fn frame(&mut self) -> bool {
        self.harness.step();
        let mut world = self.world.get();
        let delay = self.harness.output().viewport_output[&egui::ViewportId::ROOT].repaint_delay;
        let (tasks, is_soon) = (std::mem::take(&mut world.tasks), delay <= Duration::from_secs(1));
        world.now += if is_soon && tasks.is_empty() { delay.max(FRAME) } else { FRAME };
        drop(world);
        let mut is_busy = is_soon;
        for mut job in std::mem::take(&mut self.stalled).into_iter().chain(tasks.into_iter().map(|task| task())) {
            let has_ended = pollster::block_on(poll_fn(|context| match job.as_mut().poll(context) {
                Poll::Pending if std::mem::take(&mut self.world.get().has_stalled) => Poll::Ready(false),
                progress => progress.map(|()| true),
            }));
            is_busy |= has_ended;
            self.stalled.extend((!has_ended).then_some(job));
        }
        is_busy
    }

    /// Draws frames and runs jobs until there are none left of either, which must happen.
    pub fn settle(&mut self) {
        let is_at_rest = (0..200).any(|_| !self.frame());
        assert!(is_at_rest, "the playground never came to rest: {:?}", self.harness.ctx.repaint_causes());
    }

    pub fn screenshot(&mut self) -> RgbaImage {
        self.harness.render().unwrap()
    }

    /// Lays the playground out in both themes at both widths, and keeps the pictures if that was asked for.
    pub fn shoot(&mut self, name: &str) {
        self.shoot_menu(name, None);
    }

    /// The same with the menu of this button open, which a change of layout would close.
    pub fn shoot_menu(&mut self, name: &str, button: Option<&str>) {
        for (size, width) in [(PHONE, "phone"), (WIDE, "wide")] {
            for (theme, shade) in [(Theme::Dark, "dark"), (Theme::Light, "light")] {
                self.harness.set_size(size).ctx.set_theme(theme);
                self.settle();
                if let Some(button) = button.filter(|_| !egui::Popup::is_any_open(&self.harness.ctx)) {
                    self.click(button);
                }
                crate::save_screenshot(&format!("{name}-{width}-{shade}"), || self.screenshot());
            }
        }
    }
}

impl Deref for App {
    type Target = Harness<'static, Option<Playground>>;

    fn deref(&self) -> &Self::Target {
        &self.harness
    }
}

impl DerefMut for App {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.harness
    }
}
