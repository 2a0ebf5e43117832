//! Binds what a caller gives by name, and the shapes of its data, to a pipeline's sizes and params.

use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;
use crate::evaluate;
use crate::limits::MAX_STATIC_OPERATIONS;
use crate::suggest::{closest, did_you_mean, pluralize, quoted_list};
use crate::{Arguments, ExprKind, FuncId, Input, Param, Pipeline, Scalar, SizeId, Type, ValueRange};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParamValue {
    Bool(bool),
    Number(f64),
    /// For an `i64` or a `u64` that an `f64` would round. [`ParamValue::integer`] makes one only then.
    Integer(i128),
}

impl ParamValue {
    pub fn integer(value: i128) -> Self {
        if value.unsigned_abs() <= 1 << 53 { Self::Number(value as f64) } else { Self::Integer(value) }
    }

    /// Rounded, if it is an integer beyond 2^53. A boolean is 0 or 1.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Number(value) => value,
            Self::Integer(value) => value as f64,
        }
    }
}

impl From<Scalar> for ParamValue {
    fn from(value: Scalar) -> Self {
        match value.ty {
            Type::Bool => Self::Bool(value.bits != 0),
            Type::F16 | Type::F32 => Self::Number(value.to_f64()),
            _ => Self::integer(value.to_i128()),
        }
    }
}

/// Where a name is given twice, the later value holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamedArguments {
    /// The type and the extents, innermost first, of each input that has data.
    pub shapes: Vec<(FuncId, Type, Vec<usize>)>,
    pub sizes: Vec<(String, i32)>,
    pub params: Vec<(String, ParamValue)>,
}

/// A size comes from `given.sizes` and the shapes, which must agree, or else from an input's default.
pub fn bind(pipeline: &Pipeline, given: &NamedArguments) -> Result<Arguments, Diagnostic> {
    let params = bind_params(pipeline, given)?;
    let mut sizes = Sizes { pipeline, bound: vec![None; pipeline.sizes.len()] };
    for (name, value) in &given.sizes {
        sizes.set(name, *value)?;
    }
    let shape_of = |id: FuncId| given.shapes.iter().rfind(|(input, ..)| *input == id);
    for (id, input) in pipeline.inputs() {
        if let Some((_, ty, extents)) = shape_of(id) {
            check_type_and_rank(pipeline, id, *ty, extents)?;
            sizes.take_from(id, input, extents);
        }
    }
    for (id, input) in pipeline.inputs() {
        if let (None, Some(default)) = (shape_of(id), &input.default) {
            sizes.take_from(id, input, default.extents());
        }
    }
    let arguments = Arguments { sizes: sizes.values()?, params };
    check_static_exprs(pipeline, &arguments)?;
    for (id, input) in pipeline.inputs() {
        let declared = evaluate::extents(pipeline, &arguments, &input.extents)?;
        match (shape_of(id), &input.default) {
            (Some((_, _, extents)), _) => sizes.check(id, input, &declared, extents, "data")?,
            (None, Some(default)) => sizes.check(id, input, &declared, default.extents(), "default")?,
            (None, None) => {}
        }
        if let Some(output) = input.fed_by.map(|index| &pipeline.outputs[index]) {
            let (func, fed) = (&pipeline.funcs[id], evaluate::extents(pipeline, &arguments, &output.extents)?);
            if fed != declared {
                let message = format!("`{}` has the extents {fed:?}, so it can't feed `{}`", output.name, func.name);
                return Err(
                    Diagnostic::argument(output.span, message).label(func.span, format!("this has {declared:?}"))
                );
            }
        }
    }
    Ok(arguments)
}

/// Refuses arguments with which an extent or the like would take too long to work out, or doesn't fit `i32`.
pub fn check_static_exprs(pipeline: &Pipeline, arguments: &Arguments) -> Result<(), Diagnostic> {
    let (exprs, mut costs) = (&pipeline.exprs, FxHashMap::default());
    // Operands come first, so a reduction's ends have passed by the time that they are evaluated.
    for expr in exprs.reachable(pipeline.static_exprs()) {
        let ExprKind::Reduce { reduction, .. } = exprs[expr].kind else { continue };
        let inside = exprs.reachable(exprs.operands(expr));
        let step: usize = inside.iter().map(|inner| costs.get(inner).copied().unwrap_or(1)).sum();
        let counts = exprs.reductions[reduction].loops.iter().map(|it| evaluate::loop_range(pipeline, arguments, it).1);
        let cost = counts.fold(step, |cost, count| cost.saturating_mul((count as usize).max(1)));
        MAX_STATIC_OPERATIONS.check(cost, exprs[expr].span)?;
        costs.insert(expr, cost);
    }
    for expr in pipeline.static_exprs() {
        let value = evaluate::exact_constant(pipeline, arguments, expr);
        if i32::try_from(value).is_err() {
            let message = format!("this is {value}, and an extent or the end of a range must fit `i32`");
            return Err(Diagnostic::overflow(exprs[expr].span, message).hint("use more dimensions, or smaller sizes"));
        }
    }
    Ok(())
}

