//! A command that a test talks to while it runs.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};

use crate::Finished;

/// Dropping it kills the command.
pub struct ChildProcess {
    child: Child,
    stderr: BufReader<ChildStderr>,
    seen: String,
}

impl ChildProcess {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child, seen: String::new() }
    }

    /// Waits for the next line of standard error that has `phrase`.
    #[track_caller]
    pub fn line_with(&mut self, phrase: &str) -> String {
        loop {
            let start = self.seen.len();
            assert!(self.stderr.read_line(&mut self.seen).unwrap() > 0, "{phrase:?} is not in:\n{}", self.seen);
            if self.seen[start..].contains(phrase) {
                return self.seen[start..].into();
            }
        }
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]).status().unwrap().success());
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn finish(mut self) -> Finished {
        let mut stdout = String::new();
        self.stderr.read_to_string(&mut self.seen).unwrap();
        self.child.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        Finished { status: self.child.wait().unwrap().code(), stdout, stderr: std::mem::take(&mut self.seen) }
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
