//! An array in CUDA memory, with any strides.

use std::ops::Range;

use tintype_ir::Type;
use tintype_plan::Layout;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CudaView {
    /// That of the element at the origin. It needs no alignment.
    pub address: u64,
    pub ty: Type,
    /// Innermost first.
    pub extents: Vec<u64>,
    /// In bytes, for each extent. They may be negative, and in an input 0.
    pub strides: Vec<i64>,
}

impl CudaView {
    /// With no gaps, and the first dimension innermost.
    pub fn dense(address: u64, ty: Type, extents: Vec<u64>) -> Self {
        let step =
            |stride: &mut i64, &extent: &u64| Some(std::mem::replace(stride, stride.wrapping_mul(extent as i64)));
        Self { address, ty, strides: extents.iter().scan(ty.bytes() as i64, step).collect(), extents }
    }

    pub(super) fn padded(address: u64, layout: &Layout) -> Self {
        let strides = layout.strides().iter().map(|&stride| stride as i64 * layout.ty().bytes() as i64).collect();
        Self { address, ty: layout.ty(), extents: layout.extents().to_vec(), strides }
    }

    pub fn has_shape_of(&self, layout: &Layout) -> bool {
        (self.ty, &self.extents[..]) == (layout.ty(), layout.extents())
    }

    pub(super) fn address_of(&self, point: &[u64]) -> u64 {
        let offset: i64 = point.iter().zip(&self.strides).map(|(&at, stride)| at as i64 * stride).sum();
        self.address.wrapping_add_signed(offset)
    }

    /// Whether the two might share a byte.
    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        let (own, other) = (self.addresses(), other.addresses());
        own.start.max(other.start) < own.end.min(other.end)
    }

    pub(super) fn is_broadcast(&self) -> bool {
        !self.extents.contains(&0) && self.extents.iter().zip(&self.strides).any(|(&it, &stride)| it > 1 && stride == 0)
    }

    fn addresses(&self) -> Range<u64> {
        if self.extents.contains(&0) {
            return 0..0;
        }
        let reaches = self.extents.iter().zip(&self.strides).map(|(&extent, stride)| (extent as i64 - 1) * stride);
        let (below, above) = reaches.fold((0, 0), |(below, above), it| (below + it.min(0), above + it.max(0)));
        self.address.wrapping_add_signed(below)..self.address.wrapping_add_signed(above + self.ty.bytes() as i64)
    }
}
