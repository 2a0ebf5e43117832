//! `f64` on a device that has none, as in a browser.

use egui_kittest::wgpu::default_wgpu_setup;
use tintype_runtime::link::Link;
use tintype_ui::Start;

use crate::app::{App, FakePlatform, address_of};

#[test]
fn the_cpu_computes_the_picture_and_says_so() {
    let link = Link::new("f(x, y) = ((f64(x + y) * 1e-12 + 1) % 1) * 4e10\noutput f[13, 7]");
    // The default device has no optional features.
    let mut app = App::start_on(default_wgpu_setup(), Start::Address(address_of(&link)), FakePlatform::default());
    app.settle();
    assert!(app.shows("so the CPU runs this"));
    assert_eq!(app.colour([3, 2]), [51; 3]);
}
