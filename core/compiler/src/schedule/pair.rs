//! `pair_with`: one tuple that holds two Funcs, so that one kernel or one tile computes both.

use rustc_hash::FxHashSet;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::rewrite::{call_components, copy_vars, definition, rewrite_stage};
use tintype_ir::{ExprKind, FuncId};

use super::Schedule;

impl Schedule {
    /// `first.pair_with(second)`. `written_at` is `None` for the compiler's own, which checks the regions itself.
    pub(super) fn pair(&mut self, funcs: [FuncId; 2], written_at: Option<Span>) -> Result<FuncId, Diagnostic> {
        let [first, second] = funcs.map(|func| self.name(func).to_owned());
        let span = written_at.unwrap_or(self.func(funcs[0]).span);
        let refuse =
            |why: &str| Diagnostic::schedule(span, format!("`{first}` can't be paired with `{second}`: {why}"));
        let [own, other] = funcs.map(|func| self.func(func));
        if funcs[0] == funcs[1] {
            return Err(refuse("they are one Func"));
        } else if !other.is_computed() {
            return Err(refuse("that is data, not a Func"));
        } else if !self.share_rounds(funcs) {
            return Err(refuse("they aren't computed in the rounds of the same iteration"));
        } else if own.vars.len() != other.vars.len() {
            return Err(refuse(&format!("they have {} and {} dimensions", own.vars.len(), other.vars.len())));
        }
        let (vars, types, offset) = (own.vars.clone(), [&own.types[..], &other.types].concat(), own.types.len());
        let before = written_at.map(|_| self.infer_regions()).transpose()?;

        let upstream = self.with_producers(funcs);
        let mut readers = funcs.map(|func| self.readers(func)).concat();
        readers.retain(|reader| !upstream.contains(reader));
        if readers.is_empty() {
            return Err(refuse("no later Func reads either"));
        }
        let (vars, args) = copy_vars(&mut self.pipeline, &vars);
        let values = funcs.map(|func| call_components(&mut self.pipeline, func, &args, span)).concat();
        let pair = self.declare(format!("{first}.pair_with({second})"), span, vars, types);
        self.pipeline.funcs[pair].stages.push(definition(args, values, span));
        self.register(pair, None);
        for reader in readers {
            for stage in &mut self.pipeline.funcs[reader].stages {
                *stage = rewrite_stage(&mut self.pipeline.exprs, stage, |exprs, expr| {
                    let ExprKind::Call { func, ref args, component } = exprs[expr].kind else { return None };
                    let component = component + offset * funcs.iter().position(|&member| member == func)?;
                    let call = ExprKind::Call { func: pair, args: args.clone(), component };
                    Some(exprs.push(call, exprs[expr].ty, exprs[expr].span))
                });
            }
        }
        if before.is_some_and(|before| !self.infer_regions().is_ok_and(|after| have_same_needs(&before, &after, funcs)))
        {
            let hint = "pair Funcs that are needed over the same region";
            return Err(refuse("one would be computed where only the other is needed").hint(hint));
        }
        Ok(pair)
    }

    /// `funcs`, and all that they read, directly or not.
    fn with_producers(&self, funcs: [FuncId; 2]) -> FxHashSet<FuncId> {
        let (mut found, mut pending) = (FxHashSet::default(), funcs.to_vec());
        while let Some(func) = pending.pop() {
            if found.insert(func) {
                pending.extend(self.pipeline.dependencies(func));
            }
        }
        found
    }
}

/// Whether the same region of each of `funcs` is needed before a rewrite and after it.
pub(crate) fn have_same_needs(before: &Regions, after: &Regions, funcs: impl IntoIterator<Item = FuncId>) -> bool {
    funcs.into_iter().all(|func| before.get(func).map(|it| &it.needed) == after.get(func).map(|it| &it.needed))
}
