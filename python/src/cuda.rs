//! Runs on other libraries' CUDA arrays, in their streams, and with all memory from their allocators.

#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use tintype_runtime::stream::{CudaView, StreamRun, StreamRunner};
use tintype_runtime::{Binding, Diagnostic, Error, Pipeline};

use crate::arguments::{self, Scalars, bind_param, dtype_name};
use crate::process::{Signals, claim_driver, has_dead_driver, lock};
use crate::source::{self, Source};
use crate::{devices, dlpack};

pub type Capsules<'py> = [Option<Bound<'py, PyCapsule>>];

/// What the caller's library brings to a run.
pub struct Caller<'a, 'py> {
    pub ordinal: usize,
    pub stream: usize,
    /// Takes the ordinal, a dtype's name and a shape. Gives a new array and its capsule.
    pub allocate: &'a Bound<'py, PyAny>,
    /// Whether an array may be freed or read with no regard to the stream, so that the run must end within the call.
    pub must_wait: bool,
}

/// One pipeline's runners, by the GPU's ordinal.
#[derive(Default)]
pub struct Runners(Mutex<Vec<(usize, Arc<StreamRunner>)>>);

/// The stream for arrays of libraries that have none to offer.
#[pyfunction]
pub fn own_stream(py: Python<'_>, ordinal: usize) -> PyResult<usize> {
    Ok(devices::cuda(py, ordinal)?.cuda().map_or(0, |stream| stream.cu_stream() as usize))
}

impl<'py> Caller<'_, 'py> {
    fn allocate(&self, dtype: &str, extents: &[u64]) -> PyResult<(Bound<'py, PyAny>, CudaView)> {
        let py = self.allocate.py();
        let made = self.allocate.call1((self.ordinal, dtype, PyTuple::new(py, extents.iter().rev())?))?;
        let (array, capsule): (Bound<PyAny>, Bound<PyCapsule>) = made.extract()?;
        Ok((array, dlpack::view(&capsule, self.ordinal).map_err(|failure| source::error(py, failure))?))
    }
}

impl Runners {
    /// Gives the arrays that it allocated for those of `outputs` that are `None`.
    pub fn run<'py>(
        &self,
        (pipeline, source, capacity): (&Pipeline, &Source, &[(String, i32)]),
        caller: &Caller<'_, 'py>,
        (inputs, scalars, outputs): (&Capsules<'py>, &Scalars<'py>, &Capsules<'py>),
    ) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
        let (py, stream, must_wait) = (caller.allocate.py(), caller.stream, caller.must_wait);
        let raise = |failure: Error| source.error(py, failure);
        let runner = self.get(py, caller.ordinal)?;
        let views =
            inputs.iter().chain(outputs).map(|it| it.as_ref().map(|it| dlpack::view(it, caller.ordinal)).transpose());
        let mut views = views.collect::<Result<Vec<_>, _>>().map_err(|failure| raise(failure.into()))?;

        let bind = |views: &[Option<CudaView>]| bind(pipeline, capacity, views, scalars).map_err(raise);
        let mut run = match warm(&runner, pipeline, &views[..inputs.len()], scalars) {
            Some(run) => run,
            None => {
                let binding = bind(&views)?;
                let (run, warnings) = py.detach(|| runner.prepare(&binding, stream)).map_err(raise)?;
                source.warn(py, &warnings)?;
                run
            }
        };
        let mut made = Vec::with_capacity(outputs.len());
        for (view, layout) in views[inputs.len()..].iter_mut().zip(run.outputs()) {
            let allocated = view.is_none().then(|| caller.allocate(dtype_name(layout.ty()), layout.extents()));
            let (array, own) = allocated.transpose()?.unzip();
            *view = view.take().or(own);
            made.push(array);
        }

        let signals = Signals::default();
        let should_stop = || signals.should_stop();
        loop {
            let placement = run.place(&views).map_err(|failure| raise(failure.into()))?;
            let bytes = placement.workspace_bytes();
            let workspace = (bytes > 0).then(|| caller.allocate("uint8", &[bytes])).transpose()?;
            let address = workspace.as_ref().map_or(0, |(_, view)| view.address);
            // SAFETY: the views are of live arrays. Their library frees them in the order of this stream, or else this
            // waits for it.
            let messages = py.detach(|| unsafe { placement.enqueue(stream, address, must_wait, &should_stop) });
            signals.check()?;
            match run.verdict(messages.map_err(|failure| raise(failure.into()))?) {
                Some(prints) => return source::print(py, prints.map_err(raise)?).map(|()| made),
                None => {
                    let binding = bind(&views)?;
                    run = py.detach(|| runner.prepare_exact(&binding, stream)).map_err(raise)?.0;
                }
            }
        }
    }

    fn get(&self, py: Python<'_>, ordinal: usize) -> PyResult<Arc<StreamRunner>> {
        claim_driver().map_err(|failure| source::error(py, failure))?;
        if let Some((_, runner)) = lock(&self.0).iter().find(|(other, _)| *other == ordinal) {
            return Ok(runner.clone());
        }
        let runner = Arc::new(StreamRunner::new(&devices::cuda(py, ordinal)?));
        Ok(lock(&self.0).push_mut((ordinal, runner)).1.clone())
    }
}

impl Drop for Runners {
    fn drop(&mut self) {
        if has_dead_driver() {
            std::mem::forget(std::mem::take(&mut *lock(&self.0)));
        }
    }
}

/// A run with kernels that are already there, found without binding the call.
fn warm(
    runner: &StreamRunner,
    pipeline: &Pipeline,
    inputs: &[Option<CudaView>],
    scalars: &Scalars<'_>,
) -> Option<StreamRun> {
    let (params, sizes) = scalars.split_at_checked(pipeline.params().len())?;
    if sizes.iter().any(Option::is_some) {
        return None;
    }
    let params = pipeline.params().iter().zip(params).map(|(param, value)| bind_param(param, value.as_ref()));
    runner.find(inputs, &params.collect::<Result<Vec<_>, Diagnostic>>().ok()?)
}

fn bind(
    pipeline: &Pipeline,
    capacity: &[(String, i32)],
    views: &[Option<CudaView>],
    scalars: &Scalars<'_>,
) -> Result<Binding, Error> {
    let mut call = arguments::call(pipeline, capacity, scalars)?;
    for (port, view) in pipeline.inputs().iter().zip(views) {
        let Some(view) = view else { continue };
        call = call.input_shape(&port.name, view.ty, &Vec::from_iter(view.extents.iter().map(|&it| it as usize)));
    }
    pipeline.bind_for_run(&call)
}
