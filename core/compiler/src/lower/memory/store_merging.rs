//! Store merging: joins a thread's stores of neighbouring elements into whole words and vectors of four words.
//!
//! It assumes that an element of a row that isn't needed is padding or is never read. A group is therefore stored whole
//! if any element of it is needed, under a single guard. The caller flushes before it leaves a block.

use std::rc::Rc;

use tintype_ir::FuncId;
use tintype_plan::{Binary, ValueId};

use super::Access;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Affine, Builder, Emit, Values};
use crate::lower::storage::{Component, Storage};

/// An element that waits for its neighbours.
#[derive(Clone, Copy)]
pub struct PendingElement {
    pub value: ValueId,
    /// The condition that it is not before the needed part of its row.
    pub from_start: ValueId,
    /// The condition that it is not after the needed part of its row.
    pub before_end: ValueId,
    /// It only fills out its group, and is not an evaluation of the stage.
    pub is_filler: bool,
}

/// Aligned, contiguous elements of a row: a vector, a word or a single element.
struct StoreGroup {
    component: usize,
    /// The indices along the dimensions outside the row.
    row: Values,
    /// The condition that the row is needed.
    row_guard: ValueId,
    /// The offset of its first element.
    start: Affine,
    elements: Vec<Option<PendingElement>>,
}

/// The stores of one stage that wait for their groups to fill.
pub struct PendingStores {
    func: FuncId,
    stage: usize,
    storage: Rc<Storage>,
    groups: Vec<StoreGroup>,
}

impl PendingStores {
    pub fn new(func: FuncId, stage: usize, storage: Rc<Storage>) -> Self {
        Self { func, stage, storage, groups: Vec::new() }
    }

    /// Adds an element to the largest group that its address is provably aligned to, and stores that once it is full.
    pub fn push(
        &mut self,
        access: &mut Access,
        component: usize,
        indices: &[ValueId],
        row_guard: ValueId,
        element: PendingElement,
    ) -> Lowered {
        let (array, padded_row) = (&self.storage.components[component], self.storage.padded_row.as_deref());
        let row_dimensions = padded_row.unwrap_or(&[]);
        let outside = (0..indices.len()).filter(|dimension| !row_dimensions.contains(dimension));
        let row: Values = outside.map(|dimension| indices[dimension]).collect();
        // A 64-bit element is two neighbouring 32-bit ones, which count as one evaluation.
        let words = array.ty.words() as i64;
        for (word, value) in (0..).zip(access.build.words(element.value)) {
            let in_row = array.offset(access.build, indices, row_dimensions.iter().copied()).scaled(words).offset(word);
            let mut sizes = [4 * array.per_word, array.per_word].into_iter().filter(|_| padded_row.is_some());
            let size = sizes.find(|&size| in_row.common_factor(size) == size).unwrap_or(1);
            let position = in_row.constant.rem_euclid(size);
            let start = array.offset(access.build, indices, 0..indices.len()).offset(array.start);
            let start = start.scaled(words).offset(word - position);

            let is_same = |other: &StoreGroup| {
                (other.component, other.row_guard) == (component, row_guard) && other.row == row && other.start == start
            };
            let found = self.groups.iter().rposition(is_same).unwrap_or_else(|| {
                let elements = vec![None; size as usize];
                self.groups.push(StoreGroup { component, row: row.clone(), row_guard, start, elements });
                self.groups.len() - 1
            });
            self.groups[found].elements[position as usize] =
                Some(PendingElement { value, is_filler: element.is_filler || word > 0, ..element });
            if self.groups[found].elements.iter().all(Option::is_some) {
                let group = self.groups.remove(found);
                self.store(access, &group, 0..group.elements.len())?;
            }
        }
        Ok(())
    }

    /// Stores the groups that never filled.
    pub fn flush(&mut self, access: &mut Access) -> Lowered {
        let groups = std::mem::take(&mut self.groups);
        groups.iter().try_for_each(|group| self.store(access, group, 0..group.elements.len()))
    }

    /// Stores a range of a group at once if it is complete, and otherwise in smaller pieces.
    fn store(&self, access: &mut Access, group: &StoreGroup, range: std::ops::Range<usize>) -> Lowered {
        let component = &self.storage.components[group.component];
        let per_word = component.per_word as usize;
        let Some(elements) = group.elements[range.clone()].iter().copied().collect::<Option<Vec<_>>>() else {
            let piece = if range.len() > per_word { per_word } else { 1 };
            let mut starts = range.clone().step_by(piece).filter(|_| range.len() > 1);
            return starts.try_for_each(|start| self.store(access, group, start..start + piece));
        };
        let start = group.start.clone().offset(range.start as i64);
        let (first, last) = (elements[0], elements[elements.len() - 1]);
        let any_needed = access.build.all([group.row_guard, last.from_start, first.before_end]);
        if access.build.is_always(any_needed, false) {
            return Ok(());
        }
        let mark_evaluations = |build: &mut Builder| {
            let evaluated = elements.iter().filter(|element| group.component == 0 && !element.is_filler);
            evaluated.for_each(|_| build.mark_evaluation(self.func, self.stage));
        };
        if elements.len() < per_word {
            return access.if_then(any_needed, |access| {
                mark_evaluations(access.build);
                let flat = Component { start: 0, strides: vec![1], ..component.clone() };
                let offset = access.build.materialise(start);
                access.store_element(&flat, &[offset], first.value)
            });
        }
        let words: Values = elements.chunks(per_word).map(|chunk| pack(access.build, component, chunk)).collect();
        access.if_then(any_needed, |access| {
            mark_evaluations(access.build);
            store_words(access, component, start.divided(component.per_word), &words)
        })
    }
}

fn pack(build: &mut Builder, component: &Component, elements: &[PendingElement]) -> ValueId {
    let mut word = None;
    for (position, element) in elements.iter().enumerate() {
        let bit = build.uint(position as u32 * component.ty.bits());
        let field = component.encode(build, element.value, bit);
        word = Some(word.map_or(field, |so_far| build.binary(Binary::Or, so_far, field)));
    }
    word.expect("a word has an element")
}

fn store_words(access: &mut Access, component: &Component, first: Affine, words: &[ValueId]) -> Lowered {
    if let Ok(vector) = <[ValueId; 4]>::try_from(words)
        && access.assumptions.allows_vectors(component.key)
    {
        access.build.store_vector(component.memory, first.divided(4), vector);
        return Ok(());
    }
    words.iter().enumerate().try_for_each(|(position, &word)| {
        let index = access.build.materialise(first.clone().offset(position as i64));
        access.store_word(component, index, word)
    })
}
