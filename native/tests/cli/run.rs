//! `tintype run`: names, back ends and prints.

use crate::{ADD, Finished, Folder, GPU, npy};

const PRINTS: &str = "input v: u8[N]\nf(x) = print(v(x), \"at\", x)\noutput f[N]\n";

#[test]
fn every_back_end_and_schedule_gives_the_same_answer() {
    let folder = Folder::new(ADD);
    for options in
        ["", GPU, "--backend cpu", "--backend reference", "--limits webgpu", "--schedule naive", "--schedule auto"]
    {
        let finished = folder.succeeds(&format!("run p.tin --in v.npy --param gain=4 --out f.npy {options}"));
        assert!(!finished.stderr.contains("falls back"), "{}", finished.stderr);
        assert_eq!(folder.read_npy("f.npy").1, [5, 6, 7], "{options}");
        folder.write("f.npy", "stale");
    }
    assert_eq!(folder.listing(), ["f.npy", "p.tin", "v.npy"]);
}

#[test]
fn inputs_outputs_and_params_go_by_name() {
    let folder = Folder::new(
        "input a: u8[N]; input b: u8[N]; param flip: bool = false; param k: i32 = 0
         total(x) = a(x) + b(x)
         gap(x) = i8(select(flip, b(x) - a(x), a(x) - b(x))) + i8(k)
         output total[N]; output gap[N]",
    );
    folder.write("w.npy", npy("|u1", "(3,)", &[10, 20, 30]));
    folder.succeeds("run p.tin --in b=w.npy --in a=v.npy --param flip=true,k=-1 --out gap=g.npy --out total=t.npy");
    assert_eq!([folder.read_npy("t.npy").1, folder.read_npy("g.npy").1], [[11, 22, 33], [8, 17, 26]]);
}

#[test]
fn an_input_with_a_default_needs_no_file() {
    let folder = Folder::new("input v: u8[N]\ninput k: u8[1] = [5]\nf(x) = v(x) * k(0)\noutput f[N]");
    folder.succeeds("run p.tin --in v.npy --out f.npy");
    assert_eq!(folder.read_npy("f.npy").1, [5, 10, 15]);
    folder.write("k.npy", npy("|u1", "(1,)", &[2]));
    folder.succeeds("run p.tin --in v.npy --in k=k.npy --out f.npy");
    assert_eq!(folder.read_npy("f.npy").1, [2, 4, 6]);
}

#[test]
fn paths_may_hold_anything() {
    let folder = Folder::new(ADD);
    folder.write("a=b, é.dat", folder.read("v.npy"));
    Finished::of(folder.command("run p.tin").args(["--in", "a=b, é.dat", "--out", "./c=d, é.NPY"])).expect(0, &[]);
    assert_eq!(folder.read_npy("c=d, é.NPY").1, [2, 3, 4]);
}

