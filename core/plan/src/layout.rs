//! Where an array's elements lie in device memory.

use serde::{Deserialize, Serialize};
use tintype_ir::Type;
use tintype_ir::array::{Array, ArrayView};

const ROW_ALIGNMENT_BYTES: u64 = 16;
/// A dimension this short (colour channels, say) shares a row with the next one, since padding would dwarf it.
const MAX_SHORT_EXTENT: u64 = 8;

/// Elements packed at their own width, first dimension innermost, in rows that are padded to 16 bytes unless it is dense.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    ty: Type,
    extents: Vec<u64>,
    #[serde(default)]
    is_dense: bool,
}

impl Layout {
    /// With padded rows, for a GPU.
    pub fn new(ty: Type, extents: Vec<u64>) -> Self {
        Self { ty, extents, is_dense: false }
    }

    /// With no padding, as an [`Array`] lies in the host's memory.
    pub fn dense(ty: Type, extents: Vec<u64>) -> Self {
        Self { ty, extents, is_dense: true }
    }

    /// The same type and padding.
    #[must_use]
    pub fn with_extents(&self, extents: Vec<u64>) -> Self {
        Self { extents, ..*self }
    }

    pub fn is_dense(&self) -> bool {
        self.is_dense
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn extents(&self) -> &[u64] {
        &self.extents
    }

    /// The number of elements, which saturates rather than overflows.
    pub fn elements(&self) -> u64 {
        product(&self.extents)
    }

    /// Whether `array` has this type and these extents.
    pub fn describes(&self, array: &Array) -> bool {
        array.ty() == self.ty && array.extents().iter().map(|&extent| extent as u64).eq(self.extents.iter().copied())
    }

    /// How many leading dimensions make up a row.
    fn row_dimensions(&self) -> usize {
        let short = self.extents.iter().take_while(|&&extent| extent <= MAX_SHORT_EXTENT).count();
        self.extents.len().min(short + 1)
    }

    /// The dimension whose end is followed by padding, unless it is dense or there are no dimensions.
    pub fn padded_dimension(&self) -> Option<usize> {
        self.row_dimensions().checked_sub(1).filter(|_| !self.is_dense)
    }

    /// The step along each dimension, in elements.
    pub fn strides(&self) -> Vec<u64> {
        let row_stride = self.padded_row_bytes() / self.ty.bytes() as u64;
        let (row, rest) = self.extents.split_at(self.row_dimensions());
        let within = (0..row.len()).map(|dimension| product(&row[..dimension]));
        within.chain((0..rest.len()).map(|dimension| row_stride.saturating_mul(product(&rest[..dimension])))).collect()
    }

    /// The size with any padding, or 16 if that is 0. It saturates rather than overflows.
    pub fn bytes(&self) -> u64 {
        match self.padded_row_bytes().saturating_mul(self.rows()) {
            0 => ROW_ALIGNMENT_BYTES,
            bytes => bytes,
        }
    }

    /// Whether an array with the layout `inner` fits in this one's corner at the origin.
    pub fn holds(&self, inner: &Layout) -> bool {
        let mut pairs = inner.extents.iter().zip(&self.extents);
        (inner.ty, inner.extents.len()) == (self.ty, self.extents.len()) && pairs.all(|(inner, own)| inner <= own)
    }

    /// The size as far as the last element of a corner that it [holds](Self::holds): a multiple of 16, or all its bytes.
    pub fn bytes_through(&self, corner: &Layout) -> u64 {
        let last: u64 = corner.extents.iter().zip(self.strides()).map(|(it, by)| it.saturating_sub(1) * by).sum();
        ((last + 1) * self.ty.bytes() as u64).next_multiple_of(ROW_ALIGNMENT_BYTES).min(self.bytes())
    }

    /// Writes `array` into the corner that it fills, and gives the bytes [through](Self::bytes_through) that. If it
    /// [describes](Self::describes) the array, those are all its [`bytes`](Self::bytes).
    pub fn pack(&self, array: &Array) -> Vec<u8> {
        self.pack_view(array.into())
    }

    pub fn pack_view(&self, array: ArrayView) -> Vec<u8> {
        let corner =
            Self { ty: array.ty(), ..self.with_extents(array.extents().iter().map(|&it| it as u64).collect()) };
        let mut packed = vec![0; self.bytes_through(&corner) as usize];
        let (length, starts) = self.runs(&corner);
        for (index, start) in starts.enumerate() {
            packed[start..][..length].copy_from_slice(&array.bytes()[index * length..][..length]);
        }
        packed
    }

    /// The reverse of [`pack`](Self::pack), for an array that it describes.
    pub fn unpack(&self, packed: &[u8]) -> Array {
        self.unpack_corner(packed, self)
    }

    /// The reverse of [`pack`](Self::pack), for an array that `corner` describes.
    pub fn unpack_corner(&self, packed: &[u8], corner: &Layout) -> Array {
        let (length, starts) = self.runs(corner);
        let mut dense = Vec::with_capacity(corner.elements() as usize * self.ty.bytes());
        starts.for_each(|start| dense.extend_from_slice(&packed[start..][..length]));
        let extents = corner.extents.iter().map(|&extent| extent as usize).collect();
        Array::from_bytes(self.ty, extents, dense).expect("the runs cover the extents")
    }

    /// If the rows of `corner` are the starts of this layout's rows: how many lie at a fixed stride in each plane, and
    /// the first byte of each plane.
    pub fn planes(&self, corner: &Layout) -> Option<(u64, impl ExactSizeIterator<Item = usize> + use<>)> {
        let row = self.row_dimensions();
        let has_same_rows = corner.row_dimensions() == row && self.contiguous_dimensions(corner) == row;
        let cut = (row..self.extents.len()).find(|&dimension| corner.extents[dimension] != self.extents[dimension]);
        let plane = cut.map_or(self.extents.len(), |dimension| dimension + 1);
        has_same_rows.then(|| (product(&corner.extents[row..plane]), self.starts(corner, plane)))
    }

    /// The stretches of memory that a corner fills: their length in bytes, and the first byte of each.
    fn runs(&self, corner: &Layout) -> (usize, impl Iterator<Item = usize> + use<>) {
        let inner = self.contiguous_dimensions(corner);
        (product(&corner.extents[..inner]) as usize * self.ty.bytes(), self.starts(corner, inner))
    }

    /// How many leading dimensions of a corner have no gaps between their elements.
    fn contiguous_dimensions(&self, corner: &Layout) -> usize {
        let whole = corner.extents.iter().zip(&self.extents).take_while(|(inner, own)| inner == own).count();
        self.row_dimensions().min(whole + 1)
    }

    /// The first byte of each of a corner's slices that span its first `inner` dimensions, in order.
    fn starts(&self, corner: &Layout, inner: usize) -> impl ExactSizeIterator<Item = usize> + use<> {
        let count = if corner.elements() == 0 { 0 } else { product(&corner.extents[inner..]) as usize };
        let (outer, bytes) = (corner.extents.iter().copied().zip(self.strides()).skip(inner), self.ty.bytes());
        let outer: Vec<(u64, u64)> = outer.collect();
        (0..count).map(move |slice| {
            let step = |(start, rest), &(extent, stride): &(u64, u64)| (start + rest % extent * stride, rest / extent);
            outer.iter().fold((0, slice as u64), step).0 as usize * bytes
        })
    }

    pub fn rows(&self) -> u64 {
        product(&self.extents[self.row_dimensions()..])
    }

    pub fn row_bytes(&self) -> u64 {
        product(&self.extents[..self.row_dimensions()]).saturating_mul(self.ty.bytes() as u64)
    }

    pub fn padded_row_bytes(&self) -> u64 {
        let alignment = if self.is_dense { 1 } else { ROW_ALIGNMENT_BYTES };
        self.row_bytes().checked_next_multiple_of(alignment).unwrap_or(u64::MAX)
    }
}

fn product(extents: &[u64]) -> u64 {
    extents.iter().fold(1, |product, &extent| product.saturating_mul(extent))
}
