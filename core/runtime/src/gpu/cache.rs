//! Compiled kernels by content, so that an edit or a new param recompiles only what it changes.

use rustc_hash::FxHashMap;
use tintype_compiler::arena::Id;
use tintype_compiler::plan::{Block, Kernel, Space, Stmt};

use crate::Span;

/// A kernel without the parts that have no bearing on its code.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Content(Kernel);

impl Content {
    pub fn of(kernel: &Kernel) -> Self {
        let mut kernel = Kernel { grid: [0; 3], ..kernel.clone() };
        for value in kernel.values.ids() {
            kernel.values[value].span = Span::default();
        }
        for memory in kernel.memories.ids() {
            if let Space::Global { buffer, .. } = &mut kernel.memories[memory].space {
                *buffer = Id::from_index(0);
            }
        }
        remove_markers(&mut kernel.body);
        Self(kernel)
    }

    /// In step with the memory that the key and the driver's code take.
    fn weight(&self) -> usize {
        const PER_KERNEL: usize = 500;
        PER_KERNEL + self.0.values.len()
    }
}

fn remove_markers(block: &mut Block) {
    block.retain(|stmt| !matches!(stmt, Stmt::Evaluated { .. }));
    for stmt in block {
        match stmt {
            Stmt::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(remove_markers),
            Stmt::For { body, .. } => remove_markers(body),
            _ => {}
        }
    }
}

/// Evicts the least recently used.
pub(super) struct KernelCache<T> {
    /// Each with the time of its last use.
    entries: FxHashMap<Content, (T, u64)>,
    time: u64,
    weight: usize,
    weight_limit: usize,
}

impl<T> Default for KernelCache<T> {
    /// Room for several hundred ordinary kernels.
    fn default() -> Self {
        Self { entries: FxHashMap::default(), time: 0, weight: 0, weight_limit: 500_000 }
    }
}

impl<T: Clone> KernelCache<T> {
    pub fn get(&mut self, content: &Content) -> Option<T> {
        let (compiled, used) = self.entries.get_mut(content)?;
        self.time += 1;
        *used = self.time;
        Some(compiled.clone())
    }

    pub fn insert(&mut self, content: Content, compiled: T) {
        let weight = content.weight();
        self.time += 1;
        if weight > self.weight_limit || self.entries.insert(content, (compiled, self.time)).is_some() {
            return;
        }
        self.weight += weight;
        while self.weight > self.weight_limit {
            let oldest = self.entries.values().map(|&(_, used)| used).min();
            let evicted = self.entries.extract_if(|_, (_, used)| Some(*used) == oldest);
            self.weight -= evicted.map(|(content, _)| content.weight()).sum::<usize>();
        }
    }
}

#[cfg(test)]
mod tests {
    use tintype_compiler::plan::{Memory, Op, Shape, Value, Word};

    use super::*;

    /// `place` stands for all that shifts when other stages are edited.
    fn content(constant: u32, place: u32) -> Content {
        let mut kernel = Kernel { grid: [place, 1, 1], ..Kernel::default() };
        let span = Span { start: place, end: place + 1 };
        let index = kernel.values.push(Value { op: Op::Const(constant), ty: Word::I32, name: None, span });
        let space = Space::Global { buffer: Id::from_index(place as usize), writable: true };
        kernel.memories.push(Memory { name: "f".into(), space, element: Word::I32, shape: Shape::Scalar, words: 4 });
        let marker = Stmt::Evaluated { func: Id::from_index(place as usize), stage: 0 };
        kernel.body.push(Stmt::For { index, count: 2, body: vec![marker] });
        Content::of(&kernel)
    }

    #[test]
    fn a_kernel_is_known_by_its_code_alone() {
        let mut cache = KernelCache::default();
        cache.insert(content(1, 10), "first");
        assert_eq!(cache.get(&content(1, 20)), Some("first"));
        assert_eq!(cache.get(&content(2, 10)), None);
    }

    #[test]
    fn the_least_recently_used_kernel_makes_room() {
        let mut cache = KernelCache { weight_limit: 2 * content(0, 0).weight(), ..KernelCache::default() };
        cache.insert(content(1, 0), 1);
        cache.insert(content(2, 0), 2);
        cache.get(&content(1, 0));
        cache.insert(content(3, 0), 3);
        assert_eq!([1, 2, 3].map(|constant| cache.get(&content(constant, 0))), [Some(1), None, Some(3)]);
    }
}
