//! The viewer on CUDA's results. `cargo xtask test cuda` runs this.

use egui_wgpu::WgpuSetupExisting;
use tintype_runtime::link::Link;
use tintype_runtime::{Backend, DeviceOptions, LimitsChoice, Wait, wgpu};
use tintype_ui::Start;
use tintype_ui::engine::Pixels;
use tintype_ui::model::Command;

use crate::app::{App, FakePlatform};

fn on_cuda(mut app: App) -> App {
    app.settle();
    app.send(Command::UseDevice(DeviceOptions { backend: Backend::Cuda, ..Default::default() }));
    assert_eq!(app.model().device.info().backend, Backend::Cuda);
    app
}

fn source(blue: u8) -> String {
    format!("f(x, y, c) = u8(select(c == 2, {blue}, x + 10 * y + 50 * c))\noutput f[13, 7, 3]")
}

fn is_in_place(app: &App) -> bool {
    matches!(app.model().results.picture.as_ref().unwrap().plane.pixels, Pixels::Device(_))
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_picture_is_drawn_from_cudas_own_memory() {
    let instance = wgpu::Instance::default();
    let power_preference = wgpu::PowerPreference::HighPerformance;
    let wanted = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    let adapter = instance.request_adapter(&wanted).wait().unwrap();
    let (device, queue) = LimitsChoice::Device.request_device(&adapter).wait().unwrap();
    let setup = WgpuSetupExisting { instance, adapter, device, queue }.into();
    let start = Start::Address(crate::app::address_of(&Link::new(source(0))));
    let mut app = on_cuda(App::start_on(setup, start, FakePlatform::default()));
    for blue in [10, 110, 210] {
        app.edit(&source(blue));
        assert_eq!((app.colour([3, 2]), is_in_place(&app)), ([23, 73, blue], true));
    }
    assert_eq!(app.model().device.activity().downloads, 0);
    app.shoot("cuda");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_window_that_cannot_share_says_why_and_still_shows_the_picture() {
    let mut app = on_cuda(App::open(&source(99)));
    assert!(app.shows("Pictures go through the host"));
    assert_eq!((app.colour([3, 2]), is_in_place(&app)), ([23, 73, 99], false));
}
