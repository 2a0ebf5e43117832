//! Snapshots of real lowerings, in the plan's text form. `UPDATE_EXPECT=1` rewrites them.

use expect_test::expect_file;

use crate::cases::CaseRun;

/// Each snapshot opens with its pipeline, so that it can be reviewed alone.
#[track_caller]
fn snapshot(name: &str, sizes: &str, source: &str) {
    let plan = CaseRun::new(name, source, sizes).compile().unwrap();
    let quoted: String = source.trim().lines().map(|line| format!("# {}\n", line.trim())).collect();
    expect_file![format!("snapshots/lowering/{name}.ir")].assert_eq(&format!("{quoted}\n{plan}"));
}

#[test]
fn pointwise() {
    let source = "
        input img: f32[W, H]
        param gain: f32 = 1.5 in 0.0..=4.0
        out(x, y) = sqrt(img(x, y)) * gain
        output out[W, H]
        schedule { out.gpu_tile(x, y, xo, yo, xi, yi, 16, 8) }";
    snapshot("pointwise", "W=64,H=32", source);
}

#[test]
fn stencil_with_a_tail() {
    let source = "
        input v: f32[N]
        edge = repeat_edge(v)
        out(x) = edge(x - 1) + 2 * edge(x) + edge(x + 1)
        output out[N]
        schedule { out.gpu_tile(x, xo, xi, 32) }";
    snapshot("stencil_with_a_tail", "N=100", source);
}

#[test]
fn workgroup_memory() {
    let source = "
        input v: f32[N]
        heavy(x) = exp(v(x))
        out(x) = heavy(x) + heavy(x + 2)
        output out[N - 2]
        schedule { out.gpu_tile(x, xo, xi, 32); heavy.compute_at(out, xo).gpu_threads(x) }";
    snapshot("workgroup_memory", "N=130", source);
}

#[test]
fn reduction() {
    let source = "
        input img: f32[W, H]
        total(x) = sum(img(x, y) for y in 0..H)
        output total[W]
        schedule { total.gpu_tile(x, xo, xi, 32) }";
    snapshot("reduction", "W=64,H=50", source);
}

#[test]
fn atomic_histogram() {
    let source = "
        input v: u32[N]
        bins(b) = 0
        bins(i32(v(i) % 16)) += 1 for i in 0..N
        output bins[16]
        schedule { bins.update(0).atomic().gpu_tile(i, io, ii, 64) }";
    snapshot("atomic_histogram", "N=256", source);
}

#[test]
fn scan() {
    let source = "
        input v: u32[256]
        run(x) = v(x)
        run(i) += run(i - 1) for i in 1..256
        output run[256]
        schedule { run.update(0).scan(16).compute_root() }";
    snapshot("scan", "", source);
}

#[test]
fn sliding_window() {
    let source = "
        input img: f32[W, H]
        heavy(x, y) = exp(img(x, y))
        out(x, y) = heavy(x, y) + heavy(x, y + 1) + heavy(x, y + 2)
        output out[W, H - 2]
        schedule {
            out.gpu_tile(x, xo, xi, 32).reorder(y, xi, xo)
            heavy.store_at(out, xi).compute_at(out, y)
        }";
    snapshot("sliding_window", "W=64,H=42", source);
}

#[test]
fn packed_bytes() {
    let source = "
        input img: u8[N]
        out(x) = 255 - img(x)
        output out[N]
        schedule { out.split(x, x, lane, 4).vectorize(lane).gpu_tile(x, xo, xi, 32) }";
    snapshot("packed_bytes", "N=256", source);
}

#[test]
fn each_statement_knows_its_source_line() {
    let source = "input v: f32[N]\nroot(x) = sqrt(v(x))\nf(x) = exp(root(x))\noutput f[N]";
    let listing = CaseRun::new("origins", source, "N=1").compile().unwrap().listing();
    let source_line = |mark: &str| {
        let origin = listing.origins[listing.text.lines().position(|line| line.contains(mark)).unwrap()];
        origin.map(|offset| source[..offset as usize].matches('\n').count())
    };
    assert_eq!(listing.origins.len(), listing.text.lines().count());
    assert_eq!(["sqrt(", "exp(", "dispatch"].map(source_line), [Some(1), Some(2), None]);
}
