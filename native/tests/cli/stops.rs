//! A full disk, a closed pipe and Ctrl-C.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use crate::{ADD, Done, Folder, npy};

const RUN: &str = "run p.tin --backend reference";

fn make_pipe(folder: &Folder, name: &str) {
    assert!(Command::new("mkfifo").arg(folder.0.path().join(name)).status().unwrap().success());
}

#[test]
fn a_write_that_fails_halfway_leaves_the_old_file() {
    let folder = Folder::new("f(x) = x\noutput f[100000]");
    folder.write("f.npy", "precious");
    let before = folder.listing();
    // A limit on the size of files stands in for a disk that fills up.
    let script = format!("trap '' XFSZ; ulimit -f 8; exec \"$0\" {RUN} --out f.npy");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_tintype")]).current_dir(folder.0.path());
    Done::of(&mut shell).expect(1, &["can't write f.npy: File too large"]);
    assert_eq!((folder.read("f.npy"), folder.listing()), (b"precious".into(), before));
}

#[test]
fn a_full_disk_is_named_and_stops_a_batch() {
    let folder = Folder::new(ADD);
    let full = File::options().write(true).open("/dev/full").unwrap();
    Done::of(folder.command("emit p.tin --size N=3").stdout(full)).expect(1, &["standard output", "No space left"]);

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
        Done::of(command.stdout(closed.try_clone().unwrap()).stderr(closed)).expect(0, &[]);
    }
    make_pipe(&folder, "f.npy");
    let child = folder.command(&format!("{RUN} --out f.npy")).stderr(Stdio::piped()).spawn().unwrap();
    drop(File::open(folder.0.path().join("f.npy")).unwrap());
    Done::from(child.wait_with_output().unwrap()).expect(1, &["can't write f.npy: Broken pipe"]);
}

#[test]
fn ctrl_c_says_so_and_leaves_only_whole_files() {
    let folder = Folder::new(ADD);
    make_pipe(&folder, "slow.npy");
    let mut command = folder.command(&format!("{RUN} v.npy slow.npy --out-dir out"));
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    // This returns once the batch is reading the pipe, where it then waits.
    let mut pipe = File::options().write(true).open(folder.0.path().join("slow.npy")).unwrap();
    pipe.write_all(b"\x93NUMPY").unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    Done::from(child.wait_with_output().unwrap()).expect(130, &["interrupted"]);
    for file in fs::read_dir(folder.0.path().join("out")).unwrap() {
        assert_eq!((file.unwrap().file_name(), folder.read_npy("out/v.npy").1), ("v.npy".into(), vec![2, 3, 4]));
    }
}
