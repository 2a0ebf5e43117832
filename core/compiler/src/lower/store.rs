//! Stores: joined into whole words and groups of four where a thread owns them, and atomic where threads share one.

use super::build::{Affine, Builder};
use super::frame::Frame;
use super::kernel::{Lowered, Lowerer, Stop, Values};
use super::storage::{Owner, Part, Storage};
use crate::schedule::nest::{AxisId, Dependence, Domain};
use tintype_ir::{BinaryOp, Type, VarId};
use tintype_plan::{AtomicOp, Binary, Combine, Shape, Stmt, Unary, ValueId, Word};

/// One element that waits to be stored.
#[derive(Clone, Copy)]
pub struct Lane {
    pub value: ValueId,
    /// It is not before the needed part of its row.
    pub has_started: ValueId,
    /// It is not after the needed part of its row.
    pub has_not_ended: ValueId,
    /// It is known not to be needed, and has no value of its own.
    pub is_filler: bool,
}

/// How an atomic update combines its amounts.
#[derive(Clone, Copy)]
pub struct Accumulation {
    pub op: BinaryOp,
    /// It is a [long float total](super::totals).
    pub is_total: bool,
    /// It is the Func's last update.
    pub is_last: bool,
}

/// An aligned run of elements within a row: four words, one word or a single element.
///
/// A lane that isn't needed is padding or a cell that nobody reads, so the run is stored whole if any lane is needed.
pub struct Granule {
    part: usize,
    /// The indices along the dimensions outside the row.
    row: Values,
    in_row: ValueId,
    /// The offset of its first element.
    start: Affine,
    lanes: Vec<Option<Lane>>,
}

