//! Dense arrays in host memory.

use crate::{Scalar, Type};

/// A dense array whose first dimension is the innermost.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    ty: Type,
    extents: Vec<usize>,
    bytes: Vec<u8>,
}

impl Array {
    /// Takes little-endian elements. `None` if there are not exactly as many as `extents` call for.
    pub fn from_bytes(ty: Type, extents: Vec<usize>, bytes: Vec<u8>) -> Option<Self> {
        let expected = extents.iter().try_fold(ty.bytes(), |size, &extent| size.checked_mul(extent))?;
        (expected == bytes.len()).then_some(Self { ty, extents, bytes })
    }

    /// Fills an array from each element's place in memory. `element` must give values of type `ty`.
    pub fn from_fn(ty: Type, extents: Vec<usize>, mut element: impl FnMut(usize) -> Scalar) -> Self {
        let count = extents.iter().product();
        let mut bytes = Vec::with_capacity(count * ty.bytes());
        for index in 0..count {
            let value = element(index);
            let stored = match ty {
                Type::F16 => half::f16::from_f32(f32::from_bits(value.word())).to_bits().into(),
                _ => value.bits,
            };
            bytes.extend_from_slice(&stored.to_le_bytes()[..ty.bytes()]);
        }
        Self { ty, extents, bytes }
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn extents(&self) -> &[usize] {
        &self.extents
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.ty.bytes()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The element at `index` in memory order.
    pub fn get(&self, index: usize) -> Scalar {
        let size = self.ty.bytes();
        let mut word = [0; 8];
        word[..size].copy_from_slice(&self.bytes[index * size..][..size]);
        let bits = u64::from_le_bytes(word);
        match self.ty {
            Type::F32 => Scalar { ty: Type::F32, bits },
            Type::F16 => Scalar::from_f64(Type::F16, half::f16::from_bits(bits as u16).into()),
            ty => Scalar::from_i64(ty, bits as i64),
        }
    }
}