fn check_type_and_rank(pipeline: &Pipeline, id: FuncId, ty: Type, extents: &[usize]) -> Result<(), Diagnostic> {
    let func = &pipeline.funcs[id];
    let (name, declared, rank) = (&func.name, func.types[0], func.vars.len());
    if ty != declared {
        return Err(Diagnostic::argument(
            func.span,
            format!("`{name}` is declared as {declared}, but its data is {ty}"),
        )
        .hint(format!("convert the data to {declared}, or declare the input as {ty}")));
    }
    if extents.len() != rank {
        let dimensions = pluralize(rank, "dimension");
        let message = format!("`{name}` has {dimensions}, but its data has {}: {extents:?}", extents.len());
        return Err(Diagnostic::argument(func.span, message));
    }
    if let Some(extent) = extents.iter().find(|&&extent| i32::try_from(extent).is_err()) {
        let message = format!("the data for `{name}` has an extent of {extent}, which doesn't fit in i32");
        return Err(Diagnostic::argument(func.span, message));
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct BoundSize {
    value: i32,
    /// The input that it comes from, unless it was given by name.
    source: Option<FuncId>,
}

struct Sizes<'a> {
    pipeline: &'a Pipeline,
    bound: Vec<Option<BoundSize>>,
}

impl Sizes<'_> {
    fn set(&mut self, name: &str, value: i32) -> Result<(), Diagnostic> {
        let (id, size) = (self.pipeline.sizes.iter_enumerated().find(|(_, size)| size.name == name))
            .ok_or_else(|| unknown_name(self.pipeline, Kind::Size, name))?;
        if value < 0 {
            return Err(Diagnostic::argument(
                size.span,
                format!("the size `{name}` can't be negative, but it is {value}"),
            ));
        }
        self.bound[id.index()] = Some(BoundSize { value, source: None });
        Ok(())
    }

    /// Binds those of the input's sizes that have no value yet.
    fn take_from(&mut self, id: FuncId, input: &Input, extents: &[usize]) {
        for (&expr, &extent) in input.extents.iter().zip(extents) {
            if let ExprKind::Size(size) = self.pipeline.exprs[expr].kind {
                self.bound[size.index()].get_or_insert(BoundSize { value: extent as i32, source: Some(id) });
            }
        }
    }

    fn values(&self) -> Result<Vec<i32>, Diagnostic> {
        let value = |id: SizeId| self.bound[id.index()].map(|size| size.value).ok_or_else(|| self.missing(id));
        self.pipeline.sizes.indices().map(value).collect()
    }

    fn missing(&self, id: SizeId) -> Diagnostic {
        let Pipeline { sizes, exprs, funcs, .. } = self.pipeline;
        let binds_it = |input: &Input| input.extents.iter().any(|&expr| exprs[expr].kind == ExprKind::Size(id));
        let input = self.pipeline.inputs().find(|(_, input)| binds_it(input));
        let input = input.map_or("its input".into(), |(input, _)| format!("`{}`", funcs[input].name));
        let unbound = sizes.iter_enumerated().filter(|(id, _)| self.bound[id.index()].is_none());
        let example: Vec<String> = unbound.map(|(_, size)| format!("{}=512", size.name)).collect();
        Diagnostic::argument(sizes[id].span, format!("the size `{}` has no value", sizes[id].name))
            .hint(format!("give data for {input}, or give sizes such as `{}`", example.join(",")))
    }

    /// Checks the `actual` extents of an input's data or default, as `what` says, against the `declared` ones.
    fn check(
        &self,
        id: FuncId,
        input: &Input,
        declared: &[usize],
        actual: &[usize],
        what: &str,
    ) -> Result<(), Diagnostic> {
        let Some(dimension) = declared.iter().zip(actual).position(|(declared, actual)| declared != actual) else {
            return Ok(());
        };
        let Pipeline { sizes, exprs, funcs, .. } = self.pipeline;
        let extent = &exprs[input.extents[dimension]];
        let message = format!("`{}` must have the extents {declared:?}, but its {what} has {actual:?}", funcs[id].name);
        let mut error = Diagnostic::argument(extent.span, message);
        if let ExprKind::Size(size) = extent.kind {
            let (name, value) = (&sizes[size].name, declared[dimension]);
            error = match self.bound[size.index()].and_then(|size| size.source) {
                Some(source) => {
                    error.label(sizes[size].span, format!("`{}` makes `{name}` {value}", funcs[source].name))
                }
                None => error.hint(format!("`{name}` was given as {value}")),
            };
        }
        if actual.len() > 1 {
            error = error.hint("extents are listed innermost first, which is the reverse of a NumPy shape");
        }
        Err(error)
    }
}

