//! `--stats`: the least, the greatest and the mean value of each Func, and its count of NaN.

use tintype_runtime::compiler::explain::Probe;
use tintype_runtime::compiler::ir::{OutputRole, Source};
use tintype_runtime::{Array, Scalar};

use super::intermediates::{self, Intermediates, Run};
use super::printing::aligned;
use crate::failure::Failure;

/// Funcs are evaluated in groups, since each run repeats the work of those before them.
const GROUP_BYTES: u64 = 512 << 20;
const GROUP_PROBES: usize = 32;
/// A Func that is inlined may have a region far larger than anything that the run stores.
const MAX_BYTES: u64 = 2 << 30;

/// The lines of a table, with a row for each part of each Func and input, in the order of their definitions.
pub fn lines(funcs: &Intermediates, run: Run) -> Result<Vec<String>, Failure> {
    let ir = funcs.ir();
    let mut rows = vec![["Func", "type", "region", "least", "greatest", "mean", "NaN"].map(String::from).to_vec()];
    // Each probe with the index of its row.
    let mut groups: Vec<Vec<(usize, Probe)>> = Vec::new();
    for (id, func) in ir.funcs.iter_enumerated() {
        let is_implied = ir.outputs.iter().any(|output| output.func == id && output.role != OutputRole::Array);
        if is_implied || matches!(func.source, Source::Table(_)) {
            continue;
        }
        let region = funcs.inferred_region(id);
        for probe in funcs.probes(id, region.as_ref().unwrap_or(&vec![])) {
            let part = if func.types.len() > 1 { format!("[{}]", probe.component) } else { String::new() };
            let (ty, bytes) = (func.types[probe.component].to_string(), intermediates::bytes(&probe));
            let is_too_large = bytes > MAX_BYTES || probe.region.iter().any(|it| it.extent() > i32::MAX.into());
            let place = region.as_ref().map_or_else(|reason| reason.to_string(), |_| funcs.place(&probe));
            rows.push(vec![format!("{}{part}", func.name), ty, place]);
            let has_room = |group: &&mut Vec<(usize, Probe)>| {
                let held: u64 = group.iter().map(|(_, probe)| intermediates::bytes(probe)).sum();
                funcs.iteration(group[0].1.func) == funcs.iteration(id)
                    && group.len() < GROUP_PROBES
                    && held.saturating_add(bytes) <= GROUP_BYTES
            };
            let row = rows.len() - 1;
            match groups.last_mut().filter(has_room) {
                _ if region.is_err() => {}
                _ if is_too_large => rows[row].push("too large".into()),
                Some(group) => group.push((row, probe)),
                None => groups.push(vec![(row, probe)]),
            }
        }
    }
    for group in groups {
        let (places, probes): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        places
            .into_iter()
            .zip(funcs.evaluate(&probes, run)?)
            .for_each(|(row, array)| rows[row].extend(summary(&array)));
    }
    Ok(aligned(&rows, 3))
}

/// NaN counts towards nothing but its own count.
fn summary(array: &Array) -> [String; 4] {
    let is_less =
        |a: Scalar, b: Scalar| if a.ty.is_float() { a.to_f64() < b.to_f64() } else { a.to_i128() < b.to_i128() };
    let (mut extremes, mut total, mut count) = (None::<[Scalar; 2]>, 0.0, 0);
    for value in array.scalars().filter(|value| !value.to_f64().is_nan()) {
        let [least, greatest] = extremes.get_or_insert([value; 2]);
        *least = if is_less(value, *least) { value } else { *least };
        *greatest = if is_less(*greatest, value) { value } else { *greatest };
        (total, count) = (total + value.to_f64(), count + 1);
    }
    let mean = total / count as f64;
    // More digits than an `f32` has would be noise, unless the values have them.
    let mean = if array.ty().is_64_bit() { format!("{mean:?}") } else { format!("{:?}", mean as f32) };
    let [least, greatest, mean] = extremes
        .map_or(["-"; 3].map(String::from), |[least, greatest]| [least.to_string(), greatest.to_string(), mean]);
    [least, greatest, mean, (array.len() - count).to_string()]
}
