//! Keeps the address bar's link in step with the screen, without overwriting a link that isn't on screen.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tintype_runtime::link::Link;

use crate::context::AppHandle;
use crate::platform::HistoryEntry;

/// Browsers throttle a page that changes its address many times a second.
const INTERVAL: Duration = Duration::from_millis(400);

/// The state that is stored with a history entry. It survives a reload even where storage is blocked.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct EntryState {
    pub id: u64,
    /// Whether the text in the entry's link was typed in this tab.
    pub is_edited: bool,
}

impl EntryState {
    pub fn of(entry: &HistoryEntry) -> Option<Self> {
        serde_json::from_str(&entry.state).ok()
    }
}

pub struct AddressBar {
    /// The id of the history entry that the screen belongs to.
    id: u64,
    /// The link as of the last update, and whether its text was edited.
    shown: Option<(Link, bool)>,
    /// The browser is at an entry whose link wasn't opened, so the next update pushes a new entry.
    is_elsewhere: bool,
    next_change: Duration,
}

impl AddressBar {
    /// `seed` must differ at every start.
    pub fn new(seed: u64) -> Self {
        Self { id: seed, shown: None, is_elsewhere: false, next_change: Duration::ZERO }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// The browser has navigated to a link that isn't on screen. It stays in the bar until the screen changes.
    pub fn leave(&mut self, link: &Link, is_edited: bool) {
        (self.shown, self.is_elsewhere) = (Some((link.clone(), is_edited)), true);
    }

    /// The link that the browser navigated to has been opened.
    pub fn arrive(&mut self) {
        (self.id, self.shown, self.is_elsewhere) = (self.id.wrapping_add(1), None, false);
        self.next_change = Duration::ZERO;
    }

    /// That link was declined, so the screen's own link is restored.
    pub fn reclaim(&mut self) {
        self.shown = None;
    }

    pub fn update(&mut self, link: &Link, is_edited: bool, app: &AppHandle, context: &egui::Context) {
        match self.next_change.checked_sub(app.now()) {
            Some(left) if !self.shows(link, is_edited) => context.request_repaint_after(left),
            _ => self.flush(link, is_edited, app),
        }
    }

    /// Updates the address now, ignoring the throttle.
    pub fn flush(&mut self, link: &Link, is_edited: bool, app: &AppHandle) {
        if self.shows(link, is_edited) {
            return;
        }
        let is_new = std::mem::take(&mut self.is_elsewhere);
        self.id = self.id.wrapping_add(is_new.into());
        let state = serde_json::to_string(&EntryState { id: self.id, is_edited }).expect("a state has no maps");
        // A text that is too long for a link clears the address, so that an older link doesn't stay.
        app.platform.show_address(&HistoryEntry { fragment: link.url("").unwrap_or_default(), state }, is_new);
        (self.shown, self.next_change) = (Some((link.clone(), is_edited)), app.now() + INTERVAL);
    }

    fn shows(&self, link: &Link, is_edited: bool) -> bool {
        self.shown.as_ref().is_some_and(|shown| (&shown.0, shown.1) == (link, is_edited))
    }
}
