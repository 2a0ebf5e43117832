//! No command replaces what it reads, however the path is spelled.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::{ADD, Finished, Folder, NEGATIVE};

const TWO_OUTPUTS: &str = "a(x) = u8(1)\nb(x) = u8(2)\noutput a[1]\noutput b[1]";

impl Folder {
    fn link(&self, name: &str, target: &str) {
        symlink(target, self.path(name)).unwrap();
    }

    /// Other paths to the file `name`, which have its extension.
    fn aliases(&self, name: &str) -> [String; 5] {
        let [soft, hard] = ["soft", "hard"].map(|kind| format!("{kind}-{name}"));
        self.link(&soft, name);
        fs::hard_link(self.path(name), self.path(&hard)).unwrap();
        fs::create_dir_all(self.path("deep/er")).unwrap();
        self.link(&format!("down-{name}"), "deep/er");
        [soft, hard, format!("deep/../{name}"), format!("absent/../{name}"), format!("down-{name}/../../{name}")]
    }
}

#[test]
fn no_report_replaces_the_pipeline_or_an_input() {
    let folder = Folder::new(NEGATIVE);
    folder.write_image("q.png", 8, 5);
    let (pipelines, photographs) = (folder.aliases("p.tin"), folder.aliases("q.png"));
    for command in ["emit p.tin --in q.png --out", "bench p.tin --in q.png --trace"] {
        for path in pipelines.iter().map(String::as_str).chain(["p.tin", "./p.tin"]) {
            folder.fails(&format!("{command} {path}"), 2, &[path, "which is the pipeline"]);
        }
    }
    for command in ["emit p.tin --in q.png --out", "bench p.tin --in q.png --trace", "tune p.tin --in q.png --out"] {
        for path in photographs.iter().map(String::as_str).chain(["q.png"]) {
            folder.fails(&format!("{command} {path}"), 2, &[path, "which is the input `img`"]);
        }
    }
    assert_eq!((folder.read("p.tin"), folder.read_image("q.png")), (NEGATIVE.into(), (8, 5)));
}

#[test]
fn run_replaces_an_input_only_under_its_own_name() {
    let folder = Folder::new(NEGATIVE);
    folder.write_image("q.png", 8, 5);
    for path in folder.aliases("q.png") {
        folder.fails(&format!("run p.tin --in q.png --out {path}"), 2, &["which is the input `img` (q.png)"]);
    }
    folder.link("p.png", "p.tin");
    folder.fails("run p.tin --in q.png --out p.png", 2, &["which is the pipeline"]);
    folder.succeeds("run p.tin --in q.png --out ./q.png --backend reference");
    assert_eq!((folder.read("p.tin"), folder.read_image("q.png")), (NEGATIVE.into(), (8, 250)));
}

#[test]
fn two_outputs_never_share_a_file() {
    let folder = Folder::new(TWO_OUTPUTS);
    folder.link("dangling.npy", "o.npy");
    folder.link("here", ".");
    for path in ["./o.npy", "O.npy", "dangling.npy", "here/o.npy", "absent/../o.npy"] {
        folder.fails(&format!("run p.tin --out a=o.npy --out b={path}"), 2, &["name the same file"]);
    }
    for path in folder.aliases("v.npy") {
        folder.fails(&format!("run p.tin --out a=v.npy --out b={path}"), 2, &["name the same file"]);
    }
    folder.succeeds("run p.tin --out a=dangling.npy --backend reference");
    assert_eq!((folder.read_npy("o.npy").1, folder.path("dangling.npy").is_symlink()), (vec![1], true));
    folder.link("loop.npy", "loop.npy");
    folder.fails("run p.tin --out a=loop.npy", 1, &["can't write loop.npy: its links form a loop"]);
}

