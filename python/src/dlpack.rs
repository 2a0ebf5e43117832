//! DLPack's structs, for reading other libraries' CUDA arrays and for handing them ours.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use tintype_runtime::stream::{CudaAllocation, CudaView};
use tintype_runtime::{Diagnostic, Type};

use crate::arguments::type_named;
use crate::devices;
use crate::process::has_dead_driver;
use crate::source::error;

/// That of a capsule which no consumer has taken over.
const NAME: &CStr = c"dltensor";
const CUDA: i32 = 2;
const CUDA_MANAGED: i32 = 13;

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    dtype: DataType,
    shape: *const i64,
    /// In elements. Null if it is dense.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

#[repr(C)]
struct ManagedTensor {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut ManagedTensor)>,
}

impl From<Type> for DataType {
    fn from(ty: Type) -> Self {
        let code = match ty {
            Type::Bool => 6,
            _ if ty.is_float() => 2,
            _ => u8::from(!ty.is_signed_integer()),
        };
        Self { code, bits: ty.bytes() as u8 * 8, lanes: 1 }
    }
}

/// The array in a capsule, which keeps its memory alive. It must be on the GPU with this `ordinal`.
pub fn view(capsule: &Bound<'_, PyCapsule>, ordinal: usize) -> Result<CudaView, Diagnostic> {
    let refuse = |problem: &str| Diagnostic::argument(None, format!("an array {problem}"));
    let pointer = capsule.pointer_checked(Some(NAME)).map_err(|_| refuse("gave no DLPack capsule"))?;
    // SAFETY: a capsule of this name holds this struct, whose lists have `ndim` entries.
    let (tensor, shape, strides) = unsafe {
        let tensor = &pointer.cast::<ManagedTensor>().as_ref().tensor;
        let list =
            |start: *const i64| (!start.is_null()).then(|| std::slice::from_raw_parts(start, tensor.ndim as usize));
        (tensor, list(tensor.shape).unwrap_or_default(), list(tensor.strides))
    };
    if ![CUDA, CUDA_MANAGED].contains(&tensor.device_type) || tensor.device_id as usize != ordinal {
        return Err(refuse(&format!("is not on CUDA's device {ordinal}")));
    }
    let ty = Type::ALL.into_iter().find(|&ty| DataType::from(ty) == tensor.dtype);
    let ty = ty.ok_or_else(|| refuse("has a dtype that pipelines lack"))?;
    let extents = shape.iter().rev().map(|&extent| extent as u64).collect();
    let mut view = CudaView::dense((tensor.data as u64).wrapping_add(tensor.byte_offset), ty, extents);
    if tensor.data.is_null() && !shape.contains(&0) {
        return Err(refuse("has no memory"));
    }
    for (own, stride) in view.strides.iter_mut().zip(strides.unwrap_or_default().iter().rev()) {
        // Some versions of CuPy divide a negative stride as an unsigned number, which wrapping undoes.
        *own = stride.wrapping_mul(ty.bytes() as i64);
    }
    Ok(view)
}

/// A dense array in memory of our own, for libraries that have no way to allocate one for us to fill.
#[pyclass(frozen, module = "tintype._native")]
pub struct CudaArray(Arc<Owned>);

struct Owned {
    memory: Option<CudaAllocation>,
    ordinal: usize,
    ty: Type,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        if has_dead_driver() {
            std::mem::forget(self.memory.take());
        }
    }
}

#[pymethods]
impl CudaArray {
    #[new]
    fn new(py: Python<'_>, ordinal: usize, dtype: &str, shape: Vec<u64>) -> PyResult<Self> {
        let (device, ty) = (devices::cuda(py, ordinal)?, type_named(dtype).map_err(|failure| error(py, failure))?);
        let bytes = shape.iter().fold(ty.bytes() as u64, |bytes, &extent| bytes.saturating_mul(extent));
        let memory = py.detach(|| device.allocate_cuda(bytes)).map_err(|failure| error(py, failure))?;
        let shape: Vec<i64> = shape.iter().map(|&extent| extent as i64).collect();
        let strides = (0..shape.len()).map(|axis| shape[axis + 1..].iter().map(|&it| it.max(1)).product()).collect();
        Ok(Self(Arc::new(Owned { memory: Some(memory), ordinal, ty, shape, strides })))
    }

    fn __dlpack_device__(&self) -> (i32, usize) {
        (CUDA, self.0.ordinal)
    }

    /// The run that fills it has finished before anyone else sees it, so the consumer's stream needn't wait.
    #[pyo3(signature = (**_options))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        _options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let Owned { memory, ordinal, ty, shape, strides } = &*self.0;
        let tensor = Tensor {
            data: memory.as_ref().map_or(0, CudaAllocation::address) as *mut c_void,
            device_type: CUDA,
            device_id: *ordinal as i32,
            ndim: shape.len() as i32,
            dtype: (*ty).into(),
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 0,
        };
        let context = Arc::into_raw(self.0.clone()).cast_mut().cast();
        let managed = NonNull::from(Box::leak(Box::new(ManagedTensor { tensor, context, deleter: Some(delete) })));
        // SAFETY: the struct lives until its deleter runs, which either the consumer or the destructor calls.
        unsafe { PyCapsule::new_with_pointer_and_destructor(py, managed.cast(), NAME, Some(delete_if_unused)) }
    }
}

unsafe extern "C" fn delete(managed: *mut ManagedTensor) {
    // SAFETY: `__dlpack__` made both pointers, and the protocol calls this once.
    unsafe { drop(Arc::from_raw(Box::from_raw(managed).context.cast::<Owned>())) }
}

unsafe extern "C" fn delete_if_unused(capsule: *mut pyo3::ffi::PyObject) {
    // SAFETY: a consumer renames the capsule when it takes over the struct.
    unsafe {
        if pyo3::ffi::PyCapsule_IsValid(capsule, NAME.as_ptr()) == 1 {
            delete(pyo3::ffi::PyCapsule_GetPointer(capsule, NAME.as_ptr()).cast());
        }
    }
}
