//! Keeps an array's host and device copies coherent, with a dirty flag for each.
//!
//! No lock is held while the device is awaited.

use std::sync::{Arc, Mutex, MutexGuard};

use tintype_ir::Type;
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Layout, Part};
use wgpu::WasmNotSend;

use crate::allocation::host_zeros;
use crate::backend::Memory;
use crate::device_array::{DeviceArray, Rows};
use crate::executor::Executor;
use crate::sync::lock;

/// Which sides of a buffer hold changes that the other lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dirty {
    pub host: bool,
    pub device: bool,
}

impl Dirty {
    pub const NEITHER: Self = Self { host: false, device: false };
    pub const HOST: Self = Self { host: true, device: false };
    pub const DEVICE: Self = Self { host: false, device: true };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// Every element is about to be replaced, so nothing need be copied.
    Overwrite,
}

/// Passes the ownership of shared memory between two devices.
pub trait Handoff: WasmNotSend {
    /// Makes the work that `executor` is given from now on wait for all that the other device has been given.
    fn hand_to(&mut self, executor: &Executor) -> Result<(), Diagnostic>;
}

/// An array that is copied only when the other side needs it. Neither side has memory until it is used.
pub struct CoherentBuffer {
    ty: Type,
    extents: Vec<usize>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    name: Option<String>,
    /// `None` stands for zeros.
    host: Option<Arc<Array>>,
    device: Option<DeviceCopy>,
    peer: Option<Peer>,
    dirty: Dirty,
    /// Counts the changes, so that a transfer that raced with one doesn't clear its flag.
    version: u64,
}

#[derive(Clone)]
struct DeviceCopy {
    executor: Arc<Executor>,
    array: Arc<DeviceArray>,
}

/// Of two devices that share the memory, the one that doesn't own it now.
struct Peer {
    handoff: Box<dyn Handoff>,
    copy: DeviceCopy,
}

impl State {
    fn mark(&mut self, dirty: Dirty) {
        self.dirty = dirty;
        self.version += 1;
    }

    fn set_host(&mut self, contents: Array) {
        self.host = Some(Arc::new(contents));
        self.mark(Dirty::HOST);
    }
}

impl From<Array> for CoherentBuffer {
    fn from(contents: Array) -> Self {
        let buffer = Self::new(contents.ty(), contents.extents());
        buffer.state().set_host(contents);
        buffer
    }
}

