//! Where an array's elements lie in device memory.

use serde::{Deserialize, Serialize};
use tintype_ir::Type;
use tintype_ir::array::Array;

const ROW_ALIGNMENT_BYTES: u64 = 16;
/// A dimension this short (colour channels, say) shares a row with the next one, since padding would dwarf it.
const MAX_SHORT_EXTENT: u64 = 8;

/// Elements packed at their own width, first dimension innermost, in rows padded to 16 bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    ty: Type,
    extents: Vec<u64>,
}

impl Layout {
    pub fn new(ty: Type, extents: Vec<u64>) -> Self {
        Self { ty, extents }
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

    /// The dimension whose end is followed by padding, unless there are no dimensions.
    pub fn padded_dimension(&self) -> Option<usize> {
        self.row_dimensions().checked_sub(1)
    }

    /// The step along each dimension, in elements.
    pub fn strides(&self) -> Vec<u64> {
        let row_stride = self.padded_row_bytes() / self.ty.bytes() as u64;
        let (row, rest) = self.extents.split_at(self.row_dimensions());
        let within = (0..row.len()).map(|dimension| product(&row[..dimension]));
        within.chain((0..rest.len()).map(|dimension| row_stride.saturating_mul(product(&rest[..dimension])))).collect()
    }

    /// The size with padding: a multiple of 16, and never 0. It saturates rather than overflows.
    pub fn bytes(&self) -> u64 {
        self.padded_row_bytes().saturating_mul(self.rows()).max(ROW_ALIGNMENT_BYTES)
    }

    /// Writes `array`, which it [describes](Self::describes), into [`bytes`](Self::bytes) bytes.
    pub fn pack(&self, array: &Array) -> Vec<u8> {
        let mut packed = vec![0; self.bytes() as usize];
        if !array.is_empty() {
            let rows = array.bytes().chunks(self.row_bytes() as usize);
            for (row, padded) in rows.zip(packed.chunks_mut(self.padded_row_bytes() as usize)) {
                padded[..row.len()].copy_from_slice(row);
            }
        }
        packed
    }

    /// The reverse of [`pack`](Self::pack).
    pub fn unpack(&self, packed: &[u8]) -> Array {
        let (row_bytes, stride) = (self.row_bytes() as usize, self.padded_row_bytes() as usize);
        let rows = if row_bytes == 0 { 0 } else { self.rows() as usize };
        let mut dense = Vec::with_capacity(row_bytes * rows);
        for row in 0..rows {
            dense.extend_from_slice(&packed[row * stride..][..row_bytes]);
        }
        let extents = self.extents.iter().map(|&extent| extent as usize).collect();
        Array::from_bytes(self.ty, extents, dense).expect("the rows cover the extents")
    }

    pub fn rows(&self) -> u64 {
        product(&self.extents[self.row_dimensions()..])
    }

    pub fn row_bytes(&self) -> u64 {
        product(&self.extents[..self.row_dimensions()]).saturating_mul(self.ty.bytes() as u64)
    }

    pub fn padded_row_bytes(&self) -> u64 {
        self.row_bytes().checked_next_multiple_of(ROW_ALIGNMENT_BYTES).unwrap_or(u64::MAX)
    }
}

fn product(extents: &[u64]) -> u64 {
    extents.iter().fold(1, |product, &extent| product.saturating_mul(extent))
}
