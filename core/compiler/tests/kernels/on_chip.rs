//! Butterflies and steps of a stencil that stay on chip, and gathers.

use tintype_plan::{Binary, Block, Kernel, Op, Shape, Stmt, Target, Unary, UnaryMath, Verified};

use crate::cases::CaseRun;
use crate::conformance::{agrees, needs_no_clamps};

/// Few threads fill it, so small runs get the plans of large ones.
const SMALL_GPU: Target = Target::WEBGPU.with_saturating_threads(8);

fn checked(source: &str, sizes: &str, target: Target) -> Verified {
    let run = CaseRun::new("case", source, sizes);
    let plan = run.compile_for(target).unwrap_or_else(|error| panic!("{error}\n{source}"));
    agrees(&run, &plan).and(needs_no_clamps(&plan)).unwrap_or_else(|error| panic!("{error}\n{source}"));
    plan
}

/// How many of the operations in a kernel's code `selects` accepts.
fn count(kernel: &Kernel, selects: impl Fn(Op) -> bool + Copy) -> usize {
    fn within(kernel: &Kernel, block: &Block, selects: impl Fn(Op) -> bool + Copy) -> usize {
        let own = block.iter().filter(|stmt| matches!(stmt, Stmt::Let(id) if selects(kernel.values[*id].op))).count();
        own + block.iter().flat_map(Stmt::inner_blocks).map(|inner| within(kernel, inner, selects)).sum::<usize>()
    }
    within(kernel, &kernel.body, selects)
}

/// Stockham passes over 64 samples along `i`, which is one of the two `vars`.
fn fourier(vars: &str) -> String {
    let [shape, first, second] =
        [("64", "R"), ("f", "r"), ("f + 32", "r")].map(|(i, r)| vars.replace('r', r).replace('i', i));
    format!(
        "#! tolerance 1e-4\ninput v: f32[{shape}]\np[0]({vars}) = (v({vars}), 0.0)\n\
         repeat s in 0..6 {{ p[s + 1]({vars}) = {{\n\
           let f = i / (2 << s) * (1 << s) + i % (1 << s)\n let turn = -pi * (i % (2 << s)) / (1 << s)\n\
           let (a, b) = p[s]({first})\n let (c, d) = p[s]({second})\n\
           (a + c * cos(turn) - d * sin(turn), b + c * sin(turn) + d * cos(turn))\n}} }}\n\
         out({vars}) = p[6]({vars})[0] + 2 * p[6]({vars})[1]\noutput out[{shape}]\n"
    )
}

#[test]
fn a_fourier_transform_along_either_axis_is_one_kernel() {
    for vars in ["i, r", "r, i"] {
        let plan = checked(&fourier(vars), "R=37", SMALL_GPU);
        assert_eq!(plan.kernels.len(), 1, "{vars}");
    }
}

#[test]
fn a_sorting_network_is_one_kernel_that_its_printed_schedule_gives_again() {
    let source = "input v: u8[32, R]\np[0](i, r) = v(i, r)\n\
        repeat m in 0..5 { repeat k in 0..=m { p[m * (m + 1) / 2 + k + 1](i, r) = {\n\
          let mine = p[m * (m + 1) / 2 + k](i, r)\n let other = p[m * (m + 1) / 2 + k](i ^ (1 << (m - k)), r)\n\
          select(((i & (1 << (m - k))) == 0) == ((i & (2 << m)) == 0), min(mine, other), max(mine, other))\n} } }\n\
        out = p[15]\noutput out[32, R]\n";
    let plan = checked(source, "R=70", SMALL_GPU);
    let run = CaseRun::new("sort", source, "R=70");
    let pasted = run.with_schedule(&run.compiled(SMALL_GPU).unwrap().schedule()).compile_for(SMALL_GPU).unwrap();
    assert_eq!([plan.kernels.len(), pasted.kernels[0].values.len()], [1, plan.kernels[0].values.len()]);
}

