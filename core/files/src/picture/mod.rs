//! Images as arrays: upright, with their samples as stored, rescaled to the full range of a type of up to 16 bits.

mod frame;
mod read;
mod write;

pub use frame::FrameConversion;
pub(super) use frame::frame_conversion;
pub(super) use read::{from_rgba, read, read_undeclared};
pub(super) use write::{ImageWriter, rgba};
