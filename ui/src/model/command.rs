//! Everything that can happen to the playground. Panels, shortcuts, jobs and tests all send these.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tintype_runtime::link::{self, Link};
use tintype_runtime::{DeviceOptions, ParamValue, Span};

use super::{Notice, Origin, Picked, Replacement, Tab};
use crate::platform::{File, HistoryEntry};

pub enum Command {
    /// Changes the text, as a step that the editor can undo.
    Edit(String),
    /// `None` goes back to the default.
    SetParam {
        name: String,
        value: Option<ParamValue>,
    },
    /// `None` goes back to the input's default.
    SetInput {
        name: String,
        origin: Option<Origin>,
    },
    /// Changes what the viewer shows, and how.
    Look(link::View),
    /// The values that are black and white.
    SetRange([f32; 2]),
    /// Asks the editor to go to a byte of the text, or says that it has.
    Reveal(Option<usize>),
    /// Replaces the parts of the text whose lines are highlighted.
    Mark(Vec<Span>),
    /// The byte that the editor's cursor is at.
    Cursor(Option<usize>),
    Pick(Option<Picked>),
    /// By the name of an output, or of a Func in the IR.
    ShowFunc(String),
    ShowTab(Tab),
    /// In the picture's pixels.
    Point {
        place: [f32; 2],
        is_down: bool,
    },
    Step,
    Restart,
    /// Starts the run that was held back as too slow.
    RunAnyway,
    Notify(Notice),
    Dismiss,
    /// Clears an error, which would otherwise seem to be about the new attempt.
    ClearError,
    /// Replaces the document. The one before stays among the drafts; if it can't, the user is asked first.
    Replace(Replacement),
    /// The answer to that question.
    Discard(bool),
    /// By its key.
    DeleteDraft(String),
    /// The browser has gone to this entry: opens its link, or says what is wrong with it.
    Follow(HistoryEntry),
    /// A file that was dropped: a pipeline, or data for an input.
    Receive(File),
    /// Writes the text to its file. It asks where if there is none, or if `elsewhere` is set.
    Save {
        elsewhere: bool,
    },
    /// The document's file has this text now, as we wrote it.
    Saved {
        /// Which document, since another may have been opened meanwhile.
        opened: u64,
        path: PathBuf,
        text: String,
    },
    /// The same, as someone else did.
    ChangedOnDisk {
        path: PathBuf,
        text: String,
    },
    /// The edited text stays, and the next save may overwrite the one on disk.
    KeepMine,
    UseDevice(DeviceOptions),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Opening {
    pub link: Link,
    /// The file that it was read from, where there are paths.
    pub path: Option<PathBuf>,
    /// The user's own data, by the input's name.
    pub own: BTreeMap<String, File>,
}

impl From<Link> for Opening {
    fn from(link: Link) -> Self {
        Self { link, path: None, own: BTreeMap::new() }
    }
}

impl Command {
    pub fn open(opening: impl Into<Opening>) -> Self {
        Self::Replace(Replacement::Open(opening.into()))
    }
}
