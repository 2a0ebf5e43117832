//! What the automatic scheduler assumes of a CPU.

use serde::{Deserialize, Serialize};

/// These figures affect a plan's speed, and the order of a float sum. So they are fixed, and never measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CpuProfile {
    /// The lanes that one step of the executor covers at full speed.
    pub row_lanes: u32,
    /// A core's first-level data cache.
    pub l1_bytes: u32,
    /// The part of a core's second-level cache that a task's tiles may fill.
    pub l2_bytes: u32,
    /// A large kernel gets enough tasks for this many cores, however many will run it.
    pub cores: u32,
}

impl CpuProfile {
    pub const TYPICAL: Self = Self { row_lanes: 256, l1_bytes: 32 << 10, l2_bytes: 512 << 10, cores: 16 };
}
