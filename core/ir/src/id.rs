//! Typed ids: the keys of the [`IndexVec`](index_vec::IndexVec)s that serve as arenas and side tables.

/// Defines a 32-bit id. Ids order by creation.
///
/// `index_vec` has such a macro, but its ids add to and compare with any `usize`, and panic when deserialised from a
/// number that is too large.
#[macro_export]
macro_rules! define_id {
    ($(#[$attribute:meta])* $visibility:vis $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(u32);

        impl $name {
            #[inline]
            pub const fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl ::index_vec::Idx for $name {
            #[inline]
            fn from_usize(index: usize) -> Self {
                Self::from_index(index)
            }

            #[inline]
            fn index(self) -> usize {
                self.index()
            }
        }

        impl ::std::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                write!(f, "#{}", self.0)
            }
        }
    };
}
