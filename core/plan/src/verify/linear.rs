//! LinearForm forms over a kernel's values, and their bounds under linear constraints.
//!
//! It shares no code with lowering's algebra, whose results it checks. Overflow gives no bound.

use smallvec::SmallVec;
use tintype_ir::interval::Interval;

use crate::ValueId;

/// Fourier-Motzkin elimination can square the number of constraints at each step. Dropping some only loses precision.
const MAX_CONSTRAINTS: usize = 64;

/// Sorted by value, with no zero coefficient.
pub type Terms = SmallVec<[(ValueId, i64); 4]>;

/// A sum of scaled variables and a constant. As a constraint, it says that this sum is at most 0.
#[derive(Clone, Debug, Default)]
pub struct LinearForm {
    pub terms: Terms,
    pub constant: i64,
}

impl LinearForm {
    pub fn constant(constant: i64) -> Self {
        Self { terms: Terms::new(), constant }
    }

    pub fn variable(value: ValueId) -> Self {
        Self { terms: Terms::from_slice(&[(value, 1)]), constant: 0 }
    }

    /// `factor * self + other_factor * other`.
    pub fn combine(&self, factor: i64, other: &LinearForm, other_factor: i64) -> Option<LinearForm> {
        let mix = |own: i64, others: i64| own.checked_mul(factor)?.checked_add(others.checked_mul(other_factor)?);
        let (mut terms, mut left, mut right) = (Terms::new(), &self.terms[..], &other.terms[..]);
        while let Some(value) = left.first().into_iter().chain(right.first()).map(|term| term.0).min() {
            let take = |terms: &mut &[(ValueId, i64)]| match **terms {
                [(first, coefficient), ref rest @ ..] if first == value => {
                    *terms = rest;
                    coefficient
                }
                _ => 0,
            };
            match mix(take(&mut left), take(&mut right))? {
                0 => {}
                coefficient => terms.push((value, coefficient)),
            }
        }
        Some(LinearForm { terms, constant: mix(self.constant, other.constant)? })
    }

    /// `self - other + offset`.
    pub fn minus(&self, other: &LinearForm, offset: i64) -> Option<LinearForm> {
        let difference = self.combine(1, other, -1)?;
        Some(LinearForm { constant: difference.constant.checked_add(offset)?, ..difference })
    }

    pub fn scaled(&self, factor: i64) -> Option<LinearForm> {
        self.combine(factor, &LinearForm::default(), 0)
    }

    /// The same modulo 2^32, with every number inside `i32`.
    pub fn wrapped(mut self) -> LinearForm {
        self.terms.retain(|term| {
            term.1 = (term.1 as i32).into();
            term.1 != 0
        });
        LinearForm { constant: (self.constant as i32).into(), ..self }
    }

    pub fn variables(&self) -> impl Iterator<Item = ValueId> {
        self.terms.iter().map(|term| term.0)
    }

    fn coefficient(&self, value: ValueId) -> i64 {
        self.terms.iter().find(|term| term.0 == value).map_or(0, |term| term.1)
    }

    /// Its range when each variable takes all of its own.
    pub fn bounds(&self, range: &impl Fn(ValueId) -> Interval) -> Option<Interval> {
        self.terms.iter().try_fold(Interval::point(self.constant), |sum, &(value, coefficient)| {
            let Interval { lo, hi } = range(value);
            let (a, b) = (lo.checked_mul(coefficient)?, hi.checked_mul(coefficient)?);
            Some(Interval::new(sum.lo.checked_add(a.min(b))?, sum.hi.checked_add(a.max(b))?))
        })
    }

    /// The equivalent constraint on integers, divided by the GCD of its coefficients.
    fn tightened(mut self) -> Option<LinearForm> {
        let mut factor = 0;
        for term in &self.terms {
            factor = num_integer::gcd(factor, term.1.checked_abs()?);
        }
        if factor > 1 {
            self.terms.iter_mut().for_each(|term| term.1 /= factor);
            self.constant = -self.constant.checked_neg()?.div_euclid(factor);
        }
        Some(self)
    }

    /// An upper bound where all `constraints` hold, by Fourier-Motzkin elimination. It is `i64::MIN` if they can't.
    pub fn maximum(&self, constraints: &[LinearForm], range: &impl Fn(ValueId) -> Interval) -> Option<i64> {
        // Maximise a fresh variable that is at most `self`, by eliminating all the others.
        let goal = ValueId::from_index(u32::MAX as usize);
        let mut rows = vec![LinearForm::variable(goal).minus(self, 0)?];
        rows.extend_from_slice(constraints);
        while let Some(variable) = cheapest_to_eliminate(&rows, goal) {
            let (own, Interval { lo, hi }) = (LinearForm::variable(variable), range(variable));
            let mut uppers = vec![own.minus(&LinearForm::constant(hi), 0)?];
            let mut lowers = vec![LinearForm::constant(lo).minus(&own, 0)?];
            for row in rows.extract_if(.., |row| row.coefficient(variable) != 0) {
                if row.coefficient(variable) > 0 { uppers.push(row) } else { lowers.push(row) }
            }
            for (upper, lower) in uppers.iter().flat_map(|upper| lowers.iter().map(move |lower| (upper, lower))) {
                let sum = upper.combine(lower.coefficient(variable).checked_neg()?, lower, upper.coefficient(variable));
                let Some(row) = sum.and_then(LinearForm::tightened) else { continue };
                match (row.coefficient(goal) == 0).then(|| row.bounds(range)).flatten() {
                    Some(bounds) if bounds.lo > 0 => return Some(i64::MIN),
                    Some(bounds) if bounds.hi <= 0 => {}
                    _ => add_constraint(&mut rows, row),
                }
            }
        }
        rows.iter().filter(|row| row.terms[..] == [(goal, 1)]).filter_map(|row| row.constant.checked_neg()).min()
    }
}

fn cheapest_to_eliminate(rows: &[LinearForm], goal: ValueId) -> Option<ValueId> {
    let mut counts: SmallVec<[(ValueId, [usize; 2]); 16]> = SmallVec::new();
    for &(variable, coefficient) in rows.iter().flat_map(|row| &row.terms).filter(|term| term.0 != goal) {
        let position = counts.iter().position(|count| count.0 == variable).unwrap_or_else(|| {
            counts.push((variable, [0; 2]));
            counts.len() - 1
        });
        counts[position].1[usize::from(coefficient > 0)] += 1;
    }
    counts.into_iter().min_by_key(|(_, [lowers, uppers])| lowers * uppers).map(|count| count.0)
}

fn add_constraint(rows: &mut Vec<LinearForm>, row: LinearForm) {
    match rows.iter().position(|other| other.terms == row.terms) {
        Some(same) => rows[same].constant = rows[same].constant.max(row.constant),
        None if rows.len() < MAX_CONSTRAINTS => rows.push(row),
        None => {}
    }
}
