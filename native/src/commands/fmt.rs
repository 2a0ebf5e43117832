//! `tintype fmt`.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;

use crate::access::{Access, Role, save_all};
use crate::console;
use crate::failure::Failure;
use crate::source::{Source, read_file};

#[derive(Args)]
pub struct FmtOptions {
    /// The .tin files to rewrite; `-` copies standard input to standard output
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Change nothing: list the files that would change, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
}

/// Continues past a file that it can't format. Returns the exit status.
pub fn fmt(options: &FmtOptions) -> u8 {
    let mut status = 0;
    for path in &options.files {
        let mut source = Source::default();
        let formatted = read(path).and_then(|bytes| {
            source = Source::decode(path, &bytes)?;
            format(path, &source, &bytes, options.check)
        });
        match formatted {
            Ok(is_changed) if is_changed && options.check => status = 1,
            Ok(_) => {}
            Err(failure) => status = source.report(failure),
        }
    }
    status
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    if path != "-" {
        return read_file(path);
    }
    let mut bytes = Vec::new();
    let read = std::io::stdin().read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| Failure::io(format!("can't read standard input: {error}")))
}

/// Returns whether the formatted text differs from `bytes`.
fn format(path: &Path, source: &Source, bytes: &[u8], is_check: bool) -> Result<bool, Failure> {
    let formatted = tintype_ide::format(source.text())?.into_bytes();
    let is_changed = formatted != bytes;
    match (is_check, is_changed) {
        (false, _) if path == "-" => console::print(&formatted)?,
        (false, true) => save_all(&[(&Access::new([(Role::Pipeline, path)]).pipeline(path)?, formatted)])?,
        (true, true) => console::print(format!("{}\n", path.display()).as_bytes())?,
        (_, false) => {}
    }
    Ok(is_changed)
}
