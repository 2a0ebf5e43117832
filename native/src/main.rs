//! The `tintype` command line.

mod batch;
mod bench;
mod commands;
mod console;
#[cfg(feature = "desktop")]
mod desktop;
mod failure;
mod fmt;
mod info;
mod interrupt;
mod names;
mod options;
mod samples;
mod save;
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
    hush_caught_panics();
    let cli = Cli::parse();
    let Some(command) = cli.command else {
        #[cfg(feature = "desktop")]
        if let Err(failure) = desktop::open(cli.file.as_deref()) {
            return failure.report(&Source::default());
        }
        return ExitCode::SUCCESS;
    };
    match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || execute(&command)) {
        Ok(worker) => worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Failure::fault(format!("can't start a thread: {error}")).report(&Source::default()),
    }
}

/// wgpu panics if a device is lost while it is being polled, or runs out of memory while it is being opened. The
/// runtime catches both, and returns an error.
fn hush_caught_panics() {
    const CAUGHT: [&str; 2] = ["Error in Device::poll", "buckets are not empty"];
    let show = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.payload_as_str().is_some_and(|message| CAUGHT.iter().any(|start| message.starts_with(start))) {
            show(panic);
        }
    }));
}

fn execute(command: &Command) -> ExitCode {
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

fn execute_on_pipeline(command: &PipelineCommand) -> ExitCode {
    interrupt::watch();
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

fn with_source(file: &Path, command: impl FnOnce(&Source) -> Result<(), Failure>) -> ExitCode {
    match Source::read(file) {
        Ok(source) => command(&source).map_or_else(|failure| failure.report(&source), |()| ExitCode::SUCCESS),
        Err(failure) => failure.report(&Source::default()),
    }
}

fn without_source(result: Result<(), Failure>) -> ExitCode {
    result.map_or_else(|failure| failure.report(&Source::default()), |()| ExitCode::SUCCESS)
}