#[test]
fn a_thread_of_butterflies_shares_loads_and_twiddles_and_meets_no_bank_twice() {
    let schedule = "schedule {\n\
        out.split(i, i, low, 8).unroll(i).split(r, r, row, 4).fuse(low, row, t).reorder(i, t).gpu_threads(t).gpu_blocks(r)\n\
        p[3].compute_at(out, r).unroll(i, 8).fuse(i, r, t).gpu_threads(t)\n}";
    let kernel = &checked(&(fourier("i, r") + schedule), "R=8", Target::WEBGPU).kernels[0];
    let loads = count(kernel, |op| matches!(op, Op::Load { .. }));
    let sines = count(kernel, |op| matches!(op, Op::Unary(Unary::Math(UnaryMath::Sin), _)));
    assert_eq!((loads, sines), (8 + 2 * 8, 3));
    assert!(count(kernel, |op| matches!(op, Op::Binary(Binary::Xor, ..))) > 0);
    assert!(kernel.repairs.zeros.is_empty());
}

#[test]
fn a_chain_of_tiles_takes_turns_in_two_arrays_or_in_one() {
    let source = "input v: i32[128, R]\np[0](i, r) = v(i, r)\n\
        repeat s in 0..6 { p[s + 1](i, r) = p[s](i, r) - 3 * p[s](i ^ (1 << s), r) }\nout = p[6]\noutput out[128, R]\n\
        schedule { out.gpu_threads(i).gpu_blocks(r); repeat s in 1..6 { p[s].compute_at(out, r).gpu_threads(i) } }";
    for (limit, bytes) in [(16_384, 1024), (1000, 512)] {
        let plan = checked(source, "R=2", Target::WEBGPU.with_workgroup_bytes(limit));
        assert_eq!(plan.kernels[0].workgroup_bytes(), bytes);
    }
}

#[test]
fn bit_operations_and_periods_in_a_tiles_indices_are_exact() {
    let values = [
        "(x ^ 4) + 7 * (x ^ 31) + 11 * (x ^ 40) + 13 * ((x - 9) ^ 6)",
        "(x | 2) + 7 * (x | 24) + 11 * (x & 20) + 13 * (x & ~8) + 17 * ((x - 9) & -4) + 19 * ((3 * x) & 12)",
        "x / 32 + 7 * (x % 32) + 11 * ((x - 9) / 24) + 13 * ((x - 9) % 24)",
        "((x - 1) % 150 + 2) % 150 + 1000 * (((x + 1) % 150 - 3) % 150) + ((x + 1) % 150 - 3) / 150",
    ];
    let tiles =
        ["unroll(x, 8).gpu_tile(x, t, 8)", "split(x, x, low, 4).unroll(x, 4).fuse(low, x, x).gpu_tile(x, t, 16)"];
    for (value, tile) in values.into_iter().flat_map(|value| tiles.map(|tile| (value, tile))) {
        checked(&format!("f(x) = {value}\noutput f[150]\nschedule {{ f.{tile} }}"), "", Target::WEBGPU);
    }
}

#[test]
fn twiddles_are_as_accurate_as_any_sine() {
    for angle in ["2 * pi * x / 96", "-pi * (x + 3) / 25 - 0.3", "(95 - x) * 0.013", "(x - 48) * 0.01"] {
        let source = format!(
            "#! tolerance 2e-6\nf(x) = sin({angle})\ng(x) = cos({angle})\noutput f[96]\noutput g[96]\n\
             schedule {{ f.unroll(x, 8).gpu_threads(x); g.split(x, x, t, 12).unroll(x).gpu_threads(t) }}"
        );
        checked(&source, "", Target::WEBGPU);
    }
}

