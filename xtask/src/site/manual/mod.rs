//! The manual as web pages: the README, `docs/`, and whatever they link to, all in one folder.

mod examples;
mod highlight;
mod markdown;
mod navigation;
mod paths;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{Files, hashed_names, read, read_folder};
use crate::shell::root;
use markdown::Page;

const TEMPLATE: &str = "page.html";
const FONTS: [&str; 3] = ["Inter-Regular.otf", "Inter-SemiBold.otf", "JetBrainsMono-Regular.ttf"];

pub fn build() -> Result<Files> {
    let mut files = read_folder(&root().join("www/manual"))?;
    let template = String::from_utf8(files.remove(TEMPLATE).unwrap_or_default())?;
    for font in FONTS {
        files.insert(font.into(), read(&format!("ui/fonts/{font}"))?);
    }

    let docs = read_folder(&root().join("docs"))?.into_keys().filter(|name| name.ends_with(".md"));
    let mut queue: Vec<_> = docs.map(|name| format!("docs/{name}")).chain([paths::HOME.into()]).collect();
    let (mut pages, mut seen) = (BTreeMap::new(), BTreeSet::new());
    while let Some(path) = queue.pop() {
        // A broken link is for the manual's tests to report, and shouldn't keep anyone from the playground.
        if !seen.insert(path.clone()) || !root().join(&path).is_file() {
            continue;
        }
        if paths::is_image(&path) {
            files.insert(paths::file_name(&path), read(&path)?);
        } else {
            let page = Page::new(&path, &String::from_utf8(read(&path)?)?);
            queue.extend(page.links.iter().cloned());
            pages.insert(path, page);
        }
    }

    let names: Vec<_> = pages.keys().map(|path| paths::file_name(path)).collect();
    let contents = navigation::Contents::of(&pages);
    for (name, (path, page)) in names.iter().zip(&pages) {
        let slots = [
            ("{{title}}", escape(navigation::title(path, page))),
            ("{{pages}}", contents.list(path)),
            ("{{sections}}", navigation::sections(page)),
            ("{{neighbours}}", contents.neighbours(path)),
            // Last, so that nothing in it is taken for a slot.
            ("{{body}}", page.html.clone()),
        ];
        let html = slots.iter().fold(template.clone(), |html, (slot, value)| html.replace(slot, value));
        files.insert(name.clone(), html.into());
    }
    Ok(hashed_names::rename(files, &names.iter().map(String::as_str).collect::<Vec<_>>()).1)
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    pulldown_cmark_escape::escape_html(&mut escaped, text).expect("a string takes any text");
    escaped
}
