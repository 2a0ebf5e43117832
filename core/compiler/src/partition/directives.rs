//! The directives of a written schedule that concern one part.

use tintype_ir::{Directive, DirectiveArg, DirectiveKind, Effect, FuncRef, WrittenSchedule};

use super::part::PartInputs;
use super::working::{FusionGroup, WorkingPipeline};

/// The root is an output of the part, so its placement and its storage are fixed.
pub fn for_part(working: &WorkingPipeline, group: &FusionGroup, inputs: &PartInputs) -> Option<WrittenSchedule> {
    let (written, root) = (working.pipeline.schedule.as_ref()?, group.computed[0]);
    let lineage = working.lineage.get(&root);
    let mut kept = vec![Directive::generated(root, 0, DirectiveKind::ComputeRoot)];
    // For each written directive, its index among those that are kept.
    let mut indices: Vec<Option<usize>> = Vec::new();
    for directive in &written.directives {
        let find = |func: FuncRef| match func {
            FuncRef::Returned(index) => indices[index].map(FuncRef::Returned),
            FuncRef::Defined(func) if lineage.is_some_and(|lineage| lineage.original == func) => {
                Some(FuncRef::Defined(root))
            }
            FuncRef::Defined(id) => group.computed.contains(&id).then_some(func),
        };
        let translate = || {
            let kind = &directive.kind;
            let wraps = matches!(kind, DirectiveKind::In { .. } | DirectiveKind::InAll);
            let func = match directive.func {
                FuncRef::Defined(func) if wraps && inputs.contains_key(&func) => FuncRef::Defined(inputs[&func].0[0]),
                func => find(func)?,
            };
            let is_root = func == FuncRef::Defined(root);
            let is_fixed_at_root = wraps || matches!(kind.spec().effect(), Some(Effect::Placement | Effect::Storage));
            if (is_root && is_fixed_at_root) || matches!(kind, DirectiveKind::Output { .. }) {
                return None;
            }
            let stage = match lineage.filter(|_| is_root && !matches!(kind, DirectiveKind::Reduction { .. })) {
                Some(lineage) => lineage.stages.iter().position(|&stage| stage == Some(directive.stage))?,
                None => directive.stage,
            };
            // The readers of a pair may be in other parts, and what a coefficient calls may have become data.
            if matches!(kind, DirectiveKind::PairWith { .. } | DirectiveKind::Hoist { .. }) {
                return None;
            }
            if matches!(kind, DirectiveKind::UnrollRounds { .. } | DirectiveKind::InRound { .. }) {
                return None;
            }
            let kind = kind.map_args(|arg| match arg {
                DirectiveArg::Func(func) => find(func).map(DirectiveArg::Func),
                _ => Some(arg),
            })?;
            Some(Directive { func, stage, kind, span: directive.span })
        };
        let translated = translate();
        indices.push(translated.is_some().then_some(kept.len()));
        kept.extend(translated);
    }
    // A long update with no directives would get a single thread.
    let is_bare = kept.len() == 1 && lineage.is_some();
    Some(WrittenSchedule { auto: written.auto || is_bare, directives: kept })
}