#[test]
fn the_packed_channels_of_a_gathered_pixel_share_their_loads() {
    for (ty, channels, loads) in [("u8", 3, 2), ("i8", 5, 2), ("u8", 7, 3), ("i16", 3, 2), ("f16", 5, 3)] {
        let source = format!(
            "input img: {ty}[{channels}, W, H]\ncopy(c, x, y) = img(c, x, y)\n\
             f(c, x, y) = f32(copy(c, (x * 5 + y) % W, y))\noutput f[{channels}, W, H]\n\
             schedule {{ copy.compute_root(); f.unroll(c).gpu_tile(x, y, xi, yi, 8, 4) }}"
        );
        let plan = checked(&source, "W=13,H=5", Target::WEBGPU);
        assert_eq!(count(&plan.kernels[1], |op| matches!(op, Op::Load { .. })), loads, "{channels} of {ty}");
    }
}

#[test]
fn a_rotation_gets_compact_warps() {
    let run = CaseRun::new("rotate", include_str!("../../../../tests/workloads/rotate.tin"), "W=6000,H=4000");
    assert!(run.compile_for(Target::H100_CUDA).unwrap().kernels[0].workgroup_size[0] <= 8);
}

#[test]
fn a_change_of_layout_moves_vectors_on_both_sides() {
    let source = "input v: f16[C, W, H]\nplanar(x, y, c) = v(c, x, y)\noutput planar[W, H, C]";
    let plan = CaseRun::new("layout", source, "C=64,W=1024,H=1024").compile_for(Target::H100_CUDA).unwrap();
    assert!(plan.kernels[0].memories.iter().all(|memory| memory.shape == Shape::Vector));
    checked(source, "C=24,W=21,H=3", SMALL_GPU);
}

#[test]
fn an_index_rounded_from_a_linear_float_needs_only_a_tile() {
    for index in [
        "floor(x * 2.9)",
        "round((x + 0.5) * 3000 / 1024 - 0.5)",
        "2990.5 - x * 2.9",
        "clamp(ceil(x / 0.3 - 7), 0, 2999)",
    ] {
        let source = format!(
            "p(x) = x * x\nf(x) = p(i32({index}) + 1)\noutput f[1024]\n\
             schedule {{ f.gpu_tile(x, xi, 32); p.compute_at(f, x).gpu_threads(x) }}"
        );
        assert!(checked(&source, "", Target::WEBGPU).kernels[0].workgroup_bytes() <= 4 * 112, "{index}");
    }
}

#[test]
fn a_network_of_pointwise_funcs_is_one_kernel() {
    let source = "input img: u8[W, H]\ne = repeat_edge(img)\n\
        repeat k in 0..15 { s[0, k](x, y) = e(x + k % 5 - 2, y + k / 5 - 1) }\n\
        repeat r in 0..15 { repeat k in 0..15 {\n\
          if (k + r) % 2 == 0 && k < 14 { s[r + 1, k](x, y) = min(s[r, k](x, y), s[r, k + 1](x, y)) }\n\
          else if (k + r) % 2 == 1 && k > 0 { s[r + 1, k](x, y) = max(s[r, k](x, y), s[r, k - 1](x, y)) }\n\
          else { s[r + 1, k](x, y) = s[r, k](x, y) }\n} }\nmedian(x, y) = s[15, 7](x, y)\noutput median[W, H]";
    assert_eq!(CaseRun::new("median", source, "W=4096,H=4096").compile().unwrap().kernels.len(), 1);
}

/// Six steps of a wave, whose state is the last two, and of a reaction between two fields on a torus.
const COUPLED: [&str; 2] = [
    "input a: i32[W, H]\nu[0] = a\nu[1] = a\nrepeat t in 1..=6 {\n e[t] = constant_exterior(u[t], 0, 0..W, 0..H)\n\
     u[t + 1](x, y) = e[t](x - 1, y) + e[t](x + 1, y) + e[t](x, y - 1) + e[t](x, y + 1) - u[t - 1](x, y)\n}\n\
     out = u[7]\noutput out[W, H]\n",
    "input a: i32[W, H]\nu[0] = a\nv[0] = a\n\
     def around(g, x, y) = { let f = repeat_image(g, 0..W, 0..H); f(x - 1, y) + f(x + 1, y) + f(x, y - 1) + f(x, y + 1) }\n\
     repeat t in 0..6 {\n u[t + 1](x, y) = around(u[t], x, y) - v[t](x, y)\n v[t + 1](x, y) = around(v[t], x, y) ^ u[t](x, y)\n}\n\
     out(x, y) = u[6](x, y) + v[6](x, y)\noutput out[W, H]\n",
];

