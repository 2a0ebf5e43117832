//! Long work: its estimate and progress, and what may happen meanwhile. Each test waits for an event, and none for a time.

use std::fs::File;
use std::io::Write;

use crate::child::ChildProcess;
use crate::info::{MESA, Machine};
use crate::{ADD, Folder};

#[test]
fn an_edit_during_the_tuning_is_kept_and_the_schedule_is_printed() {
    for out in ["p.tin", "other.tin"] {
        let folder = Folder::new(ADD);
        folder.make_pipe("slow.npy");
        let tune = ChildProcess::start(folder.command(&format!("tune p.tin --in slow.npy --budget 0 --out {out}")));
        // This returns once the pipeline has been read.
        let mut pipe = File::options().write(true).open(folder.path("slow.npy")).unwrap();
        folder.write(out, "# an edit");
        pipe.write_all(&folder.read("v.npy")).unwrap();
        drop(pipe);
        let finished = tune.finish().expect(1, &[&format!("can't write {out}: it has changed")]);
        assert!(finished.stdout.starts_with("schedule {"), "{}", finished.stdout);
        assert_eq!(folder.read(out), b"# an edit");
    }
}

#[test]
fn many_frames_get_an_estimate_and_then_progress() {
    let folder = Folder::new(ADD);
    let mut run = ChildProcess::start(folder.command("run p.tin --in v.npy --frames 4000000000"));
    assert!(run.line_with("this will take about").contains("of 4000000000)"));
    assert!(run.line_with("% done, about").contains("(frame "));
}

#[test]
fn a_run_of_ages_says_so() {
    let machine = Machine::with(&[MESA]);
    let steps = "for i in 0..2000000000, j in 0..2000000000";
    machine.folder.write("p.tin", format!("f() = u32(1)\nf() = (f() * 31) ^ u32(i) ^ u32(j) {steps}\noutput f[]"));
    let start = |arguments| {
        let mut command = machine.command(arguments);
        command.env("CUDA_VISIBLE_DEVICES", "-1");
        ChildProcess::start(command)
    };
    let mut runs = ["run p.tin --backend reference", "bench p.tin --backend reference"].map(start);
    for run in &mut runs {
        assert!(run.line_with("this will take about").contains(" years ("));
        run.line_with("0% done, about");
    }
    drop(runs);
    start("tune p.tin --backend vulkan").finish().expect(1, &["this device gives up"]);
}

#[test]
fn ctrl_c_ends_the_tuning_with_the_best_so_far() {
    let folder = Folder::new("f(x, y) = sum(u32(x * i) ^ u32(y + j) for i in 0..9, j in 0..9)\noutput f[300, 300]");
    let mut tune = ChildProcess::start(folder.command("tune p.tin --budget 100000 --out tuned.tin"));
    tune.line_with("schedules tried");
    tune.signal("INT");
    tune.finish().expect(0, &[]);
    assert!(String::from_utf8(folder.read("tuned.tin")).unwrap().contains("schedule {"));
}
