//! Sizes and batches against the host's memory.

use std::fs::{self, File};
use std::io::Write;

use crate::child::ChildProcess;
use crate::{ADD, Finished, Folder, NEGATIVE, npy};

/// A line of the kernel's status for the process, in KiB.
fn kibibytes(running: &ChildProcess, key: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", running.id())).unwrap();
    status.split(key).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn sizes_that_cannot_fit_are_refused() {
    let folder = Folder::new(NEGATIVE);
    folder.write("made.tin", "f(x, y) = u8(x)\noutput f[100000, 100000]");
    folder.write("fed.tin", "input v: u8[W, H] from f\nf(x, y) = v(x, y)\noutput f[W, H]");
    for arguments in [
        "bench p.tin --size W=100000,H=100000",
        "bench p.tin --size W=100000,H=100000 --backend reference",
        "tune p.tin --size W=100000,H=100000",
        "run fed.tin --size W=100000,H=100000",
        "run made.tin --memory 64",
    ] {
        Finished::of(&mut folder.shell(&format!("ulimit -v 4000000; exec \"$0\" {arguments}")))
            .expect(1, &["not enough memory"]);
    }
    folder.fails("bench p.tin --size W=2000000000,H=2000000000", 1, &["not enough memory"]);
}

#[test]
fn a_batch_needs_no_more_memory_than_its_largest_file() {
    const BYTES: usize = 32 << 20;
    let folder = Folder::new("input v: u32[N]\nf(x) = v(x)\noutput f[N]");
    fs::create_dir(folder.path("out")).unwrap();
    for index in 0..3 {
        let (name, length) = (format!("{index}.npy"), BYTES / 4 + 4096 * (index % 2));
        folder.write(&name, npy("<u4", &format!("({length},)"), &vec![0; length * 4]));
        std::os::unix::fs::symlink("/dev/null", folder.path("out").join(name)).unwrap();
    }
    // With one arena, threads take no address space for heaps of their own.
    let run = "MALLOC_ARENA_MAX=1 exec \"$0\" run p.tin";
    folder.make_pipe("f.npy");
    let alone = ChildProcess::start(folder.shell(&format!("{run} --in 0.npy --out f.npy")));
    let _pipe = File::open(folder.path("f.npy")).unwrap();
    let limit = kibibytes(&alone, "VmPeak:") + BYTES / 1024 * 3 / 4;
    drop(alone);
    Finished::of(&mut folder.shell(&format!("ulimit -v {limit}; {run} [0-2].npy --out-dir out")))
        .expect(0, &["3 of 3"]);
}

#[test]
fn new_sizes_take_no_more_memory() {
    let folder = Folder::new(ADD);
    let names: Vec<_> = (1..=80).map(|length| format!("{length}.npy")).collect();
    let data = |length| npy("|u1", &format!("({length},)"), &vec![0; length]);
    for (name, length) in names.iter().zip(1..) {
        if length % 40 == 0 { folder.make_pipe(name) } else { folder.write(name, data(length)) }
    }
    let batch =
        ChildProcess::start(folder.command(&format!("run p.tin {} --out-dir out --backend vulkan", names.join(" "))));
    let [early, late] = [40, 80].map(|length| {
        let mut pipe = File::options().write(true).open(folder.path(&names[length - 1])).unwrap();
        let resident = kibibytes(&batch, "VmRSS:");
        pipe.write_all(&data(length)).unwrap();
        resident
    });
    batch.finish().expect(0, &["80 of 80"]);
    assert!(late < early + 12_000, "from {early} KiB to {late}");
}
