//! The compiler, for the npm package. On any other target it is empty.
//!
//! It hands plans to the JavaScript that `emit --target js` also writes. So it links no wgpu, which keeps it small,
//! and it runs on a `GPUDevice` that the caller opened. Whatever has a structure crosses as JSON, errors included.

#![cfg(target_arch = "wasm32")]

mod request;

use serde_json::{Value, json};
use tintype_compiler::compile::{self, Options};
use tintype_cpu::reference;
use tintype_ir::Arguments;
use tintype_runtime::{Array, Diagnostic, Extent, Limits, Pipeline, Port, Scalar, Severity, Span, Type, files, render};
use wasm_bindgen::prelude::*;

use request::Request;

/// A pipeline with its text. Each method's error is a list of diagnostics.
#[wasm_bindgen]
pub struct Source {
    text: Text,
    pipeline: Pipeline,
    /// What the last plan was made for.
    planned: Option<Arguments>,
    /// The inputs of a run on the CPU, and then its outputs.
    arrays: Vec<Array>,
}

struct Text {
    name: String,
    text: String,
}

#[wasm_bindgen]
impl Source {
    #[wasm_bindgen(constructor)]
    pub fn new(name: String, text: String) -> Result<Source, String> {
        let text = Text { name, text };
        let pipeline = Pipeline::parse(&text.text).map_err(|error| text.list(&error.diagnostics).to_string())?;
        Ok(Self { text, pipeline, planned: None, arrays: vec![] })
    }

    pub fn interface(&self) -> String {
        let value = |value: Scalar| match value.ty {
            Type::Bool => json!(value.bits != 0),
            Type::I64 | Type::U64 => json!({ "bigint": value.to_string() }),
            _ => json!(value.to_f64()),
        };
        let params = self.pipeline.params().iter().map(|param| {
            let (name, ty, range) =
                (&param.name, param.default.ty.name(), param.range.map(|_| param.extremes().map(value)));
            json!({ "name": name, "type": ty, "default": value(param.default), "range": range })
        });
        let interface = json!({
            "inputs": self.pipeline.inputs().iter().map(port).collect::<Value>(),
            "outputs": self.pipeline.outputs().iter().map(port).collect::<Value>(),
            "params": params.collect::<Value>(),
            "warnings": self.text.list(self.pipeline.warnings()),
        });
        interface.to_string()
    }

    /// The plan and its warnings, or nothing if `reuse` is set and the last one serves.
    pub fn plan(&mut self, request: &str, reuse: bool) -> Result<Option<String>, String> {
        let (arguments, options) = self.bind(request)?;
        if reuse
            && self.planned.as_ref().is_some_and(|planned| {
                tintype_ir::bounds::StaticParams::of(self.pipeline.ir()).share_a_plan(planned, &arguments)
            })
        {
            return Ok(None);
        }
        let compiled = compile::compile(self.pipeline.ir(), &arguments, &options).map_err(|it| self.text.fault(it))?;
        let plan = tintype_codegen::js::plan(&compiled.plan).map_err(|error| self.text.fault(error))?;
        self.planned = Some(arguments);
        Ok(Some(format!("{{\"plan\": {plan}, \"warnings\": {}}}", self.text.list(&compiled.warnings))))
    }

