//! The virtual machine, which runs bytecode on a batch of points at a time.

use std::mem;

use index_vec::IndexVec;
use tintype_ir::evaluate::{LoopValues, point_at, step_count};
use tintype_ir::interval::Interval;
use tintype_ir::{FuncId, Pipeline, ReportKind};
use tintype_plan::Messages;

use super::bytecode::{Call, Instruction, Loops, MessageItem, Operation, Report, Routine, Routines, Store};
use super::lanes::{Batch, Lanes, Ramp};
use super::memo::Memo;
use super::progress::ProgressMeter;
use super::selection::Terms;
use super::storage::Storage;

/// Large enough to amortise instruction dispatch, and small enough for the registers to stay in the cache.
const BATCH_POINTS: u64 = 512;
/// Batches run along the innermost dimension that is at least this long, if there is one.
const MIN_LONG_ROW: u64 = 32;

pub struct Vm<'a> {
    pipeline: &'a Pipeline,
    routines: &'a Routines,
    pub storage: IndexVec<FuncId, Option<Storage>>,
    pub messages: Messages,
    /// The registers of Funcs that were evaluated on demand, kept for their next call.
    idle_registers: IndexVec<FuncId, Vec<Lanes>>,
    /// For the Funcs that are evaluated on demand and cost more than looking their values up.
    pub memos: IndexVec<FuncId, Option<Memo>>,
    /// The call stack. It is on the heap, since a chain of Funcs may be too long for recursion.
    callers: Vec<(Frame<'a>, &'a Call)>,
    /// The current step of each loop nest that has been entered.
    steps: Vec<u64>,
    /// The selections that are open, outermost first.
    selections: Vec<Terms>,
    scratch: Vec<usize>,
    meter: ProgressMeter<'a>,
}

struct Frame<'a> {
    routine: &'a Routine,
    registers: Vec<Lanes>,
    next: usize,
}

impl<'a> Frame<'a> {
    /// Takes the registers of an earlier run of the routine, or none.
    fn new(routine: &'a Routine, mut registers: Vec<Lanes>) -> Self {
        if registers.is_empty() {
            registers.resize_with(routine.register_count, Lanes::default);
            routine.constants.iter().for_each(|&(register, value)| registers[register].set_constant(value));
        }
        Self { routine, registers, next: 0 }
    }

    fn batch(&mut self, count: usize) -> Batch<'_> {
        Batch { registers: &mut self.registers, count }
    }

    fn set_step(&mut self, loops: &Loops, step: u64) {
        for (&var, value) in loops.vars.iter().zip(point_at(&loops.sequences, step)) {
            self.registers[var].set_uniform(value as u32);
        }
    }
}

impl<'a> Vm<'a> {
    pub fn new(pipeline: &'a Pipeline, routines: &'a Routines, meter: ProgressMeter<'a>) -> Self {
        Self {
            pipeline,
            routines,
            storage: routines.iter().map(|_| None).collect(),
            messages: Messages::default(),
            idle_registers: routines.iter().map(|_| Vec::new()).collect(),
            memos: routines.iter().map(|_| None).collect(),
            callers: Vec::new(),
            steps: Vec::new(),
            selections: Vec::new(),
            scratch: Vec::new(),
            meter,
        }
    }

    /// Runs a stage of a Func that has storage, with its free variables over `region`.
    ///
    /// Points that differ in a free variable are independent, so a batch runs along one of those.
    pub fn run_stage(&mut self, func: FuncId, stage: usize, region: &[Interval]) {
        let routine = &self.routines[func][stage];
        let free = || (0..region.len()).filter(|&dimension| self.pipeline.is_free(func, stage, dimension));
        let sequence = |each: Interval| LoopValues { first: each.lo as i32, step: 1, count: each.extent() as u64 };
        let mut batches = Loops {
            sequences: free().map(|dimension| sequence(region[dimension])).collect(),
            vars: free().map(|dimension| routine.vars[dimension]).collect(),
        };
        let along =
            (0..batches.sequences.len()).rev().max_by_key(|&index| batches.sequences[index].count.min(MIN_LONG_ROW));
        let row = along.map(|index| (batches.vars[index], batches.sequences[index]));
        if let Some(index) = along {
            let row = &mut batches.sequences[index];
            (row.step, row.count) = (BATCH_POINTS as i32, row.count.div_ceil(BATCH_POINTS));
        }

        let mut frame = Frame::new(routine, Vec::new());
        frame.registers[Routine::ACTIVE].set_uniform(1);
        for batch in 0..step_count(&batches.sequences) {
            frame.set_step(&batches, batch);
            let count = row.map_or(1, |(var, row)| {
                let first = frame.registers[var].at(0);
                frame.registers[var].set_ramp(Ramp { first, step: 1 });
                (row.count - u64::from(row.first.abs_diff(first as i32))).min(BATCH_POINTS) as usize
            });
            for step in 0..step_count(&routine.loops.sequences) {
                frame.set_step(&routine.loops, step);
                self.run_routine(&mut frame, count);
                let storage = self.storage[func].as_mut().expect("a stage writes to storage");
                let Routine { args, values, condition, .. } = routine;
                storage.write(&mut frame.batch(count), args, values, *condition, &mut self.scratch);
            }
        }
    }