#[test]
fn a_batch_replaces_nothing_in_a_folder_that_it_reads() {
    let folder = Folder::new(NEGATIVE);
    ["ph/cat.jpg", "ph/cat.png", "in/cat.png"].iter().for_each(|name| folder.write_image(name, 8, 5));
    ["picks", "linked", "twins"].iter().for_each(|name| fs::create_dir(folder.path(name)).unwrap());
    folder.link("alias", "in");
    folder.link("picks/cat.jpg", "../ph/cat.jpg");
    folder.link("linked/cat.png", "../ph/cat.png");
    fs::hard_link(folder.path("in/cat.png"), folder.path("twins/cat.png")).unwrap();
    for (data, out, phrase) in [
        ("ph/cat.jpg", "ph", "in a folder that the batch reads"),
        ("picks", "ph", "in a folder that the batch reads"),
        ("ph/cat.jpg", "linked", "in a folder that the batch reads"),
        ("in", "new/../in", "the batch's own files"),
        ("in", "alias", "the batch's own files"),
        ("in", "twins", "the batch's own files"),
        ("ph/cat.jpg new/cat.png", "new", "the batch's own files"),
    ] {
        folder.fails(&format!("run p.tin {data} --out-dir {out}"), 2, &[phrase]);
    }
    assert_eq!(["ph/cat.png", "in/cat.png"].map(|name| folder.read_image(name)), [(8, 5); 2]);
}

#[test]
fn a_batch_keeps_its_other_inputs() {
    let folder =
        Folder::new("input img: u8[W, H]\ninput mask: u8[W, H]\nf(x, y) = img(x, y) + mask(x, y)\noutput f[W, H]");
    ["in/cat.png", "out/cat.png"].iter().for_each(|name| folder.write_image(name, 8, 5));
    folder.fails("run p.tin in --in mask=out/cat.png --out-dir out", 2, &["which is the input `mask`"]);
    assert_eq!(folder.read_image("out/cat.png"), (8, 5));
}

#[test]
fn a_read_only_file_is_left_alone() {
    let folder = Folder::new(ADD);
    fs::create_dir(folder.path("out")).unwrap();
    for (name, command) in [
        ("f.npy", "run p.tin --in v.npy --out f.npy"),
        ("out/v.npy", "run p.tin v.npy --out-dir out"),
        ("f.wgsl", "emit p.tin --size N=3 --out f.wgsl"),
        ("f.json", "bench p.tin --size N=3 --trace f.json"),
        ("tuned.tin", "tune p.tin --size N=3 --out tuned.tin"),
        ("untidy.tin", "fmt untidy.tin"),
    ] {
        folder.write(name, "let  a=1");
        fs::set_permissions(folder.path(name), Permissions::from_mode(0o444)).unwrap();
        folder.fails(command, 1, &[&format!("can't write {name}: it is read-only")]);
        assert_eq!(folder.read(name), b"let  a=1");
    }
}

#[test]
fn a_file_that_is_open_for_appending_is_appended_to() {
    let folder = Folder::new(ADD);
    let code = folder.succeeds("emit p.tin --size N=3").stdout;
    folder.link("link.wgsl", "/dev/stdout");
    for ending in ["link.wgsl >> log", "/dev/stdout >> log", "- >> log", "/dev/stderr 2>> log", "/dev/fd/3 3>> log"] {
        folder.write("log", "earlier\n");
        Finished::of(&mut folder.shell(&format!("\"$0\" emit p.tin --size N=3 --out {ending}"))).expect(0, &[]);
        assert_eq!(String::from_utf8(folder.read("log")).unwrap(), format!("earlier\n{code}"), "{ending}");
    }
    assert_eq!(folder.listing(), ["link.wgsl", "log", "p.tin", "v.npy"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_standard_stream_is_the_file_that_it_is_redirected_to() {
    let folder = Folder::new("let  a=1\nf(x) = x\noutput f[3]");
    folder.write("log", "earlier\n");
    let before = folder.read("p.tin");
    for (arguments, phrase) in [
        ("emit p.tin --out log >> log", "where standard output goes"),
        ("emit p.tin --out /dev/stdout >> p.tin", "which is the pipeline"),
        ("emit /dev/stdin --out p.tin < p.tin", "which is the pipeline"),
        ("fmt /dev/stdin < p.tin", "which is the pipeline"),
    ] {
        Finished::of(&mut folder.shell(&format!("\"$0\" {arguments}"))).expect(2, &[phrase]);
    }
    assert_eq!((folder.read("log"), folder.read("p.tin")), (b"earlier\n".into(), before));
}
