//! `tintype diff`.

use crate::{Finished, Folder, npy};

#[track_caller]
fn assert_reports(folder: &Folder, arguments: &str, status: i32, phrases: &[&str]) {
    let report = Finished::of(&mut folder.command(&format!("diff {arguments}"))).expect(status, &[]).stdout;
    phrases.iter().for_each(|phrase| assert!(report.contains(phrase), "{phrase:?} is not in:\n{report}"));
}

#[test]
fn it_gives_the_largest_difference_and_psnr() {
    let folder = Folder::new("");
    folder.write("a.pgm", "P2 2 2 255 10 20 30 40");
    folder.write("b.pgm", "P2 2 2 255 10 21 26 40");
    // 10 log10(255² / (17 / 4))
    assert_reports(&folder, "a.pgm b.pgm --out d.png", 1, &["largest difference: 4 at [0, 1]", "41.85 dB", "2 of 4"]);
    assert_eq!(image::load_from_memory(&folder.read("d.png")).unwrap().as_bytes(), [0, 64, 255, 0]);
    assert_reports(&folder, "a.pgm b.pgm --tolerance 4", 0, &["equal within 4"]);
    assert_reports(&folder, "a.pgm b.pgm --tolerance 3.9", 1, &["1 of 4"]);
    assert_reports(&folder, "a.pgm a.pgm", 0, &["largest difference: 0\n", "inf dB"]);
    assert_reports(&folder, "a.pgm v.npy", 1, &["different sizes", "2 by 2", "[3]"]);
    folder.fails("diff d.png b.pgm --out d.png", 2, &["would replace"]);
    folder.fails("diff a.pgm absent.png", 1, &["can't read absent.png"]);
}

#[test]
fn formats_depths_and_channels_are_lined_up() {
    let folder = Folder::new("");
    folder.write("grey.pgm", "P2 2 1 255 51 255");
    folder.write("deep.ppm", "P3 2 1 65535 13107 13107 13107 65535 65535 65535");
    folder.write("floats.npy", npy("<f4", "(1, 2)", [0.2_f32, 1.0].map(f32::to_le_bytes).as_flattened()));
    folder.write("pixels.npy", npy("|u1", "(1, 2, 4)", &[51, 51, 51, 255, 255, 255, 255, 255]));
    folder.write("floats.csv", "0.2,1");
    for pair in ["grey.pgm deep.ppm", "deep.ppm floats.npy", "pixels.npy grey.pgm", "floats.csv floats.npy"] {
        assert_reports(&folder, pair, 0, &["equal"]);
    }
    folder.write("clear.npy", npy("|u1", "(1, 2, 4)", &[51, 51, 51, 255, 255, 255, 255, 0]));
    assert_reports(&folder, "grey.pgm clear.npy", 1, &["255 at [1, 0, 3]"]);
}

#[test]
fn nan_and_long_integers_are_compared_exactly() {
    let folder = Folder::new("");
    for (name, value) in [("nan.npy", f32::NAN), ("one.npy", 1.0)] {
        folder.write(name, npy("<f4", "(1,)", &value.to_le_bytes()));
    }
    assert_reports(&folder, "nan.npy nan.npy", 0, &[]);
    assert_reports(&folder, "nan.npy one.npy --tolerance 1e30", 1, &["largest difference: inf"]);
    for (name, value) in [("a.npy", u64::MAX), ("b.npy", u64::MAX - 1)] {
        folder.write(name, npy("<u8", "(1,)", &value.to_le_bytes()));
    }
    assert_reports(&folder, "a.npy b.npy", 1, &["largest difference: 1 "]);
}
