//! What a caller gives to one run, by name.

use tintype_compiler::arguments::{self, Given};
use tintype_compiler::ir::{self, Arguments};

use crate::{Array, Diagnostic, ParamValue, ScheduleChoice};

/// The data, params and schedule of one run. Giving a name twice replaces its value.
#[derive(Clone, Debug)]
pub struct Call<'a> {
    inputs: Vec<(String, &'a Array)>,
    sizes: Vec<(String, i32)>,
    params: Vec<(String, ParamValue)>,
    pub(crate) schedule: ScheduleChoice,
}

/// A call matched to a pipeline.
pub(crate) struct Bound<'a> {
    pub arguments: Arguments,
    /// For each input in order: what was given, or else its default.
    pub inputs: Vec<Option<&'a Array>>,
}

impl Default for Call<'_> {
    fn default() -> Self {
        Self { inputs: vec![], sizes: vec![], params: vec![], schedule: ScheduleChoice::File }
    }
}

impl<'a> Call<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn input(mut self, name: &str, data: &'a Array) -> Self {
        set(&mut self.inputs, name, data);
        self
    }

    /// Gives a size in place of data, which is enough to plan or to benchmark.
    pub fn size(mut self, name: &str, size: i32) -> Self {
        set(&mut self.sizes, name, size);
        self
    }

    pub fn param(mut self, name: &str, value: ParamValue) -> Self {
        set(&mut self.params, name, value);
        self
    }

    pub fn schedule(mut self, schedule: ScheduleChoice) -> Self {
        self.schedule = schedule;
        self
    }

    pub(crate) fn bind(&self, pipeline: &'a ir::Pipeline) -> Result<Bound<'a>, Diagnostic> {
        let declared = |name: &str| pipeline.inputs().any(|(id, _)| pipeline.funcs[id].name == name);
        if let Some((name, _)) = self.inputs.iter().find(|(name, _)| !declared(name)) {
            return Err(Diagnostic::error(None, format!("the pipeline has no input called `{name}`")));
        }
        let mut given = Given { shapes: vec![], sizes: self.sizes.clone(), params: self.params.clone() };
        let mut inputs = Vec::new();
        for (id, input) in pipeline.inputs() {
            let named = self.inputs.iter().find(|(name, _)| *name == pipeline.funcs[id].name);
            let data = named.map(|&(_, data)| data);
            given.shapes.extend(data.map(|data| (id, data.ty(), data.extents().to_vec())));
            inputs.push(data.or(input.default.as_ref()));
        }
        Ok(Bound { arguments: arguments::bind(pipeline, &given)?, inputs })
    }

    /// Like [`bind`](Self::bind), for a run, which needs data for every input.
    pub(crate) fn bind_data(&self, pipeline: &'a ir::Pipeline) -> Result<(Arguments, Vec<&'a Array>), Diagnostic> {
        let Bound { arguments, inputs } = self.bind(pipeline)?;
        let data = pipeline.inputs().zip(inputs).map(|((id, _), data)| {
            let func = &pipeline.funcs[id];
            data.ok_or_else(|| Diagnostic::error(func.span, format!("no data was given for the input `{}`", func.name)))
        });
        Ok((arguments, data.collect::<Result<_, _>>()?))
    }
}

fn set<T>(values: &mut Vec<(String, T)>, name: &str, value: T) {
    values.retain(|(other, _)| other != name);
    values.push((name.to_owned(), value));
}
