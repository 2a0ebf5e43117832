//! Hosts the playground on a canvas.

use std::cell::RefCell;
use std::sync::Arc;

use eframe::egui_wgpu::WgpuSetupCreateNew;
use eframe::{CreationContext, WebOptions, WebRunner, egui};
use tintype_runtime::LimitsChoice;
use tintype_ui::model::Command;
use tintype_ui::platform::HistoryEntry;
use tintype_ui::{Playground, Start, Window};
use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

use crate::browser::{self, Browser};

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
    state: String,
    is_embedded: bool,
) -> Result<JsValue, JsValue> {
    let start = if is_embedded { Start::Embed(fragment) } else { Start::Address(HistoryEntry { fragment, state }) };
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

/// The user has put another link in the address bar, or gone back or forward to one.
#[wasm_bindgen(js_name = followLink)]
pub fn follow_link(fragment: String, state: String) {
    with_playground(|playground| playground.handle().send(Command::Follow(HistoryEntry { fragment, state })));
}

/// Whether the page can be left without losing text.
#[wasm_bindgen(js_name = mayLeave)]
pub fn may_leave() -> bool {
    PLAYGROUND.with_borrow_mut(|slot| slot.as_mut().is_none_or(Playground::may_leave))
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

    /// eframe would only log a clipboard that refuses the editor's copy or cut.
    fn output_hook(&mut self, context: &egui::Context, output: &mut egui::FullOutput) {
        output.platform_output.commands.retain(|command| {
            let egui::OutputCommand::CopyText(text) = command else { return true };
            _ = browser::copy(context, text);
            false
        });
    }

    fn as_any_mut(&mut self) -> Option<&mut dyn std::any::Any> {
        Some(self)
    }
}
