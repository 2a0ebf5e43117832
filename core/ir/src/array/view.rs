//! A dense array in someone else's memory.

use std::borrow::Cow;
use std::fmt;

use super::{Array, ArrayError, byte_count};
use crate::Type;

/// Borrowed elements, laid out as in an [`Array`], with any alignment.
#[derive(Clone, Copy)]
pub struct ArrayView<'a> {
    ty: Type,
    extents: &'a [usize],
    bytes: &'a [u8],
    array: Option<&'a Array>,
}

impl<'a> ArrayView<'a> {
    /// Takes little-endian elements in memory order. A `bool` is a byte, and true unless it is 0.
    pub fn new(ty: Type, extents: &'a [usize], bytes: &'a [u8]) -> Result<Self, ArrayError> {
        let (expected, given) = (byte_count(ty, extents)?, bytes.len());
        if given != expected {
            return Err(ArrayError::ByteCount { ty, extents: extents.to_vec(), expected, given });
        }
        Ok(Self { ty, extents, bytes, array: None })
    }

    pub fn ty(self) -> Type {
        self.ty
    }

    pub fn extents(self) -> &'a [usize] {
        self.extents
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// The array that it is a view of, or else a copy.
    pub fn to_array(self) -> Result<Cow<'a, Array>, ArrayError> {
        if let Some(array) = self.array {
            return Ok(Cow::Borrowed(array));
        }
        let mut copy = Array::zeros(self.ty, self.extents.to_vec())?;
        copy.bytes_mut().copy_from_slice(self.bytes);
        Ok(Cow::Owned(copy))
    }
}

impl<'a> From<&'a Array> for ArrayView<'a> {
    fn from(array: &'a Array) -> Self {
        Self { ty: array.ty(), extents: array.extents(), bytes: array.bytes(), array: Some(array) }
    }
}

impl fmt::Debug for ArrayView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrayView").field("ty", &self.ty).field("extents", &self.extents).finish_non_exhaustive()
    }
}
