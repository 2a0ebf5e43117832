//! A case's text, ready to run: its headers read and its data made.

use tintype_ir::Arguments;
use tintype_ir::arguments::{self, NamedArguments};
use tintype_ir::evaluate;
use tintype_runtime::{Array, Call, Error, Limits, LimitsChoice, ParamValue, Pipeline, Scalar, ScheduleChoice, Type};

use super::random::Random;

/// Inputs with such a name hold only finite numbers.
pub const FINITE_PREFIX: &str = "finite";

pub struct Instance {
    pub pipeline: Pipeline,
    pub arguments: Arguments,
    pub limits: LimitsChoice,
    /// What the interpreter's plans are made for: an H100 if the flags name a back end.
    pub target: Limits,
    pub schedule: ScheduleChoice,
    /// Where in the text the schedule block starts, which is its last statement.
    pub schedule_start: usize,
    params: Vec<(String, ParamValue)>,
    /// By name, in the order of their declarations.
    inputs: Vec<(String, Array)>,
}

impl Instance {
    pub fn prepare(text: &str) -> Result<Self, Error> {
        let header = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default();
        let pipeline = Pipeline::parse(text)?;
        let mut given = NamedArguments::default();
        for (name, value) in header("#! run ").split(',').filter_map(|pair| pair.split_once('=')) {
            // What is not a number is refused as the arguments are bound.
            let number: f64 = value.parse().unwrap_or(f64::NAN);
            if pipeline.sizes().iter().any(|size| size.name == name) {
                given.sizes.push((name.into(), number as i32));
            } else {
                given.params.push((name.into(), ParamValue::Number(number)));
            }
        }
        let pipeline = pipeline.specialize(&arguments::unchecked(pipeline.ir(), &given)?)?;
        let (ir, flags) = (pipeline.ir(), header("#! flags "));
        let arguments = arguments::bind(ir, &given)?;
        let mut inputs = Vec::new();
        for (id, input) in ir.inputs() {
            let (func, extents) = (&ir.funcs[id], evaluate::extents(ir, &arguments, &input.extents)?);
            inputs.push((func.name.clone(), data(&func.name, func.types[0], extents)));
        }
        let limits = if flags.contains("--limits webgpu") { LimitsChoice::WebGpu } else { LimitsChoice::Device };
        let target = match flags {
            _ if flags.contains("--backend cuda") => Limits::H100_CUDA,
            _ if flags.contains("--backend vulkan") => Limits::H100_VULKAN,
            _ => limits.without_device(),
        };
        let schedule = match flags {
            _ if flags.contains("--schedule naive") => ScheduleChoice::Naive,
            _ if flags.contains("--schedule auto") => ScheduleChoice::Auto,
            _ => ScheduleChoice::File,
        };
        let schedule_start = text.rfind("\nschedule ").unwrap_or(text.len());
        Ok(Self { pipeline, arguments, limits, target, schedule, schedule_start, params: given.params, inputs })
    }

    pub fn inputs(&self) -> Vec<&Array> {
        self.inputs.iter().map(|(_, data)| data).collect()
    }

    pub fn call(&self) -> Call<'_> {
        let call = self.inputs.iter().fold(Call::new(), |call, (name, data)| call.input(name, data));
        self.params.iter().fold(call, |call, (name, value)| call.param(name, *value)).schedule(self.schedule)
    }
}

/// Depends on the input's name alone, so that a printed case is complete. Floats are multiples of 1/16 within ±1,
/// but for some `f16`s that aren't finite.
fn data(name: &str, ty: Type, extents: Vec<usize>) -> Array {
    let mut random = Random::new(name.bytes().fold(0, |seed: u64, byte| seed.rotate_left(7) ^ u64::from(byte)));
    Array::from_fn(ty, extents, |_| {
        if ty == Type::F16 && !name.starts_with(FINITE_PREFIX) && random.percent(15) {
            return Scalar::from_f64(ty, random.pick(&[f64::NAN, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]));
        }
        if ty.is_float() {
            return Scalar::from_f64(ty, random.between(-16, 16) as f64 / 16.0);
        }
        let (lo, hi) = ty.integer_range();
        let value = match random.below(10) {
            0 => random.pick(&[lo, hi]),
            1 | 2 => random.between(lo.max(-3) as i64, hi.min(3) as i64).into(),
            _ => random.integer(ty),
        };
        Scalar::from_i128(ty, value)
    })
}
