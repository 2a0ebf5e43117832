//! What Tintype stores and reads: links and files.

mod link;
mod pattern;
