//! One run's arguments, as `call.js` writes them, made into a [`Call`].

use serde::Deserialize;
use serde_json::Value;
use tintype_runtime::{Buffer, Call, Diagnostic, Error, ParamValue, Pipeline, ScheduleChoice, Type};

use crate::array::Shape;
use crate::messages::from_json;

#[derive(Deserialize)]
pub struct Request {
    inputs: Vec<(String, Operand)>,
    outputs: Vec<(String, Operand)>,
    params: Vec<(String, Value)>,
    schedule: String,
}

/// What was given for an input or an output. The data itself stays in JavaScript.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Operand {
    Host(Shape),
    /// Memory on the device. Operands that share theirs have the same number.
    Resident {
        memory: usize,
        shape: Shape,
    },
    /// An output that goes into new memory on the device.
    Allocate,
    /// The name is of no port, so the data has no type.
    Undeclared,
}

impl Request {
    pub fn parse(json: &str) -> Result<Self, Diagnostic> {
        from_json(json, "the run's extents")
    }

    /// The params and the schedule alone.
    pub fn call_without_ports<'a>(&self) -> Result<Call<'a>, Diagnostic> {
        let schedule = match self.schedule.as_str() {
            "file" => ScheduleChoice::File,
            "auto" => ScheduleChoice::Auto,
            "naive" => ScheduleChoice::Naive,
            other => {
                return Err(Diagnostic::argument(None, format!("`schedule` is file, auto or naive, not `{other}`")));
            }
        };
        let call = Call::new().schedule(schedule);
        self.params.iter().try_fold(call, |call, (name, value)| Ok(call.param(name, param_value(name, value)?)))
    }

    /// The call, with shapes in place of host data, and empty [`Buffer`]s in place of the memory on the device.
    pub fn call(&self, pipeline: &Pipeline) -> Result<Call<'static>, Error> {
        let (mut call, mut stand_ins) = (self.call_without_ports()?, StandIns::default());
        for (name, operand) in &self.inputs {
            call = match operand {
                Operand::Host(shape) => call.input_shape(name, shape.ty, &shape.extents),
                _ => call.input_buffer(name, &stand_ins.buffer(operand)),
            };
        }
        for (name, operand) in &self.outputs {
            let index = pipeline.outputs().iter().position(|output| output.name == *name);
            let buffer = match index.filter(|_| *operand == Operand::Allocate) {
                Some(index) => {
                    let [_, extents] = pipeline.bind_for_run(&call)?.extents()?;
                    Buffer::new(pipeline.outputs()[index].ty, &extents[index])
                }
                None => stand_ins.buffer(operand),
            };
            call = call.output_buffer(name, &buffer);
        }
        Ok(call)
    }
}

/// One buffer for each distinct operand, so that binding sees when two ports alias.
#[derive(Default)]
struct StandIns<'a>(Vec<(&'a Operand, Buffer)>);

impl<'a> StandIns<'a> {
    fn buffer(&mut self, operand: &'a Operand) -> Buffer {
        // Binding refuses an undeclared name before it looks at the shape.
        let Operand::Resident { shape, .. } = operand else { return Buffer::new(Type::U8, &[]) };
        match self.0.iter().find(|(known, _)| *known == operand) {
            Some((_, buffer)) => buffer.clone(),
            None => self.0.push_mut((operand, Buffer::new(shape.ty, &shape.extents))).1.clone(),
        }
    }
}

/// JSON has `null` for NaN and the infinities.
fn param_value(name: &str, value: &Value) -> Result<ParamValue, Diagnostic> {
    let bigint = value["bigint"].as_str().and_then(|digits| digits.parse().ok()).map(ParamValue::integer);
    let value = value.as_bool().map(ParamValue::Bool).or(value.as_f64().map(ParamValue::Number)).or(bigint);
    value.ok_or_else(|| Diagnostic::argument(None, format!("the param `{name}` takes a finite number, or a boolean")))
}
