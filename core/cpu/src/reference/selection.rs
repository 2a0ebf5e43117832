//! `median` and `nth_smallest`, by sorting. Kernels do neither that nor anything like it, so each checks the other.

use tintype_ir::evaluate::{identity, select, sort_terms};
use tintype_ir::{ReductionKind, Scalar, Type};

use super::lanes::Lanes;

/// The terms so far of one selection, for a batch of points.
#[derive(Default)]
pub struct Terms {
    /// Those that all lanes have, as when it is over a whole image.
    shared: Vec<Scalar>,
    by_lane: Vec<Vec<Scalar>>,
}

impl Terms {
    pub fn add(&mut self, ty: Type, term: &Lanes, filter: Option<&Lanes>, count: usize) {
        let passes = |lane: &usize| filter.is_none_or(|filter| filter.at(*lane) != 0);
        if (0..count).all(|lane| passes(&lane) && term.scalar(ty, lane) == term.scalar(ty, 0)) {
            return self.shared.push(term.scalar(ty, 0));
        }
        self.by_lane.resize_with(count, Vec::new);
        (0..count).filter(passes).for_each(|lane| self.by_lane[lane].push(term.scalar(ty, lane)));
    }

    /// Each lane's result. With no `rank`, it is the median.
    pub fn select(mut self, ty: Type, rank: Option<&Lanes>, count: usize) -> Vec<Scalar> {
        sort_terms(&mut self.shared);
        let result = |lane: usize| {
            let sorted = match self.by_lane.get_mut(lane).filter(|own| !own.is_empty()) {
                Some(own) => {
                    own.extend(&self.shared);
                    sort_terms(own);
                    own
                }
                None => &self.shared,
            };
            let rank = rank.map(|rank| rank.scalar(Type::I32, lane).to_i64());
            select(sorted, rank).unwrap_or(identity(ReductionKind::Median, ty))
        };
        (0..count).map(result).collect()
    }
}