#[test]
fn coupled_fields_take_several_steps_in_each_kernel() {
    for source in COUPLED {
        let run = CaseRun::new("coupled", source, "W=4096,H=4096");
        let compiled = run.compiled(Target::H100_VULKAN).unwrap();
        assert!(compiled.plan.kernels.len() <= 3, "{source}");
        checked(&format!("{source}{}", compiled.schedule()), "W=21,H=18", Target::H100_VULKAN);
    }
}

#[test]
fn a_field_that_lasts_for_two_steps_passes_through_their_pairs() {
    let schedule = "schedule { u[5].pair_with(u[4]).compute_root(); u[4].pair_with(u[3]).compute_root() }";
    let plan = checked(&format!("{}{schedule}", COUPLED[0]), "W=9,H=7", Target::WEBGPU);
    assert_eq!(plan.kernels.iter().map(|kernel| kernel.bindings().count()).collect::<Vec<_>>(), [2, 2, 2]);
}

#[test]
fn inlined_steps_share_as_much_at_an_edge_as_in_the_interior() {
    for (boundary, sizes) in
        ["repeat_edge", "repeat_image"].into_iter().flat_map(|it| [(it, "W=32,H=24"), (it, "W=37,H=18")])
    {
        let source = format!(
            "input v: i32[W, H]\ns[0] = v\nrepeat t in 0..3 {{\n e[t] = {boundary}(s[t], 0..W, 0..H)\n\
             s[t + 1](x, y) = e[t](x - 1, y) + 3 * e[t](x + 1, y) + 5 * e[t](x, y - 1) + 7 * e[t](x, y + 1) + e[t](x, y)\n}}\n\
             out = s[3]\noutput out[W, H]\n\
             schedule {{ out.tile(x, y, xi, yi, 4, 2).unroll(xi).unroll(yi).gpu_tile(x, y, xt, yt, 2, 2) }}"
        );
        // The points within three steps of a tile, at most once in each version.
        let loads = count(&checked(&source, sizes, Target::WEBGPU).kernels[0], |op| matches!(op, Op::Load { .. }));
        assert!(loads <= 2 * (8 + 3 * 12 + 3 * 4), "{loads} loads for {boundary} at {sizes}");
    }
}

#[test]
fn a_tile_with_a_ragged_last_vector_keeps_a_version_for_the_interior() {
    let source = "input v: f32[W, H]\ne = repeat_edge(v)\np(x, y) = e(x, y - 1) + e(x, y) + e(x, y + 1)\n\
        f(x, y) = p(x - 3, y) + p(x + 3, y)\noutput f[W, H]\n\
        schedule { f.gpu_tile(x, y, xi, yi, 128, 2); p.compute_at(f, x).vectorize(x, 4).fuse(x, y, x).gpu_threads(x) }";
    let kernel = &CaseRun::new("ragged", source, "W=4096,H=512").compile().unwrap().kernels[0];
    assert!(kernel.values.iter().any(|value| value.name.as_deref() == Some("interior")));
}

#[test]
fn only_funcs_that_are_needed_alike_can_be_paired() {
    let algorithm =
        "input a: i32[9]\nf(x) = a(x) * 2\ng(x) = a(x + 1) * 3\nh(x, y) = f(x) + g(x / 2) + y\noutput h[9, 2]\n";
    for (pair, why) in [
        ("f.pair_with(f)", "they are one Func"),
        ("f.pair_with(a)", "that is data"),
        ("f.pair_with(h)", "they have 1 and 2 dimensions"),
        ("f.pair_with(g)", "only the other is needed"),
    ] {
        let error = CaseRun::new("pair", &format!("{algorithm}schedule {{ {pair} }}"), "").compile().unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}
