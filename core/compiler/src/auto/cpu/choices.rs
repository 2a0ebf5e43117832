//! What the search decides: where each Func's values are kept, and the loops of each kernel.

use tintype_ir::FuncId;

use crate::auto::choices::Sizes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Location {
    /// In a buffer.
    #[default]
    Root,
    Inline,
    /// In a tile that each task computes once.
    Tile,
    /// In a tile for each step of the reduction that reads it.
    StepTile,
}

impl Location {
    pub fn is_tile(self) -> bool {
        matches!(self, Self::Tile | Self::StepTile)
    }
}

/// The loops of one stage. A variable is a dimension, or after those a `for` name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Loops {
    /// The variable along which the lanes run.
    pub lane: Option<usize>,
    /// The most lanes in a row, or 0 if all of the variable is one.
    pub width: i64,
    /// By variable: a lane's register tile.
    pub unrolled: Sizes,
    /// By variable: how much of it one task takes, or 0 for all. Empty unless the stage has a kernel.
    pub tile: Sizes,
    /// The approximate unroll factor of a reduction in registers.
    pub unrolled_steps: i64,
    pub is_atomic: bool,
}

/// How the stages of a Func reach its storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// Each stage has loops of its own, and stores there.
    InPlace,
    /// The same, with a reduction's loops outside the others, so that tiles can be computed at them.
    Stepping,
    /// All stages run in registers, inside a wrapper that stores the result.
    Registers,
    /// A wrapper copies the Func's tile, which is the next member, to its buffer.
    Copied,
}

/// The loop at which a member is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    Root,
    Task,
    /// The rounds of a task whose kernel has a window.
    Round {
        slides: bool,
    },
    /// The innermost `for` loop of this Func's update.
    Step(FuncId),
}

/// A Func that a kernel stores.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub func: FuncId,
    pub form: Form,
    pub level: Level,
    /// The innermost dimension of its tile.
    pub inner: Option<usize>,
    /// By stage.
    pub loops: Vec<Loops>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The root, and then its producers, consumers first.
    pub members: Vec<Member>,
    /// The root's dimension along which the tiles slide.
    pub window: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Choices {
    /// By Func.
    pub locations: Vec<Location>,
    /// Consumers first.
    pub kernels: Vec<Kernel>,
}

/// The root's rows in one round of a window.
pub const WINDOW_ROWS: i64 = 8;
