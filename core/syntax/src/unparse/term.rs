//! Untyped expressions, as a DAG that may be exponentially smaller than the tree that it stands for.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tintype_ir::array::Array;
use tintype_ir::literal::string_literal;
use tintype_ir::{Scalar, Type};

use super::Operator;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable {
    pub name: Arc<str>,
    /// Tells apart variables of one name, so that an inner one doesn't capture an outer.
    pub serial: usize,
}

pub enum TermKind {
    /// A name or a literal, written as it stands.
    Atom(String),
    Variable(Variable),
    Prefix(char),
    Infix(Operator),
    Range {
        inclusive: bool,
    },
    /// Of the Func with this name.
    Call(String),
    Builtin(&'static str),
    Tuple,
    Component(usize),
    /// Its operands are this many leading arguments, a range for each variable, the value, and perhaps a condition.
    Reduction(&'static str, usize, Vec<Variable>),
    /// Its operands are an array or a tuple, and an index.
    Element,
    /// A block with a `for` in it.
    Loop(LoopShape),
}

/// A loop's operands are its range, each state's first value, each exit's condition and values, and the next values.
/// Each but the range is followed by the index, value and condition of each store into it.
pub struct LoopShape {
    /// The counter, then the states.
    pub bound: Vec<Variable>,
    pub exits: usize,
    /// For each operand that may have them, the number of its stores.
    pub stores: Vec<usize>,
    /// How many of the last operands a step evaluates.
    pub body: usize,
    /// The states that the block gives.
    pub results: Vec<usize>,
}

impl TermKind {
    /// The name of the reduction that makes a local array.
    pub const ARRAY: &str = "[]";
}

/// `for variable in range, ... if condition`.
#[derive(Clone, Default)]
pub struct Domain {
    pub loops: Vec<(Variable, Term)>,
    pub condition: Option<Term>,
}

/// An expression, which is cheap to clone. Dropping one recurses, so its maker must bound its [`depth`](Self::depth).
#[derive(Clone)]
pub struct Term(Arc<Node>);

struct Node {
    kind: TermKind,
    operands: Vec<Term>,
    /// The variables that it reads and doesn't bind itself, sorted.
    free_variables: Vec<Variable>,
    depth: usize,
}

impl Term {
    /// There must be as many operands as `kind` takes.
    pub fn new(kind: TermKind, operands: Vec<Term>) -> Self {
        let mut free_variables: Vec<Variable> = operands.iter().flat_map(Term::free_variables).cloned().collect();
        match &kind {
            TermKind::Variable(variable) => free_variables.push(variable.clone()),
            TermKind::Reduction(_, _, bound) | TermKind::Loop(LoopShape { bound, .. }) => {
                free_variables.retain(|variable| !bound.contains(variable))
            }
            _ => {}
        }
        free_variables.sort();
        free_variables.dedup();
        let depth = operands.iter().map(|operand| operand.depth() + 1).max().unwrap_or(0);
        Self(Arc::new(Node { kind, operands, free_variables, depth }))
    }

    pub fn atom(text: impl ToString) -> Self {
        Self::new(TermKind::Atom(text.to_string()), vec![])
    }

    pub fn string(text: &str) -> Self {
        Self::atom(string_literal(text))
    }

    /// An untyped constant. Infinity and NaN are written as quotients, since a pipeline may shadow their names.
    pub fn float(value: f64) -> Self {
        match value {
            _ if value.is_finite() => Self::atom(format_args!("{value:?}")),
            _ if value.is_nan() => Self::atom("(0.0 / 0.0)"),
            _ => Self::atom(format_args!("({:?} / 0.0)", value.signum())),
        }
    }

    /// An untyped constant that is `value` once it has its type.
    pub fn constant(value: Scalar) -> Self {
        if value.ty.is_float() { Self::float(shortest(value)) } else { Self::atom(value) }
    }

    /// Nested tuples, with the first dimension innermost.
    pub fn array(array: &Array) -> Self {
        let mut level: Vec<Term> = (0..array.len()).map(|at| Self::constant(array.get(at))).collect();
        for &extent in array.extents() {
            level = level.chunks(extent.max(1)).map(|row| Self::new(TermKind::Tuple, row.to_vec())).collect();
        }
        level.pop().unwrap_or_else(|| Self::new(TermKind::Tuple, vec![]))
    }

    /// `name(leading, value for ...)`.
    pub fn reduction(name: &'static str, leading: Option<Term>, value: Term, domain: Domain) -> Self {
        let (variables, ranges): (_, Vec<Term>) = domain.loops.into_iter().unzip();
        let kind = TermKind::Reduction(name, usize::from(leading.is_some()), variables);
        Self::new(kind, leading.into_iter().chain(ranges).chain([value]).chain(domain.condition).collect())
    }

    pub fn kind(&self) -> &TermKind {
        &self.0.kind
    }

    pub fn operands(&self) -> &[Term] {
        &self.0.operands
    }

    /// The longest path to a leaf.
    pub fn depth(&self) -> usize {
        self.0.depth
    }

    pub(super) fn free_variables(&self) -> &[Variable] {
        &self.0.free_variables
    }

    /// Pointer identity: equal for a term and its clones only.
    pub(super) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Every term under `roots`, once each, in the order in which they would first be written out in full.
    pub fn reachable<'t>(roots: impl IntoIterator<Item = &'t Term>) -> Vec<&'t Term> {
        let mut pending: Vec<&Term> = roots.into_iter().collect();
        pending.reverse();
        let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
        while let Some(term) = pending.pop() {
            if seen.insert(term.identity()) {
                found.push(term);
                pending.extend(term.operands().iter().rev());
            }
        }
        found
    }
}

/// The number with the fewest digits that rounds to the float `value`: 0.1, not 0.10000000149011612.
pub(crate) fn shortest(value: Scalar) -> f64 {
    let short = value.to_string().parse().ok();
    // The lexer reads it as `f64` and then rounds to `f32`. For a few numbers that double rounding gives another value.
    short.filter(|&short| Scalar::from_f64(Type::F32, short).bits == value.bits).unwrap_or(value.to_f64())
}
