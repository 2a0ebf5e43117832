//! The picture of a Func.

mod mapping;

pub use mapping::Mapping;
