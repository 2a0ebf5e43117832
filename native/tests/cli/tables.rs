//! Numbers out: printed, and as CSV and JSON.

use serde_json::{Value, json};

use crate::{Finished, Folder, npy};

const CELLS: &str = "input v: u8[N]
count() = sum(1 for i in 0..N if v(i) > 0)
cells(i) = (i + 1, f32(v(min(i, N - 1))) / 2)
output cells[4] as (id, half) rows count()
output count[]";

const LEVELS: &str = "input img: u8[W, H]
level() = print(img(0, 0))
width() = W
f(x, y) = 255 - img(x, y)
output f[W, H]; output level[]; output width[]";

fn json_of(folder: &Folder, name: &str) -> Value {
    serde_json::from_slice(&folder.read(name)).unwrap()
}

#[test]
fn a_table_has_its_columns_and_as_many_rows_as_the_run_decides() {
    let folder = Folder::new(CELLS);
    for options in [crate::GPU, "--backend reference", "--limits webgpu", "--schedule naive"] {
        let finished =
            folder.succeeds(&format!("run p.tin --in v.npy --out cells=c.csv --out cells.id=i.npy {options}"));
        assert_eq!((&*finished.stdout, &*folder.read_text("c.csv")), ("count = 3\n", "id,half\n1,0.5\n2,1.0\n3,1.5\n"));
        assert_eq!(folder.read_npy("i.npy").1, [1, 2, 3].map(i32::to_le_bytes).as_flattened());
    }
    assert_eq!(folder.runs("--in 4,5,0").stdout, "cells = 2 rows\n  id  half\n   1   2.0\n   2   2.5\ncount = 2\n");
    assert_eq!(folder.runs("--in 0 --out cells=-").stdout, "id,half\n");
    folder.runs("--in 4 --out all.json --out cells=c.json");
    assert_eq!([json_of(&folder, "all.json"), json_of(&folder, "c.json")], [json!(1), json!([{"id": 1, "half": 2.0}])]);
    for backend in ["auto", "reference"] {
        folder.fails(
            &format!("run p.tin --in 1,1,1,1,1 --out cells=d.csv --backend {backend}"),
            1,
            &["`cells` has 5 rows", "room for 4"],
        );
    }
    folder.fails("run p.tin --in v.npy --out cells=c.npy", 1, &["i32 and f32", ".csv"]);
}

#[test]
fn arrays_are_matrices_and_several_outputs_share_a_file() {
    let folder = Folder::new(
        "m(x, y) = f32(x) / y\na(i) = i > 0\nb(i) = u64(i) << 63\nn() = 7
         output m[2, 2]; output a[2]; output b[2]; output n[]",
    );
    folder.runs("--out m=m.csv --out m=m.json --out rest.csv");
    assert_eq!(folder.read_text("m.csv"), "NaN,inf\n0.0,1.0\n");
    assert_eq!(json_of(&folder, "m.json"), json!([[null, null], [0.0, 1.0]]));
    assert_eq!(folder.read_text("rest.csv"), "a,b,n\nfalse,0,7\ntrue,9223372036854775808,7\n");
    assert_eq!(
        folder.runs("--out n=t.json --out a=t.json").stdout,
        "m = [[NaN, inf], [0.0, 1.0]]\nb = [0, 9223372036854775808]\n"
    );
    assert_eq!(json_of(&folder, "t.json"), json!({"n": 7, "a": [false, true]}));
    folder.fails("run p.tin --out m=x.csv --out a=x.csv", 2, &["can't share the rows"]);
}

#[test]
fn a_batch_makes_one_table_and_its_prints_name_their_files() {
    let folder = Folder::new(LEVELS);
    [("in/10.png", 9, 10), ("in/9.png", 8, 9)]
        .iter()
        .for_each(|&(name, width, grey)| folder.write_image(name, width, grey));
    let finished = folder.runs("in --out t.csv --out-dir out").expect(0, &["2 of 2", "out, t.csv"]);
    assert_eq!(finished.stdout, "in/9.png: 9\nin/10.png: 10\n");
    assert_eq!(folder.read_text("t.csv"), "file,level,width\nin/9.png,9,8\nin/10.png,10,9\n");
    assert_eq!((folder.read_image("out/9.f.png"), folder.path("out").read_dir().unwrap().count()), ((8, 246), 2));
    assert!(folder.runs("in --out level=t.json").stdout.contains("in/10.png: width = 9\n"));
    assert_eq!(
        json_of(&folder, "t.json"),
        json!([{"file": "in/9.png", "level": 9}, {"file": "in/10.png", "level": 10}])
    );
    folder.write("in/width.csv", "mine");
    folder.fails("run p.tin in --out-dir in --format csv --only width", 2, &["would replace", "width.csv"]);
    folder.runs("in --out-dir each --format csv --only width");
    assert_eq!(folder.read_text("each/width.csv"), "file,width\nin/9.png,8\nin/10.png,9\n");
}

#[test]
fn a_file_that_fails_has_no_rows_and_a_batch_that_fails_leaves_its_table() {
    let folder = Folder::new(CELLS);
    folder.write("none.npy", npy("|u1", "(1,)", &[0]));
    folder.write("many.npy", npy("|u1", "(5,)", &[1; 5]));
    let run = |files| Finished::of(&mut folder.command(&format!("run p.tin {files} --out t.csv --backend reference")));
    let expected = "file,id,half,count\nnone.npy,,,0\nv.npy,1,0.5,3\nv.npy,2,1.0,3\nv.npy,3,1.5,3\n";
    run("none.npy many.npy v.npy").expect(1, &["many.npy: ", "2 of 3"]);
    assert_eq!(folder.read_text("t.csv"), expected);
    run("many.npy").expect(1, &["0 of 1"]);
    assert_eq!(folder.read_text("t.csv"), expected);
    folder.fails("run p.tin v.npy t.csv --out t.csv", 2, &["would replace t.csv"]);
}

#[test]
#[cfg(unix)]
fn a_name_that_looks_like_a_formula_stays_text() {
    let folder = Folder::new("input v: u8[N]\nn() = -N\noutput n[]");
    let names = ["=1+1.npy", "@a.npy", "-1.npy", " +1.npy", "a;=1.npy", "a,\"b\".npy"];
    names.iter().for_each(|name| folder.write(name, folder.read("v.npy")));
    Finished::of(folder.command("run p.tin --backend reference --out t.csv --").args(names)).expect(0, &[]);
    let cells = ["'=1+1.npy", "'@a.npy", "'-1.npy", "' +1.npy", "\"a;=1.npy\"", "\"a,\"\"b\"\".npy\""];
    assert_eq!(folder.read_text("t.csv"), format!("file,n\n{},-3\n", cells.join(",-3\n")));
}
