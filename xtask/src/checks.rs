//! The linters and the test suites.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use tintype_serve::Server;

use crate::cases::{self, Coverage};
use crate::shell::{self, Run, command};
use crate::wasm::Profile;
use crate::{editors, package, platforms, setup, site, toolchain, wheel};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Suite {
    /// cargo test
    Rust,
    /// The conformance cases, through the command line
    Conformance,
    /// The Halide export against the conformance results, the oracle, and a trial of the benchmark
    Halide,
    /// Video through the command line, beside FFmpeg
    Video,
    /// The language server through a client, and the VS Code extension
    Editors,
    /// The commands in the manual's shell blocks
    Manual,
    /// The Python package, as installed from its wheel: pytest, ruff and mypy
    Python,
    /// Builds the targets of cargo-fuzz, and gives each an input
    Fuzz,
    /// rustfmt, clippy, rustdoc, ruff, mypy, eslint and tsc
    Lint,
    /// The npm package, exported modules and the playground, in Chromium and Firefox; the desktop app, under Xvfb
    Browser,
    /// cargo check for macOS and Windows
    Cross,
    /// The conformance cases as CUDA source, through NVRTC; needs no GPU
    Nvrtc,
    /// The conformance cases' kernels, through Mesa's compiler for AMD; needs no GPU
    Amd,
    /// The CUDA back end and its interop with Vulkan and Python; needs an NVIDIA GPU and nvcc, and so runs only when named
    Cuda,
}

impl Suite {
    /// Those that any machine can run. NVRTC comes only for Linux and Windows, and xtask only sets it up on the first.
    pub fn usual() -> Vec<Self> {
        let is_usual = |suite: &Self| match suite {
            Self::Nvrtc | Self::Amd => cfg!(target_os = "linux"),
            Self::Video | Self::Editors | Self::Python | Self::Manual | Self::Fuzz => cfg!(unix),
            Self::Cuda => false,
            _ => true,
        };
        Self::value_variants().iter().copied().filter(is_usual).collect()
    }

    /// The largest of what the suite would install for itself.
    fn install(self) -> Result<()> {
        match self {
            Self::Rust => setup::software_vulkan(),
            Self::Conformance => setup::python().map(drop),
            Self::Video => setup::ffmpeg(),
            Self::Editors => setup::extension_packages(),
            Self::Python => setup::python_with_pytorch().and(setup::maturin()).map(drop),
            Self::Lint => setup::npm_packages(),
            Self::Browser => setup::x_server().and(setup::chromium()).and(setup::firefox()).map(drop),
            _ => Ok(()),
        }
    }
}

/// Runs every suite, even after one has failed, and then sums up.
pub fn run(suites: &[Suite], coverage: Coverage) -> Result<()> {
    let timed = |&suite: &Suite| {
        let start = Instant::now();
        let result = match suite {
            Suite::Lint => lint(),
            Suite::Rust => rust(),
            Suite::Conformance => conformance(coverage),
            Suite::Halide => halide(coverage),
            Suite::Video => video(),
            Suite::Editors => tintype().and_then(|binary| editors::test(&binary)),
            Suite::Manual => manual(),
            Suite::Python => wheel::test(),
            Suite::Fuzz => fuzz_targets(),
            Suite::Browser => browser(coverage),
            Suite::Cross => cross_check(coverage).and_then(|mut check| check.run()),
            Suite::Nvrtc => tintype().and_then(|binary| platforms::cuda_source(&binary, coverage)),
            Suite::Amd => tintype().and_then(|binary| platforms::amd(&binary, coverage)),
            Suite::Cuda => cuda().and(wheel::test_on_cuda()),
        };
        (suite, result, start.elapsed().as_secs())
    };
    // Tests and the site's long link leave a core idle, so two builds start early. Their suites report any failure.
    let comes_later = |suite| suites.iter().skip(1).any(|&later| later == suite);
    let early = [
        comes_later(Suite::Browser).then(|| Profile::Small.cargo("build")),
        comes_later(Suite::Cross).then(|| cross_check(coverage).map(shell::at_low_priority)),
    ];
    let results: Vec<_> = thread::scope(|scope| {
        for mut build in early.into_iter().flatten().filter_map(Result::ok) {
            scope.spawn(move || build.read());
        }
        if suites.len() > 1 && suites.contains(&Suite::Rust) {
            // Installing mostly waits, so it goes beside the longest build.
            let building = scope.spawn(|| command("cargo", "test --workspace --no-run").run());
            suites.iter().for_each(|suite| _ = suite.install());
            _ = building.join();
        }
        suites.iter().map(timed).collect()
    });
    eprintln!();
    for (suite, result, seconds) in &results {
        match result {
            Ok(()) => eprintln!("{suite:?}: passed in {seconds} s"),
            Err(error) => eprintln!("{suite:?}: FAILED after {seconds} s: {error:#}"),
        }
    }
    ensure!(results.iter().all(|(_, result, _)| result.is_ok()), "not every suite passed");
    Ok(())
}

