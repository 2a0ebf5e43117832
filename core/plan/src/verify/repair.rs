//! Makes safe what the verifier can't prove: it clamps operands, and zeroes workgroup memory.

use super::coverage::{self, Coverage, Workgroups};
use super::ranges::{Obligation, Purpose};
use crate::{Binary, Block, Kernel, KernelBuilder, MemoryId, Op, Shape, Stmt, ValueId, Word};

/// Zeroing that takes more rounds than this is a loop.
const MAX_UNROLLED_ROUNDS: u32 = 4;

/// Clamps the operands that [`ranges::unproved`](super::ranges::unproved) found.
pub fn clamp(kernel: &mut Kernel, mut unproved: &[(usize, Obligation)]) {
    let body = std::mem::take(&mut kernel.body);
    let (body, ()) = write(kernel, |code| clamp_in(code, body, &mut 0, &mut unproved));
    kernel.body = body;
}

/// Starts the kernel with the cheapest zeroing that lets the proof through. Usually only the workgroups at the
/// image's border leave a tile partly unwritten, so the others skip it.
pub fn zero(kernel: &mut Kernel, Coverage { unproved, interior }: Coverage) {
    let all: Vec<MemoryId> = kernel.workgroup_arrays().collect();
    let cheapest = if interior.is_some() { &all } else { &unproved };
    for (memories, interior) in [(cheapest, interior), (&all, None)] {
        let (prologue, ()) = write(kernel, |code| match interior.and_then(|interior| is_outside(code, interior)) {
            Some(is_outside) => code.when(is_outside, |code| zero_together(code, memories)),
            None => zero_together(code, memories),
        });
        let length = prologue.len();
        kernel.body.splice(..0, prologue);
        if coverage::analyse(kernel).unproved.is_empty() {
            return;
        }
        kernel.body.drain(..length);
    }
}

/// The statements that `fill` writes, with their values added to `kernel`.
fn write<T>(kernel: &mut Kernel, fill: impl FnOnce(&mut KernelBuilder) -> T) -> (Block, T) {
    let mut code = KernelBuilder { kernel: std::mem::take(kernel), block: Block::new() };
    let written = code.nested(fill);
    *kernel = code.kernel;
    written
}

fn clamp_in(code: &mut KernelBuilder, block: Block, statements: &mut usize, unproved: &mut &[(usize, Obligation)]) {
    for mut stmt in block {
        if let [(number, obligation), ref rest @ ..] = **unproved
            && number == *statements
        {
            let clamped = clamped(code, obligation);
            // An operation's last operand is the one with an obligation, and a statement's first.
            let operand = match stmt {
                Stmt::Let(id) => code.kernel.values[id].op.operands_mut().last(),
                _ => stmt.reads_mut().next(),
            };
            *operand.expect("an obligation has an operand") = clamped;
            *unproved = rest;
        }
        *statements += 1;
        for inner in stmt.inner_blocks_mut() {
            (*inner, ()) = code.nested(|code| clamp_in(code, std::mem::take(inner), statements, unproved));
        }
        code.block.push(stmt);
    }
}

/// As a `U32`, a negative index is too large, so one minimum does for both ends.
fn clamped(code: &mut KernelBuilder, Obligation { operand, allowed, purpose }: Obligation) -> ValueId {
    let (ty, unsigned) = (code.kernel.values[operand].ty, code.bitcast(operand, Word::U32));
    let clamped = match purpose {
        Purpose::Divisor => code.with(Binary::Max, unsigned, allowed.lo as u64),
        Purpose::Index(_) | Purpose::ShiftCount => code.with(Binary::Min, unsigned, allowed.hi as u64),
    };
    code.kernel.values[clamped].name = Some("in_range".into());
    code.kernel.repairs.clamps.push(clamped);
    code.bitcast(clamped, ty)
}

/// `None` if `interior` is the whole grid.
fn is_outside(code: &mut KernelBuilder, interior: Workgroups) -> Option<ValueId> {
    let mut tests = Vec::new();
    for (axis, (range, count)) in (0..).zip(interior.into_iter().zip(code.kernel.grid)) {
        if range.extent() < count.into() {
            let id = code.value(Op::WorkgroupId(axis), Word::I32);
            if range.lo > 0 {
                tests.push(code.with(Binary::Lt, id, range.lo as u64));
            }
            if range.hi + 1 < count.into() {
                let last = code.constant(range.hi as u64, Word::I32);
                tests.push(code.binary(Binary::Lt, last, id));
            }
        }
    }
    let is_outside = tests.into_iter().reduce(|any, test| code.binary(Binary::Or, any, test))?;
    code.kernel.values[is_outside].name = Some("needs_zeroing".into());
    Some(is_outside)
}

fn zero_together(code: &mut KernelBuilder, memories: &[MemoryId]) {
    let (mut thread, mut threads) = (None, 1);
    for (axis, extent) in (0..).zip(code.kernel.workgroup_size).filter(|&(_, extent)| extent > 1) {
        let id = code.value(Op::ThreadId(axis), Word::I32);
        thread = Some(thread.map_or(id, |inner| code.multiply_add(id, threads.into(), inner)));
        threads *= extent;
    }
    let thread = thread.unwrap_or_else(|| code.constant(0, Word::I32));
    memories.iter().for_each(|&memory| zero_memory(code, memory, thread, threads));
    code.block.push(Stmt::Barrier);
}

/// Neighbouring threads take neighbouring words, to avoid bank conflicts.
fn zero_memory(code: &mut KernelBuilder, memory: MemoryId, thread: ValueId, threads: u32) {
    let details = &code.kernel.memories[memory];
    let is_wide = details.shape == Shape::Wide;
    let length = details.words / if is_wide { 4 } else { 1 };
    let value = code.constant(0, details.element);
    code.kernel.repairs.zeros.push(value);
    let store = |code: &mut KernelBuilder, index: ValueId| {
        code.block.push(match is_wide {
            true => Stmt::StoreWide { memory, index, values: [value; 4] },
            false => Stmt::Store { memory, index, value },
        });
    };
    let store_round = |code: &mut KernelBuilder, round: u32| {
        let index = if round == 0 { thread } else { code.with(Binary::Add, thread, (round * threads).into()) };
        store(code, index);
    };
    let (rounds, rest) = (length / threads, length % threads);
    if rounds > MAX_UNROLLED_ROUNDS {
        code.repeat(rounds, |code, round| {
            let index = code.multiply_add(round, threads.into(), thread);
            store(code, index);
        });
    } else {
        (0..rounds).for_each(|round| store_round(code, round));
    }
    if rest > 0 {
        let is_needed = code.with(Binary::Lt, thread, rest.into());
        code.when(is_needed, |code| store_round(code, rounds));
    }
}
