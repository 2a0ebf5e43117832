//! Loads the packed channels of a pixel that may start anywhere in a word, as one of `u8[3, W, H]` does.
//!
//! The two words that it may straddle are shifted into one, in which each channel is at a constant place. Value
//! numbering then shares the address, the loads and the shift among the channels.

use tintype_plan::{Binary, ValueId};

use super::Access;
use crate::lower::storage::{Component, Storage};

impl Access<'_> {
    /// `None` unless the element is a known channel of such a pixel.
    pub(super) fn load_channel(
        &mut self,
        storage: &Storage,
        component: &Component,
        indices: &[ValueId],
    ) -> Option<ValueId> {
        let (&[dimension, _, ..], per_word) = (storage.padded_row.as_deref()?, component.per_word) else { return None };
        let (channel, channels) = (self.build.const_int(indices[dimension])?, storage.ranges[dimension].count);
        let offset = component.offset(self.build, indices, 0..indices.len());
        // With fewer than three channels, two loads are no fewer than one for each.
        if channels < 3 || offset.common_factor(per_word) == per_word {
            return None;
        }
        let first = channel / per_word * per_word;
        let last = (first + per_word).min(channels - 1);
        let [(low, bit), (high, _)] = [first, last].map(|channel| {
            let mut indices = indices.to_vec();
            indices[dimension] = self.build.int(channel);
            let (index, bit) = component.address(self.build, &indices);
            (self.build.load(component.memory, index), bit)
        });
        // A product shifts `high` left by `32 - bit`, which a shift can't do where `bit` is 0.
        let top_bit = self.build.uint(1 << 31);
        let half_factor = self.build.binary(Binary::Shr, top_bit, bit);
        let factor = self.build.binary_imm(Binary::Shl, half_factor, 1);
        let (low, high) = (self.build.binary(Binary::Shr, low, bit), self.build.binary(Binary::Mul, high, factor));
        let word = self.build.binary(Binary::Add, low, high);
        let bit = self.build.uint((channel - first) as u32 * component.ty.bits());
        Some(component.decode(self.build, word, bit))
    }
}
