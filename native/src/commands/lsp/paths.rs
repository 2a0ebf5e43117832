//! Between URIs, paths on disk, and the paths by which `tintype_ide` knows files.

use std::path::{Path, PathBuf};

use lsp_types::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The same for each spelling of a file's URI: its decoded path, which opens with `/`. Any other URI is its own key.
pub fn key(uri: &Uri) -> String {
    let Some(rest) = uri.as_str().strip_prefix("file:") else { return uri.as_str().into() };
    let rest = percent_decode_str(rest).decode_utf8_lossy();
    let mut path = match rest.strip_prefix("//localhost/").or(rest.strip_prefix("///")) {
        Some(path) => format!("/{path}"),
        None => rest.into_owned(),
    };
    // Editors differ on the case of a drive's letter.
    if let Some(drive) = path.get_mut(..3).filter(|drive| cfg!(windows) && drive.ends_with(':')) {
        drive.make_ascii_lowercase();
    }
    path
}

/// `None` unless the key is of a file.
pub fn on_disk(key: &str) -> Option<PathBuf> {
    let rest = key.strip_prefix('/')?;
    Some(if cfg!(windows) && !rest.starts_with('/') { rest } else { key }.into())
}

/// `path` is absolute.
pub fn key_of_file(path: &Path) -> Option<String> {
    let path = path.to_str()?;
    let path = if cfg!(windows) { path.replace('\\', "/") } else { path.into() };
    Some(key(&uri(&if path.starts_with('/') { path } else { format!("/{path}") })?))
}

/// For the key of a file.
pub fn uri(key: &str) -> Option<Uri> {
    let authority = if key.starts_with("//") { "" } else { "//" };
    format!("file:{authority}{}", utf8_percent_encode(key, ESCAPED)).parse().ok()
}
