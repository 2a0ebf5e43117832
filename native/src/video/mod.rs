//! Uncompressed video: how frames are stored, and the pipelines that convert them on the device.

pub mod convert;
pub mod pixel_format;
pub mod series;
pub mod stream_format;
pub mod y4m;
