//! Rewrites a pipeline so that one plan serves whatever values its floats are edited to.
//!
//! Each float becomes a driven param, for all of whose values the compiler must make a plan hold. One that the
//! compiler evaluates, as in an extent, a loop's range or a schedule's number, stays a constant.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use tintype_runtime::compiler::ir::bounds::StaticParams;
use tintype_runtime::compiler::ir::{Arguments, ExprKind, Exprs, ParamId, Pipeline, Stage};
use tintype_runtime::{Driver, Param, Scalar, Span, Type};

use super::constants::{Floats, with_tables_as_funcs};
use super::subject::Subject;

/// Every kernel declares them all. Any further floats stay constants.
const MAX_UNIFORMS: usize = 256;

/// What to do with the floats and the params that reach an index.
#[derive(Clone, Copy, PartialEq)]
pub enum Indices {
    /// They are uniforms too. That compiles only if each index is bounded without them, as by a clamp.
    Vary,
    Fixed,
}

/// Which values a stand-in's plan takes as it runs, and which it was made for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Uniforms {
    /// For each param after the pipeline's own, unless it is unused: a key that survives edits of other Funcs, and the
    /// index of its float.
    slots: Vec<Option<(String, usize)>>,
    /// By index.
    fixed_floats: Vec<(usize, Scalar)>,
    fixed_params: Vec<(usize, Scalar)>,
}

impl Uniforms {
    /// Whether the plan holds for these values, in a pipeline of the same structure.
    pub fn hold_for(&self, floats: &[Scalar], params: &[Scalar]) -> bool {
        let agree = |fixed: &[(usize, Scalar)], now: &[Scalar]| fixed.iter().all(|&(index, value)| now[index] == value);
        agree(&self.fixed_floats, floats) && agree(&self.fixed_params, params)
    }

    pub(super) fn fix_the_same_as(&self, other: &Self) -> bool {
        (&self.fixed_floats, &self.fixed_params) == (&other.fixed_floats, &other.fixed_params)
    }

    /// The values of the params after the pipeline's own.
    pub fn values(&self, floats: &[Scalar]) -> Vec<Scalar> {
        self.slots.iter().map(|slot| slot.as_ref().map_or(zero(), |&(_, index)| floats[index])).collect()
    }
}

pub struct StandIn {
    pub ir: Pipeline,
    pub arguments: Arguments,
    pub uniforms: Uniforms,
}

impl StandIn {
    /// A float keeps the slot that it had in `earlier`, so that the kernels of unchanged Funcs stay the same.
    pub fn new(original: &Pipeline, subject: &Subject, indices: Indices, earlier: Option<&Uniforms>) -> Self {
        let (original, arguments) = (&*with_tables_as_funcs(original), &subject.arguments);
        let floats = Floats::of(original, &subject.source);
        let evaluated = original.exprs.reachable(original.static_exprs());
        let mut fixed: HashSet<usize> = evaluated.iter().filter_map(|expr| floats.indices.get(expr).copied()).collect();
        // The hash of the structure already tells apart the values that expand differently.
        let mut ir = Pipeline { structural_params: vec![], ..original.clone() };
        match indices {
            Indices::Vary => {
                let read =
                    |expr: &_| if let ExprKind::Param(id) = original.exprs[*expr].kind { Some(id) } else { None };
                drive_static_params(&mut ir, &evaluated.iter().filter_map(read).collect());
            }
            Indices::Fixed => fixed.extend(floats_in_indices(original, &floats)),
        }
        let mut varying = keyed_floats(original, &floats);
        varying.retain(|(_, index)| !fixed.contains(index));
        fixed.extend(varying.drain(varying.len().min(MAX_UNIFORMS)..).map(|(_, index)| index));
        let slots = assign_slots(varying, earlier.map_or(&[], |earlier| &earlier.slots));

        let mut params = HashMap::new();
        for slot in &slots {
            let param = ir.params.push(uniform(Some(Driver::Clock)));
            params.extend(slot.as_ref().map(|&(_, index)| (index, param)));
        }
        replace_floats(&mut ir, &floats, &params);

        let static_params = StaticParams::of(&ir);
        let own_params = original.params.indices().filter(|&id| static_params.is_static(id));
        let fixed_params = own_params.map(|id| (id.index(), arguments.params[id.index()])).collect();
        let fixed_floats =
            floats.values.iter().copied().enumerate().filter(|(index, _)| fixed.contains(index)).collect();
        let uniforms = Uniforms { slots, fixed_floats, fixed_params };
        let params = [arguments.params.clone(), uniforms.values(&floats.values)].concat();
        Self { ir, arguments: Arguments { sizes: arguments.sizes.clone(), params }, uniforms }
    }
}

