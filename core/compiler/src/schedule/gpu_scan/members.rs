//! Finds the indices at which a host reads each of its scans, through the Funcs between them.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::{ExprId, ExprKind, FuncId, VarId};

use super::{Index, ScanGroup, ScannedFunc};
use crate::schedule::Schedule;
use crate::schedule::recurrence::ScanStage;
use crate::schedule::sweep::{Place, Shift};

/// A Func that lies between a host and its scans, or is one of those.
#[derive(Clone, Debug)]
pub(crate) enum Member {
    Inlined(FuncId),
    Scanned { func: FuncId, region: Vec<Interval>, stages: Vec<ScanStage> },
}

impl Member {
    pub fn func(&self) -> FuncId {
        let (Member::Inlined(func) | Member::Scanned { func, .. }) = *self;
        func
    }
}

impl Schedule {
    /// `members` has producers first. Each must be read by the host's definition or by a later member.
    ///
    /// The host may be the last member, which then stands for its own `in()`.
    pub(crate) fn scan_group(&self, host: FuncId, members: &[Member]) -> Result<ScanGroup, Diagnostic> {
        let mut indices: FxHashMap<FuncId, Option<Vec<Index>>> = members.iter().map(|it| (it.func(), None)).collect();
        let own: Vec<Index> =
            (0..self.func(host).vars.len()).map(|dimension| Index::Follows { dimension, offset: 0 }).collect();
        match indices.get_mut(&host) {
            Some(wrapped) => *wrapped = Some(own),
            None => self.follow_calls((host, 0), &vec![Place::Free; own.len()], &own, &mut indices)?,
        }
        for member in members.iter().rev() {
            let own = indices[&member.func()].clone().expect("its readers come after it");
            match member {
                Member::Inlined(func) => {
                    self.follow_calls((*func, 0), &vec![Place::Free; own.len()], &own, &mut indices)?;
                }
                Member::Scanned { func, stages, .. } => {
                    stages
                        .iter()
                        .try_for_each(|it| self.follow_calls((*func, it.stage), &it.places, &own, &mut indices))?;
                }
            }
        }

        let mut feeding = vec![host];
        let inlined = members.iter().rev().filter(|member| matches!(member, Member::Inlined(_))).map(Member::func);
        for reader in Some(host).filter(|host| !indices.contains_key(host)).into_iter().chain(inlined) {
            if feeding.contains(&reader) {
                feeding.extend(self.pipeline.stage_callees(reader, 0).into_iter().map(|call| call.0));
            }
        }
        let (mut funcs, mut reads) = (Vec::new(), FxHashMap::<FuncId, Vec<FuncId>>::default());
        for member in members {
            let func = member.func();
            let callees = (0..self.func(func).stages.len()).flat_map(|stage| self.pipeline.stage_callees(func, stage));
            let mut own: Vec<FuncId> =
                callees.filter_map(|(callee, _)| reads.get(&callee)).flatten().copied().collect();
            own.sort_unstable();
            own.dedup();
            if let Member::Scanned { region, stages, .. } = member.clone() {
                let indices = indices[&func].clone().expect("it is read");
                funcs.push(ScannedFunc {
                    func,
                    indices,
                    region,
                    stages,
                    reads: own.clone(),
                    feeds_host: feeding.contains(&func),
                });
                own.push(func);
            }
            reads.insert(func, own);
        }
        Ok(ScanGroup { funcs })
    }

    /// Records the indices at which a stage reads members, given its `own`. They must agree with those found so far.
    fn follow_calls(
        &self,
        (func, stage): (FuncId, usize),
        places: &[Place],
        own: &[Index],
        found: &mut FxHashMap<FuncId, Option<Vec<Index>>>,
    ) -> Result<(), Diagnostic> {
        // Each variable that follows the host: the coordinate is that variable's shift.
        let variable = |((place, &index), &var): ((&Place, &Index), &VarId)| match (*place, index) {
            (Place::Fixed(_), _) | (_, Index::Whole) => None,
            (Place::Free, _) => Some((Shift { var: Some(var), is_negated: false, offset: 0 }, index)),
            (Place::Loop { each, is_negated, offset }, _) => {
                Some((Shift { var: Some(each.var), is_negated, offset }, index))
            }
        };
        let variables: Vec<(Shift, Index)> =
            places.iter().zip(own).zip(&self.func(func).vars).filter_map(variable).collect();
        let exprs = &self.pipeline.exprs;
        let follow = |&arg: &ExprId| {
            let is_used = |(own, _): &&(Shift, Index)| own.var.is_some_and(|var| exprs[arg].free_vars.contains(&var));
            let Some(&(own, Index::Follows { dimension, offset })) = variables.iter().find(is_used) else {
                return Some(Index::Whole);
            };
            let read = self.shift(arg).filter(|read| read.is_negated == own.is_negated)?;
            Some(Index::Follows { dimension, offset: offset + read.offset - own.offset })
        };
        let is_one_to_one = |indices: &Vec<Index>| {
            let followed = indices.iter().filter_map(|index| match index {
                Index::Follows { dimension, .. } => Some(dimension),
                Index::Whole => None,
            });
            followed.clone().enumerate().all(|(position, own)| followed.clone().take(position).all(|it| it != own))
        };
        for expr in exprs.reachable(self.func(func).stages[stage].roots()) {
            let ExprKind::Call { func: callee, ref args, .. } = exprs[expr].kind else { continue };
            let Some(known) = found.get_mut(&callee).filter(|_| callee != func) else { continue };
            let indices = args.iter().map(follow).collect::<Option<Vec<Index>>>().filter(is_one_to_one);
            if indices.is_none() || known.as_ref().is_some_and(|known| Some(known) != indices.as_ref()) {
                let message = format!("threads can't scan together for this read of `{}`", self.name(callee));
                return Err(Diagnostic::schedule(exprs[expr].span, message).hint(
                    "each point must read a scan at its own coordinates, or at one fixed offset from them; \
                     otherwise scan it inside its `in()`",
                ));
            }
            *known = indices;
        }
        Ok(())
    }
}
