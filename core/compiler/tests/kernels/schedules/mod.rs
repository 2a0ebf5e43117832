//! An ignored schedule still gives the right picture, so these tests hold each case to the work that its schedule
//! describes: its dispatches, their workgroups and workgroup memory, and the evaluations of each Func.

mod derived;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::RangeInclusive;

use tintype_cpu::interpret;
use tintype_plan::{Kernel, Plan, Step};

use crate::cases::{CaseRun, check_each, message};

#[test]
fn every_schedule_is_carried_out() {
    check_each("schedules", |run| {
        let mut expected = Expected::default();
        derived::for_case(&run.name).ok_or("the case has no expectations")?(run, &mut expected);
        let mismatches = expected.compare(run)?;
        if mismatches.is_empty() { Ok(()) } else { Err(mismatches.join("\n    ")) }
    });
}

#[derive(Default)]
struct Expected {
    /// By the stage's name in a schedule, which is its kernel's too: `f`, `f.update(0)`.
    dispatches: BTreeMap<String, Dispatch>,
    evaluations: BTreeMap<(String, u32), RangeInclusive<u64>>,
    /// Whether the Funcs that aren't listed are left to the automatic scheduler.
    partial: bool,
}

/// `None` where the default mapping decides.
#[derive(Default)]
struct Dispatch {
    threads: Option<[u64; 3]>,
    workgroups: Option<RangeInclusive<u64>>,
    workgroup_bytes: u64,
}

impl Expected {
    /// A root stage with no GPU loops.
    fn default_mapping(&mut self, stage: &str) -> &mut Dispatch {
        self.dispatches.entry(stage.into()).or_default()
    }

    /// A root stage. `threads` runs along x, y and z.
    fn dispatch(&mut self, stage: &str, threads: &[u64], workgroups: u64) -> &mut Dispatch {
        let dispatch = self.default_mapping(stage);
        dispatch.threads = Some([0, 1, 2].map(|axis| threads.get(axis).copied().unwrap_or(1)));
        dispatch.workgroups = Some(workgroups..=workgroups);
        dispatch
    }

    /// A root stage with one thread for each point of `extents`, in tiles of `tile`.
    fn tiled<const N: usize>(&mut self, stage: &str, extents: [u64; N], tile: [u64; N]) -> &mut Dispatch {
        self.dispatch(stage, &tile, extents.iter().zip(tile).map(|(extent, tile)| extent.div_ceil(tile)).product())
    }

    /// How often each stage of `func` is evaluated.
    fn evaluates(&mut self, func: &str, stages: &[u64]) {
        (0..).zip(stages).for_each(|(stage, &count)| self.evaluates_between(func, stage, count..=count));
    }

    fn evaluates_between(&mut self, func: &str, stage: u32, counts: RangeInclusive<u64>) {
        self.evaluations.insert((func.into(), stage), counts);
    }

    fn compare(&self, run: &CaseRun) -> Result<Vec<String>, String> {
        let (plan, inputs) = (run.compile()?, run.inputs());
        let interpreted =
            interpret::run(&plan, &run.arguments.params, &inputs.iter().collect::<Vec<_>>()).map_err(message)?;
        let mut mismatches = Mismatches::default();
        self.compare_dispatches(&plan, &mut mismatches);
        self.compare_evaluations(interpreted.evaluations, &mut mismatches);
        Ok(mismatches.0)
    }

    fn compare_dispatches(&self, plan: &Plan, mismatches: &mut Mismatches) {
        let mut stages = Vec::new();
        for &step in &plan.steps {
            let Step::Dispatch(kernel) = step else { continue };
            let kernel = &plan.kernels[kernel];
            match self.dispatches.get(&kernel.name) {
                Some(expected) => expected.compare(kernel, mismatches),
                None if self.partial => continue,
                None => {}
            }
            stages.push(&kernel.name);
        }
        stages.sort();
        mismatches.equal("dispatches".into(), stages, self.dispatches.keys().collect());
    }

    fn compare_evaluations(&self, mut found: BTreeMap<(String, u32), u64>, mismatches: &mut Mismatches) {
        for (stage, expected) in &self.evaluations {
            mismatches.within(format!("evaluations of {stage:?}"), found.remove(stage).unwrap_or(0), expected);
        }
        if !self.partial {
            mismatches.equal("other evaluations".into(), found, BTreeMap::new());
        }
    }
}

impl Dispatch {
    /// A producer in workgroup memory, with thread loops of these extents along x and y.
    fn spans(&mut self, loops: &[u64]) -> &mut Self {
        let threads = self.threads.iter_mut().flatten();
        threads.zip(loops).for_each(|(threads, &extent)| *threads = extent.max(*threads));
        self
    }

    /// An array in workgroup memory: a word for each element, rounded up to 16 bytes.
    fn holds(&mut self, extents: &[u64]) -> &mut Self {
        self.workgroup_bytes += (4 * extents.iter().product::<u64>()).next_multiple_of(16);
        self
    }

    /// A producer's tile in workgroup memory, with a thread for each point.
    fn shares(&mut self, tile: [u64; 2]) -> &mut Self {
        self.spans(&tile).holds(&tile)
    }

    fn compare(&self, kernel: &Kernel, mismatches: &mut Mismatches) {
        let name = &kernel.name;
        mismatches.equal(format!("workgroup bytes of {name}"), kernel.workgroup_bytes(), self.workgroup_bytes);
        if let Some(threads) = self.threads {
            mismatches.equal(format!("threads of {name}"), kernel.workgroup_size.map(u64::from), threads);
        }
        if let Some(workgroups) = &self.workgroups {
            mismatches.within(format!("workgroups of {name}"), kernel.grid.map(u64::from).iter().product(), workgroups);
        }
    }
}

#[derive(Default)]
struct Mismatches(Vec<String>);

impl Mismatches {
    fn equal<T: Debug + PartialEq>(&mut self, what: String, found: T, expected: T) {
        if found != expected {
            self.0.push(format!("{what}: {found:?}, not {expected:?}"));
        }
    }

    fn within(&mut self, what: String, found: u64, expected: &RangeInclusive<u64>) {
        if !expected.contains(&found) {
            self.0.push(format!("{what}: {found}, not {expected:?}"));
        }
    }
}
