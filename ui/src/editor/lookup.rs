//! A question about the language, whose answer may take a while in a heavy text.

use tintype_runtime::Error;

use crate::context::{AppHandle, CancellableJob};
use crate::platform::MaybeSend;
use crate::worker::{NoHost, Question};

/// Dropping it cancels the question.
pub enum Lookup<T> {
    Asked(CancellableJob<Result<T, Error>>),
    Answered(Option<T>),
}

impl<T: MaybeSend + Default> Lookup<T> {
    /// An editor that is in no playground has no workers, and answers at once.
    pub fn start(app: Option<&AppHandle>, question: impl Question<Answer = T> + MaybeSend) -> Self {
        match app {
            Some(app) => Self::Asked(app.cancellable_job(async move |app| app.ask(question).await)),
            None => Self::Answered(Some(question.answer(&NoHost).unwrap_or_default())),
        }
    }

    /// Takes the answer, if it has come. A worker that fails gives an empty one, since the list of problems says why.
    pub fn take(&mut self) -> Option<T> {
        match self {
            Self::Asked(job) => job.take().map(Result::unwrap_or_default),
            Self::Answered(answer) => answer.take(),
        }
    }
}
