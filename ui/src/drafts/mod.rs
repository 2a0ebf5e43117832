//! Drafts: the user's work, saved at every change, and safe from other tabs and windows.
//!
//! A tab writes only to a draft that it holds, and only while the stored text is what it last put there. In any other
//! case it starts a new draft. So a crash or a race may leave a copy too many, but never overwrites another tab's work.

mod panel;
mod record;
mod storage;

use std::cmp::Reverse;

use tintype_runtime::link::Link;

pub use panel::{Action, panel};
use record::Record;
pub use record::Unreadable;
pub use storage::{Memory, Storage, StorageError};

const DRAFT_PREFIX: &str = "tintype-draft-";
const TAB_KEY: &str = "tintype-tab";

/// What drafts need from the platform.
pub struct Host {
    /// Seen by every tab or window, and kept for good.
    pub shared: Box<dyn Storage>,
    /// Seen by this tab after a reload, and copied when it is duplicated. On the desktop it may be the shared folder.
    pub tab: Box<dyn Storage>,
    /// Seconds since 1970.
    pub now: fn() -> u64,
    /// Different at every start.
    pub seed: u64,
}

pub struct Drafts {
    host: Host,
    /// What is on screen, as of the last call.
    shown: Link,
    place: Place,
    /// The entry of the browser's history that the screen belongs to.
    entry: Option<u64>,
    drafts_made: u32,
    problem: Option<StorageError>,
}

/// Where what is on screen is kept.
enum Place {
    /// Nowhere yet: it is an example or a link whose text hasn't been edited.
    Unedited,
    /// Nowhere, though it was edited.
    Unsaved,
    /// In a draft that another tab holds.
    Borrowed { key: String },
    /// In this tab's own draft, which had the text `stored` when it was last written.
    Held { key: String, stored: String },
}

/// A draft in the list.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    /// When it was last changed, in seconds since 1970, and what it holds.
    pub contents: Result<(u64, Link), Unreadable>,
}

impl Drafts {
    pub fn new(host: Host) -> Self {
        Self { host, shown: Link::default(), place: Place::Unedited, entry: None, drafts_made: 0, problem: None }
    }

    /// What this tab showed before it was reloaded or duplicated.
    pub fn resume(&mut self) -> Option<Link> {
        let tab = Record::read(&self.host.tab.get(TAB_KEY).ok()??).ok()?;
        (self.shown, self.entry) = (tab.link, tab.entry);
        match tab.draft.map(|key| (self.read(&key), key)) {
            None => self.place = Place::Unedited,
            Some((Some(draft), key)) if draft.link.source == self.shown.source => self.take(key, draft),
            // The draft has gone, or another tab has changed it, so this may be the only copy.
            Some(_) => self.write(Some(self.name())),
        }
        self.remember();
        Some(self.shown.clone())
    }

    /// Call it on opening an example, a link or a file. The draft so far is kept, and the first edit starts another.
    ///
    /// While there is a [`problem`](Self::problem) it can't be kept, so [`secure`](Self::secure) it first.
    pub fn start(&mut self, link: &Link) {
        self.close();
        (self.shown, self.place, self.problem) = (link.clone(), Place::Unedited, None);
        self.remember();
    }

    /// Call it after [`start`](Self::start) if that text was typed here. It goes back to its draft, or gets a new one.
    pub fn adopt(&mut self) {
        let has_text = |entry: &Entry| entry.contents.as_ref().is_ok_and(|(_, link)| link.source == self.shown.source);
        let found = self.list().unwrap_or_default().into_iter().find(has_text);
        match found.and_then(|entry| Some((self.read(&entry.key)?, entry.key))) {
            Some((draft, key)) => self.take(key, draft),
            None => self.write(Some(self.name())),
        }
        self.remember();
    }

    /// Saves what is on screen. It costs only a comparison when nothing has changed.
    pub fn save(&mut self, link: &Link) {
        if *link == self.shown {
            return;
        }
        let is_edited = link.source != self.shown.source;
        self.shown = link.clone();
        match &self.place {
            Place::Unedited | Place::Borrowed { .. } if !is_edited => {}
            _ => self.write(Some(self.name())),
        }
        self.remember();
    }

    /// Saves it even if it hasn't changed, since its draft may be gone. Gives whether it can now be replaced safely.
    pub fn secure(&mut self, link: &Link) -> bool {
        self.save(link);
        if matches!(self.place, Place::Unsaved | Place::Held { .. }) {
            self.write(Some(self.name()));
            self.remember();
        }
        self.problem.is_none()
    }

