//! Runs on arrays in host memory, which the CPU back end reads and writes where they lie.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Mutex;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::prelude::*;
use tintype_runtime::{ArrayView, Call, Device, Diagnostic, Error, Outcome, Pipeline, Runner, Wait};

use crate::arguments::{Shape, from_shape};
use crate::devices::is_on_cpu;
use crate::process::{Signals, has_dead_driver, lock};

/// An array's dense bytes. Python can't move or free them while this lives.
pub struct Bytes(PyUntypedBuffer);

impl Bytes {
    pub fn of(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        PyUntypedBuffer::get(array).map(Self)
    }

    fn addresses(&self) -> Range<usize> {
        self.0.buf_ptr() as usize..self.0.buf_ptr() as usize + self.0.len_bytes()
    }

    fn overlaps(&self, other: &Self) -> bool {
        let (own, other) = (self.addresses(), other.addresses());
        own.start.max(other.start) < own.end.min(other.end)
    }

    /// `None` unless they are contiguous.
    fn slice(&self) -> Option<*mut [u8]> {
        let start = if self.0.len_bytes() == 0 { std::ptr::dangling_mut() } else { self.0.buf_ptr().cast() };
        self.0.is_c_contiguous().then(|| std::ptr::slice_from_raw_parts_mut(start, self.0.len_bytes()))
    }
}

/// The idle runners of one pipeline. Each thread takes one for its call, so threads don't wait for each other.
#[derive(Default)]
pub struct Runners(Mutex<Vec<Runner>>);

impl Runners {
    /// There is an entry of `inputs` for each input, and of `outputs` for each output.
    pub fn run(
        &self,
        py: Python<'_>,
        (pipeline, device): (&Pipeline, &Device),
        call: Call<'_>,
        inputs: &[Option<(Shape, Bytes)>],
        outputs: &[Bytes],
    ) -> PyResult<Result<Outcome, Error>> {
        let signals = Signals::default();
        let run = || -> Result<Outcome, Error> {
            let given = pipeline.inputs().iter().zip(inputs).filter_map(|(port, data)| Some((port, data.as_ref()?)));
            let shapes = given.clone().map(|(_, (shape, _))| from_shape(shape)).collect::<Result<Vec<_>, _>>()?;
            let refuse = || Diagnostic::bug("arrays must be dense, and outputs writable and apart from the rest");
            let mut call = call;
            for ((port, (_, bytes)), (ty, extents)) in given.clone().zip(&shapes) {
                // SAFETY: the buffer outlives the call. As with NumPy's own functions, a write by another thread
                // during it is the caller's fault, and changes only results: kernels are in bounds for any data.
                let bytes = unsafe { &*bytes.slice().ok_or_else(refuse)? };
                call = call.input_view(&port.name, ArrayView::new(*ty, extents, bytes)?);
            }
            let mut written = Vec::new();
            for (index, (port, bytes)) in pipeline.outputs().iter().zip(outputs).enumerate() {
                let mut others = given.clone().map(|(_, (_, bytes))| bytes).chain(&outputs[..index]);
                let is_exclusive = !bytes.0.readonly() && !others.any(|other| other.overlaps(bytes));
                let bytes = bytes.slice().filter(|_| is_exclusive).ok_or_else(refuse)?;
                // SAFETY: as above, and no other slice overlaps it.
                written.push((&*port.name, unsafe { &mut *bytes }));
            }
            let should_stop = || signals.should_stop();
            let (call, mut runner) = (call.stop_when(&should_stop), self.take(device));
            let outcome = py.detach(|| runner.run_into(pipeline, &call, &mut written).wait());
            if !runner.device().is_lost() {
                lock(&self.0).push(runner);
            }
            outcome
        };
        let outcome = run();
        signals.check().map(|()| outcome)
    }

    pub fn free_memory(&self) {
        let idle = std::mem::take(&mut *lock(&self.0));
        // Freeing a GPU's memory would call its driver.
        let is_dead = |runner: &Runner| has_dead_driver() && !is_on_cpu(runner.device().info().backend);
        idle.into_iter().filter(is_dead).for_each(std::mem::forget);
    }

    fn take(&self, device: &Device) -> Runner {
        let mut idle = lock(&self.0);
        let found = idle.iter().rposition(|runner| runner.device().is_on_adapter_of(device));
        found.map_or_else(|| Runner::new(device), |at| idle.remove(at))
    }
}

impl Drop for Runners {
    fn drop(&mut self) {
        self.free_memory();
    }
}
