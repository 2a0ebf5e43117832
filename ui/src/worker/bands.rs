//! Cuts a run's outputs into bands, for workers that share no memory.
//!
//! A band is a pipeline of its own, and bounds inference finds what it needs. What every band needs, such as a histogram,
//! each computes again, which takes no longer than waiting for it would.

use serde::{Deserialize, Serialize};
use tintype_runtime::compiler::explain;
use tintype_runtime::compiler::ir::interval::Interval;
use tintype_runtime::compiler::ir::{ExprKind, OutputRole, Source};
use tintype_runtime::compiler::plan::{Layout, Part};
use tintype_runtime::{Binding, Error, Pipeline, Type};

/// A thinner band would mostly compute its margins.
const MIN_ROWS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Band {
    pub index: usize,
    pub count: usize,
}

/// The outermost dimension that is long enough for two bands.
fn cut_dimension(extents: &[usize]) -> Option<usize> {
    extents.iter().rposition(|&extent| extent >= 2 * MIN_ROWS).filter(|_| !extents.contains(&0))
}

/// The most bands that a run can have.
pub fn max_count(binding: &Binding) -> Result<usize, Error> {
    let (ir, [_, outputs]) = (binding.pipeline().ir(), binding.extents()?);
    // Prints would be repeated, and an iteration's state is computed whole.
    let is_divisible = ir.iterations.is_empty()
        && ir.outputs.iter().all(|output| output.role != OutputRole::Rows)
        && ir.exprs.indices().all(|expr| !matches!(ir.exprs[expr].kind, ExprKind::Report { .. }));
    let counts = outputs.iter().map(|extents| cut_dimension(extents).map_or(1, |cut| extents[cut] / MIN_ROWS));
    Ok(counts.min().filter(|_| is_divisible).unwrap_or(1))
}

impl Band {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Its part of an output.
    pub fn of(self, ty: Type, extents: &[usize]) -> Part {
        let (mut origin, mut own) = (vec![0; extents.len()], Vec::from_iter(extents.iter().map(|&it| it as u64)));
        if let Some(cut) = cut_dimension(extents) {
            let [start, end] = [self.index, self.index + 1].map(|index| own[cut] * index as u64 / self.count as u64);
            (origin[cut], own[cut]) = (start, end - start);
        }
        Part { origin, layout: Layout::dense(ty, own) }
    }

    /// A pipeline with the same inputs and params, whose outputs are its parts. It has no written schedule.
    pub(super) fn pipeline(self, binding: &Binding) -> Result<Pipeline, Error> {
        let (mut ir, [_, extents]) = (binding.pipeline().ir().clone(), binding.extents()?);
        for func in &mut ir.funcs {
            if let Source::Input(input) = &mut func.source {
                input.fed_by = None;
            }
        }
        let probes = ir.outputs.iter().zip(&extents).map(|(output, extents)| {
            let Part { origin, layout } = self.of(output.ty, extents);
            let interval = |(&first, &extent): (&u64, &u64)| Interval::from_extent(first as i64, extent as i64);
            let region = origin.iter().zip(layout.extents()).map(interval).collect();
            explain::Probe { func: output.func, component: 0, ty: output.ty, region }
        });
        Ok(Pipeline::from_ir(explain::probe_all(&ir, &Vec::from_iter(probes))))
    }
}
