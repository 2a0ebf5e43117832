//! What goes wrong: exit status 1 for the pipeline, its data or the device, and 2 for the command line.

use crate::{ADD, Folder, npy};

const TWO_OF_EACH: &str = "
    input a: u8[N]; input b: u8[N]
    row(x) = a(x); grid(x, y) = b(x)
    output row[N]; output grid[N, 2]";

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::new(ADD);
    for (arguments, phrases) in [
        ("run", &["<FILE>"][..]),
        ("run p.tin --out f.npy", &["`v` has no data", "--in v=PATH"]),
        ("run p.tin --in w=v.npy", &["no input called `w`", "`v`"]),
        ("run p.tin --in v.npy --in v=v.npy", &["`v` is given twice"]),
        ("run p.tin --in v.npy --out g=f.npy", &["no output called `g`", "`f`"]),
        ("run p.tin --in v.npy --out f.txt", &["f.txt", "end it in .png"]),
        ("run p.tin --in v.npy --param gian=2", &["no param called `gian`", "`gain`"]),
        ("run p.tin --param v=2", &["`v` is an input, not a param", "--in v="]),
        ("run p.tin --param v=2,1", &["--in wb=2,1,1.5"]),
        ("run p.tin --in v.npy --in gain=2", &["`gain` is a param, not an input", "--param gain=2"]),
        ("run p.tin --in v.npy --param gain=loud", &["`loud` is not a number"]),
        ("run p.tin --in v.npy --param gain=2 --param gain=3", &["the param `gain` is given twice"]),
        ("share p.tin --param gain=2,gain=3", &["the param `gain` is given twice"]),
        ("share p.tin --sample noise --sample v=noise", &["the input `v` is given twice"]),
        ("emit p.tin --size N=2,N=3", &["the size `N` is given twice"]),
        ("bench p.tin --size N=3 --trace -", &["can't both go to standard output"]),
        ("run p.tin --in v.npy --backend glide", &["glide", "vulkan"]),
        ("emit p.tin", &["`N`", "--size N=512"]),
        ("bench p.tin --size M=3", &["no size called `M`"]),
        ("check p.tin --size N=-3", &["whole number"]),
    ] {
        folder.fails(arguments, 2, phrases);
    }
}

#[test]
fn among_several_a_name_is_needed() {
    let folder = Folder::new(TWO_OF_EACH);
    folder.fails("run p.tin --in v.npy", 2, &["--in NAME=v.npy", "`a`, `b`"]);
    folder.fails("run p.tin --in a=v.npy", 2, &["`b` has no data"]);
    folder.fails("run p.tin --in a=v.npy --in b=v.npy --out f.npy", 2, &["`row`, `grid`"]);
    folder.fails("run p.tin --in a=v.npy --in b=v.npy --out row=f.npy --out grid=f.npy", 2, &["f.npy is given twice"]);
}

#[test]
fn faulty_data_exits_with_1() {
    let folder = Folder::new(ADD);
    folder.write("short.npy", npy("|u1", "(3,)", &[1]));
    folder.write("wide.npy", npy("<i2", "(1,)", &[1, 0]));
    folder.write("flat.npy", npy("|u1", "(1, 1)", &[1]));
    for (arguments, phrases) in [
        ("run absent.tin", &["can't read absent.tin"][..]),
        ("run p.tin --in absent.png", &["can't read absent.png"]),
        ("run p.tin --in p.tin", &["not a PNG, JPEG, WebP", ".npy file"]),
        ("run p.tin --in short.npy", &["short.npy", "cut short"]),
        ("run p.tin --in wide.npy", &["wide.npy", "i16", "u8", "p.tin:1:7"]),
        ("run p.tin --in flat.npy", &["1 dimension", "p.tin:1:7"]),
        ("run p.tin --in v.npy --param gain=10", &["`gain` is 10", "0..=9"]),
    ] {
        folder.fails(&format!("{arguments} --out f.npy --backend reference"), 1, phrases);
    }
}

#[test]
fn one_output_that_cannot_be_written_stops_them_all() {
    let folder = Folder::new(TWO_OF_EACH);
    folder.write("kept.png", "precious");
    std::fs::create_dir(folder.0.path().join("folder.npy")).unwrap();
    let run = "run p.tin --backend reference --in a=v.npy --in b=v.npy --out grid=kept.png";
    folder.fails(&format!("{run} --out row=row.png"), 1, &["`row` as a PNG", "[3]", ".npy"]);
    folder.fails(&format!("{run} --out row=absent/row.npy"), 1, &["can't write absent/row.npy"]);
    folder.fails(&format!("{run} --out row=folder.npy"), 1, &["can't write folder.npy"]);
    assert_eq!(folder.read("kept.png"), b"precious");
}

#[test]
fn a_failed_requirement_writes_nothing() {
    let folder = Folder::new("input v: u8[N]\nf(x) = require(v(x) != 2, v(x), \"a two at\", x)\noutput f[N]");
    for backend in ["auto", "reference"] {
        folder.fails(&format!("run p.tin --in v.npy --out f.npy --backend {backend}"), 1, &["a two at 1", "p.tin:2:"]);
    }
    folder.fails("bench p.tin --in v.npy", 1, &["a two at 1"]);
}

#[test]
fn the_reference_refuses_an_illegal_schedule_too() {
    let folder = Folder::new(&format!("{ADD}schedule {{ f.gpu_tile(x, xo, xi, 512) }}"));
    folder.write("v.npy", npy("|u1", "(600,)", &[0; 600]));
    let run = "run p.tin --in v.npy --backend reference";
    folder.fails(&format!("{run} --limits webgpu --out f.npy"), 1, &["p.tin:5:", "256"]);
    folder.succeeds(&format!("{run} --limits webgpu --schedule auto"));
    folder.succeeds(run);
}

#[test]
fn an_output_that_cannot_be_saved_is_refused_before_the_work() {
    let folder = Folder::new("f(x) = print(x)\ng(x, y, c) = u8(x)\noutput f[3]\noutput g[9, 9, 4]");
    for (arguments, phrase) in [
        ("run p.tin --out f=absent/f.npy", "can't write absent/f.npy: its folder doesn't exist"),
        ("run p.tin --out f=p.tin/f.npy", "can't write p.tin/f.npy"),
        ("run p.tin --out f=f.png", "shape of an image"),
        ("run p.tin --out g=g.jpg", "alpha"),
        ("bench p.tin --trace absent/trace.json", "can't write absent/trace.json"),
        ("tune p.tin --out absent/tuned.tin", "can't write absent/tuned.tin"),
    ] {
        let finished = folder.fails(arguments, 1, &[phrase]);
        assert!(finished.stdout.is_empty() && !finished.stderr.contains("schedules tried"), "{arguments}");
    }
}

#[test]
fn text_that_is_not_unicode_is_refused_by_every_command() {
    let folder = Folder::new("");
    for (bytes, phrase) in [
        (&b"f(x) = x\n# caf\xe9\noutput f[3]"[..], "p.tin is not UTF-8 text: line 2 has the byte 0xE9"),
        (b"\xff\xfe#\0\0\xd8", "not valid UTF-16"),
        (b"\xfe\xff\0#\0", "not valid UTF-16"),
    ] {
        folder.write("p.tin", bytes);
        for arguments in ["run p.tin", "check p.tin", "share p.tin", "fmt p.tin", "tune p.tin --out p.tin"] {
            folder.fails(arguments, 1, &[phrase]);
        }
        #[cfg(feature = "desktop")]
        folder.fails("p.tin", 1, &[phrase]);
        assert_eq!(folder.read("p.tin"), bytes);
    }
}
