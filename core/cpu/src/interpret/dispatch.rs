//! Runs one kernel, a workgroup at a time. Threads run in lockstep: each statement runs for all active ones before the
//! next starts.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use tintype_ir::FuncId;
use tintype_plan::{AtomicOp, Binary, Kernel, MemoryId, Op, Shuffle, Space, Stmt, Value, ValueId, Verified, Word};

use super::Traffic;
use super::fault::{Fallible, Fault, FaultKind};
use super::matrix::InFlight;
use super::memory::{CheckedMemory, Thread, is_atomic_buffer};
use super::race::Access;
use super::registers::{Register, Registers};
use super::shadow::ShadowWord;

pub type Evaluations = FxHashMap<(FuncId, u32), u64>;

pub fn run(
    plan: &Verified,
    kernel: &Kernel,
    params: &[u32],
    buffers: &mut [Vec<ShadowWord>],
    traffic: &mut [Traffic],
) -> Fallible<Evaluations> {
    if kernel.params.len() > params.len() {
        return Err(Fault::new(
            FaultKind::Signature,
            format!("kernel `{}` reads more params than were given", kernel.name),
        ));
    }
    let threads: Vec<usize> = (0..kernel.workgroup_size.iter().product::<u32>() as usize).collect();
    let mut interpreter = Interpreter {
        kernel,
        params,
        registers: Registers::new(kernel, threads.len()),
        memories: kernel.memories.iter().map(|memory| CheckedMemory::open(plan, kernel, memory, buffers)).collect(),
        in_flight: InFlight::default(),
        thread_ids: points(kernel.workgroup_size).collect(),
        workgroup_id: [0; 3],
        first_thread: 0,
        evaluations: Evaluations::default(),
        traffic,
    };
    if loads_atomic_buffer(kernel, &kernel.body) {
        // A dry run records all the atomic updates, so that the real run also checks loads against later ones.
        let (traffic, cells) =
            (interpreter.traffic.to_vec(), Vec::from_iter(interpreter.memories.iter().map(|it| it.cells.clone())));
        interpreter.dispatch(&threads)?;
        interpreter.memories.iter_mut().zip(cells).for_each(|(memory, cells)| memory.cells = cells);
        interpreter.traffic.copy_from_slice(&traffic);
        interpreter.evaluations.clear();
    }
    interpreter.dispatch(&threads)?;
    interpreter.memories.into_iter().for_each(|memory| memory.close(buffers));
    Ok(interpreter.evaluations)
}

fn loads_atomic_buffer(kernel: &Kernel, block: &[Stmt]) -> bool {
    block.iter().any(|stmt| match *stmt {
        Stmt::Let(id) => {
            matches!(kernel.values[id].op, Op::Load { memory, .. } if is_atomic_buffer(&kernel.memories[memory]))
        }
        _ => stmt.inner_blocks().any(|inner| loads_atomic_buffer(kernel, inner)),
    })
}

