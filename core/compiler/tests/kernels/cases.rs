//! The runs that the conformance cases list in their `#!` headers, on generated data.

use std::path::Path;
use tintype_compiler::compile::{self, Compiled, Options, ScheduleChoice};
use tintype_ir::arguments::{self, NamedArguments, ParamValue};
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate;
use tintype_ir::{Arguments, FuncId, Input, Pipeline, Scalar};
use tintype_plan::{Target, Verified};

#[derive(Clone)]
pub struct CaseRun {
    /// The file's name, without `.tin`.
    pub name: String,
    source: String,
    settings: String,
    pub pipeline: Pipeline,
    pub arguments: Arguments,
}

/// Gives `check` every run of every case in `folder`, and fails with all that it finds.
pub fn check_each(folder: &str, check: impl Fn(&CaseRun) -> Result<(), String>) {
    check_each_under("run", folder, check);
}

/// The same, at the sizes that the headers with this `key` give.
pub fn check_each_under(key: &str, folder: &str, check: impl Fn(&CaseRun) -> Result<(), String>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance").join(folder);
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "tin"));
    paths.sort();
    assert!(!paths.is_empty(), "{} has no cases", folder.display());
    let runs = paths.iter().flat_map(|path| runs(path, key));
    let fault = |run: CaseRun| check(&run).err().map(|fault| format!("{} {}: {fault}", run.name, run.settings));
    let faults: Vec<String> = runs.filter_map(fault).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

pub fn message(error: impl Into<Diagnostic>) -> String {
    error.into().message
}

fn headers<'a>(source: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    source.lines().filter_map(move |line| Some(line.strip_prefix("#! ")?.strip_prefix(key)?.trim()))
}

fn runs(path: &Path, key: &str) -> Vec<CaseRun> {
    let (name, source) = (path.file_stem().unwrap().to_str().unwrap(), std::fs::read_to_string(path).unwrap());
    let mut settings: Vec<&str> = headers(&source, key).collect();
    if settings.is_empty() {
        settings.push("");
    }
    settings.into_iter().map(|settings| CaseRun::new(name, &source, settings)).collect()
}

fn given(pipeline: &Pipeline, settings: &str) -> NamedArguments {
    let mut given = NamedArguments::default();
    for (name, value) in settings.split(',').filter_map(|setting| setting.split_once('=')) {
        if pipeline.params.iter().any(|param| param.name == name) {
            let value = value.parse().map_or_else(|_| ParamValue::Number(value.parse().unwrap()), ParamValue::Bool);
            given.params.push((name.into(), value));
        } else {
            given.sizes.push((name.into(), value.parse().unwrap()));
        }
    }
    given
}

impl CaseRun {
    pub fn new(name: &str, source: &str, settings: &str) -> Self {
        let parsed = tintype_syntax::parse(source);
        let pipeline = parsed.pipeline.unwrap_or_else(|| panic!("{name}: {:?}", parsed.diagnostics));
        let arguments = arguments::bind(&pipeline, &given(&pipeline, settings)).unwrap();
        let pipeline = match parsed.decisions.is_empty() {
            true => pipeline,
            false => tintype_syntax::parse_for(source.into(), &arguments).pipeline.unwrap(),
        };
        Self { name: name.into(), source: source.into(), settings: settings.into(), pipeline, arguments }
    }

    /// The same run, with `block` in place of any schedule, which must be the file's last statement.
    pub fn with_schedule(&self, block: &str) -> Self {
        let algorithm = self.source.split("\nschedule ").next().unwrap();
        Self::new(&self.name, &format!("{algorithm}\n{block}"), &self.settings)
    }

    /// Plans it as its file says, for a browser's limits.
    pub fn compile(&self) -> Result<Verified, String> {
        self.compile_for(Target::WEBGPU)
    }

    pub fn compile_for(&self, target: Target) -> Result<Verified, String> {
        Ok(self.compiled(target)?.plan)
    }

    pub fn compiled(&self, target: Target) -> Result<Compiled, String> {
        let options = Options { target, schedule: ScheduleChoice::File };
        compile::compile(&self.pipeline, &self.arguments, &options).map_err(message)
    }

    pub fn size(&self, name: &str) -> u64 {
        let index = self.pipeline.sizes.iter().position(|size| size.name == name).unwrap();
        self.arguments.sizes[index] as u64
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        headers(&self.source, key).next().map(|text| text.parse().unwrap())
    }

    pub fn inputs(&self) -> Vec<Array> {
        self.pipeline.inputs().map(|(id, input)| self.generate(id, input)).collect()
    }

    fn generate(&self, id: FuncId, input: &Input) -> Array {
        let (ty, (low, high)) = (self.pipeline.funcs[id].types[0], self.data_range(id));
        let mut state = id.index() as u64;
        Array::from_fn(ty, evaluate::extents(&self.pipeline, &self.arguments, &input.extents).unwrap(), |_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let value = low + (high - low) * (state >> 11) as f64 / (1_u64 << 53) as f64;
            Scalar::from_f64(ty, if ty.is_float() { value } else { value.round() })
        })
    }

    fn data_range(&self, id: FuncId) -> (f64, f64) {
        let func = &self.pipeline.funcs[id];
        let mut lines = headers(&self.source, "data").map(|line| line.split(' ').collect::<Vec<_>>());
        match (lines.find(|words| words[0] == func.name), func.types[0]) {
            (Some(words), _) => (words[1].parse().unwrap(), words[2].parse().unwrap()),
            (None, ty) if ty.is_float() => (0.0, 1.0),
            (None, ty) => (Scalar::lowest(ty).to_f64(), Scalar::highest(ty).to_f64()),
        }
    }
}
