//! Tintype's front end: `.tin` text to the typed Func IR, and back.
//!
//! | Module | Job |
//! | --- | --- |
//! | `lexer`, `parser`, `ast` | Text to tokens to a syntax tree, with error recovery |
//! | [`source_map`], `modules` | A program's files, the standard modules among them; follows `import`s |
//! | `expand` | Interprets the tree: resolves names, inlines `def`s and unrolls `repeat`s |
//! | `typeck` | The typing rules. It builds the Func IR, and knows nothing of the tree. |
//! | [`builtins`] | The table of built-in functions, and those that are only sugar |
//! | `operator` | The operators, which the tree and the typing rules share |
//! | `stand_ins` | Sizes to expand for, where the structure depends on them and no run has given any |
//! | `parse` | Runs the above in order |
//! | `diagnostics`, `porting` | Collects errors; hints for code ported from other languages |
//! | `resolve` | Name resolution without expansion, for dead code and for editors |
//! | [`query`] | The interface for editors |
//! | `format` | The formatter |
//! | `print`, [`unparse`] | The Func IR to an untyped program, and such a program to text |

mod ast;
pub mod builtins;
mod diagnostics;
mod expand;
mod foreign_names;
mod format;
mod lexer;
mod modules;
mod operator;
mod parse;
mod parser;
mod porting;
mod print;
pub mod query;
mod resolve;
pub mod source_map;
mod stand_ins;
mod typeck;
pub mod unparse;

pub use format::format;
pub use lexer::{Token, TokenKind, tokens};
pub use modules::load_imports;
pub use parse::{Parsed, check_library, parse, parse_for};
pub use print::print;
pub use source_map::{Imports, SourceMap};
pub use typeck::Decisions;