    /// Runs on the CPU. `data` is the inputs that the request has shapes for, end to end.
    pub fn evaluate(&mut self, request: &str, mut data: &[u8]) -> Result<String, String> {
        let ((arguments, options), ir) = (self.bind(request)?, self.pipeline.ir());
        let mut warnings = Vec::new();
        if ir.schedule.is_some() && options.schedule == compile::ScheduleChoice::File {
            let options = Options { target: options.target.with_binding_bytes(u64::MAX), ..options };
            warnings = compile::compile(ir, &arguments, &options).map_err(|error| self.text.fault(error))?.warnings;
        }
        let mut next = |ty: Type, extents: Vec<usize>| {
            let bytes = data.split_off(..ty.bytes() * extents.iter().product::<usize>())?;
            Array::from_bytes(ty, extents, bytes.to_vec()).ok()
        };
        let shapes = Request::parse(request).map_err(|error| self.text.fault(error))?.shapes;
        let inputs = ir.inputs().zip(shapes).map(|((func, input), extents)| {
            extents.map_or(input.default.clone(), |extents| next(ir.funcs[func].types[0], extents))
        });
        let inputs: Option<Vec<Array>> = inputs.collect();
        let inputs = inputs.ok_or_else(|| self.text.fault(Diagnostic::bug("an input has no data")))?;
        let outcome = reference::run(ir, &arguments, &inputs.iter().collect::<Vec<_>>());
        let reference::Outcome { outputs, messages } = outcome.map_err(|error| self.text.fault(error))?;
        let result = json!({
            "extents": outputs.iter().map(Array::extents).collect::<Vec<_>>(),
            "prints": messages.prints,
            "dropped": messages.dropped_prints,
            "failure": self.text.list(messages.failure.as_slice()),
            "warnings": self.text.list(&warnings),
        });
        self.arrays = outputs;
        Ok(result.to_string())
    }

    /// The elements of the next array that `evaluate` or `read_image` made.
    pub fn take(&mut self) -> Vec<u8> {
        self.arrays.remove(0).bytes().to_vec()
    }

    /// Makes RGBA pixels into data for an input, and gives its extents.
    pub fn read_image(&mut self, input: usize, width: u32, height: u32, pixels: Vec<u8>) -> Result<Vec<usize>, String> {
        let array = files::from_rgba([width, height], pixels, &self.pipeline.inputs()[input]);
        self.arrays = vec![array.map_err(|error| self.text.fault(error))?];
        Ok(self.arrays[0].extents().to_vec())
    }

    /// Makes an output's elements into RGBA pixels, and gives the image's width and height.
    pub fn write_image(&mut self, output: usize, extents: Vec<usize>, bytes: Vec<u8>) -> Result<Vec<usize>, String> {
        let port = &self.pipeline.outputs()[output];
        let array = Array::from_bytes(port.ty, extents, bytes);
        let array = array.map_err(|_| Diagnostic::argument(None, "the data no longer fills its extents"));
        let (size, pixels) =
            array.and_then(|array| files::rgba(&array, port)).map_err(|error| self.text.fault(error))?;
        self.arrays = Vec::from_iter(Array::from_bytes(Type::U8, vec![pixels.len()], pixels));
        Ok(size.to_vec())
    }

    /// An error as a list of one diagnostic. `span` is empty, or the first byte at fault and the one past the last.
    pub fn diagnose(&self, message: &str, span: &[u32]) -> String {
        let span = span.first_chunk().map(|&[start, end]| Span { start, end });
        self.text.fault(Diagnostic::error(span, message))
    }
}

impl Source {
    fn bind(&self, request: &str) -> Result<(Arguments, Options), String> {
        Request::parse(request).and_then(|request| request.bind(&self.pipeline)).map_err(|error| self.text.fault(error))
    }
}

impl Text {
    fn fault(&self, diagnostic: Diagnostic) -> String {
        self.list(&[diagnostic]).to_string()
    }

    fn list(&self, diagnostics: &[Diagnostic]) -> Value {
        let described = diagnostics.iter().map(|diagnostic| {
            let before = diagnostic.span.map(|span| &self.text[..self.text.floor_char_boundary(span.start as usize)]);
            json!({
                "severity": if diagnostic.severity == Severity::Error { "error" } else { "warning" },
                "message": diagnostic.message,
                "line": before.map(|before| before.split('\n').count()),
                "column": before.and_then(|before| before.rsplit('\n').next()).map(|line| line.chars().count() + 1),
                "hints": diagnostic.hints,
                "rendered": render(diagnostic, &self.name, &self.text),
            })
        });
        described.collect()
    }
}

fn port(port: &Port) -> Value {
    let extents = port.extents.iter().map(|extent| match extent {
        Extent::Number(number) => json!(number),
        Extent::Size(name) => json!(name),
        Extent::Computed => Value::Null,
    });
    json!({ "name": port.name, "type": port.ty.name(), "extents": extents.collect::<Value>() })
}
