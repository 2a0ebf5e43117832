//! Random kernels with no races and no inexact arithmetic, which must give the interpreter's bits.

use fastrand::Rng;
use tintype_ir::Type;
use tintype_ir::array::Array;
use tintype_plan::Binary::*;
use tintype_plan::Word::{Bool, F32, F64, I32, U32};
use tintype_plan::*;

use crate::harness::{Case, Sketch, shape_of};

const WORKGROUPS: [[u32; 3]; 8] =
    [[1, 1, 1], [5, 3, 1], [2, 9, 2], [16, 4, 1], [64, 1, 1], [70, 2, 1], [257, 1, 1], [420, 1, 1]];
const TYPES: [Type; 5] = [Type::I32, Type::U8, Type::I8, Type::U16, Type::I16];
const BINS: i32 = 8;

#[test]
fn random_kernels_agree_with_the_interpreter() {
    let count = std::env::var("TINTYPE_KERNELS").map_or(400, |count| count.parse().unwrap());
    let fails =
        |&seed: &u64| std::panic::catch_unwind(|| Generator::case(seed).check(&format!("seed {seed}"))).is_err();
    assert_eq!(Vec::from_iter((0..count).filter(fails).take(10)), [], "these seeds fail");
}

/// A memory in which the thread's slots are at `first`, and then every `stride`.
#[derive(Clone, Copy)]
struct Owned {
    memory: MemoryId,
    first: ValueId,
    stride: i32,
}

struct Generator {
    rng: Rng,
    k: Sketch,
    /// The elements that each thread has of a memory that it writes.
    slots: i32,
    /// The `I32`s in scope: small ones that are linear in the ids, and any.
    positions: Vec<ValueId>,
    numbers: Vec<ValueId>,
    /// What any thread may read here.
    sources: Vec<MemoryId>,
    owned: Vec<Owned>,
    /// Atomic memories that threads share, and one in which each has a word.
    bins: Vec<(MemoryId, AtomicOp)>,
    counter: Option<Owned>,
}

