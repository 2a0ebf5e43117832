//! In a plan for a [capacity](crate::capacity), the values that follow from the sizes of a run.
//!
//! They come from the uniform buffer, yet are indices and not data: they take part in affine forms and constraints.
//! So a tile's interior is as free of clamps as it is with constant sizes.

use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Op, ValueId};

use super::Builder;
use super::affine::Affine;

impl Builder {
    /// A `uniform` that hosts keep in `range`. The clamp is for the verifier, which trusts no host.
    pub fn size(&mut self, uniform: ValueId, range: Interval, at_capacity: i64) -> ValueId {
        if range.lo == range.hi {
            return self.int(range.lo);
        }
        let size = self.clamp(uniform, range);
        self.info_mut(size).is_data_dependent = false;
        self.sizes.insert(size, at_capacity);
        size
    }

    pub(super) fn is_size(&self, value: ValueId) -> bool {
        self.sizes.contains_key(&value)
    }

    /// Whether it is made of constants and sizes alone.
    pub(super) fn is_fixed_for_run(&self, value: ValueId) -> bool {
        self.affine(value).terms.iter().all(|&(atom, _)| self.is_size(atom))
    }

    /// `form` in a run that fills the capacity, which is what tells a likely outcome from an unlikely one.
    pub(super) fn at_capacity(&self, form: &Affine) -> Affine {
        self.with_sizes(form, |size, _| self.sizes[&size])
    }

    /// A lower bound on `form` with no size in it, if `form` has one.
    pub(super) fn least_at_any_size(&self, form: &Affine) -> Option<Affine> {
        let least = |size, by| if by > 0 { self.info(size).range.lo } else { self.info(size).range.hi };
        form.terms.iter().any(|&(atom, _)| self.is_size(atom)).then(|| self.with_sizes(form, least))
    }

    /// How much the sizes in `form` contribute to it at the capacity, if it has any.
    pub(super) fn share_of_sizes(&self, form: &Affine) -> Option<i64> {
        let shares = form.terms.iter().filter_map(|(atom, by)| Some(self.sizes.get(atom)?.saturating_mul(*by).abs()));
        shares.reduce(i64::saturating_add)
    }

    /// The factors of a product with a size, such as `row * W`. With a constant size it would be a term of a form.
    pub(super) fn size_product(&self, atom: ValueId) -> Option<[ValueId; 2]> {
        let Op::Binary(Binary::Mul, a, b) = self.op(atom) else { return None };
        (self.is_size(a) || self.is_size(b)).then_some([a, b])
    }

    /// `form`, with each such product computed in the current block, since its own may have closed.
    pub(super) fn with_products_here(&mut self, form: &Affine) -> Affine {
        form.terms.iter().fold(Affine::constant(form.constant), |sum, &(atom, by)| {
            let here = self.size_product(atom).map_or(atom, |[a, b]| self.binary(Binary::Mul, a, b));
            sum.plus(&Affine::atom(here), by)
        })
    }

    /// `value` is given each size and its coefficient.
    fn with_sizes(&self, form: &Affine, value: impl Fn(ValueId, i64) -> i64) -> Affine {
        let sizes = form.terms.iter().filter(|&&(atom, _)| self.is_size(atom));
        let rest = form.only(|atom, _| !self.is_size(atom)).offset(form.constant);
        sizes.fold(rest, |rest, &(size, by)| rest.offset(by.wrapping_mul(value(size, by))))
    }
}
