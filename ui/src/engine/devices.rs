//! Where pipelines run, and how their results reach the device that draws.

use tintype_runtime::info::DeviceType;
use tintype_runtime::{Backend, Buffer, Context, Device, DeviceOptions, Error, Type};

use super::picture::Pixels;
use crate::platform::Platform;

#[derive(Clone)]
pub struct Devices {
    pub run: Device,
    /// The window's device, unless that can't run kernels.
    pub display: Option<Device>,
    route: Route,
}

/// How the display device gets a run's buffers.
#[derive(Clone)]
enum Route {
    /// It ran the pipeline itself.
    Direct,
    /// It is Vulkan on CUDA's GPU, and they share the outputs' memory.
    Shared,
    /// They are copied through host memory. It has the error if sharing with CUDA failed.
    Host(Option<Error>),
}

impl Devices {
    fn of_window(window: &Device) -> Self {
        let display = (window.info().backend != Backend::Cpu).then(|| window.clone());
        let route = if display.is_some() { Route::Direct } else { Route::Host(None) };
        Self { run: window.clone(), display, route }
    }

    /// Those that the playground starts with.
    pub fn usual(window: &Device, platform: &dyn Platform) -> Self {
        let devices = Self::of_window(window);
        match platform.avoids_software_gpus() && window.device_type() == DeviceType::Cpu {
            true => Self { run: Device::cpu(), route: Route::Host(None), ..devices },
            false => devices,
        }
    }

    /// Pictures go through host memory, unless `options` choose the window's adapter, or CUDA on the same GPU.
    pub async fn open(options: DeviceOptions, display: Option<Device>) -> Result<Self, Error> {
        let run = Device::open(options).await?;
        Ok(match display {
            Some(display) if display.is_on_adapter_of(&run) => Self::of_window(&display),
            Some(display) if run.info().backend == Backend::Cuda => {
                let trial = Buffer::shared(&display, &run, Type::U8, &[1]).await;
                let route = trial.map_or_else(|error| Route::Host(Some(error)), |_| Route::Shared);
                Self { run, display: Some(display), route }
            }
            display => Self { run, display, route: Route::Host(None) },
        })
    }

    /// Why CUDA can't share memory with the display, if that was tried and failed.
    pub fn sharing_error(&self) -> Option<&Error> {
        if let Route::Host(sharing_error) = &self.route { sharing_error.as_ref() } else { None }
    }

    /// Allocates a buffer for an output.
    pub(super) async fn buffer(&self, ty: Type, extents: &[usize]) -> Result<Buffer, Error> {
        match (&self.route, &self.display) {
            (Route::Shared, Some(display)) => Buffer::shared(display, &self.run, ty, extents).await,
            _ => Ok(Buffer::new(ty, extents)),
        }
    }

    pub(super) async fn pixels(&self, buffer: &Buffer) -> Result<Pixels, Error> {
        let is_accessible = match self.route {
            Route::Direct => true,
            // Inputs are not shared.
            Route::Shared => buffer.memory().is_some(),
            Route::Host(_) => false,
        };
        if let Some(display) = self.display.as_ref().filter(|_| is_accessible && buffer.extents().len() > 1) {
            buffer.copy_to_device(display, Context::none()).await?;
            if let Some(pixels) = Pixels::in_place(buffer, display) {
                return Ok(pixels);
            }
        }
        Ok(Pixels::Host(buffer.read().await?))
    }
}
