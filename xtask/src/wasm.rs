//! Finding or installing a Rust toolchain that can build for the browser.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{self, Run, command};

const TARGET: &str = "wasm32-unknown-unknown";
const PROFILE: &str = "web";

/// The oldest Rust that we support for which conda-forge has the wasm32 library.
const CONDA_RUST: &str = "1.96.0";

/// Runs a cargo subcommand on the `web` crate, for the browser.
pub fn cargo(subcommand: &str) -> Result<Command> {
    let mut cargo = command("cargo", subcommand);
    cargo.args(["--package", "tintype-web", "--target", TARGET, "--profile", PROFILE]);
    // Apart from native builds, so that neither waits on the other's lock or evicts the other compiler's work.
    cargo.env("CARGO_TARGET_DIR", build_dir()).env("CARGO_BUILD_BUILD_DIR", build_dir());
    if let Some(bin) = other_toolchain()? {
        let path = env::var_os("PATH").unwrap_or_default();
        cargo.env("PATH", env::join_paths([bin].into_iter().chain(env::split_paths(&path)))?);
    }
    Ok(cargo)
}

/// Where `cargo("build")` leaves the module.
pub fn module() -> PathBuf {
    build_dir().join(TARGET).join(PROFILE).join("tintype_web.wasm")
}

fn build_dir() -> PathBuf {
    shell::target("wasm")
}

/// The `bin` directory of the toolchain to use, or `None` if the usual one will do.
fn other_toolchain() -> Result<Option<PathBuf>> {
    if has_target(Path::new("rustc")) {
        return Ok(None);
    }
    let prefix = env::home_dir().context("no home directory")?.join(format!(".cache/tintype/rust-{CONDA_RUST}"));
    let bin = prefix.join("bin");
    if !has_target(&bin.join("rustc")) {
        if add_with_rustup() {
            return Ok(None);
        }
        install_with_micromamba(&prefix)?;
    }
    Ok(Some(bin))
}

fn has_target(rustc: &Path) -> bool {
    command(rustc, "--print target-libdir --target").arg(TARGET).read().is_ok_and(|dir| Path::new(&dir).is_dir())
}

fn add_with_rustup() -> bool {
    which::which("rustup").is_ok() && {
        eprintln!("Installing Rust's {TARGET} target with rustup");
        command("rustup", "target add").arg(TARGET).run().is_ok() && has_target(Path::new("rustc"))
    }
}

fn install_with_micromamba(prefix: &Path) -> Result<()> {
    ensure!(
        which::which("micromamba").is_ok(),
        "this Rust has no {TARGET} target and rustup could not add it; install the target, or micromamba"
    );
    eprintln!("Installing Rust {CONDA_RUST} with the {TARGET} target from conda-forge into {}", prefix.display());
    command("micromamba", "create --yes --quiet --channel conda-forge --prefix")
        .arg(prefix)
        .args([format!("rust={CONDA_RUST}"), format!("rust-std-{TARGET}={CONDA_RUST}")])
        .run()
}
