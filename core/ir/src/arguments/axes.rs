//! Recognises data whose axes are in another order than its input's.

/// For each declared dimension, the data's dimension that holds it, if the data fits only when so transposed.
///
/// `None` is an extent that may be anything. Those dimensions keep their order.
pub fn transposition(declared: &[Option<usize>], actual: &[usize]) -> Option<Vec<usize>> {
    let is_misplaced = |at: usize| declared[at].is_some_and(|extent| extent != actual[at]);
    if declared.len() != actual.len() || !(0..actual.len()).any(is_misplaced) {
        return None;
    }
    let mut sources = Vec::from_iter(0..actual.len());
    let mut spare = Vec::from_iter((0..actual.len()).filter(|&at| declared[at] != Some(actual[at])));
    for at in (0..actual.len()).filter(|&at| is_misplaced(at)) {
        sources[at] = spare.remove(spare.iter().position(|&other| Some(actual[other]) == declared[at])?);
    }
    (0..actual.len()).filter(|&at| declared[at].is_none()).zip(spare).for_each(|(at, source)| sources[at] = source);
    Some(sources)
}

/// The NumPy expression that does a [`transposition`]. It counts axes from the other end.
pub fn numpy_transpose(sources: &[usize]) -> String {
    let axes = Vec::from_iter(sources.iter().rev().map(|source| (sources.len() - 1 - source).to_string()));
    format!("array.transpose({})", axes.join(", "))
}
