//! Parts of an array that is too large for one binding, or for the device's memory.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tintype_ir::array::{Array, ArrayView};

use crate::Layout;

/// No device has room for more. A larger array is left whole, to be refused.
const MAX_ALLOCATIONS: u64 = 4096;

/// A box of an array.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub origin: Vec<u64>,
    pub layout: Layout,
}

impl Part {
    pub fn whole(layout: &Layout) -> Self {
        Self { origin: vec![0; layout.extents().len()], layout: layout.clone() }
    }

    /// The parts in which a caller's buffer is kept, each within one binding: slices across its longest dimension.
    pub fn allocations(layout: &Layout, binding_bytes: u64) -> Vec<Self> {
        if layout.bytes() / binding_bytes > MAX_ALLOCATIONS {
            return vec![Self::whole(layout)];
        }
        let (mut done, mut pending) = (Vec::new(), vec![Self::whole(layout)]);
        while let Some(part) = pending.pop() {
            let extents = part.layout.extents();
            // Among long dimensions, the outermost.
            let longest = (0..extents.len()).max_by_key(|&dimension| extents[dimension].min(1024));
            match longest.filter(|&dimension| extents[dimension] > 1 && part.layout.bytes() > binding_bytes) {
                Some(dimension) => pending.extend(part.slices(dimension, binding_bytes).rev()),
                None => done.push(part),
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
            Self { origin, layout: self.layout.with_extents(extents) }
        })
    }

    /// Copies this part out of `whole`.
    pub fn cut<'a>(&self, whole: &'a Array) -> Cow<'a, Array> {
        if whole.extents().iter().map(|&extent| extent as u64).eq(self.layout.extents().iter().copied()) {
            Cow::Borrowed(whole)
        } else {
            Cow::Owned(self.copy_from(whole.into()))
        }
    }

    /// Like [`cut`](Self::cut), but it always copies.
    pub fn copy_from(&self, whole: ArrayView) -> Array {
        let extents = self.layout.extents().iter().map(|&extent| extent as usize).collect();
        let mut bytes = Vec::with_capacity(self.layout.bytes() as usize);
        self.runs(whole.extents()).for_each(|run| bytes.extend_from_slice(&whole.bytes()[run]));
        Array::from_bytes(whole.ty(), extents, bytes).expect("the runs cover the part")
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

    /// The contiguous ranges of bytes that it occupies in a dense array with these extents, in order.
    pub fn runs(&self, whole: &[usize]) -> impl Iterator<Item = Range<usize>> + use<> {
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
