//! Times the kernels of many schedules around the cost model's choice. They compile side by side, and run in turn.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use tintype_compiler::auto::{Features, Variant, Variants};
use tintype_compiler::explain::evaluated_funcs;
use tintype_ir::FuncId;
use tintype_plan::{Plan, Step};
use tintype_runtime::tune::replace_schedule;
use tintype_runtime::{Buffer, Call, Context, Device, Error, EventKind, Pipeline, Runner, Sequence, Wait, bench};

use crate::error::Result;
use crate::timings::{Measured, Timing};

/// Each perturbation of the model gives its own choice, and this many variants in all.
const VARIANTS_PER_SEED: u32 = 4;
/// A kernel's time is the least of this many.
const REPEATS: usize = 3;

struct Case {
    name: String,
    source: String,
    variants: Variants,
    /// With buffers for its inputs and outputs.
    call: Call<'static>,
    timed: Mutex<Timed>,
}

/// A kernel's root Func, and the names of the buffers that it binds.
type Work = (FuncId, Vec<String>);

#[derive(Default)]
struct Timed {
    seen: Vec<(FuncId, Features)>,
    choices: BTreeMap<Work, Vec<(Features, Duration)>>,
}

pub fn run(device: &Device, files: &[PathBuf], budget: Duration) -> Result<Vec<Timing>> {
    let (start, next, turn) = (Instant::now(), AtomicUsize::new(0), Mutex::new(()));
    let cases = thread::scope(|scope| {
        let loading: Vec<_> = files.iter().map(|path| scope.spawn(|| Case::load(device, path))).collect();
        loading.into_iter().map(|case| case.join().expect("loading a case panicked")).collect::<Result<Vec<_>>>()
    })?;
    let work = || {
        while start.elapsed() < budget {
            let job = next.fetch_add(1, Ordering::Relaxed);
            let case = &cases[job % cases.len()];
            if let Err(error) = case.time(device, &case.variant((job / cases.len()) as u32), &turn) {
                eprintln!("{}: a schedule is left out: {error}", case.name);
            }
        }
    };
    let cores = thread::available_parallelism()?.get();
    thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
    Ok(cases.iter().flat_map(|case| case.timings()).collect())
}

impl Case {
    fn load(device: &Device, path: &Path) -> Result<Self> {
        let source = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
        let pipeline = Pipeline::parse(&source)?;
        let sizes = source.lines().filter_map(|line| line.strip_prefix("#! bench ")).next_back().unwrap_or_default();
        let mut call = Call::new();
        for (name, size) in sizes.split(',').filter_map(|pair| pair.split_once('=')) {
            call = call.size(name, size.parse()?);
        }
        let binding = pipeline.bind(&call)?;
        let variants =
            Variants::new(binding.pipeline().ir(), binding.arguments(), &device.limits()).map_err(Error::from)?;
        for (port, data) in pipeline.inputs().iter().zip(bench::random_inputs(&binding)?) {
            call = call.input_buffer(&port.name, &Buffer::from(data));
        }
        let [_, outputs] = binding.extents()?;
        for (port, extents) in pipeline.outputs().iter().zip(outputs) {
            call = call.output_buffer(&port.name, &Buffer::new(port.ty, &extents));
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, source, variants, call, timed: Mutex::default() })
    }

    /// A perturbed model's choice, with a random change or two to each kernel of most.
    fn variant(&self, number: u32) -> Variant {
        let (mut variant, mut random) =
            (self.variants.by_model(number / VARIANTS_PER_SEED), fastrand::Rng::with_seed(number.into()));
        for _ in 0..(number % VARIANTS_PER_SEED).min(2) {
            let kernels = self.variants.changes(&variant);
            variant = self.variants.changed(&variant, kernels.iter().filter_map(|(_, all)| random.choice(all)));
        }
        variant
    }

    fn time(&self, device: &Device, variant: &Variant, turn: &Mutex<()>) -> Result<()> {
        let mut roots = self.variants.features(variant);
        {
            let seen = &mut lock(&self.timed).seen;
            roots.retain(|root| !seen.contains(root));
            seen.extend(&roots);
        }
        if roots.is_empty() {
            return Ok(());
        }
        let pipeline =
            Pipeline::parse(&replace_schedule(&self.source, &self.variants.text(variant).map_err(Error::from)?))?;
        let mut runner = Runner::new(device);
        runner.compile(&pipeline, &self.call).wait()?;
        let plan = runner.plan().ok_or("it has no plan")?;
        let dispatches = {
            let _alone = lock(turn);
            self.dispatches(device, &pipeline, plan)?
        };
        for (root, features) in roots {
            let mut own =
                dispatches.iter().filter(|(kernel, _)| evaluated_funcs(&plan.kernels[*kernel]).contains(&root));
            if let (Some(&(kernel, time)), None) = (own.next(), own.next()) {
                let bound = plan.kernels[kernel].bindings();
                let mut buffers: Vec<_> = bound.map(|(buffer, _)| plan.buffers[buffer].name.clone()).collect();
                buffers.sort();
                lock(&self.timed).choices.entry((root, buffers)).or_default().push((features, time));
            }
        }
        Ok(())
    }

    /// The kernel and the time of each dispatch.
    fn dispatches(&self, device: &Device, pipeline: &Pipeline, plan: &Plan) -> Result<Vec<(usize, Duration)>> {
        let kernel =
            |step: &Step| if let Step::Dispatch(kernel) = *step { Some((kernel, Duration::MAX)) } else { None };
        let mut dispatches: Vec<_> = plan.steps.iter().filter_map(kernel).collect();
        let (mut sequence, start) = (Sequence::new(device), Instant::now());
        sequence.call(pipeline, self.call.clone());
        for _ in 0..REPEATS {
            let mut events = sequence.trace(Context::none(), || start.elapsed()).wait()?.events;
            events.retain(|event| event.kind == EventKind::Kernel);
            if events.len() != dispatches.len() {
                return Err("the device didn't time each dispatch".into());
            }
            for ((_, least), event) in dispatches.iter_mut().zip(events) {
                *least = (event.time.end - event.time.start).min(*least);
            }
        }
        Ok(dispatches)
    }

    fn timings(&self) -> Vec<Timing> {
        let timing = |choice, &(features, time): &(Features, Duration)| {
            let (pipeline, microseconds) = (self.name.clone(), time.as_nanos() as f32 / 1e3);
            Timing { measured: Measured { pipeline, choice, microseconds }, features }
        };
        let timed = lock(&self.timed);
        let choices = timed.choices.values().enumerate();
        choices.flat_map(|(choice, kernels)| kernels.iter().map(move |kernel| timing(choice, kernel))).collect()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
