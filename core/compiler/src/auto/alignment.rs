//! Which points of a producer belong to which points of a Func that it ends in, the root.

use smallvec::SmallVec;

use super::access::{Access, Index};
use super::profile::StageProfile;

/// How a dimension follows one of the root's: point `r` of that needs only those from `scale * r` to `scale * (r + 1)`.
#[derive(Clone, Copy, Debug)]
pub struct Alignment {
    pub root_dimension: usize,
    scale: f64,
}

/// By dimension.
pub type Alignments = SmallVec<[Option<Alignment>; 4]>;

/// `value`, if it is a whole number above 0.
fn whole(value: f64) -> Option<i64> {
    (value > 0.5 && (value.round() / value - 1.0).abs() < 1e-9).then_some(value.round() as i64)
}

impl Alignment {
    pub fn of_root(dimensions: usize) -> Alignments {
        (0..dimensions).map(|root_dimension| Some(Self { root_dimension, scale: 1.0 })).collect()
    }

    /// How many of the root's points share one point.
    pub fn root_points(self) -> Option<i64> {
        whole(self.scale.recip())
    }

    /// How many points go with so many of the root's.
    pub fn points(self, root_points: i64) -> Option<i64> {
        whole(self.scale * root_points as f64)
    }

    /// Those of an access's callee, given those of the Func that `stage` belongs to.
    pub fn follow(access: &Access, reader: &Alignments, stage: &StageProfile) -> Alignments {
        access
            .indices
            .iter()
            .zip(&access.offsets)
            .map(|(index, &offsets)| follow_index(index, offsets, reader, stage))
            .collect()
    }

    /// Keeps only what another access agrees with.
    pub fn meet(known: &mut Alignments, other: &Alignments) {
        let is_same = |a: Self, b: Self| a.root_dimension == b.root_dimension && whole(a.scale / b.scale) == Some(1);
        for (known, other) in known.iter_mut().zip(other) {
            *known = known.filter(|&known| other.is_some_and(|other| is_same(known, other)));
        }
    }
}

/// The index may be `factor * v + k`, with `k` from 0 to below `factor`, and then be divided.
fn follow_index(index: &Index, offsets: [i32; 2], reader: &Alignments, stage: &StageProfile) -> Option<Alignment> {
    let (mut main, mut rest) = (None, offsets.map(i64::from));
    for &(variable, factor) in &index.terms {
        match variable.checked_sub(reader.len()).map(|each| stage.loops[each] * i64::from(factor)) {
            Some(range) => rest = [rest[0].saturating_add(range.lo), rest[1].saturating_add(range.hi)],
            None if main.is_none() => main = Some((reader[variable]?, factor)),
            None => return None,
        }
    }
    let (own, factor) =
        main.filter(|&(_, factor)| index.unknown.is_none() && rest[0] >= 0 && rest[1] < i64::from(factor))?;
    Some(Alignment { scale: own.scale * f64::from(factor) / f64::from(index.divisor), ..own })
}
