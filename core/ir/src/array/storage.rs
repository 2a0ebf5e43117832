//! The bytes of an array, aligned for its elements.

use std::hash::{Hash, Hasher};

use bytemuck::allocation::{cast_vec, pod_collect_to_vec, try_cast_vec};
use bytemuck::{NoUninit, Pod, cast_slice, cast_slice_mut};

/// A `Vec` must be freed with the alignment that it was allocated with. There is a variant for each alignment, so that
/// a caller's `Vec` is adopted, and given back, without a copy.
#[derive(Debug)]
pub enum Storage {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
}

/// Evaluates `$body` with `$vec` bound to the `Vec` of any variant.
macro_rules! with_vec {
    ($storage:expr, $vec:ident => $body:expr) => {
        match $storage {
            Storage::U8($vec) => $body,
            Storage::U16($vec) => $body,
            Storage::U32($vec) => $body,
            Storage::U64($vec) => $body,
        }
    };
}

impl Storage {
    pub fn from_vec<T: NoUninit>(elements: Vec<T>) -> Self {
        match size_of::<T>() {
            1 => Self::U8(cast_vec(elements)),
            2 => Self::U16(cast_vec(elements)),
            4 => Self::U32(cast_vec(elements)),
            _ => Self::U64(cast_vec(elements)),
        }
    }

    /// Copies the bytes only if they are misaligned. That is rare: the usual allocators align to 8 bytes or more.
    pub fn from_bytes(bytes: Vec<u8>, element_bytes: usize) -> Self {
        match element_bytes {
            _ if bytes.as_ptr().addr().is_multiple_of(element_bytes) => Self::U8(bytes),
            2 => Self::U16(pod_collect_to_vec(&bytes)),
            4 => Self::U32(pod_collect_to_vec(&bytes)),
            _ => Self::U64(pod_collect_to_vec(&bytes)),
        }
    }

    /// A copy that is aligned for elements of the given size. A plain clone of bytes might not be.
    pub fn clone_aligned(&self, element_bytes: usize) -> Self {
        match self {
            Self::U8(bytes) => Self::from_bytes(bytes.clone(), element_bytes),
            _ => with_vec!(self, vec => Self::from_vec(vec.clone())),
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        with_vec!(self, vec => cast_slice(vec))
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        with_vec!(self, vec => cast_slice_mut(vec))
    }

    /// Copies the elements unless they were allocated with `T`'s alignment.
    pub fn into_vec<T: Pod>(self) -> Vec<T> {
        with_vec!(self, vec => try_cast_vec(vec).unwrap_or_else(|(_, vec)| pod_collect_to_vec(&vec)))
    }
}

impl PartialEq for Storage {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for Storage {}

impl Hash for Storage {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bytes().hash(state);
    }
}
