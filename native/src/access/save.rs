//! Writes files whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use tintype_runtime::{Array, Diagnostic, Pipeline, files};

use crate::failure::Failure;
use crate::interrupt;
use crate::names::Destination;

pub fn save_outputs(pipeline: &Pipeline, outputs: &[Array], destinations: &[Destination]) -> Result<(), Failure> {
    let mut encoded = Vec::new();
    for &Destination { output, ref path, format } in destinations {
        encoded.push((path.as_path(), files::encode(&outputs[output], &pipeline.outputs()[output], format)?));
    }
    save_all(&encoded)
}

/// Replaces no file until all of them have been written beside their places.
pub fn save_all(files: &[(&Path, Vec<u8>)]) -> Result<(), Failure> {
    // What is written to a device or a pipe can't be taken back, and may block, so Ctrl-C doesn't wait for it.
    let is_stream = |path: &Path| fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir());
    let (streams, files): (Vec<_>, Vec<_>) = files.iter().partition(|(path, _)| is_stream(path));
    streams.iter().try_for_each(|(path, contents)| fs::write(path, contents).map_err(|error| failure(path, error)))?;

    let _deferred = interrupt::defer();
    let staged = files.iter().map(|(path, contents)| stage(path, contents).map_err(|error| failure(path, error)));
    for ((file, target), (path, _)) in staged.collect::<Result<Vec<_>, _>>()?.into_iter().zip(files) {
        file.persist(target).map_err(|failed| failure(path, failed.error))?;
    }
    Ok(())
}

fn failure(path: &Path, error: io::Error) -> Failure {
    let diagnostic = Diagnostic::error(None, format!("can't write {}: {error}", path.display()));
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Failure::NoSpace(diagnostic),
        _ => diagnostic.into(),
    }
}

/// A complete file, and the path whose place it is to take.
fn stage(path: &Path, contents: &[u8]) -> io::Result<(NamedTempFile, PathBuf)> {
    let existing = fs::metadata(path).ok();
    let target = match &existing {
        Some(metadata) if metadata.is_dir() => return Err(io::Error::other("it is a folder")),
        // A link is written through.
        Some(_) => fs::canonicalize(path)?,
        None => std::path::absolute(path)?,
    };
    let folder = target.parent().unwrap_or(&target);
    // Unlike tempfile's own way, this gives the permissions of any new file, and errors that name no other path.
    let mut file = tempfile::Builder::new().prefix(".tintype-").make_in(folder, |path| fs::File::create_new(path))?;
    file.as_file_mut().write_all(contents)?;
    // A network drive may report that it is full only now.
    file.as_file().sync_data()?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    Ok((file, target))
}
