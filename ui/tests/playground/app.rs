//! The whole playground in egui_kittest, on a platform whose jobs run between frames.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use egui::{Theme, Vec2, vec2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use egui_kittest::wgpu::{WgpuTestRenderer, create_render_state, default_wgpu_setup};
use egui_wgpu::{RendererOptions, WgpuSetup};
use image::RgbaImage;
use tintype_runtime::{Device, LimitsChoice};
use tintype_ui::Playground;
use tintype_ui::model::{Command, Model};
use tintype_ui::platform::{Pending, Platform, Task};

pub const WIDE: Vec2 = vec2(1440.0, 900.0);
pub const PHONE: Vec2 = vec2(390.0, 800.0);

/// What the playground has asked of its platform.
#[derive(Default)]
pub struct Outside {
    tasks: Vec<Task>,
    pub saved: Vec<(String, Vec<u8>)>,
}

#[derive(Clone)]
struct Bench {
    start: Instant,
    outside: Arc<Mutex<Outside>>,
}

impl Platform for Bench {
    fn spawn(&self, task: Task) {
        self.outside.lock().unwrap().tasks.push(task);
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn save_file(&self, name: String, bytes: Vec<u8>) -> Pending<Result<(), String>> {
        self.outside.lock().unwrap().saved.push((name, bytes));
        Box::pin(async { Ok(()) })
    }
}

/// It derefs to kittest's harness.
pub struct App {
    harness: Harness<'static, Option<Playground>>,
    pub outside: Arc<Mutex<Outside>>,
}

impl App {
    /// A wide, light playground that has run `source`.
    pub fn open(source: &str) -> Self {
        let WgpuSetup::CreateNew(mut setup) = default_wgpu_setup() else { unreachable!() };
        setup.device_descriptor = Arc::new(|adapter| LimitsChoice::Device.descriptor(adapter));
        let state = create_render_state(setup.into(), RendererOptions::PREDICTABLE);
        let device = Device::adopt(state.device.clone(), state.queue.clone(), LimitsChoice::Device).unwrap();
        let frame = |ui: &mut egui::Ui, playground: &mut Option<Playground>| {
            // kittest's own `ui` has a margin.
            let whole = egui::UiBuilder::new().max_rect(ui.ctx().content_rect());
            let mut ui = egui::Ui::new(ui.ctx().clone(), egui::Id::unique("playground"), whole);
            playground.iter_mut().for_each(|playground| playground.ui(&mut ui));
        };
        let builder = Harness::builder().with_size(WIDE).with_theme(Theme::Light).with_render_cursor(false);
        let mut harness = builder.renderer(WgpuTestRenderer::from_render_state(state)).build_ui_state(frame, None);
        let bench = Bench { start: Instant::now(), outside: Arc::default() };
        *harness.state_mut() = Some(Playground::new(&harness.ctx, &device, bench.clone()));
        let mut app = Self { harness, outside: bench.outside };
        app.send(Command::Edit(source.into()));
        app
    }

    pub fn model(&self) -> &Model {
        self.harness.state().as_ref().unwrap().model()
    }

    pub fn send(&mut self, command: Command) {
        self.harness.state().as_ref().unwrap().send(command);
        self.settle();
    }

    pub fn click(&mut self, label: &str) {
        self.harness.get_by_label(label).click();
        self.settle();
    }

    /// Draws frames and runs jobs until there are none left of either, which must happen.
    pub fn settle(&mut self) {
        for _ in 0..100 {
            self.harness.step();
            let tasks = std::mem::take(&mut self.outside.lock().unwrap().tasks);
            let delay = self.harness.output().viewport_output[&egui::ViewportId::ROOT].repaint_delay;
            if tasks.is_empty() && delay > Duration::from_secs(1) {
                return;
            }
            tasks.into_iter().for_each(|task| pollster::block_on(task()));
        }
        panic!("the playground never came to rest: {:?}", self.harness.ctx.repaint_causes());
    }

    pub fn screenshot(&mut self) -> RgbaImage {
        self.harness.render().unwrap()
    }

    /// Lays the playground out in both themes at both widths, and keeps the pictures if that was asked for.
    pub fn shoot(&mut self, name: &str) {
        for (size, width) in [(PHONE, "phone"), (WIDE, "wide")] {
            for (theme, shade) in [(Theme::Dark, "dark"), (Theme::Light, "light")] {
                self.harness.set_size(size).ctx.set_theme(theme);
                self.settle();
                if let Some(folder) = std::env::var_os("TINTYPE_SHOTS") {
                    self.screenshot().save(Path::new(&folder).join(format!("{name}-{width}-{shade}.png"))).unwrap();
                }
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
