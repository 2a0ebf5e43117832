//! What a caller gives to one run, by name.

use tintype_ir::Arguments;
use tintype_ir::arguments::{self, NamedArguments};
use tintype_ir::evaluate;

use crate::{Array, Buffer, Context, Diagnostic, FrameState, ParamValue, Pipeline, ScheduleChoice};

/// The data, params, schedule and context of one run. Giving a name twice replaces its value.
#[derive(Clone, Debug, Default)]
pub struct Call<'a> {
    inputs: Vec<(String, Data<'a>)>,
    outputs: Vec<(String, Buffer)>,
    sizes: Vec<(String, i32)>,
    params: Vec<(String, ParamValue)>,
    pub(crate) schedule: ScheduleChoice,
    context: Option<&'a Context>,
    /// For progress: which frame of how many this is.
    pub(crate) frame: Option<(u32, u32)>,
}

#[derive(Clone, Debug)]
enum Data<'a> {
    Array(&'a Array),
    Buffer(Buffer),
}

/// A call matched to a pipeline.
pub(crate) struct Bound<'a> {
    pub arguments: Arguments,
    /// For each input in order, unless it has a buffer: the array that was given, or else its default.
    pub arrays: Vec<Option<&'a Array>>,
    /// For the inputs and then the outputs.
    pub buffers: Vec<Option<&'a Buffer>>,
}

impl<'a> Call<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    /// The array is copied to the device at every run.
    pub fn input(mut self, name: &str, data: &'a Array) -> Self {
        set(&mut self.inputs, name, Data::Array(data));
        self
    }

    /// The buffer is copied to the device only if the host has changed it.
    pub fn input_buffer(mut self, name: &str, buffer: &Buffer) -> Self {
        set(&mut self.inputs, name, Data::Buffer(buffer.clone()));
        self
    }

    /// Leaves an output on the device, in a buffer of its type and extents, and out of the [`Outcome`](crate::Outcome).
    pub fn output_buffer(mut self, name: &str, buffer: &Buffer) -> Self {
        set(&mut self.outputs, name, buffer.clone());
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

    /// Gives each driven param that has no value yet the one that it has at `moment`.
    pub fn at(mut self, pipeline: &Pipeline, moment: &FrameState) -> Self {
        for param in pipeline.params() {
            if let (None, Some(value)) = (get(&self.params, &param.name), param.value_at(moment)) {
                self.params.push((param.name.clone(), value.into()));
            }
        }
        self
    }

    pub fn schedule(mut self, schedule: ScheduleChoice) -> Self {
        self.schedule = schedule;
        self
    }

    pub fn context(mut self, context: &'a Context) -> Self {
        self.context = Some(context);
        self
    }

    pub(crate) fn context_or(&self, otherwise: &'a Context) -> &'a Context {
        self.context.unwrap_or(otherwise)
    }

    pub(crate) fn without_output_buffers(mut self) -> Self {
        self.outputs.clear();
        self
    }

    /// See [`Context::progress`].
    pub(crate) fn progress<'b>(&'b self, warnings: &'b [Diagnostic]) -> Option<impl Fn(f64, f64) + Sync + 'b> {
        self.context?.progress(self.frame, warnings)
    }

    pub(crate) fn bind(&'a self, pipeline: &'a tintype_ir::Pipeline) -> Result<Bound<'a>, Diagnostic> {
        check_names("input", &self.inputs, |name| pipeline.inputs().any(|(id, _)| pipeline.funcs[id].name == name))?;
        check_names("output", &self.outputs, |name| pipeline.outputs.iter().any(|output| output.name == name))?;
        let mut given = NamedArguments { shapes: vec![], sizes: self.sizes.clone(), params: self.params.clone() };
        let (mut arrays, mut buffers) = (Vec::new(), Vec::new());
        for (id, input) in pipeline.inputs() {
            let (shape, array, buffer) = match get(&self.inputs, &pipeline.funcs[id].name) {
                Some(&Data::Array(array)) => (Some((array.ty(), array.extents())), Some(array), None),
                Some(Data::Buffer(buffer)) => (Some((buffer.ty(), buffer.extents())), None, Some(buffer)),
                None => (None, input.default.as_ref(), None),
            };
            given.shapes.extend(shape.map(|(ty, extents)| (id, ty, extents.to_vec())));
            arrays.push(array);
            buffers.push(buffer);
        }
        let arguments = arguments::bind(pipeline, &given)?;
        for output in &pipeline.outputs {
            let buffer = get(&self.outputs, &output.name);
            buffer.into_iter().try_for_each(|buffer| check_output(pipeline, &arguments, output, buffer, &buffers))?;
            buffers.push(buffer);
        }
        Ok(Bound { arguments, arrays, buffers })
    }

    /// Like [`bind`](Self::bind), for a run, which needs data for every input.
    pub(crate) fn bind_data(&'a self, pipeline: &'a tintype_ir::Pipeline) -> Result<Bound<'a>, Diagnostic> {
        let bound = self.bind(pipeline)?;
        for (index, (id, _)) in pipeline.inputs().enumerate() {
            if let (None, None) = (bound.arrays[index], bound.buffers[index]) {
                let func = &pipeline.funcs[id];
                return Err(Diagnostic::error(func.span, format!("no data was given for the input `{}`", func.name)));
            }
        }
        Ok(bound)
    }
}

impl<'a> Bound<'a> {
    pub fn input_buffers(&self) -> &[Option<&'a Buffer>] {
        &self.buffers[..self.arrays.len()]
    }

    pub fn output_buffers(&self) -> &[Option<&'a Buffer>] {
        &self.buffers[self.arrays.len()..]
    }
}

fn check_names<T>(kind: &str, values: &[(String, T)], is_declared: impl Fn(&str) -> bool) -> Result<(), Diagnostic> {
    match values.iter().find(|(name, _)| !is_declared(name)) {
        Some((name, _)) => Err(Diagnostic::error(None, format!("the pipeline has no {kind} called `{name}`"))),
        None => Ok(()),
    }
}

fn check_output(
    pipeline: &tintype_ir::Pipeline,
    arguments: &Arguments,
    output: &tintype_ir::Output,
    buffer: &Buffer,
    earlier: &[Option<&Buffer>],
) -> Result<(), Diagnostic> {
    let (name, ty) = (&output.name, pipeline.funcs[output.func].types[0]);
    let refuse = |hint: String| {
        Err(Diagnostic::error(output.span, format!("{} can't take the output `{name}`", buffer.mention())).hint(hint))
    };
    let extents = evaluate::extents(pipeline, arguments, &output.extents)?;
    if (ty, extents.as_slice()) != (buffer.ty(), buffer.extents()) {
        return refuse(format!("the output is {ty}{extents:?}, and the buffer {}", buffer.shape()));
    }
    if earlier.iter().flatten().any(|other| other.is(buffer)) {
        return refuse("the call already has it as an input or as another output".into());
    }
    Ok(())
}

fn get<'a, T>(values: &'a [(String, T)], name: &str) -> Option<&'a T> {
    values.iter().find(|(other, _)| other == name).map(|(_, value)| value)
}

fn set<T>(values: &mut Vec<(String, T)>, name: &str, value: T) {
    values.retain(|(other, _)| other != name);
    values.push((name.to_owned(), value));
}
