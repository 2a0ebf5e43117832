//! The `tintype` command line.

mod access;
mod batch;
mod bench;
mod clipping;
mod commands;
mod console;
#[cfg(feature = "desktop")]
mod desktop;
mod failure;
mod fmt;
mod info;
mod inputs;
mod interrupt;
mod memory;
mod names;
mod options;
mod outputs;
mod panics;
mod progress;
mod samples;
mod serve;
mod share;
mod source;
mod tune;

use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use failure::Failure;
use options::{Cli, Command, PipelineCommand};
use source::Source;

/// The compiler, naga and the drivers all recurse over a pipeline's expressions. Unused stack costs no memory.
const STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let Some(command) = cli.command else {
        #[cfg(feature = "desktop")]
        if let Err(failure) = desktop::open(cli.file.as_deref()) {
            return failure.report(&Source::default()).into();
        }
        return ExitCode::SUCCESS;
    };
    panics::record();
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || execute(&command));
    let status = worker.map_err(Failure::no_thread).and_then(|worker| worker.join().map_err(|_| panics::uncaught()));
    status.unwrap_or_else(|failure| failure.report(&Source::default())).into()
}

/// Gives the exit status.
fn execute(command: &Command) -> u8 {
    if matches!(command, Command::Pipeline(_) | Command::Fmt(_)) {
        interrupt::watch();
    }
    match command {
        Command::Pipeline(command) => execute_on_pipeline(command),
        Command::Fmt(options) => fmt::fmt(options),
        Command::Info(options) => without_source(info::info(options)),
        Command::Completions { shell } => without_source(completions(*shell)),
        Command::Share(options) => with_source(&options.file, |source| share::share(source, options)),
        Command::Serve(options) => without_source(serve::serve(options)),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // Written straight to a closed pipe, it would panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tintype", &mut script);
    console::print(&script)
}

fn execute_on_pipeline(command: &PipelineCommand) -> u8 {
    with_source(&command.call().file, |source| {
        let pipeline = source.parse()?;
        match command {
            PipelineCommand::Run(options) if !options.batch.files.is_empty() => batch::run(source, &pipeline, options),
            PipelineCommand::Run(options) => commands::run(source, &pipeline, options),
            PipelineCommand::Check(options) => commands::check(source, &pipeline, options),
            PipelineCommand::Emit(options) => commands::emit(source, &pipeline, options),
            PipelineCommand::Tune(options) => tune::tune(source, &pipeline, options),
            PipelineCommand::Bench(options) => commands::bench(source, &pipeline, options),
        }
    })
}

fn with_source(file: &Path, command: impl FnOnce(&Source) -> Result<(), Failure>) -> u8 {
    match Source::read(file) {
        Ok(source) => command(&source).map_or_else(|failure| failure.report(&source), |()| 0),
        Err(failure) => failure.report(&Source::default()),
    }
}

fn without_source(result: Result<(), Failure>) -> u8 {
    result.map_or_else(|failure| failure.report(&Source::default()), |()| 0)
}
