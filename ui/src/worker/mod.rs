//! All the work whose length depends on the text: parsing, planning, explaining, and running on the CPU.
//!
//! A job [asks](ask) a [`Question`], the [`Platform`] carries it as bytes to a web worker or a thread, and [`serve`]
//! answers it there. A question holds all that its answer depends on, so any worker can take any, and one can be stopped
//! at any time.

mod constants;
mod estimate;
mod explain;
mod memo;
mod plan;
mod reference;
mod regions;
mod sources;
mod stand_in;
mod subject;
mod text;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tintype_runtime::{Diagnostic, DiagnosticKind, Error};

use crate::platform::Platform;
pub use constants::Constants;
pub use explain::{CountWork, Emit, FindFootprint, Graph, ListCode, Loops, Summarize, Summary};
pub use plan::{Delivery, MakePlan, PlanAnswer, PlanKind};
pub use reference::{Evaluate, Evaluation};
pub use regions::{FindReads, FindRegion};
pub use sources::Sources;
pub use stand_in::Uniforms;
pub use subject::{Probe, Subject};
pub use text::{Complete, Describe, FindDefinition, Parse, ParsedText, Specialize};

/// A question travels as its name, and then its fields.
pub trait Named {
    const NAME: &str;
}

pub trait Question: Named + Serialize {
    type Answer: Serialize + DeserializeOwned;

    /// Does the work on this thread.
    fn answer(self) -> Result<Self::Answer, Error>;
}

macro_rules! questions {
    ($($name:ident),*) => {
        $(impl Named for $name {
            const NAME: &str = stringify!($name);
        })*

        /// Answers the bytes that [`Platform::ask`] was given. A host calls it away from the thread that draws.
        pub fn serve(question: &[u8]) -> Vec<u8> {
            match postcard::take_from_bytes(question) {
                $(Ok(($name::NAME, fields)) => encode(&decode(fields).and_then($name::answer)),)*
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
    MakePlan,
    Evaluate,
    Summarize,
    Loops,
    Graph,
    CountWork,
    FindFootprint,
    FindReads,
    FindRegion,
    ListCode,
    Emit
);

/// Dropping the future cancels the work.
pub async fn ask<Q: Question>(platform: &dyn Platform, question: Q) -> Result<Q::Answer, Error> {
    let asking = platform.ask(encode(&(Q::NAME, question)));
    let answer = asking.await.map_err(|cause| {
        Diagnostic::new(DiagnosticKind::Unavailable, None, cause).hint("the next edit starts it again")
    })?;
    decode(&answer)?
}

/// A format that doesn't describe itself, whose decoders are a fraction of the size in the download.
fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::new()).expect("questions and answers are plain data")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(bytes)
        .map_err(|error| Diagnostic::bug(format_args!("a message between threads is damaged: {error}")).into())
}
