//! Radix selection: finds the key's digits from the top, each by counting the keys below its candidates.
//!
//! The counts are plain sums, so they need no atomics. A window takes its digits in a sequential loop, which keeps the
//! code small. A long selection has a reduction for each digit, and those get the parallel schedule of any other.

use super::Emitter;
use super::keys::key_type;
use crate::{BinaryOp, ExprId, ExprKind, ForLoop, Loop, Reduction, ReductionKind, State, Type, Var};

/// A pass then has 15 counts, which take about as long as reading the terms from memory.
const PASS_BITS: u32 = 4;
/// A window's terms are in the cache, so more passes with fewer counts take less time.
const LOOP_BITS: u32 = 2;
/// A selection of up to this many terms is left to one thread, however few results there are.
const MAX_SERIAL_STEPS: u64 = 512;
/// So is a longer one, if it has this many results for each of its terms.
const MIN_POINTS_PER_STEP: u64 = 16;
/// Up to this many terms in all stay in the cache, so each count reads them anew, in a tenth of the code.
const MAX_REREAD_TERMS: u64 = 1 << 22;

impl Emitter<'_> {
    /// The selected key. `ty` is the type of the values that the keys stand for, and `points` the number of results.
    pub(super) fn select_by_radix(&mut self, reduction: &Reduction, ty: Type, steps: u64, points: u64) -> ExprId {
        let count_type = if steps <= i32::MAX as u64 { Type::I32 } else { Type::I64 };
        let count = match reduction.filter {
            Some(_) => self.count(reduction, &[None], count_type)[0],
            None => self.number(count_type, steps.into()),
        };
        let (rank, mut found) = (self.rank(reduction, count), self.number(key_type(ty), 0));
        if steps <= MAX_SERIAL_STEPS.max(points / MIN_POINTS_PER_STEP) {
            return self.add_digits_in_a_loop(reduction, rank, found, ty.bits() / LOOP_BITS);
        }
        for pass in (0..ty.bits() / PASS_BITS).rev() {
            let unit = self.number(key_type(ty), 1 << (pass * PASS_BITS));
            let digit = match steps.saturating_mul(points) <= MAX_REREAD_TERMS {
                true => self.digit_by_separate_counts(reduction, rank, found, unit),
                false => self.digit(reduction, rank, found, unit, PASS_BITS),
            };
            found = self.with_digit(found, digit, unit);
        }
        found
    }

    fn add_digits_in_a_loop(&mut self, reduction: &Reduction, rank: ExprId, first: ExprId, digits: u32) -> ExprId {
        let (ty, span) = (self.exprs[first].ty, self.span);
        let [(digit, position), (state, found)] = [("digit", Type::I32), ("key", ty)].map(|(name, ty)| {
            let var = self.vars.push(Var { name: name.into(), span });
            (var, self.exprs.push(ExprKind::Local(var), ty, span))
        });
        let (one, shift) = (self.number(ty, 1), self.op_with(BinaryOp::Mul, position, LOOP_BITS.into()));
        let unit = self.op(BinaryOp::Shl, one, shift);
        let next = self.digit(reduction, rank, found, unit, LOOP_BITS);
        let next = self.with_digit(found, next, unit);
        let [start, end] = [0, digits].map(|end| self.number(Type::I32, end.into()));
        let id = self.exprs.loops.push(Loop {
            counter: ForLoop { var: digit, start, end, reversed: true },
            states: vec![State { var: state, first: Some(first), next, length: None }],
            exits: vec![],
            span,
        });
        self.exprs.push(ExprKind::Loop { id, component: 0 }, ty, span)
    }

    /// `found + digit * unit`, where `digit` is an `i32`.
    fn with_digit(&mut self, found: ExprId, digit: ExprId, unit: ExprId) -> ExprId {
        let digit = self.exprs.cast(digit, self.exprs[found].ty);
        let offset = self.op(BinaryOp::Mul, digit, unit);
        self.op(BinaryOp::Or, found, offset)
    }

    /// The greatest digit of `bits` bits [with which](Self::with_digit) `found` has at most `rank` keys below it.
    fn digit(&mut self, reduction: &Reduction, rank: ExprId, found: ExprId, unit: ExprId, bits: u32) -> ExprId {
        let candidate = |digit: i128| {
            let digit = self.number(Type::I32, digit);
            Some(self.with_digit(found, digit, unit))
        };
        let candidates: Vec<Option<ExprId>> = (1..1 << bits).map(candidate).collect();
        let mut digit = self.number(Type::I32, 0);
        for below in self.count(reduction, &candidates, self.exprs[rank].ty) {
            let is_reached = self.is_reached(below, rank);
            digit = self.op(BinaryOp::Add, digit, is_reached);
        }
        digit
    }

    /// Like [`Self::digit`], as a sum over the candidates with one count inside it.
    fn digit_by_separate_counts(&mut self, reduction: &Reduction, rank: ExprId, found: ExprId, unit: ExprId) -> ExprId {
        let (var, span) = (self.vars.push(Var { name: "digit".into(), span: self.span }), self.span);
        let digit = self.exprs.var(var, span);
        let candidate = self.with_digit(found, digit, unit);
        let below = self.count(reduction, &[Some(candidate)], self.exprs[rank].ty)[0];
        let [start, end] = [1, 1 << PASS_BITS].map(|end| self.number(Type::I32, end));
        let (loops, values) = (vec![ForLoop { var, start, end, reversed: false }], vec![self.is_reached(below, rank)]);
        let sum = Reduction { kind: ReductionKind::Sum, loops, filter: None, values, span };
        let reduction = self.exprs.reductions.push(sum);
        self.exprs.push(ExprKind::Reduce { reduction, component: 0 }, Type::I32, span)
    }

    /// 1 if the selected key is at least a candidate that has this many keys `below` it, and otherwise 0.
    fn is_reached(&mut self, below: ExprId, rank: ExprId) -> ExprId {
        let holds = self.op(BinaryOp::Le, below, rank);
        self.exprs.cast(holds, Type::I32)
    }

    /// In one reduction: for each limit the number of keys below it, and for `None` the number of all.
    fn count(&mut self, reduction: &Reduction, limits: &[Option<ExprId>], ty: Type) -> Vec<ExprId> {
        // Later passes know a reduction by its variables, so each needs its own.
        let fresh = |each: &ForLoop| ForLoop { var: self.vars.push(self.vars[each.var].clone()), ..*each };
        let loops: Vec<ForLoop> = reduction.loops.iter().map(fresh).collect();
        let pairs = reduction.loops.iter().zip(&loops);
        let renaming = pairs.map(|(old, new)| (old.var, self.exprs.var(new.var, self.span))).collect();
        let (key, filter) = self.term_at(reduction, &renaming);
        let term = |limit: &Option<ExprId>| {
            let Some(limit) = *limit else { return self.number(ty, 1) };
            let is_below = self.op(BinaryOp::Lt, key, limit);
            self.exprs.cast(is_below, ty)
        };
        let (values, span) = (limits.iter().map(term).collect(), self.span);
        let reduction = self.exprs.reductions.push(Reduction { kind: ReductionKind::Sum, loops, filter, values, span });
        let component = |component| self.exprs.push(ExprKind::Reduce { reduction, component }, ty, span);
        let counts: Vec<ExprId> = (0..limits.len()).map(component).collect();
        self.added.extend(self.exprs.free_local(counts[0]).is_none().then_some(reduction));
        counts
    }
}
