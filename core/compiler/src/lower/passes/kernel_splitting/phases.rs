//! Rewrites a thread's code as a coroutine that runs in phases, each with some iterations of a long loop.
//!
//! The statements between two long loops run in the phase that ends the one and starts the other. Of the values that
//! are live across phases, those that no store can change are rematerialized in each, and the others are spilled.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_plan::{Binary, Block, Kernel, KernelBuilder, Op, Stmt, Unary, ValueId, Word};

use super::spills::SpillBuffer;
use crate::lower::purity::is_pure;

/// How many counts of phases to try, for one that divides a loop exactly and so needs no guard.
const MAX_DIVISOR_TRIES: usize = 1024;

pub struct Phases<'a> {
    spills: &'a mut SpillBuffer,
    /// The most operations that a loop may run in one phase.
    budget: u64,
    /// The values that only their own phase can compute, and their reloads.
    phase_local: FxHashSet<ValueId>,
}

/// For each spilled value, its reload; for a vector load, one for each lane.
type Reloads = FxHashMap<ValueId, Vec<ValueId>>;

impl<'a> Phases<'a> {
    pub fn new(spills: &'a mut SpillBuffer, budget: u64) -> Self {
        Self { spills, budget, phase_local: FxHashSet::default() }
    }

    /// Appends the statements of `block` that belong to `phase`, a uniform `U32`. Gives the number of its phases.
    pub fn block(&mut self, code: &mut KernelBuilder, block: Block, phase: ValueId) -> u64 {
        let mut last_reads = FxHashMap::default();
        for (position, stmt) in block.iter().enumerate() {
            visit_reads(&code.kernel, stmt, &mut |value| _ = last_reads.insert(value, position));
        }
        let (mut current, mut pending, mut reloads) = (0, Block::new(), Reloads::default());
        for (position, mut stmt) in block.into_iter().enumerate() {
            if !self.is_long(&stmt) {
                substitute(&mut code.kernel, &mut stmt, &reloads);
                if self.is_rematerializable(&code.kernel, &stmt) { &mut code.block } else { &mut pending }.push(stmt);
                continue;
            }
            let is_live = |value: ValueId| last_reads.get(&value).is_some_and(|&last| last >= position);
            reloads.extend(self.run_once(code, std::mem::take(&mut pending), (phase, current), is_live));
            substitute(&mut code.kernel, &mut stmt, &reloads);

            // Before its first phase this wraps, and so is past its last.
            let own_phase = code.with(Binary::Sub, phase, current);
            let count = code.constant(0, Word::U32);
            let is_running = code.binary(Binary::Lt, own_phase, count);
            let phases = code.when(is_running, |code| self.long_statement(code, stmt, own_phase));
            code.patch(count, phases);
            current = current.saturating_add(phases - 1);
        }
        self.run_once(code, pending, (phase, current), |_| false);
        current.saturating_add(1)
    }

    fn is_long(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::For { .. } => stmt.operations() > self.budget,
            _ => stmt.inner_blocks().flatten().any(|inner| self.is_long(inner)),
        }
    }

    /// Whether it defines a value that any phase can compute.
    fn is_rematerializable(&mut self, kernel: &Kernel, stmt: &Stmt) -> bool {
        let Some(id) = defined_by(stmt) else { return false };
        let op = kernel.values[id].op;
        let may_repeat = op != Op::Bound && is_pure(op, &kernel.memories);
        let is_rematerializable = may_repeat && op.operands().all(|operand| !self.phase_local.contains(&operand));
        self.phase_local.extend((!is_rematerializable).then_some(id));
        is_rematerializable
    }

    /// Runs `statements` where `phase` is `number`, and spills those of their values that are live afterwards.
    fn run_once(
        &mut self,
        code: &mut KernelBuilder,
        statements: Block,
        (phase, number): (ValueId, u64),
        is_live: impl Fn(ValueId) -> bool,
    ) -> Reloads {
        if statements.is_empty() {
            return Reloads::default();
        }
        let live: Vec<ValueId> = statements.iter().filter_map(defined_by).filter(|&value| is_live(value)).collect();
        let is_now = code.with(Binary::Eq, phase, number);
        let words: Vec<Vec<u64>> = code.when(is_now, |code| {
            code.block.extend(statements);
            live.iter().map(|&value| self.spill(code, value)).collect()
        });
        let mut reloads = Reloads::default();
        for (value, words) in live.into_iter().zip(words) {
            let ty = code.kernel.values[value].ty;
            let scalars: Vec<ValueId> = match words[..] {
                [low, high] if ty == Word::F64 => {
                    let [low, high] = [low, high].map(|word| self.spills.restore(code, word, Word::U32));
                    vec![code.value(Op::Binary(Binary::JoinWords, low, high), ty)]
                }
                _ => words.into_iter().map(|word| self.spills.restore(code, word, ty)).collect(),
            };
            self.phase_local.extend(&scalars);
            reloads.insert(value, scalars);
        }
        reloads
    }

    fn spill(&mut self, code: &mut KernelBuilder, value: ValueId) -> Vec<u64> {
        let (op, ty) = (code.kernel.values[value].op, code.kernel.values[value].ty);
        let scalars = match op {
            Op::LoadVector { .. } => (0..4).map(|lane| code.value(Op::Lane { vector: value, lane }, ty)).collect(),
            _ if ty == Word::F64 => {
                [Unary::LowWord, Unary::HighWord].map(|op| code.value(Op::Unary(op, value), Word::U32)).into()
            }
            _ => vec![value],
        };
        scalars.into_iter().map(|scalar| self.spills.save(code, scalar)).collect()
    }

    fn long_statement(&mut self, code: &mut KernelBuilder, stmt: Stmt, phase: ValueId) -> u64 {
        let operations = stmt.operations();
        match stmt {
            Stmt::For { index, count, body } if operations / u64::from(count) <= self.budget / 2 => {
                let iterations = self.budget / (operations / u64::from(count));
                strip_mine(code, (index, count.into()), body, phase, iterations)
            }
            Stmt::For { index, count, mut body } => {
                body.retain(|stmt| !stmt.is_break());
                let per_iteration = code.constant(0, Word::U32);
                let iteration = code.binary(Binary::Div, phase, per_iteration);
                define_index(code, (index, count.into()), iteration);
                let inner_phase = code.binary(Binary::Rem, phase, per_iteration);
                let phases = self.block(code, body, inner_phase);
                code.patch(per_iteration, phases);
                phases.saturating_mul(count.into())
            }
            Stmt::If { condition, then, otherwise } => {
                let [(then, first), (otherwise, second)] =
                    [then, otherwise].map(|arm| code.nested(|code| self.block(code, arm, phase)));
                code.block.push(Stmt::If { condition, then, otherwise });
                first.max(second)
            }
            _ => unreachable!("only loops and branches hold loops"),
        }
    }
}

