//! The capacity of a batch, from its files' headers, so that data of any sizes shares one set of kernels.

use std::collections::{BTreeMap, BTreeSet};

use tintype_runtime::Port;

use crate::call::inputs;
use crate::call::listing::Entry;

/// The greatest value of each size that differs between the files. It is only a hint: the runner copes with any file
/// that it misjudges.
pub fn of(input: &Port, files: &[Entry]) -> Vec<(String, i32)> {
    let mut values = BTreeMap::<&str, BTreeSet<usize>>::new();
    for (name, value) in files.iter().flat_map(|file| inputs::sizes_in_header(input, &file.path)) {
        values.entry(name).or_default().insert(value);
    }
    let varying = values.into_iter().filter(|(_, values)| values.len() > 1);
    varying.filter_map(|(name, values)| Some((name.to_owned(), i32::try_from(*values.last()?).ok()?))).collect()
}