fn points([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

pub struct Interpreter<'a> {
    pub kernel: &'a Kernel,
    /// The uniform buffer.
    params: &'a [u32],
    pub registers: Registers,
    pub in_flight: InFlight,
    memories: IndexVec<MemoryId, CheckedMemory<'a>>,
    thread_ids: Vec<[u32; 3]>,
    workgroup_id: [u32; 3],
    /// The number, within the dispatch, of this workgroup's first thread.
    first_thread: u32,
    evaluations: Evaluations,
    traffic: &'a mut [Traffic],
}

impl Interpreter<'_> {
    fn dispatch(&mut self, threads: &[usize]) -> Fallible {
        self.first_thread = 0;
        for workgroup_id in points(self.kernel.grid) {
            (self.workgroup_id, self.in_flight) = (workgroup_id, InFlight::default());
            self.memories.iter_mut().for_each(CheckedMemory::start_workgroup);
            self.block(&self.kernel.body, threads)?;
            self.first_thread = self.first_thread.wrapping_add(threads.len() as u32);
        }
        Ok(())
    }

    fn block(&mut self, block: &[Stmt], active: &[usize]) -> Fallible {
        if active.is_empty() {
            return Ok(());
        }
        block.iter().try_for_each(|stmt| self.statement(stmt, active))
    }

    fn statement(&mut self, stmt: &Stmt, active: &[usize]) -> Fallible {
        match *stmt {
            Stmt::Let(id) => self.compute(id, active)?,
            Stmt::Store { memory, index, value } => self.store(memory, index, &[value], active)?,
            Stmt::StoreVector { memory, index, ref values } => self.store(memory, index, values, active)?,
            Stmt::Atomic { op, memory, index, value, old } => {
                let (ty, operand) = (self.kernel.memories[memory].element, self.registers.of(value));
                self.replace(memory, index, old, Access::Atomic(op), active, |interpreter, thread, before| {
                    let operand = interpreter.registers.get(operand, thread);
                    let touched = match op {
                        AtomicOp::And => !operand.bits,
                        AtomicOp::Or => operand.bits,
                        _ => u32::MAX,
                    };
                    Ok((ShadowWord::atomic(op, ty, before, operand), touched))
                })?;
            }
            Stmt::AtomicUpdate { memory, index, old, ref body, new } => {
                self.replace(memory, index, Some(old), Access::Update, active, |interpreter, thread, before| {
                    interpreter.block(body, &[thread])?;
                    let after = interpreter.registers.get(interpreter.registers.of(new), thread);
                    Ok((after, before.bits ^ after.bits))
                })?;
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                let condition = self.defined(condition, active, || "the condition of a branch".into())?;
                let (taken, skipped): (Vec<usize>, Vec<usize>) =
                    active.iter().partition(|&&thread| self.registers.get(condition, thread).bits != 0);
                self.block(then, &taken)?;
                self.block(otherwise, &skipped)?;
            }
            Stmt::For { index, count, ref body } => {
                let mut active = active.to_vec();
                for step in 0..count {
                    let Some(&thread) = active.first() else { break };
                    self.registers.set(self.registers.of(index), thread, ShadowWord::defined(step));
                    for part in body.split_inclusive(Stmt::is_break) {
                        self.block(part, &active)?;
                        if let Some(&Stmt::Break(condition)) = part.last().filter(|_| !active.is_empty()) {
                            let condition = self.defined(condition, &active, || "the condition of a break".into())?;
                            active.retain(|&thread| self.registers.get(condition, thread).bits == 0);
                        }
                    }
                }
            }
            Stmt::Break(_) => {}
            Stmt::Barrier => self.memories.iter_mut().for_each(CheckedMemory::barrier),
            Stmt::Matrix(stmt) => self.matrix_statement(stmt, active)?,
            Stmt::Evaluated { func, stage } => {
                *self.evaluations.entry((func, stage)).or_default() += active.len() as u64
            }
        }
        Ok(())
    }

    fn compute(&mut self, id: ValueId, active: &[usize]) -> Fallible {
        let (kernel, result) = (self.kernel, self.registers.of(id));
        let active = if result.is_uniform() { &active[..1] } else { active };
        let Value { op, ty, .. } = kernel.values[id];
        match op {
            _ if ty == Word::F64 || op.operands().any(|operand| kernel.values[operand].ty == Word::F64) => {
                active.iter().for_each(|&thread| self.registers.compute_with_f64(kernel, id, thread));
            }
            Op::WorkgroupId(axis) => {
                self.assign(result, active, |interpreter, _| {
                    ShadowWord::defined(interpreter.workgroup_id[usize::from(axis)])
                });
            }
            Op::ThreadId(axis) => self.assign(result, active, |interpreter, thread| {
                ShadowWord::defined(interpreter.thread_ids[thread][usize::from(axis)])
            }),
            Op::Param(index) => {
                let word = self.params[index as usize];
                self.assign(result, active, |_, _| ShadowWord::defined(word));
            }
            Op::Unary(op, operand) => {
                let (from, operand) = (kernel.values[operand].ty, self.registers.of(operand));
                self.assign(result, active, |interpreter, thread| {
                    ShadowWord::unary(op, from, ty, interpreter.registers.get(operand, thread))
                });
            }
            Op::Binary(op, left, right) => {
                let (from, left, right) = (kernel.values[left].ty, self.registers.of(left), self.registers.of(right));
                self.check_right_operand(op, from, right, active)?;
                self.assign(result, active, |Interpreter { registers, .. }, thread| {
                    ShadowWord::binary(op, from, ty, registers.get(left, thread), registers.get(right, thread))
                });
                if kernel.repairs.clamps.contains(&id) {
                    self.check_clamp_is_redundant(left, result, active)?;
                }
            }
            Op::Select { condition, then, otherwise } => {
                let [condition, then, otherwise] = [condition, then, otherwise].map(|id| self.registers.of(id));
                self.assign(result, active, |interpreter, thread| {
                    let get = |register| interpreter.registers.get(register, thread);
                    ShadowWord::select(ty, get(condition), get(then), get(otherwise))
                });
            }
            Op::Load { memory, index } => self.load(memory, index, &[result], active)?,
            Op::LoadVector { memory, index } => {
                self.load(memory, index, &[0, 1, 2, 3].map(|lane| self.registers.lane_of(id, lane)), active)?;
            }
            Op::Shuffle { value, source, width } => self.assign(result, active, |interpreter, thread| {
                interpreter.shuffled(value, source, width.into(), thread)
            }),
            // Their registers already hold them.
            Op::Const(_) | Op::Lane { .. } | Op::Bound => {}
        }
        Ok(())
    }

    fn assign(&mut self, result: Register, active: &[usize], compute: impl Fn(&Self, usize) -> ShadowWord) {
        for &thread in active {
            let cell = compute(self, thread);
            self.registers.set(result, thread, cell);
        }
    }

    /// What `thread` gets from a shuffle within segments of `width`.
    fn shuffled(&self, value: ValueId, source: Shuffle, width: usize, thread: usize) -> ShadowWord {
        let (get, own_lane) = (|id, thread| self.registers.get(self.registers.of(id), thread), thread % width);
        match source {
            Shuffle::Lane(lane) => {
                let lane = get(lane, thread);
                get(value, thread - own_lane + lane.bits as usize % width).tainted_by(lane.undefined, Word::U32)
            }
            Shuffle::Xor(mask) => get(value, thread ^ usize::from(mask)),
            Shuffle::Up(distance) if own_lane < distance.into() => ShadowWord::UNWRITTEN,
            Shuffle::Up(distance) => get(value, thread - usize::from(distance)),
        }
    }

    fn check_right_operand(&self, op: Binary, ty: Word, right: Register, active: &[usize]) -> Fallible {
        let (what, allowed) = match op {
            Binary::Div | Binary::Rem if ty != Word::F32 => ("a divisor", 1..=u32::MAX),
            Binary::Shl | Binary::Shr => ("a shift count", 0..=31),
            _ => return Ok(()),
        };
        let bits = |thread: usize| self.registers.get(right, thread).bits;
        match active.iter().find(|&&thread| !allowed.contains(&bits(thread))) {
            Some(&thread) => {
                Err(self
                    .locate_fault(thread, Fault::new(FaultKind::InvalidOperand, format!("{what} is {}", bits(thread)))))
            }
            None => Ok(()),
        }
    }

    /// A clamp that the verifier added makes a mistake of lowering safe, but doesn't correct it.
    fn check_clamp_is_redundant(&self, operand: Register, result: Register, active: &[usize]) -> Fallible {
        let bits = |register, thread| self.registers.get(register, thread).bits;
        let Some(&thread) = active.iter().find(|&&thread| bits(operand, thread) != bits(result, thread)) else {
            return Ok(());
        };
        let (operand, result) = (bits(operand, thread) as i32, bits(result, thread));
        Err(self.locate_fault(
            thread,
            Fault::new(FaultKind::ActiveClamp, format!("the verifier's clamp turns {operand} into {result}")),
        ))
    }

    /// Fills `results` from consecutive words. `index` counts in groups of that many.
    fn load(&mut self, memory: MemoryId, index: ValueId, results: &[Register], active: &[usize]) -> Fallible {
        let (ty, index) = (self.kernel.memories[memory].element, self.registers.of(index));
        for (lane, &result) in results.iter().enumerate() {
            for &thread in active {
                let index = self.registers.get(index, thread);
                let cell = self.read(memory, thread, word(index, results.len(), lane))?;
                self.registers.set(result, thread, cell.tainted_by(index.undefined, ty));
            }
        }
        Ok(())
    }

    /// Writes `values` to consecutive words. `index` counts in groups of that many.
    fn store(&mut self, memory: MemoryId, index: ValueId, values: &[ValueId], active: &[usize]) -> Fallible {
        let index = self.write_index(memory, index, active)?;
        for (lane, &value) in values.iter().enumerate() {
            let value = self.registers.of(value);
            for &thread in active {
                let word = word(self.registers.get(index, thread), values.len(), lane);
                self.write(memory, thread, word, self.registers.get(value, thread), Access::Write, u32::MAX)?;
            }
        }
        Ok(())
    }

    /// Lets each thread in turn replace a word by what `new` makes of it. `new` also says which bits it touches.
    fn replace(
        &mut self,
        memory: MemoryId,
        index: ValueId,
        old: Option<ValueId>,
        access: Access,
        active: &[usize],
        new: impl Fn(&mut Self, usize, ShadowWord) -> Fallible<(ShadowWord, u32)>,
    ) -> Fallible {
        let index = self.write_index(memory, index, active)?;
        for &thread in active {
            let word = word(self.registers.get(index, thread), 1, 0);
            self.count_traffic(memory, |traffic| traffic.loads += 1);
            let before = self.memories[memory].peek(self.thread(thread), word);
            let before = before.map_err(|fault| self.locate_fault(thread, fault))?;
            if let Some(old) = old {
                self.registers.set(self.registers.of(old), thread, before);
            }
            let (after, touched) = new(self, thread, before)?;
            self.write(memory, thread, word, after, access, touched)?;
        }
        Ok(())
    }

    pub fn write_index(&self, memory: MemoryId, index: ValueId, active: &[usize]) -> Fallible<Register> {
        self.defined(index, active, || format!("the index of a write to `{}`", self.kernel.memories[memory].name))
    }

    /// The register of a value that must have no undefined bits.
    fn defined(&self, id: ValueId, active: &[usize], what: impl FnOnce() -> String) -> Fallible<Register> {
        let register = self.registers.of(id);
        match active.iter().find(|&&thread| !self.registers.get(register, thread).is_defined()) {
            Some(&thread) => {
                Err(self
                    .locate_fault(thread, Fault::new(FaultKind::UndefinedValue, format!("{} is undefined", what()))))
            }
            None => Ok(register),
        }
    }

    pub fn read(&mut self, memory: MemoryId, thread: usize, word: i64) -> Fallible<ShadowWord> {
        self.count_traffic(memory, |traffic| traffic.loads += 1);
        let reader = self.thread(thread);
        self.memories[memory].read(reader, word).map_err(|fault| self.locate_fault(thread, fault))
    }

    pub fn write(
        &mut self,
        memory: MemoryId,
        thread: usize,
        word: i64,
        value: ShadowWord,
        access: Access,
        touched: u32,
    ) -> Fallible {
        self.count_traffic(memory, |traffic| traffic.stores += 1);
        let writer = self.thread(thread);
        self.memories[memory]
            .write(writer, word, value, access, touched)
            .map_err(|fault| self.locate_fault(thread, fault))
    }

    fn count_traffic(&mut self, memory: MemoryId, count: impl FnOnce(&mut Traffic)) {
        if let Space::Global { buffer, .. } = self.kernel.memories[memory].space {
            count(&mut self.traffic[buffer.index()]);
        }
    }

    fn thread(&self, local: usize) -> Thread {
        Thread { local, global: self.first_thread.wrapping_add(local as u32) }
    }

    pub fn locate_fault(&self, thread: usize, fault: Fault) -> Fault {
        let (name, workgroup, thread) = (&self.kernel.name, self.workgroup_id, self.thread_ids[thread]);
        Fault::new(fault.kind, format!("in kernel `{name}`, workgroup {workgroup:?}, thread {thread:?}: {fault}"))
    }
}

fn word(index: ShadowWord, group_words: usize, lane: usize) -> i64 {
    i64::from(index.bits as i32) * group_words as i64 + lane as i64
}
