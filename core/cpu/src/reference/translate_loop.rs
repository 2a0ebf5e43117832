//! Translates a sequential loop. All lanes take the steps together, and a mask freezes the states of those that have
//! left. The loop ends when none remains.

use tintype_ir::evaluate::LoopValues;
use tintype_ir::{BinaryOp, ExprId, Loop, Scalar, Type, UnaryOp};

use super::bytecode::{Instruction, Loops, Operation, Store};
use super::lanes::Register;
use super::translate::{Block, RoutineBuilder};

/// An array that is yet to be written: a register, and the index, value and condition of each store to it.
type PendingArray = (Register, Vec<[Register; 3]>);

impl RoutineBuilder<'_> {
    /// Gives the registers of the states. `depth` is that of the block that it is evaluated in.
    pub(super) fn sequential_loop(&mut self, each: &Loop, depth: usize) -> Vec<Register> {
        let (start, end) = (self.value(each.counter.start), self.value(each.counter.end));
        let states: Vec<Register> = (0..each.states.len()).map(|state| self.first_value(each, state, depth)).collect();
        let steps = self.translator.regions.loop_bounds(each.counter.var).steps as u64;
        if steps == 0 {
            return states;
        }
        let Block { active, live, runs, .. } = self.blocks[depth];
        let live = live.unwrap_or_else(|| self.constant(Scalar::bool(true)));
        let has_steps = self.emit(depth, Operation::Binary(BinaryOp::Lt, Type::I32, [start, end]));
        let live = self.emit(depth, Operation::Binary(BinaryOp::And, Type::Bool, [live, has_steps]));
        let count = self.emit(depth, Operation::Binary(BinaryOp::Sub, Type::I32, [end, start]));
        let loops = Loops { sequences: vec![LoopValues { first: 0, step: 1, count: steps }], vars: self.registers(1) };

        self.blocks.push(Block { active, live: Some(live), runs: runs.saturating_mul(steps), ..Block::default() });
        let (index, body, mut leaves) = (loops.vars[0], self.innermost(), Vec::new());
        let counter = if each.counter.reversed {
            let one = self.constant(Scalar::i32(1));
            let last = self.emit(depth, Operation::Binary(BinaryOp::Sub, Type::I32, [end, one]));
            self.binary(BinaryOp::Sub, Type::I32, last, index)
        } else {
            self.binary(BinaryOp::Add, Type::I32, start, index)
        };
        let bound = each.states.iter().map(|state| state.var).zip(states.iter().copied());
        self.blocks[body].vars = bound.chain([(each.counter.var, counter)]).collect();

        let in_range = self.binary(BinaryOp::Lt, Type::I32, index, count);
        leaves.push(self.keep_lanes(live, in_range));
        for exit in &each.exits {
            let when = self.value(exit.when);
            let is_taken = self.binary(BinaryOp::And, Type::Bool, live, when);
            self.commit(each, &states, &exit.values, is_taken);
            let stays = self.emit(body, Operation::Unary(UnaryOp::Not, Type::Bool, is_taken));
            leaves.push(self.keep_lanes(live, stays));
        }
        self.commit(each, &states, &each.states.iter().map(|state| state.next).collect::<Vec<_>>(), live);

        let mut body = self.blocks.pop().expect("the body was pushed").instructions;
        let length = body.len();
        leaves.into_iter().for_each(|at| body[at] = Instruction::Leave { live, skipped: length - at });
        let repeat = Instruction::Repeat(loops.clone(), length);
        self.blocks[depth].instructions.extend([Instruction::Enter(loops)].into_iter().chain(body).chain([repeat]));
        states
    }

    fn first_value(&mut self, each: &Loop, state: usize, depth: usize) -> Register {
        match (each.states[state].first, each.states[state].length) {
            (Some(first), None) => {
                let first = self.value(first);
                self.emit(depth, Operation::Copy(first))
            }
            (first, length) => {
                let (first, always) = (first.map(|first| self.pending_array(first)), self.constant(Scalar::bool(true)));
                let array = self.emit(depth, Operation::Array(length.unwrap_or(0) as usize));
                first.into_iter().for_each(|first| self.write_array(array, first, always, depth));
                array
            }
        }
    }

    /// Narrows `live` to the lanes in which `stays` holds. Gives the position of the `Leave` that follows.
    fn keep_lanes(&mut self, live: Register, stays: Register) -> usize {
        let (narrowed, body) = (self.binary(BinaryOp::And, Type::Bool, live, stays), self.innermost());
        self.assign(live, narrowed, None);
        self.blocks[body].active = self.binary(BinaryOp::And, Type::Bool, self.blocks[body].active, live);
        self.blocks[body].instructions.push(Instruction::Leave { live, skipped: 0 });
        self.blocks[body].instructions.len() - 1
    }

    /// Assigns all the `states` at once, in the lanes of `mask`.
    fn commit(&mut self, each: &Loop, states: &[Register], values: &[ExprId], mask: Register) {
        let (body, mut scalars, mut arrays) = (self.innermost(), Vec::new(), Vec::new());
        for ((state, &register), &value) in each.states.iter().zip(states).zip(values) {
            if state.length.is_some() {
                arrays.push((register, self.pending_array(value)));
            } else if let Some(value) = Some(self.value(value)).filter(|&value| value != register) {
                scalars.push((register, self.emit(body, Operation::Mux { index: mask, arms: vec![register, value] })));
            }
        }
        arrays.into_iter().for_each(|(array, value)| self.write_array(array, value, mask, body));
        scalars.into_iter().for_each(|(state, value)| self.assign(state, value, None));
    }

    fn pending_array(&mut self, array: ExprId) -> PendingArray {
        let (root, stores) = self.translator.pipeline.exprs.stores(array);
        (self.value(root), stores.into_iter().map(|store| store.map(|operand| self.value(operand))).collect())
    }

    fn write_array(&mut self, array: Register, (from, stores): PendingArray, mask: Register, depth: usize) {
        let copy = (from != array).then_some(Instruction::CopyArray { array, from, mask });
        let store = |[index, value, when]: [Register; 3]| Instruction::Store(Store { array, index, value, when, mask });
        self.blocks[depth].instructions.extend(copy.into_iter().chain(stores.into_iter().map(store)));
    }
}
