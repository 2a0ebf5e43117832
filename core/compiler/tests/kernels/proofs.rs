//! What the verifier proves of indices and of workgroup memory, and what it repairs.

use crate::sketch::{Sketch, assert_violates};
use fastrand::Rng;
use tintype_cpu::interpret;
use tintype_ir::{Arguments, Scalar};
use tintype_plan::Binary::{Add, And, Div, Eq, Le, Lt, Max, Min, Mul, Ne, Or, Rem, Shl, Shr, Sub, Xor};
use tintype_plan::Word::{Bool, I32, U32};
use tintype_plan::*;

/// Five workgroups of eight threads.
fn sketch<T>(build: impl FnOnce(&Sketch) -> T) -> Sketch {
    let k = Sketch::new(8);
    k.kernel().grid = [5, 1, 1];
    build(&k);
    k
}

#[track_caller]
fn proves<T>(build: impl FnOnce(&Sketch) -> T) {
    let k = sketch(build);
    k.verify().unwrap();
    assert_eq!(k.harden().kernels, k.plan().kernels);
}

/// Gives the repaired kernel.
#[track_caller]
fn repairs<T>(fault: &str, build: impl FnOnce(&Sketch) -> T) -> Kernel {
    let k = sketch(build);
    assert_violates(k.verify(), ViolationKind::Unproved, fault);
    verify(Plan::clone(&k.harden()), &Target::WEBGPU).unwrap().kernels[0].clone()
}

#[track_caller]
fn clamps<T>(fault: &str, build: impl FnOnce(&Sketch) -> T) {
    assert_eq!(repairs(fault, build).repairs.clamps.len(), 1);
}

fn with(k: &Sketch, op: Binary, value: ValueId, number: i32) -> ValueId {
    let ty = if matches!(op, Shl | Shr) { U32 } else { k.ty(value) };
    k.binary(op, value, k.value(Op::Const(number as u32), ty))
}

/// From 0 to 39.
fn global_id(k: &Sketch) -> ValueId {
    k.binary(Add, with(k, Mul, k.group(), 8), k.thread())
}

fn read(k: &Sketch, words: u32, index: ValueId) -> ValueId {
    let space = Space::Global { buffer: k.buffer("data", 1 << 10, Role::Intermediate), writable: false };
    k.load(k.memory("data", space, I32, Shape::Scalar, words), index)
}

#[test]
fn indices_are_proved_from_ids_loops_and_clamps() {
    proves(|k| read(k, 40, global_id(k)));
    clamps("an index into `data` may be outside 0..=38", |k| read(k, 39, global_id(k)));
    clamps("outside", |k| read(k, 40, with(k, Sub, global_id(k), 1)));
    proves(|k| k.repeat(3, |iteration| read(k, 42, k.binary(Add, global_id(k), iteration))));
    clamps("outside", |k| k.repeat(4, |iteration| read(k, 42, k.binary(Add, global_id(k), iteration))));
    proves(|k| read(k, 10, with(k, Max, with(k, Min, k.param("p", I32), 9), 0)));
    clamps("outside", |k| read(k, 10, with(k, Min, k.param("p", I32), 9)));
    proves(|k| read(k, 16, with(k, And, read(k, 1, k.i32(0)), 15)));
    clamps("outside", |k| read(k, 16, read(k, 1, k.i32(0))));
}

#[test]
fn wrapping_is_taken_into_account() {
    let cancelled = |k: &Sketch, p| k.binary(Sub, k.binary(Add, p, k.thread()), p);
    proves(|k| read(k, 8, cancelled(k, k.param("p", I32))));
    clamps("outside", |k| read(k, 10, with(k, Min, k.unary(Unary::Abs, k.param("p", I32), I32), 9)));
    clamps("outside", |k| read(k, 10, with(k, Min, with(k, Add, global_id(k), i32::MAX - 5), 9)));
    clamps("outside", |k| {
        let x = global_id(k);
        k.when(with(k, Lt, with(k, Mul, x, 1 << 28), 1 << 28), || read(k, 1, x))
    });
}

#[test]
fn the_remainder_of_any_integer_is_proved() {
    let remainder = |k: &Sketch, divisor, factor| {
        let p = k.param("p", I32);
        let sign = with(k, Shr, p, 31);
        let quotient = k.unary(Unary::Bitcast, with(k, Div, k.bits(k.binary(Xor, p, sign)), divisor), I32);
        k.binary(Sub, p, with(k, Mul, k.binary(Xor, sign, quotient), factor))
    };
    proves(|k| read(k, 5, remainder(k, 5, 5)));
    clamps("outside", |k| read(k, 4, remainder(k, 5, 5)));
    clamps("outside", |k| read(k, 5, remainder(k, 5, 4)));
}

