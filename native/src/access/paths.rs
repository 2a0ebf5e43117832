//! Resolves paths through symbolic links and `..`, whether or not they exist yet.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use file_id::{FileId, get_file_id};

/// As many as Linux follows.
const MAX_LINKS: u32 = 40;

/// Equal for all the paths to one file or folder, hard links included.
#[derive(PartialEq, Eq, Hash)]
pub struct Identity {
    /// The file, or else its nearest ancestor that exists.
    existing: FileId,
    /// The rest of the path, in lower case, since many file systems ignore case.
    rest: String,
}

impl Identity {
    /// `None` for a device or a pipe, which has no contents to lose.
    pub fn of(path: &Path) -> Option<Self> {
        let resolved = resolve(path).ok()?;
        let (existing, metadata) = resolved.ancestors().find_map(|path| Some((path, fs::metadata(path).ok()?)))?;
        if is_stream(&metadata) {
            return None;
        }
        // Names that aren't Unicode are kept apart by their escapes.
        let rest = format!("{:?}", resolved.strip_prefix(existing).ok()?).to_lowercase();
        Some(Self { existing: get_file_id(existing).ok()?, rest })
    }
}

/// The folder that lists `path` and, in case it is a link, the one that holds its file.
pub fn folders_of(path: &Path) -> impl Iterator<Item = Identity> {
    let paths = [std::path::absolute(path), resolve(path)];
    paths.into_iter().filter_map(|path| Identity::of(path.ok()?.parent()?))
}

/// How a path is written to.
pub enum Sink {
    StandardOutput,
    /// A device, a pipe or a file that is open already, as `/dev/fd/3` is. It is appended to.
    Stream(PathBuf),
    /// A file to make or to replace, by its resolved path.
    File(PathBuf),
}

impl Sink {
    pub fn of(path: &Path) -> io::Result<Self> {
        let resolved = resolve(path)?;
        Ok(if is_descriptor(&resolved) && resolved == resolve(Path::new("/dev/stdout"))? {
            Self::StandardOutput
        } else if is_descriptor(&resolved) || fs::metadata(&resolved).is_ok_and(|metadata| is_stream(&metadata)) {
            Self::Stream(resolved)
        } else {
            Self::File(resolved)
        })
    }
}

/// Like [`fs::canonicalize`], but parts of the path may be missing, and it stops at a file descriptor.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    resolve_within(&std::path::absolute(path)?, MAX_LINKS)
}

fn resolve_within(path: &Path, links: u32) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            Component::Prefix(_) | Component::RootDir => resolved.push(component),
            Component::Normal(name) => {
                resolved.push(name);
                if let Some(out) = fs::read_link(&resolved).ok().filter(|_| !is_descriptor(&resolved)) {
                    let links = links.checked_sub(1).ok_or_else(|| io::Error::other("its links form a loop"))?;
                    resolved.pop();
                    resolved = resolve_within(&resolved.join(out), links)?;
                }
            }
        }
    }
    Ok(resolved)
}

fn is_descriptor(resolved: &Path) -> bool {
    resolved.parent().is_some_and(|folder| folder == "/dev/fd" || folder.starts_with("/proc") && folder.ends_with("fd"))
}

fn is_stream(metadata: &fs::Metadata) -> bool {
    !metadata.is_file() && !metadata.is_dir()
}
