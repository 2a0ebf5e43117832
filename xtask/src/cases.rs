//! Which of the conformance cases a suite takes.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::shell;

/// A software driver takes about a minute to compile its kernels. `long_stencil_chain` is of the same kind.
const SLOW_TO_COMPILE: &str = "apps/stencil_chain.tin";
/// A folder of this name holds files that cases import.
const IMPORTED_FILES: &str = "lib";

#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    /// Other projects' compilers take seconds over a case, and CI has 45 minutes for everything.
    Sample,
    All,
}

impl Coverage {
    /// The cases under these folders of `tests`. A sample has one in every `stride`.
    pub fn cases(self, folders: &[&str], stride: usize) -> Result<Vec<PathBuf>> {
        let cases = all_in(folders)?;
        Ok(match self {
            Self::Sample => cases.into_iter().filter(|case| !case.ends_with(SLOW_TO_COMPILE)).step_by(stride).collect(),
            Self::All => cases,
        })
    }
}

/// The `.tin` files under these folders of `tests`, from the repository's root.
pub fn all_in(folders: &[&str]) -> Result<Vec<PathBuf>> {
    let mut folders: Vec<_> = folders.iter().map(|folder| shell::root().join("tests").join(folder)).collect();
    let mut cases = Vec::new();
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            match entry?.path() {
                path if path.ends_with(IMPORTED_FILES) => {}
                path if path.is_dir() => folders.push(path),
                path if path.extension() == Some("tin".as_ref()) => {
                    cases.push(path.strip_prefix(shell::root())?.to_owned())
                }
                _ => {}
            }
        }
    }
    cases.sort();
    Ok(cases)
}