/// Gives each phase up to `max_iterations` of a loop's `count`, and gives the number of phases.
fn strip_mine(
    code: &mut KernelBuilder,
    (index, count): (ValueId, u64),
    body: Block,
    phase: ValueId,
    max_iterations: u64,
) -> u64 {
    let fewest = count.div_ceil(max_iterations);
    let exact = (fewest..2 * fewest).take(MAX_DIVISOR_TRIES).find(|&phases| count.is_multiple_of(phases));
    let iterations = count.div_ceil(exact.unwrap_or(fewest));
    let phases = count.div_ceil(iterations);
    let phase = code.with(Binary::Min, phase, phases - 1);
    let first = code.with(Binary::Mul, phase, iterations);
    let has_break = body.iter().any(Stmt::is_break);
    code.repeat(iterations as u32, |code, offset| {
        let offset = code.bitcast(offset, Word::U32);
        let iteration = code.binary(Binary::Add, first, offset);
        let run_iteration = |code: &mut KernelBuilder| {
            define_index(code, (index, count), iteration);
            code.block.extend(body);
        };
        if phases * iterations == count {
            return run_iteration(code);
        }
        let in_range = code.with(Binary::Lt, iteration, count);
        if has_break {
            let is_past = code.value(Op::Unary(Unary::Not, in_range), Word::Bool);
            code.block.push(Stmt::Break(is_past));
            return run_iteration(code);
        }
        code.when(in_range, run_iteration);
    });
    phases
}

/// Makes a loop's `index` an ordinary value. The clamp lets the verifier see its range.
fn define_index(code: &mut KernelBuilder, (index, count): (ValueId, u64), iteration: ValueId) {
    let iteration = code.with(Binary::Min, iteration, count - 1);
    code.kernel.values[index].op = Op::Unary(Unary::Bitcast, iteration);
    code.block.push(Stmt::Let(index));
}

/// The value that it makes visible to the rest of its block.
fn defined_by(stmt: &Stmt) -> Option<ValueId> {
    match *stmt {
        Stmt::Let(value) => Some(value),
        Stmt::Atomic { old, .. } => old,
        _ => None,
    }
}

fn visit_reads(kernel: &Kernel, stmt: &Stmt, visit: &mut dyn FnMut(ValueId)) {
    if let Stmt::Let(id) = *stmt {
        kernel.values[id].op.operands().for_each(&mut *visit);
    }
    stmt.reads().for_each(&mut *visit);
    stmt.inner_blocks().flatten().for_each(|inner| visit_reads(kernel, inner, visit));
}

fn substitute(kernel: &mut Kernel, stmt: &mut Stmt, reloads: &Reloads) {
    if reloads.is_empty() {
        return;
    }
    let replace = |value: &mut ValueId| *value = reloads.get(value).map_or(*value, |scalars| scalars[0]);
    if let Stmt::Let(id) = *stmt {
        let op = &mut kernel.values[id].op;
        match *op {
            Op::Lane { vector, lane } if reloads.contains_key(&vector) => {
                *op = Op::Unary(Unary::Bitcast, reloads[&vector][usize::from(lane)]);
            }
            _ => op.operands_mut().for_each(replace),
        }
    }
    stmt.reads_mut().for_each(replace);
    stmt.inner_blocks_mut().flatten().for_each(|inner| substitute(kernel, inner, reloads));
}
