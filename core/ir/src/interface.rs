//! A pipeline without its definitions and directives: what it takes to bind a call and to list the Funcs.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::diagnostic::Span;
use crate::{
    ExprId, ExprKind, Exprs, ForLoop, Func, FuncId, Output, Param, ParamId, Pipeline, Reduction, ReductionId, Size,
    SizeId, Source, Stage, Type, Var, VarId, WrittenSchedule,
};

/// Its size doesn't depend on how much the definitions expand to. Its ids are the pipeline's, except for expressions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interface {
    /// Those of the ports' extents.
    exprs: IndexVec<ExprId, (ExprKind, Type, Span)>,
    reductions: IndexVec<ReductionId, Reduction>,
    vars: IndexVec<VarId, Var>,
    sizes: IndexVec<SizeId, Size>,
    params: IndexVec<ParamId, Param>,
    funcs: IndexVec<FuncId, Func>,
    outputs: Vec<Output>,
    /// Whether the schedule is `auto`, if there is one.
    schedule: Option<bool>,
    nameless: Vec<FuncId>,
    structural: (Vec<SizeId>, Vec<ParamId>),
}

impl Interface {
    pub fn of(pipeline: &Pipeline) -> Self {
        let inputs = pipeline.inputs().flat_map(|(_, input)| &input.extents);
        let extents = inputs.chain(pipeline.outputs.iter().flat_map(|output| &output.extents));
        let kept = pipeline.exprs.reachable(extents.copied());
        let ids: FxHashMap<ExprId, ExprId> = kept.iter().copied().zip((0..).map(ExprId::from_index)).collect();
        let renumber = |exprs: &mut [ExprId]| exprs.iter_mut().for_each(|expr| *expr = ids[&*expr]);

        let (mut exprs, mut reductions) = (IndexVec::new(), IndexVec::new());
        for node in kept.iter().map(|&expr| &pipeline.exprs[expr]) {
            let mut kind = node.kind.map_operands(|operand| ids[&operand]);
            if let ExprKind::Reduce { reduction, .. } = &mut kind {
                let mut copy = pipeline.exprs.reductions[*reduction].clone();
                for each in &mut copy.loops {
                    *each = ForLoop { start: ids[&each.start], end: ids[&each.end], ..*each };
                }
                renumber(&mut copy.values);
                renumber(copy.filter.as_mut_slice());
                *reduction = reductions.push(copy);
            }
            exprs.push((kind, node.ty, node.span));
        }

        let (mut funcs, mut outputs) = (pipeline.funcs.clone(), pipeline.outputs.clone());
        for func in &mut funcs {
            match &mut func.source {
                Source::Input(input) => renumber(&mut input.extents),
                Source::State { extents, .. } => extents.clear(),
                Source::Computed | Source::Table(_) => {}
            }
            for stage in &mut func.stages {
                *stage = Stage { args: vec![], values: vec![], loops: vec![], condition: None, span: stage.span };
            }
            func.reductions.clear();
        }
        outputs.iter_mut().for_each(|output| renumber(&mut output.extents));
        Self {
            exprs,
            reductions,
            vars: pipeline.vars.clone(),
            sizes: pipeline.sizes.clone(),
            params: pipeline.params.clone(),
            funcs,
            outputs,
            schedule: pipeline.schedule.as_ref().map(|schedule| schedule.auto),
            nameless: pipeline.nameless.clone(),
            structural: (pipeline.structural_sizes.clone(), pipeline.structural_params.clone()),
        }
    }

    /// A pipeline whose stages are empty. It can be bound, but must never be compiled or run.
    pub fn into_pipeline(self) -> Pipeline {
        let Self { exprs: nodes, reductions, vars, sizes, params, funcs, outputs, schedule, nameless, structural } =
            self;
        let (structural_sizes, structural_params) = structural;
        let mut exprs = Exprs::default();
        exprs.reductions = reductions;
        nodes.into_iter().for_each(|(kind, ty, span)| _ = exprs.push(kind, ty, span));
        let schedule = schedule.map(|auto| WrittenSchedule { auto, directives: vec![] });
        Pipeline {
            exprs,
            vars,
            sizes,
            params,
            funcs,
            outputs,
            schedule,
            nameless,
            structural_sizes,
            structural_params,
            ..Pipeline::default()
        }
    }
}
