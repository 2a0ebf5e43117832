//! The capacities to try, as a range for each size. A size that has never changed stays exact.

use tintype_ir::interval::Interval;

/// A size this small, such as a count of channels, shapes the layout and is unrolled, so it is always exact.
const MAX_ALWAYS_EXACT: i64 = 8;
/// Tiles divide a multiple of this, so kernels need no guards for tails.
const MAX_ALIGNMENT: u64 = 128;
/// Two sizes whose greatest values are within this factor may trade places, as a photograph's do when it is turned.
const MAX_ASPECT_RATIO: i64 = 2;

/// For each size, the least and the greatest value so far.
pub struct SeenSizes(Vec<Interval>);

pub fn contain(ranges: &[Interval], sizes: &[i32]) -> bool {
    ranges.iter().zip(sizes).all(|(range, &size)| range.contains(Interval::point(size.into())))
}

impl SeenSizes {
    pub fn new(sizes: &[i32]) -> Self {
        Self(sizes.iter().map(|&size| Interval::point(size.into())).collect())
    }

    pub fn add(&mut self, sizes: &[i32]) {
        self.0.iter_mut().zip(Self::new(sizes).0).for_each(|(seen, size)| *seen = seen.union(size));
    }

    /// Those that hold the `current` sizes, best first: what the caller has `promised`, one with room to grow, and one
    /// with none.
    pub fn capacities(&self, current: &[i32], promised: &[Option<i32>]) -> Vec<Vec<Interval>> {
        let greatest = |(seen, promised): (&Interval, &Option<i32>)| {
            let greatest = promised.map_or(seen.hi, |promised| seen.hi.max(promised.into()));
            ((seen.lo < seen.hi || promised.is_some()) && greatest > MAX_ALWAYS_EXACT).then_some(greatest)
        };
        let tight: Vec<Option<i64>> = self.0.iter().zip(promised).map(greatest).collect();
        let with_room = |&own: &i64| {
            let turned = tight.iter().flatten().filter(|&&other| other <= own * MAX_ASPECT_RATIO).max();
            turned.unwrap_or(&own) * 3 / 2
        };
        let roomy: Vec<Option<i64>> = tight.iter().map(|greatest| greatest.as_ref().map(with_room)).collect();
        let is_as_promised =
            tight.iter().zip(promised).all(|(own, promised)| own.is_none() || *own == promised.map(i64::from));

        let range = |(greatest, &size): (&Option<i64>, &i32)| greatest.map_or(Interval::point(size.into()), up_to);
        let candidates = (!is_as_promised).then_some(&roomy).into_iter().chain([&tight]);
        let candidates = candidates.filter(|greatest| greatest.iter().any(Option::is_some));
        let capacities = candidates.map(|greatest| greatest.iter().zip(current).map(range).collect::<Vec<_>>());
        capacities.filter(|ranges| contain(ranges, current)).collect()
    }
}

/// From 1 to a round number, which is less than a quarter above `greatest`.
fn up_to(greatest: i64) -> Interval {
    let alignment = (1 << (greatest / 4).max(1).ilog2()).min(MAX_ALIGNMENT);
    Interval::new(1, ((greatest as u64).next_multiple_of(alignment) as i64).min(i32::MAX.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn greatest(calls: &[[i32; 3]], promised: [Option<i32>; 3]) -> Vec<Vec<i64>> {
        let mut seen = SeenSizes::new(&calls[0]);
        calls.iter().for_each(|sizes| seen.add(sizes));
        let capacities = seen.capacities(&calls[calls.len() - 1], &promised);
        capacities.iter().map(|ranges| ranges.iter().map(|range| range.hi).collect()).collect()
    }

    #[test]
    fn only_sizes_that_change_get_room() {
        let (none, landscape) = ([None; 3], [1000, 700, 3]);
        assert!(greatest(&[landscape], none).is_empty());
        assert!(greatest(&[landscape, [1000, 700, 4]], none).is_empty());
        assert!(greatest(&[landscape, [0, 700, 3]], none).is_empty());
        assert_eq!(greatest(&[landscape, [900, 700, 3]], none), [[1536, 700, 3], [1024, 700, 3]]);
        assert_eq!(greatest(&[landscape, [900, 600, 4]], none), [[1536, 1536, 4], [1024, 768, 4]]);
        assert_eq!(greatest(&[landscape, [900, 100, 3], [20, 90, 3]], none)[1], [1024, 768, 3]);
    }

    #[test]
    fn a_promise_is_taken_until_it_is_broken() {
        let promised = [Some(2000), None, None];
        assert_eq!(greatest(&[[1000, 700, 3]], promised), [[2048, 700, 3]]);
        assert_eq!(greatest(&[[2500, 700, 3]], promised), [[3840, 700, 3], [2560, 700, 3]]);
    }
}
