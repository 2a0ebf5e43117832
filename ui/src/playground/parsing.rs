//! Has a worker parse the text after each edit.

use std::time::Duration;

use tintype_runtime::Error;

use crate::context::{AppHandle, CancellableJob};
use crate::model::Model;
use crate::worker::{Parse, ParsedText, Sources};

/// Work for an older text may go on this long. Otherwise none would ever end while a number is dragged.
pub const GRACE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Parsing(Option<InFlight>);

struct InFlight {
    job: CancellableJob<Result<ParsedText, Error>>,
    source: Sources,
    revision: u64,
    document_id: u64,
    started: Duration,
}

impl Parsing {
    pub fn started(&self) -> Option<Duration> {
        self.0.as_ref().map(|in_flight| in_flight.started)
    }

    pub fn collect(&mut self, model: &mut Model) {
        self.0.take_if(|in_flight| in_flight.document_id != model.document.id);
        if let Some(parsed) = self.0.as_ref().and_then(|in_flight| in_flight.job.take())
            && let Some(InFlight { source, revision, .. }) = self.0.take()
        {
            model.set_parsed(source, revision, parsed);
        }
    }

    pub fn start(&mut self, model: &Model, app: &AppHandle, now: Duration) {
        let (revision, document_id) = (model.results.revision, model.document.id);
        let older = self.0.as_ref().filter(|in_flight| in_flight.document_id == document_id);
        if model.results.is_parsed() || older.is_some_and(|in_flight| in_flight.revision == revision) {
            return;
        }
        if let Some(left) = older.and_then(|in_flight| (in_flight.started + GRACE).checked_sub(now)) {
            return app.request_repaint_after(left);
        }
        let source = Sources::of(&model.document);
        let question = Parse(source.clone());
        let job = app.cancellable_job(async move |app| app.ask(question).await);
        self.0 = Some(InFlight { job, source, revision, document_id, started: now });
    }
}
