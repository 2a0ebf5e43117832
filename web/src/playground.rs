//! Hosts the playground on a canvas.

use std::cell::RefCell;
use std::sync::Arc;

use eframe::egui_wgpu::WgpuSetupCreateNew;
use eframe::{CreationContext, WebOptions, WebRunner, egui};
use tintype_runtime::LimitsChoice;
use tintype_ui::model::{Command, Notice};
use tintype_ui::platform::HistoryEntry;
use tintype_ui::{Playground, Start, Window};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::HtmlCanvasElement;

use crate::browser::{self, Browser};
use crate::mirror::{self, Mirror};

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
    let mirrored = canvas.clone();
    let create = move |creation: &CreationContext| {
        let graphics = creation.wgpu_render_state.as_ref().ok_or("the canvas has no device")?;
        let window = Window { context: &creation.egui_ctx, graphics };
        PLAYGROUND.with_borrow_mut(|slot| match slot {
            Some(playground) => playground.move_to(window),
            None => *slot = Some(Playground::new(window, Browser::new(is_embedded, advance), start)),
        });
        if mirror::has_coarse_pointer() {
            tintype_ui::theme::enlarge_for_touch(&creation.egui_ctx);
        }
        let mirror = Mirror::new(&creation.egui_ctx, &mirrored, is_embedded);
        let device = graphics.device.as_webgpu().map_or(JsValue::UNDEFINED, JsValue::from);
        Ok(Box::new(Page { device, mirror }) as Box<dyn eframe::App>)
    };
    // Dithering would change the picture's pixels.
    let mut options = WebOptions { dithering: false, ..WebOptions::default() };
    options.wgpu_options.wgpu_setup = wgpu_setup().into();
    if is_embedded {
        // The wheel, and a finger that goes up or down, scroll the page around it.
        options.should_prevent_default = Box::new(|event| {
            use egui::Event::{MouseWheel, PointerButton, PointerMoved};
            !matches!(event, MouseWheel { .. } | PointerMoved(_) | PointerButton { pressed: true, .. })
        });
    }
    let runner = RUNNER.with(WebRunner::clone);
    mirror::hold_focus();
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

fn advance() {
    with_playground(Playground::advance);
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

/// For the menu's Paste. The keys for it need no permission.
fn paste() {
    let pasting = JsFuture::from(mirror::paste_from_clipboard());
    wasm_bindgen_futures::spawn_local(async {
        if pasting.await.is_err() {
            let text = "The browser wouldn't let this page read the clipboard. Allow that, or paste with the keyboard.";
            with_playground(|playground| playground.handle().send(Command::Notify(Notice::warning(text))));
        }
    });
}

struct Page {
    device: JsValue,
    mirror: Mirror,
}

impl eframe::App for Page {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        with_playground(|playground| playground.ui(ui));
    }

    fn raw_input_hook(&mut self, _: &egui::Context, input: &mut egui::RawInput) {
        self.mirror.read(input);
    }

    fn output_hook(&mut self, context: &egui::Context, output: &mut egui::FullOutput) {
        self.mirror.write(context, output);
        for viewport in output.viewport_output.values_mut() {
            let pastes = viewport.commands.extract_if(.., |it| matches!(it, egui::ViewportCommand::RequestPaste));
            pastes.for_each(|_| paste());
        }
        // eframe would only log a clipboard that refuses the editor's copy or cut.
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
