//! Building the npm package.

use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flate2::read::GzDecoder;

use crate::shell::{self, Run, command, root};
use crate::{setup, wasm};

/// What the package ships besides `web/package/js/`.
const OTHER_FILES: [(&str, &str); 6] = [
    ("core/codegen/src/js/device.js", "device.js"),
    ("core/codegen/src/js/executor.js", "executor.js"),
    ("core/codegen/src/js/transfer.js", "transfer.js"),
    ("docs/javascript.md", "README.md"),
    ("LICENSE-MIT", "LICENSE-MIT"),
    ("LICENSE-APACHE", "LICENSE-APACHE"),
];

/// Returns the tarball's path.
pub fn build() -> Result<PathBuf> {
    setup::npm()?;
    let folder = shell::target("npm/tintype");
    wasm::bind(wasm::Module::Package, &folder)?;
    for entry in fs::read_dir(root().join("web/package/js"))? {
        let entry = entry?;
        if entry.file_name() != "compiler.d.ts" {
            fs::copy(entry.path(), folder.join(entry.file_name()))?;
        }
    }
    for (from, to) in OTHER_FILES {
        fs::copy(root().join(from), folder.join(to))?;
    }
    let name = command("npm", "pack --silent --pack-destination ..").current_dir(&folder).read()?;
    let tarball = folder.with_file_name(name);
    recompress(&tarball)?;
    eprintln!("Built the package as {}", tarball.display());
    Ok(tarball)
}

/// Zopfli's gzip is a twentieth smaller than npm's, and a registry serves the tarball as it is published.
fn recompress(tarball: &Path) -> Result<()> {
    // Each iteration takes seconds, and gains less than the last. 0 splits means as many as help.
    let iteration_count = NonZeroU64::new(6).expect("it is not 0");
    let options = zopfli::Options { iteration_count, maximum_block_splits: 0, ..Default::default() };
    let mut smaller = Vec::new();
    zopfli::compress(options, zopfli::Format::Gzip, GzDecoder::new(fs::File::open(tarball)?), &mut smaller)?;
    Ok(fs::write(tarball, smaller)?)
}

/// Makes `project` a new project that has installed the tarball, as a user's would.
pub fn install(tarball: &Path, project: &Path) -> Result<()> {
    if project.exists() {
        fs::remove_dir_all(project)?;
    }
    fs::create_dir_all(project)?;
    fs::write(project.join("package.json"), r#"{ "private": true, "type": "module" }"#)?;
    command("npm", "install --offline --no-audit --no-fund").arg(tarball).current_dir(project).run()
}
