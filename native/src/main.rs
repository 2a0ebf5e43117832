//! The `tintype` binary: the command line, and with no command the playground's window.
//!
//! Each module uses only those above it.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `failure`, `console` | Why a command stopped, and the standard streams |
//! | `source` | The pipeline's text, from a file or a link, and diagnostics shown against it |
//! | `process` | Signals, panics and threads |
//! | `access` | Which files a command may write, and writing them atomically |
//! | `video` | Pixel formats, y4m, numbered files, and the pipelines that convert colours |
//! | `call` | From options to a run: bindings, input and output files, the device and progress |
//! | `commands` | The grammar, and each subcommand |
//! | `desktop` | The playground's window and platform |

mod access;
mod call;
mod commands;
mod console;
#[cfg(feature = "desktop")]
mod desktop;
mod failure;
mod process;
mod source;
mod video;

use std::process::ExitCode;

use clap::Parser;

use commands::Cli;
use failure::Failure;
use process::panics;
use source::Source;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let Some(command) = cli.command else {
        #[cfg(feature = "desktop")]
        if let Err(failure) = desktop::open(cli.file.as_deref()) {
            return Source::default().report(failure).into();
        }
        return ExitCode::SUCCESS;
    };
    panics::record();
    let worker = process::compiler_thread().spawn(move || commands::execute(&command));
    let status = worker.map_err(Failure::no_thread).and_then(|worker| worker.join().map_err(|_| panics::uncaught()));
    status.unwrap_or_else(|failure| Source::default().report(failure)).into()
}
