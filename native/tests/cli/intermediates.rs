//! `--out` for any Func, and `--stats`.

use crate::Folder;

const STENCIL: &str = "input v: u8[N]
edge = repeat_edge(v)
wide(x) = print(f32(edge(x)) * 2)
pair(x) = (x, select(x == 1, nan, wide(x)))
unused(x) = x
f(x) = wide(x - 1) + wide(x + 1) + pair(x)[1]
output f[N]
schedule { f.gpu_tile(x, xo, xi, 2); wide.compute_at(f, xi) }";

#[test]
fn any_func_is_saved_over_its_inferred_region() {
    let folder = Folder::new(STENCIL);
    for backend in ["auto", "reference"] {
        let run = format!(
            "run p.tin --in v.npy --backend {backend} --out wide=w.npy --out wide=w.csv --out pair=p.csv --out pair[0]=x.json"
        );
        folder.succeeds(&run).expect(0, &["`wide` is saved over the region [-1..4]"]);
        assert_eq!(folder.read_npy("w.npy").1, [2.0_f32, 2.0, 4.0, 6.0, 6.0].map(f32::to_le_bytes).as_flattened());
        assert_eq!(folder.read_text("w.csv"), "x,wide\n-1,2.0\n0,2.0\n1,4.0\n2,6.0\n3,6.0\n");
        assert_eq!(folder.read_text("p.csv"), "pair[0],pair[1]\n0,2.0\n1,NaN\n2,6.0\n");
        assert_eq!(folder.read_text("x.json"), "[0, 1, 2]\n");
    }
    folder.fails("run p.tin --in v.npy --out wdie=a.npy", 2, &["`wdie`", "`wide`"]);
    folder.fails("run p.tin --in v.npy --out pair[2]=a.npy", 2, &["`pair[2]`"]);
    assert_eq!(folder.fails("run p.tin --in v.npy --out wide=a.png", 1, &["shape of an image"]).stdout, "");
}

#[test]
fn stats_describe_each_func() {
    let folder = Folder::new(&STENCIL.replace("print", ""));
    for backend in ["auto", "reference"] {
        let text = folder.succeeds(&format!("run p.tin --in v.npy --stats --out f.npy --backend {backend}")).stdout;
        let rows: Vec<_> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        let expected = [
            "Func type region least greatest mean NaN",
            "v u8 [0..3] 1 3 2.0 0",
            "edge u8 [-1..4] 1 3 2.0 0",
            "wide f32 [-1..4] 2.0 6.0 4.0 0",
            "pair[0] i32 [0..3] 0 2 1.0 0",
            "pair[1] f32 [0..3] 2.0 6.0 4.0 1",
            "unused i32 unused",
            "f f32 [0..3] 8.0 16.0 12.0 1",
        ];
        assert_eq!(rows, expected);
    }
}

#[test]
fn a_func_shows_what_the_pipeline_sees() {
    let folder = Folder::new(
        "input v: u8[N]\ntotal() = sum(v(i) for i in 0..N)\nchecked(x) = require(v(x) > 0, v(x))
         f(x) = select(v(x) > 0, checked(x), total() / 3)\noutput f[N]",
    );
    assert_eq!(
        folder.runs("--in 200,0,250 --out total=- --out checked=-").stdout,
        "total,checked\n450,200\n450,0\n450,250\n"
    );
    folder.write("p.tin", "input s: i32[1] = [0] from next\nmore(x) = s(x) + 1\nnext(x) = more(x) * 2\noutput next[1]");
    assert_eq!(folder.runs("--frames 3 --out more=-").stdout, "more\n7\n");
    folder.write(
        "p.tin",
        "#! data s 5 5\ninput s: i32[1] from next\nmore(x) = s(x) + 1\nnext(x) = more(x)\noutput next[1]",
    );
    assert_eq!(folder.runs("--out more=-").stdout, "more\n6\n");
}

#[test]
fn a_tuple_of_one_type_is_a_picture_s_channels_and_a_batch_saves_funcs_by_name() {
    let folder = Folder::new(
        "input img: u8[W, H]\nrgb(x, y) = (img(x, y), u8(1), u8(2))\nf(x, y) = rgb(x, y)[0]\noutput f[W, H]",
    );
    [("in/a.png", 3), ("in/b.png", 6)].iter().for_each(|&(name, width)| folder.write_image(name, width, 9));
    folder.succeeds("run p.tin in --out-dir out --only rgb --format png");
    assert_eq!(image::load_from_memory(&folder.read("out/a.rgb.png")).unwrap().as_bytes(), [9, 1, 2].repeat(24));
    assert_eq!((folder.read_image("out/b.rgb.png"), folder.path("out").read_dir().unwrap().count()), ((6, 9), 2));
}

#[test]
fn the_funcs_of_an_iteration_and_of_a_family_by_size_can_be_seen() {
    let folder = Folder::new(
        "input v: i32[N]\ndef step(u) {\n more(x) = u(x) * 2\n return more\n}\nlast = iterate(step, v, 3, 0..N)
         level[0] = last\nrepeat j in 1..N { level[j](x) = level[j - 1](x) + 1 }\nf(x) = level[N - 1](x)\noutput f[N]",
    );
    for backend in ["auto", "reference"] {
        let run = format!("run p.tin --in 1,2,3 --stats --out level[2]=l.json --out last=t.json --backend {backend}");
        let text = folder.succeeds(&run).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            text.contains("more i32 [0..3] in round 0 2 6 4.0 0") && text.contains("f i32 [0..3] 10 26 18.0 0"),
            "{text}"
        );
        assert_eq!(["l.json", "t.json"].map(|name| folder.read_text(name)), ["[10, 18, 26]\n", "[8, 16, 24]\n"]);
    }
}
