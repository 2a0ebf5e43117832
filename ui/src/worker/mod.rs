//! All the work whose length depends on the text: parsing, planning and explaining. Also files, and runs on the CPU.
//!
//! A job [asks](ask) a [`Question`], the [`Platform`] carries it as bytes to a web worker or a thread, and [`serve`]
//! answers it there. A question holds all that its answer depends on, so any worker can take any, and one can be stopped
//! at any time. Only a run's inputs are left out once they have been sent, and a worker that lacks them says so.

mod bands;
mod constants;
mod cpu;
mod estimate;
mod explain;
mod files;
mod memo;
mod plan;
mod regions;
mod sources;
mod stand_in;
mod subject;
mod text;
mod timing;

use std::time::Duration;

use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tintype_runtime::{Diagnostic, DiagnosticKind, Error};

use crate::platform::{Message, OnReport, Platform};
pub use bands::Band;
pub use constants::Constants;
pub use cpu::{Evaluate, Evaluation, Input};
pub use explain::{CountWork, Emit, FindFootprint, Graph, ListCode, Loops, Summarize, Summary};
pub use files::{Decode, Encode};
pub use plan::{Delivery, MakePlan, PlanAnswer, PlanKind};
pub use regions::FindReads;
pub use sources::Sources;
pub use stand_in::Uniforms;
pub use subject::{Probe, Subject};
pub use text::{Complete, Describe, FindDefinition, Parse, ParsedText, Specialize};
pub use timing::{Clock, Measure, MeasureBandwidth, Reporter, Times, Tune, Workload};

/// What a question can use of the worker or the thread that answers it.
pub trait Host: Sync {
    /// A monotonic clock.
    fn now(&self) -> Duration;

    /// Whether the answer is no longer wanted. A host that can stop its workers from outside needn't say.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// Hands these bytes to the question's [`on_report`](Message::on_report).
    fn report(&self, bytes: &[u8]);
}

/// For answering on the spot what times nothing.
pub struct NoHost;

impl Host for NoHost {
    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn report(&self, _: &[u8]) {}
}

/// A question travels as its name, and then its fields.
pub trait Named {
    const NAME: &str;
}

pub trait Question: Named + Serialize {
    type Answer: Serialize + DeserializeOwned;

    /// Does the work on this thread.
    fn answer(self, host: &dyn Host) -> Result<Self::Answer, Error>;
}

macro_rules! questions {
    ($($name:ident),*) => {
        $(impl Named for $name {
            const NAME: &str = stringify!($name);
        })*

        /// Answers the bytes that [`Platform::ask`] was given. A host calls it away from the thread that draws.
        pub fn serve(question: &[u8], host: &dyn Host) -> Vec<u8> {
            match postcard::take_from_bytes(question) {
                $(Ok(($name::NAME, fields)) => encode(&decode(fields).and_then(|it: $name| it.answer(host))),)*
                _ => encode(&Err::<(), Error>(Diagnostic::bug("a worker was asked an unknown question").into())),
            }
        }
    };
}

questions!(
    Parse,
    Specialize,
    Complete,
    Describe,
    FindDefinition,
    Decode,
    Encode,
    MakePlan,
    Evaluate,
    Measure,
    MeasureBandwidth,
    Tune,
    Summarize,
    Loops,
    Graph,
    CountWork,
    FindFootprint,
    FindReads,
    ListCode,
    Emit
);

/// Dropping the future cancels the work.
pub async fn ask<Q: Question>(platform: &dyn Platform, question: Q) -> Result<Q::Answer, Error> {
    ask_with(platform, question, None, None).await
}

/// With the other fields of a [`Message`].
pub async fn ask_with<Q: Question>(
    platform: &dyn Platform,
    question: Q,
    worker: Option<usize>,
    on_report: Option<OnReport>,
) -> Result<Q::Answer, Error> {
    let bytes = encode(&(Q::NAME, question));
    let asking = platform.ask(Message { bytes, worker, on_report });
    let answer = asking.await.map_err(|cause| {
        Diagnostic::new(DiagnosticKind::Unavailable, None, cause).hint("the next edit starts it again")
    })?;
    decode(&answer)?
}

/// A format that doesn't describe itself, whose decoders are a fraction of the size in the download.
fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::serialize_with_flavor(value, Bytes(Vec::new())).expect("questions and answers are plain data")
}

/// A `Vec` would double after a large array, and a browser has no room for that.
struct Bytes(Vec<u8>);

impl Flavor for Bytes {
    type Output = Vec<u8>;

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        const SLACK: usize = 1 << 20;
        if bytes.len() > SLACK {
            self.0.reserve_exact(bytes.len() + SLACK);
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(bytes)
        .map_err(|error| Diagnostic::bug(format_args!("a message between threads is damaged: {error}")).into())
}
