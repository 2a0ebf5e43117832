//! Cuts a box of a Func into a grid of parts that fit: as few as will do, along the dimensions with the smallest halos.

use tintype_ir::FuncId;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::{Interval, Region};

use super::boxes;
use super::working::{FusionGroup, WorkingPipeline};

/// More parts would take longer to compile than any device takes to run them.
pub const MAX_PARTS: usize = 4096;
/// Long parts start at multiples of this, and short ones of less, so that workgroups and pyramid levels line up.
const ALIGNMENT: i64 = 32;
/// The cost of one more part, as a share of the whole.
const PART_COST: f64 = 0.005;
/// Cutting across rows leaves them unaligned, and makes copies slower.
const BROKEN_ROWS_COST: f64 = 0.02;

/// Cuts the root of one fusion group.
pub struct Cutter<'a> {
    pub working: &'a WorkingPipeline<'a>,
    pub group: &'a FusionGroup,
    /// The most for any one buffer.
    pub bytes: u64,
    /// The most points in a part, as far as that can be met.
    pub max_points: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Measure {
    /// 0 if it fits, and the larger the further it is from that.
    pub excess: f64,
    /// The points computed and read.
    work: f64,
}

/// The number of parts along each dimension.
type Counts = Vec<i64>;

impl Cutter<'_> {
    /// `None` if no parts fit.
    pub fn cut(&self, region: &Region) -> Result<Option<Vec<Region>>, Diagnostic> {
        let (mut done, mut pending) = (Vec::new(), vec![region.clone()]);
        // A grid is chosen from a sample of its parts, so another part may have to be cut again.
        while let Some(part) = pending.pop() {
            if self.measure(&part)?.excess == 0.0 {
                done.push(part);
                continue;
            }
            match self.best_grid(&part)? {
                Some(counts) if done.len() + pending.len() < MAX_PARTS => pending.extend(parts(&part, &counts).rev()),
                _ => return Ok(None),
            }
        }
        Ok(Some(done))
    }

    /// The redundant-work factor of computing `region` as these parts.
    pub fn recomputation(&self, region: &Region, parts: &[Region]) -> Result<f64, Diagnostic> {
        let work: Result<f64, _> = parts.iter().map(|part| self.measure(part).map(|found| found.work)).sum();
        Ok(work? / self.measure(region)?.work)
    }

    pub fn measure(&self, part: &Region) -> Result<Measure, Diagnostic> {
        let needs = self.working.needs(self.group, part)?;
        let over = |amount: f64, limit: f64| (amount / limit).ln().max(0.0);
        let min_points = boxes::points(&self.smallest(part));
        let mut measure = Measure { excess: over(boxes::points(part), self.max_points.max(min_points)), work: 0.0 };
        for &func in self.group.computed.iter().chain(&self.group.stored) {
            let Some(found) = needs.get(func) else { continue };
            if self.working.is_stored(func) {
                measure.excess += over(self.working.bytes(func, &found.stored) as f64, self.bytes as f64);
            }
            if found.stored.iter().all(|range| range.is_bounded()) {
                measure.work += boxes::points(&found.stored);
            }
        }
        Ok(measure)
    }

    /// The least that `region` can be cut down to, at its middle.
    pub fn smallest(&self, region: &Region) -> Region {
        let shrink = |(dimension, range): (usize, &Interval)| match self.working.can_cut(self.func(), dimension) {
            true => Interval::point(range.lo + range.extent() / 2),
            false => *range,
        };
        region.iter().enumerate().map(shrink).collect()
    }

    fn func(&self) -> FuncId {
        self.group.computed[0]
    }

    fn best_grid(&self, region: &Region) -> Result<Option<Counts>, Diagnostic> {
        let cuttable: Vec<usize> = (0..region.len()).filter(|&each| self.working.can_cut(self.func(), each)).collect();
        let mut best: Option<(f64, Counts)> = None;
        let each_alone = cuttable.iter().rev().map(std::slice::from_ref);
        for dimensions in each_alone.chain((cuttable.len() > 1).then_some(cuttable.as_slice())) {
            let Some(counts) = self.grid(region, dimensions)? else { continue };
            let count = counts.iter().product::<i64>() as f64;
            let overhead = 1.0 + PART_COST * count + if counts[0] > 1 { BROKEN_ROWS_COST } else { 0.0 };
            let cost = self.sample(region, &counts)?.work * overhead;
            if best.as_ref().is_none_or(|(least, _)| cost < *least) {
                best = Some((cost, counts));
            }
        }
        Ok(best.map(|(_, counts)| counts))
    }

    /// Doubles the count that helps most until the parts fit, then lowers each count by binary search.
    fn grid(&self, region: &Region, dimensions: &[usize]) -> Result<Option<Counts>, Diagnostic> {
        let mut counts = vec![1; region.len()];
        let mut now = self.sample(region, &counts)?;
        while now.excess > 0.0 {
            let mut best: Option<(Measure, Counts)> = None;
            for &dimension in dimensions.iter().rev().filter(|&&each| counts[each] < region[each].extent()) {
                let mut finer = counts.clone();
                finer[dimension] = (2 * counts[dimension]).min(region[dimension].extent());
                let found = self.sample(region, &finer)?;
                let rank = |measure: &Measure| measure.excess + measure.work.ln();
                if best.as_ref().is_none_or(|(least, _)| rank(&found) < rank(least)) {
                    best = Some((found, finer));
                }
            }
            match best.filter(|(_, finer)| finer.iter().product::<i64>() <= MAX_PARTS as i64) {
                Some(finer) => (now, counts) = finer,
                None => return Ok(None),
            }
        }
        for &dimension in dimensions {
            let mut too_few = 0;
            while too_few + 1 < counts[dimension] {
                let mut coarser = counts.clone();
                coarser[dimension] = (too_few + counts[dimension]) / 2;
                match self.sample(region, &coarser)?.excess == 0.0 {
                    true => counts = coarser,
                    false => too_few = coarser[dimension],
                }
            }
        }
        Ok(Some(counts))
    }

    /// The worst excess among the first, the middle and the last part, and the total work extrapolated from them.
    fn sample(&self, region: &Region, counts: &Counts) -> Result<Measure, Diagnostic> {
        let along = |(&range, &count): (&Interval, &i64), half: i64| {
            let (step, count) = steps(range, count);
            slice(range, step, (half * count / 2).min(count - 1))
        };
        let mut picked: Vec<Region> =
            (0..3).map(|half| region.iter().zip(counts).map(|each| along(each, half)).collect()).collect();
        picked.dedup();
        let (mut total, mut points) = (Measure::default(), 0.0);
        for part in &picked {
            let found = self.measure(part)?;
            total = Measure { excess: total.excess.max(found.excess), work: total.work + found.work };
            points += boxes::points(part);
        }
        Ok(Measure { work: total.work * boxes::points(region) / points, ..total })
    }
}

/// The length of about `count` equal slices of `range`, and how many there then are.
pub fn steps(range: Interval, count: i64) -> (i64, i64) {
    let up = |amount: i64, unit: i64| (amount + unit - 1) / unit;
    let exact = up(range.extent(), count);
    let unit = (1 << (exact / 64).max(1).ilog2()).min(ALIGNMENT);
    let step = up(exact, unit) * unit;
    (step, up(range.extent(), step))
}

pub fn slice(range: Interval, step: i64, index: i64) -> Interval {
    Interval::from_extent(range.lo + index * step, step).intersection(range)
}

fn parts(region: &Region, counts: &Counts) -> impl DoubleEndedIterator<Item = Region> {
    let steps: Vec<(i64, i64)> = region.iter().zip(counts).map(|(&range, &count)| steps(range, count)).collect();
    (0..steps.iter().map(|&(_, count)| count).product()).map(move |mut rest: i64| {
        let along = |(&range, &(step, count)): (&Interval, &(i64, i64))| {
            let index = rest % count;
            rest /= count;
            slice(range, step, index)
        };
        region.iter().zip(&steps).map(along).collect()
    })
}
