//! What an editor asks about a text: byte offsets in, plain data out. The text may be half typed.

mod complete;
mod context;
mod facts;
mod highlight;
mod hover;
mod loops;
mod manual;

pub use complete::{Completion, CompletionKind, Completions, complete, filter_completions};
pub use facts::Facts;
pub use highlight::{Highlight, Highlighting, has_unclosed};
pub use hover::{Hover, definition, hover};
