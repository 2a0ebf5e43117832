//! What Tintype stores and reads: links and files.

mod files;
mod link;
mod metadata;
mod pattern;

#[track_caller]
fn parse(source: &str) -> tintype_ir::Pipeline {
    tintype_syntax::parse(source).pipeline.expect("the source has no errors")
}
