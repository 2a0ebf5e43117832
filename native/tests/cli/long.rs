//! Long work: its estimate and progress, and what may happen meanwhile. Each test waits for an event, and none for a time.

use std::fs::File;
use std::io::Write;

use crate::running::Running;
use crate::{ADD, Folder};

#[test]
fn an_edit_during_the_tuning_is_kept_and_the_schedule_is_printed() {
    for out in ["p.tin", "other.tin"] {
        let folder = Folder::new(ADD);
        folder.make_pipe("slow.npy");
        let tune = Running::start(folder.command(&format!("tune p.tin --in slow.npy --budget 0 --out {out}")));
        // This returns once the pipeline has been read.
        let mut pipe = File::options().write(true).open(folder.path("slow.npy")).unwrap();
        folder.write(out, "# an edit");
        pipe.write_all(&folder.read("v.npy")).unwrap();
        drop(pipe);
        let done = tune.finish().expect(1, &[&format!("can't write {out}: it has changed")]);
        assert!(done.stdout.starts_with("schedule {"), "{}", done.stdout);
        assert_eq!(folder.read(out), b"# an edit");
    }
}

#[test]
fn many_frames_get_an_estimate_and_then_progress() {
    let folder = Folder::new(ADD);
    let mut run = Running::start(folder.command("run p.tin --in v.npy --frames 4000000000"));
    assert!(run.line_with("this will take about").contains("of 4000000000)"));
    assert!(run.line_with("% done, about").contains("(frame "));
}
