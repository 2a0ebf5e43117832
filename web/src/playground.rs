//! Hosts the playground on a canvas.

use std::sync::Arc;
use std::time::Duration;

use eframe::egui_wgpu::WgpuSetupCreateNew;
use eframe::{CreationContext, WebOptions, WebRunner, egui};
use tintype_runtime::{Device, LimitsChoice};
use tintype_ui::Playground;
use tintype_ui::platform::{Pending, Platform, Task};
use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

/// Resolves once the playground has taken over `canvas`.
#[wasm_bindgen(js_name = startPlayground)]
pub async fn start_playground(canvas: HtmlCanvasElement) -> Result<(), JsValue> {
    // Dithering would change the picture's pixels.
    let mut options = WebOptions { dithering: false, ..WebOptions::default() };
    options.wgpu_options.wgpu_setup = wgpu_setup().into();
    let create = |creation: &CreationContext| {
        let playground = Playground::new(&creation.egui_ctx, &device(creation)?, Browser);
        Ok(Box::new(Page(playground)) as Box<dyn eframe::App>)
    };
    WebRunner::new().start(canvas, options, Box::new(create)).await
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

fn device(creation: &CreationContext) -> Result<Device, tintype_runtime::Error> {
    match &creation.wgpu_render_state {
        Some(state) if state.adapter.get_info().backend == wgpu::Backend::BrowserWebGpu => {
            Device::adopt(state.device.clone(), state.queue.clone(), LimitsChoice::Device)
        }
        _ => Ok(Device::reference(LimitsChoice::Device)),
    }
}

struct Page(Playground);

impl eframe::App for Page {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.0.ui(ui);
    }
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance)]
    fn now() -> f64;
}

struct Browser;

impl Platform for Browser {
    fn spawn(&self, task: Task) {
        wasm_bindgen_futures::spawn_local(task());
    }

    fn now(&self) -> Duration {
        Duration::from_secs_f64(now() / 1000.0)
    }

    fn save_file(&self, name: String, _: Vec<u8>) -> Pending<Result<(), String>> {
        Box::pin(async move { Err(format!("This page can't save {name}.")) })
    }
}
