//! The files that a folder or a pattern stands for, in natural order.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use glob::MatchOptions;
use tintype_runtime::files::{self, EXTENSIONS, OTHER_EXTENSIONS};

use crate::console::{self, listed};
use crate::failure::Failure;

/// Whether a listing enters subfolders.
#[derive(Clone, Copy)]
pub enum Depth<'a> {
    Flat,
    /// With the folder that the command writes to, which is left out.
    Recursive(Option<&'a Path>),
}

pub struct Entry {
    pub path: PathBuf,
    /// The way to its own folder from the one that was listed.
    pub subfolder: PathBuf,
}

/// The entries that were left out, by the reason.
#[derive(Default)]
pub struct Skipped(BTreeMap<&'static str, Vec<String>>);

impl Skipped {
    fn add(&mut self, reason: &'static str, path: &Path) {
        self.0.entry(reason).or_default().push(path.display().to_string());
    }

    /// Names them in notes, and returns their number.
    pub fn report(self) -> usize {
        self.0
            .iter()
            .for_each(|(reason, names)| console::eprintln(&format!("note: skipped {} ({reason})", listed(names))));
        self.0.values().map(Vec::len).sum()
    }
}

/// The files of a folder or a pattern, which are at least one. `None` if `argument` is neither, but names one file.
pub fn expand(argument: &Path, depth: Depth, skipped: &mut Skipped) -> Option<Result<Vec<Entry>, Failure>> {
    if argument.is_dir() {
        return Some(folder(argument, depth, skipped));
    }
    let is_pattern = |text: &&str| text.contains(['*', '?', '[']) && argument.symlink_metadata().is_err();
    argument.to_str().filter(is_pattern).map(|text| pattern(text, skipped))
}

fn folder(root: &Path, depth: Depth, skipped: &mut Skipped) -> Result<Vec<Entry>, Failure> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(subfolder) = pending.pop() {
        let here = if subfolder.as_os_str().is_empty() { root.into() } else { root.join(&subfolder) };
        for path in entries(&here)? {
            match reason_to_skip(&path, depth) {
                Some(reason) => skipped.add(reason, &path),
                None if path.is_dir() => pending.extend(path.file_name().map(|name| subfolder.join(name))),
                None => found.push(Entry { path, subfolder: subfolder.clone() }),
            }
        }
    }
    // A table among photographs is likely their log, or the result of an earlier batch.
    if found.iter().any(|entry| has_extension(&entry.path, &EXTENSIONS)) {
        let others = found.extract_if(.., |entry| !has_extension(&entry.path, &EXTENSIONS));
        others.for_each(|entry| skipped.add("not an image or a .npy file, as others there are", &entry.path));
    }
    if found.is_empty() {
        return Err(Failure::io(format!("there are no images or .npy files in {}", root.display())));
    }
    found.sort_by(|a, b| natural_order(&a.subfolder, &b.subfolder).then_with(|| natural_order(&a.path, &b.path)));
    Ok(found)
}

fn pattern(text: &str, skipped: &mut Skipped) -> Result<Vec<Entry>, Failure> {
    let options =
        MatchOptions { case_sensitive: !cfg!(windows), require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches = glob::glob_with(text, options);
    let matches = matches.map_err(|error| Failure::io(format!("{text} is no file, and no pattern: {}", error.msg)))?;
    let mut found = Vec::new();
    for path in matches {
        let path =
            path.map_err(|error| Failure::io(format!("can't read {}: {}", error.path().display(), error.error())))?;
        match fs::metadata(&path) {
            Ok(metadata) if !metadata.is_file() => skipped.add("not a regular file", &path),
            _ => found.push(Entry { path, subfolder: PathBuf::new() }),
        }
    }
    if found.is_empty() {
        return Err(Failure::io(format!("can't read {text}: no file has that name, and none matches it")));
    }
    found.sort_by(|a, b| natural_order(&a.path, &b.path));
    Ok(found)
}

fn natural_order(a: &Path, b: &Path) -> Ordering {
    let mut parts = a.iter().zip(b).map(|(a, b)| files::natural_order(&a.to_string_lossy(), &b.to_string_lossy()));
    parts.find(|order| order.is_ne()).unwrap_or_else(|| a.cmp(b))
}

/// The folder's entries sorted by name, without system files such as `.DS_Store` and macOS's `._` files.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        paths.map_err(|error| Failure::io(format!("can't read {}: {error}", folder.display())))?;
    paths.retain(|path| !name_starts_with(path, "._") && (!name_starts_with(path, ".") || is_named_as_data(path)));
    paths.sort();
    Ok(paths)
}

/// A broken link is not skipped, so that it fails.
fn reason_to_skip(entry: &Path, depth: Depth) -> Option<&'static str> {
    match (fs::metadata(entry), depth) {
        (Ok(metadata), Depth::Flat) if metadata.is_dir() => Some("only a batch with -r enters subfolders"),
        (Ok(metadata), _) if !metadata.is_file() && !metadata.is_dir() => Some("not a regular file"),
        _ if name_starts_with(entry, ".") => Some("hidden"),
        (Ok(metadata), Depth::Recursive(written)) if metadata.is_dir() => {
            let is_written =
                written.is_some_and(|written| fs::canonicalize(written).ok() == fs::canonicalize(entry).ok());
            is_written.then_some("the outputs go there").or(entry.is_symlink().then_some("a link to a folder"))
        }
        _ if !is_named_as_data(entry) => Some("not a format that Tintype reads"),
        _ => None,
    }
}

fn name_starts_with(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

fn is_named_as_data(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS) || has_extension(path, &OTHER_EXTENSIONS)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    files::has_extension(&path.to_string_lossy(), extensions)
}
