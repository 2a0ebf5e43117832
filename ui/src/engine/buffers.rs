//! The buffers that runs write to, and how large they may be.

use std::sync::Arc;

use tintype_runtime::info::units::count;
use tintype_runtime::{Buffer, Diagnostic, Error, Extent, Port, Span, Type, files};

use super::devices::Devices;
use crate::platform::File;

/// In `f32` this is 768 MiB, and a browser's 4 GiB must hold an input, an output and its file at once. A mistyped
/// extent must give an error, and not crash a page that has unsaved text.
const MAX_VALUES: usize = 3 << 26;
/// A plot goes through all of its values on the host.
const MAX_PLOTTED_VALUES: usize = 1 << 26;
/// Sets of buffers that are larger than this aren't kept as spares.
const MAX_SPARE_BYTES: usize = 64 << 20;

pub fn check_size(name: &str, span: Span, extents: &[usize]) -> Result<(), Diagnostic> {
    let limit = if extents.len() == 1 { MAX_PLOTTED_VALUES } else { MAX_VALUES };
    if values(extents) <= limit {
        return Ok(());
    }
    Err(too_large(span, format!("`{name}` is too large to show, at {extents:?}"), limit))
}

/// Refuses an image by its header, before decoding it takes seconds and most of a browser's memory.
pub fn check_image(file: &File, input: &Port, files: usize) -> Result<(), Diagnostic> {
    let size = imagesize::blob_size(&file.bytes).ok().filter(|_| files::takes_any_image(input));
    let Some(imagesize::ImageSize { width, height }) = size else { return Ok(()) };
    let channels = input.extents.iter().filter_map(|it| if let Extent::Number(n) = *it { Some(n) } else { None });
    if values(&[width, height, channels.product(), files]) <= MAX_VALUES {
        return Ok(());
    }
    let subject =
        if files > 1 { format!("{files} files such as {} are", file.name) } else { format!("{} is", file.name) };
    let message = format!("{subject} too large for `{}`, at {width} by {height} pixels", input.name);
    Err(too_large(input.span, message, MAX_VALUES))
}

fn too_large(span: Span, message: String, limit: usize) -> Diagnostic {
    let example = if limit == MAX_VALUES { ", or 67 megapixels of RGB" } else { " in a plot" };
    let hint = format!("the playground takes up to {} values{example}; `tintype run` takes more", count(limit as u64));
    Diagnostic::limit(span, message).hint(hint)
}

fn values(extents: &[usize]) -> usize {
    extents.iter().fold(1, |values, &extent| values.saturating_mul(extent))
}

/// Reusable sets of output buffers. A set that a picture or a run still holds is not reused.
#[derive(Default)]
pub struct BufferPool(Vec<Arc<[Buffer]>>);

impl BufferPool {
    pub async fn take(&mut self, devices: &Devices, shapes: &[(Type, Vec<usize>)]) -> Result<Arc<[Buffer]>, Error> {
        let shape = |buffer: &Buffer| (buffer.ty(), buffer.extents().to_vec());
        self.0.retain(|set| set.iter().map(shape).eq(shapes.iter().cloned()));
        if let Some(free) = self.0.iter().find(|set| Arc::strong_count(set) == 1).cloned() {
            let bytes = shapes.iter().map(|(ty, extents)| ty.bytes() * values(extents)).fold(0, usize::saturating_add);
            self.0.retain(|set| bytes <= MAX_SPARE_BYTES || Arc::strong_count(set) > 1);
            return Ok(free);
        }
        let mut fresh = Vec::new();
        for (ty, extents) in shapes {
            fresh.push(devices.buffer(*ty, extents).await?);
        }
        Ok(self.0.push_mut(fresh.into()).clone())
    }
}
