//! `--sweep`.

use crate::{ADD, Folder};

#[test]
fn each_value_gets_a_file() {
    let folder = Folder::new(ADD);
    folder.succeeds("run p.tin --in v.npy --sweep gain=0,5 --out f.npy").expect(0, &["f.gain=5.npy"]);
    assert_eq!(["f.gain=0.npy", "f.gain=5.npy"].map(|name| folder.read_npy(name).1), [[1, 2, 3], [6, 7, 8]]);
    folder.runs("v.npy --sweep gain=2,3 --out-dir out");
    assert_eq!(folder.read_npy("out/v.gain=3.npy").1, [4, 5, 6]);
    folder.runs("v.npy --sweep gain=2,3 --out t.csv");
    assert_eq!(folder.read_text("t.gain=3.csv"), "file,x,f\nv.npy,0,4\nv.npy,1,5\nv.npy,2,6\n");
}

#[test]
fn several_sweeps_give_every_combination() {
    let folder = Folder::new("param n: i32 = 1\nparam k: f32 = 1.0\nf(x) = k\noutput f[n]");
    let expected =
        "n=1,k=0.5: f = [0.5]\nn=1,k=-1: f = [-1.0]\nn=2,k=0.5: f = [0.5, 0.5]\nn=2,k=-1: f = [-1.0, -1.0]\n";
    assert_eq!(folder.runs("--sweep n=1,2 --sweep k=0.5,-1").stdout, expected);
}

#[test]
fn a_wrong_sweep_saves_nothing() {
    let folder = Folder::new(ADD);
    folder.write("f.gain=2.npy", folder.read("v.npy"));
    for (arguments, status, phrase) in [
        ("--in v.npy --sweep gain=1,10", 1, "0..=9"),
        ("--in v.npy --sweep gian=1", 2, "no param called `gian`"),
        ("--in v.npy --sweep gain=1,1", 2, "twice"),
        ("--in v.npy --sweep gain=1 --param gain=2", 2, "twice"),
        ("--in v=f.gain=2.npy --sweep gain=1,2", 2, "would replace"),
    ] {
        folder.fails(&format!("run p.tin --out f.npy {arguments}"), status, &[phrase]);
    }
}
