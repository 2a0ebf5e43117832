//! Batches with `-r`, `--only` and `--skip-existing`.

use crate::{Folder, NEGATIVE};

#[test]
fn a_tree_is_mirrored_without_its_own_outputs() {
    let folder = Folder::new(NEGATIVE);
    for (name, grey) in [("in/a.png", 1), ("in/x/a.png", 2), ("in/x/y/a.tif", 3), ("in/.cache/a.png", 4)] {
        folder.write_image(name, 4, grey);
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", folder.path("in/x/loop")).unwrap();
    for _ in 0..2 {
        folder.runs("-r in --out-dir in/out").expect(0, &["3 of 3"]);
        assert_eq!(
            ["a", "x/a", "x/y/a"].map(|name| folder.read_image(&format!("in/out/{name}.png")).1),
            [254, 253, 252]
        );
    }
    folder.fails("run p.tin -r in --out-dir in", 2, &["would replace"]);
}

#[test]
fn a_second_tree_is_paired_by_its_paths() {
    let folder = Folder::new("input a: u8[W, H]; input b: u8[W, H]\nf() = a(0, 0) + b(0, 0)\noutput f[]");
    for (name, grey) in [("a/1.png", 1), ("a/x/1.png", 2), ("b/1.png", 10), ("b/x/1.png", 20)] {
        folder.write_image(name, 4, grey);
    }
    let printed = folder.runs("-r a --in b=b").stdout.replace('\\', "/");
    assert_eq!(printed, "a/1.png: f = 11\na/x/1.png: f = 22\n");
}

#[test]
fn outputs_are_chosen_and_those_that_exist_are_skipped() {
    let folder = Folder::new(&format!("{NEGATIVE}n() = W\noutput img[W, H]\noutput n[]"));
    ["in/a.png", "in/b.png"].iter().for_each(|name| folder.write_image(name, 4, 5));
    folder.write_image("out/a.f.png", 2, 77);
    let run = "in --out-dir out --only f --skip-existing";
    folder.runs(run).expect(0, &["1 of 1", "1 skipped whose outputs exist"]);
    assert_eq!(["out/a.f.png", "out/b.f.png"].map(|name| folder.read_image(name)), [(2, 77), (4, 250)]);
    assert_eq!(folder.path("out").read_dir().unwrap().count(), 2);

    // A table has every file, even those whose pictures are there.
    folder.runs(&format!("{run} --out n=n.csv"));
    assert_eq!((folder.read_text("n.csv").lines().count(), folder.read_image("out/a.f.png")), (3, (2, 77)));
    folder.write("n.csv", "mine");
    folder.runs(&format!("{run} --out n=n.csv")).expect(0, &["n.csv exists", "0 of 0"]);
    folder.runs("--in in/a.png --out n=n.csv --skip-existing");
    assert_eq!(folder.read_text("n.csv"), "mine");
    folder.fails("run p.tin in --out-dir new --only g", 2, &["no output called `g`"]);
}
