//! What `tintype run` does, on bytes instead of files, for the conformance cases in tests/browser.

use tintype_runtime::files::{self, Format};
use tintype_runtime::{
    Array, Backend, Call, Device, DeviceOptions, Diagnostic, Error, LimitsChoice, ParamValue, Pipeline, ScheduleChoice,
    render,
};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub struct ConformanceDevice(Device);

/// One run's arguments, and after it, its results.
#[wasm_bindgen(getter_with_clone)]
pub struct ConformanceRun {
    path: String,
    source: String,
    schedule: ScheduleChoice,
    inputs: Vec<(String, Vec<u8>)>,
    params: Vec<(String, ParamValue)>,
    outputs: Vec<(String, Vec<u8>)>,
    pub failed: bool,
    pub stdout: String,
    pub stderr: String,
}

#[wasm_bindgen]
impl ConformanceDevice {
    pub async fn open(limits: &str) -> Result<ConformanceDevice, JsError> {
        // So that a panic's message reaches the console.
        eframe::web::PanicHandler::install();
        let limits = match limits {
            "device" => LimitsChoice::Device,
            "webgpu" => LimitsChoice::WebGpu,
            _ => return Err(JsError::new(&format!("unknown limits: {limits}"))),
        };
        Ok(Self(Device::open(DeviceOptions { backend: Backend::WebGpu, limits, ..DeviceOptions::default() }).await?))
    }

    pub fn backend(&self) -> String {
        self.0.info().backend.to_string()
    }
}

#[wasm_bindgen]
impl ConformanceRun {
    #[wasm_bindgen(constructor)]
    pub fn new(path: String, source: String, schedule: &str) -> Result<ConformanceRun, JsError> {
        let schedule = match schedule {
            "file" => ScheduleChoice::File,
            "auto" => ScheduleChoice::Auto,
            "naive" => ScheduleChoice::Naive,
            _ => return Err(JsError::new(&format!("unknown schedule: {schedule}"))),
        };
        let (inputs, params, outputs, stdout, stderr) = Default::default();
        Ok(Self { path, source, schedule, inputs, params, outputs, failed: false, stdout, stderr })
    }

    pub fn input(&mut self, name: String, file: Vec<u8>) {
        self.inputs.push((name, file));
    }

    pub fn param(&mut self, name: String, value: &str) -> Result<(), JsError> {
        let value = value.parse().map(ParamValue::Bool).or_else(|_| value.parse().map(ParamValue::Number))?;
        self.params.push((name, value));
        Ok(())
    }

    pub async fn execute(&mut self, device: &ConformanceDevice) {
        if let Err(error) = self.try_execute(&device.0).await {
            self.failed = true;
            self.report(&error.prints.lines, &error.diagnostics);
        }
    }

    /// An output as a .npy file.
    pub fn output(&self, name: &str) -> Option<Vec<u8>> {
        self.outputs.iter().find(|(output, _)| output == name).map(|(_, file)| file.clone())
    }
}

impl ConformanceRun {
    async fn try_execute(&mut self, device: &Device) -> Result<(), Error> {
        let pipeline = Pipeline::parse(&self.source)?;
        self.report(&[], pipeline.warnings());
        let inputs = self.decode_inputs(&pipeline)?;
        let call = inputs.iter().fold(Call::new().schedule(self.schedule), |call, (name, data)| call.input(name, data));
        let call = self.params.iter().fold(call, |call, (name, value)| call.param(name, *value));

        let outcome = device.run(&pipeline, &call).await?;
        self.report(&outcome.prints.lines, &outcome.warnings);
        for (port, array) in pipeline.outputs().iter().zip(&outcome.outputs) {
            self.outputs.push((port.name.clone(), files::encode(array, port, Format::Npy)?));
        }
        Ok(())
    }

    fn decode_inputs(&self, pipeline: &Pipeline) -> Result<Vec<(String, Array)>, Diagnostic> {
        let given = pipeline.inputs().iter().filter_map(|port| {
            let (name, file) = self.inputs.iter().find(|(name, _)| *name == port.name)?;
            Some(files::decode(file, port, "the data").map(|data| (name.clone(), data)))
        });
        given.collect()
    }

    fn report(&mut self, prints: &[String], diagnostics: &[Diagnostic]) {
        self.stdout.extend(prints.iter().map(|line| format!("{line}\n")));
        self.stderr.extend(diagnostics.iter().map(|diagnostic| render(diagnostic, &self.path, &self.source) + "\n"));
    }
}