impl CoherentBuffer {
    /// All zeros.
    pub fn new(ty: Type, extents: &[usize]) -> Self {
        Self { ty, extents: extents.to_vec(), state: Mutex::default() }
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn extents(&self) -> &[usize] {
        &self.extents
    }

    pub fn layout(&self) -> Layout {
        Layout::new(self.ty, self.extents.iter().map(|&extent| extent as u64).collect())
    }

    /// The size of a caller's memory that holds it with such rows.
    pub fn bytes_spanned(&self, rows: Rows) -> u64 {
        let layout = self.layout();
        rows.stride(&layout).saturating_mul(layout.rows())
    }

    pub fn name(&self) -> Option<String> {
        self.state().name.clone()
    }

    pub fn set_name(&self, name: String) {
        self.state().name = Some(name);
    }

    /// The type and the extents, as in `u8[640, 480]`.
    pub fn shape(&self) -> String {
        format!("{}{:?}", self.ty, self.extents)
    }

    /// How an error refers to it.
    pub fn description(&self) -> String {
        self.name().map_or_else(|| format!("a buffer of {}", self.shape()), |name| format!("the buffer `{name}`"))
    }

    pub fn dirty(&self) -> Dirty {
        self.state().dirty
    }

    pub fn set_dirty(&self, dirty: Dirty) {
        self.state().mark(dirty);
    }

    /// Refuses the inconsistent states that only [`set_dirty`](Self::set_dirty) can bring about.
    pub fn check(&self) -> Result<(), Diagnostic> {
        self.consistent_state().map(drop)
    }

    /// A new array of its type and extents.
    pub fn zeros(&self) -> Result<Array, Diagnostic> {
        host_zeros(self.ty, &self.extents)
    }

    /// Replaces the contents on the host.
    pub fn write(&self, contents: Array) -> Result<(), Diagnostic> {
        self.replace(contents).map(drop)
    }

    /// Like [`write`](Self::write), and gives back the array that the host had, unless a reader still has it.
    pub fn replace(&self, contents: Array) -> Result<Option<Array>, Diagnostic> {
        if (contents.ty(), contents.extents()) != (self.ty(), self.extents()) {
            let (buffer, ty, extents) = (self.description(), contents.ty(), contents.extents());
            let error = Diagnostic::argument(None, format!("{buffer} can't take an array of {ty}{extents:?}"));
            return Err(error.hint(format!("it holds {}", self.shape())));
        }
        let mut state = self.state();
        let earlier = state.host.take();
        state.set_host(contents);
        Ok(earlier.and_then(Arc::into_inner))
    }

    /// The newest contents, downloaded if need be.
    pub async fn on_host(&self) -> Result<Arc<Array>, Diagnostic> {
        let (DeviceCopy { executor, array }, version, stale) = {
            let mut state = self.consistent_state()?;
            match state.device.clone().filter(|_| state.dirty.device) {
                // Fresh memory for each frame of a video would cost more in page faults than the copy does.
                Some(copy) => (copy, state.version, state.host.take_if(|host| Arc::strong_count(host) == 1)),
                None => return self.host_contents(&mut state),
            }
        };
        let contents = Arc::new(
            array
                .download(&executor, &format!("give back {}", self.description()), stale.and_then(Arc::into_inner))
                .await?,
        );
        let mut state = self.state();
        if state.version == version {
            (state.host, state.dirty) = (Some(Arc::clone(&contents)), Dirty::NEITHER);
        }
        Ok(contents)
    }

    /// Its memory on a device, which for reading is up to date by the next submission.
    pub async fn on_device(&self, executor: &Arc<Executor>, access: Access) -> Result<Arc<DeviceArray>, Diagnostic> {
        self.hand_to(executor)?;
        let array = match self.device_array(executor)? {
            Some(array) => array,
            None => self.allocate(executor).await?,
        };
        if access == Access::Read && self.dirty().host {
            self.upload(executor, &array).await?;
        }
        Ok(array)
    }

    /// Brings the device up to date now, and not with the next submission.
    pub async fn flush_to_device(&self, executor: &Arc<Executor>) -> Result<(), Diagnostic> {
        self.on_device(executor, Access::Read).await?;
        executor.submit("take in a buffer", &[]).await
    }

    /// Brings the host up to date, and frees the device's memory.
    pub async fn leave_device(&self) -> Result<(), Diagnostic> {
        // Another thread's run may write to it during the download.
        loop {
            self.on_host().await?;
            let mut state = self.state();
            if !state.dirty.device {
                (state.peer, state.device) = (None, None);
                state.mark(Dirty::HOST);
                return Ok(());
            }
        }
    }

    /// Takes someone else's `memory`, which has room for the [`bytes_spanned`](Self::bytes_spanned), as the newest
    /// contents.
    pub async fn wrap(&self, executor: &Arc<Executor>, memory: Box<dyn Memory>, rows: Rows) -> Result<(), Diagnostic> {
        let action = format!("wrap {}", self.description());
        let wrap = || DeviceArray::wrap(executor, memory, &self.shape(), self.layout(), rows);
        let array = Arc::new(executor.guard(&action, wrap).await?);
        self.state().device = Some(DeviceCopy { executor: Arc::clone(executor), array });
        self.set_dirty(Dirty::DEVICE);
        Ok(())
    }

    /// Like [`wrap`](Self::wrap), for one padded allocation as two devices see it. The second owns it first.
    pub async fn wrap_shared(
        &self,
        [(first, on_first), (second, on_second)]: [(Arc<Executor>, Box<dyn Memory>); 2],
        handoff: Box<dyn Handoff>,
    ) -> Result<(), Diagnostic> {
        self.wrap(&first, on_first, Rows::Padded).await?;
        let peer = self.state().device.take().map(|copy| Peer { handoff, copy });
        self.wrap(&second, on_second, Rows::Padded).await?;
        self.state().peer = peer;
        Ok(())
    }

    /// Shows `pick` its memory on the device, or on either of two that share it, if that is one allocation of an `M`.
    pub fn expose<M: Memory, T>(&self, pick: impl FnOnce(&M) -> T) -> Option<T> {
        let state = self.state();
        let mut copies = state.device.iter().chain(state.peer.as_ref().map(|peer| &peer.copy));
        copies.find_map(|copy| copy.array.expose()?.downcast()).map(pick)
    }

    /// Its allocations on the device that owns it now, if they are `M`s, each with the box that it holds.
    pub fn parts<M: Memory + Clone>(&self) -> Vec<(Part, M)> {
        let state = self.state();
        let parts = state.device.iter().flat_map(|copy| copy.array.parts());
        parts.filter_map(|(part, memory)| Some((part.clone(), memory.downcast::<M>()?.clone()))).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn consistent_state(&self) -> Result<MutexGuard<'_, State>, Diagnostic> {
        let state = self.state();
        let fault = match state.dirty {
            Dirty { host: true, device: true } => "is dirty on both the host and the device",
            Dirty { device: true, .. } if state.device.is_none() => "is dirty on the device, but has no memory there",
            _ => return Ok(state),
        };
        drop(state);
        let error = Diagnostic::argument(None, format!("{} {fault}", self.description()));
        Err(error.hint("`set_dirty` should mark only a side that holds the newest contents"))
    }

    fn host_contents(&self, state: &mut State) -> Result<Arc<Array>, Diagnostic> {
        match &state.host {
            Some(contents) => Ok(Arc::clone(contents)),
            None => Ok(Arc::clone(state.host.insert(Arc::new(self.zeros()?)))),
        }
    }

    fn device_array(&self, executor: &Arc<Executor>) -> Result<Option<Arc<DeviceArray>>, Diagnostic> {
        let Some(copy) = self.consistent_state()?.device.clone() else { return Ok(None) };
        if !Arc::ptr_eq(&copy.executor, executor) {
            let error = Diagnostic::argument(None, format!("{} belongs to another device", self.description()));
            return Err(error.hint("call `leave_device` on it first"));
        }
        Ok(Some(copy.array))
    }

    /// If `executor` is the peer, makes it the owner.
    fn hand_to(&self, executor: &Arc<Executor>) -> Result<(), Diagnostic> {
        let state = &mut *self.state();
        if let (Some(peer), Some(owner)) = (&mut state.peer, &mut state.device)
            && Arc::ptr_eq(&peer.copy.executor, executor)
        {
            peer.handoff.hand_to(executor)?;
            std::mem::swap(&mut peer.copy, owner);
        }
        Ok(())
    }

    async fn allocate(&self, executor: &Arc<Executor>) -> Result<Arc<DeviceArray>, Diagnostic> {
        let (label, action) = (self.name().unwrap_or_else(|| self.shape()), format!("allocate {}", self.description()));
        let array = Arc::new(executor.guard(&action, || DeviceArray::new(executor, &label, self.layout())).await?);
        {
            let mut state = self.state();
            if state.device.is_none() {
                state.device = Some(DeviceCopy { executor: Arc::clone(executor), array: Arc::clone(&array) });
                state.dirty.host |= state.host.is_some();
            }
        }
        // Another thread may have won the race.
        Ok(self.device_array(executor)?.unwrap_or(array))
    }

    async fn upload(&self, executor: &Executor, array: &DeviceArray) -> Result<(), Diagnostic> {
        let action = format!("take in {}", self.description());
        let (verdict, version) = {
            // The lock keeps other threads from finding it clean before the copy is in the queue.
            let mut state = self.state();
            if state.dirty != Dirty::HOST {
                return Ok(());
            }
            let contents = self.host_contents(&mut state)?;
            state.dirty = Dirty::NEITHER;
            (executor.guard(&action, move || array.upload(executor, &contents)), state.version)
        };
        verdict.await.inspect_err(|_| {
            let mut state = self.state();
            state.dirty.host |= state.version == version;
        })
    }
}
