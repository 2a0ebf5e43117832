//! Software pipelining for `gpu_prefetch`: each iteration issues the next one's loads, which wait in registers.
//!
//! The statements that lead to those loads are sliced out of the loop's body. The slice is emitted for the next index
//! inside the loop, and for the first index before it. It includes the guards, so every load stays in range.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_plan::{Binary, Memory, MemoryId, Op, Shape, Space, Stmt, ValueId, Word};

use super::Builder;
use crate::lower::purity::is_pure;

/// A loop whose body is being built.
pub(super) struct OpenLoop {
    pub index: ValueId,
    pub count: u32,
    /// How many blocks are open in its body.
    pub depth: usize,
    /// The prologue, which is emitted before the loop.
    pub fetches: Vec<Fetch>,
}

/// A statement of the slice. It can run for any index, at any time.
pub(super) enum Fetch {
    Let(ValueId, Op),
    /// Stores a loaded value in its register.
    Keep {
        value: ValueId,
        memory: MemoryId,
        word: ValueId,
    },
    If {
        condition: ValueId,
        then: Vec<Fetch>,
        otherwise: Vec<Fetch>,
    },
}

/// A Func whose loads are prefetched.
pub struct PrefetchedFunc {
    pub name: Arc<str>,
    /// The values that its realization defined.
    pub values: std::ops::Range<usize>,
}

struct Slicer<'a> {
    index: ValueId,
    funcs: &'a [PrefetchedFunc],
    repeatable: FxHashSet<ValueId>,
    /// By position in `funcs`, and by type.
    registers: FxHashMap<(usize, Word), MemoryId>,
}

impl Builder {
    /// Issues the next iteration's loads for `funcs`, if the current block is the body of a loop.
    pub fn prefetch(&mut self, funcs: &[PrefetchedFunc]) {
        let is_body = |open: &&OpenLoop| open.depth == self.blocks.len() && !funcs.is_empty();
        let Some(&OpenLoop { index, count, .. }) = self.loops.last().filter(is_body) else { return };
        let body = self.blocks[self.blocks.len() - 1].1.clone();
        let mut slicer = Slicer { index, funcs, repeatable: FxHashSet::default(), registers: FxHashMap::default() };
        let fetches = self.slice(&mut slicer, &body);
        // The last iteration loads its own again, which costs less than a branch in every one.
        let versioning = self.suspend_versioning();
        let next = self.offset(index, 1);
        let next = self.binary_imm(Binary::Min, next, i64::from(count) - 1);
        self.resume_versioning(versioning);
        self.fetch(&fetches, index, next);
        self.loops.last_mut().expect("it was found above").fetches.extend(fetches);
    }

    /// Emits `fetches` with `iteration` in place of `index`.
    pub(super) fn fetch(&mut self, fetches: &[Fetch], index: ValueId, iteration: ValueId) {
        let (span, versioning) = (self.span, self.suspend_versioning());
        self.repeat(fetches, &mut FxHashMap::from_iter([(index, iteration)]));
        self.span = span;
        self.resume_versioning(versioning);
    }

    /// Also rewrites the prefetched loads in `block` to read their registers.
    fn slice(&mut self, slicer: &mut Slicer, block: &[Stmt]) -> Vec<Fetch> {
        let mut fetches = Vec::new();
        for statement in block {
            match *statement {
                Stmt::Let(value) if self.is_repeatable(slicer, self.values[value].op) => {
                    let op = self.values[value].op;
                    slicer.repeatable.insert(value);
                    fetches.push(Fetch::Let(value, op));
                    let func = slicer.funcs.iter().position(|func| func.values.contains(&value.index()));
                    if let Some(func) = func.filter(|_| matches!(op, Op::Load { .. } | Op::Lane { .. })) {
                        fetches.push(self.keep(slicer, func, value));
                    }
                }
                Stmt::If { condition, ref then, ref otherwise } if self.is_available(slicer, condition) => {
                    let (then, otherwise) = (self.slice(slicer, then), self.slice(slicer, otherwise));
                    fetches.push(Fetch::If { condition, then, otherwise });
                }
                _ => {}
            }
        }
        fetches
    }

    fn is_available(&self, slicer: &Slicer, value: ValueId) -> bool {
        value <= slicer.index || self.is_const(value) || slicer.repeatable.contains(&value)
    }

    fn is_repeatable(&self, slicer: &Slicer, op: Op) -> bool {
        is_pure(op, &self.memories) && op.operands().all(|operand| self.is_available(slicer, operand))
    }

    /// Gives a load a register.
    fn keep(&mut self, slicer: &mut Slicer, func: usize, value: ValueId) -> Fetch {
        let (element, name) = (self.ty(value), format!("{}.next", slicer.funcs[func].name));
        let declare = || self.declare(Memory { name, space: Space::Private, element, shape: Shape::Scalar, words: 0 });
        let memory = *slicer.registers.entry((func, element)).or_insert_with(declare);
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
                        Op::LoadVector { memory, index } => {
                            self.intern(Op::LoadVector { memory, index: copy(index) }, ty)
                        }
                        Op::Lane { vector, lane } => self.intern(Op::Lane { vector: copy(vector), lane }, ty),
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
                    if let Some(holds) = self.const_bits(condition) {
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
