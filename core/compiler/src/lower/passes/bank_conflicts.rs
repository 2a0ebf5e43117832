//! Swizzles workgroup arrays, where that spreads a warp's accesses over the banks.
//!
//! A swizzle flips the low bits of each index by some of its higher ones. It permutes each aligned run of 32 words, so
//! an array keeps its size. Only arrays whose indices follow from the thread's ID alone are judged, by evaluating them.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tintype_plan::{Binary, Block, Kernel, KernelBuilder, MemoryId, Op, Shape, Unary, ValueId, Word, fold};

use super::accesses::{Access, access, all_accesses, redirect};
use super::dead_code::eliminate_dead_code;

const BANKS: u32 = 32;
const MAX_DEPTH: u32 = 40;
/// A swizzle must save this many turns of the banks for each access, to pay for its arithmetic.
const MIN_GAIN: f32 = 0.4;

/// `index ^ (index >> shift & mask)`, on indices of words.
#[derive(Clone, Copy)]
struct Swizzle {
    shift: u32,
    mask: u32,
}

impl Swizzle {
    fn of(self, index: u32) -> u32 {
        index ^ (index >> self.shift & self.mask)
    }

    /// The same, on indices in units of `words`.
    fn in_units(self, words: u32) -> Self {
        Self { mask: self.mask / words, ..self }
    }
}

/// By value: what it is in each thread, if that is the same in every workgroup.
#[derive(Default)]
struct ThreadValues(FxHashMap<ValueId, Option<Rc<[u32]>>>);

pub fn swizzle_workgroup_arrays(kernel: &mut Kernel) {
    let is_candidate = |&array: &MemoryId| {
        kernel.memories[array].words.is_multiple_of(BANKS) && kernel.memories[array].shape != Shape::Atomic
    };
    let arrays: Vec<MemoryId> = kernel.workgroup_arrays().filter(is_candidate).collect();
    if arrays.is_empty() {
        return;
    }
    let accesses: Vec<Access> = kernel.body.iter().flat_map(|stmt| all_accesses(kernel, stmt)).collect();
    let mut values = ThreadValues::default();
    let choose = |array| Some((array, best_swizzle(kernel, array, &accesses, &mut values)?));
    let swizzles: FxHashMap<MemoryId, Swizzle> = arrays.into_iter().filter_map(choose).collect();
    if swizzles.is_empty() {
        return;
    }
    let body = std::mem::take(&mut kernel.body);
    let mut code = KernelBuilder { kernel: std::mem::take(kernel), block: Block::new() };
    rewrite(&mut code, body, &swizzles, &mut values);
    *kernel = Kernel { body: code.block, ..code.kernel };
    eliminate_dead_code(kernel);
}

fn best_swizzle(kernel: &Kernel, array: MemoryId, accesses: &[Access], values: &mut ThreadValues) -> Option<Swizzle> {
    // The constant part of an index hardly changes its conflicts, so one access stands for all with its base.
    let mut patterns = FxHashMap::<(ValueId, u32), (Rc<[u32]>, u32)>::default();
    for access in accesses.iter().filter(|access| access.memory == array) {
        let (base, _) = base_and_offset(kernel, access.index);
        let indices = values.get(kernel, base, MAX_DEPTH)?;
        patterns.entry((base, access.words)).or_insert((indices, 0)).1 += 1;
    }
    let cost = |swizzle: Swizzle| -> u32 {
        let each = patterns.iter().map(|(&(_, words), (indices, count))| count * turns(indices, words, swizzle));
        each.sum()
    };
    let mask = if kernel.memories[array].shape == Shape::Vector { BANKS - 4 } else { BANKS - 1 };
    let swizzles = (1..kernel.memories[array].words.ilog2()).map(|shift| Swizzle { shift, mask });
    let best = swizzles.min_by_key(|&swizzle| cost(swizzle))?;
    let count: u32 = patterns.values().map(|pattern| pattern.1).sum();
    (cost(best) as f32 + MIN_GAIN * count as f32 <= cost(Swizzle { mask: 0, ..best }) as f32).then_some(best)
}

