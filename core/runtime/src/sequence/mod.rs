//! Pipeline calls and Rust closures that run in order over coherent buffers.

mod execute;
mod graph;

use std::time::Duration;

use crate::{Array, Buffer, Call, Context, Device, Error, Outcome, Pipeline, Runner, Trace};
use execute::Execution;

type HostError = Box<dyn std::error::Error + Send + Sync>;
type HostFn<'a> = dyn FnMut(&[&Array], &mut [Array]) -> Result<(), HostError> + Send + 'a;

/// Steps on the device and on the host, with the transfers between them inserted. It can run any number of times.
///
/// ```
/// use tintype_runtime::{Array, Buffer, Call, Context, Device, DeviceOptions, Pipeline, Sequence, Type, Wait};
///
/// let double = Pipeline::parse("input v: u8[N]\nf(x) = v(x) * 2\noutput f[N]")?;
/// let data = Array::from(vec![3_u8, 1, 2]);
/// let doubled = Buffer::new(Type::U8, &[3]);
///
/// let mut sequence = Sequence::new(&Device::open(DeviceOptions::default()).wait()?);
/// sequence.call(&double, Call::new().input("v", &data).output_buffer("f", &doubled));
/// let step = sequence.host(&[&doubled], &[&doubled], |inputs, outputs| {
///     outputs[0] = inputs[0].clone();
///     outputs[0].as_mut_slice::<u8>()?.sort();
///     Ok(())
/// });
/// step.set_name("sort");
/// sequence.call(&double, Call::new().input_buffer("v", &doubled));
///
/// let outcomes = sequence.run(Context::none()).wait()?;
/// assert_eq!(outcomes[1].output("f")?.as_slice::<u8>()?, [4, 8, 12]);
/// assert!(sequence.graph()?.contains("sort"));
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
pub struct Sequence<'a> {
    device: Device,
    steps: Vec<Step<'a>>,
}

/// A pipeline call or a host step in a [`Sequence`].
pub struct Step<'a> {
    name: Option<String>,
    kind: StepKind<'a>,
}

enum StepKind<'a> {
    Call(Box<CallStep<'a>>),
    Host(HostStep<'a>),
}

struct CallStep<'a> {
    pipeline: Pipeline,
    call: Call<'a>,
    runner: Runner,
}

struct HostStep<'a> {
    reads: Vec<Buffer>,
    writes: Vec<Buffer>,
    run: Box<HostFn<'a>>,
}

impl<'a> Sequence<'a> {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), steps: Vec::new() }
    }

    /// Adds a run of `pipeline`, which is compiled when it is first reached.
    pub fn call(&mut self, pipeline: &Pipeline, call: Call<'a>) -> &mut Step<'a> {
        self.add(StepKind::Call(Box::new(CallStep {
            pipeline: pipeline.clone(),
            call,
            runner: Runner::new(&self.device),
        })))
    }

    /// Adds a host step. `run` gets the newest contents of `reads`, and an array of zeros to fill for each of `writes`.
    ///
    /// A buffer may be in both lists. If `run` fails, the buffers stay as they were.
    pub fn host(
        &mut self,
        reads: &[&Buffer],
        writes: &[&Buffer],
        run: impl FnMut(&[&Array], &mut [Array]) -> Result<(), HostError> + Send + 'a,
    ) -> &mut Step<'a> {
        let [reads, writes] = [reads, writes].map(|buffers| buffers.iter().copied().cloned().collect());
        self.add(StepKind::Host(HostStep { reads, writes, run: Box::new(run) }))
    }

    pub fn steps(&self) -> &[Step<'a>] {
        &self.steps
    }

    /// Runs the steps in order until one fails, and gives the outcome of each call.
    ///
    /// `context` serves the host steps, and the calls that have none of their own.
    pub async fn run(&mut self, context: &Context) -> Result<Vec<Outcome>, Error> {
        Execution::new(&self.device, context, None::<fn() -> Duration>).run(&mut self.steps).await
    }

    /// Like [`run`](Self::run), but waits for each step and transfer, and times it by `clock`.
    ///
    /// If the device has timestamps, each call's kernels then run a second time, to be timed one by one.
    pub async fn trace(&mut self, context: &Context, clock: impl Fn() -> Duration) -> Result<Trace, Error> {
        let mut execution = Execution::new(&self.device, context, Some(clock));
        execution.run(&mut self.steps).await?;
        Ok(execution.trace)
    }

    /// The next run's kernels, host steps, buffers and transfers, in Graphviz's language.
    pub fn graph(&self) -> Result<String, Error> {
        graph::graph(&self.steps, self.device.limits())
    }

    fn add(&mut self, kind: StepKind<'a>) -> &mut Step<'a> {
        self.steps.push_mut(Step { name: None, kind })
    }
}

impl Step<'_> {
    /// `None` unless it was given one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// For errors, traces and graphs.
    pub fn set_name(&mut self, name: impl Into<String>) {
        self.name = Some(name.into());
    }
}
