//! Building the npm package.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use lzma_rust2::{LzmaOptions, LzmaWriter};
use ppmd_rust::Ppmd7Encoder;
use wasm_encoder::{CustomSection, Section};

use crate::shell::{self, Run, command, root};
use crate::{setup, streams, wasm};

/// What the package ships besides `web/package/js/`.
const OTHER_FILES: [(&str, &str); 6] = [
    ("core/codegen/src/js/device.js", "device.js"),
    ("core/codegen/src/js/executor.js", "executor.js"),
    ("core/codegen/src/js/transfer.js", "transfer.js"),
    ("docs/javascript.md", "README.md"),
    ("LICENSE-MIT", "LICENSE-MIT"),
    ("LICENSE-APACHE", "LICENSE-APACHE"),
];

/// They stand in for generated files, so that `tsc` needs no build.
const BINDINGS_TYPES: [&str; 2] = ["compiler.d.ts", "unpack.d.ts"];

/// Returns the tarball's path.
pub fn build() -> Result<PathBuf> {
    setup::npm()?;
    let folder = shell::target("npm/tintype");
    wasm::bind(wasm::Module::Package, &folder)?;
    compress_compiler(&folder)?;
    for entry in fs::read_dir(root().join("web/package/js"))? {
        let entry = entry?;
        if !BINDINGS_TYPES.iter().any(|name| entry.file_name() == *name) {
            fs::copy(entry.path(), folder.join(entry.file_name()))?;
        }
    }
    for (from, to) in OTHER_FILES {
        fs::copy(root().join(from), folder.join(to))?;
    }
    let name = command("npm", "pack --silent --pack-destination ..").current_dir(&folder).read()?;
    let tarball = folder.with_file_name(name);
    eprintln!("Built the package as {}", tarball.display());
    Ok(tarball)
}

/// Makes the compiler's file a module that decompresses the compiler. `web/unpack` has the reason.
fn compress_compiler(folder: &Path) -> Result<()> {
    let (path, unpacker) = (folder.join("compiler_bg.wasm"), shell::target("npm/unpack"));
    let packed = compress(&without_comments(fs::read(&path)?)?)?;
    wasm::bind(wasm::Module::Unpacker, &unpacker)?;
    fs::copy(unpacker.join("unpack.js"), folder.join("unpack.js"))?;
    let mut module = fs::read(unpacker.join("unpack_bg.wasm"))?;
    CustomSection { name: "compiler".into(), data: packed.into() }.append_to(&mut module);
    Ok(fs::write(path, module)?)
}

/// In the format that `web/unpack` describes.
fn compress(wasm: &[u8]) -> Result<Vec<u8>> {
    // A higher order gains little, and is slower to decode.
    const PPMD_ORDER: u32 = 10;
    const PPMD_BYTES: u32 = 32 << 20;
    let (opcodes, rest) = streams::split(wasm)?;
    let mut ppmd = Ppmd7Encoder::new(Vec::new(), PPMD_ORDER, PPMD_BYTES)?;
    ppmd.write_all(&opcodes)?;
    let opcodes = ppmd.finish(true)?;

    let mut packed = [PPMD_ORDER, PPMD_BYTES, opcodes.len().try_into()?].map(u32::to_le_bytes).concat();
    packed.extend(opcodes);
    // WebAssembly's instructions aren't aligned, so the position says nothing of a byte.
    let options =
        LzmaOptions { dict_size: rest.len() as u32, lc: 3, pb: 0, nice_len: 273, ..LzmaOptions::with_preset(9) };
    let mut lzma = LzmaWriter::new_use_header(packed, &options, Some(rest.len() as u64))?;
    lzma.write_all(&rest)?;
    Ok(lzma.finish()?)
}

/// Blanks the standard modules' lines of comment, which only an editor shows. Every offset in them stays as it is.
fn without_comments(mut wasm: Vec<u8>) -> Result<Vec<u8>> {
    for entry in fs::read_dir(root().join("core/syntax/std"))? {
        let text = fs::read(entry?.path())?;
        let Some(start) = wasm.windows(text.len()).rposition(|bytes| bytes == text) else { continue };
        let lines = wasm[start..][..text.len()].split_mut(|&byte| byte == b'\n');
        lines.filter(|line| line.trim_ascii_start().starts_with(b"#")).for_each(|line| line.fill(b' '));
    }
    Ok(wasm)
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
