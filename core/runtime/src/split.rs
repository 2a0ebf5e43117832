//! A run as *pieces*, for a host that holds its arrays in chunks and spreads the work over workers, as Dask does.
//!
//! A [`Split`] has passes, producers first. A piece is one cell of a pass's grid. It reads boxes of the inputs and of
//! other pieces, which the host gathers, and then runs as an ordinary [`Pipeline`]. Splitting is deterministic, so a
//! worker can split again from the same text, and needs only a piece's two numbers.
//!
//! ```
//! use tintype_runtime::split::{Chunking, Grid};
//! use tintype_runtime::{Array, Call, Device, LimitsChoice, Pipeline, Wait};
//!
//! let pipeline = Pipeline::parse("input v: i32[N]\ne = repeat_edge(v)\nf(x) = e(x + 1) - e(x)\noutput f[N]")?;
//! let chunking = Chunking { inputs: vec![Some(Grid::of_chunks(&[vec![2, 3]]))], ..Chunking::default() };
//! let split = pipeline.bind(&Call::new().size("N", 5))?.split(&chunking)?;
//!
//! let (squares, mut steps) = ([0, 1, 4, 9, 16], Vec::new());
//! for index in 0..split.passes()[0].grid.count() {
//!     let range = split.reads(0, index)?[0].region[0];
//!     let (part, held) = (split.part(0, index)?, Array::from(&squares[range.lo as usize..=range.hi as usize]));
//!     let call = part.call().input(&part.pipeline.inputs()[0].name, &held);
//!     let outcome = Device::reference(LimitsChoice::Device).run(&part.pipeline, &call).wait()?;
//!     steps.extend_from_slice(outcome.outputs[0].as_slice::<i32>()?);
//! }
//! assert_eq!(steps, [1, 3, 5, 7, 0]);
//! # Ok::<(), tintype_runtime::Error>(())
//! ```

use std::sync::{Mutex, PoisonError};

use tintype_compiler::partition::split::{self, Relocated};
pub use tintype_compiler::partition::split::{Chunking, Grid, Pass, Read, Source};

use crate::{Binding, Call, Error, ParamValue, Pipeline};

/// A grid in three dimensions has 27 kinds of piece.
const MAX_KEPT_PIPELINES: usize = 128;

/// A run as passes over grids.
pub struct Split {
    inner: split::Split,
    /// The latest first, and how many have been made.
    kept: Mutex<(Vec<KeptPipeline>, u64)>,
}

/// With its key and its number.
type KeptPipeline = (Vec<u8>, u64, Pipeline);

/// A piece as a pipeline. Its inputs are the arrays of each of the piece's reads, in order, and its outputs are those
/// of the piece's cell.
#[derive(Clone, Debug)]
pub struct Part {
    /// Pieces of one shape share it, so a [`Runner`](crate::Runner) compiles once for them all.
    pub pipeline: Pipeline,
    /// The same for the parts of one [`Split`] that share a pipeline, so that a host can keep a runner for each.
    pub id: u64,
    /// For each of the pipeline's params.
    pub params: Vec<ParamValue>,
}

impl Binding {
    /// Splits the run along the chunks. What can't be cut is an error of the kind `Unsupported`, at its cause.
    pub fn split(&self, chunking: &Chunking) -> Result<Split, Error> {
        let inner = split::Split::new(self.pipeline().ir(), self.arguments(), chunking)?;
        Ok(Split { inner, kept: Mutex::default() })
    }
}

impl Split {
    /// Producers first.
    pub fn passes(&self) -> &[Pass] {
        self.inner.passes()
    }

    /// For each output: its pass, and which of that pass's arrays it is. An empty output has none.
    pub fn outputs(&self) -> &[Option<(usize, usize)>] {
        self.inner.outputs()
    }

    /// What the piece at this `index` of a pass's grid reads.
    pub fn reads(&self, pass: usize, index: u64) -> Result<Vec<Read>, Error> {
        Ok(self.inner.reads(pass, index)?)
    }

    pub fn part(&self, pass: usize, index: u64) -> Result<Part, Error> {
        let Relocated { pipeline, key } = self.inner.part(pass, index)?;
        let params = pipeline.params.iter().map(|param| param.default.into()).collect();
        let (kept, count) = &mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let (key, id, pipeline) = match kept.iter().position(|other| other.0 == key) {
            Some(at) => kept.remove(at),
            None => (key, std::mem::replace(count, *count + 1), Pipeline::from_ir(pipeline)),
        };
        kept.truncate(MAX_KEPT_PIPELINES - 1);
        kept.insert(0, (key, id, pipeline.clone()));
        Ok(Part { pipeline, id, params })
    }
}

impl Part {
    /// A call with its params, which lacks only the inputs.
    pub fn call<'a>(&self) -> Call<'a> {
        let params = self.pipeline.params().iter().zip(&self.params);
        params.fold(Call::new(), |call, (param, &value)| call.param(&param.name, value))
    }
}
