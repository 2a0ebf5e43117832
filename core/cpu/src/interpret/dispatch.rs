//! Runs one kernel, a workgroup at a time. Each statement runs for all active threads before the next starts.

use super::Fallible;
use super::cell::Cell;
use super::memory::{Store, Thread, is_atomic_buffer};
use super::race::Access;
use super::registers::{Register, Registers};
use rustc_hash::FxHashMap;
use tintype_ir::{Arguments, FuncId};
use tintype_plan::{AtomicOp, Binary, Kernel, MemoryId, Op, Plan, Space, Stmt, Value, ValueId, Word};

pub type Evaluations = FxHashMap<(FuncId, u32), u64>;

pub fn run(
    plan: &Plan,
    kernel: &Kernel,
    arguments: &Arguments,
    buffers: &mut [Vec<Cell>],
    accesses: &mut [[u64; 2]],
) -> Fallible<Evaluations> {
    if kernel.params.len() > arguments.param_words().count() {
        return Err(format!("kernel `{}` reads more params than were given", kernel.name));
    }
    let threads: Vec<usize> = (0..kernel.workgroup_size.iter().product::<u32>() as usize).collect();
    let mut machine = Machine {
        kernel,
        arguments,
        registers: Registers::new(kernel, threads.len()),
        stores: kernel.memories.iter().map(|memory| Store::open(plan, memory, threads.len(), buffers)).collect(),
        thread_ids: points(kernel.workgroup_size).collect(),
        workgroup_id: [0; 3],
        first_thread: 0,
        evaluations: Evaluations::default(),
        accesses,
    };
    if loads_atomic_buffer(kernel, &kernel.body) {
        // A first run finds all the updates, so that the second's loads also meet those that come after them.
        let (accesses, cells) =
            (machine.accesses.to_vec(), Vec::from_iter(machine.stores.iter().map(|it| it.cells.clone())));
        machine.dispatch(&threads)?;
        machine.stores.iter_mut().zip(cells).for_each(|(store, cells)| store.cells = cells);
        machine.accesses.copy_from_slice(&accesses);
        machine.evaluations.clear();
    }
    machine.dispatch(&threads)?;
    machine.stores.into_iter().for_each(|store| store.close(buffers));
    Ok(machine.evaluations)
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
    fn dispatch(&mut self, threads: &[usize]) -> Fallible {
        self.first_thread = 0;
        for workgroup_id in points(self.kernel.grid) {
            self.workgroup_id = workgroup_id;
            self.stores.iter_mut().for_each(Store::start_workgroup);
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
            Stmt::StoreWide { memory, index, ref values } => self.store(memory, index, values, active)?,
            Stmt::Atomic { op, memory, index, value, old } => {
                let (ty, operand) = (self.kernel.memories[memory].element, self.registers.of(value));
                self.replace(memory, index, old, Access::Atomic(op), active, |machine, thread, before| {
                    let operand = machine.registers.get(operand, thread);
                    let touched = match op {
                        AtomicOp::And => !operand.bits,
                        AtomicOp::Or => operand.bits,
                        _ => u32::MAX,
                    };
                    Ok((Cell::atomic(op, ty, before, operand), touched))
                })?;
            }
            Stmt::AtomicUpdate { memory, index, old, ref body, new } => {
                self.replace(memory, index, Some(old), Access::Update, active, |machine, thread, before| {
                    machine.block(body, &[thread])?;
                    let after = machine.registers.get(machine.registers.of(new), thread);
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
                let word = self.arguments.param_words().nth(index as usize).expect("the params were counted");
                self.assign(result, active, |_, _| Cell::defined(word));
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
                if kernel.repairs.clamps.contains(&id) {
                    self.check_needless_clamp(left, result, active)?;
                }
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

    /// A clamp that the verifier added makes lowering's mistake safe, but not right.
    fn check_needless_clamp(&self, operand: Register, result: Register, active: &[usize]) -> Fallible {
        let bits = |register, thread| self.registers.get(register, thread).bits;
        let Some(&thread) = active.iter().find(|&&thread| bits(operand, thread) != bits(result, thread)) else {
            return Ok(());
        };
        let (operand, result) = (bits(operand, thread) as i32, bits(result, thread));
        Err(self.blame(thread, format!("the verifier's clamp turns {operand} into {result}")))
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
        new: impl Fn(&mut Self, usize, Cell) -> Fallible<(Cell, u32)>,
    ) -> Fallible {
        let index = self.write_index(memory, index, active)?;
        for &thread in active {
            let word = word(self.registers.get(index, thread), 1, 0);
            self.count_access(memory, 0);
            let before = self.stores[memory.index()].peek(self.thread(thread), word);
            let before = before.map_err(|fault| self.blame(thread, fault))?;
            if let Some(old) = old {
                self.registers.set(self.registers.of(old), thread, before);
            }
            let (after, touched) = new(self, thread, before)?;
            self.write(memory, thread, word, after, access, touched)?;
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

    fn write(
        &mut self,
        memory: MemoryId,
        thread: usize,
        word: i64,
        value: Cell,
        access: Access,
        touched: u32,
    ) -> Fallible {
        self.count_access(memory, 1);
        let writer = self.thread(thread);
        self.stores[memory.index()]
            .write(writer, word, value, access, touched)
            .map_err(|fault| self.blame(thread, fault))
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
