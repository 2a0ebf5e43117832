//! The kernels that count an iteration's rounds, end them, and move its state.

use index_vec::IndexVec;
use tintype_plan::{
    Binary, Buffer, BufferId, Kernel, KernelBuilder, Memory, MemoryId, Op, Shape, Space, Splitting, Stmt, Target,
    ValueId, Word,
};

const COPY_THREADS: u32 = 128;

/// A copy of `bytes` bytes, from `first_word` on.
pub struct StateCopy {
    pub from: BufferId,
    pub first_word: u64,
    pub bytes: u64,
    pub to: BufferId,
    /// Holds the number of rounds done.
    pub counter: BufferId,
    pub destination: Destination,
}

pub enum Destination {
    /// The buffer's start, and only if an odd number of rounds were done.
    AfterOddRounds,
    /// This round's slice of a history.
    Slice { first_word: u64, stride_bytes: u64, rounds: u64 },
}

fn builder(name: String, workgroup_size: [u32; 3], grid: [u32; 3]) -> KernelBuilder {
    KernelBuilder { kernel: Kernel { name, workgroup_size, grid, ..Kernel::default() }, block: Vec::new() }
}

/// Binds a buffer of which only the first word matters. On a CPU it may have no other.
fn bind_word(code: &mut KernelBuilder, name: &str, buffer: BufferId, writable: bool, target: &Target) -> MemoryId {
    let (space, words) = (Space::Global { buffer, writable }, if target.is_cpu() { 1 } else { 4 });
    code.kernel.memories.push(Memory { name: name.into(), space, element: Word::I32, shape: Shape::Scalar, words })
}

fn load_word(code: &mut KernelBuilder, memory: MemoryId) -> ValueId {
    let index = code.constant(0, Word::I32);
    code.load(memory, index)
}

fn read_word(code: &mut KernelBuilder, name: &str, buffer: BufferId, target: &Target) -> ValueId {
    let memory = bind_word(code, name, buffer, false, target);
    load_word(code, memory)
}

/// A `bool` fills only the first byte.
fn read_bool(code: &mut KernelBuilder, name: &str, buffer: BufferId, target: &Target) -> ValueId {
    let memory = bind_word(code, name, buffer, false, target);
    if target.is_cpu() {
        code.kernel.memories[memory].shape = Shape::unsigned(1);
    }
    let word = load_word(code, memory);
    code.with(Binary::And, word, 0xff)
}

fn store_word(code: &mut KernelBuilder, memory: MemoryId, value: ValueId) {
    let index = code.constant(0, Word::I32);
    code.block.push(Stmt::Store { memory, index, value });
}

/// Makes `kernel` do nothing once `flag` is set. The flag is read-only here, so the branch is uniform.
pub fn guard(kernel: &mut Kernel, flag: BufferId, target: &Target) {
    let then = std::mem::take(&mut kernel.body);
    let mut code = KernelBuilder { kernel: std::mem::take(kernel), block: Vec::new() };
    let stopped = read_word(&mut code, "stopped", flag, target);
    let condition = code.with(Binary::Eq, stopped, 0);
    code.block.push(Stmt::If { condition, then, otherwise: Vec::new() });
    *kernel = Kernel { body: code.block, ..code.kernel };
    // It was split before the guard added a few operations, for which the watchdog's margin has room.
    if kernel.is_too_long(&target.watchdog) {
        kernel.splitting = Splitting::Indivisible;
    }
}

/// Zeroes the counter. The loop's `flag` starts as that of the loop around it, so a kernel need only test one.
pub(super) fn start(
    name: &str,
    counter: BufferId,
    flag: Option<BufferId>,
    outer_flag: Option<BufferId>,
    target: &Target,
) -> Kernel {
    let mut code = builder(format!("{name}.start"), [1; 3], [1; 3]);
    let (counter, zero) = (bind_word(&mut code, "round", counter, true, target), code.constant(0, Word::I32));
    store_word(&mut code, counter, zero);
    if let Some(flag) = flag {
        let stopped = outer_flag.map_or(zero, |outer| read_word(&mut code, "outer", outer, target));
        let flag = bind_word(&mut code, "stopped", flag, true, target);
        store_word(&mut code, flag, stopped);
    }
    Kernel { body: code.block, ..code.kernel }
}

