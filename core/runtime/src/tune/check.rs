//! Compares a candidate's outputs with the expected ones, by a pipeline, so that neither leaves the device.

use tintype_ir::evaluate;
use tintype_ir::{Arguments, BinaryOp, ExprId, ExprKind, FuncId, UnaryOp};

use crate::{Array, Buffer, Call, Device, Error, Pipeline, Runner, Type};

/// Schedules round floats differently. These are relative to a value's magnitude plus its output's mean magnitude.
const F32_TOLERANCE: f64 = 1e-4;
const F16_TOLERANCE: f64 = 2e-3;
/// Rounding in a continuous computation never causes this much error.
const GROSS_ERROR: f64 = 2e-2;
/// Rounding may flip a cast or a comparison at this share of the points.
const FLIPPED_SHARE: f64 = 0.005;
/// In a small output, such as a histogram, one flipped point may be a larger share.
const MIN_FLIPPED_POINTS: f64 = 16.0;
/// Integers that reach this are taken for quantised floats, which may be a step apart. Smaller ones may be labels.
const QUANTISED_MAGNITUDE: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Same,
    /// Some values differ, which the rounding of floats could explain.
    Inconclusive,
    /// Only a bug explains the difference.
    Wrong,
}

/// How far the rounding of floats can move an output.
#[derive(Clone, Copy)]
struct Sensitivity {
    has_floats: bool,
    rounds_to_f16: bool,
    /// A float is compared, or rounded to a whole number, so that any small error can make a large one.
    is_discontinuous: bool,
}

impl Sensitivity {
    fn of(ir: &tintype_ir::Pipeline, output: FuncId) -> Self {
        let (mut funcs, mut next) = (vec![output], 0);
        while let Some(&func) = funcs.get(next) {
            for (callee, _) in (0..ir.funcs[func].stages.len()).flat_map(|stage| ir.stage_callees(func, stage)) {
                if !funcs.contains(&callee) {
                    funcs.push(callee);
                }
            }
            next += 1;
        }
        let roots = funcs.iter().flat_map(|&func| &ir.funcs[func].stages).flat_map(|stage| stage.roots());
        let (exprs, is_float) = (ir.exprs.reachable(roots), |expr: ExprId| ir.exprs[expr].ty.is_float());
        let is_discontinuity = |expr: ExprId| match ir.exprs[expr].kind {
            ExprKind::Unary(UnaryOp::Math(function), _) => function.is_rounding(),
            ExprKind::Binary(BinaryOp::Math(function), ..) => function.info().is_discontinuous,
            ExprKind::Unary(UnaryOp::Fract, _) | ExprKind::Binary(BinaryOp::Rem, ..) => is_float(expr),
            _ => !is_float(expr) && ir.exprs.operands(expr).into_iter().any(is_float),
        };
        let is_f16_cast =
            |expr: ExprId| matches!(ir.exprs[expr], tintype_ir::Expr { kind: ExprKind::Cast(_), ty: Type::F16, .. });
        Self {
            has_floats: exprs.iter().copied().any(is_float),
            rounds_to_f16: exprs.iter().copied().any(is_f16_cast) || ir.funcs[output].types[0] == Type::F16,
            is_discontinuous: exprs.iter().copied().any(is_discontinuity),
        }
    }
}

struct Output {
    name: String,
    sensitivity: Sensitivity,
    comparison: Pipeline,
    runner: Runner,
}

pub struct Checker {
    outputs: Vec<Output>,
    expected: Vec<Buffer>,
}

impl Checker {
    pub fn new(device: &Device, pipeline: &Pipeline, arguments: &Arguments) -> Result<Self, Error> {
        let (ir, mut outputs, mut expected) = (pipeline.ir(), Vec::new(), Vec::new());
        for (output, port) in ir.outputs.iter().zip(pipeline.outputs()) {
            let (extents, sensitivity) =
                (evaluate::extents(ir, arguments, &output.extents)?, Sensitivity::of(ir, output.func));
            let comparison = Pipeline::parse(&comparison(port.ty, extents.len().max(1), sensitivity))?;
            outputs.push(Output { name: port.name.clone(), sensitivity, comparison, runner: Runner::new(device) });
            expected.push(Buffer::new(port.ty, &extents));
        }
        Ok(Self { outputs, expected })
    }

    pub fn expected(&self) -> &[Buffer] {
        &self.expected
    }

    pub fn bytes(&self) -> usize {
        self.expected.iter().map(|buffer| buffer.ty().bytes() * buffer.extents().iter().product::<usize>()).sum()
    }

    /// New buffers, in which no earlier candidate's results can be mistaken for another's.
    pub fn new_outputs(&self) -> Vec<Buffer> {
        self.expected.iter().map(|buffer| Buffer::new(buffer.ty(), buffer.extents())).collect()
    }

    pub fn with_outputs<'a>(&self, call: Call<'a>, buffers: &[Buffer]) -> Call<'a> {
        self.outputs.iter().zip(buffers).fold(call, |call, (output, buffer)| call.output_buffer(&output.name, buffer))
    }

    pub async fn compare(&mut self, found: &[Buffer]) -> Result<Verdict, Error> {
        let mut verdict = Verdict::Same;
        for ((output, expected), found) in self.outputs.iter_mut().zip(&self.expected).zip(found) {
            let call =
                Call::new().input_buffer("a", &as_input(expected).await?).input_buffer("b", &as_input(found).await?);
            let counts = output.runner.run(&output.comparison, &call).await?.outputs;
            let [mismatches, gross_mismatches] = [0, 1].map(|index| counts[index].get(0).to_f64());
            let flipped = FLIPPED_SHARE * expected.extents().iter().product::<usize>() as f64;
            let allowed_mismatches = if expected.ty().is_float() { 0.0 } else { flipped };
            let allowed_gross_mismatches =
                if output.sensitivity.is_discontinuous { flipped.max(MIN_FLIPPED_POINTS) } else { 0.0 };
            if gross_mismatches > allowed_gross_mismatches {
                return Ok(Verdict::Wrong);
            }
            if gross_mismatches > 0.0 || mismatches > allowed_mismatches {
                verdict = Verdict::Inconclusive;
            }
        }
        Ok(verdict)
    }
}

