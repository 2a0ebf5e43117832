//! What each case of `tests/conformance/schedules` must do, worked out from its text and its sizes.
//!
//! - A root stage is one dispatch, unless it has no steps. Its innermost thread loop is axis x.
//! - A stored Func is evaluated once for each point stored, and an update once for each step that it takes.
//! - An inlined Func is evaluated once for each distinct point that a thread needs.
//! - A producer's tile is cut to its whole region, both in what it evaluates and in what it stores.
//! - A thread's own vector or register tile has no branches in it, so it may be evaluated whole where it overhangs.

use super::Expected;
use crate::cases::CaseRun;

pub fn for_case(name: &str) -> Option<fn(&CaseRun, &mut Expected)> {
    Some(match name {
        "atomic_updates" => atomic_updates,
        "bound_and_storage" => bound_and_storage,
        "default_placement" => default_placement,
        "fused_loops" => fused_loops,
        "many_workgroups" => many_workgroups,
        "nested_tails" => nested_tails,
        "parallel_scans" => parallel_scans,
        "partly_automatic" => partly_automatic,
        "register_tile" => register_tile,
        "repeat_in_schedule" => repeat_in_schedule,
        "rfactor_histogram" => rfactor_histogram,
        "rfactor_tail" => rfactor_tail,
        "shared_blur" => shared_blur,
        "shared_narrow_chain" => shared_narrow_chain,
        "shared_neighbours" => shared_neighbours,
        "shared_with_updates" => shared_with_updates,
        "sliding_in_registers" => sliding_in_registers,
        "sliding_in_workgroup" => sliding_in_workgroup,
        "staged_in_reduction" => staged_in_reduction,
        "tile_forms" => tile_forms,
        "tile_tails" => tile_tails,
        "vectorize_narrow" => vectorize_narrow,
        "wrappers" => wrappers,
        _ => return None,
    })
}

/// One dimension of a consumer, cut into tiles. Its producer needs `halo` more points than each tile has.
#[derive(Clone, Copy)]
struct Axis {
    extent: u64,
    tile: u64,
}

impl Axis {
    /// The producer's longest tile.
    fn stored(self, halo: u64) -> u64 {
        self.tile.min(self.extent) + halo
    }

    /// The producer's points over all tiles: each tile pays for the halo again.
    fn computed(self, halo: u64) -> u64 {
        self.extent + halo * self.extent.div_ceil(self.tile)
    }
}

fn axes([width, height]: [u64; 2], tile: [u64; 2]) -> (Axis, Axis) {
    (Axis { extent: width, tile: tile[0] }, Axis { extent: height, tile: tile[1] })
}

fn image(run: &CaseRun) -> [u64; 2] {
    [run.size("W"), run.size("H")]
}

fn atomic_updates(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    for func in ["count", "weight", "peak"] {
        e.default_mapping(func);
    }
    e.tiled("count.update(0)", [w, h], [16, 8]);
    e.tiled("weight.update(0)", [w, h], [32, 1]);
    // Block loops alone leave one thread, which walks its row.
    e.dispatch("peak.update(0)", &[1], h);
    let passes_filter = (0..w).flat_map(|i| (0..h).filter(move |j| (i + j) % 4 != 3)).count();
    e.evaluates("count", &[16, w * h]);
    e.evaluates("weight", &[5, passes_filter as u64]);
    e.evaluates("peak", &[64, w * h]);
}

fn bound_and_storage(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    let (x, y) = axes([w, h], [8, 8]);
    // `out` reads `pair` one to the right and one above; all three channels are unrolled in each thread.
    e.tiled("out", [w, h], [8, 8]).spans(&[x.stored(1), y.stored(1)]).holds(&[x.stored(1), y.stored(1), 3]);
    e.evaluates("out", &[3 * w * h]);
    e.evaluates("pair", &[3 * x.computed(1) * y.computed(1)]);
    // `pair` reads `lifted` one to the left and one below. A thread's three channels share three points of `edge`.
    e.tiled("lifted", [w + 2, h + 2], [16, 4]);
    e.evaluates("lifted", &[3 * (w + 2) * (h + 2)]);
    e.evaluates("edge", &[3 * (w + 2) * (h + 2)]);
}

