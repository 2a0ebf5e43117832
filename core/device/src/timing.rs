//! The time of each kernel: on the device's clock, or on the host's where that is coarse or absent.

use std::cmp::Ordering;
use std::time::Duration;

use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Kernel, MemoryId, Op, Space, Step, Stmt};

use crate::executor::Executor;
use crate::program::{BufferSet, Program, TIMED_ROUNDS};

/// Well above the jitter of a wait for the device, even in a browser.
const MIN_MEASURED_TIME: Duration = Duration::from_millis(12);
const MAX_REPEATS: u32 = 4096;

/// One dispatch, on the device's clock.
pub struct DispatchTime {
    /// The index among the plan's kernels.
    pub kernel: usize,
    /// Since the first dispatch started.
    pub start: Duration,
    pub duration: Duration,
}

/// Runs `program` on each of `sets`, back to back, and times each dispatch. Empty if the device has no timestamps, or
/// if the plan is streamed and so can't run without the host.
pub async fn time_dispatches(
    executor: &Executor,
    program: &Program,
    sets: &[&BufferSet],
) -> Result<Vec<DispatchTime>, Diagnostic> {
    if program.plan().is_streamed() {
        return Ok(Vec::new());
    }
    let mut kernels = Vec::new();
    let submissions = program.command_lists(sets, |kernel| {
        kernels.push(kernel);
        1
    });
    let spans = executor.backend().time_dispatches("time the kernels", &submissions).await?;
    let times = kernels.into_iter().zip(spans);
    Ok(times
        .map(|(kernel, span)| DispatchTime { kernel, start: span.start, duration: span.end - span.start })
        .collect())
}

/// The time of the kernel's first dispatch in a run, on the host's `clock`.
///
/// The run is truncated at the kernel, and timed with and without many dispatches of it. Every kernel thus still sees
/// the data that it was compiled to expect.
pub async fn time_by_repeating(
    executor: &Executor,
    program: &Program,
    set: &BufferSet,
    kernel: usize,
    clock: impl Fn() -> Duration,
) -> Result<Duration, Diagnostic> {
    let steps = || program.plan().cursor(0..program.plan().steps.len()).with_max_rounds(TIMED_ROUNDS).steps();
    let dispatches = || steps().filter(|step| matches!(step, Step::Dispatch(_)));
    let position = dispatches().take_while(|&step| step != Step::Dispatch(kernel)).count();
    let per_run = dispatches().count();
    let best_of_two = async |runs: u32, repeats: u32| {
        let mut positions = (0..per_run).cycle();
        let submissions =
            program.command_lists(&vec![set; runs as usize], |_| match positions.next().cmp(&Some(position)) {
                Ordering::Less => 1,
                Ordering::Equal => repeats,
                Ordering::Greater => 0,
            });
        let mut best = Duration::MAX;
        for _ in 0..2 {
            let start = clock();
            for commands in &submissions {
                executor.submit("time a kernel", commands).await?;
            }
            executor.finish().await?;
            best = best.min(clock() - start);
        }
        Ok::<_, Diagnostic>(best)
    };
    // A read-modify-write kernel isn't idempotent, so the steps before it must run again each time.
    let is_update = reads_what_it_writes(&program.plan().kernels[kernel]);
    let (mut count, mut without) = (1, best_of_two(1, 0).await?);
    loop {
        let with = if is_update { best_of_two(count, 1).await? } else { best_of_two(1, count).await? };
        let measured = if is_update { with } else { with.saturating_sub(without) };
        if measured >= MIN_MEASURED_TIME || count >= MAX_REPEATS {
            if is_update {
                without = best_of_two(count, 0).await?;
            }
            return Ok(with.saturating_sub(without) / count);
        }
        count *= if measured * 4 < MIN_MEASURED_TIME { 8 } else { 4 };
    }
}

fn reads_what_it_writes(kernel: &Kernel) -> bool {
    let is_written = |memory: MemoryId| matches!(kernel.memories[memory].space, Space::Global { writable: true, .. });
    let mut pending: Vec<&Stmt> = kernel.body.iter().collect();
    while let Some(stmt) = pending.pop() {
        match *stmt {
            Stmt::Let(id) => match kernel.values[id].op {
                Op::Load { memory, .. } | Op::LoadVector { memory, .. } if is_written(memory) => return true,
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
