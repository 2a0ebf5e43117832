//! What one box of a Func needs, as far back as the Funcs that are already stored.

use super::values::Scope;
use super::{FuncRegions, Inference, Interval, Read, Region, Regions, grow_to_contain};
use crate::diagnostic::Diagnostic;
use crate::{Arguments, BinaryOp, ExprId, ExprKind, Exprs, FuncId, Pipeline};

/// How many intervals of its variable an index is tried on.
const MOST_TRIES: u32 = 256;

/// `computed` lists consumers first, and starts with the Func that `region` is of. They call only `stored` besides.
pub fn infer_for_part(
    pipeline: &Pipeline,
    arguments: &Arguments,
    region: &Region,
    computed: &[FuncId],
    stored: &[FuncId],
) -> Result<Regions, Diagnostic> {
    let mut inference = Inference { unfolds: true, ..Inference::new(pipeline, arguments) };
    let span = pipeline.funcs[computed[0]].span;
    inference.reads[computed[0].index()].push(Read { region: region.clone(), span, reader: None });
    let mut regions = vec![None; pipeline.funcs.len()];
    for &func in computed {
        regions[func.index()] = inference.func_regions(func)?;
    }
    for &func in stored {
        let Some((first, others)) = inference.reads[func.index()].split_first() else { continue };
        let mut needed = first.region.clone();
        others.iter().for_each(|read| grow_to_contain(&mut needed, &read.region));
        regions[func.index()] = Some(FuncRegions { stored: needed.clone(), needed, stages: vec![] });
    }
    Ok(Regions(regions))
}

/// Whether an index of one variable wraps around, as at a mirrored boundary. [`infer_for_part`] bounds such an index more
/// tightly than [`infer`](super::infer), for which a tile at the edge would need the whole image.
pub fn is_periodic(exprs: &Exprs, index: ExprId) -> bool {
    let wraps = |expr: ExprId| matches!(exprs[expr].kind, ExprKind::Binary(BinaryOp::Rem, ..));
    exprs[index].free_vars.len() == 1 && exprs[index].depth > 1 && exprs.reachable([index]).into_iter().any(wraps)
}

impl Inference<'_> {
    /// The interval of an index into another Func.
    pub(super) fn index(&mut self, scope: Scope, index: ExprId) -> Interval {
        let plain = self.intervals.in_scope(scope, index);
        if !self.unfolds || !plain.is_bounded() || !is_periodic(&self.pipeline.exprs, index) {
            return plain;
        }
        let var = self.pipeline.exprs[index].free_vars[0];
        let mut pending = std::collections::VecDeque::from([self.intervals.binding(scope, var)]);
        let (mut found, mut tries) = (None, 0);
        while let Some(part) = pending.pop_front() {
            let scope = self.intervals.scope(vec![(var, part)]);
            let values = self.intervals.in_scope(scope, index);
            tries += 1;
            if part.extent() > 1 && values.extent() > part.extent() && tries < MOST_TRIES {
                let middle = part.lo + part.extent() / 2;
                pending.extend([Interval::new(part.lo, middle - 1), Interval::new(middle, part.hi)]);
            } else {
                found = Some(values.union(found.unwrap_or(values)));
            }
        }
        found.map_or(plain, |found| found.intersection(plain))
    }
}
