//! Runs one kernel, a workgroup at a time. Each statement runs for all active threads before the next starts.

use super::Fallible;
use super::cell::Cell;
use super::memory::{Store, Thread};
use super::registers::{Register, Registers};
use crate::ir::{Arguments, FuncId};
use crate::plan::{Binary, Kernel, MemoryId, Op, Plan, Space, Stmt, Value, ValueId, Word};
use rustc_hash::FxHashMap;

pub type Evaluations = FxHashMap<(FuncId, u32), u64>;

pub fn run(
    plan: &Plan,
    kernel: &Kernel,
    arguments: &Arguments,
    buffers: &mut [Vec<Cell>],
    accesses: &mut [[u64; 2]],
) -> Fallible<Evaluations> {
    if kernel.params.len() > arguments.params.len() {
        return Err(format!("kernel `{}` reads more params than were given", kernel.name));
    }
    let threads: Vec<usize> = (0..kernel.workgroup_size.iter().product::<u32>() as usize).collect();
    let mut machine = Machine {
        kernel,
        arguments,
        registers: Registers::new(kernel, threads.len()),
        stores: kernel
            .memories
            .items()
            .iter()
            .map(|memory| Store::open(plan, memory, threads.len(), buffers))
            .collect(),
        thread_ids: points(kernel.workgroup_size).collect(),
        workgroup_id: [0; 3],
        first_thread: 0,
        evaluations: Evaluations::default(),
        accesses,
    };
    for workgroup_id in points(kernel.grid) {
        machine.workgroup_id = workgroup_id;
        machine.stores.iter_mut().for_each(Store::start_workgroup);
        machine.block(&kernel.body, &threads)?;
        machine.first_thread = machine.first_thread.wrapping_add(threads.len() as u32);
    }
    machine.stores.into_iter().for_each(|store| store.close(buffers));
    Ok(machine.evaluations)
}

