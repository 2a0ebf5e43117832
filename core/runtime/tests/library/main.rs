//! The library as a program that embeds it would use it. These need a device; a software one will do.

mod animation;
mod buffers;
mod cache;
mod cpu;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod cuda;
mod doubles;
mod handlers;
mod hosts;
mod interop;
mod names;
mod partition;
mod progress;
mod runs;
mod sequence;
mod sizes;
mod specializing;

use std::sync::Mutex;

use tintype_runtime::{Array, Backend, Context, Device, DeviceOptions, Pipeline, Wait};

const WGPU: Backend = if cfg!(target_os = "macos") { Backend::Metal } else { Backend::Vulkan };

/// On CUDA if `TINTYPE_TEST_CUDA` is set, as it is by `cargo xtask test cuda`.
fn open() -> Device {
    if std::env::var_os("TINTYPE_TEST_CUDA").is_some() {
        return Device::open(DeviceOptions { backend: Backend::Cuda, ..DeviceOptions::default() }).wait().unwrap();
    }
    open_wgpu()
}

fn open_wgpu() -> Device {
    let opened = Device::open(DeviceOptions { backend: WGPU, ..DeviceOptions::default() }).wait();
    opened.expect("these tests need a GPU or a software Vulkan driver")
}

#[track_caller]
fn parse(source: &str) -> Pipeline {
    Pipeline::parse(source).unwrap()
}

fn bytes(values: &[u8]) -> Array {
    Array::from(values)
}

const DOUBLE: &str = "input v: u8[N]\nf(x) = v(x) * 2\noutput f[N]";

/// The caller's own data: the messages that its handlers received.
#[derive(Default)]
struct MessageLog(Mutex<Vec<String>>);

impl MessageLog {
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

/// A context whose handlers log their messages.
fn logging_context() -> Context<MessageLog> {
    let mut context = Context::new(MessageLog::default());
    context.on_print(|log, line| log.add(line.into())).on_error(|log, error| log.add(error.to_string()));
    context
}

/// The uploads and the downloads so far.
fn transfers(device: &Device) -> (u64, u64) {
    (device.activity().uploads, device.activity().downloads)
}
