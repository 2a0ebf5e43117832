//! `run --watch`.

use crate::child::ChildProcess;
use crate::{ADD, Folder, npy};

#[test]
fn it_runs_again_on_each_change_and_outlives_errors() {
    let folder = Folder::new(ADD);
    let mut child = ChildProcess::start(folder.command("run p.tin --in v.npy --out f.npy --backend reference --watch"));
    let mut expect = |outcome: &str, values: &[u8]| {
        assert!(child.line_with("watching").starts_with(outcome));
        assert_eq!(folder.read_npy("f.npy").1, values);
    };
    expect("done", &[2, 3, 4]);
    folder.write("p.tin", "f(x) = (");
    expect("failed", &[2, 3, 4]);
    folder.write("p.tin", ADD.replace("+ gain", "* 10"));
    expect("done", &[10, 20, 30]);
    folder.write("v.npy", npy("|u1", "(1,)", &[7]));
    expect("done", &[70]);
    child.signal("INT");
    child.finish().expect(130, &["v.npy has changed"]);
}

#[test]
fn it_never_feeds_on_its_own_output() {
    let folder = Folder::new(ADD);
    let mut child = ChildProcess::start(folder.command("run p.tin --in v.npy --out v.npy --backend reference --watch"));
    child.line_with("would replace v.npy");
    ChildProcess::start(folder.command("run p.tin . --out-dir . --sweep gain=1 --watch"))
        .line_with("next run's inputs");
    assert_eq!(folder.read_npy("v.npy").1, [1, 2, 3]);
}

#[test]
fn an_edit_stops_a_run_that_would_take_years() {
    let endless = "f(x) = u32(x)\nf(x) = (f(x) * 31) ^ u32(i + j) for i in 0..1000000000, j in 0..1000000\noutput f[3]";
    let folder = Folder::new(endless);
    let mut child = ChildProcess::start(folder.command("run p.tin --out f.npy --backend cpu --watch"));
    child.line_with("note: ");
    folder.write("p.tin", "f(x) = u8(x)\noutput f[3]");
    child.line_with("stopped for a newer edit");
    assert!(child.line_with("watching").starts_with("done"));
    assert_eq!(folder.read_npy("f.npy").1, [0, 1, 2]);
}
