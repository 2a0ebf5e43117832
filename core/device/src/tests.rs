//! These need a device; a software one will do.

use pollster::block_on;
use tintype_compiler::compile::{Options, ScheduleChoice, compile};
use tintype_ir::Arguments;
use tintype_ir::array::Array;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_plan::{Target, Verified, Watchdog};

use crate::adapter::{LimitsPolicy, OpenedDevice};
use crate::allocation::Allocation;
use crate::backend::{Command, Usage};
use crate::backends::open_any;
use crate::backends::wgpu::{KILLED, WgpuBackend};
use crate::timing::time_dispatches;
use crate::{Executable, Executor, KernelCache, Launcher, Pool, PortData};

const TWO_KERNELS: &str = "
    first(x) = x + 1
    second(x) = u8(first(x) * 2)
    output second[3]
    schedule { first.compute_root() }";

/// A device that keeps a serial number, as it does on Metal.
struct Fixture {
    executor: Executor,
    target: Target,
}

impl Fixture {
    fn new() -> Self {
        let opened = block_on(open_any(LimitsPolicy::Device));
        let OpenedDevice { backend, properties } = opened.expect("these tests need a GPU or a software Vulkan driver");
        let executor = |backend| Executor::new(backend, KernelCache::default(), properties.target.limits.binding_bytes);
        let with_serial = executor(backend).backend_as::<WgpuBackend>().unwrap().with_serial_number();
        Self { executor: executor(Box::new(with_serial)), target: properties.target }
    }

    fn plan(&self, source: &str) -> Verified {
        let pipeline = tintype_syntax::parse(source).pipeline.unwrap();
        let options = Options { target: self.target, schedule: ScheduleChoice::File };
        compile(&pipeline, &Arguments { sizes: vec![], params: vec![] }, &options).unwrap().plan
    }

    fn launcher(&self, source: &str) -> Launcher {
        let executable = block_on(Executable::compile(&self.executor, self.plan(source), &self.target, ())).unwrap();
        let mut launcher =
            block_on(Launcher::new(&self.executor, executable, &[], |_| false, Pool::default())).unwrap();
        block_on(launcher.bind(&self.executor, &[])).unwrap();
        launcher
    }

    fn run(&self, launcher: &Launcher) -> Result<Vec<Array>, Diagnostic> {
        let data = PortData { arrays: &[], resident: &[] };
        let outputs = block_on(launcher.submit(&self.executor, data, None::<fn(f64, f64) -> Result<(), Diagnostic>>))?;
        block_on(launcher.read_outputs(&self.executor, data, outputs))
    }

    fn backend(&self) -> &WgpuBackend {
        self.executor.backend_as().unwrap()
    }

    fn submitted_passes(&self) -> u32 {
        self.backend().serial().unwrap().submitted()
    }

    /// Counts a pass that never reaches its end, though later ones do.
    fn kill_a_pass(&self) {
        self.backend().serial().unwrap().count(1, || {});
    }
}

#[test]
fn an_error_from_wgpu_is_a_value() {
    let Fixture { executor, .. } = Fixture::new();
    let allocate = || Allocation::new(&executor, "vast", 1 << 60, Usage::Storage);
    let Diagnostic { kind, message, .. } = block_on(executor.guard("allocate", allocate)).err().unwrap();
    assert_eq!(kind, DiagnosticKind::Device);
    assert!(message.starts_with("the device could not allocate: ") && message.contains("vast"), "{message}");
}

#[test]
fn killed_work_gives_an_error_and_no_outputs() {
    let fixture = Fixture::new();
    let launcher = fixture.launcher(TWO_KERNELS);
    assert_eq!(fixture.run(&launcher).unwrap(), [Array::from(vec![2_u8, 4, 6])]);
    // One for the kernels, and one after the copy for the host.
    assert_eq!(fixture.submitted_passes(), 2);

    fixture.kill_a_pass();
    let error = fixture.run(&launcher).unwrap_err();
    assert_eq!(error.message, format!("the device was lost, and could not give back the results: {KILLED}"));
    assert!(fixture.executor.is_lost());
}

#[test]
fn rejected_and_timed_work_is_not_taken_for_killed() {
    let fixture = Fixture::new();
    let executor = &fixture.executor;
    let small = Allocation::new(executor, "small", 16, Usage::Storage);
    let overrun = block_on(executor.submit("clear", &[Command::Clear { memory: small.memory(), bytes: 32 }]));
    assert_eq!(overrun.unwrap_err().kind, DiagnosticKind::Device);

    let launcher = fixture.launcher(TWO_KERNELS);
    fixture.run(&launcher).unwrap();
    let times = block_on(time_dispatches(executor, launcher.program(), &[launcher.current_set()])).unwrap();
    assert_eq!(Vec::from_iter(times.iter().map(|time| time.kernel)), [0, 1]);
    block_on(executor.finish()).unwrap();

    fixture.kill_a_pass();
    assert_eq!(block_on(executor.finish()).unwrap_err().kind, DiagnosticKind::DeviceLost);
}

#[test]
fn long_work_and_many_runs_take_several_submissions() {
    let source = "f(x) = u8(sum((x + i) % 100 * i for i in 0..1000) % 251)
        output f[100]
        schedule { f.gpu_tile(x, xo, xi, 8) }";
    let element = |x: i32| ((0..1000).map(|i| (x + i) % 100 * i).sum::<i32>() % 251) as u8;
    let expected = [Array::from(Vec::from_iter((0..100).map(element)))];
    let whole = Fixture::new().plan(source).kernels[0].clone();

    let submissions_of_12_runs = |kernel_operations: u64, thread_operations: u64| {
        let mut fixture = Fixture::new();
        fixture.target.watchdog = Watchdog { kernel_operations, thread_operations };
        let launcher = fixture.launcher(source);
        assert_eq!(fixture.run(&launcher).unwrap(), expected);
        let before = fixture.submitted_passes();
        block_on(launcher.program().submit(&fixture.executor, &[launcher.current_set(); 12])).unwrap();
        block_on(fixture.executor.finish()).unwrap();
        fixture.submitted_passes() - before
    };
    assert_eq!(submissions_of_12_runs(1 << 40, 1 << 40), 1);
    assert_eq!(submissions_of_12_runs(1 << 40, 4 * whole.thread_operations() + 1), 3);
    assert!(submissions_of_12_runs(whole.operations() / 3, whole.thread_operations() / 3) >= 12 * 3);
}
