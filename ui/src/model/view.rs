//! Transient view state, which is neither saved nor computed.

use std::time::Duration;

use tintype_runtime::Span;

use super::playback::RateMeter;
use crate::engine::InputSource;

#[derive(Default)]
pub struct View {
    /// The byte offset that the editor should go to.
    pub reveal: Option<usize>,
    pub marked: Vec<Span>,
    pub cursor: Option<usize>,
    pub picked: Option<Picked>,
    pub tab: Tab,
    pub notice: Option<Notice>,
    /// The files that the user opened last, which any input's menu offers again.
    pub recent_file: Option<InputSource>,
    /// When the recording began, while there is one.
    pub recording_since: Option<Duration>,
    pub(super) rate_meter: RateMeter,
}

impl View {
    pub(crate) fn clear_error(&mut self) {
        self.notice.take_if(|notice| notice.kind == NoticeKind::Error);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    /// It is a tab only in the narrow layout.
    Source,
    #[default]
    Inputs,
    Inspector(InspectorTab),
    Console,
    Device,
}

impl Tab {
    pub fn all() -> impl Iterator<Item = Tab> {
        let inspector = InspectorTab::ALL.map(Tab::Inspector);
        [Tab::Source, Tab::Inputs].into_iter().chain(inspector).chain([Tab::Console, Tab::Device])
    }

    /// In lower case, it is also the tab's name in a link.
    pub fn name(self) -> &'static str {
        match self {
            Tab::Source => "Source",
            Tab::Inputs => "Inputs",
            Tab::Inspector(tab) => tab.name(),
            Tab::Console => "Console",
            Tab::Device => "Device",
        }
    }
}

/// The tabs that explain the schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InspectorTab {
    Loops,
    Code,
    Graph,
    Footprint,
    Profile,
    Compare,
}

impl InspectorTab {
    pub const ALL: [Self; 6] = [Self::Loops, Self::Code, Self::Graph, Self::Footprint, Self::Profile, Self::Compare];

    pub fn name(self) -> &'static str {
        match self {
            Self::Loops => "Loops",
            Self::Code => "Code",
            Self::Graph => "Graph",
            Self::Footprint => "Footprint",
            Self::Profile => "Profile",
            Self::Compare => "Compare",
        }
    }
}

/// A point that was clicked in the viewer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picked {
    /// The name of a Func in the IR.
    pub func: String,
    /// One coordinate for each of its dimensions.
    pub coordinates: Vec<i64>,
}

/// A message about something other than the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub text: String,
    pub kind: NoticeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeKind {
    /// It goes away by itself. The others stay until they are dismissed.
    Done,
    Warning,
    Error,
}

impl Notice {
    pub fn done(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: NoticeKind::Done }
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: NoticeKind::Warning }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: NoticeKind::Error }
    }
}
