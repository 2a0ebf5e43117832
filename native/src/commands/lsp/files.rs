//! The files as the editor sees them: the open ones' texts, saved or not, and the others on disk.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use etcetera::BaseStrategy;
use lsp_types::{Location, Uri};
use tintype_ide::Workspace;
use tintype_runtime::compiler::ir::limits::MAX_SOURCE_BYTES;
use tintype_runtime::source_map::{resolve_path, standard_module_at};
use tintype_runtime::{Diagnostic, Imports, SourceMap, Span, load_imports};

use super::lines::Lines;
use super::paths;
use crate::source::read_text;

/// A search for the files that import one gives up after this many entries of folders.
const MAX_ENTRIES: usize = 200_000;
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "target"];

#[derive(Clone)]
pub struct Document {
    /// As the editor spells it.
    pub uri: String,
    pub version: i32,
    pub text: Arc<str>,
}

/// It is cheap to clone. Files go by their [keys](paths::key).
#[derive(Clone, Default)]
pub struct Files {
    pub open: BTreeMap<String, Document>,
    /// The folders of the editor's workspace.
    pub roots: Vec<String>,
}

/// An open file with all that it imports.
#[derive(PartialEq)]
pub struct Program {
    pub key: String,
    pub text: Arc<str>,
    imports: Imports,
    /// Why some imports couldn't be read.
    pub errors: Vec<Diagnostic>,
}

impl Program {
    pub fn sources(&self) -> SourceMap<'_> {
        SourceMap::new(&self.text, &self.imports)
    }
}

impl Files {
    pub fn program(&self, key: &str) -> Option<Program> {
        let text = self.open.get(key)?.text.clone();
        let (imports, errors) = load_imports(&text, &mut |import| self.read(&resolve_path(key, import)?));
        Some(Program { key: key.into(), text, imports, errors })
    }

    pub fn uri(&self, key: &str) -> Option<Uri> {
        self.open.get(key).map_or_else(|| paths::uri(key), |document| document.uri.parse().ok())
    }

    /// Where one of a program's spans is, in whichever file.
    pub fn location(&self, program: &Program, span: Span) -> Option<Location> {
        let (path, text) = program.sources().file(span.file());
        let key = match standard_module_at(path) {
            _ if span.file() == 0 => program.key.clone(),
            Some(text) => paths::key_of_file(&copy_of_standard_module(path, text)?)?,
            None => resolve_path(&program.key, path).ok()?,
        };
        Some(Location::new(self.uri(&key)?, Lines::new(text).range(span.local())))
    }

    /// These files, and all that they import.
    pub fn workspace(&self, keys: impl IntoIterator<Item = String>) -> Workspace {
        let mut workspace = Workspace::new();
        for key in keys {
            let Ok(text) = self.read(&key) else { continue };
            let (imports, _) = load_imports(&text, &mut |import| self.read(&resolve_path(&key, import)?));
            workspace
                .extend(imports.into_iter().filter_map(|(path, text)| Some((resolve_path(&key, &path).ok()?, text))));
            workspace.insert(key, text);
        }
        workspace
    }

    /// The files that may import this one: the open ones, and those in the workspace's folders, or else under its own.
    pub fn neighbours(&self, key: &str) -> Result<Vec<String>, String> {
        let is_inside = self.roots.iter().any(|root| key.starts_with(&format!("{}/", root.trim_end_matches('/'))));
        let own = paths::on_disk(key).and_then(|path| Some(path.parent()?.to_owned())).filter(|_| !is_inside);
        let mut folders: Vec<PathBuf> = self.roots.iter().filter_map(|root| paths::on_disk(root)).chain(own).collect();
        let (mut found, mut budget) = (Vec::from_iter(self.open.keys().cloned()), 0..MAX_ENTRIES);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                budget.next().ok_or("the workspace has too many files to search; open a smaller folder")?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders
                        .extend((!name.starts_with('.') && !SKIPPED_FOLDERS.contains(&&*name)).then(|| entry.path()));
                } else if name.ends_with(".tin") {
                    found.extend(paths::key_of_file(&entry.path()));
                }
            }
        }
        Ok(found)
    }

    fn read(&self, key: &str) -> Result<String, Diagnostic> {
        if let Some(document) = self.open.get(key) {
            return Ok(document.text.to_string());
        }
        let unsaved = || Diagnostic::file(None, "a text with no file can import no other").hint("save it first");
        let path = paths::on_disk(key).ok_or_else(unsaved)?;
        // Reading a pipe would never end. UTF-16 takes up to twice the bytes.
        match fs::metadata(&path) {
            Ok(metadata) if !metadata.is_file() || metadata.len() > 2 * MAX_SOURCE_BYTES as u64 => Err(
                Diagnostic::file(None, format!("can't read {}: it is no plain file, or is too long", path.display())),
            ),
            _ => read_text(&path),
        }
    }
}

/// Whether this is the key of a [copy](copy_of_standard_module).
pub fn is_standard_module(key: &str) -> bool {
    standard_folders().filter_map(|folder| paths::key_of_file(&folder)).any(|folder| key.starts_with(&folder))
}

/// A read-only file with the text of the standard module at `path`, since an editor can open only files.
fn copy_of_standard_module(path: &str, text: &str) -> Option<PathBuf> {
    standard_folders().find_map(|folder| {
        let file = folder.join(path.rsplit('/').next()?);
        if !fs::read(&file).is_ok_and(|contents| contents == text.as_bytes()) {
            fs::create_dir_all(&folder).ok()?;
            let mut temporary = tempfile::NamedTempFile::new_in(&folder).ok()?;
            temporary.write_all(text.as_bytes()).ok()?;
            let written = temporary.persist(&file).ok()?;
            let mut permissions = written.metadata().ok()?.permissions();
            permissions.set_readonly(true);
            written.set_permissions(permissions).ok()?;
        }
        Some(file)
    })
}

/// In the order to try them.
fn standard_folders() -> impl Iterator<Item = PathBuf> {
    let cache = etcetera::choose_base_strategy().ok().map(|folders| folders.cache_dir().join("tintype"));
    let temporary = std::env::temp_dir().join(format!("tintype-{}", std::process::id()));
    cache.into_iter().chain([temporary]).map(|folder| folder.join(concat!("std-", env!("CARGO_PKG_VERSION"))))
}
