//! Cases run in child processes, so that a crash or a hang, in a driver too, is one case's failure.
//!
//! Requests and answers are lines of JSON on a child's standard streams.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, panic, thread};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tintype_tests::fuzz::{self, Failure, Tester};

pub type Fallible<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// Starts each line that is an answer, since a driver may print too.
const ANSWER: &str = "answer:";

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The answer is a `Verdict`.
    Check(u64),
    /// The answer is the case's text.
    Shrink(u64, Failure, Duration),
}

/// The child's side. Its first answer says that its device is open.
pub fn serve(tester: &Tester) -> Fallible {
    // The tester turns a panic into a verdict.
    panic::set_hook(Box::new(|_| {}));
    println!("{ANSWER}");
    for line in io::stdin().lines() {
        let answer = match serde_json::from_str(&line?)? {
            Request::Check(seed) => serde_json::to_string(&tester.verdict(&fuzz::case_text(seed)))?,
            Request::Shrink(seed, failure, time) => {
                serde_json::to_string(&fuzz::shrunk_text(tester, seed, failure, time))?
            }
        };
        println!("{ANSWER}{answer}");
    }
    Ok(())
}

pub struct Worker {
    child: Child,
    answers: Receiver<String>,
}

impl Worker {
    /// With the options of this process.
    pub fn start() -> Fallible<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.arg("--worker").args(env::args_os().skip(1)).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, (sender, answers)) = (command.spawn()?, mpsc::channel());
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines().map_while(Result::ok);
        thread::spawn(move || {
            lines.filter_map(|line| Some(line.split_once(ANSWER)?.1.to_owned())).try_for_each(|it| sender.send(it))
        });
        let worker = Self { child, answers };
        worker.answers.recv().map_err(|_| "a worker could not start")?;
        Ok(worker)
    }

    /// After an error, the worker is of no more use.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request, timeout: Duration) -> Result<T, Failure> {
        let request = serde_json::to_string(request).expect("a request is plain data");
        // If the child has died, the missing answer says so.
        _ = writeln!(self.child.stdin.as_mut().expect("it is piped"), "{request}");
        match self.answers.recv_timeout(timeout) {
            Ok(answer) => Ok(serde_json::from_str(&answer).expect("the child is this same program")),
            Err(RecvTimeoutError::Timeout) => {
                Err(Failure { kind: "timeout".into(), detail: format!("no answer in {} s", timeout.as_secs()) })
            }
            Err(RecvTimeoutError::Disconnected) => {
                let status = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
                Err(Failure { kind: format!("crash: {status}"), detail: format!("the process ended with {status}") })
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
