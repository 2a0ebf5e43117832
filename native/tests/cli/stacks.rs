//! Several files as one input.

use crate::{Folder, NEGATIVE, npy};

const FIRSTS: &str = "input burst: u8[W, H, 3, N]\nf(n) = burst(0, 0, 0, n)\noutput f[N]";

fn burst(pipeline: &str) -> Folder {
    let folder = Folder::new(pipeline);
    for (name, grey) in [("f10.png", 10), ("f2.png", 2), ("F3.png", 3), ("f01.tif", 1)] {
        folder.write_image(&format!("in/{name}"), 4, grey);
    }
    folder
}

#[test]
fn a_folder_a_pattern_or_repeats_fill_the_last_dimension() {
    let folder = burst(FIRSTS);
    folder.write("in/exposures.csv", "1,2");
    assert_eq!(folder.runs("--in in").expect(0, &["exposures.csv"]).stdout, "f = [1, 2, 3, 10]\n");
    assert_eq!(folder.runs("--in burst=in/?*.png").stdout, "f = [2, 3, 10]\n");
    assert_eq!(folder.runs("--in in/f10.png --in burst=in/*.tif --in in/f10.png").stdout, "f = [10, 1, 10]\n");
    assert_eq!(folder.runs("--in in/*.tif").stdout, "f = [1]\n");
    folder.write_image("a[1].png", 4, 7);
    assert_eq!(folder.runs("--in a[1].png").stdout, "f = [7]\n");
    folder.succeeds("check p.tin --in in");
}

#[test]
fn grey_files_are_pages_or_channels_and_arrays_gain_a_dimension() {
    let folder = burst("input v: u8[W, H, N]\nf(x, y, n) = v(x, y, n)\noutput f[W, H, N]");
    folder.fails("run p.tin --in in --out f.png", 1, &["a stack of 4 pages"]);
    folder.write("p.tin", "input v: u8[W, H, 3]\nf(x, y, c) = v(x, y, c)\noutput f[W, H, 3]");
    folder.runs("--in in/*.png --out f.png");
    assert_eq!(image::load_from_memory(&folder.read("f.png")).unwrap().as_bytes()[..3], [2, 3, 10]);
    folder.write("red.ppm", "P3 1 1 255 9 0 0");
    folder.fails("run p.tin --in red.ppm --in red.ppm --in red.ppm", 1, &["u8[W, H, 3, FILES]"]);
    folder.write("p.tin", "input v: u8[K, N]\nf(k, n) = v(k, n)\noutput f[K, N]");
    folder.write("w.npy", npy("|u1", "(3,)", &[4, 5, 6]));
    assert_eq!(folder.runs("--in w.npy --in v.npy").stdout, "f = [[4, 5, 6], [1, 2, 3]]\n");
}

#[test]
fn files_that_do_not_make_a_stack_are_refused() {
    let folder = burst(FIRSTS);
    folder.write_image("wide.png", 5, 0);
    folder.fails("run p.tin --in in --in wide.png", 1, &["wide.png", "[5, 8, 3]", "f01.tif", "[4, 8, 3]"]);
    folder.fails("run p.tin --in in/*.jpg", 1, &["in/*.jpg", "none matches"]);
    folder.write("p.tin", NEGATIVE);
    folder.fails("run p.tin --in in", 2, &["4 files", "u8[W, H, FILES]", "--out-dir"]);
    folder.write("p.tin", FIRSTS.replace('N', "5"));
    folder.fails("run p.tin --in in", 2, &["4 files", "u8[W, H, 3, 5]"]);
}

#[test]
fn no_file_of_a_stack_is_replaced() {
    let folder = burst("input v: u8[W, H, N]\nf(x, y) = v(x, y, 0)\noutput f[W, H]");
    for inputs in ["in", "in/*.png", "in/f2.png --in in/f10.png"] {
        folder.fails(&format!("run p.tin --in {inputs} --out in/f10.png"), 2, &["one of the files of the input `v`"]);
    }
    assert_eq!(folder.read_image("in/f10.png"), (4, 10));
}

#[test]
fn in_a_batch_a_folder_is_paired_by_name_and_a_pattern_is_stacked() {
    let folder = Folder::new("input a: u8[W, H]; input b: u8[W, H]\nf(x, y) = a(x, y) + b(x, y)\noutput f[W, H]");
    for (name, grey) in
        [("a/1.png", 1), ("a/2.png", 2), ("a/3.png", 3), ("b/0.png", 0), ("b/1.tif", 10), ("b/2.png", 20)]
    {
        folder.write_image(name, 4, grey);
    }
    let run = "run p.tin a --in b=b --backend reference --out-dir";
    folder.fails(&format!("{run} b"), 2, &["would replace"]);
    crate::Finished::of(&mut folder.command(&format!("{run} out")))
        .expect(1, &["a/3.png: there is no b/3.*", "2 of 3"]);
    assert_eq!(["out/1.png", "out/2.png"].map(|name| folder.read_image(name).1), [11, 22]);
    folder.write("p.tin", "input a: u8[W, H]; input b: u8[W, H, N]\nf() = a(0, 0) + b(0, 0, N - 1)\noutput f[]");
    assert_eq!(folder.runs("a/1.png a/2.png --in b=b/*").stdout, "a/1.png: f = 21\na/2.png: f = 22\n");
}
