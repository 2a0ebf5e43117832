//! `info` and `--device`, with the Vulkan loader shown only the drivers that each test names.

use std::process::Command;

use serde_json::{Value, json};

use crate::{ADD, Finished, Folder};

pub const MESA: &str = "libvulkan_lvp.so";
pub const REFUSING: &str = "./librefusing_driver.so";
const VK_ERROR_OUT_OF_DEVICE_MEMORY: &str = "-2";
const VK_ERROR_FEATURE_NOT_PRESENT: &str = "-8";

pub struct Machine {
    pub folder: Folder,
    manifests: String,
    refusal: &'static str,
}

impl Machine {
    pub fn with(drivers: &[&str]) -> Self {
        let folder = Folder::new(ADD);
        let manifest = |(index, library): (usize, &&str)| {
            let driver = json!({ "api_version": "1.1.0", "library_path": library });
            let name = format!("driver{index}.json");
            folder.write(&name, json!({ "file_format_version": "1.0.0", "ICD": driver }).to_string());
            folder.0.path().join(name).display().to_string()
        };
        let manifests = drivers.iter().enumerate().map(manifest).collect::<Vec<_>>().join(":");
        if drivers.contains(&REFUSING) {
            let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/refusing_driver.rs");
            let mut rustc = Command::new("rustc");
            rustc.args(["--edition=2024", "--crate-type=cdylib", source, "--out-dir"]).arg(folder.0.path());
            Finished::of(&mut rustc).expect(0, &[]);
        }
        Self { folder, manifests, refusal: VK_ERROR_OUT_OF_DEVICE_MEMORY }
    }

    pub fn command(&self, arguments: &str) -> Command {
        let drivers = ["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].map(|name| (name, &self.manifests));
        let mut command = self.folder.command(arguments);
        command.envs(drivers).env("REFUSAL", self.refusal);
        command
    }

    fn run(&self, arguments: &str) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    #[track_caller]
    fn text(&self, arguments: &str) -> String {
        self.run(arguments).expect(0, &[]).stdout
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(arguments)).unwrap()
    }
}

/// Checks that each of `starts` starts a line, however wide its columns are.
#[track_caller]
fn has_lines(text: &str, starts: &[&str]) {
    let lines: Vec<_> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for start in starts {
        assert!(lines.iter().any(|line| line.starts_with(start)), "{start:?} starts no line of:\n{text}");
    }
}

#[test]
fn the_human_form_has_every_section() {
    let text = Machine::with(&[MESA]).text("info");
    let lines = [
        "vulkan 1 adapter",
        "metal not on this platform",
        "Adapter 0: llvmpipe",
        "status available",
        "type CPU",
        "driver version Mesa",
        "subgroup size",
        "WebGPU features",
        "max_compute_invocations_per_workgroup 1,024 256 4x",
        "max_compute_workgroup_storage_size 32 KiB 16 KiB 2x",
        "low power created adapter 0, llvmpipe",
        "fallback created adapter 0, llvmpipe",
        "type discrete GPU none found",
    ];
    has_lines(&text, &lines);
    assert!(text.lines().all(|line| line.chars().count() <= 100 && line == line.trim_end()), "{text}");
}

#[test]
fn the_raw_and_json_forms_agree() {
    let machine = Machine::with(&[MESA]);
    let (raw, report) = (machine.text("info --raw"), machine.json("info --json"));
    let adapter = &report["adapters"][0];
    assert_eq!(
        [&adapter["type"], &adapter["backend"], &adapter["available"]],
        [&json!("cpu"), &json!("vulkan"), &json!(true)]
    );
    assert_eq!(
        (&report["defaults"][4]["request"], &report["defaults"][4]["outcome"]),
        (&json!("cpu"), &json!("created"))
    );

    let mut expected = vec![format!("adapter.0.name\t{}", adapter["name"].as_str().unwrap())];
    for (name, limit) in adapter["limits"].as_object().unwrap() {
        let default = limit["webgpu_default"].as_u64().map(|default| format!("\t{default}")).unwrap_or_default();
        expected.push(format!("adapter.0.limits.{name}\t{}{default}", limit["value"]));
    }
    let features = adapter["features"].as_object().unwrap().iter();
    expected.extend(features.map(|(name, has)| format!("adapter.0.features.{name}\t{has}")));
    expected.extend(["backend.vulkan.adapters\t1", "default.discrete.outcome\tnone-found"].map(String::from));
    expected.push(format!("backend.cpu.threads\t{}", report["cpu"]["threads"].as_u64().unwrap()));
    assert!(expected.len() > 100);
    for line in expected {
        assert!(raw.lines().any(|printed| printed == line), "{line:?} is not in:\n{raw}");
    }
}

