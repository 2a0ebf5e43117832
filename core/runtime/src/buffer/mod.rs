//! Arrays that live on the host, on a device or on both.

mod coherence;
mod interop;
mod shared;

use std::fmt;
use std::sync::{Arc, Mutex};

use tintype_plan::Layout;

use crate::{Array, Context, Device, Error, Type, lock};
use coherence::State;

pub(crate) use coherence::Access;
pub use interop::{Dirty, Rows};

/// An array that knows which side is newer, and is copied only when the other side needs it.
///
/// Every access here and every [`Call`](crate::Call) marks it, so stale data can't be read. Clones are handles to the
/// same buffer. It belongs to the first device that uses it, until [`leave_device`](Self::leave_device).
///
/// ```
/// use tintype_runtime::{Array, Buffer, Call, Device, DeviceOptions, Pipeline, Runner, Type, Wait};
///
/// let double = Pipeline::parse("input v: u8[N]\nf(x) = v(x) * 2\noutput f[N]")?;
/// let device = Device::open(DeviceOptions::default()).wait()?;
/// let a = Buffer::from(Array::from_bytes(Type::U8, vec![3], vec![1, 2, 3]).unwrap());
/// let b = Buffer::new(Type::U8, &[3]);
///
/// let mut runner = Runner::new(&device);
/// for (from, to) in [(&a, &b), (&b, &a), (&a, &b)] {
///     runner.run(&double, &Call::new().input_buffer("v", from).output_buffer("f", to)).wait()?;
/// }
/// assert_eq!(b.read().wait()?.bytes(), [8, 16, 24]);
/// assert_eq!((device.activity().uploads, device.activity().downloads), (1, 1));
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Buffer(Arc<Shared>);

struct Shared {
    ty: Type,
    extents: Vec<usize>,
    state: Mutex<State>,
}

impl Buffer {
    /// All zeros. It takes no memory on a side until that side uses it. Extents are innermost first.
    pub fn new(ty: Type, extents: &[usize]) -> Self {
        Self(Arc::new(Shared { ty, extents: extents.to_vec(), state: Mutex::default() }))
    }

    pub fn ty(&self) -> Type {
        self.0.ty
    }

    pub fn extents(&self) -> &[usize] {
        &self.0.extents
    }

    pub fn name(&self) -> Option<String> {
        self.state().name.clone()
    }

    /// For errors, traces and graphs. wgpu's label is the name that it has when a device first uses it.
    pub fn set_name(&self, name: impl Into<String>) {
        self.state().name = Some(name.into());
    }

    /// The newest contents, which later writes leave as they are.
    pub async fn read(&self) -> Result<Arc<Array>, Error> {
        Ok(self.on_host().await?)
    }

    /// Replaces the contents with an array of the same type and extents, and copies nothing until it is needed.
    pub fn write(&self, contents: Array) -> Result<(), Error> {
        Ok(self.replace(contents)?)
    }

    /// Changes the newest contents on the host. `change` gets them as dense little-endian elements.
    pub async fn modify(&self, change: impl FnOnce(&mut [u8])) -> Result<(), Error> {
        let mut contents = Arc::unwrap_or_clone(self.on_host().await?);
        change(contents.bytes_mut());
        self.write(contents)
    }

    /// Brings the host up to date now, if the device is newer.
    pub async fn copy_to_host(&self, context: &Context) -> Result<(), Error> {
        self.on_host().await.map(drop).map_err(|error| context.fail(error))
    }

    /// Brings `device` up to date now, and allocates there if need be. For the reference back end that is the host.
    pub async fn copy_to_device(&self, device: &Device, context: &Context) -> Result<(), Error> {
        let Some(gpu) = &device.gpu else { return self.copy_to_host(context).await };
        let copied = async {
            self.on_device(gpu, Access::Read).await?;
            gpu.submit("take in a buffer", |_| {}).await
        };
        copied.await.map_err(|error| context.fail(error))
    }

    /// Brings the host up to date and frees the device's memory, so that any device may use the buffer next.
    pub async fn leave_device(&self, context: &Context) -> Result<(), Error> {
        self.detach().await.map_err(|error| context.fail(error))
    }

    pub(crate) fn is(&self, other: &Buffer) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The type and the extents, as in `u8[640, 480]`.
    pub(crate) fn shape(&self) -> String {
        format!("{}{:?}", self.ty(), self.extents())
    }

    /// What an error calls it.
    pub(crate) fn mention(&self) -> String {
        self.name().map_or_else(|| format!("a buffer of {}", self.shape()), |name| format!("the buffer `{name}`"))
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout::new(self.ty(), self.extents().iter().map(|&extent| extent as u64).collect())
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        lock(&self.0.state)
    }
}

impl From<Array> for Buffer {
    fn from(contents: Array) -> Self {
        let buffer = Self::new(contents.ty(), contents.extents());
        buffer.state().set_host(contents);
        buffer
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, shape, dirty) = (self.name(), self.shape(), self.dirty());
        f.debug_struct("Buffer").field("name", &name).field("shape", &shape).field("dirty", &dirty).finish()
    }
}
