//! Splits a run into *pieces*, for a host that holds its arrays in chunks and spreads the work, as Dask does.
//!
//! Each root is a *pass* over a grid, and a piece is one cell of it. A piece is a part whose inputs are
//! boxes of the run's inputs and of earlier passes. The host gathers those from the cells that they overlap.
//!
//! | Module | Job |
//! | --- | --- |
//! | `grid`, `scope` | Grids of cells; the ranges of a Func's variables |
//! | `alignment` | Follows the inputs' chunks through the indices, to each variable |
//! | `planner` | Chooses the roots, and how each is cut |
//! | `seams`, `updates`, `tree`, `merge` | What it does about wrapping indices, scans and scatters, and reductions |
//! | `remedies`, `refusal` | More roots where a piece would read too much, and the error if it still would |
//! | `cutting` | One root's cells, and what each reads |
//! | `rounds` | Lists the passes, with an iteration's once for each round |
//! | `relocate` | Moves a part to the origin, so that the pieces of one shape share a plan |

mod alignment;
mod cutting;
mod grid;
mod merge;
mod planner;
mod refusal;
mod relocate;
mod remedies;
mod rounds;
mod scope;
mod seams;
mod tree;
mod updates;

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Region;
use tintype_ir::normalize::normalize;
use tintype_ir::{Arguments, ForLoop, FuncId, Pipeline, Type};

use super::part::pipeline_of_box;
use super::working::WorkingPipeline;
use cutting::Cutting;
pub use grid::Grid;
use planner::Planner;
pub use relocate::Relocated;
use relocate::{Motion, relocate};

/// How the host holds a run's arrays.
#[derive(Clone, Debug, Default)]
pub struct Chunking {
    /// By input. One with no grid is held whole, and any piece may read all of it.
    pub inputs: Vec<Option<Grid>>,
    /// By output. One with no grid is cut like the inputs that it is made from.
    pub outputs: Vec<Option<Grid>>,
    /// The most elements of one array that a piece may hold. By default that follows from the size of a chunk, and a
    /// piece that needs all of a chunked image is refused too.
    pub max_points: Option<u64>,
}

/// One Func, computed a cell at a time.
#[derive(Clone, Debug)]
pub struct Pass {
    pub name: String,
    /// A piece gives an array of each.
    pub types: Vec<Type>,
    pub grid: Arc<Grid>,
    cutting: usize,
    /// For each source of its cutting. The counter of an iteration has none.
    sources: Vec<Option<Source>>,
    /// The value of the counter of each iteration around it.
    rounds: Vec<(FuncId, i32)>,
}

impl Pass {
    /// All that any of its pieces reads.
    pub fn sources(&self) -> impl Iterator<Item = Source> {
        self.sources.iter().flatten().copied()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Input(usize),
    /// An earlier pass. A scan also reads the cells of its own pass that come before.
    Pass(usize),
}

/// A box that a piece reads, in the coordinates of its source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Read {
    pub source: Source,
    pub region: Region,
}

/// A run as passes. Making it takes about as long for any number of chunks, since pieces are worked out on demand.
pub struct Split {
    /// Normalized, and rewritten by the planner.
    pipeline: Pipeline,
    arguments: Arguments,
    regions: Regions,
    /// Any other loop in a part has been narrowed for it.
    loops: FxHashSet<ForLoop>,
    cuttings: Vec<Cutting>,
    passes: Vec<Pass>,
    outputs: Vec<Option<(usize, usize)>>,
    max_points: f64,
}

impl Split {
    /// What can't be cut is an error of the kind `Unsupported`.
    pub fn new(pipeline: &Pipeline, arguments: &Arguments, chunking: &Chunking) -> Result<Self, Diagnostic> {
        let (pipeline, regions) = normalize(pipeline, arguments)?;
        rounds::check(&pipeline, arguments, &regions)?;
        let mut planner = Planner::new(&pipeline, arguments, chunking)?;
        let cuttings = planner.run()?;
        let Planner { working: WorkingPipeline { pipeline, .. }, regions, components, max_points, .. } = planner;
        let (passes, sources) = rounds::passes(&pipeline, arguments, &regions, &cuttings)?;
        let output = |(output, component): (&tintype_ir::Output, usize)| match sources.get(&output.func) {
            Some(&Source::Pass(pass)) => Some((pass, component)),
            _ => None,
        };
        let outputs = pipeline.outputs.iter().zip(components).map(output).collect();
        let (arguments, loops) = (arguments.clone(), pipeline.loops().copied().collect());
        Ok(Self { pipeline, arguments, regions, loops, cuttings, passes, outputs, max_points })
    }

    /// Producers first.
    pub fn passes(&self) -> &[Pass] {
        &self.passes
    }

    /// For each output: its pass, and which of that pass's arrays it is. An empty output has none.
    pub fn outputs(&self) -> &[Option<(usize, usize)>] {
        &self.outputs
    }

    /// What the piece at this `index` of a pass's grid reads.
    pub fn reads(&self, pass: usize, index: u64) -> Result<Vec<Read>, Diagnostic> {
        Ok(self.held(pass, index)?.into_iter().map(|(_, read)| read).collect())
    }

    /// The piece as a pipeline. Its inputs are the arrays of each of [its reads](Self::reads), in order.
    pub fn part(&self, pass: usize, index: u64) -> Result<Relocated, Diagnostic> {
        let (held, Pass { cutting, rounds, .. }) = (self.held(pass, index)?, &self.passes[pass]);
        let (cutting, arguments) = (&self.cuttings[*cutting], &self.arguments);
        let cell = cutting.cell(&cutting.position(index));
        let pipeline = cutting.narrowed(&self.pipeline, arguments, &cell).into_owned();
        let working = WorkingPipeline { pipeline, arguments, roots: <_>::default(), lineage: <_>::default() };
        let sources: Vec<(FuncId, &Region)> = held.iter().map(|(func, read)| (*func, &read.region)).collect();
        let (part, inputs) = pipeline_of_box(&working, &cutting.group, &cutting.region(&cell), &sources)?;
        let inputs: Vec<FuncId> = sources.iter().flat_map(|(func, _)| &inputs[func].0).copied().collect();
        let motion = Motion { cutting, regions: &self.regions, loops: &self.loops, rounds };
        relocate(&part, arguments, &inputs, &motion)
    }

    fn held(&self, pass: usize, index: u64) -> Result<Vec<(FuncId, Read)>, Diagnostic> {
        let found = self.passes.get(pass).filter(|pass| index < pass.grid.count());
        let pass = found.ok_or_else(|| Diagnostic::argument(None, format!("pass {pass} has no piece {index}")))?;
        let (cutting, mut held) = (&self.cuttings[pass.cutting], Vec::new());
        let boxes = cutting.boxes(&self.pipeline, &self.arguments, &cutting.position(index))?;
        for (at, region) in boxes.into_iter().enumerate() {
            let (Some(source), Some(region)) = (pass.sources[at], region) else { continue };
            // The planner looked at only a sample of the pieces.
            if cutting.is_limited[at] {
                refusal::check_size(&self.pipeline, cutting, cutting.source(at), &region, self.max_points)?;
            }
            held.push((cutting.group.stored[at], Read { source, region }));
        }
        Ok(held)
    }
}
