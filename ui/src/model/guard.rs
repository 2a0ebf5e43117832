//! The one way to replace the document or close the window. It asks first if that would lose text.
//!
//! `Model::load` is private to `model`, a `Document` can't be made or changed outside it, and only the guard has the
//! drafts mutably. What is left to other code is [`Command::Edit`](super::Command::Edit), which the editor can undo.

use tintype_runtime::link::Link;

use super::{Model, NewDocument, Notice};
use crate::drafts::Drafts;

/// What replaces the document.
#[derive(Clone, Debug, PartialEq)]
pub enum Replacement {
    Open(NewDocument),
    /// The link in the address bar. If it was edited in this tab, the address may be its only copy.
    Visit {
        link: Link,
        was_edited: bool,
    },
    /// A draft, by its key.
    Draft(String),
    /// The text that the document's file has now.
    Reload,
    /// Nothing: the window closes.
    Quit,
}

pub struct DocumentGuard {
    drafts: Drafts,
    unconfirmed: Option<Replacement>,
}

impl DocumentGuard {
    /// Also loads what this tab showed before it was reloaded or left, if anything.
    pub(crate) fn resume(mut drafts: Drafts, model: &mut Model) -> Self {
        if let Some(link) = drafts.resume() {
            model.load(restored(link, &drafts));
        }
        Self { drafts, unconfirmed: None }
    }

    pub fn drafts(&self) -> &Drafts {
        &self.drafts
    }

    /// The replacement that is waiting for the user's confirmation.
    pub fn unconfirmed(&self) -> Option<&Replacement> {
        self.unconfirmed.as_ref()
    }

    /// Keeps the draft up to date.
    pub(crate) fn save(&mut self, model: &Model) {
        if let Some(name) = model.document.name() {
            self.drafts.set_file_name(name);
        }
        self.drafts.save(&model.document);
    }

    pub(crate) fn set_entry(&mut self, entry: u64) {
        self.drafts.set_entry(entry);
    }

    /// Tries once more to store the text, and returns whether it is in a draft or a file, or was never edited.
    pub(crate) fn ensure_saved(&mut self, model: &Model) -> bool {
        self.drafts.ensure_saved(&model.document) || model.document.is_in_file()
    }

    /// Makes the replacement and returns it, if no text would be lost. Otherwise it waits for an
    /// [`answer`](Self::answer).
    pub(crate) fn request(&mut self, model: &mut Model, replacement: Replacement) -> Option<Replacement> {
        self.unconfirmed = Some(replacement);
        if self.ensure_saved(model) { self.answer(model, true) } else { None }
    }

    /// Returns the replacement that was made, if any.
    pub(crate) fn answer(&mut self, model: &mut Model, may_discard: bool) -> Option<Replacement> {
        let replacement = self.unconfirmed.take().filter(|_| may_discard)?;
        match replacement.clone() {
            Replacement::Open(opening) => {
                model.load(opening);
                self.drafts.start(&model.document);
            }
            Replacement::Visit { link, was_edited } => {
                model.load(link.into());
                self.drafts.start(&model.document);
                if was_edited {
                    self.drafts.adopt();
                    model.document.name = self.drafts.file_name().map(str::to_owned);
                }
            }
            Replacement::Draft(key) => match self.drafts.open(&key) {
                Some(link) => model.load(restored(link, &self.drafts)),
                None => model.view.notice = Some(Notice::error("That draft is gone: it was deleted elsewhere.")),
            },
            Replacement::Reload => {
                model.reload();
                self.drafts.start(&model.document);
            }
            Replacement::Quit => {}
        }
        Some(replacement)
    }

    pub(crate) fn delete_draft(&mut self, model: &mut Model, key: &str) {
        if let Err(error) = self.drafts.delete(key) {
            model.view.notice = Some(Notice::error(format!("The draft wasn't deleted, because {}.", error.brief())));
        }
    }

    /// The page is left, or the window has closed.
    pub(crate) fn close(&mut self) {
        self.drafts.close();
    }
}

/// The document that `drafts` has just come back to.
fn restored(link: Link, drafts: &Drafts) -> NewDocument {
    NewDocument { name: drafts.file_name().map(str::to_owned), ..link.into() }
}
