//! Writes an output piece by piece. A file goes to a temporary one, which replaces it at the end.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};

use tempfile::TempPath;

use super::paths::Sink;
use super::save::{OutputFile, failure, temporary_beside};
use crate::failure::Failure;
use crate::process::interrupt::{self, Leftover};
use crate::process::pipes;

pub struct OutputStream {
    out: OutputFile,
    /// `None` once a pipe's reader has left.
    file: Option<File>,
    temporary: Option<(TempPath, Leftover)>,
}

impl OutputStream {
    pub fn open(out: OutputFile) -> Result<Self, Failure> {
        let opened = match out.sink() {
            Sink::StandardOutput => pipes::unbuffered_stdout().map(|file| (file, None)),
            Sink::Stream(path) => File::options().append(true).open(path).map(|file| (file, None)),
            Sink::File(path) => {
                let _deferred = interrupt::defer();
                temporary_beside(path).map(|temporary| {
                    let (file, path) = temporary.into_parts();
                    let leftover = Leftover::new(&path);
                    (file, Some((path, leftover)))
                })
            }
        };
        let (file, temporary) = opened.map_err(|error| failure(out.path(), error))?;
        pipes::widen(&file);
        Ok(Self { out, file: Some(file), temporary })
    }

    pub fn is_terminal(&self) -> bool {
        self.file.as_ref().is_some_and(File::is_terminal)
    }

    /// Whether it is a pipe whose reader has left, as `head` does. That is no error.
    pub fn is_closed(&self) -> bool {
        self.file.is_none()
    }

    pub fn replaces_a_file(&self) -> bool {
        self.out.replaces_a_file()
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        match self.file.as_mut().map(|file| file.write_all(bytes)) {
            Some(Err(error)) if error.kind() == ErrorKind::BrokenPipe => self.file = None,
            Some(Err(error)) => return Err(failure(self.out.path(), error)),
            _ => {}
        }
        Ok(())
    }

    /// Puts a file in its place. Dropping the stream instead leaves that as it was.
    pub fn finish(self) -> Result<(), Failure> {
        let (Some(file), Some((temporary, _leftover)), Sink::File(path)) = (self.file, self.temporary, self.out.sink())
        else {
            return Ok(());
        };
        let failure = |error: io::Error| failure(self.out.path(), error);
        file.sync_data().map_err(failure)?;
        if let Ok(metadata) = fs::metadata(path) {
            file.set_permissions(metadata.permissions()).map_err(failure)?;
        }
        drop(file);
        let _deferred = interrupt::defer();
        self.out.check_file()?;
        temporary.persist(path).map_err(|failed| failure(failed.error))
    }
}
