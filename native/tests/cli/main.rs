//! The `tintype` binary as users run it. These need a device; a software one will do.

#[cfg(unix)]
mod access;
mod batch;
mod bench;
mod cache;
mod check_and_emit;
#[cfg(target_os = "linux")]
mod child;
#[cfg(target_os = "linux")]
mod cpu;
#[cfg(target_os = "linux")]
mod cuda;
mod diff;
#[cfg(target_os = "linux")]
mod driver_faults;
mod errors;
mod files;
mod fmt;
mod imports;
#[cfg(target_os = "linux")]
mod info;
mod intermediates;
#[cfg(target_os = "linux")]
mod interruptions;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod progress;
mod run;
mod serve;
mod share;
mod small_inputs;
mod stacks;
mod sweeps;
mod tables;
mod trees;
mod tune;
#[cfg(target_os = "linux")]
mod watch;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use image::{GrayImage, Luma};
use tempfile::TempDir;

/// Adds `gain` to each of its samples.
const ADD: &str = "input v: u8[N]\nparam gain: u8 = 1 in 0..=9\nf(x) = v(x) + gain\noutput f[N]\n";

const NEGATIVE: &str = "input img: u8[W, H]\nf(x, y) = 255 - img(x, y)\noutput f[W, H]\n";

/// With no real GPU, the default would be the CPU back end.
const GPU: &str = if cfg!(target_os = "macos") { "--backend metal" } else { "--backend vulkan" };

/// A working folder that starts with the pipeline in `p.tin` and the bytes 1, 2, 3 in `v.npy`.
struct Folder(TempDir);

/// A command that has exited.
struct Finished {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new(pipeline: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("p.tin", pipeline);
        folder.write("v.npy", npy("|u1", "(3,)", &[1, 2, 3]));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn write_image(&self, name: &str, width: u32, grey: u8) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        GrayImage::from_pixel(width, 8, Luma([grey])).save(self.path(name)).unwrap();
    }

    /// The width and the first sample.
    fn read_image(&self, name: &str) -> (u32, u8) {
        let image = image::load_from_memory(&self.read(name)).unwrap();
        (image.width(), image.as_bytes()[0])
    }

    #[cfg(unix)]
    fn make_pipe(&self, name: &str) {
        assert!(Command::new("mkfifo").arg(self.path(name)).status().unwrap().success());
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Runs `p.tin` on the reference.
    #[track_caller]
    fn runs(&self, arguments: &str) -> Finished {
        self.succeeds(&format!("run p.tin --backend reference {arguments}"))
    }

    /// The header of a .npy file with no spaces in it, and the data.
    fn read_npy(&self, name: &str) -> (String, Vec<u8>) {
        let bytes = self.read(name);
        let (header, data) = bytes[10..].split_at(u16::from_le_bytes([bytes[8], bytes[9]]).into());
        (String::from_utf8_lossy(header).replace(' ', ""), data.to_vec())
    }

    fn listing(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tintype"));
        command.env("TINTYPE_CACHE", "off").current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    /// A shell script, in which `"$0"` is the program.
    #[cfg(unix)]
    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_tintype")]);
        shell.env("TINTYPE_CACHE", "off").current_dir(self.0.path());
        shell
    }

    #[track_caller]
    fn succeeds(&self, arguments: &str) -> Finished {
        Finished::of(&mut self.command(arguments)).expect(0, &[])
    }

    /// Also checks that no file appeared.
    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, phrases: &[&str]) -> Finished {
        let before = self.listing();
        let finished = Finished::of(&mut self.command(arguments)).expect(status, phrases);
        assert_eq!(self.listing(), before, "{arguments}");
        finished
    }
}

impl From<Output> for Finished {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: status.code(), stdout, stderr }
    }
}

impl Finished {
    fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Checks the exit status, and that standard error has these phrases.
    #[track_caller]
    fn expect(self, status: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "{phrase:?} is not in:\n{}", self.stderr);
        }
        self
    }
}

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}