fn default_placement(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    e.default_mapping("running");
    if w > 1 {
        e.default_mapping("running.update(0)");
    }
    e.default_mapping("out");
    e.evaluates("running", &[w * h, (w - 1) * h]);
    e.evaluates("out", &[w * h]);
    // For each point of `running`: `offset` once, and `column` at each of its two calls, in three steps.
    e.evaluates("offset", &[w * h]);
    e.evaluates("column", &[2 * w * h, 6 * w * h]);
    // Once for each of those steps, and once for each point of `out`.
    e.evaluates("twice", &[6 * w * h + w * h]);
    e.evaluates("edge", &[6 * w * h + w * h]);
}

fn fused_loops(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    e.tiled("bright", [3 * w * h], [64]);
    e.dispatch("planes", &[5 * 3], w.div_ceil(5) * h.div_ceil(3) * 3);
    e.evaluates("bright", &[3 * w * h]);
    e.evaluates("planes", &[3 * w * h]);
}

fn many_workgroups(_: &CaseRun, e: &mut Expected) {
    // The 65,536 workgroups must fold onto a second axis, which may overhang by less than one row.
    e.dispatch("out", &[64], 65_536).workgroups = Some(65_536..=65_536 + 65_534);
    e.evaluates("out", &[65_535 * 64 + 1]);
}

fn nested_tails(run: &CaseRun, e: &mut Expected) {
    let w = run.size("W");
    e.dispatch("f", &[1], 1);
    e.dispatch("f.update(0)", &[1], 1);
    // Threads take the outer part of 10 split by 3, then of 7 split by 4; there a workgroup takes three 7s.
    e.dispatch("g", &[10_u64.div_ceil(3)], w.div_ceil(10));
    e.dispatch("g.update(0)", &[7_u64.div_ceil(4)], w.div_ceil(7).div_ceil(3));
    e.evaluates("f", &[w, w]);
    e.evaluates("g", &[w, w]);
}

fn parallel_scans(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    e.tiled("run", [w, h], [16, 16]);
    // A thread for each row, then one for each column. A scan of one element has no steps.
    if w > 1 {
        e.tiled("run.update(0)", [h], [32]);
    }
    if h > 1 {
        e.tiled("run.update(1)", [w], [32]);
    }
    e.evaluates("run", &[w * h, (w - 1) * h, w * (h - 1)]);
}

fn partly_automatic(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    e.partial = true;
    // `out` reads `soft` one to each side.
    e.tiled("soft", [w + 2, h], [16, 8]);
    e.evaluates("soft", &[(w + 2) * h]);
    // The scheduler may give its threads a vector each, which overhangs.
    e.evaluates_between("out", 0, w * h..=w.next_multiple_of(4) * h);
}

fn register_tile(run: &CaseRun, e: &mut Expected) {
    let [n, k, m] = ["N", "K", "M"].map(|name| run.size(name));
    // A thread for each 4 x 2 tile. `acc` is in its registers, and tiles don't overlap.
    e.tiled("out", [n.div_ceil(4), m.div_ceil(2)], [8, 8]);
    let whole_tiles = n.next_multiple_of(4) * m.next_multiple_of(2);
    e.evaluates_between("acc", 0, n * m..=whole_tiles);
    e.evaluates_between("acc", 1, n * m * k..=whole_tiles * k);
    e.evaluates_between("out", 0, n * m..=whole_tiles);
}

