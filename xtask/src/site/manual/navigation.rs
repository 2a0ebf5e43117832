//! The list of pages, the links to a page's neighbours, and the list of its sections.

use std::collections::BTreeMap;

use pulldown_cmark::HeadingLevel;

use super::markdown::Page;
use super::{escape, paths};

/// The pages of `docs/` in reading order, after the README. One that isn't named here joins the last group.
const GROUPS: [(&str, &str); 6] = [
    ("Start", "installing halide"),
    ("Pipelines", "language modules standard-library scheduling automatic cost-model sizes limits"),
    ("Playground", "playground editor seeing-schedules video accessibility"),
    ("Command line", "command-line files editors formats devices cpu"),
    ("Libraries", "python library builder cuda javascript exporting"),
    ("Project", "performance platforms architecture glossary development extending fuzzing publishing"),
];

pub struct Contents<'a> {
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    group: &'static str,
    path: &'a str,
    title: &'a str,
}

impl<'a> Contents<'a> {
    pub fn of(pages: &'a BTreeMap<String, Page>) -> Self {
        let (first, last) = (GROUPS[0].0, GROUPS[GROUPS.len() - 1].0);
        let named = GROUPS.iter().flat_map(|&(group, names)| names.split(' ').map(move |name| (group, name)));
        let mut order = vec![(first, paths::HOME.to_owned())];
        order.extend(named.map(|(group, name)| (group, format!("docs/{name}.md"))));
        for path in pages.keys().filter(|path| path.starts_with("docs/")) {
            if order.iter().all(|(_, known)| known != path) {
                order.push((last, path.clone()));
            }
        }
        order.push((last, "CHANGELOG.md".into()));
        let entries = order.into_iter().filter_map(|(group, path)| {
            let (path, page) = pages.get_key_value(&path)?;
            Some(Entry { group, path, title: title(path, page) })
        });
        Self { entries: entries.collect() }
    }

    pub fn list(&self, current: &str) -> String {
        let group = |entries: &[Entry]| {
            let item = |entry: &Entry| {
                format!("<li>{}</li>", entry.link(if entry.path == current { r#" aria-current="page""# } else { "" }))
            };
            format!("<p>{}</p><ul>{}</ul>\n", entries[0].group, entries.iter().map(item).collect::<String>())
        };
        self.entries.chunk_by(|one, other| one.group == other.group).map(group).collect()
    }

    pub fn neighbours(&self, current: &str) -> String {
        let Some(index) = self.entries.iter().position(|entry| entry.path == current) else { return String::new() };
        let previous = self.entries[..index].last().map(|entry| entry.link(r#" rel="prev""#));
        let next = self.entries.get(index + 1).map(|entry| entry.link(r#" rel="next""#));
        previous.into_iter().chain(next).collect()
    }
}

impl Entry<'_> {
    fn link(&self, attributes: &str) -> String {
        format!(r#"<a href="{}"{attributes}>{}</a>"#, paths::href(self.path), escape(self.title))
    }
}

pub fn title<'a>(path: &str, page: &'a Page) -> &'a str {
    if path == paths::HOME { "Overview" } else { &page.title }
}

pub fn sections(page: &Page) -> String {
    let listed = page.headings.iter().filter(|heading| matches!(heading.level, HeadingLevel::H2 | HeadingLevel::H3));
    let items = listed
        .map(|it| format!(r##"<li class="{}"><a href="#{}">{}</a></li>"##, it.level, it.anchor, escape(&it.text)));
    let items: String = items.collect();
    if items.is_empty() { items } else { format!("<p>On this page</p><ul>{items}</ul>") }
}