fn lint() -> Result<()> {
    command("cargo", "fmt --all --check").run()?;

    let python = setup::python()?;
    command(&python, "-m ruff check").run()?;
    command(&python, "-m ruff format --check").run()?;
    command(&python, "-m mypy .").run()?;

    setup::npm_packages()?;
    command("npm", "run lint").run()?;

    command("cargo", "clippy --workspace --all-targets -- -D warnings").run()?;
    command("cargo", "clippy --package tintype-runtime --no-default-features -- -D warnings").run()?;
    // Naming the examples picks the features of `--all-targets`, so that no dependency is checked again.
    command("cargo", "doc --workspace --lib --examples --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()?;
    Profile::Small.cargo("clippy")?.args(["--", "-D", "warnings"]).run()
}

fn rust() -> Result<()> {
    setup::software_vulkan()?;
    command("cargo", "test --workspace --no-fail-fast").run()
}

fn conformance(coverage: Coverage) -> Result<()> {
    setup::software_vulkan()?;
    let (python, binary) = (setup::python()?, tintype()?);
    let gpu = if cfg!(target_os = "macos") { "--backend metal" } else { "--backend vulkan" };
    let ways = [
        (gpu, ""),
        ("--backend reference", ""),
        ("--backend cpu", ""),
        ("--backend cpu", "--schedule auto"),
        (gpu, "--limits webgpu"),
        (gpu, "--schedule naive"),
        (gpu, "--schedule auto"),
    ];
    two_at_a_time(&ways, |(backend, flags)| check_conformance(&python, &binary, backend, flags, coverage))
}

/// Checks the cases that `flags` make a difference to.
fn check_conformance(python: &Path, binary: &Path, backend: &str, flags: &str, coverage: Coverage) -> Result<()> {
    let mut checker = command(python, "tests/conformance/conformance.py check");
    checker.arg(binary);
    let mut cases = match flags {
        _ if backend.ends_with("reference") || backend.ends_with("cpu") => {
            cases::all_in(&["conformance", "numbers", "language", "f64", "library"])?
        }
        // The cases on numbers have totals that are too long for the naive schedule's one thread.
        "--schedule naive" => coverage.cases(&["conformance", "language", "f64"], 4)?,
        "--limits webgpu" => [coverage.cases(&["conformance", "numbers"], 2)?, cases::all_in(&["language"])?].concat(),
        _ => coverage.cases(&["conformance", "numbers", "language", "f64", "library"], 1)?,
    };
    // A software driver takes seconds over each, so it gets only the first nine workloads, once.
    cases.extend(cases::all_in(&["workloads"])?.into_iter().filter(|case| {
        !backend.ends_with("vulkan") || (flags.is_empty() && case.parent().is_some_and(|it| it.ends_with("workloads")))
    }));
    let option = flags.split_whitespace().next();
    for case in cases {
        let text = String::from_utf8_lossy(&fs::read(shell::root().join(&case))?).into_owned();
        let overrides = |line: &str| line.starts_with("#! flags") && option.is_some_and(|option| line.contains(option));
        let is_automatic = !text.lines().any(|line| line.trim_start().starts_with("schedule"));
        if !(text.lines().any(overrides) || (flags == "--schedule auto" && is_automatic)) {
            checker.arg(case);
        }
    }
    checker.arg("--").args(backend.split_whitespace()).args(flags.split_whitespace()).run_buffered()
}

fn video() -> Result<()> {
    setup::ffmpeg()?;
    setup::software_vulkan()?;
    let (python, binary) = (setup::python()?, tintype()?);
    command(&python, "-m unittest discover --start-directory tests/video").env("TINTYPE", &binary).run()?;
    command(&python, "tests/bench/video.py --size 64x36 --frames 3 --repeats 1 --tintype").arg(binary).run()
}

fn manual() -> Result<()> {
    setup::ffmpeg()?;
    setup::software_vulkan()?;
    command(setup::python()?, "tests/manual/shell.py").arg(tintype()?).run()
}

/// Without cargo-fuzz's instrumentation a target finds nothing new, but it does check the inputs that it is given.
fn fuzz_targets() -> Result<()> {
    let (pipeline, link) = ("examples/unsharp.tin", "core/files/tests/formats/links/1-full.txt");
    let targets = [("parser", pipeline), ("compiler", pipeline), ("link", link)];
    // Naming a test picks the features of `cargo test --workspace`, so that no dependency is built again.
    let mut build = command("cargo", "build --workspace --test examples --features tintype-tests/libfuzzer");
    build.args(targets.iter().flat_map(|(name, _)| ["--bin", name])).run()?;
    targets.iter().try_for_each(|(name, input)| command(env::current_exe()?.with_file_name(name), input).run())
}

fn halide(coverage: Coverage) -> Result<()> {
    setup::software_vulkan()?;
    let (python, binary) = (setup::python()?, tintype()?);
    command(&python, "tests/exports/halide_export.py")
        .arg(&binary)
        .args(coverage.cases(&["conformance"], 11)?)
        .run()?;
    command(&python, "tests/conformance/check_oracle.py").run()?;
    command(&python, "tests/bench/trial.py").arg(&binary).run()
}

fn browser(coverage: Coverage) -> Result<()> {
    setup::x_server()?;
    let cases = env::join_paths(coverage.cases(&["conformance", "numbers", "language"], 3)?)?;
    in_browser(command("npm", "test").env("TINTYPE_CASES", cases).env("FIREFOX", setup::firefox()?))
}

/// Runs a script of `tests/browser` with the site served, and with what its harness needs to know.
pub fn in_browser(script: &mut Command) -> Result<()> {
    setup::npm_packages()?;
    setup::software_vulkan()?;
    let (chromium, python, binary) = (setup::chromium()?, setup::python()?, tintype()?);

    // Served from a subfolder, since the site must work under any path.
    let (served, subfolder) = (shell::target("test-site"), "some/path/");
    site::build(&served.join(subfolder), Profile::Small)?;
    let (tarball, project) = (package::build()?, served.join("project"));
    package::install(&tarball, &project)?;
    let server = Server::bind(0, served)?;
    let url = server.url() + subfolder;
    thread::spawn(|| server.run());

    script.env("TINTYPE_TARBALL", tarball).env("TINTYPE_PROJECT", project);
    script.env("TINTYPE_SITE", url).env("TINTYPE", binary).env("CHROMIUM", chromium).env("PYTHON", python).run()
}

fn cuda() -> Result<()> {
    let (python, binary) = (setup::python()?, tintype()?);
    // One at a time, since a test that holds a stream shut would hold up the others' allocations, and they it.
    let mut library = command("cargo", "test --workspace --test library -- --include-ignored --test-threads 1");
    library.env("TINTYPE_TEST_CUDA", "1").run()?;
    command("cargo", "test --workspace --test playground -- --ignored cuda::").run()?;
    command("cargo", "test --workspace --lib -- --ignored manual::cuda").run()?;
    command("cargo", "build --workspace --tests --example vulkan_and_cuda").run()?;
    command(binary.with_file_name("examples/vulkan_and_cuda"), "").run()?;

    // Several of these pass on a software device whatever the compiler does.
    let mut regressions = cases::all_in(&["regressions"])?;
    regressions.push("tests/driver_faults/array_indexed_by_a_rolled_loop.tin".into());
    command("cargo", "build --workspace --tests --bin fuzz").run()?;
    two_at_a_time(&["--device", "--cuda"], |flag| {
        command(binary.with_file_name("fuzz"), flag).args(&regressions).run()
    })?;

    two_at_a_time(&["", "--limits webgpu", "--schedule auto", "--schedule naive"], |flags| {
        check_conformance(&python, &binary, "--backend cuda", flags, Coverage::All)
    })?;
    // The stand-in is started by its first line, which must find the interpreter that has numpy.
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(python.parent().map(PathBuf::from).into_iter().chain(env::split_paths(&path)))?;
    let mut checker =
        command(&python, "tests/conformance/conformance.py check tests/cuda/nvcc.py tests/conformance/apps");
    checker.env("TINTYPE", &binary).env("PATH", path).run()
}

/// Checks the types of the Metal and DX12 code, which needs no linker and no SDK.
fn cross_check(coverage: Coverage) -> Result<Command> {
    let mut cargo = toolchain::cargo("check", &["aarch64-apple-darwin", "x86_64-pc-windows-msvc"], "cross")?;
    cargo.args(["--package", "tintype"]);
    if coverage == Coverage::Sample {
        // The window has no code for one system alone, and its dependencies take as long as all the rest.
        cargo.arg("--no-default-features");
    }
    Ok(cargo)
}

/// Builds the `tintype` binary, with the features that `cargo test --workspace` picks so that nothing is built twice.
fn tintype() -> Result<PathBuf> {
    command("cargo", "build --workspace --tests --bin tintype").run()?;
    Ok(env::current_exe()?.with_file_name("tintype"))
}

/// Does every job, and gives the first error.
fn two_at_a_time<T: Sync>(jobs: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let queue = Mutex::new(jobs.iter());
    let next = || queue.lock().expect("taking a job cannot panic").next();
    let worker = || std::iter::from_fn(next).map(&work).collect::<Vec<_>>();
    thread::scope(|scope| {
        let other = scope.spawn(worker);
        worker().into_iter().chain(other.join().expect("a job panicked")).collect()
    })
}
