//! The form of `tintype bench`'s reports. No test depends on how long anything takes.

use serde_json::Value;

use crate::{Folder, GPU};

/// It fails unless the random data keeps to the declared range.
const TWO_KERNELS: &str = r#"
    input v: i32[N] in 10..20
    first(x) = require(v(x) >= 10 && v(x) < 20, v(x))
    second(x) = first(x) * 2
    label first "first pass"
    output second[N]
    schedule { first.compute_root() }"#;

fn report(arguments: &str) -> Value {
    serde_json::from_str(&Folder::new(TWO_KERNELS).succeeds(arguments).stdout).unwrap()
}

#[test]
fn json_has_the_times_the_device_and_each_kernel() {
    let report = report(&format!("bench p.tin --size N=1000000 --json {GPU}"));
    for key in ["median_ms", "latency_ms", "compile_ms", "driver_ms"] {
        assert!(report[key].as_f64().unwrap() > 0.0, "{report}");
    }
    assert_ne!(report["device"].as_str().unwrap(), "");
    assert_ne!(report["backend"], "reference");
    assert_eq!((&report["sets"], &report["set_bytes"]), (&25.into(), &8_000_000.into()));

    let mut batches: Vec<_> = report["batches_ms"].as_array().unwrap().iter().filter_map(Value::as_f64).collect();
    batches.sort_by(f64::total_cmp);
    assert_eq!((batches.len(), &report["median_ms"]), (7, &batches[3].into()));

    let kernels = report["kernels"].as_array().unwrap();
    assert_eq!(kernels.iter().map(|kernel| &kernel["name"]).collect::<Vec<_>>(), ["first pass", "second"]);
    assert!(kernels.iter().all(|kernel| kernel["ms"].as_f64().unwrap() > 0.0), "{report}");
}

#[test]
fn kernels_have_their_bytes_evaluations_and_share_of_the_bandwidth() {
    let text =
        "input v: f32[N]\ntwice(x) = 2 * v(x)\npair(x) = twice(x) + twice(x + 1)\noutput pair[N - 1]\nschedule {}";
    let output = Folder::new(text).succeeds(&format!("bench p.tin --size N=1025 --json --bandwidth {GPU}")).stdout;
    let report: Value = serde_json::from_str(&output).unwrap();
    let kernel = &report["kernels"][0];
    // The input's 4,100 bytes are padded to 4,112.
    assert_eq!((&kernel["bytes_moved"], &kernel["counts"]), (&(4112 + 4096).into(), &"exact".into()));
    assert_eq!(kernel["stages"][0], serde_json::json!({ "name": "twice", "evaluations": 2048, "needed": 1025 }));
    let [ms, share, whole] = [&kernel["ms"], &kernel["bandwidth_share"], &report["bandwidth_bytes_per_second"]]
        .map(|it| it.as_f64().unwrap());
    assert!((share * whole * ms / 1e3 - 8208.0).abs() < 1.0, "{report}");
}

#[test]
fn random_data_keeps_to_a_data_header() {
    let folder = Folder::new(&format!("#! data v 10 19{}", TWO_KERNELS.replace(" in 10..20", "")));
    folder.succeeds("bench p.tin --size N=1000 --backend reference");
    folder.succeeds("tune p.tin --size N=1000 --budget 0");
}

#[test]
fn kernels_for_a_capacity_are_timed_at_the_true_size() {
    let folder = Folder::new("input v: i32[N]\nf(x) = v(N - 1 - x)\noutput f[N]");
    for backend in [GPU, "--backend cpu"] {
        let report = folder.succeeds(&format!("bench p.tin --size N=1000000 --capacity N=1200000 --json {backend}"));
        let report: Value = serde_json::from_str(&report.stdout).unwrap();
        assert_eq!((&report["kernels"][0]["name"], &report["set_bytes"]), (&"f".into(), &8_000_000.into()));
    }
    folder.fails("bench p.tin --size N=100 --capacity N=99", 1, &["`N` is 100, outside its capacity of 1 to 99"]);
}

#[test]
fn the_cpu_has_its_threads_and_each_kernel() {
    let report = report("bench p.tin --size N=1000 --json --backend cpu --threads 3 --bandwidth --memory 2");
    assert_eq!((&report["backend"], &report["sets"], &report["set_bytes"]), (&"cpu".into(), &1.into(), &8000.into()));
    assert!(report["driver"].as_str().unwrap().ends_with(", 3 threads"), "{report}");
    let kernels = report["kernels"].as_array().unwrap();
    assert_eq!(kernels.iter().map(|kernel| &kernel["name"]).collect::<Vec<_>>(), ["first pass", "second"]);
    assert!(kernels.iter().all(|it| it["ms"].as_f64().unwrap() > 0.0 && it["bandwidth_share"].is_f64()), "{report}");
}

#[test]
fn the_reference_has_no_kernels() {
    let report = report("bench p.tin --size N=1000 --json --backend reference");
    assert_eq!((&report["backend"], &report["kernels"]), (&"reference".into(), &Value::Array(vec![])));
}

#[test]
fn the_table_has_a_row_for_each_figure() {
    let table = Folder::new(TWO_KERNELS).succeeds("bench p.tin --size N=100").stdout;
    let headings: Vec<_> = table.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(headings, ["device", "median", "latency", "compile", "kernel", "kernel", "data"]);
}

#[test]
fn the_trace_has_each_kernel_by_name_on_the_devices_track() {
    let folder = Folder::new(&TWO_KERNELS.replace("first pass", r"<b> */ \n"));
    let table = folder.succeeds(&format!("bench p.tin --size N=100 --trace trace.json {GPU}")).stdout;
    assert!(table.contains(r"<b> */ \n"), "{table}");
    let trace: Value = serde_json::from_slice(&folder.read("trace.json")).unwrap();
    let track = |id: u64| -> Vec<_> {
        let events = trace["traceEvents"].as_array().unwrap().iter();
        let spans = events.filter(|event| event["ph"] == "X" && event["tid"] == id);
        spans.inspect(|span| assert!(span["ts"].is_f64() && span["dur"].is_f64())).map(|span| &span["name"]).collect()
    };
    assert_eq!(track(1), ["compile", "batches"]);
    assert_eq!(track(2), [r"<b> */ \n", "second"].repeat(7));
}

#[test]
fn the_graph_needs_no_device() {
    let graph = Folder::new(TWO_KERNELS).succeeds("emit p.tin --size N=100 --target graph").stdout;
    assert!(graph.starts_with("digraph") && graph.contains(r#"label="first pass\n400 bytes""#), "{graph}");
}
