//! `run` on many files.

use std::fs;

use crate::{ADD, Finished, Folder, NEGATIVE, npy};

#[test]
fn each_file_gets_its_own_output() {
    let folder = Folder::new(NEGATIVE);
    (0..12).for_each(|index| folder.write_image(&format!("in/{index}.png"), 8 + index % 2, index as u8));
    folder.write_image("in/空 a=b,c.v2.JPG", 16, 0);
    folder.write_image("loose.png", 3, 55);
    folder.write("in/notes.txt", "not data");
    folder.write("in/._0.png", "nor this");
    folder.succeeds("run p.tin in loose.png --out-dir out/deep").expect(0, &["14 of 14 files done"]);
    for index in 0..12 {
        assert_eq!(folder.read_image(&format!("out/deep/{index}.png")), (8 + index % 2, 255 - index as u8));
    }
    assert_eq!(folder.read_image("out/deep/空 a=b,c.v2.png"), (16, 255));
    assert_eq!(folder.read_image("out/deep/loose.png"), (3, 200));
}

#[test]
fn a_bad_file_does_not_stop_the_rest() {
    let folder = Folder::new(&NEGATIVE.replace("255 - img(x, y)", "require(W > 1, 255 - img(x, y), \"too thin\")"));
    [("a.png", 8), ("thin.png", 1), ("z.png", 8)].iter().for_each(|&(name, width)| folder.write_image(name, width, 5));
    folder.write("cut.png", &folder.read("a.png")[..45]);
    folder.write_image("out/cut.png", 2, 77);
    let finished = Finished::of(&mut folder.command("run p.tin a.png cut.png absent.png thin.png z.png --out-dir out"));
    let summary = "3 failed: absent.png, cut.png, thin.png";
    finished.expect(1, &["can't read cut.png", "can't read absent.png", "thin.png: ", "too thin", "2 of 5", summary]);
    assert_eq!(
        ["a", "cut", "z"].map(|name| folder.read_image(&format!("out/{name}.png"))),
        [(8, 250), (2, 77), (8, 250)]
    );
    assert_eq!(fs::read_dir(folder.0.path().join("out")).unwrap().count(), 3);
}

#[test]
fn other_inputs_stay_fixed_and_outputs_are_named() {
    let source = "input k: u8[N]; input img: u8[W, H]
                  f(x, y) = img(x, y) + k(2); row(x) = img(x, 0); output f[W, H]; output row[2]";
    let folder = Folder::new(source);
    folder.write_image("a.png", 8, 10);
    folder.fails("run p.tin a.png --out-dir out", 2, &["which input", "`k`, `img`"]);
    folder.succeeds("run p.tin a.png --in k=v.npy --out-dir out --backend reference");
    assert_eq!((folder.read_image("out/a.f.png"), folder.read_npy("out/a.row.npy").1), ((8, 13), vec![10, 10]));
}

#[test]
fn a_link_runs_a_batch_with_its_params() {
    let folder = Folder::new(ADD);
    folder.write("w.npy", npy("|u1", "(1,)", &[7]));
    let url = folder.succeeds("share p.tin --param gain=2").stdout;
    folder.succeeds(&format!("run {url} v.npy w.npy --out-dir out --backend reference"));
    assert_eq!((folder.read_npy("out/v.npy").1, folder.read_npy("out/w.npy").1), (vec![3, 4, 5], vec![9]));
}

#[test]
fn a_batch_that_would_lose_files_is_refused() {
    let folder = Folder::new(NEGATIVE);
    ["a.png", "A.jpg"].iter().for_each(|name| folder.write_image(name, 8, 0));
    folder.fails("run p.tin a.png A.jpg --out-dir out", 2, &["a.png and A.jpg would both be saved"]);
    folder.fails("run p.tin a.png --out-dir .", 2, &["would replace"]);
    folder.fails("run p.tin a.png", 2, &["--out-dir"]);
    folder.fails("run p.tin a.png --out-dir out --out b.png", 2, &["--out"]);
    folder.succeeds("run p.tin a.png --out-dir . --format npy --backend reference");
    assert_eq!(folder.read_npy("a.npy").1, [255; 64]);
}

#[test]
fn replaced_files_are_counted() {
    let folder = Folder::new(NEGATIVE);
    ["in/a.png", "in/b.png", "in/c.png", "out/a.png", "out/c.png"]
        .iter()
        .for_each(|name| folder.write_image(name, 8, 5));
    folder
        .succeeds("run p.tin in --out-dir out --backend reference")
        .expect(0, &["3 of 3", "2 existing files replaced"]);
    assert_eq!(folder.read_image("out/c.png"), (8, 250));
    assert!(!folder.succeeds("run p.tin in --out-dir new --backend reference").stderr.contains("replaced"));
}

#[test]
#[cfg(unix)]
fn what_a_folder_holds_besides_data_is_named() {
    let folder = Folder::new(NEGATIVE);
    ["in/a.png", "in/.b.png", "in/more/c.png"].iter().for_each(|name| folder.write_image(name, 8, 5));
    ["in/raw.dng", "in/.DS_Store"].iter().for_each(|name| folder.write(name, ""));
    folder.make_pipe("in/pipe.png");
    let phrases = ["in/more (", "in/raw.dng (not a format", "in/pipe.png (not a regular", "in/.b.png (hidden)"];
    folder
        .succeeds("run p.tin in --out-dir out --backend reference")
        .expect(0, &phrases)
        .expect(0, &["1 of 1", "4 skipped"]);
}

#[test]
fn a_fault_that_every_file_would_meet_is_reported_once() {
    for (pipeline, format, phrase) in [
        ("f(x) = img(x, 0)\noutput f[W]", "png", "shape of an image"),
        ("f(x, y, c) = img(x, y)\noutput f[W, H, 4]", "jpg", "alpha"),
        ("f(x, y) = img(x, y)\noutput f[W, H]\nschedule { f.unroll(q, 2) }", "png", "`q`"),
    ] {
        let folder = Folder::new(&format!("input img: u8[W, H]\n{pipeline}"));
        (0..3).for_each(|index| folder.write_image(&format!("in/{index}.png"), 8, 5));
        let finished = folder.fails(&format!("run p.tin in --out-dir out --format {format}"), 1, &[phrase]);
        assert_eq!(finished.stderr.matches("error:").count(), 1, "{}", finished.stderr);
    }
}
