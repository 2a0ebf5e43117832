//! Conditions on a fold's steps: those under which a pass has nothing to do, such as the causal mask of attention, and
//! those that only end a loop early.

use rustc_hash::FxHashMap;
use tintype_ir::{BinaryOp, ExprKind, Type, UnaryOp};

use super::{Axes, FoldId, Level, Pass, Step, Sweep, Term, TermId, Trace};

/// Where `condition` is `outcome`, each fold of a pass leaves the step out, or takes a value that depends only on the row.
#[derive(Clone, Debug)]
pub struct Mask {
    pub condition: TermId,
    pub outcome: bool,
    /// A test that this is so throughout a rectangle of rows and steps.
    pub test: CornerTest,
    /// The folds that still take a value, with that value. A product's is its left operand.
    pub remaining: Vec<(FoldId, TermId)>,
}

#[derive(Clone, Debug)]
pub enum CornerTest {
    /// A comparison that is linear in the row and the step has this outcome at the four corners.
    Comparison(TermId, bool),
    /// A linear term is negative at all four corners or at none, so that its `abs` is linear too.
    KeepsSign(TermId),
    All(Vec<CornerTest>),
    Any(Vec<CornerTest>),
}

impl Trace {
    /// `rows` is the one dimension of the tile's rows.
    pub fn mask(&self, pass: &Pass, rows: Axes, columns: Axes) -> Option<Mask> {
        let products = pass.products.iter().map(|product| (product.fold, product.left.value));
        let row_folds = pass.row_folds.iter().filter_map(|&id| match self.folds[id].step {
            Step::Value(value) => Some((id, value)),
            Step::Product(_) => None,
        });
        let folds: Vec<(FoldId, TermId)> = products.chain(row_folds).collect();
        let &(first, value) = folds.first().filter(|_| pass.sweep.loops.len() == 1)?;
        let selects = self.reachable([value]).into_iter().filter_map(|term| match self.terms[term].kind {
            ExprKind::Select { .. } => self.terms[term].operands.first().copied(),
            _ => None,
        });
        let candidates = self.folds[first].filters.iter().copied().chain(selects).take(8);
        candidates.flat_map(|condition| [(condition, false), (condition, true)]).find_map(|(condition, outcome)| {
            let is_left_out = |fold: FoldId| !outcome && self.folds[fold].filters.contains(&condition);
            let remaining: Vec<_> = folds.iter().copied().filter(|&(fold, _)| !is_left_out(fold)).collect();
            let mut known = FxHashMap::default();
            let is_steady = |&(fold, value): &(FoldId, TermId)| {
                let fold = &self.folds[fold];
                fold.filters.is_empty()
                    && fold.op != BinaryOp::Mul
                    && !self.varies(value, (condition, outcome), &mut known)
            };
            if self.terms[condition].axes.meets(columns) || !remaining.iter().all(is_steady) {
                return None;
            }
            let test = self.corner_test(condition, outcome, rows | Axes::loops(Level::Outer), 4)?;
            Some(Mask { condition, outcome, test, remaining })
        })
    }

    /// Whether `condition` holds for the first steps of a vector along the sweep, and for none after them.
    pub fn is_upper_bound(&self, condition: TermId, sweep: &Sweep) -> bool {
        let Term { kind: ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, ..), operands, .. } = &self.terms[condition]
        else {
            return false;
        };
        let [low, high] = [0, 1].map(|side| operands.get(side).map(|&operand| &self.terms[operand]));
        let ascends = sweep.has_whole_vectors() && sweep.loops[sweep.order[0].0].1 > 0;
        ascends
            && low.is_some_and(|low| low.is_axis && low.axes == sweep.innermost())
            && high.is_some_and(|high| !high.axes.meets(sweep.innermost()))
    }

    /// Whether `term` changes from step to step, given the outcome of a condition.
    fn varies(&self, id: TermId, given: (TermId, bool), known: &mut FxHashMap<TermId, bool>) -> bool {
        let term = &self.terms[id];
        if !term.axes.meets(Axes::loops(Level::Outer)) {
            return false;
        }
        if let Some(&varies) = known.get(&id) {
            return varies;
        }
        let varies = match (&term.kind, &term.operands[..]) {
            (_, []) => true,
            (ExprKind::Select { .. }, &[condition, then, otherwise]) if condition == given.0 => {
                self.varies(if given.1 { then } else { otherwise }, given, known)
            }
            (_, operands) => operands.iter().any(|&operand| self.varies(operand, given, known)),
        };
        *known.entry(id).or_insert(varies)
    }

    fn corner_test(&self, condition: TermId, outcome: bool, moving: Axes, depth: u32) -> Option<CornerTest> {
        let (term, depth) = (&self.terms[condition], depth.checked_sub(1)?);
        let of = |&part: &TermId| self.corner_test(part, outcome, moving, depth);
        match (&term.kind, &term.operands[..]) {
            (ExprKind::Unary(UnaryOp::Not, _), &[inner]) => self.corner_test(inner, !outcome, moving, depth),
            (ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), ..), parts @ [_, _]) => {
                match (*op == BinaryOp::And) == outcome {
                    true => parts.iter().map(of).collect::<Option<_>>().map(CornerTest::All),
                    false => Some(parts.iter().filter_map(of).collect::<Vec<_>>())
                        .filter(|tests| !tests.is_empty())
                        .map(CornerTest::Any),
                }
            }
            (ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, ..), sides @ &[left, _]) => {
                let mut tests = vec![CornerTest::Comparison(condition, outcome)];
                for id in self.reachable(sides.iter().copied()) {
                    let part = &self.terms[id];
                    match part.kind {
                        _ if !part.axes.meets(moving) || part.is_axis => {}
                        _ if part.ty != Type::I32 => return None,
                        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..) => {}
                        ExprKind::Unary(UnaryOp::Abs, _) => tests.push(CornerTest::KeepsSign(*part.operands.first()?)),
                        _ => return None,
                    }
                }
                (term.folds.is_empty() && self.terms[left].ty == Type::I32).then_some(CornerTest::All(tests))
            }
            _ => None,
        }
    }
}
