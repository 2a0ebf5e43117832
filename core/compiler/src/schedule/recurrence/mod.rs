//! Recurrences: sweeps that read a few steps back along one dimension, and the algebra that lets them run in parallel.
//!
//! A step of a recurrence is a function from one state to the next. If all such functions have one form, which their
//! compositions keep, then runs of steps can be composed side by side. [`form`] finds that form, however the update is
//! spelled, and [`overflow`] proves that it holds of integers that wrap.

mod form;
mod overflow;

use rustc_hash::FxHashSet;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::rewrite::call_components;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, FuncId, Scalar, Type};

use super::Schedule;
use super::sweep::{Place, SelfRead, Sweep};

/// The most steps back that a recurrence may read, since a thread keeps them all in registers.
const MAX_ORDER: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Direction {
    pub dimension: usize,
    pub is_backward: bool,
}

/// A component of the Func, so many steps before the point that is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lag {
    pub component: usize,
    pub steps: usize,
}

/// One stage, as a function of the values at and just before each point.
#[derive(Clone, Debug)]
pub(crate) struct ScanStage {
    pub stage: usize,
    /// By dimension.
    pub places: Vec<Place>,
    /// By component. Where the stage's `if` fails they are the old values.
    pub values: Vec<ExprId>,
    /// Its reads of its own Func. One of no steps is of the old value.
    pub reads: Vec<(ExprId, Lag)>,
    /// The largest parts of `values` that read other Funcs and not this one.
    pub inputs: Vec<ExprId>,
    /// `None` if each point stands alone.
    pub direction: Option<Direction>,
    /// Each after those whose states it reads.
    pub recurrences: Vec<Recurrence>,
}

/// Components that depend on each other's earlier values.
#[derive(Clone, Debug)]
pub(crate) struct Recurrence {
    pub state: Vec<Lag>,
    /// The positions of the stage's other recurrences whose states it needs.
    pub needs: Vec<usize>,
    /// `None` if its steps can only run in order.
    pub algebra: Option<Algebra>,
}

/// The form of a step: it multiplies the state by a matrix, and then applies each link in turn.
///
/// A link distributes over those after it, as `+` does over `max`, so two steps compose into one of the same form. The
/// expressions don't depend on the state. Only a linear recurrence has a state of more than one number.
#[derive(Clone, Debug)]
pub(crate) struct Algebra {
    /// It holds every composition, so it may be wider than the Func's.
    pub ty: Type,
    /// The numbers in the state.
    pub size: usize,
    pub reset: Option<Reset>,
    /// By rows. Empty for the identity.
    pub matrix: Vec<ExprId>,
    pub links: Vec<Link>,
    /// Its minimum or maximum gives NaN if either operand is one, as a `select` on a comparison does for its state.
    pub keeps_nan: bool,
    /// Every step has the same matrix, so threads needn't exchange it.
    pub has_constant_matrix: bool,
    /// The matrix is one float from 0 to 1, so no product of them overflows.
    pub decays: bool,
}

/// Unless `keeps` holds, a step forgets the state and gives `value`, as at the start of a segment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reset {
    pub keeps: ExprId,
    pub value: ExprId,
}

#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub op: BinaryOp,
    /// One for each number in the state.
    pub operands: Vec<ExprId>,
    /// An operand that leaves the state as it is.
    pub neutral: Scalar,
}

impl Recurrence {
    pub fn components(&self) -> impl Iterator<Item = usize> {
        self.state.iter().filter(|lag| lag.steps == 1).map(|lag| lag.component)
    }
}

impl Algebra {
    /// A product of many floats may overflow where the recurrence doesn't, so its exponent is kept apart.
    pub fn has_exponent(&self) -> bool {
        self.ty.is_float() && !self.matrix.is_empty() && !self.decays
    }

    /// The types of the numbers that describe a run of steps: whether it keeps the state, its matrix and that matrix's
    /// exponent, and its links' operands.
    pub fn transition_types(&self) -> Vec<Type> {
        let mut types = Vec::from_iter(self.reset.map(|_| Type::Bool));
        types.extend(self.matrix.iter().map(|_| self.ty));
        types.extend(self.has_exponent().then_some(Type::I32));
        types.extend(std::iter::repeat_n(self.ty, self.size * self.links.len()));
        types
    }

    pub fn transition_words(&self) -> i64 {
        self.transition_types().iter().map(|ty| ty.words() as i64).sum()
    }

    pub fn state_words(&self) -> i64 {
        (self.size * self.ty.words()) as i64
    }

    /// Whether steps may be composed in any order.
    pub fn commutes(&self) -> bool {
        self.reset.is_none() && self.matrix.is_empty() && self.links.len() == 1
    }

    /// Whether it is a sum, in segments or not, that needs compensating. One of `f64`s doesn't.
    pub fn is_float_sum(&self) -> bool {
        self.ty.computes_in_f32()
            && self.matrix.is_empty()
            && matches!(self.links[..], [Link { op: BinaryOp::Add, .. }])
    }
}

