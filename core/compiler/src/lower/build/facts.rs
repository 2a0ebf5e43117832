//! What enclosing conditions say about indices, and which conditions would make a tile's clamps needless.

use super::range::meet;
use super::{Affine, Builder};
use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Op, ValueId, Word};

/// The share of threads that a condition must hold for before it is worth a version of its own.
const USUALLY: f64 = 0.7;
const UNLIMITED: Interval = Interval { lo: -(1 << 40), hi: 1 << 40 };

/// `form` lies in `range`. It has no constant, no common factor, and a positive first coefficient.
#[derive(Clone, Debug)]
pub struct Fact {
    pub form: Affine,
    pub range: Interval,
    /// How many blocks were open when it was learnt.
    pub(super) depth: usize,
}

/// Collects the comparisons that nearly always go one way.
pub struct Survey {
    /// Values from this one on are made inside the surveyed code.
    first_inner: ValueId,
    /// The outcome must be the same for all of a workgroup's threads.
    is_for_all: bool,
    usual: Vec<Fact>,
}

impl Fact {
    /// `difference <= 0`, which must have a term.
    pub(super) fn at_most_zero(difference: &Affine) -> Fact {
        let factor = difference.common_factor(0);
        let linear = difference.only(|_, _| true).divided(factor);
        let limit = (-difference.constant).div_euclid(factor);
        let (form, range) = match linear.terms[0].1 > 0 {
            true => (linear, Interval { hi: limit, ..UNLIMITED }),
            false => (linear.scaled(-1), Interval { lo: -limit, ..UNLIMITED }),
        };
        Fact { form, range, depth: 0 }
    }
}

impl Builder {
    /// Takes `condition` as true until the current block closes.
    pub(super) fn assume(&mut self, condition: ValueId) {
        match self.values[condition].op {
            Op::Binary(Binary::And, a, b) => [a, b].into_iter().for_each(|part| self.assume(part)),
            Op::Binary(Binary::Le, a, b) if self.ty(a) == Word::I32 && !self.known(condition).is_data => {
                let difference = self.difference(a, b);
                if !difference.terms.is_empty() {
                    self.facts.push(Fact { depth: self.blocks.len(), ..Fact::at_most_zero(&difference) });
                }
            }
            _ => {}
        }
    }

    /// Whether what the current block assumes is a contradiction.
    pub(super) fn is_unreachable(&self) -> bool {
        let is_false = |fact: &Fact| {
            let range = self.affine_range(&fact.form);
            range.hi < fact.range.lo || fact.range.hi < range.lo
        };
        self.facts.iter().any(is_false)
    }

    /// The condition under which `fact` holds.
    pub(super) fn test(&mut self, fact: &Fact) -> ValueId {
        let (value, range) = (self.materialise(fact.form.clone()), self.affine_range(&fact.form));
        let mut holds = self.boolean(fact.range.lo <= range.hi && range.lo <= fact.range.hi);
        if range.lo < fact.range.lo {
            let lo = self.int(fact.range.lo);
            let above = self.intern(Op::Binary(Binary::Le, lo, value), Word::Bool);
            holds = self.and(holds, above);
        }
        if fact.range.hi < range.hi {
            let hi = self.int(fact.range.hi);
            let below = self.intern(Op::Binary(Binary::Le, value, hi), Word::Bool);
            holds = self.and(holds, below);
        }
        holds
    }

    pub fn begin_survey(&mut self, is_for_all: bool) {
        self.survey =
            Some(Survey { first_inner: ValueId::from_index(self.values.len()), is_for_all, usual: Vec::new() });
    }

    pub fn suspend_survey(&mut self) -> Option<Survey> {
        self.survey.take()
    }

    pub fn resume_survey(&mut self, survey: Option<Survey>) {
        self.survey = survey;
    }

    /// The condition under which everything that is usual holds: the tile is in the interior.
    pub fn end_survey(&mut self) -> ValueId {
        let mut interior = self.boolean(true);
        for fact in self.survey.take().map_or(Vec::new(), |survey| survey.usual) {
            if self.share(&fact) >= USUALLY * USUALLY {
                let holds = self.test(&fact);
                interior = self.and(interior, holds);
            }
        }
        interior
    }

    /// Notes that the code depends on the sign of `difference`; `margin` is how far above 0 the other case starts.
    pub(super) fn observe(&mut self, difference: &Affine, margin: i64) {
        let Some(Survey { first_inner, is_for_all, .. }) = self.survey else { return };
        let difference = self.without_clamps(difference, first_inner, 4);
        let outer = difference
            .only(|atom, _| atom < first_inner && !self.known(atom).is_data && !(is_for_all && self.varies(atom)));
        let Some(inner) = self.exact_range(&difference.plus(&outer, -1)).filter(|_| !outer.terms.is_empty()) else {
            return;
        };
        let cases = [outer.clone().offset(inner.hi), outer.scaled(-1).offset(margin - inner.lo)];
        let usual = cases.iter().map(Fact::at_most_zero).find(|fact| self.share(fact) >= USUALLY);
        if let (Some(fact), Some(survey)) = (usual, &mut self.survey) {
            match survey.usual.iter_mut().find(|earlier| earlier.form == fact.form) {
                Some(earlier) => earlier.range = meet(earlier.range, fact.range),
                None => survey.usual.push(fact),
            }
        }
    }

    /// `form` as it is where no clamp takes effect.
    fn without_clamps(&self, form: &Affine, first_inner: ValueId, depth: u32) -> Affine {
        let mut result = Affine::constant(form.constant);
        for &(atom, by) in &form.terms {
            let usual = match self.values[atom].op {
                Op::Binary(Binary::Min | Binary::Max, value, limit)
                    if depth > 0 && atom >= first_inner && self.bits(limit).is_some() =>
                {
                    self.without_clamps(&self.form(value), first_inner, depth - 1)
                }
                _ => Affine::atom(atom),
            };
            result = result.plus(&usual, by);
        }
        result
    }

    fn share(&self, fact: &Fact) -> f64 {
        let Some(all) = self.exact_range(&fact.form) else { return 0.0 };
        (all.hi.min(fact.range.hi) - all.lo.max(fact.range.lo) + 1) as f64 / all.extent() as f64
    }
}