fn repeat_in_schedule(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    e.tiled("out", [w, h], [16, 16]);
    e.evaluates("out", &[w * h]);
    // `out` needs an eighth of each extent of `level[3]`. Each level needs twice its extents of the one before.
    let extents = |j: u32| [w, h].map(|extent| extent.div_ceil(8) << (3 - j));
    for j in 1..=3 {
        let (level, [w, h], n) = (format!("level[{j}]"), extents(j), 16 >> j);
        // `dy` is halved in y only, so its tiles are twice as wide, and don't overlap.
        e.tiled(&level, [w, h], [n, 4]).shares([2 * n.min(w), h.min(4)]);
        e.evaluates(&level, &[w * h]);
        e.evaluates(&format!("{level}.dy"), &[2 * w * h]);
    }
    // Each thread of `level[1].dy` reads two points.
    e.evaluates("level[0]", &[extents(0).iter().product()]);
    e.evaluates("edge", &[extents(0).iter().product()]);
}

fn rfactor_histogram(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    // The partial Func has 32 bins for each row, and a thread fills each row's.
    e.tiled("count.y", [32, h], [32, 4]);
    e.tiled("count.y.update(0)", [h], [16]);
    e.evaluates("count.y", &[32 * h, w * h]);
    // A thread for each bin adds up the rows.
    e.tiled("count", [32], [32]);
    e.tiled("count.update(0)", [32], [32]);
    e.evaluates("count", &[32, 32 * h]);
}

fn rfactor_tail(run: &CaseRun, e: &mut Expected) {
    let n = run.size("N");
    // One partial sum for each run of 4, and one partial maximum for each place in a run of 64.
    let (chunks, lanes) = (n.div_ceil(4), 64);
    for stage in ["", ".update(0)"] {
        e.tiled(&format!("total.u{stage}"), [chunks], [32]);
        e.dispatch(&format!("total{stage}"), &[1], 1);
        e.tiled(&format!("peak.v{stage}"), [lanes], [64]);
        e.default_mapping(&format!("peak{stage}"));
    }
    e.dispatch("out", &[1], 1);
    e.evaluates("total.u", &[chunks, n]);
    e.evaluates("total", &[1, chunks]);
    e.evaluates("peak.v", &[lanes, n]);
    e.evaluates("peak", &[1, lanes]);
    e.evaluates("out", &[2]);
}

fn shared_blur(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    let (x, y) = axes([w, h], [16, 14]);
    // `across` is needed one above and one below, and each of its threads reads three points of `edge`.
    e.tiled("blur", [w, h], [16, 14]).shares([x.stored(0), y.stored(2)]);
    e.evaluates("blur", &[w * h]);
    e.evaluates("across", &[w * y.computed(2)]);
    e.evaluates("edge", &[3 * w * y.computed(2)]);
}

fn shared_narrow_chain(run: &CaseRun, e: &mut Expected) {
    let (w, h) = (run.size("W") - 3, run.size("H") - 2);
    let (x, y) = axes([w, h], [11, 9]);
    // `step` reaches one further right than `out`, and `rising` is that moved down; `mixed` adds one more each way.
    let halos = [("step", 1, 0), ("rising", 1, 0), ("mixed", 2, 2)];
    let out = e.tiled("out", [w, h], [11, 9]);
    for (_, across, down) in halos {
        out.shares([x.stored(across), y.stored(down)]);
    }
    for (func, across, down) in halos {
        e.evaluates(func, &[x.computed(across) * y.computed(down)]);
    }
    e.evaluates("out", &[w * h]);
}

fn shared_neighbours(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    let (x, y) = axes([w, h], [15, 15]);
    // `column` has no thread loops, so it adds no threads. Each row of tiles computes it again.
    e.tiled("g", [w, h], [15, 15]).shares([x.stored(1), y.stored(1)]).holds(&[x.stored(1)]);
    e.evaluates("g", &[w * h]);
    e.evaluates("ramp", &[x.computed(1) * y.computed(1)]);
    e.evaluates("column", &[x.computed(1) * h.div_ceil(15)]);
}