pub fn bind_params(pipeline: &Pipeline, given: &NamedArguments) -> Result<Vec<Scalar>, Diagnostic> {
    let mut values: Vec<Scalar> = pipeline.params.iter().map(|param| param.default).collect();
    for (name, value) in &given.params {
        let (id, param) = (pipeline.params.iter_enumerated().find(|(_, param)| param.name == *name))
            .ok_or_else(|| unknown_name(pipeline, Kind::Param, name))?;
        values[id.index()] = param_value(param, *value)
            .map_err(|problem| Diagnostic::argument(param.span, format!("the param `{name}` {problem}")))?;
    }
    Ok(values)
}

fn param_value(param: &Param, value: ParamValue) -> Result<Scalar, String> {
    let ty = param.default.ty;
    let (number, whole) = match value {
        ParamValue::Bool(value) if ty == Type::Bool => return Ok(Scalar::bool(value)),
        ParamValue::Bool(value) => return Err(format!("takes a number of type {ty}, not `{value}`")),
        ParamValue::Number(number) => (number, number as i128),
        ParamValue::Integer(whole) => (whole as f64, whole),
    };
    if ty == Type::Bool {
        return Err(format!("takes `true` or `false`, not {number}"));
    }
    let scalar = if ty.is_float() { Scalar::from_f64(ty, number) } else { Scalar::from_i128(ty, whole) };
    if !number.is_finite() {
        return Err(format!("takes a finite number, not {number}"));
    }
    if ty.is_integer() && number.fract() != 0.0 {
        return Err(format!("is of type {ty}, so it takes a whole number, not {number}"));
    }
    if let Some(range) = param.range.filter(|&range| !is_within(range, ty, number)) {
        let [low, high] = [range.low, range.high].map(|end| show(ty, end));
        let (dots, note) = if range.includes_high { ("..=", "") } else { ("..", ", which leaves its end out") };
        return Err(format!("is {}, outside its range {low}{dots}{high}{note}", show(ty, number)));
    }
    if !scalar.to_f64().is_finite() || (ty.is_integer() && scalar.to_i128() != whole) {
        let (lowest, highest) = (Scalar::lowest(ty), Scalar::highest(ty));
        return Err(format!("is {}, which doesn't fit in {ty} ({lowest}..={highest})", show(ty, number)));
    }
    Ok(scalar)
}

/// Floats are compared as the param holds them, so that `0.1` is in `0.1..=1.0` however each was rounded.
fn is_within(range: ValueRange, ty: Type, number: f64) -> bool {
    let held = |number: f64| if ty.is_float() { Scalar::from_f64(ty, number).to_f64() } else { number };
    let (low, value, high) = (held(range.low), held(number), held(range.high));
    low <= value && (value < high || (range.includes_high && value == high))
}

fn show(ty: Type, number: f64) -> String {
    match number as f32 {
        single if ty.is_float() && single.is_finite() => format!("{single:?}"),
        _ if number.abs() < 1e15 => number.to_string(),
        _ => format!("{number:e}"),
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Size,
    Param,
}

fn unknown_name(pipeline: &Pipeline, kind: Kind, name: &str) -> Diagnostic {
    let sizes: Vec<&str> = pipeline.sizes.iter().map(|size| size.name.as_str()).collect();
    let params: Vec<&str> = pipeline.params.iter().map(|param| param.name.as_str()).collect();
    let ((kind, known), (other_kind, others)) = match kind {
        Kind::Size => (("size", sizes), ("param", params)),
        Kind::Param => (("param", params), ("size", sizes)),
    };
    let hint = match closest(name, known.iter().copied()) {
        _ if others.contains(&name) => format!("`{name}` is a {other_kind}"),
        Some(nearest) => did_you_mean(nearest),
        None if known.is_empty() => format!("it has no {kind}s"),
        None => format!("its {kind}s are {}", quoted_list(known)),
    };
    Diagnostic::argument(None, format!("the pipeline has no {kind} called `{name}`")).hint(hint)
}
