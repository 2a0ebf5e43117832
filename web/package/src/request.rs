//! What one run asks of the compiler.

use serde::Deserialize;
use serde_json::Value;
use tintype_compiler::compile::Options;
use tintype_ir::Arguments;
use tintype_ir::arguments::{self, NamedArguments};
use tintype_runtime::{Diagnostic, Limits, ParamValue, Pipeline, ScheduleChoice};

#[derive(Deserialize)]
pub struct Request {
    /// For each input, its extents if it has data.
    pub shapes: Vec<Option<Vec<usize>>>,
    params: Vec<(String, Value)>,
    schedule: String,
    limits: Option<DeviceLimits>,
}

/// Those of a `GPUDevice`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeviceLimits {
    max_buffer_size: u64,
    max_storage_buffer_binding_size: u64,
    max_storage_buffers_per_shader_stage: u32,
    max_compute_workgroup_storage_size: u32,
    max_compute_invocations_per_workgroup: u32,
    max_compute_workgroup_size_x: u32,
    max_compute_workgroup_size_y: u32,
    max_compute_workgroup_size_z: u32,
}

impl Request {
    pub fn parse(json: &str) -> Result<Self, Diagnostic> {
        serde_json::from_str(json)
            .map_err(|error| Diagnostic::error(None, format!("the run's extents are wrong: {error}")))
    }

    pub fn bind(self, pipeline: &Pipeline) -> Result<(Arguments, Options), Diagnostic> {
        let mut given = NamedArguments::default();
        for (((func, _), port), extents) in pipeline.ir().inputs().zip(pipeline.inputs()).zip(self.shapes) {
            if extents.is_none() && !port.has_default {
                return Err(Diagnostic::error(port.span, format!("no data was given for the input `{}`", port.name)));
            }
            given.shapes.extend(extents.map(|extents| (func, port.ty, extents)));
        }
        for (name, value) in self.params {
            let bigint = value["bigint"].as_str().and_then(|digits| digits.parse().ok()).map(ParamValue::integer);
            let value = value.as_bool().map(ParamValue::Bool).or(value.as_f64().map(ParamValue::Number)).or(bigint);
            let refusal = || Diagnostic::error(None, format!("the param `{name}` takes a finite number, or a boolean"));
            given.params.push((name.clone(), value.ok_or_else(refusal)?));
        }
        let schedule = match self.schedule.as_str() {
            "file" => ScheduleChoice::File,
            "auto" => ScheduleChoice::Auto,
            "naive" => ScheduleChoice::Naive,
            other => return Err(Diagnostic::error(None, format!("`schedule` is file, auto or naive, not `{other}`"))),
        };
        let limits = self.limits.map_or(Limits::WEBGPU, DeviceLimits::for_planning);
        Ok((arguments::bind(pipeline.ir(), &given)?, Options { target: limits, schedule }))
    }
}

impl DeviceLimits {
    fn for_planning(self) -> Limits {
        let binding_bytes = self.max_storage_buffer_binding_size.min(self.max_buffer_size);
        let limits = tintype_plan::Limits {
            workgroup_threads: self.max_compute_invocations_per_workgroup,
            workgroup_size: [
                self.max_compute_workgroup_size_x,
                self.max_compute_workgroup_size_y,
                self.max_compute_workgroup_size_z,
            ],
            workgroup_bytes: self.max_compute_workgroup_storage_size,
            storage_bindings: self.max_storage_buffers_per_shader_stage,
            binding_bytes: binding_bytes.min(Limits::DESKTOP.limits.binding_bytes) / 16 * 16,
            ..tintype_plan::Limits::WEBGPU
        };
        Limits { limits, ..Limits::WEBGPU }
    }
}
