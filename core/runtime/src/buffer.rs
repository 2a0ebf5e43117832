//! Arrays that live on the host, on a device or on both.

use std::fmt;
use std::sync::Arc;

use tintype_device::CoherentBuffer;

use crate::{Array, Context, Device, Dirty, Error, Type};

/// An array that knows which side is newer, and is copied only when the other side needs it.
///
/// Every access here and every [`Call`](crate::Call) marks it, so stale data can't be read. Clones are handles to the
/// same buffer. It belongs to the first device that uses it, until [`leave_device`](Self::leave_device).
///
/// ```
/// use tintype_runtime::{Array, Buffer, Call, Device, DeviceOptions, Pipeline, Runner, Type, Wait};
///
/// let double = Pipeline::parse("input v: i32[N]\nf(x) = v(x) * 2\noutput f[N]")?;
/// let device = Device::open(DeviceOptions::default()).wait()?;
/// let a = Buffer::from(Array::from(vec![1, 2, 3]));
/// let b = Buffer::new(Type::I32, &[3]);
///
/// let mut runner = Runner::new(&device);
/// for (from, to) in [(&a, &b), (&b, &a), (&a, &b)] {
///     runner.run(&double, &Call::new().input_buffer("v", from).output_buffer("f", to)).wait()?;
/// }
/// assert_eq!(b.read().wait()?.as_slice::<i32>()?, [8, 16, 24]);
/// // One of each on a GPU, and none on the CPU.
/// assert!(device.activity().uploads <= 1 && device.activity().downloads <= 1);
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Buffer(pub(crate) Arc<CoherentBuffer>);

impl Buffer {
    /// All zeros. It takes no memory on a side until that side uses it. Extents are innermost first.
    pub fn new(ty: Type, extents: &[usize]) -> Self {
        Self(Arc::new(CoherentBuffer::new(ty, extents)))
    }

    pub fn ty(&self) -> Type {
        self.0.ty()
    }

    pub fn extents(&self) -> &[usize] {
        self.0.extents()
    }

    /// The step along each dimension, in elements, with [`Rows::Padded`](crate::Rows::Padded).
    ///
    /// A row is the dimensions up to the first one that is longer than 8, and takes a multiple of 16 bytes.
    pub fn strides(&self) -> Vec<u64> {
        self.0.layout().strides()
    }

    pub fn name(&self) -> Option<String> {
        self.0.name()
    }

    /// For errors, traces and graphs. wgpu's label is the name that it has when a device first uses it.
    pub fn set_name(&self, name: impl Into<String>) {
        self.0.set_name(name.into());
    }

    /// The newest contents, which later writes leave as they are.
    pub async fn read(&self) -> Result<Arc<Array>, Error> {
        Ok(self.0.on_host().await?)
    }

    /// Replaces the contents with an array of the same type and extents, and copies nothing until it is needed.
    pub fn write(&self, contents: Array) -> Result<(), Error> {
        Ok(self.0.write(contents)?)
    }

    /// Changes the newest contents on the host. `change` gets them as dense little-endian elements.
    pub async fn modify(&self, change: impl FnOnce(&mut [u8])) -> Result<(), Error> {
        let mut contents = Arc::unwrap_or_clone(self.read().await?);
        change(contents.bytes_mut());
        self.write(contents)
    }

    /// Brings the host up to date now, if the device is newer.
    pub async fn copy_to_host(&self, context: &Context) -> Result<(), Error> {
        self.0.on_host().await.map(drop).map_err(|error| context.report(error))
    }

    /// Brings `device` up to date now, and allocates there if need be. For the CPU and the reference that is the host.
    pub async fn copy_to_device(&self, device: &Device, context: &Context) -> Result<(), Error> {
        let Some(executor) = &device.executor else { return self.copy_to_host(context).await };
        self.0.flush_to_device(executor).await.map_err(|error| context.report(error))
    }

    /// Brings the host up to date and frees the device's memory, so that any device may use the buffer next.
    pub async fn leave_device(&self, context: &Context) -> Result<(), Error> {
        self.0.leave_device().await.map_err(|error| context.report(error))
    }

    pub fn dirty(&self) -> Dirty {
        self.0.dirty()
    }

    /// Sets the flags and copies nothing: use [`Dirty::DEVICE`] after writing to [`memory`](Self::memory).
    ///
    /// Both sides dirty, or a dirty device with no memory, makes each use an error until the flags are corrected.
    pub fn set_dirty(&self, dirty: Dirty) {
        self.0.set_dirty(dirty);
    }

    pub(crate) fn is_same_as(&self, other: &Buffer) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl From<Array> for Buffer {
    fn from(contents: Array) -> Self {
        Self(Arc::new(contents.into()))
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, shape, dirty) = (self.name(), self.0.shape(), self.dirty());
        f.debug_struct("Buffer").field("name", &name).field("shape", &shape).field("dirty", &dirty).finish()
    }
}