/// How often the banks are visited when the first warp accesses `words` words at each of `indices`.
fn turns(indices: &[u32], words: u32, swizzle: Swizzle) -> u32 {
    let (lanes, swizzle) = (BANKS / words, swizzle.in_units(words));
    let together = |indices: &[u32]| {
        let mut depths = [0; BANKS as usize];
        let distinct = indices.iter().enumerate().filter(|&(lane, index)| !indices[..lane].contains(index));
        distinct.for_each(|(_, &index)| depths[(swizzle.of(index) % lanes) as usize] += 1);
        depths.into_iter().max().unwrap_or(0)
    };
    indices.chunks(lanes as usize).take(words as usize).map(together).sum()
}

fn base_and_offset(kernel: &Kernel, index: ValueId) -> (ValueId, u32) {
    match kernel.values[index].op {
        Op::Binary(Binary::Add, base, offset) if let Op::Const(offset) = kernel.values[offset].op => (base, offset),
        _ => (index, 0),
    }
}

fn rewrite(code: &mut KernelBuilder, block: Block, swizzles: &FxHashMap<MemoryId, Swizzle>, values: &mut ThreadValues) {
    let mut known = FxHashMap::<(Binary, ValueId, u32), ValueId>::default();
    let mut swizzled = FxHashMap::<(ValueId, u32, u32), ValueId>::default();
    for mut stmt in block {
        for inner in stmt.inner_blocks_mut() {
            (*inner, ()) = code.nested(|code| rewrite(code, std::mem::take(inner), swizzles, values));
        }
        if let Some(Access { memory, index, words }) = access(&code.kernel, &stmt)
            && let Some(swizzle) = swizzles.get(&memory).map(|swizzle| swizzle.in_units(words))
        {
            // A swizzle distributes over a sum with no carries, so the accesses of a tile share most of it.
            let (base, offset) = base_and_offset(&code.kernel, index);
            let has_no_carry =
                |bases: Rc<[u32]>| bases.iter().all(|base| base & offset == 0 && base.cast_signed() >= 0);
            let is_apart = values.get(&code.kernel, base, MAX_DEPTH).is_some_and(has_no_carry);
            let (base, offset) = if is_apart { (base, swizzle.of(offset)) } else { (index, 0) };
            let mut index =
                *swizzled.entry((base, swizzle.shift, swizzle.mask)).or_insert_with(|| emit(code, base, swizzle));
            let flips = offset % (BANKS / words);
            for (op, number) in [(Binary::Xor, flips), (Binary::Add, offset - flips)].into_iter().filter(|it| it.1 != 0)
            {
                index = *known.entry((op, index, number)).or_insert_with(|| code.with(op, index, number.into()));
            }
            redirect(&mut code.kernel, &mut stmt, memory, index);
        }
        code.block.push(stmt);
    }
}

fn emit(code: &mut KernelBuilder, index: ValueId, swizzle: Swizzle) -> ValueId {
    if let Op::Const(known) = code.kernel.values[index].op {
        return code.constant(swizzle.of(known).into(), Word::I32);
    }
    let shift = code.constant(swizzle.shift.into(), Word::U32);
    let high = code.binary(Binary::Shr, index, shift);
    let flips = code.with(Binary::And, high, swizzle.mask.into());
    code.binary(Binary::Xor, index, flips)
}

impl ThreadValues {
    fn get(&mut self, kernel: &Kernel, id: ValueId, depth: u32) -> Option<Rc<[u32]>> {
        if let Some(known) = self.0.get(&id) {
            return known.clone();
        }
        let (size, depth) = (kernel.workgroup_size, depth.checked_sub(1)?);
        let threads = 0..size.iter().product();
        let values = match kernel.values[id].op {
            Op::Const(bits) => Some(threads.map(|_| bits).collect()),
            Op::ThreadId(axis) => {
                let stride: u32 = size[..axis.into()].iter().product();
                Some(threads.map(|thread| thread / stride % size[usize::from(axis)]).collect())
            }
            Op::Unary(Unary::Bitcast, operand) => self.get(kernel, operand, depth),
            Op::Binary(Binary::JoinWords, ..) => None,
            Op::Binary(op, left, right) => self.get(kernel, left, depth).and_then(|lefts| {
                let (ty, rights) = (kernel.values[left].ty, self.get(kernel, right, depth)?);
                Some(lefts.iter().zip(rights.iter()).map(|(&left, &right)| fold::binary(op, ty, left, right)).collect())
            }),
            _ => None,
        };
        self.0.entry(id).or_insert(values).clone()
    }
}
