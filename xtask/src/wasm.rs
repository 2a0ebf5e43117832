//! The WebAssembly modules of the site and of the npm package.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use wasm_bindgen_cli_support::Bindgen;

use crate::shell::{self, Run};
use crate::{panics, reorder, toolchain};

const TARGET: &str = "wasm32-unknown-unknown";
const PROFILE: &str = "web";
const BUILD_DIR: &str = "wasm";

/// Runs a cargo subcommand for the browser. It always takes both crates, so that they share their dependencies.
pub fn cargo(subcommand: &str) -> Result<Command> {
    let mut cargo = toolchain::cargo(subcommand, &[TARGET], BUILD_DIR)?;
    cargo.args(["--package", "tintype-web", "--package", "tintype-package", "--profile", PROFILE]);
    Ok(cargo)
}

/// Replaces the folder `out` with one that holds a new build of `library`, as `NAME.js` and `NAME_bg.wasm`.
pub fn bind(library: &str, out: &Path, name: &str, reports_panics: bool) -> Result<()> {
    cargo("build")?.run()?;
    if out.exists() {
        fs::remove_dir_all(out).with_context(|| format!("cannot clear {}", out.display()))?;
    }
    Bindgen::new()
        .input_path(shell::target(BUILD_DIR).join(TARGET).join(PROFILE).join(library).with_extension("wasm"))
        .out_name(name)
        .web(true)?
        .omit_default_module_path(false)
        .generate(out)?;
    let module = out.join(format!("{name}_bg.wasm"));
    let bound = fs::read(&module)?;
    let trimmed = if reports_panics { bound } else { panics::to_traps(&bound)? };
    Ok(fs::write(&module, reorder::by_likeness(&trimmed)?)?)
}
