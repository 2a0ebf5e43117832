//! Plans on a GPU, through wgpu or CUDA. Every call into either happens inside [`Gpu::guard`], so its errors come back
//! as values.
//!
//! The two differ only in [`Gpu`], buffers, kernels, the recorder, repacking and timestamps. All else is built on those.

mod buffer;
mod job;
mod kernels;
mod probe;
mod program;
mod recorder;
mod repack;
mod repeat;
mod resident;
mod saved;
mod serial;
mod shader;

#[cfg(test)]
mod tests;
mod timestamps;

pub(crate) use buffer::{Allocation, Pool};
pub(crate) use job::{Job, Operands};
pub(crate) use kernels::{Kernel, Kernels, uniform_bytes};
pub(crate) use probe::{Probe, Words};
pub(crate) use program::{BufferSet, Program};
pub(crate) use repeat::time_by_repeating;
pub(crate) use resident::Resident;
pub(crate) use timestamps::{Timed, time_kernels};

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use futures_channel::oneshot;

#[cfg(cuda)]
use crate::cuda::{self, Cuda};
use crate::{Activity, Diagnostic, KernelCache, lock};
use recorder::Recorder;
use serial::SerialNumber;

const KILLED: &str = "the system stopped some of its work, as macOS does with work that takes too long";

pub(crate) enum Api {
    Wgpu(wgpu::Device, wgpu::Queue),
    #[cfg(cuda)]
    Cuda(Cuda),
}

pub(crate) struct Gpu {
    api: Api,
    /// Why the device was lost, once it is.
    lost: Arc<OnceLock<String>>,
    cache: KernelCache,
    /// The most for each allocation of a caller's buffer.
    binding_bytes: u64,
    /// Compiled when a caller's buffer first needs it.
    repack: OnceLock<Kernel>,
    /// `None` where the API itself reports work that was killed. Made by the first submission.
    serial: Option<OnceLock<SerialNumber>>,
    activity: Mutex<Activity>,
}

impl Gpu {
    pub fn new(api: Api, cache: KernelCache, binding_bytes: u64) -> Self {
        let mut gpu = Self {
            api,
            lost: Arc::default(),
            cache,
            binding_bytes,
            repack: OnceLock::new(),
            serial: None,
            activity: Mutex::default(),
        };
        if let Some((device, _)) = gpu.wgpu() {
            let lost = Arc::clone(&gpu.lost);
            device.set_device_lost_callback(move |_, reason| _ = lost.set(reason));
            gpu.serial = SerialNumber::is_needed(device.adapter_info().backend).then(OnceLock::new);
        }
        gpu
    }

