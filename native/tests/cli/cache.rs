//! The disk cache, from one process to the next. It needs Vulkan, and Linux's way to move the home folder.

#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;

use crate::{ADD, Finished, Folder, NEGATIVE, npy};

const RUN: &str = "run p.tin --in v.npy --out f.npy --backend vulkan";

/// Runs with a home inside the folder, and gives the names of what appeared there besides the output.
fn run_with(setting: Option<&str>) -> (Folder, Vec<String>) {
    let folder = Folder::new(ADD);
    let mut command = folder.command(RUN);
    command.env("HOME", folder.0.path().join("home")).env_remove("XDG_CACHE_HOME").env_remove("TINTYPE_CACHE");
    // Mesa has a cache of its own.
    command.env("MESA_SHADER_CACHE_DISABLE", "true").envs(setting.map(|value| ("TINTYPE_CACHE", value)));
    Finished::of(&mut command).expect(0, &[]);
    assert_eq!(folder.read_npy("f.npy").1, [2, 3, 4]);
    let others = folder.listing().into_iter().filter(|name| !name.contains('.')).collect();
    (folder, others)
}

fn files(folder: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_cache_is_in_the_users_folder_unless_it_is_moved_or_off() {
    let (folder, _) = run_with(None);
    assert_eq!(files(&folder.0.path().join("home/.cache/tintype/kernels")).len(), 1);
    for (setting, made) in [("elsewhere", vec!["elsewhere"]), ("off", vec![]), ("p.tin/no-folder", vec![])] {
        let (folder, mut others) = run_with(Some(setting));
        others.retain(|name| name != "home");
        assert_eq!(others, made);
        assert!(!folder.0.path().join("home/.cache/tintype/kernels").exists());
    }
}

#[test]
fn the_next_process_finds_the_kernel_unless_its_file_is_damaged() {
    let (folder, _) = run_with(Some("cache"));
    let disk_hits = || {
        let finished = Finished::of(
            folder.command("bench p.tin --size N=3 --json --backend vulkan").env("TINTYPE_CACHE", "cache"),
        );
        serde_json::from_str::<serde_json::Value>(&finished.expect(0, &[]).stdout).unwrap()["disk_cache_hits"].clone()
    };
    assert_eq!(disk_hits(), 1);
    fs::write(&files(&folder.0.path().join("cache"))[0], "damaged").unwrap();
    assert_eq!(disk_hits(), 0);
}

#[test]
fn a_batch_of_many_sizes_compiles_once() {
    let folder = Folder::new(NEGATIVE);
    (0..6).for_each(|index| folder.write_image(&format!("in/{index}.png"), 20 + 30 * index, index as u8));
    folder.write("in/wide.npy", npy("|u1", "(8, 900)", &[7; 7200]));
    let mut command = folder.command("run p.tin in --out-dir out --backend vulkan");
    Finished::of(command.env("TINTYPE_CACHE", "cache")).expect(0, &["7 of 7 files done"]);
    for index in 0..6 {
        assert_eq!(folder.read_image(&format!("out/{index}.png")), (20 + 30 * index, 255 - index as u8));
    }
    assert_eq!(files(&folder.path("cache")).len(), 1);
}
