//! Sliding windows: a Func that is stored outside the loop that it is computed at skips the points that it still holds.
//!
//! The window's bounds are tracked at run time, in private memory, so it may move in any direction and by any amount.
//! Private memory is a vector on a CPU, so there a window that one loop moves is worked out from that loop's index.

use tintype_ir::{Func, FuncId};
use tintype_plan::{Binary, MemoryId, Space, Unary, ValueId, Word};

use super::interval::{DimensionRange, SymbolicInterval};
use crate::lower::builder::Builder;
use crate::lower::memory::Access;
use crate::lower::storage::MemoryKey;

/// The points that earlier iterations have left in storage.
#[derive(Clone)]
pub struct Window {
    /// False in the first iteration.
    is_filled: ValueId,
    /// For the dimensions along which it moves.
    bounds: Vec<(usize, SymbolicInterval)>,
}

impl Window {
    /// What an iteration over `ranges` leaves.
    pub fn after(ranges: &[DimensionRange], is_filled: ValueId) -> Self {
        let bounds = ranges.iter().enumerate().filter_map(|(dimension, range)| Some((dimension, range.footprint?)));
        Self { is_filled, bounds: bounds.collect() }
    }

    /// What an iteration over `before` leaves for one over `ranges`, without the dimensions in which the two agree.
    pub fn between(before: &[DimensionRange], ranges: &[DimensionRange], is_filled: ValueId) -> Self {
        let mut window = Self::after(before, is_filled);
        let ends = |interval: SymbolicInterval| [interval.lo, interval.hi];
        window.bounds.retain(|&(dimension, held)| ranges[dimension].footprint.map(ends) != Some(ends(held)));
        window
    }

    pub fn moves_along(&self) -> impl Iterator<Item = usize> {
        self.bounds.iter().map(|&(dimension, _)| dimension)
    }

    /// Declares the variables that track the window of `func`: a flag, then two ends for each dimension.
    pub fn declare(access: &mut Access, id: FuncId, func: &Func) -> MemoryId {
        let (name, words) = (format!("{}.held", func.debug_name()), 1 + 2 * func.vars.len() as i64);
        access.declare(MemoryKey::WindowBounds(id), &name, Space::Private, Word::I32, words)
    }

    /// Marks the window in `memory` as empty.
    pub fn clear(build: &mut Builder, memory: MemoryId) {
        let zero = build.int(0);
        for word in 0..build.memory(memory).words {
            let index = build.int(word.into());
            build.store(memory, index, zero);
        }
    }

    /// Moves the window in `memory` to `ranges`, and gives where it was.
    pub fn slide(build: &mut Builder, memory: MemoryId, ranges: &[DimensionRange]) -> Self {
        let one = build.int(1);
        let mut exchange = |word: usize, new: ValueId| {
            let index = build.int(word as i64);
            let old = build.load(memory, index);
            build.store(memory, index, new);
            old
        };
        let Window { is_filled, mut bounds } = Window::after(ranges, one);
        let flag = exchange(0, is_filled);
        for (dimension, ends) in &mut bounds {
            (ends.lo, ends.hi) = (exchange(1 + 2 * *dimension, ends.lo), exchange(2 + 2 * *dimension, ends.hi));
        }
        Self { is_filled: build.binary_imm(Binary::Ne, flag, 0), bounds }
    }

    /// The condition that it doesn't hold the point whose coordinates, by dimension, `coordinate` gives.
    pub fn lacks(&self, build: &mut Builder, coordinate: impl Fn(usize) -> ValueId) -> ValueId {
        let mut holds = vec![self.is_filled];
        for &(dimension, ends) in &self.bounds {
            holds.push(build.binary(Binary::Le, ends.lo, coordinate(dimension)));
            holds.push(build.binary(Binary::Le, coordinate(dimension), ends.hi));
        }
        let holds = build.all(holds);
        build.unary(Unary::Not, holds)
    }
}
