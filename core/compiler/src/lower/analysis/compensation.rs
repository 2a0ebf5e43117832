//! Which updates are long float sums, and which form of compensated summation suits each as it is scheduled.
//!
//! A compensated sum is two floats: its value, and a residual that holds the rounding error. Its error then doesn't
//! grow with the number of terms. Compensating every addition takes eight operations, so where one thread adds to one
//! place, the residual takes a block of plain additions before it is folded into the value.

use tintype_ir::{Addend, BinaryOp, ExprId, ExprKind, FuncId, LoopKind, MAX_UNCOMPENSATED_ADDITIONS, Type};

use crate::schedule::mapping::root_extents;
use crate::schedule::nest::{Dependence, Domain, Privatization};
use crate::schedule::{PlacedSchedule, Placement};

/// A register tile of dot products has no registers to spare, so up to this length it adds plainly, as a BLAS does.
const MAX_PLAIN_PRODUCTS: i64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compensation {
    /// All of a thread's iterations add to one element, in blocks. The residual is stored beside it.
    Blocked,
    /// A prefix sum in one thread, in blocks. Both floats stay in registers.
    Running,
    /// Threads add to one element at once. Their rounding errors collect in a [fraction](Residual::is_fraction).
    Atomic,
    /// Anything else: every addition is compensated. The residuals are stored beside the values.
    EveryAddition,
}

/// A word beside each value of a component, which holds what rounding left out of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residual {
    pub component: usize,
    /// It is no float, but a fixed-point fraction of the value's last few bits, to which integer atomics add.
    pub is_fraction: bool,
}

/// One component of an update.
pub struct CompensatedSum {
    pub component: usize,
    pub method: Compensation,
    pub addends: Vec<Addend>,
}

pub fn find_compensated_sums(placed: &PlacedSchedule, func: FuncId, stage: usize) -> Vec<CompensatedSum> {
    let (schedule, pipeline) = (&placed.schedule, &placed.schedule.pipeline);
    let (exprs, update, nest) = (&pipeline.exprs, &pipeline.funcs[func].stages[stage], &schedule.of(func).nests[stage]);
    if nest.reduced_loop().is_some() {
        // Each thread compensates its own partial sum, in registers.
        return Vec::new();
    }
    let ordered = carried_loops(placed, func, stage);
    let mut terms =
        ordered.iter().fold(1i64, |terms, &index| terms.saturating_mul(schedule.range(&update.loops[index]).1));
    if nest.runs_atomically() && matches!(nest.privatization, Some(Privatization::Whole { .. })) {
        // Only the workgroups' totals reach the buffer.
        let extents = root_extents(schedule, placed.regions(func), func, stage);
        let blocks = nest.carried_loops().into_iter().filter(|&axis| nest.axes[axis].kind == LoopKind::GpuBlocks);
        terms = blocks.fold(1, |terms, axis| extents[axis.index()].saturating_mul(terms));
    }
    let is_loop_variant =
        |expr: ExprId| ordered.iter().any(|&index| exprs[expr].free_vars.contains(&update.loops[index].var));
    let is_product = |addend: &Addend| match exprs[addend.expr].kind {
        ExprKind::Binary(BinaryOp::Mul, a, b) => is_loop_variant(a) && is_loop_variant(b),
        _ => false,
    };
    let reads_own_element = |addend: &Addend| match &exprs[addend.expr].kind {
        ExprKind::Call { args, .. } => args.iter().zip(&update.args).all(|(&a, &b)| exprs[a].class == exprs[b].class),
        _ => false,
    };
    let is_nested = matches!(placed.placement(func), Placement::Nested { .. });
    let ordered_are_innermost = nest
        .loops
        .iter()
        .take(nest.carried_loops().len())
        .all(|&axis| nest.axes[axis].dependence == Dependence::Carried);

    let classify = |component: usize| {
        let mut addends = pipeline.addends(func, stage, component)?;
        let carried: Vec<&Addend> = addends.iter().filter(|addend| addend.is_carried).collect();
        let from_elsewhere: Vec<&Addend> = carried.iter().copied().filter(|it| !reads_own_element(it)).collect();
        let method = match (&carried[..], &from_elsewhere[..]) {
            _ if nest.runs_atomically() => Compensation::Atomic,
            ([only], []) if !only.is_subtracted && !update.args.iter().any(|&index| is_loop_variant(index)) => {
                let is_dot_product = addends.iter().all(|addend| addend.is_carried || is_product(addend));
                if is_nested && is_dot_product && terms <= MAX_PLAIN_PRODUCTS {
                    return None;
                }
                Compensation::Blocked
            }
            (_, [previous])
                if !previous.is_subtracted
                    && ordered_are_innermost
                    && ordered.len() == 1
                    && schedule.reads_last_step(func, stage, ordered[0], previous.expr) =>
            {
                let previous = previous.expr;
                addends.iter_mut().for_each(|addend| addend.is_carried = addend.expr == previous);
                Compensation::Running
            }
            _ => Compensation::EveryAddition,
        };
        Some(CompensatedSum { component, method, addends })
    };
    // A `gpu_scan` compensates what it carries from round to round.
    let types = if schedule.of(func).scanned_at().is_some() { &[] } else { &pipeline.funcs[func].types[..] };
    let is_long_float = |&component: &usize| types[component] == Type::F32 && terms > MAX_UNCOMPENSATED_ADDITIONS;
    (0..types.len()).filter(is_long_float).filter_map(classify).collect()
}

/// Whether float sums in privatized bins are compensated, if so many `threads` with so many `steps` may reach each bin.
pub fn compensates_private_bins(steps: i64, threads: i64, copies: i64) -> bool {
    steps.saturating_mul((threads - 1) / copies + 1) > MAX_UNCOMPENSATED_ADDITIONS
}

/// The positions of a stage's `for` loops that carry a dependence, innermost first.
pub fn carried_loops(placed: &PlacedSchedule, func: FuncId, stage: usize) -> Vec<usize> {
    let nest = &placed.schedule.of(func).nests[stage];
    let is_ordered = |&index: &usize| {
        nest.axis_of(Domain::For(index)).is_some_and(|axis| nest.axes[axis].dependence == Dependence::Carried)
    };
    (0..placed.schedule.func(func).stages[stage].loops.len()).filter(is_ordered).collect()
}