#[test]
fn conditions_refine_what_they_guard() {
    let guarded = |k: &Sketch, words, index: &dyn Fn(ValueId) -> ValueId| {
        let x = global_id(k);
        let quarter = with(k, Shr, x, 2);
        k.when(with(k, Lt, x, 35), || (read(k, words, index(x)), read(k, 9, quarter)))
    };
    proves(|k| guarded(k, 35, &|x| x));
    clamps("outside", |k| guarded(k, 34, &|x| x));
    proves(|k| guarded(k, 105, &|x| with(k, Add, with(k, Mul, x, 3), 2)));
    proves(|k| guarded(k, 35, &|x| k.binary(Sub, k.i32(34), x)));
    proves(|k| {
        let x = global_id(k);
        k.branch(with(k, Le, x, 29), || read(k, 30, x), || _ = read(k, 10, with(k, Sub, x, 30)))
    });
    clamps("outside", |k| {
        let x = global_id(k);
        k.when(k.binary(Or, with(k, Lt, x, 30), with(k, Eq, k.param("p", I32), 0)), || read(k, 30, x))
    });
    proves(|k| {
        let x = global_id(k);
        read(k, 30, k.select(with(k, Lt, x, 30), x, k.i32(0)))
    });
}

#[test]
fn divisors_and_shift_counts_are_proved() {
    let divide = |k: &Sketch, divisor| k.binary(Div, k.u32(7), divisor);
    clamps("a divisor may be 0", |k| divide(k, k.param("p", U32)));
    clamps("a divisor may be 0", |k| divide(k, with(k, Add, k.param("p", U32), 1)));
    proves(|k| divide(k, with(k, Max, k.param("p", U32), 1)));
    proves(|k| {
        let p = k.param("p", U32);
        k.when(with(k, Ne, p, 0), || divide(k, p))
    });
    clamps("a shift count may be over 31", |k| k.binary(Shl, k.u32(1), k.bits(global_id(k))));
    proves(|k| k.binary(Shl, k.u32(1), k.bits(with(k, Mul, k.thread(), 4))));
}

/// Fills a tile where `guard` holds, and reads it.
fn fill_and_read(k: &Sketch, words: u32, has_barrier: bool, guard: impl FnOnce() -> ValueId) {
    let (tile, thread) = (k.tile(Shape::Scalar, words), k.thread());
    k.when(guard(), || k.store(tile, thread, k.u32(1)));
    has_barrier.then(|| k.barrier());
    k.load(tile, k.binary(Sub, k.i32(7), thread));
}

#[test]
fn workgroup_memory_is_zeroed_only_where_it_may_be_unwritten() {
    let fault = "`tile` may be read before it is all written";
    let always_zeroes = |kernel: Kernel| {
        let first_barrier = kernel.body.iter().position(|stmt| *stmt == Stmt::Barrier).unwrap();
        kernel.body[..first_barrier].iter().any(|stmt| matches!(stmt, Stmt::Store { .. }))
    };
    proves(|k| fill_and_read(k, 8, true, || with(k, Lt, global_id(k), 40)));
    assert!(!always_zeroes(repairs(fault, |k| fill_and_read(k, 8, true, || with(k, Lt, global_id(k), 39)))));
    assert!(!always_zeroes(repairs(fault, |k| fill_and_read(k, 8, true, || k.binary(Lt, k.i32(0), global_id(k))))));
    assert!(always_zeroes(repairs(fault, |k| fill_and_read(k, 9, true, || with(k, Lt, global_id(k), 40)))));
    assert!(always_zeroes(repairs(fault, |k| fill_and_read(k, 8, false, || with(k, Lt, global_id(k), 40)))));
    assert!(always_zeroes(repairs(fault, |k| fill_and_read(k, 8, true, || with(k, Lt, k.param("p", I32), 40)))));
    proves(|k| k.when(with(k, Lt, k.param("p", I32), 0), || fill_and_read(k, 8, true, || with(k, Lt, k.thread(), 8))));
}

#[test]
fn a_store_under_an_unknown_condition_counts_if_its_thread_makes_it_either_way() {
    let fill = |k: &Sketch, mirrors: bool| {
        let (tile, thread) = (k.tile(Shape::Scalar, 8), k.thread());
        let other = if mirrors { k.binary(Sub, k.i32(7), thread) } else { thread };
        let condition = k.binary(Lt, thread, k.param("p", I32));
        k.branch(condition, || k.store(tile, thread, k.u32(1)), || k.store(tile, other, k.u32(2)));
        k.barrier();
        k.load(tile, thread)
    };
    proves(|k| fill(k, false));
    repairs("`tile` may be read before it is all written", |k| fill(k, true));
}