impl Lowerer<'_> {
    /// Whether an update steps along rows that no two threads share, so that it may rewrite whole groups of four words.
    pub fn keeps_to_own_rows(&self, frame: &Frame) -> bool {
        let (nest, update) = (frame.nest, &self.pipeline.funcs[frame.func].stages[frame.stage]);
        let is_serial = |&(domain, axis): &(Domain, AxisId), var: VarId| match domain {
            Domain::For(index) => update.loops[index].var == var && nest.axes[axis].dependence == Dependence::Carried,
            Domain::Dimension(dimension) => {
                let is_whole = nest.loops.contains(&axis) && !nest.axes[axis].kind.is_gpu();
                self.pipeline.funcs[frame.func].vars[dimension] == var && is_whole
            }
        };
        let Some(row) = frame.storage.row.as_ref().filter(|_| frame.stage > 0 && !nest.atomic) else { return false };
        let mut vars = row.iter().flat_map(|&dimension| &self.pipeline.exprs[update.args[dimension]].free_vars);
        vars.all(|&var| nest.domains.iter().any(|domain| is_serial(domain, var)))
    }

    /// Stores at once.
    pub fn store(&mut self, storage: &Storage, coordinates: &[ValueId], values: &[ValueId]) -> Lowered {
        let indices = self.indices(storage, coordinates, true);
        storage.parts.iter().zip(values).try_for_each(|(part, &value)| self.store_part(part, &indices, value))
    }

    pub fn store_part(&mut self, part: &Part, indices: &[ValueId], value: ValueId) -> Lowered {
        if let Some(halves) = part.halves() {
            let mut words = halves.iter().zip(self.build.halves(value));
            return words.try_for_each(|(half, word)| self.store_part(half, indices, word));
        }
        let (index, bit) = self.locate(part, indices);
        self.store_element(part, index, bit, value)
    }

    fn store_element(&mut self, part: &Part, index: ValueId, bit: ValueId, value: ValueId) -> Lowered {
        let (memory, value) = (part.memory, self.encode(part, value, bit));
        if part.lanes == 1 {
            return self.store_word(part, index, value);
        }
        self.require_shape(part, Shape::Atomic)?;
        let others = self.other_lanes(part, bit);
        self.build.write(memory, Stmt::Atomic { op: AtomicOp::And, memory, index, value: others, old: None });
        self.build.write(memory, Stmt::Atomic { op: AtomicOp::Or, memory, index, value, old: None });
        Ok(())
    }

    /// A mask of a word without the element at `bit`.
    fn other_lanes(&mut self, part: &Part, bit: ValueId) -> ValueId {
        let ones = self.build.uint((1 << part.ty.bits()) - 1);
        let own = self.build.binary(Binary::Shl, ones, bit);
        self.build.unary(Unary::Not, own)
    }

    /// Makes a memory take single-word stores, or atomics too.
    fn require_shape(&mut self, part: &Part, shape: Shape) -> Lowered {
        self.assumptions.scalar_only.insert(part.owner);
        let memory = &mut self.build.memories[part.memory];
        let is_float_atomic = shape == Shape::Atomic && memory.element == Word::F32;
        if is_float_atomic {
            self.assumptions.raw.insert(part.owner);
        }
        if is_float_atomic || memory.shape == Shape::Wide {
            return Err(Stop::Retry);
        }
        if shape == Shape::Atomic {
            memory.shape = shape;
        }
        Ok(())
    }

    /// Combines `amount` into one element atomically.
    pub fn accumulate(
        &mut self,
        storage: &Storage,
        coordinates: &[ValueId],
        how: Accumulation,
        amount: ValueId,
    ) -> Lowered {
        let (part, indices, op) = (&storage.parts[0], self.indices(storage, coordinates, true), how.op);
        self.require_shape(part, Shape::Atomic)?;
        if let Some(halves) = part.halves() {
            return self.accumulate_halves(&halves, &indices, op, amount);
        }
        let send = |this: &mut Self, amount: ValueId| {
            if how.is_total {
                return this.add_atomically(storage, &indices, amount, how.is_last);
            }
            // The residual of an earlier stage's total no longer belongs to the value.
            for residual in &storage.parts[1..] {
                this.update_atomically(residual, &indices, |build, _| build.float(0.0))?;
            }
            this.accumulate_word(part, &indices, op, amount)
        };
        let (index, _) = self.locate(part, &indices);
        let combine = match op {
            _ if !self.context.target.capabilities.subgroups || self.build.varies(index) || part.ty.bits() < 32 => None,
            BinaryOp::Add => Some(Combine::Add),
            BinaryOp::Min => Some(Combine::Min),
            BinaryOp::Max => Some(Combine::Max),
            _ => None,
        };
        let Some(combine) = combine else { return send(self, amount) };
        // All the threads go to one place, so each subgroup sends just its first.
        let [width, height, _] = self.assumptions.workgroup_size.map(i64::from);
        let places = self.thread.into_iter().zip([1, width, width * height]);
        let own =
            self.build.materialise(places.fold(Affine::default(), |sum, (id, by)| sum.plus(&self.build.form(id), by)));
        let (total, first) = (self.build.over_subgroup(combine, amount), self.build.over_subgroup(Combine::Min, own));
        let is_first = self.build.binary(Binary::Eq, own, first);
        self.when(is_first, |this| send(this, total))
    }

    /// Each thread carries what its own addition overflows, so the words agree once all are done.
    fn accumulate_halves(&mut self, halves: &[Part; 2], indices: &[ValueId], op: BinaryOp, amount: ValueId) -> Lowered {
        let [low, high] = self.build.halves(amount);
        if op != BinaryOp::Add {
            self.accumulate_word(&halves[0], indices, op, low)?;
            return self.accumulate_word(&halves[1], indices, op, high);
        }
        let (memory, index, old) = (halves[0].memory, self.locate(&halves[0], indices).0, self.build.bound(Word::U32));
        self.build.write(memory, Stmt::Atomic { op: AtomicOp::Add, memory, index, value: low, old: Some(old) });
        let new = self.build.binary(Binary::Add, old, low);
        let carry = self.build.carry(old, new);
        let high = self.build.binary(Binary::Add, high, carry);
        let matters = self.build.with(Binary::Ne, high, 0);
        self.when(matters, |this| this.accumulate_word(&halves[1], indices, op, high))
    }

    fn accumulate_word(&mut self, part: &Part, indices: &[ValueId], op: BinaryOp, amount: ValueId) -> Lowered {
        let native = match op {
            _ if !matches!(part.ty, Type::I32 | Type::U32) => None,
            BinaryOp::Add => Some(AtomicOp::Add),
            BinaryOp::Min => Some(AtomicOp::Min),
            BinaryOp::Max => Some(AtomicOp::Max),
            BinaryOp::And => Some(AtomicOp::And),
            BinaryOp::Or => Some(AtomicOp::Or),
            _ => None,
        };
        let Some(op) = native else {
            return self
                .update_atomically(part, indices, |build, old| build.apply_binary(op, old, amount, part.ty))
                .map(drop);
        };
        let (memory, (index, _)) = (part.memory, self.locate(part, indices));
        self.build.write(memory, Stmt::Atomic { op, memory, index, value: amount, old: None });
        Ok(())
    }

    /// Replaces an element by what `change` makes of it, with a compare-and-swap. Gives the element that it replaced.
    pub fn update_atomically(
        &mut self,
        part: &Part,
        indices: &[ValueId],
        change: impl FnOnce(&mut Builder, ValueId) -> ValueId,
    ) -> Lowered<ValueId> {
        self.require_shape(part, Shape::Atomic)?;
        let (memory, (index, bit)) = (part.memory, self.locate(part, indices));
        let element = self.build.memories[memory].element;
        self.build.open();
        let old = self.build.bound(element);
        let before = self.decode(part, old, bit);
        let after = change(&mut self.build, before);
        let mut new = self.encode(part, after, bit);
        if part.lanes > 1 {
            let others = self.other_lanes(part, bit);
            let kept = self.build.and(old, others);
            new = self.build.binary(Binary::Or, kept, new);
        }
        let new = self.build.bitcast(new, element);
        let body = self.build.close();
        self.build.write(memory, Stmt::AtomicUpdate { memory, index, old, body, new });
        Ok(self.decode(part, old, bit))
    }

    /// Adds an element to the largest granule that its place is aligned to, and stores that once it is full.
    pub fn queue(
        &mut self,
        frame: &mut Frame,
        part: usize,
        indices: &[ValueId],
        in_row: ValueId,
        lane: Lane,
    ) -> Lowered {
        let storage = frame.storage.clone();
        let details = &storage.parts[part];
        let row_dimensions = storage.row.as_deref().unwrap_or(&[]);
        let outside = (0..indices.len()).filter(|dimension| !row_dimensions.contains(dimension));
        let row: Values = outside.map(|dimension| indices[dimension]).collect();
        // The words of a 64-bit element are neighbouring lanes, and count as one evaluation.
        let words = details.ty.words() as i64;
        for (word, value) in (0..).zip(self.build.words(lane.value)) {
            let along_row = self.offset(details, indices, row_dimensions.iter().copied()).scaled(words).offset(word);
            let sizes = [4 * details.lanes, details.lanes].into_iter().filter(|_| storage.row.is_some());
            let size = sizes.into_iter().find(|&size| along_row.common_factor(size) == size).unwrap_or(1);
            let place = along_row.constant.rem_euclid(size);
            let start = self.offset(details, indices, 0..indices.len()).offset(details.start);
            let start = start.scaled(words).offset(word - place);

            let is_same = |other: &Granule| {
                (other.part, other.in_row) == (part, in_row) && other.row == row && other.start == start
            };
            let found = frame.pending.iter().rposition(is_same).unwrap_or_else(|| {
                frame.pending.push(Granule { part, row: row.clone(), in_row, start, lanes: vec![None; size as usize] });
                frame.pending.len() - 1
            });
            let lane = Lane { value, is_filler: lane.is_filler || word > 0, ..lane };
            frame.pending[found].lanes[place as usize] = Some(lane);
            if frame.pending[found].lanes.iter().all(Option::is_some) {
                let granule = frame.pending.remove(found);
                self.store_granule(frame, &granule, 0..granule.lanes.len())?;
            }
        }
        Ok(())
    }

    /// Stores whatever still waits.
    pub fn flush(&mut self, frame: &mut Frame) -> Lowered {
        let pending = std::mem::take(&mut frame.pending);
        pending.iter().try_for_each(|granule| self.store_granule(frame, granule, 0..granule.lanes.len()))
    }

    /// Stores some lanes in one piece if all are there, and otherwise in smaller ones.
    fn store_granule(&mut self, frame: &Frame, granule: &Granule, range: std::ops::Range<usize>) -> Lowered {
        let part = &frame.storage.parts[granule.part];
        let per_word = part.lanes as usize;
        let Some(lanes) = granule.lanes[range.clone()].iter().copied().collect::<Option<Vec<Lane>>>() else {
            let piece = if range.len() > per_word { per_word } else { 1 };
            let mut starts = range.clone().step_by(piece).filter(|_| range.len() > 1);
            return starts.try_for_each(|start| self.store_granule(frame, granule, start..start + piece));
        };
        let start = granule.start.clone().offset(range.start as i64);
        let any_needed = self.build.all([granule.in_row, lanes[lanes.len() - 1].has_started, lanes[0].has_not_ended]);
        if self.build.is(any_needed, false) {
            return Ok(());
        }
        if lanes.len() < per_word {
            return self.when(any_needed, |this| {
                this.count(frame, granule, &lanes);
                let whole = Part { start: 0, strides: vec![1], ..part.clone() };
                let offset = this.build.materialise(start);
                this.store_part(&whole, &[offset], lanes[0].value)
            });
        }
        let words: Values = lanes.chunks(per_word).map(|lanes| self.pack(part, lanes)).collect();
        self.when(any_needed, |this| {
            this.count(frame, granule, &lanes);
            this.store_words(part, start.divided(part.lanes), &words)
        })
    }

    fn count(&mut self, frame: &Frame, granule: &Granule, lanes: &[Lane]) {
        for _ in lanes.iter().filter(|lane| granule.part == 0 && !lane.is_filler) {
            self.build.push(Stmt::Evaluated { func: frame.func, stage: frame.stage as u32 });
        }
    }

    fn pack(&mut self, part: &Part, lanes: &[Lane]) -> ValueId {
        let mut word = None;
        for (place, lane) in lanes.iter().enumerate() {
            let bit = self.build.uint(place as u32 * part.ty.bits());
            let field = self.encode(part, lane.value, bit);
            word = Some(word.map_or(field, |so_far| self.build.binary(Binary::Or, so_far, field)));
        }
        word.expect("a word has a lane")
    }

    fn store_words(&mut self, part: &Part, first: Affine, words: &[ValueId]) -> Lowered {
        if let Ok(four) = <[ValueId; 4]>::try_from(words)
            && !self.assumptions.scalar_only.contains(&part.owner)
        {
            self.build.memories[part.memory].shape = Shape::Wide;
            self.build.store_wide(part.memory, first.divided(4), four);
            return Ok(());
        }
        words.iter().enumerate().try_for_each(|(place, &word)| {
            let index = self.build.materialise(first.clone().offset(place as i64));
            self.store_word(part, index, word)
        })
    }

    fn store_word(&mut self, part: &Part, index: ValueId, word: ValueId) -> Lowered {
        let is_own = self.owns_rows && matches!(part.owner, Owner::Buffer(_));
        if is_own && self.build.has_known_lane(index) && !self.assumptions.scalar_only.contains(&part.owner) {
            self.build.memories[part.memory].shape = Shape::Wide;
        } else {
            self.require_shape(part, Shape::Scalar)?;
        }
        self.build.store(part.memory, index, word);
        Ok(())
    }
}
