//! The JSON record that is stored under a key. docs/formats.md has the layout.

use serde::{Deserialize, Serialize};
use tintype_runtime::link::Link;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    /// When the text was last edited, in seconds since 1970.
    #[serde(default)]
    pub changed: u64,
    /// The tab that may write to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_by: Option<String>,
    /// In a tab's record, the key of its draft: empty if that couldn't be saved, and absent if nothing was edited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<String>,
    /// In a tab's record, the history entry that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<u64>,
    /// The name of the file that the text came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_name: Option<String>,
    pub link: Link,
}

/// Why a stored draft can't be opened. Nothing ever writes to such a draft.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Later,
    Damaged,
}

impl Record {
    pub fn new(link: Link) -> Self {
        Self { version: VERSION, changed: 0, held_by: None, draft: None, entry: None, file_name: None, link }
    }

    pub fn read(text: &str) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        match serde_json::from_str(text) {
            Ok(Versioned { version: VERSION }) => serde_json::from_str(text).map_err(|_| Unreadable::Damaged),
            Ok(Versioned { version }) if version > VERSION => Err(Unreadable::Later),
            _ => Err(Unreadable::Damaged),
        }
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("a record's keys are all strings")
    }
}
