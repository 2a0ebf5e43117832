//! The buffers that runs write to.

use std::sync::Arc;

use tintype_runtime::{Buffer, Diagnostic, Error, Span, Type};

use super::devices::Devices;

/// A mistyped extent must give an error, and not crash a page that has unsaved text.
const MAX_VALUES: usize = 1 << 26;

pub fn check_size(name: &str, span: Span, extents: &[usize]) -> Result<(), Diagnostic> {
    if extents.iter().fold(1, |values: usize, &extent| values.saturating_mul(extent)) <= MAX_VALUES {
        return Ok(());
    }
    Err(Diagnostic::limit(span, format!("`{name}` is too large to show, at {extents:?}"))
        .hint(format!("the playground takes up to {MAX_VALUES} values; `tintype run` takes more")))
}

/// Reusable sets of output buffers. A set that a picture or a run still holds is not reused.
#[derive(Default)]
pub struct BufferPool(Vec<Arc<[Buffer]>>);

impl BufferPool {
    pub async fn take(&mut self, devices: &Devices, shapes: &[(Type, Vec<usize>)]) -> Result<Arc<[Buffer]>, Error> {
        let shape = |buffer: &Buffer| (buffer.ty(), buffer.extents().to_vec());
        self.0.retain(|set| set.iter().map(shape).eq(shapes.iter().cloned()));
        if let Some(free) = self.0.iter().find(|set| Arc::strong_count(set) == 1) {
            return Ok(free.clone());
        }
        let mut fresh = Vec::new();
        for (ty, extents) in shapes {
            fresh.push(devices.buffer(*ty, extents).await?);
        }
        Ok(self.0.push_mut(fresh.into()).clone())
    }
}
