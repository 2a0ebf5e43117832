//! What a caller gives to one run, by name, and its binding to a pipeline.

mod bind;
mod binding;
mod signature;

use crate::{Array, Buffer, Context, Diagnostic, FrameState, ParamValue, Pipeline, ScheduleChoice, Type};

pub(crate) use bind::{BoundCall, BoundPorts};
pub use binding::Binding;

/// The data, params, schedule and context of one run. Giving a name twice replaces its value.
#[derive(Clone, Debug, Default)]
pub struct Call<'a> {
    inputs: Vec<(String, Input<'a>)>,
    outputs: Vec<(String, Buffer)>,
    sizes: Vec<(String, i32)>,
    capacity: Vec<(String, i32)>,
    params: Vec<(String, ParamValue)>,
    schedule: ScheduleChoice,
    context: Option<&'a Context>,
    /// For progress: which frame of how many this is.
    pub(crate) frame: Option<(u32, u32)>,
}

#[derive(Clone, Debug)]
enum Input<'a> {
    Array(&'a Array),
    Buffer(Buffer),
    Shape(Type, Vec<usize>),
}

impl<'a> Call<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    /// The array is copied to the device at every run.
    pub fn input(mut self, name: &str, data: &'a Array) -> Self {
        set(&mut self.inputs, name, Input::Array(data));
        self
    }

    /// The buffer is copied to the device only if the host has changed it.
    pub fn input_buffer(mut self, name: &str, buffer: &Buffer) -> Self {
        set(&mut self.inputs, name, Input::Buffer(buffer.clone()));
        self
    }

    /// Gives the type and extents of an array in place of the array, which is enough to plan or to benchmark.
    pub fn input_shape(mut self, name: &str, ty: Type, extents: &[usize]) -> Self {
        set(&mut self.inputs, name, Input::Shape(ty, extents.to_vec()));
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

    /// Says that this size will vary from run to run, up to `greatest`. A [`Runner`](crate::Runner) then compiles
    /// once for all of them, from its first run on, and [`measure`](crate::bench::measure) times those kernels.
    ///
    /// It changes no result, and a larger size still runs.
    pub fn capacity(mut self, name: &str, greatest: i32) -> Self {
        set(&mut self.capacity, name, greatest);
        self
    }

    pub fn param(mut self, name: &str, value: ParamValue) -> Self {
        set(&mut self.params, name, value);
        self
    }

    /// Gives each driven param that has no value yet the one that it has in this frame.
    pub fn at(mut self, pipeline: &Pipeline, frame: &FrameState) -> Self {
        for param in pipeline.params() {
            if let (None, Some(value)) = (get(&self.params, &param.name), param.value_at(frame)) {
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

    pub(crate) fn context_or_none(&self) -> &'a Context {
        self.context_or(Context::none())
    }

    pub(crate) fn without_output_buffers(mut self) -> Self {
        self.outputs.clear();
        self
    }

    /// See [`Context::progress_reporter`].
    pub(crate) fn progress_reporter<'b>(&'b self, warnings: &'b [Diagnostic]) -> Option<impl Fn(f64, f64) + Sync + 'b> {
        self.context?.progress_reporter(self.frame, warnings)
    }
}

fn get<'a, T>(values: &'a [(String, T)], name: &str) -> Option<&'a T> {
    values.iter().find(|(other, _)| other == name).map(|(_, value)| value)
}

fn set<T>(values: &mut Vec<(String, T)>, name: &str, value: T) {
    values.retain(|(other, _)| other != name);
    values.push((name.to_owned(), value));
}
