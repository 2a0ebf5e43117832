//! Everything that can happen to the playground. Panels, shortcuts, jobs and tests all send these.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tintype_runtime::info::Speed;
use tintype_runtime::link::{self, Link};
use tintype_runtime::{DeviceOptions, ParamValue, Span};

use super::{Notice, Picked, Playback, Replacement, Tab};
use crate::engine::InputSource;
use crate::platform::HistoryEntry;

pub enum Command {
    /// Changes the text, as a step that the editor can undo.
    Edit(String),
    /// Adds or changes a file that the text may import. `None` removes it.
    EditImport {
        path: String,
        text: Option<String>,
    },
    /// Adds a file by its name, with an `import` of it unless the text has one.
    Import {
        name: String,
        text: String,
    },
    /// A `.tin` file was dropped: an import that is missing, or else the next document.
    DropText(NewDocument),
    /// An import of the document in `file` has this text on disk.
    ImportChangedOnDisk {
        file: PathBuf,
        path: String,
        text: String,
    },
    /// A value of `None` restores the default.
    SetParam {
        name: String,
        value: Option<ParamValue>,
    },
    /// Data of `None` restores the input's default.
    SetInput {
        name: String,
        data: Option<InputSource>,
    },
    /// Changes what the viewer shows, and how.
    SetView(link::View),
    /// Sets the values that are shown as black and white.
    SetRange([f32; 2]),
    /// Asks the editor to go to an offset of a span, in whichever file that is. `None` says that it has.
    Reveal(Option<usize>),
    /// Sets the spans whose lines are highlighted.
    Mark(Vec<Span>),
    /// The byte offset of the editor's cursor.
    Cursor(Option<usize>),
    Pick(Option<Picked>),
    /// Shows an output, or a Func of the IR, by name.
    ShowFunc(String),
    ShowTab(Tab),
    /// The pointer moved, or was pressed or released. `position` is in the picture's pixels.
    Pointer {
        position: [f32; 2],
        is_down: bool,
    },
    Playback(Playback),
    Step,
    Restart,
    /// Starts the run that was blocked.
    RunAnyway,
    Notify(Notice),
    Dismiss,
    /// Clears an error notice, which would otherwise seem to be about the new attempt.
    ClearError,
    /// Replaces the document. The one before stays among the drafts; if it can't, the user is asked first.
    Replace(Replacement),
    /// The user's answer to that question: whether to discard the text.
    Discard(bool),
    /// Deletes the draft with this key.
    DeleteDraft(String),
    /// The browser has navigated to this entry: opens its link, or says what is wrong with it.
    Follow(HistoryEntry),
    /// Files that were dropped, as data for whichever input suits them.
    Receive(InputSource),
    /// Writes the text to its file. It asks for a path if there is none, or if `save_as` is set.
    Save {
        save_as: bool,
    },
    /// A save has finished.
    Saved {
        /// Which document, since another may have been opened meanwhile.
        document_id: u64,
        path: PathBuf,
        text: String,
    },
    /// Another program has written this text to the document's file.
    ChangedOnDisk {
        path: PathBuf,
        text: String,
    },
    /// The edited text stays, and the next save may overwrite the one on disk.
    KeepMine,
    UseDevice(DeviceOptions),
    /// The device that pipelines run on has been measured.
    UseSpeed(Speed),
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewDocument {
    pub link: Link,
    /// The file that it was read from. `None` in a browser.
    pub path: Option<PathBuf>,
    /// The name of the file that it once came from, which a browser and a draft know too.
    pub name: Option<String>,
    /// The user's own data, by the input's name.
    pub own_files: BTreeMap<String, InputSource>,
}

impl From<Link> for NewDocument {
    fn from(link: Link) -> Self {
        Self { link, path: None, name: None, own_files: BTreeMap::new() }
    }
}

impl Command {
    pub(crate) fn is_edit(&self) -> bool {
        matches!(self, Self::Edit(_) | Self::EditImport { .. })
    }

    pub fn open(opening: impl Into<NewDocument>) -> Self {
        Self::Replace(Replacement::Open(opening.into()))
    }
}
