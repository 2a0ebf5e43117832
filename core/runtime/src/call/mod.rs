//! What a caller gives to one run, by name, and its binding to a pipeline.

mod bind;
mod binding;
mod signature;

use std::fmt;

use tintype_device::cpu::Control;

use crate::{Array, ArrayView, Buffer, Context, Diagnostic, FrameState, ParamValue, Pipeline, ScheduleChoice, Type};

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
    stop: Option<Stop<'a>>,
    /// For progress: which frame of how many this is.
    pub(crate) frame: Option<(u32, u32)>,
}

#[derive(Clone, Debug)]
enum Input<'a> {
    Array(ArrayView<'a>),
    Buffer(Buffer),
    Shape(Type, Vec<usize>),
}

#[derive(Clone, Copy)]
struct Stop<'a>(&'a (dyn Fn() -> bool + Sync));

impl fmt::Debug for Stop<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Stop")
    }
}

impl Stop<'_> {
    fn check(stop: Option<Self>) -> Result<(), Diagnostic> {
        if stop.is_some_and(|stop| stop.0()) { Err(tintype_device::stopped()) } else { Ok(()) }
    }
}

impl<'a> Call<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    /// The array is copied to a GPU at every run. The CPU reads it where it lies.
    pub fn input(self, name: &str, data: &'a Array) -> Self {
        self.input_view(name, data.into())
    }

    /// Like [`input`](Self::input), for elements that aren't in an [`Array`].
    pub fn input_view(mut self, name: &str, data: ArrayView<'a>) -> Self {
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

    /// Ends the run with an error of the kind [`Stopped`](crate::DiagnosticKind::Stopped) once `should_stop` is true.
    ///
    /// It is called on the thread that polls the run: before each frame, on a GPU between submissions, and on the CPU
    /// back end at least every millisecond or so. The contents of the outputs then mean nothing.
    pub fn stop_when(mut self, should_stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        self.stop = Some(Stop(should_stop));
        self
    }

    pub(crate) fn check_stopped(&self) -> Result<(), Diagnostic> {
        Stop::check(self.stop)
    }

    /// For a run on the CPU, with no progress handler.
    pub(crate) fn control(&self) -> Control<'a> {
        Control { should_stop: self.stop.map(|stop| stop.0 as _), progress: None }
    }

    /// What a GPU's launcher calls between submissions, if there is a reason to wait for each.
    pub(crate) fn checkpoint<'b>(
        &'b self,
        warnings: &'b [Diagnostic],
    ) -> Option<impl Fn(f64, f64) -> Result<(), Diagnostic> + Sync + 'b> {
        // In a browser the call itself isn't `Sync`.
        let (stop, reporter): (Option<Stop<'b>>, _) = (self.stop, self.progress_reporter(warnings));
        (reporter.is_some() || self.stop.is_some()).then_some(move |done, total| {
            reporter.iter().for_each(|report| report(done, total));
            Stop::check(stop)
        })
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