/// An input has at least one dimension.
async fn as_input(buffer: &Buffer) -> Result<Buffer, Error> {
    if !buffer.extents().is_empty() {
        return Ok(buffer.clone());
    }
    let bytes = buffer.read().await?.bytes().to_vec();
    Ok(Array::from_bytes(buffer.ty(), vec![1], bytes).expect("it has one element").into())
}

/// A pipeline that counts the points at which `a` and `b` differ, and those at which they differ grossly.
fn comparison(ty: Type, dimensions: usize, sensitivity: Sensitivity) -> String {
    let list = |each: &dyn Fn(usize) -> String| (0..dimensions).map(each).collect::<Vec<_>>().join(", ");
    let (extents, at, loops) =
        (list(&|n| format!("N{n}")), list(&|n| format!("i{n}")), list(&|n| format!("i{n} in 0..N{n}")));
    let (a, b) = (format!("a({at})"), format!("b({at})"));
    let (helpers, mismatch, gross_mismatch) = if ty.is_float() {
        let points = list(&|n| format!("f32(N{n})")).replace(',', " *");
        let helpers = format!(
            "mean() = sum(select(abs(f32({a})) < 1e38, abs(f32({a})) / ({points}), 0) for {loops})
             def agree(p, q, by) = p == q || (p != p && q != q) || absd(p, q) <= by * (min(abs(p), abs(q)) + mean())"
        );
        let beyond = |tolerance| format!("!agree(f32({a}), f32({b}), {tolerance})");
        (helpers, beyond(if sensitivity.rounds_to_f16 { F16_TOLERANCE } else { F32_TOLERANCE }), beyond(GROSS_ERROR))
    } else if sensitivity.has_floats && ty != Type::Bool {
        let helpers = format!("is_quantised() = maximum(abs(f32({a})) for {loops}) >= {QUANTISED_MAGNITUDE}");
        (helpers, format!("{a} != {b}"), format!("absd({a}, {b}) > 1 || ({a} != {b} && !is_quantised())"))
    } else {
        (String::new(), format!("{a} != {b}"), format!("{a} != {b}"))
    };
    format!(
        "input a: {ty}[{extents}]
         input b: {ty}[{extents}]
         {helpers}
         mismatches() = sum(f32({mismatch}) for {loops})
         gross_mismatches() = sum(f32({gross_mismatch}) for {loops})
         output mismatches[]
         output gross_mismatches[]"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Call, DeviceOptions, Scalar, Wait};

    /// The verdict when `corrupt` has changed the first `count` of the 10,000 values of `f`.
    fn verdict(device: &Device, f: &str, count: usize, corrupt: fn(f64) -> f64) -> Verdict {
        let pipeline = Pipeline::parse(&format!("f(x) = {f}\ng(x) = f32(x)\noutput f[10000]\noutput g[1]")).unwrap();
        let mut checker = Checker::new(device, &pipeline, &Arguments { sizes: vec![], params: vec![] }).unwrap();
        device.run(&pipeline, &checker.with_outputs(Call::new(), checker.expected())).wait().unwrap();
        let (right, mut index) = (checker.expected[0].read().wait().unwrap(), 0..);
        let corrupted = Array::from_fn(right.ty(), right.extents().to_vec(), |_| match index.next().unwrap() {
            index if index < count => Scalar::from_f64(right.ty(), corrupt(right.get(index).to_f64())),
            index => right.get(index),
        });
        let found = [corrupted.into(), checker.expected[1].clone()];
        checker.compare(&found).wait().unwrap()
    }

    #[test]
    fn one_wrong_value_is_enough_to_drop_a_candidate() {
        let device = Device::open(DeviceOptions::default()).wait().unwrap();
        let (smooth, quantised, mask) = ("sin(f32(x)) + 2", "u8(100 * sin(f32(x)) + 120)", "u8(sin(f32(x)) > 0.5)");
        let check =
            |f, count, corrupt, expected| assert_eq!(verdict(&device, f, count, corrupt), expected, "{count} of {f}");
        check("x * 3", 0, |value| value, Verdict::Same);
        check("x * 3", 1, |value| value + 1.0, Verdict::Wrong);
        check(smooth, 10_000, |value| value * 1.000_01, Verdict::Same);
        check(smooth, 1, |value| value * 1.001, Verdict::Inconclusive);
        check(smooth, 1, |_| 0.0, Verdict::Wrong);
        check(smooth, 1, |_| f64::NAN, Verdict::Wrong);
        check(smooth, 1, |_| f64::INFINITY, Verdict::Wrong);
        check(quantised, 10, |value| value + 1.0, Verdict::Same);
        check(quantised, 1000, |value| value + 1.0, Verdict::Inconclusive);
        check(quantised, 1, |value| value + 2.0, Verdict::Inconclusive);
        check(quantised, 100, |_| 0.0, Verdict::Wrong);
        check(mask, 1, |value| 1.0 - value, Verdict::Inconclusive);
    }
}
