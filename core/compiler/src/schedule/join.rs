//! `join`: takes the steps of two reductions in one set of loops, so that they read what they have in common once.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::rewrite::{call_components, copy_vars, definition, rewrite_stage};
use tintype_ir::{ExprId, ExprKind, FuncId, Stage, VarId};

use super::dependence::default_nest;
use super::{Merge, Origin, Schedule};

impl Schedule {
    /// Why the two can't be joined, but for their regions and their conditions.
    pub(crate) fn join_obstacle(&self, funcs: [FuncId; 2]) -> Option<String> {
        let [first, second] = funcs.map(|func| self.name(func));
        for func in funcs {
            let (definition, own, name) = (self.func(func), self.of(func), self.name(func));
            let is_pointwise = (0..definition.vars.len()).all(|dimension| self.is_always_free(func, dimension));
            if definition.stages.len() != 2 || !is_pointwise || !matches!(self.merge_of(func, 1), Some(Merge::Fold(_)))
            {
                return Some(format!(
                    "`{name}` is not a sum, a product, a minimum or a maximum for each of its points"
                ));
            }
            if own.nests.iter().any(|nest| !nest.is_unscheduled() || !nest.transforms.is_empty())
                || own.inlines_definition
            {
                return Some(format!("the loops of `{name}` are scheduled already"));
            }
        }
        let ranges = |func: FuncId| {
            Vec::from_iter(self.func(func).stages[1].loops.iter().map(|each| (self.range(each), each.reversed)))
        };
        let needs = |[reader, read]: [FuncId; 2]| self.pipeline.topological_order([reader].into_iter()).contains(&read);
        if funcs[0] == funcs[1] {
            Some(format!("`{first}` can't be joined with itself"))
        } else if self.func(funcs[0]).vars.len() != self.func(funcs[1]).vars.len()
            || ranges(funcs[0]) != ranges(funcs[1])
        {
            Some(format!("`{first}` and `{second}` differ in their variables or the ranges of their `for` names"))
        } else if needs(funcs) || needs([funcs[1], funcs[0]]) {
            Some(format!("one of `{first}` and `{second}` needs the other's result"))
        } else if !self.share_rounds(funcs) {
            Some(format!("`{first}` and `{second}` aren't computed in the rounds of the same iteration"))
        } else {
            None
        }
    }

    /// Gives a Func with the components of both, of which each is then a copy. `span` is the written directive's.
    pub(super) fn join(&mut self, funcs: [FuncId; 2], span: Option<Span>) -> Result<FuncId, Diagnostic> {
        let [first, second] = funcs.map(|func| self.name(func).to_owned());
        let refuse = |reason: String| Diagnostic::schedule(span, format!("`join` can't apply: {reason}"));
        if let Some(reason) = self.join_obstacle(funcs) {
            return Err(refuse(reason));
        }
        // The automatic scheduler has the regions at hand.
        if let Some(regions) = span.map(|_| self.infer_regions()).transpose()?
            && regions.get(funcs[0]).map(|it| &it.stored) != regions.get(funcs[1]).map(|it| &it.stored)
        {
            return Err(refuse(format!("`{first}` and `{second}` are needed at different points")));
        }
        let original = self.func(funcs[0]).clone();
        let (vars, args) = copy_vars(&mut self.pipeline, &original.vars);
        let types = funcs.iter().flat_map(|&func| self.func(func).types.clone()).collect();
        let joined = self.declare(format!("{first}.join({second})"), original.span, vars, types);
        let loops = &original.stages[1].loops;
        let steps: Vec<ExprId> = loops.iter().map(|each| self.pipeline.exprs.var(each.var, original.span)).collect();
        let offsets = [0, original.types.len()];

        let [mut stages, others] = [0, 1].map(|it| self.stages_for(funcs[it], (joined, offsets[it]), &args, &steps));
        let conditions = [&stages, &others].map(|stages| stages[1].condition.map(|it| self.pipeline.exprs[it].class));
        if conditions[0] != conditions[1] {
            return Err(refuse(format!("`{first}` and `{second}` have different conditions")));
        }
        stages.iter_mut().zip(others).for_each(|(stage, other)| stage.values.extend(other.values));
        self.pipeline.funcs[joined].stages = stages;
        self.register(joined, Some(Origin::Partial { of: funcs[0] }));

        for (func, offset) in funcs.into_iter().zip(offsets) {
            let (Stage { args, span, .. }, count) = (self.func(func).stages[0].clone(), self.func(func).types.len());
            let values = call_components(&mut self.pipeline, joined, &args, span)[offset..][..count].to_vec();
            self.pipeline.funcs[func].stages = vec![definition(args, values, span)];
            self.of_mut(func).nests = vec![default_nest(&self.pipeline, &self.arguments, func, 0)];
        }
        Ok(joined)
    }

    /// The stages of `func` over the variables `args` and `steps`, with its components at `offset` in `joined`.
    fn stages_for(
        &mut self,
        func: FuncId,
        (joined, offset): (FuncId, usize),
        args: &[ExprId],
        steps: &[ExprId],
    ) -> Vec<Stage> {
        let own = self.func(func).clone();
        let vars = own.vars.iter().copied().chain(own.stages[1].loops.iter().map(|each| each.var));
        let renamed: FxHashMap<VarId, ExprId> = vars.zip(args.iter().chain(steps).copied()).collect();
        let old = call_components(&mut self.pipeline, joined, args, own.span);
        let rewrite = |stage| {
            rewrite_stage(&mut self.pipeline.exprs, stage, |exprs, expr| match exprs[expr].kind {
                ExprKind::Var(var) => renamed.get(&var).copied(),
                ExprKind::Call { func: callee, component, .. } if callee == func => Some(old[offset + component]),
                _ => None,
            })
        };
        own.stages.iter().map(rewrite).collect()
    }
}
