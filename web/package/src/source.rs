//! A pipeline, as JavaScript holds it. Every error is a `TintypeError`.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use serde::Serialize;
use tintype_codegen::js;
use tintype_runtime::source_map::resolve_path;
use tintype_runtime::{Array, Binding, CpuRunner, Diagnostic, Limits, Pipeline, Planned, Port, Type, files};
use wasm_bindgen::prelude::*;

use crate::array::HostArray;
use crate::messages::{File, Located, exception, to_json};
use crate::request::Request;
use crate::{interface, target};

#[wasm_bindgen]
pub struct Source {
    file: File,
    pipeline: Pipeline,
    /// The call in hand.
    binding: Option<Binding>,
    /// The last plan, and the call that it was made for.
    planned: Option<(Planned, Binding)>,
    cpu: CpuRunner,
}

#[derive(Serialize)]
struct NewPlan {
    plan: js::Description,
    shaders: Vec<String>,
    warnings: Vec<Located>,
}

/// The results of a run on the CPU.
#[wasm_bindgen]
pub struct Evaluation {
    messages: String,
    outputs: Vec<Array>,
}

#[wasm_bindgen]
impl Source {
    #[wasm_bindgen(constructor)]
    pub fn new(name: String, text: String, paths: Vec<String>, texts: Vec<String>) -> Result<Source, JsValue> {
        let mut file = File { name, text, ..File::default() };
        for (path, text) in paths.iter().zip(texts) {
            file.imports.insert(resolve_path("", path).map_err(exception)?, text);
        }
        let pipeline = Pipeline::parse_with(&file.text, &file.imports).map_err(|error| file.exception(error))?;
        Ok(Self { file, pipeline, binding: None, planned: None, cpu: CpuRunner::new() })
    }

    pub fn interface(&self) -> String {
        interface::describe(&self.pipeline, &self.file)
    }

    /// A list that has a warning if WebGPU can't run it, and is otherwise empty.
    #[wasm_bindgen(js_name = needsCpu)]
    pub fn needs_cpu(&self) -> String {
        to_json(&self.file.locate(self.pipeline.needs_cpu(Limits::WEBGPU).as_slice()))
    }

    /// Checks a call and makes it the one in hand. Gives the contents of its uniform buffer.
    pub fn bind(&mut self, request: &str) -> Result<Vec<u32>, JsValue> {
        let binding = self.check(&Request::parse(request).map_err(exception)?)?;
        Ok(self.binding.insert(binding).param_words())
    }

    /// Whether the last plan can run the call in hand, on the same device.
    #[wasm_bindgen(js_name = lastPlanHolds)]
    pub fn last_plan_holds(&self) -> bool {
        self.planned.as_ref().zip(self.binding.as_ref()).is_some_and(|((_, last), call)| last.shares_plan_with(call))
    }

    /// Plans the call in hand for a device with these facts.
    pub fn plan(&mut self, facts: &str) -> Result<String, JsValue> {
        let binding = self.binding.clone().ok_or_else(|| exception(Diagnostic::bug("no call is bound")))?;
        let target = target::parse(facts).map_err(exception)?;
        let planned = binding.plan(target).map_err(|error| self.file.exception(error))?;
        let (plan, shaders) = js::describe(planned.ir()).map_err(exception)?;
        let json = to_json(&NewPlan { plan, shaders, warnings: self.file.locate(planned.warnings()) });
        self.planned = Some((planned, binding));
        Ok(json)
    }

    /// The messages in the log that a run of the last plan left.
    #[wasm_bindgen(js_name = readLog)]
    pub fn read_log(&self, words: &[u32]) -> Result<String, JsValue> {
        let (planned, _) = self.planned.as_ref().ok_or_else(|| exception(Diagnostic::bug("there is no plan")))?;
        Ok(self.file.messages(planned.read_log(words).as_ref().map(|prints| (prints, &[][..]))))
    }

    /// Runs on the CPU back end or the reference, with `arrays` for the inputs of these `names`. Gives every output,
    /// wherever it is to stay.
    pub fn evaluate(
        &mut self,
        request: &str,
        names: Vec<String>,
        arrays: Vec<HostArray>,
        on_reference: bool,
    ) -> Result<Evaluation, JsValue> {
        let request = Request::parse(request).map_err(exception)?;
        self.check(&request)?;
        let call = request.call_without_ports().map_err(exception)?;
        let call = names.iter().zip(&arrays).fold(call, |call, (name, array)| call.input(name, &array.0));
        let run = pin!(async {
            match on_reference {
                true => self.pipeline.run_on_reference(&call, Limits::WEBGPU).await,
                false => self.cpu.run(&self.pipeline, &call).await,
            }
        });
        let Poll::Ready(result) = run.poll(&mut Context::from_waker(Waker::noop())) else {
            return Err(exception(Diagnostic::bug("a run on the CPU waited for something")));
        };
        let messages = self.file.messages(result.as_ref().map(|outcome| (&outcome.prints, &outcome.warnings[..])));
        Ok(Evaluation { messages, outputs: result.map(|outcome| outcome.outputs).unwrap_or_default() })
    }

    /// Frees what the CPU back end keeps between runs.
    #[wasm_bindgen(js_name = freeMemory)]
    pub fn free_memory(&mut self) {
        self.cpu.free_memory();
    }

    #[wasm_bindgen(js_name = inputIndex)]
    pub fn input_index(&self, name: &str) -> Result<usize, JsValue> {
        let index = self.pipeline.inputs().iter().position(|input| input.name == name);
        index.ok_or_else(|| exception(Diagnostic::argument(None, format!("there is no input `{name}` to upload for"))))
    }

    /// Converts RGBA pixels to data for an input.
    #[wasm_bindgen(js_name = readImage)]
    pub fn read_image(&self, input: &str, width: u32, height: u32, pixels: Vec<u8>) -> Result<HostArray, JsValue> {
        let port = &self.pipeline.inputs()[self.input_index(input)?];
        files::from_rgba([width, height], pixels, port).map(HostArray).map_err(|error| self.file.exception(error))
    }

    /// Converts a port's elements to RGBA pixels, with the extents `[4, width, height]`.
    #[wasm_bindgen(js_name = writeImage)]
    pub fn write_image(&self, port: &str, extents: Vec<usize>, bytes: Vec<u8>) -> Result<HostArray, JsValue> {
        let mut ports = self.pipeline.outputs().iter().chain(self.pipeline.inputs());
        let convert = |port: Option<&Port>| -> Result<Array, Diagnostic> {
            let port = port.ok_or_else(|| Diagnostic::bug("an array has no port"))?;
            let ([width, height], pixels) = files::rgba(&Array::from_bytes(port.ty, extents, bytes)?, port)?;
            Ok(Array::from_bytes(Type::U8, vec![4, width, height], pixels)?)
        };
        convert(ports.find(|it| it.name == port)).map(HostArray).map_err(|error| self.file.exception(error))
    }
}

impl Source {
    fn check(&self, request: &Request) -> Result<Binding, JsValue> {
        let binding = request.call(&self.pipeline).and_then(|call| self.pipeline.bind_for_run(&call));
        binding.map_err(|error| self.file.exception(error))
    }
}

#[wasm_bindgen]
impl Evaluation {
    pub fn messages(&self) -> String {
        self.messages.clone()
    }

    #[wasm_bindgen(js_name = intoOutputs)]
    pub fn into_outputs(self) -> Vec<HostArray> {
        self.outputs.into_iter().map(HostArray).collect()
    }
}
