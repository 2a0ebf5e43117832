//! Drafts: the user's work, saved at every change, and safe from other tabs and windows.
//!
//! A tab writes only to a draft that it holds, and only while the stored text is what it last put there. In any other
//! case it starts a new draft. So a crash or a race may leave a copy too many, but never overwrites another tab's work.

mod captions;
mod record;

use std::cmp::Reverse;

use tintype_runtime::link::Link;

use crate::platform::{StorageError, Stores};
pub use captions::{Caption, captions};
use record::Record;
pub use record::Unreadable;

const DRAFT_PREFIX: &str = "tintype-draft-";
const TAB_KEY: &str = "tintype-tab";

pub struct Drafts {
    stores: Stores,
    /// What is on screen, as of the last call.
    on_screen: Link,
    /// The name of the file that it came from.
    file_name: Option<String>,
    location: Location,
    /// The entry of the browser's history that the screen belongs to.
    entry: Option<u64>,
    drafts_made: u32,
    problem: Option<StorageError>,
}

/// Where the text on screen is stored.
enum Location {
    /// Nowhere yet: it is an example or a link whose text hasn't been edited.
    Unedited,
    /// Nowhere, though it was edited.
    Unsaved,
    /// In a draft that another tab holds.
    Borrowed { key: String },
    /// In this tab's own draft. `stored` is the record that this tab last wrote.
    Owned { key: String, stored: String },
}

/// A draft in the list.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    /// When it was last changed, in seconds since 1970, and what it holds.
    pub contents: Result<(u64, Link), Unreadable>,
    pub file_name: Option<String>,
}

impl Drafts {
    pub fn new(stores: Stores) -> Self {
        Self {
            stores,
            on_screen: Link::default(),
            file_name: None,
            location: Location::Unedited,
            entry: None,
            drafts_made: 0,
            problem: None,
        }
    }

    /// What this tab showed before it was reloaded or duplicated.
    pub fn resume(&mut self) -> Option<Link> {
        let tab = Record::read(&self.stores.tab.get(TAB_KEY).ok()??).ok()?;
        (self.on_screen, self.file_name, self.entry) = (tab.link, tab.file_name, tab.entry);
        match tab.draft.map(|key| (self.read(&key), key)) {
            None => self.location = Location::Unedited,
            Some((Some(draft), key)) if draft.link.has_same_text(&self.on_screen) => self.claim(key, draft),
            // The draft has gone, or another tab has changed it, so this may be the only copy.
            Some(_) => self.write(Some(self.name())),
        }
        self.save_tab();
        Some(self.on_screen.clone())
    }

    /// Call it on opening an example, a link or a file. The draft so far is kept, and the first edit starts another.
    ///
    /// While there is a [`problem`](Self::problem) it can't be kept, so [`ensure_saved`](Self::ensure_saved) it first.
    pub fn start(&mut self, link: &Link) {
        self.close();
        (self.on_screen, self.location, self.problem) = (link.clone(), Location::Unedited, None);
        self.file_name = None;
        self.save_tab();
    }

    /// Call it after [`start`](Self::start) if that text was typed here. Reattaches the text to its draft, or makes a
    /// new one.
    pub fn adopt(&mut self) {
        let has_text =
            |entry: &Entry| entry.contents.as_ref().is_ok_and(|(_, link)| link.has_same_text(&self.on_screen));
        let found = self.list().unwrap_or_default().into_iter().find(has_text);
        match found.and_then(|entry| Some((self.read(&entry.key)?, entry.key))) {
            Some((draft, key)) => self.claim(key, draft),
            None => self.write(Some(self.name())),
        }
        self.save_tab();
    }

    /// Saves what is on screen. It costs only a comparison when nothing has changed.
    pub fn save(&mut self, link: &Link) {
        if *link == self.on_screen {
            return;
        }
        let is_edited = !link.has_same_text(&self.on_screen);
        self.on_screen = link.clone();
        match &self.location {
            Location::Unedited | Location::Borrowed { .. } if !is_edited => {}
            _ => self.write(Some(self.name())),
        }
        self.save_tab();
    }

    /// Saves even an unchanged text, since its draft may have been deleted. Returns whether the text is safe to
    /// replace.
    pub fn ensure_saved(&mut self, link: &Link) -> bool {
        self.save(link);
        if matches!(self.location, Location::Unsaved | Location::Owned { .. }) {
            self.write(Some(self.name()));
            self.save_tab();
        }
        self.problem.is_none()
    }

    /// Whether the text on screen is the user's own, and not an example or a link as it came.
    pub fn is_edited(&self) -> bool {
        !matches!(self.location, Location::Unedited)
    }

    /// Releases the draft, so that the next tab to open it continues in it. Call it when the page or the window closes.
    pub fn close(&mut self) {
        if matches!(self.location, Location::Unsaved | Location::Owned { .. }) {
            self.write(None);
            self.save_tab();
        }
    }

