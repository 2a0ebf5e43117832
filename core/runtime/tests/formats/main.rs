//! What Tintype stores and reads: links and files.

mod files;
mod link;
mod metadata;
mod pattern;
