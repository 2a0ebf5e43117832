//! Sums of scaled values: the canonical form of indices, in which equal addresses are seen to be equal.

use smallvec::SmallVec;

use crate::plan::ValueId;

/// Sorted by value, with no zero coefficient.
pub type Terms = SmallVec<[(ValueId, i64); 4]>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    pub terms: Terms,
    pub constant: i64,
}

impl Affine {
    pub fn constant(constant: i64) -> Self {
        Self { terms: Terms::new(), constant }
    }

    pub fn atom(value: ValueId) -> Self {
        Self { terms: Terms::from_slice(&[(value, 1)]), constant: 0 }
    }

    /// `self + factor * other`.
    pub fn plus(&self, other: &Affine, factor: i64) -> Affine {
        let mut terms = self.terms.clone();
        for &(value, coefficient) in &other.terms {
            let scaled = coefficient.wrapping_mul(factor);
            match terms.binary_search_by_key(&value, |term| term.0) {
                Ok(found) => terms[found].1 = terms[found].1.wrapping_add(scaled),
                Err(place) => terms.insert(place, (value, scaled)),
            }
        }
        terms.retain(|term| term.1 != 0);
        Affine { terms, constant: self.constant.wrapping_add(other.constant.wrapping_mul(factor)) }
    }

    pub fn scaled(&self, factor: i64) -> Affine {
        Affine::default().plus(self, factor)
    }

    pub fn offset(mut self, by: i64) -> Affine {
        self.constant = self.constant.wrapping_add(by);
        self
    }

    pub fn coefficient(&self, value: ValueId) -> i64 {
        self.terms.iter().find(|term| term.0 == value).map_or(0, |term| term.1)
    }

    /// The terms that `keep` accepts, without the constant.
    pub fn only(&self, keep: impl Fn(ValueId, i64) -> bool) -> Affine {
        Affine {
            terms: self.terms.iter().copied().filter(|&(value, factor)| keep(value, factor)).collect(),
            constant: 0,
        }
    }

    /// The greatest number that divides `with` and every coefficient.
    pub fn common_factor(&self, with: i64) -> i64 {
        self.terms.iter().fold(with, |factor, term| gcd(factor, term.1))
    }

    /// Divides by a factor of every coefficient, rounding the constant down.
    pub fn divided(&self, factor: i64) -> Affine {
        let terms = self.terms.iter().map(|&(value, coefficient)| (value, coefficient / factor)).collect();
        Affine { terms, constant: self.constant.div_euclid(factor) }
    }

    /// The same value in wrapping 32-bit arithmetic, with every number inside `i32`.
    pub fn wrapped(mut self) -> Affine {
        self.terms.iter_mut().for_each(|term| term.1 = (term.1 as i32).into());
        self.terms.retain(|term| term.1 != 0);
        Affine { constant: (self.constant as i32).into(), ..self }
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