/// Counts a round. Given the loop's flag and the buffer of its `done`, it sets the one by the other, and then counts
/// no more.
pub(super) fn advance(name: &str, counter: BufferId, until: Option<(BufferId, BufferId)>, target: &Target) -> Kernel {
    let mut code = builder(format!("{name}.advance"), [1; 3], [1; 3]);
    let counter = bind_word(&mut code, "round", counter, true, target);
    let count = |code: &mut KernelBuilder| {
        let old = load_word(code, counter);
        let new = code.with(Binary::Add, old, 1);
        store_word(code, counter, new);
    };
    match until {
        None => count(&mut code),
        Some((flag, done)) => {
            let flag = bind_word(&mut code, "stopped", flag, true, target);
            let stopped = load_word(&mut code, flag);
            let is_running = code.with(Binary::Eq, stopped, 0);
            code.when(is_running, |code| {
                count(code);
                let is_done = read_bool(code, "done", done, target);
                store_word(code, flag, is_done);
            });
        }
    }
    Kernel { body: code.block, ..code.kernel }
}

pub fn copy(name: String, copy: &StateCopy, buffers: &IndexVec<BufferId, Buffer>, target: &Target) -> Kernel {
    // On a GPU, components and rows start at multiples of 16 bytes, so only a state of no dimensions goes word by word.
    let unit = 1 << copy.bytes.trailing_zeros().min(2);
    let (unit, shape) = match copy.bytes.is_multiple_of(16) && !target.is_cpu() {
        true => (16, Shape::Vector),
        false => (unit, Shape::unsigned(unit)),
    };
    let (count, threads) = (copy.bytes / unit, COPY_THREADS.min(target.limits.workgroup_threads));
    let groups = count.div_ceil(threads.into()) as u32;
    let rows = groups.div_ceil(target.limits.workgroups_per_axis);
    let across = groups.div_ceil(rows);
    let mut code = builder(name, [threads, 1, 1], [across, rows, 1]);
    let [source, memory] = [(copy.from, false), (copy.to, true)].map(|(buffer, writable)| {
        let (name, words) =
            (buffers[buffer].name.clone(), (buffers[buffer].bytes / u64::from(shape.element_bytes())) as u32);
        code.kernel.memories.push(Memory {
            name,
            space: Space::Global { buffer, writable },
            element: Word::U32,
            shape,
            words,
        })
    });
    let round = read_word(&mut code, "round", copy.counter, target);
    let [column, row, thread] =
        [Op::WorkgroupId(0), Op::WorkgroupId(1), Op::ThreadId(0)].map(|op| code.value(op, Word::I32));
    let group = code.multiply_add(row, across.into(), column);
    let offset = code.multiply_add(group, threads.into(), thread);
    let is_inside = code.with(Binary::Lt, offset, count);
    let transfer = |code: &mut KernelBuilder, index: ValueId| {
        let from = code.with(Binary::Add, offset, 4 * copy.first_word / unit);
        let store = if shape == Shape::Vector {
            let vector = code.value(Op::LoadVector { memory: source, index: from }, Word::U32);
            let values = [0, 1, 2, 3].map(|lane| code.value(Op::Lane { vector, lane }, Word::U32));
            Stmt::StoreVector { memory, index, values }
        } else {
            Stmt::Store { memory, index, value: code.load(source, from) }
        };
        code.block.push(store);
    };
    code.when(is_inside, |code| match copy.destination {
        Destination::AfterOddRounds => {
            let parity = code.with(Binary::And, round, 1);
            let is_odd = code.with(Binary::Eq, parity, 1);
            code.when(is_odd, |code| transfer(code, offset));
        }
        Destination::Slice { first_word, stride_bytes, rounds } => {
            let round = code.with(Binary::Max, round, 0);
            let round = code.with(Binary::Min, round, rounds - 1);
            let index = code.multiply_add(round, stride_bytes / unit, offset);
            let index = code.with(Binary::Add, index, 4 * first_word / unit);
            transfer(code, index);
        }
    });
    // One binding is copied well within any watchdog's time.
    Kernel { body: code.block, splitting: Splitting::Indivisible, ..code.kernel }
}
