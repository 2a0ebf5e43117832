//! Compares a candidate's outputs with the right ones, by a pipeline, so that neither leaves the device.

use tintype_compiler::evaluate;
use tintype_compiler::ir::Arguments;

use crate::{Array, Buffer, Call, Device, Error, Pipeline, Runner, Type};

/// Schedules round floats differently, which may also tip a cast or a comparison at a few points.
const FLOAT_TOLERANCE: f64 = 1e-3;
const OUTLIERS: f64 = 0.005;

struct Output {
    name: String,
    comparison: Pipeline,
    runner: Runner,
}

pub struct Checker {
    outputs: Vec<Output>,
    expected: Vec<Buffer>,
    outliers: f64,
}

impl Checker {
    pub fn new(device: &Device, pipeline: &Pipeline, arguments: &Arguments) -> Result<Self, Error> {
        let ir = pipeline.ir();
        let roots = ir.funcs.items().iter().flat_map(|func| &func.stages).flat_map(|stage| stage.roots());
        let has_floats = ir.exprs.reachable(roots).into_iter().any(|expr| ir.exprs[expr].ty.is_float());
        let (mut outputs, mut expected) = (Vec::new(), Vec::new());
        for (output, port) in ir.outputs.iter().zip(pipeline.outputs()) {
            let extents = evaluate::extents(ir, arguments, &output.extents)?;
            let comparison = Pipeline::parse(&comparison(port.ty, extents.len().max(1), has_floats))?;
            outputs.push(Output { name: port.name.clone(), comparison, runner: Runner::new(device) });
            expected.push(Buffer::new(port.ty, &extents));
        }
        Ok(Self { outputs, expected, outliers: if has_floats { OUTLIERS } else { 0.0 } })
    }

    pub fn expected(&self) -> &[Buffer] {
        &self.expected
    }

    pub fn bytes(&self) -> usize {
        self.expected.iter().map(|buffer| buffer.ty().bytes() * buffer.extents().iter().product::<usize>()).sum()
    }

    /// New buffers, in which no earlier candidate's results can pass for another's.
    pub fn blank(&self) -> Vec<Buffer> {
        self.expected.iter().map(|buffer| Buffer::new(buffer.ty(), buffer.extents())).collect()
    }

    pub fn with_outputs<'a>(&self, call: Call<'a>, buffers: &[Buffer]) -> Call<'a> {
        self.outputs.iter().zip(buffers).fold(call, |call, (output, buffer)| call.output_buffer(&output.name, buffer))
    }

    pub async fn accepts(&mut self, found: &[Buffer]) -> Result<bool, Error> {
        for ((output, expected), found) in self.outputs.iter_mut().zip(&self.expected).zip(found) {
            let call =
                Call::new().input_buffer("a", &as_input(expected).await?).input_buffer("b", &as_input(found).await?);
            let misses = output.runner.run(&output.comparison, &call).await?.outputs[0].get(0).to_f64();
            if misses > self.outliers * expected.extents().iter().product::<usize>() as f64 {
                return Ok(false);
            }
        }
        Ok(true)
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

/// A pipeline that counts the points at which `a` and `b` differ.
fn comparison(ty: Type, dimensions: usize, has_floats: bool) -> String {
    let list = |each: &dyn Fn(usize) -> String| (0..dimensions).map(each).collect::<Vec<_>>().join(", ");
    let (extents, at, loops) =
        (list(&|n| format!("N{n}")), list(&|n| format!("i{n}")), list(&|n| format!("i{n} in 0..N{n}")));
    let differs = match ty {
        Type::F32 => format!("absd(a({at}), b({at})) > {FLOAT_TOLERANCE} * largest()"),
        Type::F16 => format!("absd(f32(a({at})), f32(b({at}))) > 4 * {FLOAT_TOLERANCE} * largest()"),
        _ if has_floats && ty != Type::Bool => format!("absd(a({at}), b({at})) > 1"),
        _ => format!("a({at}) != b({at})"),
    };
    format!(
        "input a: {ty}[{extents}]\ninput b: {ty}[{extents}]\nlargest() = maximum(abs(f32(a({at}))) for {loops})\n\
         misses() = sum(u32({differs}) for {loops})\noutput misses[]"
    )
}
