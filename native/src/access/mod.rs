//! Decides which files a command may write. A command gets each [`OutputFile`] here before it starts work, and saves to
//! no other.
//!
//! Files are compared by identity. Nothing that a command reads may be replaced, except by `fmt`, by `tune` for its
//! pipeline, and by `run` for an input that `--out` spells as `--in` does.

mod paths;
mod save;
mod stream;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::failure::Failure;
use paths::{Identity, Sink};
#[cfg(feature = "desktop")]
pub use save::save_file;
pub use save::{OutputFile, save_all, save_pieces};
pub use stream::OutputStream;

/// Why a command reads a file.
#[derive(Clone, Copy)]
pub enum Role<'a> {
    Pipeline,
    Import,
    /// With the input's name.
    Input(&'a str),
    /// As one of the several files of the input with this name.
    Stacked(&'a str),
    Batch,
    Profile,
    Compared,
}

#[derive(Default)]
pub struct Access<'a> {
    reads: HashMap<Identity, Vec<(Role<'a>, &'a Path)>>,
    /// The folders that hold a batch's files.
    read_folders: HashSet<Identity>,
    /// Each output, with the path to name it by in an error: its own, or in a batch its input's.
    writes: HashMap<Identity, PathBuf>,
    /// Resolved folders that are known to take new files, or that are yet to be made.
    writable_folders: HashSet<PathBuf>,
}

impl<'a> Access<'a> {
    pub fn new(reads: impl IntoIterator<Item = (Role<'a>, &'a Path)>) -> Self {
        let mut access = Self::default();
        for (role, path) in reads {
            if let Some(identity) = Identity::of(path) {
                access.reads.entry(identity).or_default().push((role, path));
            }
            if let Role::Batch = role {
                access.read_folders.extend(paths::folders_of(path));
            }
        }
        access
    }

    /// For `run --out`.
    pub fn output(&mut self, path: &Path) -> Result<OutputFile, Failure> {
        let is_spelled_alike = |read: &Path| std::path::absolute(read).ok() == std::path::absolute(path).ok();
        self.write(path, |role, read| matches!(role, Role::Input(_)) && is_spelled_alike(read))
    }

    /// For a file that may replace nothing that is read, as those of `emit`, `bench` and `diff`.
    pub fn report(&mut self, path: &Path) -> Result<OutputFile, Failure> {
        self.write(path, |_, _| false)
    }

    /// For `fmt` and `tune`, which write a pipeline that someone may be editing.
    pub fn pipeline(&mut self, path: &Path) -> Result<OutputFile, Failure> {
        Ok(self.write(path, |role, _| matches!(role, Role::Pipeline))?.unless_modified())
    }

    /// Allows a batch's outputs in `folder`, and returns the function that creates it.
    pub fn batch_folder(&mut self, folder: &Path) -> Result<impl FnOnce() -> Result<(), Failure> + use<>, Failure> {
        let shown = folder.display().to_string();
        let failure = move |error| Failure::io(format!("can't make the folder {shown}: {error}"));
        let resolved = paths::resolve(folder).map_err(&failure)?;
        if !resolved.exists() {
            self.writable_folders.insert(resolved.clone());
        }
        Ok(move || fs::create_dir_all(resolved).map_err(failure))
    }

    /// Whether one of a batch's files is in `folder`.
    pub fn batch_reads(&self, folder: &Path) -> bool {
        Identity::of(folder).is_some_and(|folder| self.read_folders.contains(&folder))
    }

    /// For an output of the batch's input `file`.
    pub fn batch_output(&mut self, file: &Path, path: &Path) -> Result<OutputFile, Failure> {
        let (out, identity) = self.inspect(path, |_, _| false, "choose another --out-dir")?;
        let is_beside_inputs = paths::folders_of(path).any(|folder| self.read_folders.contains(&folder));
        if is_beside_inputs && out.replaces_a_file() {
            let message = format!("an output would replace {}, in a folder that the batch reads", path.display());
            return Err(Failure::usage(message, "choose another --out-dir"));
        }
        if let Some(other) = identity.and_then(|identity| self.writes.insert(identity, file.into())) {
            let (other, file, path) = (other.display(), file.display(), path.display());
            let message = format!("{other} and {file} would both be saved as {path}");
            return Err(Failure::usage(message, "rename one, or run them in two batches"));
        }
        self.check_writable(if is_beside_inputs { out.unless_modified() } else { out })
    }

    fn write(&mut self, path: &Path, may_replace: impl Fn(Role, &Path) -> bool) -> Result<OutputFile, Failure> {
        if path == "-" {
            return Ok(OutputFile::standard_output());
        }
        let (out, identity) = self.inspect(path, may_replace, "write to another file")?;
        if let Some(other) = identity.and_then(|identity| self.writes.insert(identity, path.into())) {
            let message = if other.as_os_str() == path.as_os_str() {
                format!("{} is given twice", path.display())
            } else {
                format!("{} and {} name the same file", other.display(), path.display())
            };
            return Err(Failure::usage(message, "give each --out its own file"));
        }
        self.check_writable(out)
    }

    /// Refuses a path that leads to a file which the command reads, or to its redirected standard output or error.
    fn inspect(
        &self,
        path: &Path,
        may_replace: impl Fn(Role, &Path) -> bool,
        hint: &str,
    ) -> Result<(OutputFile, Option<Identity>), Failure> {
        let (out, shown) = (OutputFile::new(path)?, path.display());
        let Some(identity) = Identity::of(path) else { return Ok((out, None)) };
        let is_file = matches!(out.sink(), Sink::File(_));
        for (stream, name) in [("/dev/stdout", "standard output"), ("/dev/stderr", "standard error")] {
            if is_file && Identity::of(Path::new(stream)).as_ref() == Some(&identity) {
                return Err(Failure::usage(format!("an output would replace {shown}, where {name} goes"), hint));
            }
        }
        let Some(reads) = self.reads.get(&identity) else { return Ok((out, Some(identity))) };
        if is_file && reads.iter().any(|&(role, read)| may_replace(role, read)) {
            return Ok((out.unless_modified(), Some(identity)));
        }
        let (role, read) = reads[0];
        let role = match role {
            Role::Pipeline => "the pipeline".into(),
            Role::Import => "imported by the pipeline".into(),
            Role::Input(name) => format!("the input `{name}`"),
            Role::Stacked(name) => format!("one of the files of the input `{name}`"),
            Role::Compared => "one of the files to compare".into(),
            Role::Profile => "the colour profile".into(),
            Role::Batch => "one of the batch's own files".into(),
        };
        let alias = if read.as_os_str() == path.as_os_str() { String::new() } else { format!(" ({})", read.display()) };
        Err(Failure::usage(format!("an output would replace {shown}, which is {role}{alias}"), hint))
    }

    fn check_writable(&mut self, out: OutputFile) -> Result<OutputFile, Failure> {
        if let Sink::File(file) = out.sink() {
            out.check_file()?;
            if file.parent().is_some_and(|folder| self.writable_folders.insert(folder.into())) {
                out.check_folder()?;
            }
        }
        Ok(out)
    }
}
