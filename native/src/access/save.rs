//! Writes files atomically, by a temporary file and a rename.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::NamedTempFile;
use tintype_runtime::Diagnostic;

use super::paths::Sink;
use crate::console;
use crate::failure::{Failure, FailureKind};
use crate::process::interrupt;

/// A file or a stream that a command has been cleared to write to.
pub struct OutputFile {
    /// The path as the user wrote it.
    path: PathBuf,
    sink: Sink,
    /// The version of the file that was there before the work.
    initial_version: Option<Version>,
    /// Whether saving fails if the file has changed since then.
    fails_if_modified: bool,
}

/// A file's length, and when it was modified.
type Version = (u64, Option<SystemTime>);

fn version(file: &Path) -> Option<Version> {
    fs::metadata(file).ok().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

impl OutputFile {
    pub(super) fn new(path: &Path) -> Result<Self, Failure> {
        let sink = Sink::of(path).map_err(|error| failure(path, error))?;
        let initial_version = if let Sink::File(file) = &sink { version(file) } else { None };
        Ok(Self { path: path.into(), sink, initial_version, fails_if_modified: false })
    }

    pub fn standard_output() -> Self {
        Self { path: "-".into(), sink: Sink::StandardOutput, initial_version: None, fails_if_modified: false }
    }

    /// Makes saving fail if the file has changed, or has appeared, since now.
    pub fn unless_modified(self) -> Self {
        Self { fails_if_modified: true, ..self }
    }

    pub(super) fn sink(&self) -> &Sink {
        &self.sink
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_standard_output(&self) -> bool {
        matches!(self.sink, Sink::StandardOutput)
    }

    pub fn replaces_a_file(&self) -> bool {
        self.initial_version.is_some()
    }

    /// A rename needs only the folder's permission, so the file's own is checked here.
    pub(super) fn check_file(&self) -> Result<(), Failure> {
        let Sink::File(file) = &self.sink else { return Ok(()) };
        let checked = match fs::metadata(file) {
            _ if self.fails_if_modified && version(file) != self.initial_version => {
                Err(io::Error::other("it has changed since the command started"))
            }
            Ok(metadata) if metadata.is_dir() => Err(io::Error::other("it is a folder")),
            Ok(metadata) if metadata.permissions().readonly() => Err(io::Error::other("it is read-only")),
            Ok(_) => File::options().write(true).open(file).map(drop),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        };
        checked.map_err(|error| failure(&self.path, error))
    }

    /// Tests that the folder is writable by creating a file in it, which is the only portable way.
    pub(super) fn check_folder(&self) -> Result<(), Failure> {
        let Sink::File(file) = &self.sink else { return Ok(()) };
        let _deferred = interrupt::defer();
        temporary_beside(file).map(drop).map_err(|error| failure(&self.path, error))
    }
}

/// Saves all files or none: nothing is renamed until every temporary file is complete.
pub fn save_all(contents: &[(&OutputFile, Vec<u8>)]) -> Result<(), Failure> {
    save_pieces(&Vec::from_iter(contents.iter().map(|(out, bytes)| (*out, vec![&bytes[..]]))))
}

/// Like [`save_all`], for contents that lie in several places.
pub fn save_pieces(contents: &[(&OutputFile, Vec<&[u8]>)]) -> Result<(), Failure> {
    // Streams come first, while signals still stop the command: a write to one may block.
    let mut files = Vec::new();
    for (out, pieces) in contents {
        match &out.sink {
            Sink::StandardOutput if out.path == Path::new("-") => {
                pieces.iter().try_for_each(|it| console::print(it))?
            }
            Sink::StandardOutput => {
                pieces.iter().try_for_each(|it| console::write(it)).map_err(|error| failure(&out.path, error))?
            }
            Sink::Stream(path) => {
                let written =
                    File::options().append(true).open(path).and_then(|mut stream| write_pieces(&mut stream, pieces));
                written.map_err(|error| failure(&out.path, error))?;
            }
            Sink::File(file) => files.push((out, file, pieces)),
        }
    }
    let _deferred = interrupt::defer();
    let staged = files.iter().map(|(out, file, pieces)| stage(file, pieces).map_err(|error| failure(&out.path, error)));
    let staged = staged.collect::<Result<Vec<_>, _>>()?;
    files.iter().try_for_each(|(out, ..)| out.check_file())?;
    for (temporary, (out, file, _)) in staged.into_iter().zip(files) {
        temporary.persist(file).map_err(|failed| failure(&out.path, failed.error))?;
    }
    Ok(())
}

/// Saves to a path that the user has just chosen in a dialog.
#[cfg(feature = "desktop")]
pub fn save_file(path: &Path, bytes: Vec<u8>) -> Result<(), Failure> {
    save_all(&[(&OutputFile::new(path)?, bytes)])
}

pub(super) fn failure(path: &Path, error: io::Error) -> Failure {
    let diagnostic = Diagnostic::file(None, format!("can't write {}: {error}", path.display()));
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Failure::new(FailureKind::DiskFull, diagnostic),
        _ => diagnostic.into(),
    }
}

pub(super) fn temporary_beside(file: &Path) -> io::Result<NamedTempFile> {
    let folder = file.parent().unwrap_or(file);
    if !folder.exists() {
        return Err(io::Error::other("its folder doesn't exist"));
    }
    // Unlike tempfile's own way, this gives the permissions of any new file, and errors that name no other path.
    tempfile::Builder::new().prefix(".tintype-").make_in(folder, |path| File::create_new(path))
}

/// Writes and syncs the temporary file that will replace `file`.
fn stage(file: &Path, pieces: &[&[u8]]) -> io::Result<NamedTempFile> {
    let mut temporary = temporary_beside(file)?;
    write_pieces(temporary.as_file_mut(), pieces)?;
    // A network drive may report that it is full only now.
    temporary.as_file().sync_data()?;
    if let Ok(metadata) = fs::metadata(file) {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    Ok(temporary)
}

fn write_pieces(file: &mut File, pieces: &[&[u8]]) -> io::Result<()> {
    pieces.iter().try_for_each(|piece| file.write_all(piece))
}
