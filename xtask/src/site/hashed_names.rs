//! Puts a hash into files' names, so that no cache can mix the files of two builds.
//!
//! The page's modules import each other in a cycle, so they all get one hash, of them all. That costs little, since
//! the wasm is nearly all of the download and changes with nearly every build.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Files;

const REFERRING: [&str; 3] = [".html", ".css", ".js"];

pub fn hash(files: &Files) -> String {
    let mut hasher = DefaultHasher::new();
    files.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Renames `name.ext` to `name.HASH.ext`, unless it is one of `kept`, and rewrites the references. Returns the hash.
pub fn rename(files: Files, kept: &[&str]) -> (String, Files) {
    let hash = hash(&files);
    let hashed = |name: &str| match name.rsplit_once('.') {
        Some((stem, extension)) if !kept.contains(&name) => format!("{stem}.{hash}.{extension}"),
        _ => name.to_owned(),
    };
    let names: Vec<_> = files.keys().map(|name| (name.clone(), hashed(name))).collect();
    let renamed = files.into_iter().map(|(name, contents)| {
        if !REFERRING.iter().any(|extension| name.ends_with(extension)) {
            return (hashed(&name), contents);
        }
        let text = String::from_utf8_lossy(&contents).into_owned();
        (hashed(&name), names.iter().fold(text, |text, (old, new)| redirect(text, old, new)).into())
    });
    let renamed = renamed.collect();
    (hash, renamed)
}

/// A reference is a quoted name, with or without `./`. An object's key is none: in wasm-bindgen's JavaScript it
/// must match the name that the wasm imports from.
fn redirect(mut text: String, old: &str, new: &str) -> String {
    for (quote, folder) in [('"', "./"), ('"', ""), ('\'', "./"), ('\'', "")] {
        let [old, new] = [old, new].map(|name| format!("{quote}{folder}{name}{quote}"));
        let key = format!("{old}:");
        text = text.split(&key).map(|part| part.replace(&old, &new)).collect::<Vec<_>>().join(&key);
    }
    text
}
