//! The WebAssembly modules of the site and of the npm package.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use wasm_bindgen_cli_support::Bindgen;

use crate::panics::{self, Panics};
use crate::shell::{self, Run};
use crate::{reorder, snip, toolchain};

const TARGET: &str = "wasm32-unknown-unknown";

/// A cargo profile, which has a build directory of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    /// As small as can be, after minutes of link-time optimisation.
    Small,
    /// Incremental and mostly unoptimised, for working on the page.
    Quick,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Module {
    Site(Profile),
    Package,
    Unpacker,
}

impl Profile {
    fn name_and_build_dir(self) -> (&'static str, &'static str) {
        match self {
            Self::Small => ("web", "wasm"),
            Self::Quick => ("web-quick", "wasm-quick"),
        }
    }

    /// Runs a cargo subcommand for the browser.
    pub fn cargo(self, subcommand: &str) -> Result<Command> {
        let (name, build_dir) = self.name_and_build_dir();
        let mut cargo = toolchain::cargo(subcommand, &[TARGET], build_dir)?;
        cargo.args(["--profile", name, "--package", "tintype-web"]);
        if self == Self::Small {
            // Built together, the crates share their dependencies.
            cargo.args(["--package", "tintype-package", "--package", "tintype-unpack"]);
        }
        Ok(cargo)
    }
}

/// Replaces the folder `out` with one that holds a new build of the module, as `NAME.js` and `NAME_bg.wasm`.
pub fn bind(module: Module, out: &Path) -> Result<()> {
    let (library, name, profile) = match module {
        Module::Site(profile) => ("tintype_web", "tintype", profile),
        Module::Package => ("tintype_package", "compiler", Profile::Small),
        Module::Unpacker => ("tintype_unpack", "unpack", Profile::Small),
    };
    let is_site = matches!(module, Module::Site(_));
    profile.cargo("build")?.run()?;
    if out.exists() {
        fs::remove_dir_all(out).with_context(|| format!("cannot clear {}", out.display()))?;
    }
    let (profile_name, build_dir) = profile.name_and_build_dir();
    Bindgen::new()
        .input_path(shell::target(build_dir).join(TARGET).join(profile_name).join(library).with_extension("wasm"))
        .out_name(name)
        .web(true)?
        .omit_default_module_path(!is_site)
        .generate(out)?;
    if profile == Profile::Quick {
        return Ok(());
    }
    let path = out.join(format!("{name}_bg.wasm"));
    let bound = fs::read(&path)?;
    // Only the site has a panic hook.
    let trimmed = match is_site {
        true => panics::to_traps(&snip::unreachable(&bound)?, Panics::InDependencies)?,
        false => panics::to_traps(&bound, Panics::All)?,
    };
    Ok(fs::write(&path, reorder::by_likeness(&trimmed)?)?)
}
