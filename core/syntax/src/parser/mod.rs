//! Text to a syntax tree. A statement that can't be read is reported and left in the tree as `Broken`.

mod cursor;
mod expression;
pub mod layout;
pub mod lexer;
mod number;
mod slip;
mod statement;
pub mod string;
pub mod tree;

pub use cursor::parse;
