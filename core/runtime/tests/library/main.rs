//! The library as a program that embeds it would use it. These need a device; a software one will do.

mod animation;
mod buffers;
mod cache;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod cuda;
mod handlers;
mod interop;
mod names;
mod progress;
mod runs;
mod sequence;
mod tiles;

use std::sync::Mutex;

use tintype_runtime::{Array, Backend, Context, Device, DeviceOptions, Pipeline, Type, Wait};

/// On CUDA if `TINTYPE_TEST_CUDA` is set, as it is by `cargo xtask test cuda`.
fn open() -> Device {
    if std::env::var_os("TINTYPE_TEST_CUDA").is_some() {
        return Device::open(DeviceOptions { backend: Backend::Cuda, ..DeviceOptions::default() }).wait().unwrap();
    }
    open_wgpu()
}

fn open_wgpu() -> Device {
    let device = Device::open(DeviceOptions::default()).wait().unwrap();
    assert_eq!(device.info().fallback, None, "these tests need a GPU or a software Vulkan driver");
    device
}

#[track_caller]
fn parse(source: &str) -> Pipeline {
    Pipeline::parse(source).unwrap()
}

fn bytes(values: &[u8]) -> Array {
    Array::from_bytes(Type::U8, vec![values.len()], values.to_vec()).unwrap()
}

const DOUBLE: &str = "input v: u8[N]\nf(x) = v(x) * 2\noutput f[N]";

/// The caller's own data: what its handlers were told.
#[derive(Default)]
struct Heard(Mutex<Vec<String>>);

impl Heard {
    fn add(&self, message: String) {
        self.0.lock().unwrap().push(message);
    }

    /// Sorted, and without the repeats of a value that was computed twice.
    fn take(&self) -> Vec<String> {
        let mut messages = std::mem::take(&mut *self.0.lock().unwrap());
        messages.sort();
        messages.dedup();
        messages
    }
}

/// A context whose handlers note what they are told.
fn listening() -> Context<Heard> {
    let mut context = Context::new(Heard::default());
    context.on_print(|heard, line| heard.add(line.into())).on_error(|heard, error| heard.add(error.to_string()));
    context
}

/// The uploads and the downloads so far.
fn transfers(device: &Device) -> (u64, u64) {
    (device.activity().uploads, device.activity().downloads)
}
