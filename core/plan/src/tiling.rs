//! Inputs and outputs that lie in several buffers, each of which holds a box of the array.

use std::ops::Range;

use super::{BufferId, Layout, Plan};
use tintype_ir::array::Array;

/// No device has room for more. A larger array is left whole, to be refused.
const MOST_ALLOCATIONS: u64 = 4096;

/// How a plan in tiles meets its inputs and outputs. Each may have any number of buffers, even none.
#[derive(Clone, Debug)]
pub struct Tiling {
    /// The whole inputs, in order.
    pub inputs: Vec<Layout>,
    /// The whole outputs, in order.
    pub outputs: Vec<Layout>,
    /// An input's may overlap. An output's cover it exactly.
    pub windows: Vec<Window>,
}

/// A buffer that holds a box of an input or an output.
#[derive(Clone, Debug)]
pub struct Window {
    /// Counts the inputs, and then the outputs.
    pub port: usize,
    pub buffer: BufferId,
    pub tile: Tile,
    /// It is on the device only from the first step that uses it to the last, to stay within the memory budget.
    pub is_streamed: bool,
}

/// A box of an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tile {
    pub origin: Vec<u64>,
    pub layout: Layout,
}

impl Plan {
    /// Whether a run needs the host all along, to bring some of its inputs and outputs and take them away.
    pub fn is_streamed(&self) -> bool {
        self.tiling.iter().flat_map(|tiling| &tiling.windows).any(|window| window.is_streamed)
    }

    /// Its [`tiling`](Self::tiling), or else one window for all of each input and output.
    pub fn ports(&self) -> Tiling {
        if let Some(tiling) = &self.tiling {
            return tiling.clone();
        }
        let (inputs, outputs) = (self.inputs(), self.outputs());
        let window = |(port, (buffer, layout)): (usize, &(BufferId, Layout))| Window {
            port,
            buffer: *buffer,
            tile: Tile::whole(layout),
            is_streamed: false,
        };
        let windows = inputs.iter().chain(&outputs).enumerate().map(window).collect();
        let [inputs, outputs] = [inputs, outputs].map(|ports| ports.into_iter().map(|(_, layout)| layout).collect());
        Tiling { inputs, outputs, windows }
    }
}

impl Tile {
    pub fn whole(layout: &Layout) -> Self {
        Self { origin: vec![0; layout.extents().len()], layout: layout.clone() }
    }

    /// The boxes in which a caller's buffer is kept, each in one binding: slices across its longest dimension.
    pub fn allocations(layout: &Layout, binding_bytes: u64) -> Vec<Self> {
        if layout.bytes() / binding_bytes > MOST_ALLOCATIONS {
            return vec![Self::whole(layout)];
        }
        let (mut done, mut pending) = (Vec::new(), vec![Self::whole(layout)]);
        while let Some(tile) = pending.pop() {
            let extents = tile.layout.extents();
            // Among long dimensions, the outermost.
            let longest = (0..extents.len()).max_by_key(|&dimension| extents[dimension].min(1024));
            match longest.filter(|&dimension| extents[dimension] > 1 && tile.layout.bytes() > binding_bytes) {
                Some(dimension) => pending.extend(tile.slices(dimension, binding_bytes).rev()),
                None => done.push(tile),
            }
        }
        done
    }

    fn slices(&self, dimension: usize, bytes: u64) -> impl DoubleEndedIterator<Item = Self> {
        let extent = self.layout.extents()[dimension];
        let thickest = (extent / self.layout.bytes().div_ceil(bytes)).max(1);
        let step = extent.div_ceil(extent.div_ceil(thickest.max(bytes / self.layout.bytes().div_ceil(extent))));
        (0..extent.div_ceil(step)).map(move |index| {
            let (mut origin, mut extents) = (self.origin.clone(), self.layout.extents().to_vec());
            origin[dimension] += index * step;
            extents[dimension] = step.min(extent - index * step);
            Self { origin, layout: Layout::new(self.layout.ty(), extents) }
        })
    }

    /// This box of `whole`.
    pub fn cut<'a>(&self, whole: &'a Array) -> std::borrow::Cow<'a, Array> {
        let extents: Vec<usize> = self.layout.extents().iter().map(|&extent| extent as usize).collect();
        if extents == whole.extents() {
            return std::borrow::Cow::Borrowed(whole);
        }
        let mut bytes = Vec::with_capacity(self.layout.bytes() as usize);
        self.runs(whole.extents()).for_each(|run| bytes.extend_from_slice(&whole.bytes()[run]));
        std::borrow::Cow::Owned(Array::from_bytes(whole.ty(), extents, bytes).expect("the runs cover the box"))
    }

    /// The reverse of [`cut`](Self::cut).
    pub fn paste(&self, part: &Array, whole: &mut Array) {
        let mut rest = part.bytes();
        for run in self.runs(whole.extents()) {
            let (first, others) = rest.split_at(run.len());
            whole.bytes_mut()[run].copy_from_slice(first);
            rest = others;
        }
    }

    /// The ranges of bytes that it takes in a dense array with these extents, in order.
    fn runs(&self, whole: &[usize]) -> impl Iterator<Item = Range<usize>> + use<> {
        let (mut start, mut stride, mut length) = (0, self.layout.ty().bytes(), self.layout.ty().bytes());
        let mut outer: Vec<(usize, usize)> = Vec::new();
        for ((&origin, &extent), &whole) in self.origin.iter().zip(self.layout.extents()).zip(whole) {
            start += origin as usize * stride;
            if length == stride {
                length *= extent as usize;
            } else {
                outer.push((extent as usize, stride));
            }
            stride *= whole;
        }
        (0..outer.iter().map(|&(extent, _)| extent).product()).map(move |run: usize| {
            let step = |(start, rest): (usize, usize), &(extent, stride): &(usize, usize)| {
                (start + rest % extent * stride, rest / extent)
            };
            let (start, _) = outer.iter().fold((start, run), step);
            start..start + length
        })
    }
}
