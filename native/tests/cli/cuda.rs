//! Opening CUDA, with stand-ins for NVIDIA's libraries whose every kernel ruins the context.

use std::fs;
use std::process::Command;

use crate::Finished;
use crate::info::Machine;

const RUN: &str = "run p.tin --in v.npy --out f.npy --backend cuda";
/// A version, the oldest architecture, and a build.
const NVRTC_13: &str = "13000 75 1";
const NVRTC_12: &str = "12090 61 2";
const NVRTC_11: &str = "11080 61 3";

struct Cuda(Machine);

impl Cuda {
    fn new() -> Self {
        let machine = Machine::with(&[]);
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/fake_cuda.rs");
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=cdylib", source, "--out-dir"]).arg(machine.folder.0.path());
        Finished::of(&mut rustc).expect(0, &[]);
        Self(machine)
    }

    /// `driver` is a version and an architecture. An NVRTC with no settings can't be loaded.
    fn run(&self, driver: &str, [nvrtc_13, nvrtc_12, unversioned]: [&str; 3], arguments: &str) -> Finished {
        let folder = &self.0.folder;
        let libraries = [
            ("libcuda.so", driver),
            ("libnvrtc.so.13", nvrtc_13),
            ("libnvrtc.so.12", nvrtc_12),
            ("libnvrtc.so", unversioned),
        ];
        for (name, settings) in libraries {
            folder.write(name, if settings.is_empty() { vec![] } else { folder.read("libfake_cuda.so") });
            folder.write(&format!("{name}.txt"), settings);
        }
        let cache = folder.path("cache");
        fs::create_dir_all(&cache).unwrap();
        Finished::of(self.0.command(arguments).env("LD_LIBRARY_PATH", folder.0.path()).env("TINTYPE_CACHE", cache))
    }
}

#[test]
fn an_nvrtc_is_chosen_that_serves_the_gpu_and_the_driver() {
    let cuda = Cuda::new();
    let all = [NVRTC_13, NVRTC_12, NVRTC_11];
    cuda.run("13000 90", all, RUN).expect(1, &["compiled by build 1"]);
    cuda.run("13000 61", all, RUN).expect(1, &["compiled by build 2"]);
    cuda.run("12080 90", all, RUN).expect(1, &["compiled by build 2"]);

    let refusals = [
        ("13000 61", [NVRTC_13, "", ""], "libnvrtc.so.13 is version 13.0, which doesn't compile for sm_61"),
        ("12080 90", [NVRTC_13, "", ""], "libnvrtc.so.13 is version 13.0, and NVIDIA's driver is for CUDA 12"),
        ("12080 90", ["", "", NVRTC_11], "libnvrtc.so is version 11.8, and 12.1 is needed"),
        ("12080 90", ["", "", ""], "NVRTC (libnvrtc.so.12) was not found"),
    ];
    for (driver, nvrtcs, cause) in refusals {
        cuda.run(driver, nvrtcs, RUN)
            .expect(1, &["the cuda back end is not available", cause, "nvidia-cuda-nvrtc-cu12"]);
    }
    // Since the device doesn't open, the automatic choice goes on to another.
    cuda.run("13000 61", [NVRTC_13, "", ""], "run p.tin --in v.npy --out f.npy").expect(0, &["falls back to the CPU"]);
}

#[test]
fn the_disk_cache_tells_builds_of_nvrtc_apart() {
    let cuda = Cuda::new();
    let compiles = |nvrtc| cuda.run("13000 90", [nvrtc, "", ""], RUN).stderr.contains("compiled by");
    assert_eq!([NVRTC_13, NVRTC_13, "13000 75 9"].map(compiles), [true, false, true]);
}

#[test]
fn a_ruined_context_is_never_opened_again() {
    let cuda = Cuda::new();
    let cause = "a bad access (CUDA_ERROR_ILLEGAL_ADDRESS); the process must restart to use CUDA again";
    cuda.run("13000 90", [NVRTC_13, "", ""], RUN).expect(1, &["the device was lost", cause]);
    // It measures, and then asks for a device in each way.
    let report = cuda.run("13000 90", [NVRTC_13, "", ""], "info --measure --raw").stdout;
    assert!(report.contains(&format!("an earlier run failed with {cause}")), "{report}");
}
