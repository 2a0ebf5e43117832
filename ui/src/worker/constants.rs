//! Separates a pipeline's float constants from all the rest of it, to tell when an edit has changed nothing else.
//!
//! It works on the Func IR, where `2 * sigma * sigma` is one constant. So whatever the front end does with a value, as
//! in choosing an `if`, shows as a change of the structure.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use tintype_runtime::compiler::ir::bounds::StaticParams;
use tintype_runtime::compiler::ir::rewrite::definition;
use tintype_runtime::compiler::ir::{
    BinaryOp, DirectiveArg, ExprId, ExprKind, Func, Loop, Pipeline, Source, WrittenSchedule,
};
use tintype_runtime::{Array, Scalar, Span, Type};

/// The floats of a larger table stay data.
const MAX_TABLE_VALUES: usize = 64;

#[derive(Debug, Serialize, Deserialize)]
pub struct Constants {
    /// A hash of all that a plan depends on but `floats`, spans and the params' defaults.
    pub structure: u64,
    pub floats: Vec<Scalar>,
    /// For each param: whether an exact plan holds only for one value of it.
    pub is_static: Vec<bool>,
    /// If sizes or params decide its structure, each run needs constants of its own.
    pub depends_on_arguments: bool,
}

/// The finite `f32` constants. Those that one piece of text gives, as in each use of a `def`, count as one.
pub struct Floats {
    pub values: Vec<Scalar>,
    /// Into `values`.
    pub indices: HashMap<ExprId, usize>,
}

impl Floats {
    pub fn of(ir: &Pipeline, source: &str) -> Self {
        // The parts of a tuple or a table share a span, and are edited one by one.
        let is_one_value = |span: Span| source.get(span.range()).is_some_and(|it| !it.is_empty() && !it.contains(','));
        let (mut values, mut indices, mut known) = (Vec::new(), HashMap::new(), HashMap::new());
        for id in ir.exprs.indices() {
            if let ExprKind::Const(value) = ir.exprs[id].kind
                && value.ty == Type::F32
                && value.to_f64().is_finite()
            {
                let span = ir.exprs[id].span;
                let index = *known.entry((span, value, (!is_one_value(span)).then_some(id))).or_insert(values.len());
                values.extend((index == values.len()).then_some(value));
                indices.insert(id, index);
            }
        }
        Self { values, indices }
    }
}

impl Constants {
    pub(super) fn of(pipeline: &tintype_runtime::Pipeline, source: &str) -> Self {
        let (ir, depends_on_arguments) = (pipeline.ir(), pipeline.depends_on_arguments());
        let (static_params, ir) = (StaticParams::of(ir), &*with_tables_as_funcs(ir));
        let floats = Floats::of(ir, source);
        let is_static = ir.params.indices().map(|param| static_params.is_static(param)).collect();
        let mut hasher = DefaultHasher::new();
        hash_structure(ir, &floats, &mut hasher);
        Self { structure: hasher.finish(), floats: floats.values, is_static, depends_on_arguments }
    }
}

/// Turns each small table of floats, such as a palette, into a Func that selects among constants.
pub fn with_tables_as_funcs(original: &Pipeline) -> Cow<'_, Pipeline> {
    let mut ir = Cow::Borrowed(original);
    for (id, func) in original.funcs.iter_enumerated() {
        let Source::Table(table) = &func.source else { continue };
        if table.ty() != Type::F32 || !(1..=MAX_TABLE_VALUES).contains(&table.len()) {
            continue;
        }
        let (Pipeline { exprs, funcs, .. }, span) =
            (ir.to_mut(), Span { start: func.span.start, end: func.span.start });
        let args: Vec<ExprId> = func.vars.iter().map(|&var| exprs.var(var, span)).collect();
        let mut index = exprs.constant(Scalar::i32(0), span);
        for (&coordinate, &extent) in args.iter().zip(table.extents()).rev() {
            let extent = exprs.constant(Scalar::i32(extent as i32), span);
            let outer = exprs.binary(BinaryOp::Mul, index, extent, span);
            index = exprs.binary(BinaryOp::Add, outer, coordinate, span);
        }
        let arms = table.scalars().map(|value| exprs.constant(value, span)).collect();
        let value = exprs.push(ExprKind::Mux { index, arms }, Type::F32, span);
        (funcs[id].source, funcs[id].stages) = (Source::Computed, vec![definition(args, vec![value], span)]);
    }
    ir
}

fn hash_structure(ir: &Pipeline, floats: &Floats, hasher: &mut DefaultHasher) {
    (ir.exprs.len(), ir.exprs.reductions.len(), ir.sizes.len(), ir.params.len(), ir.funcs.len()).hash(hasher);
    for id in ir.exprs.indices() {
        let index = floats.indices.get(&id);
        (index, index.is_none().then_some(&ir.exprs[id].kind), ir.exprs[id].ty).hash(hasher);
    }
    for reduction in &ir.exprs.reductions {
        (reduction.kind, &reduction.loops, reduction.filter, &reduction.values).hash(hasher);
    }
    ir.exprs.loops.iter().for_each(|each| Loop { span: Span::default(), ..each.clone() }.hash(hasher));
    ir.params.iter().for_each(|param| (param.extremes(), param.range.is_some(), param.driver).hash(hasher));
    ir.funcs.iter().for_each(|func| hash_func(func, hasher));
    ir.iterations.iter().for_each(|it| (it.rounds, it.counter, &it.carried, it.done).hash(hasher));
    ir.outputs.len().hash(hasher);
    ir.outputs.iter().for_each(|output| (output.func, output.ty, &output.extents).hash(hasher));
    ir.schedule.iter().for_each(|schedule| hash_schedule(schedule, hasher));
}

fn hash_func(func: &Func, hasher: &mut DefaultHasher) {
    (&func.vars, &func.types, &func.reductions, discriminant(&func.source), func.stages.len()).hash(hasher);
    match &func.source {
        Source::Computed => {}
        Source::Input(input) => input.extents.hash(hasher),
        Source::Table(table) => hash_array(table, hasher),
        Source::State { iteration, extents } => (iteration, extents).hash(hasher),
    }
    func.stages.iter().for_each(|stage| (&stage.args, &stage.values, &stage.loops, stage.condition).hash(hasher));
}

fn hash_array(array: &Array, hasher: &mut DefaultHasher) {
    (array.ty(), array.extents(), array.bytes()).hash(hasher);
}

fn hash_schedule(schedule: &WrittenSchedule, hasher: &mut DefaultHasher) {
    schedule.auto.hash(hasher);
    for directive in &schedule.directives {
        (format!("{:?}", directive.func), directive.stage, discriminant(&directive.kind)).hash(hasher);
        for argument in directive.kind.args() {
            match argument {
                DirectiveArg::Loop(name) => name.var.hash(hasher),
                without_span => format!("{without_span:?}").hash(hasher),
            }
        }
    }
}
