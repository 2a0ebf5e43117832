//! Stable sorts that share one copy of the algorithm.
//!
//! The standard library's are compiled anew for each closure, at a kilobyte of the site's download each.

use std::cmp::Ordering;

pub fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |a, b| key(a).cmp(&key(b)));
}

pub fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    for (place, source) in swaps(items.len(), &|a, b| compare(&items[a], &items[b])).into_iter().enumerate() {
        items.swap(place, source);
    }
}

/// For each place in turn, the one to swap it with.
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources = Vec::from_iter(0..count);
    sources.sort_by(|&a, &b| compare(a, b));
    let (mut item_at, mut place_of) = (Vec::from_iter(0..count), Vec::from_iter(0..count));
    for (place, source) in sources.iter_mut().enumerate() {
        *source = place_of[*source];
        item_at[*source] = item_at[place];
        place_of[item_at[place]] = *source;
    }
    sources
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_orders_as_the_standard_stable_sort_does() {
        for count in 0..60 {
            let mut found: Vec<_> = (0..count).map(|index| (index * index * 31 + count) % 17 * 100 + index).collect();
            let mut expected = found.clone();
            super::by_key(&mut found, |value| value / 100);
            expected.sort_by_key(|value| value / 100);
            assert_eq!(found, expected);
        }
    }
}
