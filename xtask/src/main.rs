//! `cargo xtask`: builds, serves and tests Tintype, and installs what that needs.

mod checks;
#[path = "../../native/src/serve/server.rs"]
mod server;
mod setup;
mod shell;
mod site;
mod wasm;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::checks::Suite;
use crate::server::Server;
use crate::site::Flavour;

/// Builds, serves and tests Tintype. Each task first installs what it needs, and says so.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the playground into dist/, as a static site that works under any path
    Web,
    /// Build the playground and serve it on localhost
    Serve {
        /// 0 picks a free port
        #[arg(long, default_value_t = 8080)]
        port: u16,
    },
    /// Run the linters and all the tests
    Test {
        /// Run only these
        suites: Vec<Suite>,
    },
    /// Run the linters for Rust, Python and JavaScript
    Lint,
    /// Measure, in Chromium, how long the playground takes over a keystroke
    Typing,
}

impl Task {
    fn run(self) -> Result<()> {
        let dist = shell::root().join("dist");
        match self {
            Task::Web => site::build(&dist, Flavour::Public),
            Task::Serve { port } => {
                site::build(&dist, Flavour::Public)?;
                let server = Server::bind(port, dist)?;
                println!("The playground is at {} (Ctrl+C stops it)", server.url());
                server.run();
                Ok(())
            }
            Task::Test { suites } if suites.is_empty() => checks::run(&Suite::usual()),
            Task::Test { suites } => checks::run(&suites),
            Task::Typing => checks::in_browser(&mut shell::command("node", "tests/browser/typing.bench.js")),
            Task::Lint => checks::run(&[Suite::Lint]),
        }
    }
}

fn main() -> ExitCode {
    match Task::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
