//! A run as pieces, for `tintype.dask`. Shapes, chunks and boxes are in NumPy's order.

use std::borrow::Cow;

use pyo3::prelude::*;
use tintype_runtime::split::{self, Chunking, Grid, Part, Pass, Source};

use crate::arguments::{self, Shape, dtype_name, from_shape, to_python};
use crate::pipeline::Pipeline;

/// For each input or output that has chunks: their extents along each axis.
type Chunks = Vec<Option<Vec<Vec<usize>>>>;
/// Its name, its dtypes, its cells' bounds along each axis, and the arrays that it reads.
type PassFields<'a> = (&'a str, Vec<&'static str>, Vec<&'a Vec<i64>>, Vec<usize>);
/// An array, and a start and a stop along each axis.
type ReadFields = (usize, Vec<(i64, i64)>);

/// Its arrays are numbered with the inputs first, and then the passes.
#[pyclass(frozen, module = "tintype._native")]
pub struct Split {
    inner: split::Split,
    whole: Py<Pipeline>,
}

impl Split {
    fn number(&self, source: Source) -> usize {
        match source {
            Source::Input(input) => input,
            Source::Pass(pass) => self.whole.get().inner.inputs().len() + pass,
        }
    }
}

#[pymethods]
impl Split {
    #[new]
    fn new(
        py: Python<'_>,
        whole: Py<Pipeline>,
        shapes: Vec<Shape>,
        scalars: Vec<Option<Bound<'_, PyAny>>>,
        chunks: (Chunks, Chunks),
        max_points: Option<u64>,
    ) -> PyResult<Self> {
        let Pipeline { inner: pipeline, source, .. } = whole.get();
        let mut call = arguments::call(pipeline, &[], &scalars).map_err(|failure| source.error(py, failure))?;
        for (port, shape) in pipeline.inputs().iter().zip(&shapes) {
            let (ty, extents) = from_shape(shape).map_err(|failure| source.error(py, failure))?;
            call = call.input_shape(&port.name, ty, &extents);
        }
        let grid = |chunks: Vec<Vec<usize>>| Grid::of_chunks(&Vec::from_iter(chunks.into_iter().rev()));
        let [inputs, outputs] =
            [chunks.0, chunks.1].map(|all| all.into_iter().map(|chunks| chunks.map(grid)).collect());
        let chunking = Chunking { inputs, outputs, max_points };
        let binding = pipeline.bind_for_run(&call).map_err(|failure| source.error(py, failure))?;
        let inner = py.detach(|| binding.split(&chunking)).map_err(|failure| source.error(py, failure))?;
        Ok(Self { inner, whole })
    }

    fn passes<'a>(&'a self) -> Vec<PassFields<'a>> {
        let fields = |pass: &'a Pass| {
            let (dtypes, bounds) = (pass.types.iter().copied().map(dtype_name), pass.grid.bounds.iter().rev());
            (&*pass.name, dtypes.collect(), bounds.collect(), pass.sources().map(|it| self.number(it)).collect())
        };
        self.inner.passes().iter().map(fields).collect()
    }

    fn outputs(&self) -> Vec<Option<(usize, usize)>> {
        self.inner.outputs().to_vec()
    }

    fn reads(&self, py: Python<'_>, pass: usize, index: u64) -> PyResult<Vec<ReadFields>> {
        let reads = self.inner.reads(pass, index).map_err(|failure| self.whole.get().source.error(py, failure))?;
        let fields = |read: split::Read| {
            (self.number(read.source), read.region.iter().rev().map(|range| (range.lo, range.hi + 1)).collect())
        };
        Ok(reads.into_iter().map(fields).collect())
    }

    fn part<'py>(&self, py: Python<'py>, pass: usize, index: u64) -> PyResult<(u64, Pipeline, Vec<Bound<'py, PyAny>>)> {
        let (whole, part) = (self.whole.get(), py.detach(|| self.inner.part(pass, index)));
        let Part { pipeline, id, params } = part.map_err(|failure| whole.source.error(py, failure))?;
        Ok((id, whole.derived(pipeline), params.into_iter().map(|it| to_python(py, it)).collect::<PyResult<_>>()?))
    }
}

/// The shape and the bytes of an input's default.
#[pyfunction]
pub fn default_of(pipeline: &Pipeline, input: usize) -> Option<(Vec<usize>, Cow<'static, [u8]>)> {
    let default = pipeline.inner.ir().inputs().nth(input)?.1.default.as_ref()?;
    Some((default.extents().iter().rev().copied().collect(), Cow::Owned(default.bytes().to_vec())))
}