impl Generator {
    fn case(seed: u64) -> Case {
        let mut rng = Rng::with_seed(seed);
        let (size, grid) = (rng.choice(WORKGROUPS).unwrap(), [rng.u32(1..=2), rng.u32(1..=2), 1]);
        let (positions, numbers, sources, owned, bins) = Default::default();
        let mut this = Self {
            slots: rng.i32(2..=4),
            rng,
            k: Sketch::new(size, grid),
            positions,
            numbers,
            sources,
            owned,
            bins,
            counter: None,
        };
        this.kernel(size.iter().product::<u32>() as i32, (grid[0] * grid[1]) as i32);
        this.k.finish()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn kernel(&mut self, threads: i32, groups: i32) {
        let [local, global] = self.k.thread_numbers();
        for op in [Op::ThreadId(0), Op::ThreadId(0), Op::ThreadId(1), Op::WorkgroupId(0)] {
            self.positions.push(self.k.code.value(op, I32));
        }
        for ty in [Type::I32, self.pick(&TYPES), self.pick(&TYPES)] {
            let len = self.pick(&[1, 3, 50, 333, 2000]);
            let bytes = std::iter::repeat_with(|| self.rng.u8(..)).take(len * ty.bytes()).collect();
            let input = self.k.input(Array::from_bytes(ty, vec![len], bytes).unwrap());
            self.sources.push(input);
            let loaded = self.clamped_load(input);
            self.numbers.push(loaded);
        }
        let (zero, all) = (self.k.int(0), (self.slots * threads * groups) as u32);
        for ty in [Type::I32, self.pick(&TYPES)] {
            let output = self.k.output(ty, shape_of(ty), all);
            self.own(output, global, threads * groups);
        }
        // A large private array makes strips short.
        let words = self.pick(&[self.slots as u32, self.slots as u32, 400]);
        let private = self.k.memory(Space::Private, I32, Shape::Scalar, words);
        self.add_owned(Owned { memory: private, first: zero, stride: 1 });
        let memory = self.k.output(Type::I32, Shape::Atomic, (threads * groups) as u32);
        self.k.store(memory, global, zero);
        self.counter = Some(Owned { memory, first: global, stride: 0 });

        if self.rng.bool() {
            self.block(2, 8);
        } else {
            let shape = shape_of(self.pick(&TYPES));
            let tile = self.k.memory(Space::Workgroup, I32, shape, (self.slots * threads) as u32);
            let rounds = self.rng.u32(1..=2);
            self.repeat(rounds, |this| this.phases(tile, local, threads));
        }
        for slot in 0..self.slots {
            let index = self.k.int(slot);
            let value = self.k.code.load(private, index);
            self.mix(self.owned[0], index, value);
        }
    }

    /// Threads write a tile and some bins, and after a barrier read any of them.
    fn phases(&mut self, tile: MemoryId, local: ValueId, threads: i32) {
        let (bins, zero) = (self.k.memory(Space::Workgroup, I32, Shape::Atomic, BINS as u32), self.k.int(0));
        let is_first = self.k.with(Eq, local, 0);
        self.branch(
            is_first,
            |this| {
                this.k.code.repeat(BINS as u32, |code, index| {
                    code.block.push(Stmt::Store { memory: bins, index, value: zero })
                })
            },
            |_| {},
        );
        self.k.code.block.push(Stmt::Barrier);
        let op = self.pick(&[AtomicOp::Add, AtomicOp::Min, AtomicOp::Max, AtomicOp::Or, AtomicOp::And]);
        self.bins.push((bins, op));
        self.own(tile, local, threads);
        self.block(2, 5);
        self.k.code.block.push(Stmt::Barrier);
        self.owned.pop();
        self.bins.pop();
        self.sources.extend([tile, tile, bins]);
        self.block(2, 5);
        self.sources.truncate(self.sources.len() - 3);
        self.k.code.block.push(Stmt::Barrier);
    }

    /// Threads have their slots in planes, interleaved, or in reverse.
    fn own(&mut self, memory: MemoryId, thread: ValueId, threads: i32) {
        let (first, stride) = match self.rng.u8(..4) {
            0 => (self.k.with(Mul, thread, self.slots), 1),
            1 => {
                let last = self.k.int(threads - 1);
                (self.k.code.binary(Sub, last, thread), threads)
            }
            _ => (thread, threads),
        };
        self.add_owned(Owned { memory, first, stride });
    }

    fn add_owned(&mut self, owned: Owned) {
        self.owned.push(owned);
        self.fill(owned);
    }

    fn fill(&mut self, owned: Owned) {
        for slot in 0..self.slots {
            let (index, value) = (self.k.with(Add, owned.first, slot * owned.stride), self.number());
            self.k.store(owned.memory, index, value);
        }
    }

    fn slot(&mut self) -> ValueId {
        if self.rng.bool() {
            return self.k.int(self.rng.i32(0..self.slots));
        }
        let number = self.number();
        let low_bits = self.k.with(And, number, 3);
        self.k.with(Min, low_bits, self.slots - 1)
    }

    /// Folds a value into a slot, so that it shows in the result.
    fn mix(&mut self, owned: Owned, slot: ValueId, value: ValueId) {
        let index = self.k.code.multiply_add(slot, owned.stride as u64, owned.first);
        let old = self.k.code.load(owned.memory, index);
        let new = self.k.code.multiply_add(old, 31, value);
        self.k.store(owned.memory, index, new);
        self.numbers.push(old);
    }

    fn scoped(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let (outer, positions, numbers) =
            (std::mem::take(&mut self.k.code.block), self.positions.len(), self.numbers.len());
        fill(self);
        self.positions.truncate(positions);
        self.numbers.truncate(numbers);
        std::mem::replace(&mut self.k.code.block, outer)
    }

    fn branch(&mut self, condition: ValueId, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let (then, otherwise) = (self.scoped(then), self.scoped(otherwise));
        self.k.code.block.push(Stmt::If { condition, then, otherwise });
    }

    fn repeat(&mut self, count: u32, fill: impl FnOnce(&mut Self)) {
        let index = self.k.code.declare(Op::Bound, I32);
        let body = self.scoped(|this| {
            this.positions.push(index);
            fill(this);
        });
        self.k.code.block.push(Stmt::For { index, count, body });
    }

    fn block(&mut self, depth: u32, most: u32) {
        for _ in 0..self.rng.u32(1..=most) {
            self.statement(depth);
        }
        let (owned, slot, value) = (self.pick(&self.owned.clone()), self.slot(), self.number());
        self.mix(owned, slot, value);
    }

    fn statement(&mut self, depth: u32) {
        match self.rng.u8(if depth == 0 { 4 } else { 0 }..17) {
            0 | 1 => {
                let (condition, has_else) = (self.condition(2), self.rng.bool());
                self.branch(
                    condition,
                    |this| this.block(depth - 1, 4),
                    |this| {
                        if has_else {
                            this.block(depth - 1, 3)
                        }
                    },
                );
            }
            2 | 3 => {
                let count = self.rng.u32(1..=4);
                self.repeat(count, |this| {
                    for _ in 0..this.rng.u8(1..=2) {
                        this.block(depth - 1, 3);
                        if this.rng.bool() {
                            let condition = this.condition(1);
                            this.k.code.block.push(Stmt::Break(condition));
                        }
                    }
                });
            }
            4 => self.guarded_load(),
            5 => self.atomic(),
            14 => {
                let owned = self.pick(&self.owned.clone());
                self.fill(owned);
            }
            kind => {
                let source = self.pick(&self.sources.clone());
                let value = match kind {
                    6..=8 => self.clamped_load(source),
                    9 => self.float(),
                    10 => self.double(),
                    15 | 16 => self.stencil(source),
                    _ => self.integer(3),
                };
                self.numbers.push(value);
                if self.rng.bool() {
                    let (owned, slot) = (self.pick(&self.owned.clone()), self.slot());
                    self.mix(owned, slot, value);
                }
            }
        }
    }

    fn atomic(&mut self) {
        let (value, old, number) = (self.number(), self.k.code.declare(Op::Bound, I32), self.number());
        let (Owned { mut memory, first: mut index, .. }, mut op) = (self.counter.unwrap(), AtomicOp::Add);
        let is_shared = !self.bins.is_empty() && self.rng.bool();
        if is_shared {
            ((memory, op), index) = (self.bins[0], self.k.with(And, number, BINS - 1));
        }
        if is_shared || self.rng.bool() {
            self.k.code.block.push(Stmt::Atomic { op, memory, index, value, old: (!is_shared).then_some(old) });
        } else {
            let mut new = old;
            let body = self.scoped(|this| {
                this.numbers.push(old);
                let addend = this.integer(2);
                new = this.k.code.multiply_add(old, 3, addend);
            });
            self.k.code.block.push(Stmt::AtomicUpdate { memory, index, old, body, new });
        }
        if !is_shared {
            self.numbers.push(old);
        }
    }

    fn number(&mut self) -> ValueId {
        match self.rng.u8(..8) {
            0 => {
                let number = self.pick(&[0, 1, -1, 2, 7, 255, -128, 65_535, i32::MAX, i32::MIN]);
                self.k.int(number)
            }
            1 => self.position(),
            2..=4 => self.numbers[self.numbers.len() - 1],
            _ => self.pick(&self.numbers.clone()),
        }
    }

    fn position(&mut self) -> ValueId {
        let mut position = self.pick(&self.positions.clone());
        for _ in 0..self.rng.u8(..4) {
            let (near, far, other) = (self.rng.i32(-5..=5), self.rng.i32(-20..300), self.pick(&self.positions.clone()));
            position = match self.rng.u8(..8) {
                0 => self.k.with(Mul, position, near),
                1 => self.k.with(Min, position, far),
                2 => self.k.with(Max, position, near),
                3 => {
                    let count = self.k.code.constant(self.rng.u64(1..6), U32);
                    self.k.code.binary(Shr, position, count)
                }
                4 => self.k.code.binary(self.rng.choice([Add, Sub, Min, Max]).unwrap(), position, other),
                5 => self.k.with(Sub, position, far),
                _ => self.k.with(Add, position, near),
            };
        }
        position
    }

    fn clamped_load(&mut self, memory: MemoryId) -> ValueId {
        let words = self.k.code.kernel.memories[memory].words as i32;
        let scale = self.pick(&[1, 1, 1, 2, 3, 4, 6, 7]).min(words);
        let position = if self.numbers.is_empty() || self.rng.u8(..4) > 0 { self.position() } else { self.number() };
        let below = self.k.with(Min, position, words / scale - 1);
        let (clamped, offset) = (self.k.with(Max, below, 0), self.k.int(self.rng.i32(0..scale)));
        let index = self.k.code.multiply_add(clamped, scale as u64, offset);
        self.k.code.load(memory, index)
    }

    /// A weighted sum of a few loads, in integers or in floats.
    fn stencil(&mut self, memory: MemoryId) -> ValueId {
        let words = self.k.code.kernel.memories[memory].words as i32;
        let in_floats = self.k.code.kernel.memories[memory].shape.narrow().is_some() && self.rng.bool();
        let (mut total, x) = (if in_floats { self.whole_float(0) } else { self.number() }, self.positions[0]);
        for _ in 0..self.rng.u8(1..5) {
            let (shifted, weight) = (self.k.with(Add, x, self.rng.i32(0..40)), self.pick(&[1, 1, 2, -3]));
            let index = self.k.with(Min, shifted, words - 1);
            let mut tap = self.k.code.load(memory, index);
            if in_floats {
                tap = self.k.unary(Unary::Convert, tap, F32);
            }
            let term = self.k.with(Mul, tap, if in_floats { (weight as f32).to_bits() as i32 } else { weight });
            total = self.k.code.binary(Add, total, term);
        }
        if in_floats { self.k.unary(Unary::Convert, total, I32) } else { total }
    }

    fn guarded_load(&mut self) {
        let (memory, position, scale) =
            (self.pick(&self.sources.clone()), self.position(), self.pick(&[1, 1, 2, 3, 4, 7, -1]));
        let (index, zero) = (self.k.with(Mul, position, scale), self.k.int(0));
        let (above, below) = (
            self.k.code.binary(Le, zero, index),
            self.k.with(Lt, index, self.k.code.kernel.memories[memory].words as i32),
        );
        let inside = self.k.code.binary(And, above, below);
        let load = |this: &mut Self| {
            let (value, slot) = (this.k.code.load(memory, index), this.slot());
            this.mix(this.owned[0], slot, value);
        };
        self.branch(inside, load, |_| {});
    }

    fn condition(&mut self, depth: u32) -> ValueId {
        let kind = self.rng.u8(if depth == 0 { 3 } else { 0 }..8);
        if kind == 0 {
            let inner = self.condition(depth - 1);
            return self.k.unary(Unary::Not, inner, Bool);
        }
        if kind < 3 {
            let (left, right) = (self.condition(depth - 1), self.condition(depth - 1));
            return self.k.code.binary(self.rng.choice([And, And, Or, Eq]).unwrap(), left, right);
        }
        let mut sides = match kind {
            3 => [self.number(), self.number()],
            4 => [self.position(), self.number()],
            _ => [self.position(), self.k.int(self.rng.i32(-2..100))],
        };
        self.rng.shuffle(&mut sides);
        let ty = self.pick(&[I32, I32, U32]);
        let [left, right] = sides.map(|side| self.k.code.bitcast(side, ty));
        self.k.code.binary(self.rng.choice([Lt, Lt, Le, Le, Eq, Ne]).unwrap(), left, right)
    }

    fn integer(&mut self, depth: u32) -> ValueId {
        if depth == 0 || self.rng.u8(..5) == 0 {
            return self.number();
        }
        let (left, right, ty) = (self.integer(depth - 1), self.integer(depth - 1), self.pick(&[I32, U32]));
        let result = match self.rng.u8(..10) {
            0 => {
                let condition = self.condition(1);
                self.k.code.value(Op::Select { condition, then: left, otherwise: right }, I32)
            }
            1 => {
                let count = Unary::Count(self.pick(BitCount::ALL));
                let op = self.pick(&[Unary::Neg, Unary::Not, Unary::Abs, count]);
                self.k.unary(op, left, I32)
            }
            2 => {
                let (left, count) = (self.k.code.bitcast(left, ty), self.k.code.bitcast(right, U32));
                let count = self.k.with(And, count, 31);
                self.k.code.binary(self.rng.choice([Shl, Shr]).unwrap(), left, count)
            }
            3 | 4 => {
                let (mask, number) =
                    (self.pick(&[255, 65_535, (1 << 21) - 1, -1]), self.pick(&[1, 3, 7, 8, 10, 255, 100_003, -5]));
                let [left, right] = [left, right].map(|side| self.k.code.bitcast(side, U32));
                let (dividend, op) = (self.k.with(And, left, mask), self.pick(&[Div, Rem]));
                let divisor = if self.rng.bool() {
                    self.k.with(Max, right, 1)
                } else {
                    self.k.code.constant(u64::from(number as u32), U32)
                };
                self.k.code.binary(op, dividend, divisor)
            }
            _ => {
                let [left, right] = [left, right].map(|side| self.k.code.bitcast(side, ty));
                self.k.code.binary(
                    self.rng.choice([Add, Add, Sub, Mul, Mul, Min, Max, And, Or, Xor]).unwrap(),
                    left,
                    right,
                )
            }
        };
        self.k.code.bitcast(result, I32)
    }

    /// A whole float, for which fusing a product with a sum changes nothing.
    fn whole_float(&mut self, depth: u32) -> ValueId {
        if depth == 0 {
            let number = self.number();
            let small = self.k.with(And, number, 7);
            let signed = self.k.with(Sub, small, 3);
            return self.k.unary(Unary::Convert, signed, F32);
        }
        let left = self.whole_float(depth - 1);
        let right = if self.rng.u8(..4) == 0 { left } else { self.whole_float(depth - 1) };
        let op = self.pick(&[Add, Add, Sub, Mul, Mul, Mul, Min, Max, Lt, Le, Eq]);
        let result = self.k.code.binary(op, left, right);
        if !matches!(op, Lt | Le | Eq) {
            return result;
        }
        let otherwise = self.whole_float(0);
        self.k.code.value(Op::Select { condition: result, then: left, otherwise }, F32)
    }

    fn float(&mut self) -> ValueId {
        let (mut dividend, divisor) = (self.whole_float(3), self.whole_float(1));
        let points = [self.whole_float(0), self.whole_float(0), self.whole_float(0)];
        for _ in 0..self.rng.u8(..5) {
            let (left, right) = (self.pick(&points), self.pick(&points));
            let difference = self.k.code.binary(Sub, left, right);
            let square = self.k.code.binary(Mul, difference, difference);
            dividend = self.k.code.binary(Add, dividend, square);
        }
        let divisor = self.k.with(Max, divisor, 0.75_f32.to_bits() as i32);
        let quotient = self.k.code.binary(Div, dividend, divisor);
        let rounding = self.pick(&[UnaryMath::Floor, UnaryMath::Ceil, UnaryMath::Round, UnaryMath::Trunc]);
        let (rounded, ty) = (self.k.unary(Unary::Math(rounding), quotient, F32), self.pick(&[I32, U32]));
        let integer = self.k.unary(Unary::Convert, rounded, ty);
        self.k.code.bitcast(integer, I32)
    }

    fn double(&mut self) -> ValueId {
        let [a, b, c] = [I32, U32, I32].map(|ty| {
            let number = self.number();
            let odd = self.k.with(Or, number, 1);
            let typed = self.k.code.bitcast(odd, ty);
            self.k.unary(Unary::Convert, typed, F64)
        });
        let first = self.k.code.binary(self.rng.choice([Add, Sub, Mul, Div]).unwrap(), a, b);
        let second = self.k.code.binary(self.rng.choice([Add, Sub, Mul, Div]).unwrap(), first, c);
        let size = self.k.unary(Unary::Abs, second, F64);
        let root = self.k.unary(Unary::Math(UnaryMath::Sqrt), size, F64);
        let double = self.pick(&[second, root]);
        let result = match self.rng.u8(..4) {
            0 => self.k.unary(Unary::LowWord, double, U32),
            1 => self.k.unary(Unary::HighWord, double, U32),
            2 => self.k.unary(Unary::Convert, double, F32),
            _ => {
                let (condition, then, otherwise) = (
                    self.k.code.binary(self.rng.choice([Lt, Le, Eq]).unwrap(), first, double),
                    self.number(),
                    self.number(),
                );
                self.k.code.value(Op::Select { condition, then, otherwise }, I32)
            }
        };
        self.k.code.bitcast(result, I32)
    }
}
