//! Pipelines that import files.

use std::fs;

use tintype_runtime::link::Link;

use crate::Folder;

const MAIN: &str = "import \"lib/a.tin\"\ninput v: u8[N]\nf(x) = a.raise(v(x))\noutput f[N]\n";
const RUN: &str = "--backend reference --in v.npy --out";

fn folder() -> Folder {
    let folder = Folder::new(MAIN);
    fs::create_dir(folder.path("lib")).unwrap();
    folder.write("lib/a.tin", "import \"b.tin\"\ndef raise(v) = v + b.step\n");
    folder.write("lib/b.tin", "\u{feff}let step = 10\r\n");
    folder
}

#[test]
fn a_library_is_checked_and_is_neither_run_nor_replaced() {
    let folder = folder();
    assert_eq!(folder.succeeds("check lib/a.tin").stderr, "");
    folder.fails("run lib/a.tin", 1, &["no output"]);
    folder.fails("emit p.tin --size N=3 --target wgsl --out lib/b.tin", 2, &["imported by the pipeline"]);
}

#[test]
fn errors_name_their_own_file() {
    let folder = folder();
    folder.write("lib/b.tin", "let step = 1000");
    folder.fails("check p.tin", 1, &["--> lib/a.tin:2:20", "p.tin:3:8", "in this call of `raise`"]);
    folder.write("lib/b.tin", "import \"../p.tin\"");
    folder.fails("check p.tin", 1, &["a cycle of imports"]);
    fs::remove_file(folder.path("lib/b.tin")).unwrap();
    folder.fails("check p.tin", 1, &["can't read lib", "--> lib/a.tin:1:8"]);
}

#[test]
fn a_link_holds_its_files_and_reads_no_other() {
    let folder = folder();
    let url = folder.succeeds("share p.tin").stdout;
    folder.write("lib/b.tin", "let step = 20");
    folder.succeeds(&format!("run {url} {RUN} f.npy"));
    assert_eq!(folder.read_npy("f.npy").1, [11, 12, 13]);

    let bare = Link::new(MAIN).url("https://example.org/").unwrap();
    folder.fails(&format!("run {bare} {RUN} g.npy"), 1, &["`lib/a.tin` is not among this pipeline's files"]);
    folder.fails(&format!("share {bare}"), 1, &["is not among"]);
}