#[test]
fn the_list_has_a_line_for_each_adapter() {
    let machine = Machine::with(&[MESA]);
    let name = machine.json("info --list --json")[0]["name"].as_str().unwrap().to_owned();
    assert_eq!(machine.text("info --list"), format!("0  vulkan  CPU  {name}\n"));
    assert_eq!(machine.text("info --list --raw"), format!("0\tvulkan\tcpu\t{name}\n"));
}

#[test]
fn prop_finds_keys_in_either_spelling() {
    let machine = Machine::with(&[MESA]);
    let expected = "adapter.0.type\tcpu\nadapter.0.limits.max_compute_workgroup_size_z\t1024\t64\n";
    assert_eq!(machine.text("info --device 0 --prop maxComputeWorkgroupSizeZ --prop type"), expected);
    assert_eq!(machine.json("info --prop virtual --json"), json!({ "default.virtual.outcome": "none-found" }));
    machine.run("info --prop type,bogus").expect(2, &["no property has `bogus`", "--raw"]);
    machine.run("info --raw --json").expect(2, &["cannot be used with"]);
}

#[test]
fn measure_adds_the_speeds() {
    let text = Machine::with(&[MESA]).text("info --device llvm --measure");
    has_lines(&text, &["status available", "Measured", "bandwidth", "arithmetic", "dispatch", "round trip"]);
    assert!(text.starts_with("Adapter 0") && !text.contains("Default behaviour"), "{text}");
}

#[test]
fn no_adapter_is_a_normal_report() {
    let machine = Machine::with(&["./missing.so"]);
    has_lines(
        &machine.text("info --measure"),
        &["vulkan no adapter found", "fallback none found", "all types none found", "CPU back end", "bandwidth"],
    );
    assert_eq!(machine.json("info --json")["adapters"], json!([]));
    assert_eq!(machine.json("info --list --json"), json!([]));
    assert_eq!(machine.text("info --prop outcome").matches("\tnone-found\n").count(), 10);
    assert_eq!(machine.run("info --list").expect(0, &["no adapter"]).stdout, "");
    assert_eq!(machine.run("info --prop max_buffer_size").expect(0, &["no adapter"]).stdout, "");
    machine.run("info --device 0").expect(1, &["none was found"]);
    machine.run("run p.tin --in v.npy --device 0").expect(1, &["none was found"]);
}

#[test]
fn a_failing_adapter_is_found_but_not_available() {
    let mut machine = Machine::with(&[REFUSING]);
    for refusal in [VK_ERROR_OUT_OF_DEVICE_MEMORY, VK_ERROR_FEATURE_NOT_PRESENT] {
        machine.refusal = refusal;
        let lines = [
            "status found but not available: ",
            "max_buffer_size",
            "type CPU found but not available adapter 0",
            "type other none found",
        ];
        has_lines(&machine.text("info --measure"), &lines);
    }
}

#[test]
fn a_failing_adapter_leaves_the_other_to_be_reported_and_chosen() {
    let machine = Machine::with(&[REFUSING, "./missing.so", MESA]);
    let report = machine.json("info --json");
    let index = |available: bool| {
        report["adapters"].as_array().unwrap().iter().position(|adapter| adapter["available"] == available).unwrap()
    };
    let (good, bad) = (index(true), index(false));
    let all = &report["defaults"][9];
    assert_eq!((&all["request"], &all["outcome"]), (&json!("all"), &json!("created")));
    assert!(all["found"][good]["failure"].is_null() && all["found"][bad]["failure"].is_string(), "{all}");
    assert_eq!(
        machine.text(&format!("info --device {good} --prop available")),
        format!("adapter.{good}.available\ttrue\n")
    );

    machine.text(&format!("run p.tin --in v.npy --out f.npy --device {good}"));
    assert_eq!(machine.folder.read_npy("f.npy").1, [2, 3, 4]);
    for command in ["run p.tin --in v.npy", "bench p.tin --size N=3", "emit p.tin --size N=3", "check p.tin --size N=3"]
    {
        machine.run(&format!("{command} --device {bad}")).expect(1, &[&format!("adapter {bad}"), "is not available"]);
    }
    machine.run("run p.tin --in v.npy --device LLVM").expect(1, &["2 adapters", "adapter 0 is", "adapter 1 is"]);
}

#[test]
fn a_device_that_is_not_there_is_an_error_that_lists_those_that_are() {
    let machine = Machine::with(&[MESA]);
    machine.run("info --device 1").expect(1, &["no adapter has the index 1", "adapter 0 is llvmpipe"]);
    machine.run("run p.tin --in v.npy --device h100").expect(1, &["`h100`", "adapter 0 is llvmpipe"]);
    machine.run("check p.tin --device h100").expect(1, &["`h100`"]);
    machine.run("run p.tin --in v.npy --device 0 --backend reference").expect(1, &["no reference adapter"]);
}
