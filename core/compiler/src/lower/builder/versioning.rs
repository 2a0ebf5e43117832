//! Finds the condition for loop versioning: that a thread's points lie in the interior, away from every boundary.
//!
//! While the general version is built, each comparison that doesn't fold is noted if it nearly always goes one way.
//! The conjunction of those outcomes guards a second version, in which they do fold. Halide's loop partitioning has the
//! same aim, but needs `likely` annotations, and splits a loop's range instead of branching.

use tintype_plan::{Binary, Op, ValueId};

use super::affine::Affine;
use super::constraints::Constraint;
use super::range::meet;
use super::{Builder, End};

/// The fraction of its range over which a comparison must go one way to count as likely.
const LIKELY: f64 = 0.7;
/// With rows of so many threads, an edge across them splits at least every other warp.
const MAX_ROW_THREADS: i64 = 64;
/// How many nested clamps are looked through.
const MAX_CLAMP_DEPTH: u32 = 4;

/// The likely outcomes found so far in the general version.
pub struct Versioning {
    /// Values from this one on are defined inside the versioned code, so its condition can't use them.
    first_inner: ValueId,
    /// The versioned code has barriers, so all of a workgroup's threads must take the same version.
    must_be_uniform: bool,
    likely: Vec<Constraint>,
    /// An index that varies between threads wraps around, though seldom.
    wraps: bool,
}

/// The constraints that hold in the interior.
pub struct Interior(Vec<Constraint>);

impl Builder {
    pub fn begin_versioning(&mut self, must_be_uniform: bool) {
        self.versioning = Some(Versioning {
            first_inner: ValueId::from_index(self.values.len()),
            must_be_uniform,
            likely: Vec::new(),
            wraps: false,
        });
    }

    pub fn suspend_versioning(&mut self) -> Option<Versioning> {
        self.versioning.take()
    }

    pub fn resume_versioning(&mut self, versioning: Option<Versioning>) {
        self.versioning = versioning;
    }

    pub fn end_versioning(&mut self) -> Interior {
        // A CPU's clamps and guards cost nothing away from the border, but an index that wraps makes its loads gathers.
        let versioning = self.versioning.take().filter(|versioning| versioning.wraps || !self.is_for_cpu);
        let mut likely = versioning.map_or(Vec::new(), |versioning| versioning.likely);
        // A constraint may bound its form from both sides.
        likely.retain(|constraint| self.likelihood(constraint) >= LIKELY * LIKELY);
        likely.iter_mut().for_each(|constraint| constraint.form = self.with_products_here(&constraint.form));
        Interior(likely)
    }

    /// Emits the condition for the interior. It is constant if there is nothing to gain.
    pub fn is_thread_in(&mut self, Interior(constraints): &Interior) -> ValueId {
        let conditions: Vec<ValueId> = constraints.iter().map(|constraint| self.condition_for(constraint)).collect();
        self.all(conditions)
    }

    /// Emits the condition that all threads meet the constraints that would split most of a workgroup's warps.
    pub fn is_warp_in(&mut self, Interior(constraints): &Interior) -> ValueId {
        let mut conditions = Vec::new();
        for Constraint { form, range, .. } in constraints {
            let is_across_warps = |&(atom, _): &(ValueId, i64)| {
                let is_innermost = self.op(atom) == Op::ThreadId(0) || self.info(atom).remainder_of.is_some();
                is_innermost && self.is_varying(atom) && self.info(atom).range.extent() <= MAX_ROW_THREADS
            };
            // No workgroup meets a constraint that leaves out the same threads in each.
            let moves_with_workgroup = form.terms.iter().any(|&(atom, _)| !self.is_varying(atom));
            if moves_with_workgroup && form.terms.iter().any(is_across_warps) {
                let value = self.materialise(form.clone());
                let [least, most] = [End::Lower, End::Upper].map(|end| self.bound_over_threads(value, end));
                let [lo, hi] = [range.lo, range.hi].map(|end| self.int(end.clamp(i32::MIN.into(), i32::MAX.into())));
                conditions.extend([self.binary(Binary::Le, lo, least), self.binary(Binary::Le, most, hi)]);
            }
        }
        self.all(conditions)
    }

    pub(super) fn note_wrapped_index(&mut self, index: ValueId) {
        let is_varying = self.is_varying(index);
        self.versioning.iter_mut().for_each(|versioning| versioning.wraps |= is_varying);
    }

    /// Notes a comparison whose outcomes are `difference <= 0` and `difference >= margin`.
    pub(super) fn note_comparison(&mut self, difference: &Affine, margin: i64) {
        let Some(Versioning { first_inner, must_be_uniform, .. }) = self.versioning else { return };
        let difference = self.without_clamps(difference, first_inner, MAX_CLAMP_DEPTH);
        let outer = difference.only(|atom, _| {
            let is_outer =
                atom < first_inner || self.size_product(atom).is_some_and(|it| it.iter().all(|&it| it < first_inner));
            is_outer && !self.info(atom).is_data_dependent && !(must_be_uniform && self.is_varying(atom))
        });
        let Some(inner) = self.exact_range(&difference.plus(&outer, -1)).filter(|_| !outer.terms.is_empty()) else {
            return;
        };
        // Otherwise the outcome would be likely only in a run that all but fills the capacity.
        if self.share_of_sizes(&outer).is_some_and(|share| inner.extent() as f64 > (1.0 - LIKELY) * share as f64) {
            return;
        }
        let cases = [outer.clone().offset(inner.hi), outer.scaled(-1).offset(margin - inner.lo)];
        let likely =
            cases.iter().map(Constraint::at_most_zero).find(|constraint| self.likelihood(constraint) >= LIKELY);
        if let (Some(constraint), Some(versioning)) = (likely, &mut self.versioning) {
            match versioning.likely.iter_mut().find(|earlier| earlier.form == constraint.form) {
                Some(earlier) => earlier.range = meet(earlier.range, constraint.range),
                None => versioning.likely.push(constraint),
            }
        }
    }

    /// What `form` equals where no clamp takes effect.
    fn without_clamps(&self, form: &Affine, first_inner: ValueId, depth: u32) -> Affine {
        let mut result = Affine::constant(form.constant);
        for &(atom, by) in &form.terms {
            let unclamped = match self.values[atom].op {
                Op::Binary(Binary::Min | Binary::Max, value, limit)
                    if depth > 0 && atom >= first_inner && self.is_fixed_for_run(limit) =>
                {
                    self.without_clamps(&self.affine(value), first_inner, depth - 1)
                }
                Op::Binary(Binary::Min | Binary::Max, limit, value)
                    if depth > 0 && atom >= first_inner && self.is_fixed_for_run(limit) =>
                {
                    self.without_clamps(&self.affine(value), first_inner, depth - 1)
                }
                _ => Affine::atom(atom),
            };
            result = result.plus(&unclamped, by);
        }
        result
    }

    /// The fraction of its form's range that satisfies `constraint`.
    fn likelihood(&self, constraint: &Constraint) -> f64 {
        let Some(all) = self.exact_range(&self.at_capacity(&constraint.form)) else { return 0.0 };
        (all.hi.min(constraint.range.hi) - all.lo.max(constraint.range.lo) + 1) as f64 / all.extent() as f64
    }
}
