//! Converts between `I32` values and their affine forms.
//!
//! Equal forms give the same value, so addresses that are equal share their loads however they were written.

use tintype_plan::{Binary, Op, ValueId, Word};

use super::Builder;
use super::affine::Affine;

impl Builder {
    /// Whether it is an `I32` that depends on no memory and no param.
    pub fn is_index(&self, value: ValueId) -> bool {
        self.ty(value) == Word::I32 && !self.info(value).is_data_dependent
    }

    /// An affine form that equals an `I32` modulo 2^32.
    pub fn affine(&self, value: ValueId) -> Affine {
        match (self.const_int(value), &self.info(value).form) {
            (Some(number), _) => Affine::constant(number),
            (None, Some(form)) => form.clone(),
            (None, None) => Affine::atom(value),
        }
    }

    /// An affine form that equals an `I32` with no wrapping.
    pub fn exact_affine(&self, value: ValueId) -> Affine {
        Some(self.affine(value)).filter(|form| self.exact_range(form).is_some()).unwrap_or_else(|| Affine::atom(value))
    }

    pub fn difference(&self, a: ValueId, b: ValueId) -> Affine {
        self.exact_affine(a).plus(&self.exact_affine(b), -1)
    }

    /// Emits a form, oldest term first, so that forms share their common prefixes and loop invariants come first.
    pub fn materialise(&mut self, form: Affine) -> ValueId {
        let form = form.wrapped();
        if let Some(range) = self.exact_range(&form).filter(|range| range.lo == range.hi) {
            return self.int(range.lo);
        }
        let mut so_far = Affine::default();
        let mut total = None;
        let mut terms = form.clone().terms;
        if let Some(positive) = terms.iter().position(|term| term.1 > 0) {
            terms[..=positive].rotate_right(1);
        }
        for (atom, coefficient) in terms {
            let subtract = total.is_some() && coefficient < 0;
            let factor = if subtract { -coefficient } else { coefficient };
            let mut term = atom;
            if factor != 1 {
                let number = self.int(factor);
                term = self.intern_affine(Binary::Mul, atom, number, Affine::atom(atom).scaled(factor));
            }
            so_far.add(atom, coefficient);
            let op = if subtract { Binary::Sub } else { Binary::Add };
            total = Some(total.map_or(term, |total| self.intern_affine(op, total, term, so_far.clone())));
        }
        match total {
            Some(total) if form.constant == 0 => total,
            Some(total) => {
                let number = self.int(form.constant.abs());
                self.intern_affine(if form.constant < 0 { Binary::Sub } else { Binary::Add }, total, number, form)
            }
            None => self.int(form.constant),
        }
    }

    fn intern_affine(&mut self, op: Binary, a: ValueId, b: ValueId, form: Affine) -> ValueId {
        let value = self.intern(Op::Binary(op, a, b), Word::I32);
        self.info_mut(value).form.get_or_insert(form);
        value
    }

    pub fn offset(&mut self, value: ValueId, by: i64) -> ValueId {
        self.materialise(self.affine(value).offset(by))
    }

    /// `value * factor + by`.
    pub fn scale_and_offset(&mut self, value: ValueId, factor: i64, by: i64) -> ValueId {
        self.materialise(self.affine(value).scaled(factor).offset(by))
    }
}
