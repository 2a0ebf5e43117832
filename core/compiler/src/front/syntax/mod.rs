//! Text to a syntax tree. A statement that can't be read is reported and left in the tree as `Broken`.

mod expression;
pub mod layout;
pub mod lexer;
mod number;
mod parser;
mod slip;
mod statement;
pub mod string;
pub mod tree;

pub use parser::parse;