fn shared_with_updates(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    let (x, y) = axes([w, h], [13, 12]);
    // `box` is needed one to the right, one above and one below. Its first update takes five steps.
    e.tiled("out", [w, h], [13, 12]).shares([x.stored(1), y.stored(2)]);
    let points = x.computed(1) * y.computed(2);
    e.evaluates("out", &[w * h]);
    e.evaluates("box", &[points, 5 * points, points]);
    e.evaluates("edge", &[5 * points]);
}

fn sliding_in_registers(run: &CaseRun, e: &mut Expected) {
    let (w, h) = (run.size("W") - 2, run.size("H") - 2);
    let (_, y) = axes([w, h], [32, 8]);
    e.dispatch("out", &[32], w.div_ceil(32) * h.div_ceil(8));
    e.evaluates("out", &[w * h]);
    // One new row for each row of `out`, and two more to start each strip. Without sliding it would be 3 w h.
    e.evaluates("across", &[w * y.computed(2)]);
}

fn sliding_in_workgroup(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    let (x, y) = axes([w, h], [30, 10]);
    // The window is three rows, each one wider on both sides. Each row of a strip is computed once.
    e.dispatch("out", &[30], w.div_ceil(30) * h.div_ceil(10)).spans(&[x.stored(2)]).holds(&[x.stored(2), 3]);
    e.evaluates("out", &[w * h]);
    e.evaluates("square", &[x.computed(2) * y.computed(2)]);
    // Both of `square`'s calls are to one point.
    e.evaluates("edge", &[x.computed(2) * y.computed(2)]);
}

fn staged_in_reduction(run: &CaseRun, e: &mut Expected) {
    let [n, k, m] = ["N", "K", "M"].map(|name| run.size(name));
    e.tiled("out", [n, m], [8, 8]);
    e.tiled("out.update(0)", [n, m], [8, 8]).shares([k.min(8), m.min(8)]).shares([n.min(8), k.min(8)]);
    e.evaluates("out", &[n * m, n * m * k]);
    // Each column of tiles stages all of `a`, and each row of tiles all of `b`.
    e.evaluates("a.in(out)", &[k * m * n.div_ceil(8)]);
    e.evaluates("b.in(out)", &[n * k * m.div_ceil(8)]);
}

fn tile_forms(run: &CaseRun, e: &mut Expected) {
    let volume @ [w, h, d] = ["W", "H", "D"].map(|name| run.size(name));
    e.tiled("one", volume, [16, 1, 1]);
    // Its z is a serial loop within each thread.
    e.tiled("two", [w, h], [7, 3]);
    e.tiled("three", volume, [8, 4, 2]);
    e.tiled("four", volume, [4, 4, 4]);
    e.tiled("five", volume, [16, 8, 1]);
    for func in ["one", "two", "three", "four", "five"] {
        e.evaluates(func, &[w * h * d]);
    }
}

fn tile_tails(run: &CaseRun, e: &mut Expected) {
    let w = run.size("W");
    e.tiled("f", [w], [32]);
    e.tiled("f.update(0)", [w], [32]);
    e.evaluates("f", &[w, w]);
}

fn vectorize_narrow(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    // A thread for each vector, of 4 and of 8.
    e.tiled("bytes", [(w - 1).div_ceil(4), h], [8, 4]);
    e.tiled("shorts", [w.div_ceil(8), h], [4, 2]);
    e.evaluates_between("bytes", 0, (w - 1) * h..=(w - 1).next_multiple_of(4) * h);
    e.evaluates_between("shorts", 0, w * h..=w.next_multiple_of(8) * h);
}

fn wrappers(run: &CaseRun, e: &mut Expected) {
    let [w, h] = image(run);
    e.tiled("img.in()", [w, h], [8, 8]);
    e.tiled("half", [w, h], [16, 4]);
    e.tiled("turned", [h, w], [16, 16]).shares([w.min(16), h.min(16)]);
    e.tiled("plain", [w, h], [32, 2]);
    // Nothing has a halo, and both readers of `img` share its wrapper.
    for func in ["img.in()", "half", "half.in(turned)", "turned", "plain"] {
        e.evaluates(func, &[w * h]);
    }
}