fn points([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

struct Machine<'a> {
    kernel: &'a Kernel,
    arguments: &'a Arguments,
    registers: Registers,
    stores: Vec<Store<'a>>,
    thread_ids: Vec<[u32; 3]>,
    workgroup_id: [u32; 3],
    /// The number, within the dispatch, of this workgroup's first thread.
    first_thread: u32,
    evaluations: Evaluations,
    accesses: &'a mut [[u64; 2]],
}

impl Machine<'_> {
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
            Stmt::StoreWide { memory, index, ref values } => self.store(memory, index, values, active)?,
            Stmt::Atomic { op, memory, index, value, old } => {
                let (ty, operand) = (self.kernel.memories[memory].element, self.registers.of(value));
                self.replace(memory, index, old, active, |machine, thread, before| {
                    Ok(Cell::atomic(op, ty, before, machine.registers.get(operand, thread)))
                })?;
            }
            Stmt::AtomicUpdate { memory, index, old, ref body, new } => {
                self.replace(memory, index, Some(old), active, |machine, thread, _| {
                    machine.block(body, &[thread])?;
                    Ok(machine.registers.get(machine.registers.of(new), thread))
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
                for step in 0..count {
                    self.registers.set(self.registers.of(index), active[0], Cell::defined(step));
                    self.block(body, active)?;
                }
            }
            Stmt::Barrier => self.stores.iter_mut().for_each(Store::barrier),
            Stmt::Evaluated { func, stage } => {
                *self.evaluations.entry((func, stage)).or_default() += active.len() as u64
            }
        }
        Ok(())
    }

    fn compute(&mut self, id: ValueId, active: &[usize]) -> Fallible {
        let (kernel, result) = (self.kernel, self.registers.of(id));
        let active = if result.is_shared() { &active[..1] } else { active };
        let Value { op, ty, .. } = kernel.values[id];
        match op {
            Op::WorkgroupId(axis) => {
                self.assign(result, active, |machine, _| Cell::defined(machine.workgroup_id[usize::from(axis)]));
            }
            Op::ThreadId(axis) => self
                .assign(result, active, |machine, thread| Cell::defined(machine.thread_ids[thread][usize::from(axis)])),
            Op::Param(index) => {
                self.assign(result, active, |machine, _| Cell::defined(machine.arguments.params[index as usize].bits));
            }
            Op::Unary(op, operand) => {
                let (from, operand) = (kernel.values[operand].ty, self.registers.of(operand));
                self.assign(result, active, |machine, thread| {
                    Cell::unary(op, from, ty, machine.registers.get(operand, thread))
                });
            }
            Op::Binary(op, left, right) => {
                let (from, left, right) = (kernel.values[left].ty, self.registers.of(left), self.registers.of(right));
                self.check_right_operand(op, from, right, active)?;
                self.assign(result, active, |Machine { registers, .. }, thread| {
                    Cell::binary(op, from, ty, registers.get(left, thread), registers.get(right, thread))
                });
            }
            Op::Select { condition, then, otherwise } => {
                let [condition, then, otherwise] = [condition, then, otherwise].map(|id| self.registers.of(id));
                self.assign(result, active, |machine, thread| {
                    let get = |register| machine.registers.get(register, thread);
                    Cell::select(ty, get(condition), get(then), get(otherwise))
                });
            }
            Op::Load { memory, index } => self.load(memory, index, &[result], active)?,
            Op::LoadWide { memory, index } => {
                self.load(memory, index, &[0, 1, 2, 3].map(|lane| self.registers.lane_of(id, lane)), active)?;
            }
            // Their registers already hold them.
            Op::Const(_) | Op::Lane { .. } | Op::Bound => {}
        }
        Ok(())
    }

    fn assign(&mut self, result: Register, active: &[usize], compute: impl Fn(&Self, usize) -> Cell) {
        for &thread in active {
            let cell = compute(self, thread);
            self.registers.set(result, thread, cell);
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
            Some(&thread) => Err(self.blame(thread, format!("{what} is {}", bits(thread)))),
            None => Ok(()),
        }
    }

    /// Fills `results` from consecutive words. `index` counts in groups of that many.
    fn load(&mut self, memory: MemoryId, index: ValueId, results: &[Register], active: &[usize]) -> Fallible {
        let (ty, index) = (self.kernel.memories[memory].element, self.registers.of(index));
        for (lane, &result) in results.iter().enumerate() {
            for &thread in active {
                let index = self.registers.get(index, thread);
                let cell = self.read(memory, thread, word(index, results.len(), lane))?;
                self.registers.set(result, thread, cell.spoiled_by(index.undefined, ty));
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
                self.write(memory, thread, word, self.registers.get(value, thread))?;
            }
        }
        Ok(())
    }

    /// Lets each thread in turn replace a word by what `new` makes of it.
    fn replace(
        &mut self,
        memory: MemoryId,
        index: ValueId,
        old: Option<ValueId>,
        active: &[usize],
        new: impl Fn(&mut Self, usize, Cell) -> Fallible<Cell>,
    ) -> Fallible {
        let index = self.write_index(memory, index, active)?;
        for &thread in active {
            let word = word(self.registers.get(index, thread), 1, 0);
            let before = self.read(memory, thread, word)?;
            if let Some(old) = old {
                self.registers.set(self.registers.of(old), thread, before);
            }
            let after = new(self, thread, before)?;
            self.write(memory, thread, word, after)?;
        }
        Ok(())
    }

    fn write_index(&self, memory: MemoryId, index: ValueId, active: &[usize]) -> Fallible<Register> {
        self.defined(index, active, || format!("the index of a write to `{}`", self.kernel.memories[memory].name))
    }

    /// The register of a value that must have no undefined bits.
    fn defined(&self, id: ValueId, active: &[usize], what: impl FnOnce() -> String) -> Fallible<Register> {
        let register = self.registers.of(id);
        match active.iter().find(|&&thread| !self.registers.get(register, thread).is_defined()) {
            Some(&thread) => Err(self.blame(thread, format!("{} is undefined", what()))),
            None => Ok(register),
        }
    }

    fn read(&mut self, memory: MemoryId, thread: usize, word: i64) -> Fallible<Cell> {
        self.count_access(memory, 0);
        let reader = self.thread(thread);
        self.stores[memory.index()].read(reader, word).map_err(|fault| self.blame(thread, fault))
    }

    fn write(&mut self, memory: MemoryId, thread: usize, word: i64, value: Cell) -> Fallible {
        self.count_access(memory, 1);
        let writer = self.thread(thread);
        self.stores[memory.index()].write(writer, word, value).map_err(|fault| self.blame(thread, fault))
    }

    fn count_access(&mut self, memory: MemoryId, direction: usize) {
        if let Space::Global { buffer, .. } = self.kernel.memories[memory].space {
            self.accesses[buffer.index()][direction] += 1;
        }
    }

    fn thread(&self, local: usize) -> Thread {
        Thread { local, global: self.first_thread.wrapping_add(local as u32) }
    }

    fn blame(&self, thread: usize, fault: String) -> String {
        let (name, workgroup, thread) = (&self.kernel.name, self.workgroup_id, self.thread_ids[thread]);
        format!("in kernel `{name}`, workgroup {workgroup:?}, thread {thread:?}: {fault}")
    }
}

fn word(index: Cell, group_words: usize, lane: usize) -> i64 {
    i64::from(index.bits as i32) * group_words as i64 + lane as i64
}
