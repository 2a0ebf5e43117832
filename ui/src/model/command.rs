//! Everything that can happen to the playground. Panels, shortcuts, jobs and tests all send these.

use std::path::PathBuf;

use tintype_runtime::link::{self, Link};
use tintype_runtime::{DeviceOptions, Span};

use super::{Notice, Origin, Picked, Tab};
use crate::platform::File;

pub enum Command {
    /// Replaces the whole text.
    Edit(String),
    /// `None` goes back to the default.
    SetParam {
        name: String,
        value: Option<f64>,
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
    /// Replaces the document. The one before stays among the drafts; if it can't, the user is asked first.
    Open(Opening),
    /// The answer to that question.
    Discard(bool),
    /// Shows a draft that the store has already switched to.
    Resume(Link),
    /// Opens a URL or its fragment, or says what is wrong with it.
    Follow(String),
    /// A file that was dropped: a pipeline, or data for an input.
    Receive(File),
    /// The document's file has this text now, as we wrote it.
    Saved {
        path: PathBuf,
        text: String,
    },
    /// The same, as someone else did.
    ChangedOnDisk {
        path: PathBuf,
        text: String,
    },
    /// Whether the text on disk replaces the edited one.
    Resolve {
        reload: bool,
    },
    UseDevice(DeviceOptions),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Opening {
    pub link: Link,
    /// The file that it was read from, where there are paths.
    pub path: Option<PathBuf>,
}

impl Command {
    pub fn open(link: Link) -> Self {
        Self::Open(Opening { link, path: None })
    }
}
