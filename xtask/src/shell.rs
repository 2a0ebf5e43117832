//! Running other programs from the repository's root.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// A path under `target/`, for what the tasks build and install.
pub fn target(path: &str) -> PathBuf {
    root().join("target").join(path)
}

/// `program` with the space-separated `words` as its first arguments.
pub fn command(program: impl AsRef<OsStr>, words: &str) -> Command {
    let mut command = Command::new(program);
    command.args(words.split_whitespace()).current_dir(root());
    command
}

/// The same command at the lowest CPU priority. Only Unix has `nice`.
pub fn at_low_priority(job: Command) -> Command {
    if !cfg!(unix) {
        return job;
    }
    let mut nice = command("nice", "-n 19");
    nice.arg(job.get_program()).args(job.get_args());
    nice.envs(job.get_envs().filter_map(|(name, value)| Some((name, value?))));
    nice
}

pub trait Run {
    /// Shows the command, runs it, and fails if it does.
    fn run(&mut self) -> Result<()>;

    /// Like `run`, but buffers its output until it ends, so that commands run side by side stay readable.
    fn run_buffered(&mut self) -> Result<()>;

    /// Runs the command silently and returns its standard output.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let line = describe(self);
        eprintln!("$ {line}");
        let status = self.status().with_context(|| format!("cannot start `{line}`"))?;
        ensure!(status.success(), "`{line}` failed");
        Ok(())
    }

    fn run_buffered(&mut self) -> Result<()> {
        let line = describe(self);
        let output = self.output().with_context(|| format!("cannot start `{line}`"))?;
        eprint!("$ {line}\n{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        ensure!(output.status.success(), "`{line}` failed");
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let line = describe(self);
        let output = self.output().with_context(|| format!("cannot start `{line}`"))?;
        ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args()).map(Path::new);
    words.map(|word| word.strip_prefix(root()).unwrap_or(word).to_string_lossy()).collect::<Vec<_>>().join(" ")
}
