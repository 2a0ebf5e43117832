//! The manual's Rust blocks. Each test supplies the names that its page takes for granted, and runs its blocks in order.

// A block may end with a result that it only shows.
#![allow(unused_variables)]

use tintype_runtime::*;

type Fallible = Result<(), Box<dyn std::error::Error>>;

macro_rules! run_page {
    ($name:literal) => {
        pollster::block_on(async {
            include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"));
            Ok(())
        })
    };
}

#[test]
fn every_page_with_rust_has_a_test_here() {
    assert_eq!(env!("PAGES_WITH_RUST"), "builder cuda library");
}

#[test]
fn builder() -> Fallible {
    run_page!("builder")
}

#[test]
fn library() -> Fallible {
    run_page!("library")
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cuda() -> Fallible {
    let first = Pipeline::parse("f(x, y) = f32(x + y)\noutput f[1536, 2560]")?;
    let second = Pipeline::parse("input img: f32[W, H]\ng(x, y) = 2 * img(x, y)\noutput g[W, H]")?;
    run_page!("cuda")
}
