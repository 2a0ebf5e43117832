//! Orders byte strings so that gzip, which looks back only 32 KiB, finds each one's like just before it.

use std::collections::HashMap;

/// The length of the substrings by which strings are compared.
const GRAM_BYTES: usize = 6;
/// A substring in more strings than this is always within reach, and says nothing of likeness.
const MAX_HOLDERS: usize = 256;
/// What was placed counts for 1/e as much after this many more bytes.
const FADE_BYTES: f32 = 12_000.0;
/// Added to each length, so that the shortest strings don't win on one match.
const LENGTH_BIAS: f32 = 8.0;

/// The indices of `strings`. Each next is the one that shares the most, for its length, with those just placed.
pub fn order(strings: &[&[u8]]) -> Vec<usize> {
    let mut holders: HashMap<&[u8], Vec<usize>> = HashMap::new();
    let mut grams = vec![Vec::new(); strings.len()];
    for (index, string) in strings.iter().enumerate() {
        for gram in string.windows(GRAM_BYTES) {
            let holders = holders.entry(gram).or_default();
            if holders.last() != Some(&index) {
                holders.push(index);
                grams[index].push(gram);
            }
        }
    }
    let (mut waiting, mut scores) = (Vec::from_iter(0..strings.len()), vec![0.0_f32; strings.len()]);
    let merit = |scores: &[f32], index: usize| scores[index] / (grams[index].len() as f32 + LENGTH_BIAS);
    let mut order = Vec::new();
    while let Some(best) = (0..waiting.len()).max_by_key(|&at| merit(&scores, waiting[at]).to_bits()) {
        let placed = waiting.remove(best);
        order.push(placed);
        let fade = (-(strings[placed].len() as f32) / FADE_BYTES).exp();
        // Subnormal numbers would be slow.
        scores.iter_mut().for_each(|score| *score = if *score < 1e-6 { 0.0 } else { *score * fade });
        for holders in grams[placed].iter().map(|gram| &holders[gram]).filter(|it| it.len() <= MAX_HOLDERS) {
            holders.iter().for_each(|&other| scores[other] += 1.0 / holders.len() as f32);
        }
    }
    order
}
