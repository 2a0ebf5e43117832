//! Lists the photographs and thumbnails that exist, so that a new example builds before its thumbnail is drawn.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut entries = Vec::new();
    for folder in ["photos", "thumbnails"] {
        println!("cargo::rerun-if-changed={folder}");
        for file in fs::read_dir(folder)? {
            entries.push(format!("{folder}/{}", file?.file_name().display()));
        }
    }
    entries.sort();
    let mut table = String::new();
    for path in entries {
        writeln!(table, "({path:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),")?;
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("assets.rs"), format!("&[{table}]"))?)
}
