//! The library as a program that embeds it would use it. These need a device; a software one will do.

mod cache;

use tintype_runtime::{Array, Device, DeviceOptions, Pipeline, Type, Wait};

fn open() -> Device {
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
