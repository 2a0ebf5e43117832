//! The class under `tintype.Pipeline`, which takes its arguments by position.

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tintype_runtime::compiler::ir;
use tintype_runtime::files::{self, Format};
use tintype_runtime::{Array, Diagnostic, Error, Imports, Severity};

use crate::arguments::{self, Shape, bind_param, dtype_name, from_shape};
#[cfg(cuda)]
use crate::cuda;
use crate::devices::Choice;
use crate::host::{self, Bytes};
use crate::process::Calls;
use crate::source::{self, Source};
use crate::{derive, describe, link};

type Objects<'py> = Vec<Option<Bound<'py, PyAny>>>;
type Capsules<'py> = Vec<Option<Bound<'py, PyCapsule>>>;

#[pyclass(frozen, module = "tintype._native")]
pub struct Pipeline {
    pub inner: tintype_runtime::Pipeline,
    pub source: Arc<Source>,
    choice: Choice,
    capacity: Vec<(String, i32)>,
    calls: Calls,
    on_host: host::Runners,
    #[cfg(cuda)]
    on_cuda: cuda::Runners,
}

impl Pipeline {
    /// Another pipeline whose spans are in the same source, with the same options.
    pub fn derived(&self, inner: tintype_runtime::Pipeline) -> Self {
        Self::assemble(inner, self.source.clone(), self.choice.clone(), self.capacity.clone())
    }

    fn assemble(
        inner: tintype_runtime::Pipeline,
        source: Arc<Source>,
        choice: Choice,
        capacity: Vec<(String, i32)>,
    ) -> Self {
        Self {
            inner,
            source,
            choice,
            capacity,
            calls: Calls::default(),
            on_host: host::Runners::default(),
            #[cfg(cuda)]
            on_cuda: cuda::Runners::default(),
        }
    }

    fn checked<T>(&self, py: Python<'_>, result: Result<T, impl Into<Error>>) -> PyResult<T> {
        result.map_err(|failure| self.source.error(py, failure))
    }

    fn edited(
        &self,
        py: Python<'_>,
        edit: impl Fn(&mut ir::Pipeline) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> PyResult<Self> {
        Ok(self.derived(self.checked(py, py.detach(|| self.inner.edited(edit)))?))
    }
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(
        py: Python<'_>,
        source: (String, String, Imports),
        choice: (String, Option<String>, Option<NonZeroUsize>),
        capacity: Vec<(String, i32)>,
    ) -> PyResult<Self> {
        let ((text, path, imports), (backend, adapter, threads)) = (source, choice);
        let source = Arc::new(Source { text, path, imports });
        let choice = Choice::new(&backend, adapter.as_deref(), threads).map_err(|failure| source.error(py, failure))?;
        let parse = || {
            let inner = tintype_runtime::Pipeline::parse_with(&source.text, &source.imports)?;
            let diagnostics = inner.check_schedule();
            match diagnostics.iter().any(|it| it.severity == Severity::Error) {
                true => Err(Error { diagnostics, prints: Default::default() }),
                false => Ok(inner),
            }
        };
        let inner = py.detach(parse).map_err(|failure: Error| source.error(py, failure))?;
        Ok(Self::assemble(inner, source, choice, capacity))
    }

    fn warn(&self, py: Python<'_>) -> PyResult<()> {
        self.source.warn(py, self.inner.warnings())
    }

    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<describe::PortFields<'py>>> {
        describe::ports(py, self.inner.inputs())
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<describe::PortFields<'py>>> {
        describe::ports(py, self.inner.outputs())
    }

