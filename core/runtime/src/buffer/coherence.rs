//! Moves a buffer's contents to the side that needs them. No lock is held while a device is awaited.

use std::sync::{Arc, MutexGuard};

use super::shared::Twin;
use super::{Buffer, Dirty};
use crate::gpu::{Gpu, Resident};
use crate::{Array, Diagnostic};

#[derive(Default)]
pub(super) struct State {
    pub name: Option<String>,
    /// `None` stands for zeros.
    host: Option<Arc<Array>>,
    pub device: Option<(Arc<Gpu>, Arc<Resident>)>,
    /// The other device, if two share the memory.
    pub twin: Option<Twin>,
    pub dirty: Dirty,
    /// Counts the markings, so that a copy that was overtaken isn't taken for the newest.
    version: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    /// Every element is about to be replaced, so nothing need be copied.
    Overwrite,
}

impl State {
    pub fn mark(&mut self, dirty: Dirty) {
        self.dirty = dirty;
        self.version += 1;
    }

    pub fn set_host(&mut self, contents: Array) {
        self.host = Some(Arc::new(contents));
        self.mark(Dirty::HOST);
    }
}

impl Buffer {
    pub(crate) async fn on_host(&self) -> Result<Arc<Array>, Diagnostic> {
        let ((gpu, resident), version) = {
            let mut state = self.sound_state()?;
            match state.device.clone().filter(|_| state.dirty.device) {
                Some(device) => (device, state.version),
                None => return self.host_contents(&mut state),
            }
        };
        let contents = Arc::new(resident.download(&gpu, &format!("give back {}", self.mention())).await?);
        let mut state = self.state();
        if state.version == version {
            (state.host, state.dirty) = (Some(Arc::clone(&contents)), Dirty::NEITHER);
        }
        Ok(contents)
    }

    /// Its memory on `gpu`, which for reading is up to date by the next submission.
    pub(crate) async fn on_device(&self, gpu: &Arc<Gpu>, access: Access) -> Result<Arc<Resident>, Diagnostic> {
        self.hand_to(gpu)?;
        let resident = match self.resident(gpu)? {
            Some(resident) => resident,
            None => self.allocate(gpu).await?,
        };
        if access == Access::Read && self.dirty().host {
            self.upload(gpu, &resident).await?;
        }
        Ok(resident)
    }

    pub(crate) fn replace(&self, contents: Array) -> Result<(), Diagnostic> {
        if (contents.ty(), contents.extents()) != (self.ty(), self.extents()) {
            let (buffer, ty, extents) = (self.mention(), contents.ty(), contents.extents());
            let error = Diagnostic::error(None, format!("{buffer} can't take an array of {ty}{extents:?}"));
            return Err(error.hint(format!("it holds {}", self.shape())));
        }
        self.state().set_host(contents);
        Ok(())
    }

    pub(super) async fn detach(&self) -> Result<(), Diagnostic> {
        // Another thread's run may write to it during the copy.
        loop {
            self.on_host().await?;
            let mut state = self.state();
            if !state.dirty.device {
                (state.twin, state.device) = (None, None);
                state.mark(Dirty::HOST);
                return Ok(());
            }
        }
    }

    /// A new array of its type and extents.
    pub(crate) fn zeros(&self) -> Result<Array, Diagnostic> {
        let bytes = self.extents().iter().try_fold(self.ty().bytes(), |bytes, &extent| bytes.checked_mul(extent));
        let zeros = bytes.and_then(|bytes| bytemuck::allocation::try_zeroed_vec(bytes).ok());
        let array = zeros.and_then(|zeros| Array::from_bytes(self.ty(), self.extents().to_vec(), zeros).ok());
        array.ok_or_else(|| Diagnostic::error(None, format!("the host has no room for {}", self.shape())))
    }

    /// Refuses the states that only [`set_dirty`](Self::set_dirty) can bring about.
    pub(crate) fn check(&self) -> Result<(), Diagnostic> {
        self.sound_state().map(drop)
    }

    fn sound_state(&self) -> Result<MutexGuard<'_, State>, Diagnostic> {
        let state = self.state();
        let fault = match state.dirty {
            Dirty { host: true, device: true } => "is dirty on both the host and the device",
            Dirty { device: true, .. } if state.device.is_none() => "is dirty on the device, but has no memory there",
            _ => return Ok(state),
        };
        drop(state);
        let error = Diagnostic::error(None, format!("{} {fault}", self.mention()));
        Err(error.hint("`set_dirty` should mark only a side that holds the newest contents"))
    }

    fn host_contents(&self, state: &mut State) -> Result<Arc<Array>, Diagnostic> {
        match &state.host {
            Some(contents) => Ok(Arc::clone(contents)),
            None => Ok(Arc::clone(state.host.insert(Arc::new(self.zeros()?)))),
        }
    }

    fn resident(&self, gpu: &Arc<Gpu>) -> Result<Option<Arc<Resident>>, Diagnostic> {
        let Some((owner, resident)) = self.sound_state()?.device.clone() else { return Ok(None) };
        if !Arc::ptr_eq(&owner, gpu) {
            let error = Diagnostic::error(None, format!("{} belongs to another device", self.mention()));
            return Err(error.hint("call `leave_device` on it first"));
        }
        Ok(Some(resident))
    }

    async fn allocate(&self, gpu: &Arc<Gpu>) -> Result<Arc<Resident>, Diagnostic> {
        let label = self.name().unwrap_or_else(|| self.shape());
        let fresh = gpu.guard(&format!("allocate {}", self.mention()), || Resident::new(gpu, label, self.layout()));
        let fresh = Arc::new(fresh.await?);
        {
            let mut state = self.state();
            if state.device.is_none() {
                state.device = Some((Arc::clone(gpu), Arc::clone(&fresh)));
                state.dirty.host |= state.host.is_some();
            }
        }
        // Another thread may have been quicker.
        Ok(self.resident(gpu)?.unwrap_or(fresh))
    }

    async fn upload(&self, gpu: &Gpu, resident: &Resident) -> Result<(), Diagnostic> {
        let action = format!("take in {}", self.mention());
        let (verdict, version) = {
            // The lock keeps other threads from finding it clean before the copy is in the queue.
            let mut state = self.state();
            if state.dirty != Dirty::HOST {
                return Ok(());
            }
            let contents = self.host_contents(&mut state)?;
            state.dirty = Dirty::NEITHER;
            (gpu.guard(&action, move || resident.upload(gpu, &contents)), state.version)
        };
        verdict.await.inspect_err(|_| {
            let mut state = self.state();
            state.dirty.host |= state.version == version;
        })
    }
}
