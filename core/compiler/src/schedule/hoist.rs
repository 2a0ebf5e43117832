//! `hoist(n)`: lifts a costly coefficient, such as `cos(i * k)` in a transform, into a Func, so that it can be stored.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::math::UnaryShape;
use tintype_ir::rewrite::{copy_vars, definition, map_stage, substitute_vars};
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, Pipeline, Source, UnaryOp};

use super::loops::Subject;
use super::{Origin, Schedule};

/// By Func: whether it follows from its coordinates and the params alone, and so may be evaluated anywhere.
pub(crate) struct DataFree(Vec<bool>);

impl DataFree {
    pub fn of(pipeline: &Pipeline) -> Self {
        let mut known = Self(vec![false; pipeline.funcs.len()]);
        for func in pipeline.realization_order() {
            let definition = &pipeline.funcs[func];
            let nodes = pipeline.exprs.reachable(definition.stages.iter().flat_map(|stage| stage.roots()));
            known.0[func.index()] = matches!(definition.source, Source::Computed)
                && nodes.into_iter().all(|node| known.allows(&pipeline.exprs[node].kind));
        }
        known
    }

    fn allows(&self, kind: &ExprKind) -> bool {
        match *kind {
            ExprKind::Call { func, .. } => self.0.get(func.index()) == Some(&true),
            ExprKind::Report { .. } => false,
            _ => true,
        }
    }
}

impl Schedule {
    /// A stage's coefficients, operands before their users. Each is a largest expression that reads no data, has costly
    /// math, varies with a `for` name, and has fewer variables than its user.
    pub(crate) fn coefficients(&self, func: FuncId, stage: usize, data_free: &DataFree) -> Vec<ExprId> {
        let exprs = &self.pipeline.exprs;
        // For each expression that could be lifted, whether it has costly math.
        let (mut is_costly, mut found) = (FxHashMap::<ExprId, bool>::default(), Vec::new());
        for node in exprs.reachable(self.func(func).stages[stage].roots()) {
            let (kind, operands) = (&exprs[node].kind, exprs.operands(node));
            let is_liftable = data_free.allows(kind)
                && !matches!(
                    kind,
                    ExprKind::Reduce { .. } | ExprKind::Local(_) | ExprKind::Loop { .. } | ExprKind::Store { .. }
                )
                && operands.iter().all(|operand| is_costly.contains_key(operand));
            let has_costly_operand = |operand: &&ExprId| is_costly.get(*operand) == Some(&true);
            let costly: Vec<ExprId> = operands.iter().filter(has_costly_operand).copied().collect();
            if is_liftable {
                is_costly.insert(node, !costly.is_empty() || is_costly_math(kind));
            } else {
                found.extend(costly.into_iter().filter(|&it| exprs[it].free_vars.len() < exprs[node].free_vars.len()));
            }
        }
        let (own, mut classes) = (&self.func(func).vars, FxHashSet::default());
        found.sort_unstable();
        found.retain(|&it| exprs[it].free_vars.iter().any(|var| !own.contains(var)) && classes.insert(exprs[it].class));
        found
    }

    pub(super) fn hoist(&mut self, Subject { func, stage, span }: Subject, index: i64) -> Result<FuncId, Diagnostic> {
        let all = self.coefficients(func, stage, &DataFree::of(&self.pipeline));
        let Some(&coefficient) = usize::try_from(index).ok().and_then(|index| all.get(index)) else {
            let hint = match all.len() {
                0 => "one reads no data, has a function such as `cos` or `exp`, and varies with a `for` name".into(),
                count => format!("they count from 0, and the last that is left is `hoist({})`", count - 1),
            };
            let message = format!("`{}` has no coefficient {index} to hoist", self.stage_name(func, stage));
            return Err(Diagnostic::schedule(span, message).hint(hint));
        };
        let node = self.pipeline.exprs[coefficient].clone();
        // As in the holder, its own variables come first, so that neighbouring threads read neighbouring values.
        let (mut outer, own) = (node.free_vars.to_vec(), &self.func(func).vars);
        tintype_ir::sort::by_key(&mut outer, |var| own.iter().position(|it| it == var).unwrap_or(own.len()));
        let (vars, point) = copy_vars(&mut self.pipeline, &outer);
        self.rename_duplicates(&vars);

        let earlier = self.funcs.iter().filter(|it| it.origin == Some(Origin::Coefficient { of: func })).count();
        let lifted = self.declare(format!("{}.coefficient{earlier}", self.name(func)), node.span, vars, vec![node.ty]);
        let exprs = &mut self.pipeline.exprs;
        let renaming = outer.iter().copied().zip(point.iter().copied()).collect();
        let body = substitute_vars(exprs, &definition(point, vec![coefficient], node.span), &renaming);
        let args = outer.iter().map(|&var| exprs.var(var, node.span)).collect();
        let call = exprs.push(ExprKind::Call { func: lifted, args, component: 0 }, node.ty, node.span);
        let holder = &mut self.pipeline.funcs[func].stages[stage];
        *holder = map_stage(exprs, holder, |exprs, old, new| if exprs[old].class == node.class { call } else { new });
        self.pipeline.funcs[lifted].stages = vec![body];
        self.register(lifted, Some(Origin::Coefficient { of: func }));
        Ok(lifted)
    }
}

fn is_costly_math(kind: &ExprKind) -> bool {
    match *kind {
        ExprKind::Unary(UnaryOp::Math(function), _) => !matches!(function.info().shape, UnaryShape::Rounding),
        ExprKind::Binary(BinaryOp::Math(_), ..) => true,
        _ => false,
    }
}
