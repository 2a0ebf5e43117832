//! Building the static site: the page in `www/`, the WebAssembly module that it loads, and the manual.

mod hashed_names;
mod manual;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use crate::shell::root;
use crate::wasm::{self, Module, Profile};

/// Each file's contents, by its path in the site.
type Files = BTreeMap<String, Vec<u8>>;

/// What the site ships besides `www/`: the licences of what is inside the module.
const NOTICES: [(&str, &str); 4] = [
    ("LICENSE-MIT", "LICENSE-MIT"),
    ("LICENSE-APACHE", "LICENSE-APACHE"),
    ("ui/fonts/README.md", "FONTS.md"),
    ("ui/fonts/OFL.txt", "OFL.txt"),
];

/// The folders of `examples/` that the playground fetches from as it needs them.
const FETCHED: [&str; 2] = ["photos", "thumbnails"];

const PAGE: &str = "index.html";
const MODULE: &str = "tintype_bg.wasm";
const SERVICE_WORKER: &str = "offline.js";
/// Browsers come back to these by name.
const ENTRY_POINTS: [&str; 3] = [PAGE, SERVICE_WORKER, "icon.svg"];

/// Replaces the folder `out` with a new build of the site.
pub fn build(out: &Path, profile: Profile) -> Result<()> {
    wasm::bind(Module::Site(profile), out)?;
    let mut code = read_folder(out)?;
    code.keys().try_for_each(|name| fs::remove_file(out.join(name)))?;
    code.extend(read_folder(&root().join("www"))?);
    code.retain(|name, _| !name.ends_with(".d.ts"));
    // For the progress bar, since a server that compresses doesn't tell the size.
    let module_bytes = code[MODULE].len();
    fill_in(&mut code, PAGE, "{{module_bytes}}", &module_bytes.to_string())?;
    let (code_hash, mut site) = hashed_names::rename(code, &ENTRY_POINTS);

    for (from, to) in NOTICES {
        site.insert(to.into(), read(from)?);
    }
    for folder in FETCHED {
        add_folder(&mut site, folder, read_folder(&root().join("examples").join(folder))?);
    }
    add_folder(&mut site, "manual", manual::build()?);
    add_manifest(&mut site, &code_hash)?;
    for (path, contents) in site {
        let path = out.join(path);
        fs::create_dir_all(path.parent().unwrap_or(out))?;
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
    }
    eprintln!("Built the site in {}", out.display());
    Ok(())
}

/// Lists each file with its size, for the service worker. That gets the site's version too, since a browser installs
/// it again only if its text has changed.
fn add_manifest(site: &mut Files, code_hash: &str) -> Result<()> {
    let version = hashed_names::hash(site);
    fill_in(site, SERVICE_WORKER, "{{version}}", &version)?;
    let files: BTreeMap<_, _> = site.iter().map(|(path, contents)| (path, contents.len())).collect();
    let manifest = json!({ "version": version, "code": code_hash, "files": files });
    site.insert("manifest.json".into(), manifest.to_string().into());
    Ok(())
}

fn fill_in(files: &mut Files, name: &str, placeholder: &str, value: &str) -> Result<()> {
    let contents = files.get_mut(name).with_context(|| format!("the site has no {name}"))?;
    *contents = str::from_utf8(contents)?.replace(placeholder, value).into();
    Ok(())
}

fn add_folder(site: &mut Files, folder: &str, files: Files) {
    site.extend(files.into_iter().map(|(name, contents)| (format!("{folder}/{name}"), contents)));
}

/// Reads a file of the repository.
fn read(path: &str) -> Result<Vec<u8>> {
    fs::read(root().join(path)).with_context(|| format!("cannot read {path}"))
}

/// Leaves out the folders inside it.
fn read_folder(folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        if entry.path().is_file() {
            files.insert(entry.file_name().display().to_string(), fs::read(entry.path())?);
        }
    }
    Ok(files)
}
