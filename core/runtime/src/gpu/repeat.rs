//! Times a kernel on the host's clock, for a device whose own is coarse or absent.
//!
//! The run is cut short at the kernel, and timed with and without many dispatches of it. Every kernel thus still sees
//! the data that it was compiled to expect.

use std::cmp::Ordering;
use std::time::Duration;

use tintype_plan::{Kernel, Op, Space, Step, Stmt};

use super::{BufferSet, Gpu, Program, Recorder};
use crate::Diagnostic;

/// Well above the jitter of a wait for the device, even in a browser.
const LONG_ENOUGH: Duration = Duration::from_millis(12);
const MOST_REPEATS: u32 = 4096;

/// The time of the kernel's first dispatch in a run.
pub(crate) async fn time_by_repeating(
    gpu: &Gpu,
    program: &Program,
    set: &BufferSet,
    kernel: usize,
    clock: impl Fn() -> Duration,
) -> Result<Duration, Diagnostic> {
    let dispatched = || program.plan().steps.iter().filter(|step| matches!(step, Step::Dispatch(_)));
    let (before, per_run) =
        (dispatched().take_while(|&&step| step != Step::Dispatch(kernel)).count(), dispatched().count());
    let cut_runs = async |runs: u32, repeats: u32| {
        let mut positions = (0..per_run).cycle();
        let dispatch = |recorder: &mut Recorder, set: &BufferSet, each: usize| {
            let times = match positions.next().cmp(&Some(before)) {
                Ordering::Less => 1,
                Ordering::Equal => repeats,
                Ordering::Greater => 0,
            };
            (0..times).for_each(|_| program.dispatch(recorder, set, each));
        };
        program.submit_with(gpu, "time a kernel", &vec![set; runs as usize], dispatch).await
    };
    let quickest = async |runs: u32, repeats: u32| {
        let mut best = Duration::MAX;
        for _ in 0..2 {
            let start = clock();
            cut_runs(runs, repeats).await?;
            gpu.finish().await?;
            best = best.min(clock() - start);
        }
        Ok::<_, Diagnostic>(best)
    };
    // A kernel that builds on what it wrote must have the steps before it taken afresh each time.
    let is_update = reads_what_it_writes(&program.plan().kernels[kernel]);
    let (mut count, mut without) = (1, quickest(1, 0).await?);
    loop {
        let with = if is_update { quickest(count, 1).await? } else { quickest(1, count).await? };
        let grown = if is_update { with } else { with.saturating_sub(without) };
        if grown >= LONG_ENOUGH || count >= MOST_REPEATS {
            if is_update {
                without = quickest(count, 0).await?;
            }
            return Ok(with.saturating_sub(without) / count);
        }
        count *= if grown * 4 < LONG_ENOUGH { 8 } else { 4 };
    }
}

fn reads_what_it_writes(kernel: &Kernel) -> bool {
    let is_written =
        |memory: tintype_plan::MemoryId| matches!(kernel.memories[memory].space, Space::Global { writable: true, .. });
    let mut pending: Vec<&Stmt> = kernel.body.iter().collect();
    while let Some(stmt) = pending.pop() {
        match *stmt {
            Stmt::Let(id) => match kernel.values[id].op {
                Op::Load { memory, .. } | Op::LoadWide { memory, .. } if is_written(memory) => return true,
                _ => {}
            },
            Stmt::Atomic { memory, .. } | Stmt::AtomicUpdate { memory, .. } if is_written(memory) => return true,
            Stmt::If { ref then, ref otherwise, .. } => pending.extend(then.iter().chain(otherwise)),
            Stmt::For { ref body, .. } => pending.extend(body),
            _ => {}
        }
    }
    false
}
