//! `--backend cpu` and `--threads`.

use std::fs::{self, File};

use crate::child::ChildProcess;
use crate::info::{MESA, Machine};
use crate::{ADD, Finished, Folder, npy};

#[test]
fn auto_takes_it_ahead_of_a_software_driver() {
    let machine = Machine::with(&[MESA]);
    let mut command = machine.command("bench p.tin --size N=3 --json");
    let finished = Finished::of(command.env("CUDA_VISIBLE_DEVICES", "-1")).expect(0, &[]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&finished.stdout).unwrap()["backend"], "cpu");
    assert!(!finished.stderr.contains("falls back"), "{}", finished.stderr);
}

#[test]
fn threads_are_a_positive_number() {
    let folder = Folder::new(ADD);
    for threads in ["0", "1.5", "all", "5000"] {
        folder.fails(&format!("run p.tin --in v.npy --threads {threads}"), 2, &["from 1 to 1024"]);
    }
    folder.fails("run p.tin --in v.npy --backend cpu --device 0", 1, &["no cpu adapter"]);
}

#[test]
fn a_browsers_limits_still_hold_a_written_schedule() {
    let folder = Folder::new("f(x) = x\noutput f[1024]\nschedule { f.gpu_tile(x, xo, xi, 512) }");
    folder.succeeds("run p.tin --backend cpu");
    folder.fails("run p.tin --backend cpu --limits webgpu", 1, &["256"]);
}

#[test]
fn the_reference_judges_a_schedule_that_only_a_cpu_takes() {
    let folder =
        Folder::new("f(x) = x\ng() = f(4095)\noutput f[4096]\noutput g[]\nschedule { f.gpu_tile(x, xo, xi, 2048) }");
    folder.fails("run p.tin --backend reference", 1, &["2048"]);
    for options in ["--limits cpu", "--limits cpu --backend reference"] {
        assert_eq!(folder.succeeds(&format!("run p.tin {options}")).stdout, "g = 4095\n");
    }
    folder.fails("run p.tin --limits cpu --backend vulkan", 2, &["--backend cpu"]);
}

#[test]
fn a_blur_holds_its_input_and_its_output_and_little_else() {
    const BYTES: usize = 4099 * 1024 * 4;
    let folder = Folder::new(
        "input v: u32[W, H]
         rows(x, y) = v(x, y) ^ v(x + 1, y) ^ v(x + 2, y)
         f(x, y) = rows(x, y) ^ rows(x, y + 1) ^ rows(x, y + 2)
         output f[W - 2, H - 2]",
    );
    let peak = |height: usize| {
        folder.write("v.npy", npy("<u4", &format!("({height}, 4099)"), &vec![1; height * 4099 * 4]));
        let out = format!("{height}.npy");
        folder.make_pipe(&out);
        let running = ChildProcess::start(folder.command(&format!("run p.tin --in v.npy --out {out} --backend cpu")));
        // The output is too long for the pipe, so the command waits here, after its run.
        let mut pipe = File::open(folder.path(&out)).unwrap();
        std::io::Read::read_exact(&mut pipe, &mut [0]).unwrap();
        let status = fs::read_to_string(format!("/proc/{}/status", running.id())).unwrap();
        1024 * status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    let (small, large) = (peak(16), peak(1024));
    assert!(large < small + BYTES * 5 / 2, "from {small} bytes to {large}");
}

#[test]
fn an_intermediate_that_cannot_be_allocated_is_an_error() {
    let folder = Folder::new(
        "wide(x, y) = x ^ y
         f(x) = wide(x * 20000, 0) + wide(0, x * 20000)
         output f[2]
         schedule { wide.compute_root() }",
    );
    Finished::of(&mut folder.shell("ulimit -v 1200000; exec \"$0\" run p.tin --backend cpu"))
        .expect(1, &["not enough memory for `wide`"]);
}
