//! Keeps the address bar's link in step with the screen, without overwriting a link that isn't on screen.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tintype_runtime::link::Link;

use crate::platform::{HistoryEntry, Host};

/// Browsers refuse a page that changes its address many times a second.
const INTERVAL: Duration = Duration::from_millis(400);

/// What is left with an entry of the history. It outlives a reload even where storage is blocked.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct State {
    pub id: u64,
    /// Whether the text in the entry's link was typed in this tab.
    pub is_edited: bool,
}

impl State {
    pub fn of(entry: &HistoryEntry) -> Option<Self> {
        serde_json::from_str(&entry.state).ok()
    }
}

pub struct Address {
    /// Of the entry that the screen belongs to.
    id: u64,
    /// What was on screen when the address was last dealt with, and whether that was edited.
    shown: Option<(Link, bool)>,
    /// The browser is at an entry whose link wasn't opened, so the screen needs a new one.
    is_elsewhere: bool,
    next_change: Duration,
}

impl Address {
    /// `seed` differs at every start.
    pub fn new(seed: u64) -> Self {
        Self { id: seed, shown: None, is_elsewhere: false, next_change: Duration::ZERO }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// The browser has gone to a link that isn't on screen. It stays in the bar until the screen changes.
    pub fn leave(&mut self, link: &Link, is_edited: bool) {
        (self.shown, self.is_elsewhere) = (Some((link.clone(), is_edited)), true);
    }

    /// That link has been opened.
    pub fn arrive(&mut self) {
        (self.id, self.shown, self.is_elsewhere) = (self.id.wrapping_add(1), None, false);
        self.next_change = Duration::ZERO;
    }

    /// That link won't be opened, so the screen's own comes back.
    pub fn reclaim(&mut self) {
        self.shown = None;
    }

    pub fn update(&mut self, link: &Link, is_edited: bool, host: &Host, context: &egui::Context) {
        match self.next_change.checked_sub(host.now()) {
            Some(left) if !self.shows(link, is_edited) => context.request_repaint_after(left),
            _ => self.flush(link, is_edited, host),
        }
    }

    /// Updates it now, however recent the last change.
    pub fn flush(&mut self, link: &Link, is_edited: bool, host: &Host) {
        if self.shows(link, is_edited) {
            return;
        }
        let is_new = std::mem::take(&mut self.is_elsewhere);
        self.id = self.id.wrapping_add(is_new.into());
        let state = serde_json::to_string(&State { id: self.id, is_edited }).expect("a state has no maps");
        // A text too long for a link gets none, rather than that of an older text.
        host.platform.show_address(&HistoryEntry { fragment: link.url("").unwrap_or_default(), state }, is_new);
        (self.shown, self.next_change) = (Some((link.clone(), is_edited)), host.now() + INTERVAL);
    }

    fn shows(&self, link: &Link, is_edited: bool) -> bool {
        self.shown.as_ref().is_some_and(|shown| (&shown.0, shown.1) == (link, is_edited))
    }
}
