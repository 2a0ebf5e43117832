//! Building the static site: the page in `www/` and the WebAssembly module that it loads.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::{Context, Result};
use wasm_bindgen_cli_support::Bindgen;

use crate::shell::{Run, root};
use crate::wasm;

#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    Public,
    /// The same site, whose module also has the entry point that the conformance cases run through.
    Test,
}

/// What the site ships besides `www/`: the licences of what is inside the module.
const NOTICES: [(&str, &str); 4] = [
    ("LICENSE-MIT", "LICENSE-MIT"),
    ("LICENSE-APACHE", "LICENSE-APACHE"),
    ("ui/fonts/README.md", "FONTS.md"),
    ("ui/fonts/OFL.txt", "OFL.txt"),
];

/// The folders of `examples/` that the playground fetches from as it needs them.
const FETCHED: [&str; 2] = ["photos", "thumbnails"];

/// Replaces the folder `out` with a new build of the site.
pub fn build(out: &Path, flavour: Flavour) -> Result<()> {
    let mut cargo = wasm::cargo("build")?;
    if flavour == Flavour::Test {
        cargo.arg("--features=conformance");
    }
    cargo.run()?;

    if out.exists() {
        fs::remove_dir_all(out).with_context(|| format!("cannot clear {}", out.display()))?;
    }
    Bindgen::new()
        .input_path(wasm::module())
        .out_name("tintype")
        .web(true)?
        .omit_default_module_path(false)
        .remove_name_section(flavour == Flavour::Public)
        .generate(out)?;
    for entry in fs::read_dir(root().join("www"))? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().ends_with(".d.ts") {
            fs::copy(entry.path(), out.join(entry.file_name()))?;
        }
    }
    for (from, to) in NOTICES {
        fs::copy(root().join(from), out.join(to))?;
    }
    for folder in FETCHED {
        fs::create_dir(out.join(folder))?;
        for entry in fs::read_dir(root().join("examples").join(folder))? {
            let entry = entry?;
            fs::copy(entry.path(), out.join(folder).join(entry.file_name()))?;
        }
    }
    write_manifest(out)?;
    eprintln!("Built the site in {}", out.display());
    Ok(())
}

/// Each file with its size, and a hash of them all, for the page's progress bar and its service worker.
fn write_manifest(site: &Path) -> Result<()> {
    let mut paths = Vec::new();
    for folder in [""].into_iter().chain(FETCHED) {
        for entry in fs::read_dir(site.join(folder))? {
            paths.push(format!("{folder}/{}", entry?.file_name().display()).trim_start_matches('/').to_owned());
        }
    }
    paths.sort();
    let (mut version, mut files) = (DefaultHasher::new(), Vec::new());
    for path in paths.iter().filter(|path| site.join(path).is_file()) {
        let contents = fs::read(site.join(path))?;
        (path, &contents).hash(&mut version);
        files.push(format!("{path:?}: {}", contents.len()));
    }
    let manifest = format!(r#"{{"version": "{:016x}", "files": {{{}}}}}"#, version.finish(), files.join(", "));
    Ok(fs::write(site.join("manifest.json"), manifest)?)
}
