//! `cargo xtask`: builds, serves and tests Tintype, and installs what that needs.

mod cases;
mod checks;
mod dist;
mod editors;
mod likeness;
mod names;
mod package;
mod panics;
mod platforms;
mod prune;
mod reorder;
mod setup;
mod shell;
mod site;
mod snip;
mod streams;
mod toolchain;
mod wasm;
mod wheel;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser};
use tintype_serve::Server;

use crate::cases::Coverage;
use crate::checks::Suite;
use crate::shell::{Run, command};
use crate::wasm::Profile;

/// Builds, serves and tests Tintype. Each task first installs what it needs, and says so.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the playground into dist/, as a static site that works under any path
    Web(SiteOptions),
    /// Build the playground and serve it on localhost
    Serve {
        /// 0 picks a free port
        #[arg(long, default_value_t = 8080)]
        port: u16,
        #[command(flatten)]
        options: SiteOptions,
    },
    /// Build the npm package into target/npm/
    Package,
    /// Package the VS Code extension into target/vsix/
    Vsix,
    /// Build the Python package into target/wheels/
    Wheel,
    /// Build the archive of a release into target/dist/: the program, the site, the examples and the manual
    Dist,
    /// Time pipelines beside Halide, PyTorch and JAX, or with `cpu` the CPU back end; `--help` has the options
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run the linters and all the tests
    Test {
        /// Run only these
        suites: Vec<Suite>,
        /// Give other projects' compilers every conformance case, and not a sample
        #[arg(long)]
        all_cases: bool,
    },
    /// Run the linters for Rust, Python and JavaScript
    Lint,
    /// Measure, in Chromium, how long the playground takes over a keystroke
    Typing,
}

#[derive(Args)]
struct SiteOptions {
    /// Rebuild in seconds, for working on the page. The site is then large and slow.
    #[arg(long)]
    quick: bool,
}

impl SiteOptions {
    fn profile(&self) -> Profile {
        if self.quick { Profile::Quick } else { Profile::Small }
    }
}

impl Task {
    fn run(self) -> Result<()> {
        let dist = shell::root().join("dist");
        match self {
            Task::Web(options) => site::build(&dist, options.profile()),
            Task::Serve { port, options } => {
                site::build(&dist, options.profile())?;
                let server = Server::bind(port, dist)?;
                println!("The playground is at {} (Ctrl+C stops it)", server.url());
                server.run();
                Ok(())
            }
            Task::Package => package::build().map(drop),
            Task::Vsix => editors::package(),
            Task::Wheel => wheel::build().map(drop),
            Task::Dist => dist::build(),
            Task::Bench { arguments } => bench(&arguments),
            Task::Test { suites, all_cases } => {
                let suites = if suites.is_empty() { Suite::usual() } else { suites };
                checks::run(&suites, if all_cases { Coverage::All } else { Coverage::Sample })
            }
            Task::Typing => checks::in_browser(&mut shell::command("node", "tests/browser/typing.bench.js")),
            Task::Lint => checks::run(&[Suite::Lint], Coverage::All),
        }
    }
}

fn bench(arguments: &[String]) -> Result<()> {
    if let Some((task, options)) = arguments.split_first()
        && task == "dask"
    {
        return wheel::run_script_in(&setup::python_with_dask()?, "tests/bench/chunked.py", options);
    }
    let is_for_cpu = arguments.first().is_some_and(|task| task == "cpu");
    let needs_no_build = |word: &String| ["-h", "--help", "report"].contains(&&**word) || word.starts_with("--tintype");
    if !arguments.iter().any(needs_no_build) {
        command("cargo", "build --release --package tintype --target-dir target").run()?;
        if is_for_cpu && !arguments.iter().any(|word| word.starts_with("--package")) && may_time_wasm(arguments) {
            package::build()?;
        }
    }
    if is_for_cpu {
        setup::software_vulkan()?;
        setup::scipy()?;
    }
    match arguments.split_first() {
        Some((task, options)) if task == "video" => {
            command(setup::python()?, "tests/bench/video.py").args(options).run()
        }
        Some((task, options)) if task == "python" => wheel::run_script("tests/bench/from_python.py", options),
        _ => command(setup::python()?, "tests/bench/bench.py").args(arguments).run(),
    }
}

fn may_time_wasm(arguments: &[String]) -> bool {
    let mentions = |text: &str| arguments.iter().any(|word| word.contains(text));
    mentions("wasm") || !(mentions("--rows") || mentions("--build-for"))
}

fn main() -> ExitCode {
    match wheel::as_cargo().unwrap_or_else(|| Task::parse().run()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
