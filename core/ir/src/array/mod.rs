//! Dense arrays in host memory.

mod element;
mod error;
#[cfg(feature = "ndarray")]
mod ndarray;
mod serialize;
mod storage;
mod view;

pub use element::Element;
pub use error::ArrayError;
pub use half::f16;
pub use view::ArrayView;

use bytemuck::checked;

use crate::{Scalar, Type};
use storage::Storage;

const _: () = assert!(cfg!(target_endian = "little"), "typed views read little-endian bytes in place");

/// A dense array whose first dimension is the innermost.
///
/// It is made from typed elements ([`Self::from_vec`], [`Self::from_slice`]) and read as them ([`Self::as_slice`],
/// [`Self::into_vec`]). Code that learns the type at run time uses [`Self::from_bytes`], [`Self::bytes`] and
/// [`Self::get`].
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Array {
    ty: Type,
    extents: Vec<usize>,
    storage: Storage,
}

impl Array {
    /// Takes the elements in memory order, without copying them.
    pub fn from_vec<T: Element>(extents: impl Into<Vec<usize>>, elements: Vec<T>) -> Result<Self, ArrayError> {
        let extents = extents.into();
        let (expected, given) = (byte_count(T::TYPE, &extents)? / size_of::<T>(), elements.len());
        if given != expected {
            return Err(ArrayError::ElementCount { extents, expected, given });
        }
        Ok(Self::adopt(extents, elements))
    }

    /// Copies the elements, which are in memory order.
    pub fn from_slice<T: Element>(extents: impl Into<Vec<usize>>, elements: &[T]) -> Result<Self, ArrayError> {
        Self::from_vec(extents, elements.to_vec())
    }

    /// Takes little-endian elements in memory order. A `bool` is a byte, and true unless it is 0.
    pub fn from_bytes(ty: Type, extents: Vec<usize>, bytes: Vec<u8>) -> Result<Self, ArrayError> {
        let (expected, given) = (byte_count(ty, &extents)?, bytes.len());
        if given != expected {
            return Err(ArrayError::ByteCount { ty, extents, expected, given });
        }
        Ok(Self { ty, extents, storage: Storage::from_bytes(bytes, ty.bytes()) })
    }

    /// Fails, and doesn't abort, if there is not enough memory.
    pub fn zeros(ty: Type, extents: Vec<usize>) -> Result<Self, ArrayError> {
        match bytemuck::allocation::try_zeroed_vec(byte_count(ty, &extents)?) {
            Ok(bytes) => Self::from_bytes(ty, extents, bytes),
            Err(()) => Err(ArrayError::TooLarge { ty, extents }),
        }
    }

    /// Calls `element` with each index in memory order. A value of another type is [cast](Scalar::cast) to `ty`.
    pub fn from_fn(ty: Type, extents: Vec<usize>, mut element: impl FnMut(usize) -> Scalar) -> Self {
        let count = extents.iter().product();
        let mut bytes = Vec::with_capacity(count * ty.bytes());
        for index in 0..count {
            let value = element(index);
            let value = if value.ty == ty { value } else { value.cast(ty) };
            let stored = match ty {
                Type::F16 => f16::from_f32(f32::from_bits(value.word())).to_bits().into(),
                _ => value.bits,
            };
            bytes.extend_from_slice(&stored.to_le_bytes()[..ty.bytes()]);
        }
        Self { ty, extents, storage: Storage::from_bytes(bytes, ty.bytes()) }
    }

    /// The number of `elements` must be the product of the `extents`.
    fn adopt<T: Element>(extents: Vec<usize>, elements: Vec<T>) -> Self {
        Self { ty: T::TYPE, extents, storage: Storage::from_vec(elements) }
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn extents(&self) -> &[usize] {
        &self.extents
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes().len() / self.ty.bytes()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes().is_empty()
    }

    /// The elements in memory order. `T` must be their type.
    pub fn as_slice<T: Element>(&self) -> Result<&[T], ArrayError> {
        self.check_type::<T>()?;
        checked::try_cast_slice(self.bytes()).map_err(|_| ArrayError::InvalidBool)
    }

    /// The elements in memory order. `T` must be their type.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T], ArrayError> {
        self.check_type::<T>()?;
        checked::try_cast_slice_mut(self.bytes_mut()).map_err(|_| ArrayError::InvalidBool)
    }

    /// The elements in memory order. `T` must be their type. They are copied if they are wider than a byte and the
    /// array was made from bytes, as the outputs of a run are; [`Self::as_slice`] never copies.
    pub fn into_vec<T: Element>(self) -> Result<Vec<T>, ArrayError> {
        self.check_type::<T>()?;
        Ok(T::from_raw(self.storage.into_vec()))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.storage.bytes()
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.storage.bytes_mut()
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.storage.into_vec()
    }

    /// The element at `index` in memory order.
    #[inline]
    pub fn get(&self, index: usize) -> Scalar {
        let size = self.ty.bytes();
        let mut word = [0; 8];
        word[..size].copy_from_slice(&self.bytes()[index * size..][..size]);
        let bits = u64::from_le_bytes(word);
        match self.ty {
            ty @ (Type::F32 | Type::F64) => Scalar { ty, bits },
            Type::F16 => Scalar::from_f64(Type::F16, f16::from_bits(bits as u16).into()),
            ty => Scalar::from_i64(ty, bits as i64),
        }
    }

    /// Every element, in memory order.
    pub fn scalars(&self) -> impl ExactSizeIterator<Item = Scalar> {
        (0..self.len()).map(|index| self.get(index))
    }

    fn check_type<T: Element>(&self) -> Result<(), ArrayError> {
        if self.ty == T::TYPE { Ok(()) } else { Err(ArrayError::WrongType { held: self.ty, requested: T::TYPE }) }
    }
}

fn byte_count(ty: Type, extents: &[usize]) -> Result<usize, ArrayError> {
    let count = extents.iter().try_fold(ty.bytes(), |size, &extent| size.checked_mul(extent));
    count.ok_or_else(|| ArrayError::TooLarge { ty, extents: extents.to_vec() })
}

impl Clone for Array {
    fn clone(&self) -> Self {
        Self { ty: self.ty, extents: self.extents.clone(), storage: self.storage.clone_aligned(self.ty.bytes()) }
    }
}

/// A one-dimensional array.
impl<T: Element> From<Vec<T>> for Array {
    fn from(elements: Vec<T>) -> Self {
        Self::adopt(vec![elements.len()], elements)
    }
}

/// A one-dimensional array.
impl<T: Element> From<&[T]> for Array {
    fn from(elements: &[T]) -> Self {
        elements.to_vec().into()
    }
}
