//! Building the static site: the page in `www/` and the WebAssembly module that it loads.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::shell::root;
use crate::wasm::{self, Module, Profile};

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
pub fn build(out: &Path, profile: Profile) -> Result<()> {
    wasm::bind(Module::Site(profile), out)?;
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
    let (mut version, mut files) = (DefaultHasher::new(), BTreeMap::new());
    for path in paths.iter().filter(|path| site.join(path).is_file()) {
        let contents = fs::read(site.join(path))?;
        (path, &contents).hash(&mut version);
        files.insert(path, contents.len());
    }
    let manifest = json!({ "version": format!("{:016x}", version.finish()), "files": files });
    Ok(fs::write(site.join("manifest.json"), manifest.to_string())?)
}
