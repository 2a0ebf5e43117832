//! What is drawn on a paused simulation.
//!
//! A paused frame is computed again from the same state at each move of the pointer, which would undo the stroke so
//! far. So the values that a press changes are kept, and laid over the frame until the next one takes them as state.

use std::collections::HashMap;
use std::sync::Arc;

use tintype_runtime::{Array, Buffer, Error};

/// For each output, the bytes of the drawn values, by offset.
#[derive(Clone, Default)]
pub struct Drawing(Vec<HashMap<usize, u8>>);

impl Drawing {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(HashMap::is_empty)
    }

    /// Records where two runs differ, of which only one had the pointer down.
    pub async fn add(&mut self, released: &[Buffer], pressed: &[Buffer]) -> Result<(), Error> {
        self.0.resize_with(released.len(), HashMap::new);
        for ((drawn, released), pressed) in self.0.iter_mut().zip(released).zip(pressed) {
            let (released, pressed) = (released.read().await?, pressed.read().await?);
            let size = pressed.ty().bytes();
            let pairs = released.bytes().chunks_exact(size).zip(pressed.bytes().chunks_exact(size));
            for (index, (_, value)) in pairs.enumerate().filter(|(_, (up, down))| up != down) {
                drawn.extend((index * size..).zip(value.iter().copied()));
            }
        }
        Ok(())
    }

    pub async fn over(&self, outputs: &[Buffer]) -> Result<Arc<[Buffer]>, Error> {
        let mut covered = Vec::new();
        for (drawn, output) in self.0.iter().zip(outputs) {
            let mut values = Array::clone(&*output.read().await?);
            drawn.iter().for_each(|(&offset, &byte)| values.bytes_mut()[offset] = byte);
            covered.push(values.into());
        }
        Ok(covered.into())
    }
}