#[test]
fn a_pipeline_reads_the_same_as_windows_saves_it() {
    let windows = format!("\u{feff}{}", ADD.replace('\n', "\r\n"));
    let folder = Folder::new(&windows);
    folder.write("utf16.tin", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for name in ["p", "utf16"] {
        folder.succeeds(&format!("run {name}.tin --in v.npy --out {name}.npy --backend reference"));
        assert_eq!(folder.read_npy(&format!("{name}.npy")).1, [2, 3, 4]);
    }
}

#[test]
fn prints_go_to_standard_output() {
    let folder = Folder::new(PRINTS);
    for backend in ["auto", "reference"] {
        let finished = folder.succeeds(&format!("run p.tin --in v.npy --backend {backend}")).expect(0, &["no --out"]);
        let lines: std::collections::BTreeSet<_> = finished.stdout.lines().collect();
        assert_eq!(lines, ["1 at 0", "2 at 1", "3 at 2", "f = [1, 2, 3]"].into());
    }
}

#[test]
fn prints_beyond_the_limit_are_counted() {
    let folder = Folder::new("f(x) = print(x)\noutput f[70000]");
    let finished = folder.succeeds("run p.tin").expect(0, &["4464 more printed lines were dropped"]);
    assert_eq!(finished.stdout.lines().count(), 65_536);
}

#[test]
fn a_closed_standard_output_loses_no_work() {
    let folder = Folder::new(PRINTS);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Finished::of(folder.command("run p.tin --in v.npy --out f.npy --backend reference").stdout(writer)).expect(0, &[]);
    assert_eq!(folder.read_npy("f.npy").1, [1, 2, 3]);
}

#[test]
#[cfg(target_os = "linux")]
fn only_auto_falls_back_when_there_is_no_driver() {
    let folder = Folder::new(ADD);
    let without_driver = |arguments: &str| {
        let no_drivers = ["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].map(|name| (name, "none.json"));
        Finished::of(folder.command(arguments).envs(no_drivers))
    };
    without_driver("run p.tin --in v.npy --out f.npy --backend vulkan").expect(1, &["vulkan", "not available"]);
    without_driver("run p.tin --in v.npy --out f.npy --backend metal").expect(1, &["metal", "not available"]);
    without_driver("emit p.tin --size N=3").expect(0, &[]);
    assert_eq!(folder.listing(), ["p.tin", "v.npy"]);
    assert_eq!(without_driver("run p.tin --in v.npy --out f.npy --backend cpu").expect(0, &[]).stderr, "");
    without_driver("run p.tin --in v.npy --out f.npy").expect(0, &["no GPU", "falls back to the CPU"]);
    assert_eq!(folder.read_npy("f.npy").1, [2, 3, 4]);
}

#[test]
#[cfg(unix)]
fn an_output_is_written_through_a_link_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new(ADD);
    let target = folder.0.path().join("target.npy");
    folder.write("target.npy", "stale");
    std::fs::set_permissions(&target, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&target, folder.0.path().join("link.npy")).unwrap();
    folder.succeeds("run p.tin --in v.npy --out link.npy --backend reference");
    assert_eq!(folder.read_npy("target.npy").1, [2, 3, 4]);
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

/// Mesa's software driver would end these loops early, and say nothing.
#[test]
fn a_long_serial_loop_is_right_or_refused() {
    for (steps, must_run) in [(65_000, true), (65_534, true), (65_537, false), (300_001, false)] {
        let folder = Folder::new(&format!(
            "f() = u32(1)\nf() = (f() * 31) ^ u32(i) for i in 0..{steps}\noutput f[]\nschedule {{ f.compute_root() }}"
        ));
        let finished = Finished::of(&mut folder.command("run p.tin --out f.npy"));
        if finished.status == Some(0) || must_run {
            finished.expect(0, &[]);
            let expected = (0..steps).fold(1u32, |hash, step| hash.wrapping_mul(31) ^ step);
            assert_eq!(folder.read_npy("f.npy").1, expected.to_le_bytes(), "{steps}");
        } else {
            finished.expect(1, &["this device gives up after 65535"]);
        }
    }
}

#[test]
fn frames_feed_an_input_and_save_the_last() {
    let folder = Folder::new(
        "input v: u8[N]\ninput total: u8[N] from f\nparam n: i32 = 0 from frame\n\
         f(x) = select(n == 0, 0, total(x)) + v(x)\noutput f[N]\n",
    );
    folder.succeeds("run p.tin --in v.npy --frames 4 --out f.npy");
    assert_eq!(folder.read_npy("f.npy").1, [4, 8, 12]);
    folder.fails("run p.tin --in v.npy --frames 0", 2, &["--frames"]);
    folder.write("p.tin", "input total: u8[N] from f\nf(x) = total(x)\noutput f[N - 1]\n");
    folder.fails("run p.tin --frames 2", 2, &["--size N="]);
    folder.fails("run p.tin --size N=3", 1, &["`f` has the extents [2], so it can't feed `total`"]);
}

#[test]
fn cuda_never_falls_back_and_says_what_is_missing() {
    let folder = Folder::new(ADD);
    let mut command = folder.command("run p.tin --in v.npy --backend cuda");
    let reason = if cfg!(target_os = "macos") { "this platform" } else { "NVIDIA's driver" };
    crate::Finished::of(command.env("CUDA_VISIBLE_DEVICES", "-1"))
        .expect(1, &["the cuda back end is not available", reason]);
}

#[test]
fn an_image_that_is_mostly_clipped_or_holds_nan_gets_a_warning() {
    let folder = Folder::new("input v: f32[W, H]\nf(x, y) = v(x, y)\noutput f[W, H]");
    let warnings = |values: [f32; 4], out: &str| {
        folder.write("v.npy", npy("<f4", "(1, 4)", values.map(f32::to_le_bytes).as_flattened()));
        folder.succeeds(&format!("run p.tin --in v.npy --out {out} --backend reference")).stderr
    };
    let clipped = warnings([-2.0, 0.5, 128.0, 255.0], "f.png");
    assert!(clipped.contains("75% of its values are clipped; the values range from -2 to 255"), "{clipped}");
    let nan = warnings([0.25, f32::NAN, 0.5, 0.5], "f.jpg");
    assert!(nan.contains("NaN, in 1 of its 4 values") && nan.contains("from 0.25 to 0.5"), "{nan}");
    assert_eq!(warnings([-0.001, 1.001, 1.0, 1.5], "f.png"), "");
    assert_eq!(warnings([f32::NAN, 9.0, 9.0, 9.0], "f.npy"), "");
}

#[test]
fn frames_keep_to_a_memory_budget_as_one_run_does() {
    const LENGTH: usize = 600_000;
    let fed = "input v: u8[N]\ninput total: u8[N] from f\nparam n: i32 = 0 from frame\n\
               f(x) = select(n == 0, 0, total(x)) + v(x)\noutput f[N]";
    for (pipeline, frames, value) in [(ADD, 2, 5), (fed, 3, 12), (fed, 1, 4)] {
        let folder = Folder::new(pipeline);
        folder.write("v.npy", npy("|u1", &format!("({LENGTH},)"), &vec![4; LENGTH]));
        folder.succeeds(&format!("run p.tin --in v.npy --out f.npy --memory 1 --frames {frames} {GPU}"));
        assert!(folder.read_npy("f.npy").1 == vec![value; LENGTH], "{pipeline}");
    }
}

#[test]
fn a_param_takes_64_bit_integers_exactly_and_only_finite_floats() {
    let folder = Folder::new(
        "param a: i64 = 0\nparam b: u64 = 0\nparam c: f32 = 0.0\n\
         f() = a\ng() = b\nh() = c\noutput f[]\noutput g[]\noutput h[]",
    );
    for (params, a, b) in [
        ("a=9007199254740993,b=18446744073709551615", (1 << 53) + 1, u64::MAX),
        ("a=-9223372036854775807,b=9007199254740993.0", i64::MIN + 1, (1 << 53) + 1),
        ("a=-1.234567890123456789e18,b=1E+19,c=1e19", -1_234_567_890_123_456_789, 10u64.pow(19)),
    ] {
        let link = folder.succeeds(&format!("share p.tin --param {params}")).stdout;
        for pipeline in [format!("p.tin --param {params}"), format!("{link} --backend reference")] {
            folder.succeeds(&format!("run {pipeline} --out f=f.npy --out g=g.npy"));
            assert_eq!([folder.read_npy("f.npy").1, folder.read_npy("g.npy").1], [a.to_le_bytes(), b.to_le_bytes()]);
        }
    }
    for (param, phrase) in [
        ("a=9223372036854775808", "doesn't fit in i64"),
        ("b=18446744073709551616", "doesn't fit in u64"),
        ("c=nan", "takes a finite number"),
        ("c=-inf", "takes a finite number"),
        ("a=inf", "takes a finite number"),
    ] {
        folder.fails(&format!("check p.tin --param {param}"), 1, &[phrase]);
    }
}
