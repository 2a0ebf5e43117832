//! Building the archive that a release ships.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::shell::{self, Run, command, root};
use crate::site;
use crate::wasm::Profile;

/// Whatever the README links to comes along with it.
const COPIED: [&str; 6] = ["README.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE", "docs", "examples"];

/// Each shell, and the name under which it looks for the script.
const COMPLETIONS: [(&str, &str); 4] =
    [("bash", "tintype.bash"), ("zsh", "_tintype"), ("fish", "tintype.fish"), ("powershell", "_tintype.ps1")];

pub fn build() -> Result<()> {
    command("cargo", "build --locked --release --package tintype --target-dir target").run()?;
    let name = format!("tintype-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let folder = shell::target("dist").join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder).with_context(|| format!("cannot clear {}", folder.display()))?;
    }
    fs::create_dir_all(folder.join("completions"))?;

    let program = format!("tintype{EXE_SUFFIX}");
    fs::copy(shell::target("release").join(&program), folder.join(&program))?;
    // `tintype serve` looks beside the program.
    site::build(&folder.join("site"), Profile::Small)?;
    for path in COPIED {
        copy(&root().join(path), &folder.join(path))?;
    }
    for (shell, file) in COMPLETIONS {
        let script = command(folder.join(&program), "completions").arg(shell).read()?;
        fs::write(folder.join("completions").join(file), script + "\n")?;
    }

    let archive = format!("{name}.tar.gz");
    command("tar", "-czf").args([&archive, &name]).current_dir(shell::target("dist")).run()?;
    eprintln!("Built the archive as {}", folder.with_file_name(archive).display());
    Ok(())
}

/// Leaves out what makes `examples/` a crate.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy(&entry.path(), &to.join(entry.file_name()))?;
        }
    } else if !from.extension().is_some_and(|extension| extension == "rs" || extension == "toml") {
        fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
    }
    Ok(())
}
