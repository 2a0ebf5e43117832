//! Finding or installing a Rust toolchain that can build for other targets.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{self, Run, command};

/// The oldest Rust that we support for which conda-forge has every target's library.
const CONDA_RUST: &str = "1.96.0";

/// Runs a cargo subcommand for `targets`, in `target/BUILD_DIR`.
pub fn cargo(subcommand: &str, targets: &[&str], build_dir: &str) -> Result<Command> {
    let mut cargo = command("cargo", subcommand);
    cargo.args(targets.iter().map(|target| format!("--target={target}")));
    // Apart from native builds, so that neither waits on the other's lock or evicts the other compiler's work.
    cargo.env("CARGO_TARGET_DIR", shell::target(build_dir)).env("CARGO_BUILD_BUILD_DIR", shell::target(build_dir));
    if let Some(bin) = other_toolchain(targets)? {
        let path = env::var_os("PATH").unwrap_or_default();
        cargo.env("PATH", env::join_paths([bin].into_iter().chain(env::split_paths(&path)))?);
    }
    Ok(cargo)
}

/// The `bin` directory of the toolchain to use, or `None` if the usual one will do.
fn other_toolchain(targets: &[&str]) -> Result<Option<PathBuf>> {
    if has_targets(Path::new("rustc"), targets) {
        return Ok(None);
    }
    let prefix = env::home_dir().context("no home directory")?.join(format!(".cache/tintype/rust-{CONDA_RUST}"));
    let bin = prefix.join("bin");
    if !has_targets(&bin.join("rustc"), targets) {
        if add_with_rustup(targets) {
            return Ok(None);
        }
        install_with_micromamba(&prefix, targets)?;
    }
    Ok(Some(bin))
}

fn has_targets(rustc: &Path, targets: &[&str]) -> bool {
    let library = |target| command(rustc, "--print target-libdir --target").arg(target).read();
    targets.iter().all(|target| library(target).is_ok_and(|dir| Path::new(&dir).is_dir()))
}

fn add_with_rustup(targets: &[&str]) -> bool {
    which::which("rustup").is_ok() && {
        eprintln!("Installing Rust's library for {} with rustup", targets.join(" and "));
        command("rustup", "target add").args(targets).run().is_ok() && has_targets(Path::new("rustc"), targets)
    }
}

fn install_with_micromamba(prefix: &Path, targets: &[&str]) -> Result<()> {
    let names = targets.join(" and ");
    ensure!(
        which::which("micromamba").is_ok(),
        "this Rust has no library for {names} and rustup could not add it; install that, or micromamba"
    );
    eprintln!("Installing Rust {CONDA_RUST} for {names} from conda-forge into {}", prefix.display());
    command("micromamba", if prefix.join("conda-meta").is_dir() { "install" } else { "create" })
        .args(["--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .arg(format!("rust={CONDA_RUST}"))
        .args(targets.iter().map(|target| format!("rust-std-{target}={CONDA_RUST}")))
        .run()
}
