//! Hosts the playground on a canvas.

use std::cell::RefCell;
use std::sync::Arc;

use eframe::egui_wgpu::WgpuSetupCreateNew;
use eframe::{CreationContext, WebOptions, WebRunner, egui};
use tintype_runtime::LimitsChoice;
use tintype_ui::model::Command;
use tintype_ui::{Playground, Start, Window};
use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

use crate::browser::Browser;

thread_local! {
    static RUNNER: WebRunner = WebRunner::new();
    /// It outlives each canvas and its device.
    static PLAYGROUND: RefCell<Option<Playground>> = const { RefCell::new(None) };
}

/// Resolves to the canvas's `GPUDevice`, if it has one. Called again, it moves the playground to another canvas.
#[wasm_bindgen(js_name = startPlayground)]
pub async fn start_playground(
    canvas: HtmlCanvasElement,
    fragment: String,
    is_embedded: bool,
    is_return: bool,
) -> Result<JsValue, JsValue> {
    let start = match (is_embedded, is_return) {
        (true, _) => Start::Embed(fragment),
        (_, true) => Start::Return(fragment),
        _ if fragment.is_empty() => Start::Resume,
        _ => Start::Link(fragment),
    };
    let create = move |creation: &CreationContext| {
        let graphics = creation.wgpu_render_state.as_ref().ok_or("the canvas has no device")?;
        let window = Window { context: &creation.egui_ctx, graphics };
        PLAYGROUND.with_borrow_mut(|slot| match slot {
            Some(playground) => playground.move_to(window),
            None => *slot = Some(Playground::new(window, Browser::new(is_embedded), start)),
        });
        let device = graphics.device.as_webgpu().map_or(JsValue::UNDEFINED, JsValue::from);
        Ok(Box::new(Page { device }) as Box<dyn eframe::App>)
    };
    // Dithering would change the picture's pixels.
    let mut options = WebOptions { dithering: false, ..WebOptions::default() };
    options.wgpu_options.wgpu_setup = wgpu_setup().into();
    if is_embedded {
        options.should_prevent_default = Box::new(|event| !matches!(event, egui::Event::MouseWheel { .. }));
    }
    let runner = RUNNER.with(WebRunner::clone);
    runner.start(canvas, options, Box::new(create)).await?;
    Ok(runner.app_mut::<Page>().map(|page| page.device.clone()).unwrap_or_default())
}

/// The user has put another link in the address bar.
#[wasm_bindgen(js_name = followLink)]
pub fn follow_link(fragment: String) {
    with_playground(|playground| playground.host().send(Command::Follow(fragment)));
}

#[wasm_bindgen(js_name = leavePlayground)]
pub fn leave_playground() {
    with_playground(Playground::close);
}

fn with_playground(action: impl FnOnce(&mut Playground)) {
    PLAYGROUND.with_borrow_mut(|slot| slot.as_mut().map(action));
}

/// Asks WebGPU for all that pipelines can use. Without WebGPU, eframe draws with WebGL on its own terms.
fn wgpu_setup() -> WgpuSetupCreateNew {
    let mut setup = WgpuSetupCreateNew::without_display_handle();
    let for_drawing_only = setup.device_descriptor;
    setup.device_descriptor = Arc::new(move |adapter| match adapter.get_info().backend {
        wgpu::Backend::BrowserWebGpu => LimitsChoice::Device.descriptor(adapter),
        _ => for_drawing_only(adapter),
    });
    setup
}

struct Page {
    device: JsValue,
}

impl eframe::App for Page {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        with_playground(|playground| playground.ui(ui));
    }

    fn as_any_mut(&mut self) -> Option<&mut dyn std::any::Any> {
        Some(self)
    }
}
