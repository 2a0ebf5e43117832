//! Adds run-time safety where the verifier has no proof: it clamps operands, and zeroes workgroup memory.

use super::coverage::{self, Coverage, WorkgroupBox};
use super::ranges::{Obligation, Purpose};
use crate::{Binary, Block, Kernel, KernelBuilder, MemoryId, Op, Stmt, ValueId, Word};

/// Zeroing that takes more stores a thread than this is a loop.
const MAX_UNROLLED_STORES: u32 = 4;

/// Clamps the operands that [`ranges::unproved`](super::ranges::unproved) found.
pub fn clamp(kernel: &mut Kernel, mut unproved: &[(usize, Obligation)]) {
    let body = std::mem::take(&mut kernel.body);
    let (body, ()) = build(kernel, |builder| clamp_in(builder, body, &mut 0, &mut unproved));
    kernel.body = body;
}

/// Starts the kernel with the cheapest zeroing that makes the proof succeed. Usually only the workgroups at the
/// image's border leave a tile partly unwritten, so the others skip it.
pub fn zero(kernel: &mut Kernel, Coverage { unproved, interior }: Coverage) {
    let all: Vec<MemoryId> = kernel.workgroup_arrays().collect();
    let cheapest = if interior.is_some() { &all } else { &unproved };
    for (memories, interior) in [(cheapest, interior), (&all, None)] {
        let (prologue, ()) =
            build(kernel, |builder| match interior.and_then(|interior| is_outside(builder, interior)) {
                Some(is_outside) => builder.when(is_outside, |builder| zero_cooperatively(builder, memories)),
                None => zero_cooperatively(builder, memories),
            });
        let length = prologue.len();
        kernel.body.splice(..0, prologue);
        if coverage::analyse(kernel).unproved.is_empty() {
            return;
        }
        kernel.body.drain(..length);
    }
}

/// The statements that `fill` appends, with their values added to `kernel`.
fn build<T>(kernel: &mut Kernel, fill: impl FnOnce(&mut KernelBuilder) -> T) -> (Block, T) {
    let mut builder = KernelBuilder { kernel: std::mem::take(kernel), block: Block::new() };
    let written = builder.nested(fill);
    *kernel = builder.kernel;
    written
}

fn clamp_in(builder: &mut KernelBuilder, block: Block, statements: &mut usize, unproved: &mut &[(usize, Obligation)]) {
    for mut stmt in block {
        if let [(number, obligation), ref rest @ ..] = **unproved
            && number == *statements
        {
            let clamped = clamped(builder, obligation);
            // An operation's last operand is the one with an obligation, and a statement's first.
            let operand = match stmt {
                Stmt::Let(id) => builder.kernel.values[id].op.operands_mut().last(),
                _ => stmt.reads_mut().next(),
            };
            *operand.expect("an obligation has an operand") = clamped;
            *unproved = rest;
        }
        *statements += 1;
        for inner in stmt.inner_blocks_mut() {
            (*inner, ()) = builder.nested(|builder| clamp_in(builder, std::mem::take(inner), statements, unproved));
        }
        builder.block.push(stmt);
    }
}

/// As a `U32`, a negative index is too large, so one minimum does for both ends.
fn clamped(builder: &mut KernelBuilder, Obligation { operand, allowed, purpose }: Obligation) -> ValueId {
    let (ty, unsigned) = (builder.kernel.values[operand].ty, builder.bitcast(operand, Word::U32));
    let clamped = match purpose {
        Purpose::Divisor => builder.with(Binary::Max, unsigned, allowed.lo as u64),
        Purpose::Index(_) | Purpose::ShiftCount => builder.with(Binary::Min, unsigned, allowed.hi as u64),
    };
    builder.kernel.values[clamped].name = Some("in_range".into());
    builder.kernel.repairs.clamps.push(clamped);
    builder.bitcast(clamped, ty)
}

/// `None` if `interior` is the whole grid.
fn is_outside(builder: &mut KernelBuilder, interior: WorkgroupBox) -> Option<ValueId> {
    let mut tests = Vec::new();
    for (axis, (range, count)) in (0..).zip(interior.into_iter().zip(builder.kernel.grid)) {
        if range.extent() < count.into() {
            let id = builder.value(Op::WorkgroupId(axis), Word::I32);
            if range.lo > 0 {
                tests.push(builder.with(Binary::Lt, id, range.lo as u64));
            }
            if range.hi + 1 < count.into() {
                let last = builder.constant(range.hi as u64, Word::I32);
                tests.push(builder.binary(Binary::Lt, last, id));
            }
        }
    }
    let is_outside = tests.into_iter().reduce(|any, test| builder.binary(Binary::Or, any, test))?;
    builder.kernel.values[is_outside].name = Some("needs_zeroing".into());
    Some(is_outside)
}

fn zero_cooperatively(builder: &mut KernelBuilder, memories: &[MemoryId]) {
    let (mut thread, mut threads) = (None, 1);
    for (axis, extent) in (0..).zip(builder.kernel.workgroup_size).filter(|&(_, extent)| extent > 1) {
        let id = builder.value(Op::ThreadId(axis), Word::I32);
        thread = Some(thread.map_or(id, |inner| builder.multiply_add(id, threads.into(), inner)));
        threads *= extent;
    }
    let thread = thread.unwrap_or_else(|| builder.constant(0, Word::I32));
    memories.iter().for_each(|&memory| zero_memory(builder, memory, thread, threads));
    builder.block.push(Stmt::Barrier);
}

/// Neighbouring threads take neighbouring words, to avoid bank conflicts.
fn zero_memory(builder: &mut KernelBuilder, memory: MemoryId, thread: ValueId, threads: u32) {
    let details = &builder.kernel.memories[memory];
    let is_vector = details.shape.has_vectors();
    let length = details.words / if is_vector { 4 } else { 1 };
    let value = builder.constant(0, details.element);
    builder.kernel.repairs.zeros.push(value);
    let store = |builder: &mut KernelBuilder, index: ValueId| {
        builder.block.push(match is_vector {
            true => Stmt::StoreVector { memory, index, values: [value; 4] },
            false => Stmt::Store { memory, index, value },
        });
    };
    let store_iteration = |builder: &mut KernelBuilder, iteration: u32| {
        let index =
            if iteration == 0 { thread } else { builder.with(Binary::Add, thread, (iteration * threads).into()) };
        store(builder, index);
    };
    let (iterations, rest) = (length / threads, length % threads);
    if iterations > MAX_UNROLLED_STORES {
        builder.repeat(iterations, |builder, iteration| {
            let index = builder.multiply_add(iteration, threads.into(), thread);
            store(builder, index);
        });
    } else {
        (0..iterations).for_each(|iteration| store_iteration(builder, iteration));
    }
    if rest > 0 {
        let is_needed = builder.with(Binary::Lt, thread, rest.into());
        builder.when(is_needed, |builder| store_iteration(builder, iterations));
    }
}
