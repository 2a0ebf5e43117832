//! The command line's grammar, and a module for each subcommand.

mod bench;
mod check;
mod diff;
mod emit;
mod fmt;
mod info;
mod lsp;
mod run;
mod serve;
mod share;
mod tune;

use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};

use crate::call::options::{CallOptions, SizedOptions};
use crate::console;
use crate::failure::Failure;
use crate::process::interrupt;
use crate::source::Source;
use bench::BenchOptions;
use diff::DiffOptions;
use emit::EmitOptions;
use fmt::FmtOptions;
use info::InfoOptions;
use lsp::LspOptions;
use run::RunOptions;
use serve::ServeOptions;
#[cfg(feature = "desktop")]
pub use share::DEFAULT_BASE;
use share::ShareOptions;
use tune::TuneOptions;

#[derive(Parser)]
#[command(name = "tintype", version, about, args_conflicts_with_subcommands = true)]
#[cfg_attr(not(feature = "desktop"), command(subcommand_required = true, arg_required_else_help = true))]
#[command(after_help = "Example: tintype run unsharp.tin --in photo.png --param amount=2 --out sharp.png")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// With no command, the playground opens in a window, on this .tin file or link if there is one
    #[cfg(feature = "desktop")]
    pub file: Option<std::path::PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Pipeline(Box<PipelineCommand>),
    /// Compare two images or arrays; the exit status is 0 if they are equal, and otherwise 1
    Diff(DiffOptions),
    /// Lay out .tin files in the standard way
    Fmt(FmtOptions),
    /// Describe this machine's back ends and adapters
    Info(InfoOptions),
    /// Print a link that opens a pipeline in the playground
    Share(ShareOptions),
    /// Serve the playground to a browser on this machine
    Serve(ServeOptions),
    /// Be a language server for an editor, on standard input and output
    Lsp(LspOptions),
    /// Print a script that completes this program's commands and options in a shell
    Completions { shell: clap_complete::Shell },
}

/// The subcommands that read a pipeline.
#[derive(Subcommand)]
pub enum PipelineCommand {
    /// Run a pipeline on images, arrays or tables
    Run(Box<RunOptions>),
    /// Report a pipeline's or a library's errors and warnings; needs no GPU
    Check(SizedOptions),
    /// Write a pipeline's kernels, its loop nest or its graph; needs no GPU
    Emit(EmitOptions),
    /// Time a pipeline, with its data already on the device
    Bench(BenchOptions),
    /// Search for a faster schedule, by timing candidates
    Tune(TuneOptions),
}

impl PipelineCommand {
    pub fn call(&self) -> &CallOptions {
        match self {
            Self::Run(options) => &options.call,
            Self::Check(sized)
            | Self::Tune(TuneOptions { sized, .. })
            | Self::Emit(EmitOptions { sized, .. })
            | Self::Bench(BenchOptions { sized, .. }) => &sized.call,
        }
    }
}

/// Returns the exit status.
pub fn execute(command: &Command) -> u8 {
    if matches!(command, Command::Pipeline(_) | Command::Fmt(_) | Command::Diff(_)) {
        interrupt::watch();
    }
    match command {
        Command::Pipeline(command) => execute_on_pipeline(command),
        Command::Diff(options) => {
            diff::diff(options).map_or_else(|failure| Source::default().report(failure), |is_equal| (!is_equal).into())
        }
        Command::Fmt(options) => fmt::fmt(options),
        Command::Info(options) => without_source(info::info(options)),
        Command::Completions { shell } => without_source(completions(*shell)),
        Command::Share(options) => with_source(&options.file, |source| share::share(source, options)),
        Command::Lsp(_) => lsp::serve()
            .map_or_else(|failure| Source::default().report(failure), |has_shut_down| (!has_shut_down).into()),
        Command::Serve(options) => without_source(serve::serve(options)),
    }
}

fn execute_on_pipeline(command: &PipelineCommand) -> u8 {
    if let PipelineCommand::Run(options) = command
        && options.watch
    {
        run::watch(options);
    }
    with_source(&command.call().file, |source| {
        if matches!(command, PipelineCommand::Check(_)) && source.check_library()? {
            return Ok(());
        }
        let pipeline = source.parse()?;
        match command {
            PipelineCommand::Run(options) => run::run(source, &pipeline, options),
            PipelineCommand::Check(options) => check::check(source, &pipeline, options),
            PipelineCommand::Emit(options) => emit::emit(source, &pipeline, options),
            PipelineCommand::Tune(options) => tune::tune(source, &pipeline, options),
            PipelineCommand::Bench(options) => bench::bench(source, &pipeline, options),
        }
    })
}

fn with_source(file: &Path, command: impl FnOnce(&Source) -> Result<(), Failure>) -> u8 {
    match Source::read(file) {
        Ok(source) => command(&source).map_or_else(|failure| source.report(failure), |()| 0),
        Err(failure) => Source::default().report(failure),
    }
}

fn without_source(result: Result<(), Failure>) -> u8 {
    result.map_or_else(|failure| Source::default().report(failure), |()| 0)
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // Written straight to a closed pipe, it would panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tintype", &mut script);
    console::print(&script)
}