/// Writes kernels with no regard for what is in range or written.
struct RandomKernel<'a> {
    k: &'a Sketch,
    random: Rng,
    values: Vec<ValueId>,
    tile: MemoryId,
}

impl RandomKernel<'_> {
    fn value(&mut self) -> ValueId {
        self.values[self.random.usize(..self.values.len()).max(self.random.usize(..self.values.len()))]
    }

    fn operand(&mut self) -> ValueId {
        match self.random.u8(..10) {
            0 => self.k.i32(self.random.choice([i32::MIN, i32::MAX, 1 << 30, -(1 << 29)]).unwrap()),
            1..6 => self.k.i32(self.random.i32(-4..20)),
            _ => self.value(),
        }
    }

    fn condition(&mut self) -> ValueId {
        let (k, op) = (self.k, self.random.choice([Lt, Le, Lt, Le, Eq, Ne]).unwrap());
        match self.random.u8(..10) {
            0 => k.unary(Unary::Not, self.condition(), Bool),
            1 | 2 => k.binary(self.random.choice([And, Or]).unwrap(), self.condition(), self.condition()),
            3 => k.binary(op, k.bits(self.value()), k.bits(self.operand())),
            4 | 5 => k.binary(op, self.operand(), self.value()),
            _ => k.binary(op, self.value(), self.operand()),
        }
    }

    fn compute(&mut self) {
        let (k, a) = (self.k, self.value());
        let value = match self.random.u8(..10) {
            0 => k.unary(self.random.choice([Unary::Neg, Unary::Not, Unary::Abs]).unwrap(), a, I32),
            1 => k.select(self.condition(), a, self.operand()),
            2 => k.binary(self.random.choice([Shl, Shr]).unwrap(), a, k.bits(self.operand())),
            3 => {
                let op = self.random.choice([Div, Rem, Min, Max]).unwrap();
                k.unary(Unary::Bitcast, k.binary(op, k.bits(a), k.bits(self.operand())), I32)
            }
            _ => k.binary(self.random.choice([Add, Add, Sub, Mul, Min, Max, And, Or, Xor]).unwrap(), a, self.operand()),
        };
        self.values.push(value);
    }

    /// Runs `inside` under some conditions and loops.
    fn nest(&mut self, depth: u32, inside: &impl Fn(&mut Self)) {
        let (k, outer) = (self.k, self.values.len());
        (0..self.random.u8(..3)).for_each(|_| self.compute());
        match self.random.u8(..5) {
            _ if depth == 0 => inside(self),
            0 => k.repeat(self.random.u32(1..4), |index| {
                self.values.push(index);
                self.nest(depth - 1, inside);
            }),
            1 => k.branch(self.condition(), || {}, || self.nest(depth - 1, inside)),
            _ => k.when(self.condition(), || self.nest(depth - 1, inside)),
        }
        self.values.truncate(outer);
    }
}

/// The interpreter checks each access as it happens, and so judges the proofs.
#[test]
fn hardened_random_kernels_are_safe() {
    let (mut proved, mut partly_zeroed) = (0, 0);
    for seed in 0..2000 {
        let k = sketch(|_| {});
        let (thread, tile) = (k.thread(), k.tile(Shape::Scalar, 8));
        let values = vec![k.param("p", I32), k.group(), thread, global_id(&k)];
        let mut generator = RandomKernel { k: &k, random: Rng::with_seed(seed), values, tile };
        generator.nest(2, &|it| _ = read(it.k, it.random.u32(1..50), it.value()));
        generator.nest(1, &|it| it.k.store(it.tile, thread, it.k.u32(1)));
        k.barrier();
        k.load(tile, thread);

        let mut plan = Plan::clone(&k.harden());
        let repairs = std::mem::take(&mut plan.kernels[0].repairs);
        let barriers = plan.kernels[0].body.iter().filter(|stmt| **stmt == Stmt::Barrier).count();
        proved += usize::from(repairs.clamps.is_empty());
        partly_zeroed += usize::from(!repairs.zeros.is_empty() && barriers == 1);
        let plan = verify(plan, &Target::WEBGPU).unwrap();
        for param in [i32::MIN, -1, 0, 7, i32::MAX] {
            let arguments = Arguments { sizes: vec![], params: vec![Scalar::i32(param)] };
            interpret::run(&plan, &arguments.params, &[])
                .unwrap_or_else(|fault| panic!("seed {seed}: {}", fault.message));
        }
    }
    assert!(proved > 300 && partly_zeroed > 50, "{proved} needed no clamp, and {partly_zeroed} were partly zeroed");
}
