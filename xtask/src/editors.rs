//! The VS Code extension, and the tests of the language server.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::setup;
use crate::shell::{self, Run, command};

/// Builds `target/vsix/tintype-VERSION.vsix`.
pub fn package() -> Result<()> {
    setup::extension_packages()?;
    let folder = shell::target("vsix");
    fs::create_dir_all(&folder)?;
    npm("run package -- --out").arg(folder).run()
}

pub fn test(binary: &Path) -> Result<()> {
    setup::npm_packages()?;
    package()?;
    command("npx", "tsc --project editors/vscode").run()?;
    npm("test").env("TINTYPE", binary).run()
}

fn npm(words: &str) -> Command {
    command("npm", &format!("--prefix editors/vscode {words}"))
}
