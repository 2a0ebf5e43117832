//! Objects that only the back end that made them can look into.

use std::any::Any;
use std::sync::Arc;

use wgpu::WasmNotSendSync;

trait Object: Any + WasmNotSendSync {}

impl<T: Any + WasmNotSendSync> Object for T {}

/// A shared, type-erased object.
#[derive(Clone)]
pub struct Handle(Arc<dyn Object>);

/// Compiled code, which lives as long as any clone.
pub type Kernel = Handle;
/// The buffers of one dispatch.
pub type Bindings = Handle;
/// A prepared copy between strided buffers.
pub type RowCopy = Handle;

impl Handle {
    pub fn new<T: Any + WasmNotSendSync>(object: T) -> Self {
        Self(Arc::new(object))
    }

    /// Panics unless it was made from a `T`.
    pub fn get<T: Any>(&self) -> &T {
        (&*self.0 as &dyn Any).downcast_ref().expect("a back end is given only its own handles")
    }
}