    /// Seconds since 1970, by the clock that dates the drafts.
    pub fn now(&self) -> u64 {
        (self.stores.now)()
    }

    pub fn entry(&self) -> Option<u64> {
        self.entry
    }

    pub fn set_entry(&mut self, entry: u64) {
        if self.entry.replace(entry) != Some(entry) {
            self.save_tab();
        }
    }

    pub fn file_name(&self) -> Option<&str> {
        self.file_name.as_deref()
    }

    /// It is stored with the draft's next change.
    pub fn set_file_name(&mut self, name: String) {
        if self.file_name() != Some(&name) {
            self.file_name = Some(name);
            self.save_tab();
        }
    }

    /// Why the latest change is not saved, if it isn't.
    pub fn problem(&self) -> Option<&StorageError> {
        self.problem.as_ref()
    }

    /// The key of the draft on screen.
    pub fn current(&self) -> Option<&str> {
        match &self.location {
            Location::Borrowed { key } | Location::Owned { key, .. } => Some(key),
            Location::Unedited | Location::Unsaved => None,
        }
    }

    /// Every tab's drafts, the latest first.
    pub fn list(&self) -> Result<Vec<Entry>, StorageError> {
        let mut entries = Vec::new();
        for key in self.stores.shared.keys()?.into_iter().filter(|key| key.starts_with(DRAFT_PREFIX)) {
            if let Some(text) = self.stores.shared.get(&key)? {
                let record = Record::read(&text);
                let file_name = record.as_ref().ok().and_then(|record| record.file_name.clone());
                entries.push(Entry { key, contents: record.map(|record| (record.changed, record.link)), file_name });
            }
        }
        entries.sort_by_key(|entry| Reverse((entry.contents.as_ref().ok().map(|draft| draft.0), entry.key.clone())));
        Ok(entries)
    }

    /// Switches to a draft in the list, and returns what the screen should show.
    pub fn open(&mut self, key: &str) -> Option<Link> {
        self.read(key)?;
        self.close();
        let draft = self.read(key)?;
        self.on_screen = draft.link.clone();
        self.claim(key.to_owned(), draft);
        self.save_tab();
        Some(self.on_screen.clone())
    }

    /// A deleted draft that is on screen stays there, and counts as unedited.
    pub fn delete(&mut self, key: &str) -> Result<(), StorageError> {
        self.stores.shared.remove(key)?;
        if self.current() == Some(key) {
            (self.location, self.problem) = (Location::Unedited, None);
        } else if self.problem.is_some() {
            self.write(Some(self.name()));
        }
        self.save_tab();
        Ok(())
    }

    fn name(&self) -> String {
        format!("{:016x}", self.stores.seed)
    }

    fn record(&self) -> Record {
        Record { file_name: self.file_name.clone(), ..Record::new(self.on_screen.clone()) }
    }

    fn read(&self, key: &str) -> Option<Record> {
        Record::read(&self.stores.shared.get(key).ok()??).ok()
    }

    /// Takes ownership of the draft, unless another tab has it.
    fn claim(&mut self, key: String, draft: Record) {
        self.file_name.clone_from(&draft.file_name);
        let is_free = draft.held_by.as_ref().is_none_or(|holder| *holder == self.name());
        let stored = Record { held_by: Some(self.name()), ..draft }.text();
        let is_taken = is_free && self.stores.shared.set(&key, &stored).is_ok();
        self.location = if is_taken { Location::Owned { key, stored } } else { Location::Borrowed { key } };
        self.problem = None;
    }

    /// Writes the link on screen to this tab's draft, or to a new one if another tab has written to that.
    fn write(&mut self, held_by: Option<String>) {
        let (key, before) = match &self.location {
            Location::Owned { key, stored }
                if self.stores.shared.get(key).is_ok_and(|now| now.as_ref() == Some(stored)) =>
            {
                (key.clone(), Record::read(stored).ok())
            }
            _ => {
                self.location = Location::Unsaved;
                self.drafts_made += 1;
                (format!("{DRAFT_PREFIX}{}-{}", self.name(), self.drafts_made), None)
            }
        };
        let unchanged = before.filter(|before| before.link.has_same_text(&self.on_screen));
        let changed = unchanged.map_or_else(self.stores.now, |before| before.changed);
        let stored = Record { changed, held_by, ..self.record() }.text();
        self.problem = self.stores.shared.set(&key, &stored).err();
        if self.problem.is_none() {
            self.location = Location::Owned { key, stored };
        }
    }

    /// Records what a reload restores.
    fn save_tab(&mut self) {
        let draft =
            self.current().map(str::to_owned).or_else(|| matches!(self.location, Location::Unsaved).then(String::new));
        if self.stores.tab.set(TAB_KEY, &Record { draft, entry: self.entry, ..self.record() }.text()).is_err() {
            // The drafts are unharmed, but a stale record would restore an older text.
            _ = self.stores.tab.remove(TAB_KEY);
        }
    }
}
