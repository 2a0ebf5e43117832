//! Shuffles: the threads of a subgroup read each other's values, with no memory and no barrier.

use serde::{Deserialize, Serialize};

use super::ValueId;

/// Which thread of its segment each thread reads.
///
/// A segment is a run of threads along the workgroup's first axis, whose length is a power of two that divides that
/// axis and the subgroup size. A thread's lane is its position in its segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shuffle {
    /// The lane that this `U32` names, modulo the segment's length. The segment is a whole subgroup.
    Lane(ValueId),
    /// Its own lane with these bits flipped, which lie within the segment.
    Xor(u8),
    /// The lane so many before its own. The first so many get an unspecified value.
    Up(u8),
}

impl Shuffle {
    pub fn name(self) -> &'static str {
        match self {
            Shuffle::Lane(_) => "shuffle",
            Shuffle::Xor(_) => "shuffle_xor",
            Shuffle::Up(_) => "shuffle_up",
        }
    }

    /// The mask or the distance.
    pub fn immediate(self) -> Option<u8> {
        match self {
            Shuffle::Lane(_) => None,
            Shuffle::Xor(bits) | Shuffle::Up(bits) => Some(bits),
        }
    }
}
