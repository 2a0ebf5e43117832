//! `gpu_prefetch`: a loop's round starts the loads of the next, which wait in registers.
//!
//! The statements that lead to those loads are repeated for the next index, and once more before the loop for the
//! first. Their guards are repeated with them, so each load stays in range.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Builder;
use tintype_plan::{Binary, Memory, MemoryId, Op, Shape, Space, Stmt, Unary, ValueId, Word};

/// A loop whose body is being built.
pub(super) struct OpenLoop {
    pub index: ValueId,
    pub count: u32,
    /// How many blocks are open in its body.
    pub depth: usize,
    /// What its first round needs done before it.
    pub fetches: Vec<Fetch>,
}

/// A statement of the body that can be run for any index, at any time.
pub(super) enum Fetch {
    Let(ValueId, Op),
    Keep { value: ValueId, memory: MemoryId, word: ValueId },
    If { condition: ValueId, then: Vec<Fetch>, otherwise: Vec<Fetch> },
}

/// The loads of one Func's tile, which are the values in `values`.
pub struct Prefetched {
    pub name: String,
    pub values: std::ops::Range<usize>,
}

struct Slicer<'a> {
    index: ValueId,
    tiles: &'a [Prefetched],
    repeatable: FxHashSet<ValueId>,
    /// By tile and type.
    registers: FxHashMap<(usize, Word), MemoryId>,
}

impl Builder {
    /// Starts the next round's loads for `tiles`, if this block is the body of a loop.
    pub fn prefetch(&mut self, tiles: &[Prefetched]) {
        let is_body = |open: &&OpenLoop| open.depth == self.blocks.len() && !tiles.is_empty();
        let Some(&OpenLoop { index, count, .. }) = self.loops.last().filter(is_body) else { return };
        let body = self.blocks[self.blocks.len() - 1].1.clone();
        let mut slicer = Slicer { index, tiles, repeatable: FxHashSet::default(), registers: FxHashMap::default() };
        let fetches = self.slice(&mut slicer, &body);
        // The last round loads its own again, which costs less than a branch in each.
        let survey = self.suspend_survey();
        let next = self.offset(index, 1);
        let next = self.with(Binary::Min, next, i64::from(count) - 1);
        self.resume_survey(survey);
        self.fetch(&fetches, index, next);
        self.loops.last_mut().expect("it was found above").fetches.extend(fetches);
    }

    /// Runs `fetches` with `round` in place of `index`.
    pub(super) fn fetch(&mut self, fetches: &[Fetch], index: ValueId, round: ValueId) {
        let (span, survey) = (self.span, self.suspend_survey());
        self.repeat(fetches, &mut FxHashMap::from_iter([(index, round)]));
        self.span = span;
        self.resume_survey(survey);
    }

    /// Also has the tiles' loads in `block` read their registers instead.
    fn slice(&mut self, slicer: &mut Slicer, block: &[Stmt]) -> Vec<Fetch> {
        let mut fetches = Vec::new();
        for statement in block {
            match *statement {
                Stmt::Let(value) if self.is_repeatable(slicer, self.values[value].op) => {
                    let op = self.values[value].op;
                    slicer.repeatable.insert(value);
                    fetches.push(Fetch::Let(value, op));
                    let tile = slicer.tiles.iter().position(|tile| tile.values.contains(&value.index()));
                    if let Some(tile) = tile.filter(|_| matches!(op, Op::Load { .. } | Op::Lane { .. })) {
                        fetches.push(self.keep(slicer, tile, value));
                    }
                }
                Stmt::If { condition, ref then, ref otherwise } if self.is_at_hand(slicer, condition) => {
                    let (then, otherwise) = (self.slice(slicer, then), self.slice(slicer, otherwise));
                    fetches.push(Fetch::If { condition, then, otherwise });
                }
                _ => {}
            }
        }
        fetches
    }

    fn is_at_hand(&self, slicer: &Slicer, value: ValueId) -> bool {
        value <= slicer.index || self.bits(value).is_some() || slicer.repeatable.contains(&value)
    }

    fn is_repeatable(&self, slicer: &Slicer, op: Op) -> bool {
        let is_timeless = match op {
            Op::Load { memory, .. } | Op::LoadWide { memory, .. } => {
                matches!(self.memories[memory].space, Space::Global { writable: false, .. })
            }
            Op::Unary(Unary::Subgroup(_), _) => false,
            _ => true,
        };
        is_timeless && op.operands().all(|operand| self.is_at_hand(slicer, operand))
    }

    /// Gives a load a register.
    fn keep(&mut self, slicer: &mut Slicer, tile: usize, value: ValueId) -> Fetch {
        let (element, name) = (self.ty(value), format!("{}.next", slicer.tiles[tile].name));
        let declare = || self.declare(Memory { name, space: Space::Private, element, shape: Shape::Scalar, words: 0 });
        let memory = *slicer.registers.entry((tile, element)).or_insert_with(declare);
        let word = self.int(self.memories[memory].words.into());
        self.memories[memory].words += 1;
        self.values[value].op = Op::Load { memory, index: word };
        Fetch::Keep { value, memory, word }
    }

    fn repeat(&mut self, fetches: &[Fetch], copies: &mut FxHashMap<ValueId, ValueId>) {
        for fetch in fetches {
            let copy = |value: ValueId| copies.get(&value).copied().unwrap_or(value);
            match *fetch {
                Fetch::Let(value, op) => {
                    self.span = self.values[value].span;
                    let (ty, name) = (self.ty(value), self.values[value].name.clone());
                    let repeated = match op {
                        Op::Unary(op, operand) => self.convert(op, copy(operand), ty),
                        Op::Binary(op, left, right) => self.binary(op, copy(left), copy(right)),
                        Op::Select { condition, then, otherwise } => {
                            self.select(copy(condition), copy(then), copy(otherwise))
                        }
                        Op::Load { memory, index } => self.intern(Op::Load { memory, index: copy(index) }, ty),
                        Op::LoadWide { memory, index } => self.intern(Op::LoadWide { memory, index: copy(index) }, ty),
                        Op::Lane { wide, lane } => self.intern(Op::Lane { wide: copy(wide), lane }, ty),
                        _ => self.intern(op, ty),
                    };
                    name.inspect(|name| self.name(repeated, name));
                    copies.insert(value, repeated);
                }
                Fetch::Keep { value, memory, word } => {
                    self.push(Stmt::Store { memory, index: word, value: copy(value) })
                }
                Fetch::If { condition, ref then, ref otherwise } => {
                    let condition = copy(condition);
                    if let Some(holds) = self.bits(condition) {
                        self.repeat(if holds == 1 { then } else { otherwise }, copies);
                        continue;
                    }
                    let [then, otherwise] = [then, otherwise].map(|fetches| {
                        self.open();
                        self.repeat(fetches, copies);
                        self.close()
                    });
                    self.push(Stmt::If { condition, then, otherwise });
                }
            }
        }
    }
}
