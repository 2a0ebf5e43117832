//! The `tintype` command line.

mod bench;
mod commands;
mod console;
mod failure;
mod names;
mod options;
mod save;
mod source;

use std::process::ExitCode;

use clap::Parser;

use failure::Failure;
use options::{Cli, Command};
use source::Source;

/// The compiler, naga and the drivers all recurse over a pipeline's expressions. Unused stack costs no memory.
const STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || execute(&command)) {
        Ok(worker) => worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Failure::fault(format!("can't start a thread: {error}")).report(&Source::default()),
    }
}

fn execute(command: &Command) -> ExitCode {
    let source = match Source::read(&command.call().file) {
        Ok(source) => source,
        Err(failure) => return failure.report(&Source::default()),
    };
    let result = source.parse().and_then(|pipeline| match command {
        Command::Run(options) => commands::run(&source, &pipeline, options),
        Command::Check(options) => commands::check(&source, &pipeline, options),
        Command::Emit(options) => commands::emit(&source, &pipeline, options),
        Command::Bench(options) => commands::bench(&source, &pipeline, options),
    });
    result.map_or_else(|failure| failure.report(&source), |()| ExitCode::SUCCESS)
}