    fn run_routine(&mut self, frame: &mut Frame<'a>, count: usize) {
        frame.next = 0;
        loop {
            let Some(instruction) = frame.routine.instructions.get(frame.next) else {
                self.meter.count(frame.routine.length(), count);
                let Some((caller, call)) = self.callers.pop() else { return };
                let callee = mem::replace(frame, caller);
                for (&result, &value) in call.results.iter().zip(&callee.routine.values) {
                    frame.registers[result].copy_from(&callee.registers[value], count);
                }
                self.memos[call.func].iter_mut().for_each(|memo| memo.store(call, &frame.registers, count));
                self.idle_registers[call.func] = callee.registers;
                continue;
            };
            frame.next += 1;
            match instruction {
                Instruction::Set(register, operation) => {
                    let mut result = mem::take(&mut frame.registers[*register]);
                    apply(operation, &mut frame.batch(count), &mut result);
                    frame.registers[*register] = result;
                }
                Instruction::Call(call) => self.call(frame, call, count),
                Instruction::Report(report) => self.report(report, &frame.registers, count),
                &Instruction::Store(Store { array, index, value, when, mask }) => {
                    frame.batch(count).store(array, [index, value, when, mask]);
                }
                &Instruction::CopyArray { array, from, mask } => frame.batch(count).copy_array(array, from, mask),
                &Instruction::Leave { live, skipped } => {
                    if (0..count).all(|lane| frame.registers[live].at(lane) == 0) {
                        self.steps.pop();
                        frame.next += skipped;
                    }
                }
                Instruction::OpenSelection => self.selections.push(Terms::default()),
                &Instruction::AddTerm { ty, term, filter } => {
                    let (terms, registers) = (self.selections.last_mut().expect("one is open"), &frame.registers);
                    terms.add(ty, &registers[term], filter.map(|filter| &registers[filter]), count);
                }
                &Instruction::CloseSelection { ty, rank, result } => {
                    let terms = self.selections.pop().expect("one is open");
                    let selected = terms.select(ty, rank.map(|rank| &frame.registers[rank]), count);
                    frame.registers[result].fill_scalars(count, |lane| selected[lane]);
                }
                Instruction::Enter(loops) => {
                    self.steps.push(0);
                    frame.set_step(loops, 0);
                }
                Instruction::Repeat(loops, body) => {
                    let step = self.steps.pop().expect("the loops were entered") + 1;
                    if step < step_count(&loops.sequences) {
                        self.steps.push(step);
                        frame.set_step(loops, step);
                        frame.next -= body + 1;
                        self.meter.count(body + 1, count);
                    }
                }
            }
        }
    }

    fn call(&mut self, frame: &mut Frame<'a>, call: &'a Call, count: usize) {
        let func = call.func;
        if let Some(storage) = &self.storage[func] {
            return storage.read(&mut frame.batch(count), &call.args, &call.results, &mut self.scratch);
        }
        if self.memos[func].as_ref().is_some_and(|memo| memo.recall(call, &mut frame.registers, count)) {
            return;
        }
        let routine = &self.routines[func][0];
        let mut callee = Frame::new(routine, mem::take(&mut self.idle_registers[func]));
        for (&var, &arg) in routine.vars.iter().zip(&call.args).chain([(&Routine::ACTIVE, &call.active)]) {
            callee.registers[var].copy_from(&frame.registers[arg], count);
        }
        self.callers.push((mem::replace(frame, callee), call));
    }

    fn report(&mut self, report: &Report, registers: &[Lanes], count: usize) {
        let line = |lane: usize| {
            let items = report.message.iter().map(|item| match *item {
                MessageItem::Text(ref text) => text.clone(),
                MessageItem::Value(ty, register) => registers[register].scalar(ty, lane).to_string(),
            });
            items.collect::<Vec<_>>().join(" ")
        };
        let Messages { prints, dropped_prints, failure } = &mut self.messages;
        for lane in (0..count).filter(|&lane| registers[report.when].at(lane) != 0) {
            match report.kind {
                ReportKind::Print if prints.len() < Messages::MAX_PRINTS as usize => prints.push(line(lane)),
                ReportKind::Print => *dropped_prints += 1,
                ReportKind::Failure => {
                    failure.get_or_insert_with(|| Messages::failed_requirement(report.span, &line(lane)));
                }
            }
        }
    }
}

fn apply(operation: &Operation, batch: &mut Batch, result: &mut Lanes) {
    match *operation {
        Operation::Copy(operand) => result.copy_from(&batch.registers[operand], batch.count),
        Operation::Cast { from, to, operand } => batch.cast(from, to, operand, result),
        Operation::Unary(op, ty, operand) => batch.unary(op, ty, operand, result),
        Operation::Binary(op, ty, operands) => batch.binary(op, ty, operands, result),
        Operation::Mux { index, ref arms } => batch.mux(index, arms, result),
        Operation::Array(length) => batch.array(length, result),
        Operation::Element { array, index } => batch.element(array, index, result),
        Operation::CompensatedSum(ref addends) => batch.compensated_sum(addends, result),
    }
}