    fn params<'py>(&self, py: Python<'py>) -> PyResult<Vec<describe::ParamFields<'py>>> {
        describe::params(py, &self.inner)
    }

    fn sizes(&self) -> Vec<&str> {
        self.inner.sizes().iter().map(|size| size.name.as_str()).collect()
    }

    fn groups(&self) -> Vec<describe::GroupFields> {
        describe::groups(self.inner.ir())
    }

    fn graph(&self) -> Vec<describe::NodeFields> {
        describe::graph(self.inner.ir())
    }

    fn shape_formulas<'py>(&self, py: Python<'py>) -> Option<Vec<Vec<Bound<'py, PyAny>>>> {
        let ir = Some(self.inner.ir()).filter(|_| !self.inner.depends_on_arguments())?;
        ir.outputs.iter().map(|it| it.extents.iter().rev().map(|&it| describe::formula(py, ir, it)).collect()).collect()
    }

    fn device(&self, py: Python<'_>) -> PyResult<(String, String)> {
        let device = self.choice.open(py, false)?;
        Ok((device.info().backend.to_string(), device.info().name.clone()))
    }

    /// An exception that points at a port, counting the inputs and then the outputs.
    fn error_at(&self, py: Python<'_>, port: usize, message: String, hints: Vec<String>) -> Py<PyAny> {
        let span = self.inner.inputs().iter().chain(self.inner.outputs()).nth(port).map(|port| port.span);
        self.source.error(py, Diagnostic { hints, ..Diagnostic::argument(span, message) }).into_value(py).into_any()
    }

    fn check_scalars(&self, py: Python<'_>, scalars: Objects<'_>) -> PyResult<()> {
        self.checked(py, arguments::call(&self.inner, &[], &scalars)).map(drop)
    }

    fn output_shapes(
        &self,
        py: Python<'_>,
        shapes: Vec<Option<Shape>>,
        scalars: Objects<'_>,
    ) -> PyResult<Vec<(&'static str, Vec<usize>)>> {
        let _call = self.checked(py, self.calls.enter(py))?;
        let mut call = self.checked(py, arguments::call(&self.inner, &self.capacity, &scalars))?;
        for (port, shape) in self.inner.inputs().iter().zip(&shapes) {
            let Some(shape) = shape else { continue };
            let (ty, extents) = self.checked(py, from_shape(shape))?;
            call = call.input_shape(&port.name, ty, &extents);
        }
        let [_, outputs] = self.checked(py, self.inner.bind_for_run(&call).and_then(|binding| binding.extents()))?;
        let shapes = outputs.into_iter().map(|extents| extents.into_iter().rev().collect());
        Ok(self.inner.outputs().iter().map(|port| dtype_name(port.ty)).zip(shapes).collect())
    }

    fn run_on_host(
        &self,
        py: Python<'_>,
        inputs: Vec<Option<(Shape, Bound<'_, PyAny>)>>,
        scalars: Objects<'_>,
        outputs: Vec<Bound<'_, PyAny>>,
        prefers_cpu: bool,
    ) -> PyResult<()> {
        let _call = self.checked(py, self.calls.enter(py))?;
        let call = self.checked(py, arguments::call(&self.inner, &self.capacity, &scalars))?;
        let input = |(shape, array)| Bytes::of(&array).map(|bytes| (shape, bytes));
        let inputs = inputs.into_iter().map(|it| it.map(input).transpose()).collect::<PyResult<Vec<_>>>()?;
        let outputs = outputs.iter().map(Bytes::of).collect::<PyResult<Vec<_>>>()?;
        let device = self.choice.open(py, prefers_cpu)?;
        let outcome = self.checked(py, self.on_host.run(py, (&self.inner, &device), call, &inputs, &outputs)?)?;
        self.source.warn(py, &outcome.warnings)?;
        source::print(py, outcome.prints)
    }

    fn run_on_cuda<'py>(
        &self,
        caller: (usize, usize, Bound<'py, PyAny>, bool),
        inputs: Capsules<'py>,
        scalars: Objects<'py>,
        outputs: Capsules<'py>,
    ) -> PyResult<Objects<'py>> {
        let (ordinal, stream, allocate, must_wait) = caller;
        let py = allocate.py();
        let _call = self.checked(py, self.calls.enter(py))?;
        #[cfg(cuda)]
        return self.on_cuda.run(
            (&self.inner, &self.source, &self.capacity),
            &cuda::Caller { ordinal, stream, allocate: &allocate, must_wait },
            (&inputs, &scalars, &outputs),
        );
        #[cfg(not(cuda))]
        {
            drop((ordinal, stream, must_wait, inputs, scalars, outputs));
            Err(source::error(py, Diagnostic::unavailable(None, "this platform has no CUDA")))
        }
    }

    fn free_memory(&self) {
        self.on_host.free_memory();
    }

    fn with_params_as_inputs(&self, py: Python<'_>, params: Vec<usize>) -> PyResult<Self> {
        self.edited(py, move |pipeline| derive::params_as_inputs(pipeline, &params))
    }

    fn backward(&self, py: Python<'_>, wanted: Vec<usize>) -> PyResult<Self> {
        self.edited(py, move |pipeline| derive::backward(pipeline, &wanted))
    }

    fn link(&self, py: Python<'_>, origin: Option<&str>, params: Objects<'_>, base: &str) -> PyResult<String> {
        let mut named = Vec::new();
        for (param, value) in self.inner.params().iter().zip(&params) {
            let value = self.checked(py, bind_param(param, value.as_ref()))?;
            named.extend((value != param.default).then(|| (param.name.clone(), value.into())));
        }
        self.checked(py, link::url(&self.source, origin, named, base))
    }

    /// An output as the playground and the command line would save it, if it has the shape of a picture.
    fn png(&self, py: Python<'_>, output: usize, shape: Shape, bytes: Vec<u8>) -> Option<Cow<'static, [u8]>> {
        let ((ty, extents), port) = (from_shape(&shape).ok()?, self.inner.outputs().get(output)?);
        py.detach(|| {
            files::encode(&Array::from_bytes(ty, extents, bytes).ok()?, port, Format::Png).ok().map(Cow::Owned)
        })
    }
}
