//! Affine forms: the canonical form of indices, in which equal addresses are identical and neighbours differ by a
//! constant.
//!
//! The arithmetic wraps, so a form equals its value modulo 2^32. Range analysis says when it is exact.

use num_integer::gcd;
use smallvec::SmallVec;
use tintype_plan::ValueId;

/// Sorted by value, with no zero coefficient.
pub type Terms = SmallVec<[(ValueId, i64); 4]>;

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    pub terms: Terms,
    pub constant: i64,
}

// Faster than the derived one, which copies the terms one by one.
impl Clone for Affine {
    fn clone(&self) -> Self {
        Self { terms: Terms::from_slice(&self.terms), constant: self.constant }
    }
}

impl Affine {
    pub fn constant(constant: i64) -> Self {
        Self { terms: Terms::new(), constant }
    }

    /// A value that isn't broken down any further.
    pub fn atom(value: ValueId) -> Self {
        Self { terms: Terms::from_slice(&[(value, 1)]), constant: 0 }
    }

    /// `self + factor * other`.
    pub fn plus(&self, other: &Affine, factor: i64) -> Affine {
        let mut sum = self.clone().offset(other.constant.wrapping_mul(factor));
        other.terms.iter().for_each(|&(value, coefficient)| sum.add(value, coefficient.wrapping_mul(factor)));
        sum
    }

    /// Adds `coefficient * value`.
    pub fn add(&mut self, value: ValueId, coefficient: i64) {
        let position = self.terms.iter().take_while(|term| term.0 < value).count();
        match self.terms.get_mut(position).filter(|term| term.0 == value) {
            Some(term) if term.1.wrapping_add(coefficient) == 0 => _ = self.terms.remove(position),
            Some(term) => term.1 = term.1.wrapping_add(coefficient),
            None if coefficient == 0 => {}
            None => self.terms.insert(position, (value, coefficient)),
        }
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

    /// The greatest common divisor of `with` and all the coefficients.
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
        if self.terms.iter().any(|term| i32::try_from(term.1).is_err()) {
            self.terms.iter_mut().for_each(|term| term.1 = (term.1 as i32).into());
            self.terms.retain(|term| term.1 != 0);
        }
        Affine { constant: (self.constant as i32).into(), ..self }
    }
}
