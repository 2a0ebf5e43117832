//! Writes files whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::Failure;

enum Staged<'a> {
    /// Complete, and waiting to take the place of the file at this path.
    File(NamedTempFile, PathBuf),
    /// For a device or a pipe, which mustn't be replaced.
    Stream(&'a [u8]),
}

/// Replaces no file until all of them have been written beside their places.
pub fn save_all(files: &[(&Path, Vec<u8>)]) -> Result<(), Failure> {
    let fault = |path: &Path, error| Failure::fault(format!("can't write {}: {error}", path.display()));
    let staged = files.iter().map(|(path, contents)| stage(path, contents).map_err(|error| fault(path, error)));
    for (staged, (path, _)) in staged.collect::<Result<Vec<_>, _>>()?.into_iter().zip(files) {
        let saved = match staged {
            Staged::File(file, target) => file.persist(target).map(drop).map_err(|failed| failed.error),
            Staged::Stream(contents) => fs::write(path, contents),
        };
        saved.map_err(|error| fault(path, error))?;
    }
    Ok(())
}

fn stage<'a>(path: &Path, contents: &'a [u8]) -> io::Result<Staged<'a>> {
    let existing = fs::metadata(path).ok();
    let target = match &existing {
        Some(metadata) if metadata.is_dir() => return Err(io::Error::other("it is a folder")),
        Some(metadata) if !metadata.is_file() => return Ok(Staged::Stream(contents)),
        // A link is written through.
        Some(_) => fs::canonicalize(path)?,
        None => std::path::absolute(path)?,
    };
    let folder = target.parent().unwrap_or(&target);
    // Unlike tempfile's own way, this gives the permissions of any new file, and errors that name no other path.
    let mut file = tempfile::Builder::new().prefix(".tintype-").make_in(folder, |path| fs::File::create_new(path))?;
    file.as_file_mut().write_all(contents)?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    Ok(Staged::File(file, target))
}
