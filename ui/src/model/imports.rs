//! The files that the document imports. A document reads one from disk only if it has a file of its own there.

use std::collections::BTreeSet;
use std::path::Path;

use tintype_runtime::source_map::resolve_path;

use super::{Model, Notice};

impl Model {
    /// The paths of the files that it holds or lacks, which a host with a disk should watch.
    pub fn import_paths(&self) -> BTreeSet<&str> {
        self.document.imports.keys().map(String::as_str).chain(self.missing_imports()).collect()
    }

    fn missing_imports(&self) -> impl Iterator<Item = &str> {
        let missing = self.results.problems().filter_map(|problem| problem.missing_import.as_deref());
        missing.filter(|&path| !self.document.imports.contains_key(path))
    }

    /// The missing import that a file of this name would be.
    pub(crate) fn awaited_import(&self, name: &str) -> Option<String> {
        self.missing_imports().find(|path| path.rsplit('/').next() == Some(name)).map(str::to_owned)
    }

    pub(crate) fn edit_import(&mut self, path: String, text: Option<String>) {
        self.results.edited();
        match text {
            Some(text) => self.document.link.imports.insert(path, text),
            None => self.document.link.imports.remove(&path),
        };
    }

    pub(crate) fn import(&mut self, name: String, text: String) {
        if let Some(path) = self.awaited_import(&name) {
            return self.edit_import(path, Some(text));
        }
        let refusal = match resolve_path("", &name) {
            Ok(path) if self.document.imports.contains_key(&path) => format!("there is a `{path}` already"),
            Ok(path) => {
                // Below the comment that gives the document its title.
                let (source, lines) = (&self.document.source, self.document.source.split_inclusive('\n'));
                let is_header = |line: &&str| line.starts_with('#') && line.ends_with('\n');
                let (header, rest) = source.split_at(lines.take_while(is_header).map(str::len).sum());
                self.edit(format!("{header}import \"{path}\"\n{rest}"));
                return self.edit_import(path, Some(text));
            }
            Err(error) => error.message,
        };
        self.view.notice = Some(Notice::error(format!("Nothing was imported: {refusal}.")));
    }

    /// The new text replaces the document's, unless that has edits of its own.
    pub(crate) fn import_changed_on_disk(&mut self, main: &Path, path: String, text: String) {
        let Some(file) = self.document.file.as_mut().filter(|file| file.path == main) else { return };
        let known = file.imports.insert(path.clone(), text.clone());
        match self.document.imports.get(&path) {
            Some(own) if *own == text || known.as_ref() == Some(&text) => {}
            Some(own) if known.as_ref() != Some(own) => {
                let text = format!("`{path}` differs on disk. Saving replaces that; removing the file here loads it.");
                self.view.notice = Some(Notice::warning(text));
            }
            _ => self.edit_import(path, Some(text)),
        }
    }
}
