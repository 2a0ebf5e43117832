//! What a caller chooses about a compilation.

use tintype_plan::Target;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ScheduleChoice {
    /// The file's schedule block; with none, the automatic schedule.
    #[default]
    File,
    /// The automatic schedule, whatever the file says.
    Auto,
    /// Every Func that can be stored, at the root.
    Naive,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    pub target: Target,
    pub schedule: ScheduleChoice,
}

impl Options {
    pub(crate) fn with_auto_schedule(self) -> Self {
        Self { schedule: ScheduleChoice::Auto, ..self }
    }
}