impl Schedule {
    /// The stages of `func` that have any steps, if each is a recurrence or changes every point alone.
    pub(crate) fn scan_stages(&mut self, func: FuncId) -> Result<Vec<ScanStage>, Diagnostic> {
        let mut stages = Vec::from_iter(0..self.func(func).stages.len());
        stages.retain(|&stage| self.steps(&self.func(func).stages[stage].loops) > 0);
        let analyse = |stage: usize| {
            self.scan_stage(func, stage).ok_or_else(|| {
                let (name, span) = (self.stage_name(func, stage), self.func(func).stages[stage].span);
                Diagnostic::schedule(span, format!("`{name}` is not a scan")).hint(format!(
                    "a scan writes each point once, and reads its Func only there and up to {MAX_ORDER} steps back \
                     along one dimension"
                ))
            })
        };
        stages.into_iter().map(analyse).collect()
    }

    pub(crate) fn scan_stage(&mut self, func: FuncId, stage: usize) -> Option<ScanStage> {
        let sweep = self.sweep(func, stage).filter(Sweep::reads_only_behind)?;
        let lag = |read: &SelfRead| {
            let steps = read.displacement.iter().sum::<i64>().unsigned_abs() as usize;
            (steps <= MAX_ORDER).then_some((read.expr, Lag { component: read.component, steps }))
        };
        let (direction, mut reads) =
            (directions(&sweep).next(), sweep.reads.iter().map(lag).collect::<Option<Vec<_>>>()?);
        directions(&sweep).all(|own| Some(own) == direction).then_some(())?;
        let update = self.func(func).stages[stage].clone();
        let mut values = update.values;
        if let Some(condition) = update.condition {
            let old = call_components(&mut self.pipeline, func, &update.args, update.span);
            for (component, (value, otherwise)) in values.iter_mut().zip(old).enumerate() {
                let (exprs, then) = (&mut self.pipeline.exprs, *value);
                *value = exprs.push(ExprKind::Select { condition, then, otherwise }, exprs[then].ty, update.span);
                reads.push((otherwise, Lag { component, steps: 0 }));
            }
        }
        let inputs = inputs(&self.pipeline.exprs, &values, &reads);
        let recurrences = recurrences(&self.pipeline.exprs, &values, &reads);
        let mut found = ScanStage { stage, places: sweep.places, values, reads, inputs, direction, recurrences };
        for position in 0..found.recurrences.len() {
            found.recurrences[position].algebra = self.algebra(func, &found, &found.recurrences[position].state);
        }
        Some(found)
    }
}

/// The directions in which a sweep reads, each as often as it does.
fn directions(sweep: &Sweep) -> impl Iterator<Item = Direction> {
    let distances = sweep.reads.iter().flat_map(|read| read.displacement.iter().enumerate());
    distances.filter(|it| *it.1 != 0).map(|(dimension, &distance)| Direction { dimension, is_backward: distance > 0 })
}

/// The expressions under `roots` that are, or depend on, one that `is_source` accepts.
fn dependents(exprs: &Exprs, roots: &[ExprId], is_source: impl Fn(ExprId) -> bool) -> FxHashSet<ExprId> {
    let mut found = FxHashSet::default();
    for expr in exprs.reachable(roots.iter().copied()) {
        if is_source(expr) || exprs.operands(expr).iter().any(|operand| found.contains(operand)) {
            found.insert(expr);
        }
    }
    found
}

fn inputs(exprs: &Exprs, values: &[ExprId], reads: &[(ExprId, Lag)]) -> Vec<ExprId> {
    let is_read = |expr: ExprId| reads.iter().any(|read| read.0 == expr);
    let reads_self = dependents(exprs, values, is_read);
    let reads_any = dependents(exprs, values, |expr| matches!(exprs[expr].kind, ExprKind::Call { .. }));
    let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), values.to_vec());
    while let Some(expr) = pending.pop() {
        if !reads_any.contains(&expr) || !seen.insert(exprs[expr].class) {
            continue;
        }
        if !reads_self.contains(&expr) {
            found.push(expr);
        } else if !is_read(expr) {
            pending.extend(exprs.operands(expr));
        }
    }
    found
}

/// The strongly connected components of "reads an earlier value of", in dependency order.
fn recurrences(exprs: &Exprs, values: &[ExprId], reads: &[(ExprId, Lag)]) -> Vec<Recurrence> {
    let earlier = || reads.iter().filter(|(_, lag)| lag.steps > 0);
    let read_by = |&value: &ExprId| {
        let under = exprs.reachable([value]);
        earlier().filter(|read| under.binary_search(&read.0).is_ok()).map(|read| read.1.component).collect()
    };
    let mut reaches: Vec<FxHashSet<usize>> = values.iter().map(read_by).collect();
    for through in 0..values.len() {
        reaches[through].insert(through);
        let beyond = reaches[through].clone();
        reaches.iter_mut().filter(|own| own.contains(&through)).for_each(|own| own.extend(&beyond));
    }
    let order = |component| earlier().filter(|read| read.1.component == component).map(|read| read.1.steps).max();
    let mut components: Vec<usize> = (0..values.len()).filter(|&component| order(component).is_some()).collect();
    tintype_ir::sort::by_key(&mut components, |&component| reaches[component].len());

    let mut found: Vec<Recurrence> = Vec::new();
    for component in components {
        let lags = (1..=order(component).unwrap_or(0)).map(|steps| Lag { component, steps });
        let first = |recurrence: &Recurrence| recurrence.state[0].component;
        match found.iter_mut().find(|other| reaches[first(other)] == reaches[component]) {
            Some(other) => other.state.extend(lags),
            None => {
                let needs = (0..found.len()).filter(|&other| reaches[component].contains(&first(&found[other])));
                found.push(Recurrence { state: lags.collect(), needs: needs.collect(), algebra: None });
            }
        }
    }
    found
}
