//! What is neither saved nor computed.

use tintype_runtime::Span;

use crate::insight;
use crate::platform::File;

#[derive(Default)]
pub struct View {
    /// The byte that the editor should go to.
    pub reveal: Option<usize>,
    pub marked: Vec<Span>,
    pub cursor: Option<usize>,
    pub picked: Option<Picked>,
    pub tab: Tab,
    pub notice: Option<Notice>,
    /// The user's latest data, which any input may be given again.
    pub recent_file: Option<File>,
}

impl View {
    pub(crate) fn clear_error(&mut self) {
        self.notice.take_if(|notice| notice.tone == Tone::Error);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    /// A tab only where there is no room for it beside the picture.
    Source,
    #[default]
    Inputs,
    Insight(insight::Tab),
    Console,
    Device,
}

impl Tab {
    pub fn all() -> impl Iterator<Item = Tab> {
        let insight = insight::Tab::ALL.map(Tab::Insight);
        [Tab::Source, Tab::Inputs].into_iter().chain(insight).chain([Tab::Console, Tab::Device])
    }

    /// In lower case, it is also the tab's name in a link.
    pub fn name(self) -> &'static str {
        match self {
            Tab::Source => "Source",
            Tab::Inputs => "Inputs",
            Tab::Insight(tab) => tab.name(),
            Tab::Console => "Console",
            Tab::Device => "Device",
        }
    }
}

/// A point that was clicked in the viewer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picked {
    /// The name of a Func in the IR.
    pub func: String,
    /// One coordinate for each of its dimensions.
    pub place: Vec<i64>,
}

/// A message about something other than the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub text: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// It goes away by itself. The others stay until they are dismissed.
    Done,
    Warning,
    Error,
}

impl Notice {
    pub fn done(text: impl Into<String>) -> Self {
        Self { text: text.into(), tone: Tone::Done }
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self { text: text.into(), tone: Tone::Warning }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { text: text.into(), tone: Tone::Error }
    }
}