    /// Whether the text on screen is the user's own, and not an example or a link as it came.
    pub fn is_edited(&self) -> bool {
        !matches!(self.place, Place::Unedited)
    }

    /// Call it when the page is left or the window closes, so that the next to open the draft carries on in it.
    pub fn close(&mut self) {
        if matches!(self.place, Place::Unsaved | Place::Held { .. }) {
            self.write(None);
            self.remember();
        }
    }

    pub fn entry(&self) -> Option<u64> {
        self.entry
    }

    pub fn set_entry(&mut self, entry: u64) {
        if self.entry.replace(entry) != Some(entry) {
            self.remember();
        }
    }

    /// Why the latest change is not saved, if it isn't.
    pub fn problem(&self) -> Option<&StorageError> {
        self.problem.as_ref()
    }

    /// The draft that is on screen.
    pub fn current(&self) -> Option<&str> {
        match &self.place {
            Place::Borrowed { key } | Place::Held { key, .. } => Some(key),
            Place::Unedited | Place::Unsaved => None,
        }
    }

    /// Every tab's drafts, the latest first.
    pub fn list(&self) -> Result<Vec<Entry>, StorageError> {
        let mut entries = Vec::new();
        for key in self.host.shared.keys()?.into_iter().filter(|key| key.starts_with(DRAFT_PREFIX)) {
            if let Some(text) = self.host.shared.get(&key)? {
                entries.push(Entry { key, contents: Record::read(&text).map(|record| (record.changed, record.link)) });
            }
        }
        entries.sort_by_key(|entry| Reverse((entry.contents.as_ref().ok().map(|draft| draft.0), entry.key.clone())));
        Ok(entries)
    }

    /// Switches to a draft in the list, and gives what the screen should show.
    pub fn open(&mut self, key: &str) -> Option<Link> {
        self.read(key)?;
        self.close();
        let draft = self.read(key)?;
        self.shown = draft.link.clone();
        self.take(key.to_owned(), draft);
        self.remember();
        Some(self.shown.clone())
    }

    /// If it is on screen it stays there, like an example, until it is edited.
    pub fn delete(&mut self, key: &str) -> Result<(), StorageError> {
        self.host.shared.remove(key)?;
        if self.current() == Some(key) {
            (self.place, self.problem) = (Place::Unedited, None);
        } else if self.problem.is_some() {
            self.write(Some(self.name()));
        }
        self.remember();
        Ok(())
    }

    fn name(&self) -> String {
        format!("{:016x}", self.host.seed)
    }

    fn read(&self, key: &str) -> Option<Record> {
        Record::read(&self.host.shared.get(key).ok()??).ok()
    }

    /// Holds the draft, unless another tab does.
    fn take(&mut self, key: String, draft: Record) {
        let is_free = draft.held_by.as_ref().is_none_or(|holder| *holder == self.name());
        let stored = Record { held_by: Some(self.name()), ..draft }.text();
        let is_taken = is_free && self.host.shared.set(&key, &stored).is_ok();
        self.place = if is_taken { Place::Held { key, stored } } else { Place::Borrowed { key } };
        self.problem = None;
    }

    /// Writes what is on screen to this tab's draft, or to a new one if that has been touched by anyone else.
    fn write(&mut self, held_by: Option<String>) {
        let (key, before) = match &self.place {
            Place::Held { key, stored } if self.host.shared.get(key).is_ok_and(|now| now.as_ref() == Some(stored)) => {
                (key.clone(), Record::read(stored).ok())
            }
            _ => {
                self.place = Place::Unsaved;
                self.drafts_made += 1;
                (format!("{DRAFT_PREFIX}{}-{}", self.name(), self.drafts_made), None)
            }
        };
        let unchanged = before.filter(|before| before.link.source == self.shown.source);
        let changed = unchanged.map_or_else(self.host.now, |before| before.changed);
        let stored = Record { changed, held_by, ..Record::new(self.shown.clone()) }.text();
        self.problem = self.host.shared.set(&key, &stored).err();
        if self.problem.is_none() {
            self.place = Place::Held { key, stored };
        }
    }

    /// Notes what to come back to after a reload.
    fn remember(&mut self) {
        let draft =
            self.current().map(str::to_owned).or_else(|| matches!(self.place, Place::Unsaved).then(String::new));
        if self
            .host
            .tab
            .set(TAB_KEY, &Record { draft, entry: self.entry, ..Record::new(self.shown.clone()) }.text())
            .is_err()
        {
            // The drafts are not harmed, but an older note would bring back older text.
            _ = self.host.tab.remove(TAB_KEY);
        }
    }
}
