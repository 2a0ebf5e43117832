//! A full disk, a closed pipe and signals.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::child::ChildProcess;
use crate::{ADD, Finished, Folder, npy};

const RUN: &str = "run p.tin --backend reference";

#[test]
fn a_write_that_fails_halfway_leaves_the_old_file() {
    let folder = Folder::new("f(x) = x\noutput f[100000]");
    folder.write("f.npy", "precious");
    let before = folder.listing();
    // A limit on the size of files stands in for a disk that fills up.
    let mut shell = folder.shell(&format!("ulimit -f 8; exec \"$0\" {RUN} --out f.npy"));
    Finished::of(&mut shell).expect(1, &["can't write f.npy: File too large"]);
    assert_eq!((folder.read("f.npy"), folder.listing()), (b"precious".into(), before));
}

#[test]
fn a_full_disk_is_named_and_stops_a_batch() {
    let folder = Folder::new(ADD);
    let full = File::options().write(true).open("/dev/full").unwrap();
    Finished::of(folder.command("emit p.tin --size N=3").stdout(full)).expect(1, &["standard output", "No space left"]);

    fs::create_dir(folder.0.path().join("out")).unwrap();
    let names: Vec<_> = (0..30).map(|index| format!("{index}.npy")).collect();
    for name in &names {
        folder.write(name, npy("|u1", "(1,)", &[1]));
        symlink("/dev/full", folder.0.path().join("out").join(name)).unwrap();
    }
    let phrases = ["can't write out/0.npy: No space left", "0 of 30", "the batch stopped"];
    folder.fails(&format!("{RUN} {} --out-dir out", names.join(" ")), 1, &phrases);
}

#[test]
fn a_closed_pipe_is_an_error_only_where_an_output_is_lost() {
    let folder = Folder::new("f(x) = x\noutput f[100000]");
    for arguments in ["share p.tin", "emit p.tin"] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = folder.command(arguments);
        Finished::of(command.stdout(closed.try_clone().unwrap()).stderr(closed)).expect(0, &[]);
    }
    folder.make_pipe("f.npy");
    let child = folder.command(&format!("{RUN} --out f.npy")).stderr(Stdio::piped()).spawn().unwrap();
    drop(File::open(folder.0.path().join("f.npy")).unwrap());
    Finished::from(child.wait_with_output().unwrap()).expect(1, &["can't write f.npy: Broken pipe"]);
}

/// Starts a batch, and returns once it is waiting for the rest of its second file, which is a pipe.
fn stalled_batch(folder: &Folder, launcher: &str) -> (ChildProcess, File) {
    folder.make_pipe("slow.npy");
    let batch =
        ChildProcess::start(folder.shell(&format!("exec {launcher} \"$0\" {RUN} v.npy slow.npy --out-dir out")));
    (batch, File::options().write(true).open(folder.path("slow.npy")).unwrap())
}

#[test]
fn a_signal_says_so_and_leaves_only_whole_files() {
    for (signal, status) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let folder = Folder::new(ADD);
        let (batch, _pipe) = stalled_batch(&folder, "env --default-signal");
        batch.signal(signal);
        batch.finish().expect(status, &["interrupted"]);
        for file in fs::read_dir(folder.path("out")).unwrap() {
            assert_eq!((file.unwrap().file_name(), folder.read_npy("out/v.npy").1), ("v.npy".into(), vec![2, 3, 4]));
        }
    }
}

#[test]
fn a_batch_under_nohup_outlives_its_terminal() {
    let folder = Folder::new(ADD);
    let (batch, mut pipe) = stalled_batch(&folder, "nohup");
    batch.signal("HUP");
    pipe.write_all(&folder.read("v.npy")).unwrap();
    drop(pipe);
    batch.finish().expect(0, &["2 of 2"]);
}
