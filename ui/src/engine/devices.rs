//! Where pipelines run, and how their results reach the device that draws.

use tintype_runtime::{Backend, Buffer, Context, Device, DeviceOptions, Error, Type};

use crate::picture::Pixels;

#[derive(Clone)]
pub struct Devices {
    pub run: Device,
    /// The window's own, unless that can't run kernels.
    pub display: Option<Device>,
    /// Whether the display can read the buffers of a run in place.
    share_memory: bool,
}

impl Devices {
    pub fn of_window(window: &Device) -> Self {
        let display = (window.info().backend != Backend::Reference).then(|| window.clone());
        Self { run: window.clone(), share_memory: display.is_some(), display }
    }

    /// Pictures come by way of the host, unless the choice is the window's own adapter.
    pub async fn open(options: DeviceOptions, display: Option<Device>) -> Result<Self, Error> {
        let run = Device::open(options).await?;
        Ok(match display {
            Some(display) if display.info() == run.info() => Self::of_window(&display),
            display => Self { run, display, share_memory: false },
        })
    }

    /// For an output.
    pub(super) fn buffer(&self, ty: Type, extents: &[usize]) -> Buffer {
        Buffer::new(ty, extents)
    }

    pub(super) async fn pixels(&self, buffer: &Buffer) -> Result<Pixels, Error> {
        if let Some(display) = self.display.as_ref().filter(|_| self.share_memory && buffer.extents().len() > 1) {
            buffer.copy_to_device(display, Context::none()).await?;
            if let Some(memory) = buffer.memory().filter(|memory| memory.size() <= display.limits().binding_bytes) {
                return Ok(Pixels::Device(memory));
            }
        }
        Ok(Pixels::Host(buffer.read().await?))
    }
}