fn zero() -> Scalar {
    Scalar::from_f64(Type::F32, 0.0)
}

fn uniform(driver: Option<Driver>) -> Param {
    Param { name: "edited".into(), span: Span::default(), default: zero(), range: None, driver }
}

/// Which driver doesn't matter, as long as it suits the type. An integer needs a range, or its regions would be vast.
fn drive_static_params(ir: &mut Pipeline, evaluated: &HashSet<ParamId>) {
    let static_params = StaticParams::of(ir);
    for (id, param) in ir.params.iter_mut_enumerated() {
        if static_params.is_static(id) && !evaluated.contains(&id) {
            param.driver = match param.default.ty {
                Type::F32 => Some(Driver::Clock),
                Type::I32 | Type::U32 if param.range.is_some() => Some(Driver::Frame),
                _ => None,
            };
        }
    }
}

/// Those that would be static, if they were params.
fn floats_in_indices(original: &Pipeline, floats: &Floats) -> Vec<usize> {
    let mut trial = original.clone();
    let params = (0..floats.values.len()).map(|index| (index, trial.params.push(uniform(None)))).collect();
    replace_floats(&mut trial, floats, &params);
    let static_params = StaticParams::of(&trial);
    params.into_iter().filter(|&(_, param)| static_params.is_static(param)).map(|(index, _)| index).collect()
}

/// The floats that a definition uses, each keyed by the first Func to use it and its position there.
fn keyed_floats(ir: &Pipeline, floats: &Floats) -> Vec<(String, usize)> {
    let (mut keyed, mut seen) = (Vec::new(), HashSet::new());
    for func in &ir.funcs {
        let used = ir.exprs.reachable(func.stages.iter().flat_map(Stage::roots));
        let own = used.iter().filter_map(|expr| floats.indices.get(expr).copied()).filter(|&index| seen.insert(index));
        keyed.extend(own.enumerate().map(|(position, index)| (format!("{} {position}", func.name), index)));
    }
    keyed
}

fn assign_slots(floats: Vec<(String, usize)>, earlier: &[Option<(String, usize)>]) -> Vec<Option<(String, usize)>> {
    let (mut slots, mut unplaced) = (vec![None; earlier.len()], Vec::new());
    for float in floats {
        let own = earlier.iter().position(|slot| slot.as_ref().is_some_and(|(key, _)| *key == float.0));
        match own.filter(|&slot| slots[slot].is_none()) {
            Some(slot) => slots[slot] = Some(float),
            None => unplaced.push(float),
        }
    }
    let mut unplaced = unplaced.into_iter();
    slots.iter_mut().filter(|slot| slot.is_none()).for_each(|slot| *slot = unplaced.next());
    slots.extend(unplaced.map(Some));
    slots
}

/// Builds the expressions anew in the same order, so that every id, in a schedule too, keeps its meaning.
fn replace_floats(ir: &mut Pipeline, floats: &Floats, params: &HashMap<usize, ParamId>) {
    let mut exprs = Exprs::default();
    exprs.reductions = ir.exprs.reductions.clone();
    exprs.loops = ir.exprs.loops.clone();
    for id in ir.exprs.indices() {
        let (node, param) = (&ir.exprs[id], floats.indices.get(&id).and_then(|index| params.get(index)));
        exprs.push(param.map_or_else(|| node.kind.clone(), |&param| ExprKind::Param(param)), node.ty, node.span);
    }
    ir.exprs = exprs;
}
