//! Gathers the Rust blocks of each page of the manual into one block, for `src/manual.rs` to compile and run.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../docs");
    println!("cargo::rerun-if-changed=../README.md");
    let (out, mut names) = (env::var("OUT_DIR").expect("cargo sets it"), Vec::new());
    let pages = fs::read_dir("../docs")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    for page in pages.into_iter().chain(["../README.md".into()]).filter(|it| it.extension() == Some("md".as_ref())) {
        let text = fs::read_to_string(&page)?;
        let code: String = text.split("```").skip(1).step_by(2).filter_map(|it| it.strip_prefix("rust")).collect();
        if let Some(name) = page.file_stem().filter(|_| !code.is_empty()) {
            fs::write(Path::new(&out).join(name).with_extension("rs"), format!("{{{code}}}"))?;
            names.push(name.to_string_lossy().into_owned());
        }
    }
    names.sort();
    println!("cargo::rustc-env=PAGES_WITH_RUST={}", names.join(" "));
    Ok(())
}
