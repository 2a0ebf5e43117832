//! The part of a written schedule that concerns one piece.

use super::piece::StandIns;
use super::work::{Group, Work};
use tintype_ir::{Directive, DirectiveKind, FuncRef, WrittenSchedule};

/// The root is an output of the piece, so where it is computed and how it is stored are no longer open.
pub fn for_piece(work: &Work, group: &Group, stand_ins: &StandIns) -> Option<WrittenSchedule> {
    let (written, root) = (work.pipeline.schedule.as_ref()?, group.computed[0]);
    let lineage = work.lineage.get(&root);
    let at_root = DirectiveKind::ComputeRoot;
    let mut kept =
        vec![Directive { func: FuncRef::Defined(root), stage: 0, kind: at_root, span: work.func(root).span }];
    // For each written directive, its place among those that are kept.
    let mut places: Vec<Option<usize>> = Vec::new();
    for directive in &written.directives {
        let find = |func: FuncRef| match func {
            FuncRef::Returned(index) => places[index].map(FuncRef::Returned),
            FuncRef::Defined(func) if lineage.is_some_and(|lineage| lineage.original == func) => {
                Some(FuncRef::Defined(root))
            }
            FuncRef::Defined(id) => group.computed.contains(&id).then_some(func),
        };
        let translate = || {
            let stand_in = match (directive.func, &directive.kind) {
                (FuncRef::Defined(func), DirectiveKind::In(_)) => stand_ins.get(&func),
                _ => None,
            };
            let func = stand_in.map(|(parts, _)| FuncRef::Defined(parts[0])).or_else(|| find(directive.func))?;
            let is_root = func == FuncRef::Defined(root);
            let kind = match directive.kind.clone() {
                DirectiveKind::ComputeAt(host, name) if !is_root => DirectiveKind::ComputeAt(find(host)?, name),
                DirectiveKind::StoreAt(host, name) if !is_root => DirectiveKind::StoreAt(find(host)?, name),
                DirectiveKind::In(Some(reader)) if !is_root => DirectiveKind::In(Some(find(reader)?)),
                DirectiveKind::ComputeRoot
                | DirectiveKind::ComputeInline
                | DirectiveKind::ComputeAt(..)
                | DirectiveKind::StoreRoot
                | DirectiveKind::StoreAt(..)
                | DirectiveKind::In(_)
                | DirectiveKind::Bound { .. }
                | DirectiveKind::ReorderStorage(_)
                    if is_root =>
                {
                    return None;
                }
                DirectiveKind::Output(_) => return None,
                other => other,
            };
            let stage = match lineage.filter(|_| is_root && !matches!(kind, DirectiveKind::Reduction(_))) {
                Some(lineage) => lineage.stages.iter().position(|&stage| stage == Some(directive.stage))?,
                None => directive.stage,
            };
            Some(Directive { func, stage, kind, span: directive.span })
        };
        let translated = translate();
        places.push(translated.is_some().then_some(kept.len()));
        kept.extend(translated);
    }
    // A long update that nothing was written for would get a single thread.
    let is_bare = kept.len() == 1 && lineage.is_some();
    Some(WrittenSchedule { auto: written.auto || is_bare, directives: kept })
}