    pub fn wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        match &self.api {
            Api::Wgpu(device, queue) => Some((device, queue)),
            #[cfg(cuda)]
            Api::Cuda(_) => None,
        }
    }

    #[cfg(cuda)]
    pub fn cuda(&self) -> Option<&Cuda> {
        if let Api::Cuda(cuda) = &self.api { Some(cuda) } else { None }
    }

    pub fn is_lost(&self) -> bool {
        self.lost.get().is_some()
    }

    /// Does `work` at once. The future gives its result unless the API objected; `action` completes "could not ...".
    pub fn guard<T, W: FnOnce() -> T>(
        &self,
        action: &str,
        work: W,
    ) -> impl Future<Output = Result<T, Diagnostic>> + use<'_, T, W> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        // Causes come before their consequences. In a browser wgpu panics on an internal error that it is shown;
        // there, using the broken object is a validation error anyway.
        let filters: &[_] = if cfg!(target_family = "wasm") {
            &[OutOfMemory, Validation]
        } else {
            &[OutOfMemory, Internal, Validation]
        };
        let push = |&filter| Some(self.wgpu()?.0.push_error_scope(filter));
        let scopes: Vec<_> = filters.iter().rev().filter_map(push).collect();
        let submitted = || self.serial().map_or(0, SerialNumber::submitted);
        let (before, result) = (submitted(), work());
        let passes = submitted().wrapping_sub(before);
        let verdicts: Vec<_> = scopes.into_iter().rev().map(wgpu::ErrorScopeGuard::pop).collect();
        let (action, refusal) = (action.to_owned(), self.take_refusal());
        async move {
            if let Some(cause) = refusal {
                return Err(self.fault(&action, &cause));
            }
            for verdict in verdicts {
                let Some(error) = verdict.await else { continue };
                self.serial().inspect(|serial| serial.excuse(passes));
                return Err(match error {
                    wgpu::Error::OutOfMemory { .. } => self.fault(&action, "it is out of memory"),
                    _ => self.fault(&action, error.to_string().trim()),
                });
            }
            self.alive(&action).map(|()| result)
        }
    }

    /// Submits what `record` records at once, as one command buffer. The future gives the verdict.
    pub fn submit<R: FnOnce(&mut Recorder)>(
        &self,
        action: &str,
        record: R,
    ) -> impl Future<Output = Result<(), Diagnostic>> + use<'_, R> {
        self.guard(action, || self.submit_unguarded(record))
    }

    /// Like [`submit`](Self::submit), into an encoder that its owner will submit.
    pub async fn record_into(
        &self,
        action: &str,
        encoder: &mut wgpu::CommandEncoder,
        record: impl FnOnce(&mut Recorder),
    ) -> Result<(), Diagnostic> {
        self.guard(action, || record(&mut Recorder::new(encoder, None))).await
    }

    fn submit_unguarded(&self, record: impl FnOnce(&mut Recorder)) {
        match &self.api {
            Api::Wgpu(device, queue) => {
                let mut encoder = device.create_command_encoder(&Default::default());
                let serial = self.serial.as_ref().map(|serial| serial.get_or_init(|| SerialNumber::new(device)));
                let mut recorder = Recorder::new(&mut encoder, serial);
                record(&mut recorder);
                let passes = recorder.finish();
                let submit = || _ = queue.submit([encoder.finish()]);
                match serial {
                    Some(serial) => serial.count(passes, submit),
                    None => submit(),
                }
            }
            #[cfg(cuda)]
            Api::Cuda(cuda) => record(&mut Recorder::Cuda(cuda::Recorder::new(cuda))),
        }
    }

    fn serial(&self) -> Option<&SerialNumber> {
        self.serial.as_ref()?.get()
    }

    pub fn activity(&self) -> Activity {
        *lock(&self.activity)
    }

    fn count(&self, add: impl FnOnce(&mut Activity)) {
        add(&mut lock(&self.activity));
    }

    /// Waits for all that was submitted.
    pub async fn finish(&self) -> Result<(), Diagnostic> {
        const ACTION: &str = "finish the run";
        match &self.api {
            Api::Wgpu(device, queue) => {
                let (done, is_done) = oneshot::channel();
                queue.on_submitted_work_done(move || _ = done.send(()));
                self.wait(device, ACTION, is_done).await
            }
            #[cfg(cuda)]
            Api::Cuda(cuda) => self.guard(ACTION, || cuda.finish()).await,
        }
    }

    /// Waits for one of wgpu's callbacks. Natively that blocks; a browser calls back by itself.
    async fn wait<T>(
        &self,
        device: &wgpu::Device,
        action: &str,
        callback: oneshot::Receiver<T>,
    ) -> Result<T, Diagnostic> {
        let reading = match self.serial().zip(self.wgpu()) {
            Some((serial, (_, queue))) => self.guard(action, || serial.start_reading(device, queue)).await?,
            None => None,
        };
        // wgpu panics if the device is lost while it is being polled.
        match catch_unwind(AssertUnwindSafe(|| device.poll(wgpu::PollType::wait_indefinitely()))) {
            Ok(Ok(_)) => self.alive(action)?,
            Ok(Err(error)) => return Err(self.fault(action, &error.to_string())),
            Err(_) => return Err(self.fault(action, self.lost.get_or_init(|| "it stopped answering".into()))),
        }
        let silent = || self.fault(action, "it never answered");
        let result = callback.await.map_err(|_| silent())?;
        if let Some(reading) = reading
            && !reading.finish().await.ok_or_else(silent)?
        {
            // Nobody can tell which buffers hold what they should.
            self.lost.get_or_init(|| KILLED.into());
        }
        self.alive(action).map(|()| result)
    }

    /// Why a call into CUDA failed, if one did. wgpu has its error scopes.
    fn take_refusal(&self) -> Option<String> {
        #[cfg(cuda)]
        if let Some(cuda::Refusal { cause, is_fatal }) = Cuda::take_refusal() {
            return Some(if is_fatal { self.lost.get_or_init(|| cause).clone() } else { cause });
        }
        None
    }

    fn alive(&self, action: &str) -> Result<(), Diagnostic> {
        self.lost.get().map_or(Ok(()), |reason| Err(self.fault(action, reason)))
    }

    /// A lost device explains any other error, so it is reported in its place.
    fn fault(&self, action: &str, cause: &str) -> Diagnostic {
        let message = match self.lost.get().map(String::as_str) {
            Some("") => format!("the device was lost, and could not {action}"),
            Some(reason) => format!("the device was lost, and could not {action}: {reason}"),
            None => format!("the device could not {action}: {cause}"),
        };
        Diagnostic::error(None, message)
    }
}
