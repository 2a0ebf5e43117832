//! Editor queries: byte offsets in, plain data out. The text may be incomplete or have errors.
//!
//! Incomplete text is repaired and then read by the ordinary front end, through [`tintype_syntax::query`], so scopes,
//! types and legal loops come from the compiler's own rules.
//!
//! | Module | Job |
//! | --- | --- |
//! | `context` | The tokens and open brackets at the cursor, and the repairs |
//! | `complete`, `loops` | Completion; the loops that a directive can name |
//! | `hover`, `facts` | Hover and go-to-definition; each Func's region and placement from a compilation |
//! | `modules` | What an imported file offers, and its comments |
//! | `workspace`, `references`, `schedule_words`, `rename` | Each name's definition across files, and renaming it |
//! | `diagnose` | The errors that need no data |
//! | `highlight` | Syntax highlighting and bracket matching |
//! | `manual` | The descriptions of keywords and types |

mod complete;
mod context;
mod diagnose;
mod facts;
mod highlight;
mod hover;
mod loops;
mod manual;
mod modules;
mod references;
mod rename;
mod schedule_words;
mod workspace;

pub use complete::{Completion, CompletionKind, Completions, complete, filter_completions};
pub use diagnose::diagnose;
pub use facts::Facts;
pub use highlight::{Highlight, Highlighting, has_unclosed};
pub use hover::{Hover, definition, hover};
pub use references::{Place, name_at, references};
pub use rename::{prepare_rename, rename};
pub use tintype_syntax::{format, tokens};
pub use workspace::Workspace;
