//! Directives that the conformance cases don't use: stepped Funcs, shared tiles, sweeps, and the names of loops.

use tintype_compiler::compile::ScheduleChoice;
use tintype_cpu::interpret;
use tintype_plan::{Binary, Kernel, Op, Shape, Space, Step, Stmt, Target, Verified};

use crate::cases::CaseRun;
use crate::conformance::agrees;
use crate::pasting::pastes;

const BLUR: &str = "
input img: u8[W, H]
edge = repeat_edge(img)
across(x, y) = i32(edge(x - 1, y)) + edge(x + 1, y)
down(x, y) = across(x, y - 1) + across(x, y + 1)
out(x, y) = down(x, y) + down(x + 1, y)
output out[W, H]
";

const PRODUCT: &str = "
input a: i32[M, K]
input b: i32[K, N]
c(x, y) = sum(a(x, k) * b(k, y) for k in 0..K)
output c[M, N]
";

struct Checked(CaseRun, Verified);

#[track_caller]
fn checked(algorithm: &str, schedule: &str, sizes: &str) -> Checked {
    let run = CaseRun::new("case", &format!("{algorithm}\nschedule {{\n{schedule}\n}}"), sizes);
    let plan = run.compile().unwrap_or_else(|error| panic!("{schedule}: {error}"));
    agrees(&run, &plan).unwrap_or_else(|error| panic!("{algorithm}\n{schedule} at {sizes}: {error}"));
    pastes(&run, Target::WEBGPU, ScheduleChoice::File).unwrap();
    Checked(run, plan)
}

impl Checked {
    fn evaluations(&self, func: &str) -> u64 {
        let inputs = self.0.inputs();
        let report = interpret::run(&self.1, &self.0.arguments.params, &inputs.iter().collect::<Vec<_>>()).unwrap();
        report.evaluations[&(func.to_owned(), 0)]
    }

    fn dispatches(&self, kernel: &str) -> usize {
        self.1
            .steps
            .iter()
            .filter(|step| matches!(**step, Step::Dispatch(index) if self.1.kernels[index].name == kernel))
            .count()
    }

    fn bytes(&self, buffer: &str) -> u64 {
        self.1.buffers.iter().find(|other| other.name == buffer).unwrap().bytes
    }
}

const STRIPS: &str = "out.split(y, strip, y, 8).gpu_tile(x, y, xo, yo, xi, yi, 8, 4)";

#[test]
fn a_func_at_a_loop_outside_the_blocks_is_computed_a_strip_at_a_time() {
    let strips = checked(BLUR, &format!("{STRIPS}\nacross.compute_at(out, strip)"), "W=31,H=24");
    assert_eq!((strips.dispatches("across"), strips.dispatches("out")), (3, 3));
    assert_eq!(strips.1.kernels.len(), 4);
    assert_eq!((strips.evaluations("across"), strips.bytes("across")), (3 * 32 * 10, 32 * 10 * 4));
}

#[test]
fn a_stepped_func_that_is_stored_further_out_slides() {
    let strips = checked(BLUR, &format!("{STRIPS}\nacross.store_root().compute_at(out, strip)"), "W=31,H=21");
    assert_eq!((strips.dispatches("across"), strips.evaluations("across")), (3, 32 * 23));
}

#[test]
fn dispatched_loops_nest_and_host_any_func() {
    let own = "down.compute_at(out, strip).gpu_tile(x, xo, xi, 8)";
    for schedule in [
        format!("{STRIPS}\n{own}\nacross.compute_at(down, y)"),
        format!("{STRIPS}\n{own}\nacross.store_at(out, strip).compute_at(down, y)"),
        format!("{STRIPS}\n{own}\nacross.compute_at(down, xo).gpu_threads(x)\nedge.compute_at(out, strip)"),
        format!("{STRIPS}\ndown.compute_at(out, strip)\nacross.store_root().compute_at(down, y)"),
        format!("{STRIPS}\ndown.compute_at(out, xo).gpu_threads(x, y)\nacross.compute_at(out, strip)"),
        "out.split(y, a, y, 7).split(y, b, y, 3).gpu_blocks(x, a)\ndown.compute_at(out, b)\nacross.compute_at(out, a)"
            .into(),
        "out.gpu_tile(x, xo, xi, 32)\nedge.compute_at(out, y)".into(),
    ] {
        for sizes in ["W=1,H=1", "W=21,H=19"] {
            checked(BLUR, &schedule, sizes);
        }
    }
    let scan = "input v: i32[W, H]\ng(x, y) = print_when(y == 4, v(x, y))\ng(i, y) += g(i - 1, y) for i in 1..W\n\
                f(x, y) = g(x, y)\nf(x, j) += f(x, j - 1) * g(x, j) for j in 1..H\noutput f[W, H]";
    checked(
        scan,
        "f.gpu_blocks(x).split(y, j, y, 2)\nf.update(0).reorder(x, j).gpu_blocks(x)\ng.compute_at(f, j)",
        "W=5,H=7",
    );
}

const STAGED: &str = "
sum = c.reduction(0)
c.tile(x, y, xl, yl, 4, 2).gpu_tile(x, y, xo, yo, xi, yi, 4, 8).vectorize(xl).unroll(yl)
sum.compute_at(c, xi).unroll(x).unroll(y).update(0).split(k, ko, k, 8).reorder(x, y, k, ko).unroll(x).unroll(y)
a.in().compute_at(sum, ko).gpu_share().vectorize(_0, 4).gpu_threads(_0, _1)
b.in().compute_at(sum, ko).gpu_share().gpu_threads(_0).split(_1, turn, _1, 4).gpu_threads(_1)";

#[test]
fn threads_share_the_operands_of_a_loop_that_each_runs() {
    let product = checked(PRODUCT, STAGED, "M=32,K=24,N=48");
    assert_eq!(product.1.kernels[0].workgroup_bytes(), 2 * 16 * 8 * 4);
    // Each of the 2 × 3 workgroups loads its 16 rows or columns once.
    assert_eq!([product.evaluations("a.in()"), product.evaluations("b.in()")], [6 * 16 * 24; 2]);
    for sizes in ["M=1,K=1,N=1", "M=19,K=13,N=21"] {
        checked(PRODUCT, STAGED, sizes);
    }
}

const PREFETCHED: &str = "a.in().gpu_prefetch()\nb.in().gpu_prefetch()";

/// The body of the kernel's first loop, a letter for each run of barriers, loads from buffers or workgroup accesses.
fn loop_body(kernel: &Kernel) -> String {
    fn letters(kernel: &Kernel, block: &[Stmt], found: &mut Vec<char>) {
        for statement in block {
            let (memory, letter) = match statement {
                Stmt::Barrier => (None, '|'),
                Stmt::Store { memory, .. } | Stmt::StoreVector { memory, .. } => (Some(*memory), 'w'),
                Stmt::Let(value) => match kernel.values[*value].op {
                    Op::Load { memory, .. } | Op::LoadVector { memory, .. } => (Some(memory), 'r'),
                    _ => continue,
                },
                Stmt::If { then: inner, .. } | Stmt::For { body: inner, .. } => {
                    letters(kernel, inner, found);
                    continue;
                }
                _ => continue,
            };
            match memory.map(|memory| kernel.memories[memory].space) {
                Some(Space::Private) => {}
                Some(Space::Global { .. }) => found.push('L'),
                _ => found.push(letter),
            }
        }
    }
    let body = kernel.body.iter().find_map(|it| if let Stmt::For { body, .. } = it { Some(body) } else { None });
    let mut found = Vec::new();
    letters(kernel, body.unwrap(), &mut found);
    found.dedup();
    found.into_iter().collect()
}

#[test]
fn prefetched_operands_are_loaded_while_the_last_ones_are_multiplied() {
    let whole = format!("{STAGED}.unroll(turn)");
    let body_of = |schedule: &str| loop_body(&checked(PRODUCT, schedule, "M=32,K=24,N=48").1.kernels[0]);
    assert_eq!(body_of(&whole), "|LwLwLwLwLw|r");
    assert_eq!(body_of(&format!("{whole}\n{PREFETCHED}")), "|w|Lr");
    for sizes in ["M=1,K=1,N=1", "M=19,K=13,N=21", "M=19,K=29,N=21"] {
        checked(PRODUCT, &format!("{whole}\n{PREFETCHED}"), sizes);
        checked(PRODUCT, &format!("{STAGED}\n{PREFETCHED}"), sizes);
    }
}

#[test]
fn any_tile_at_a_serial_loop_can_be_prefetched() {
    let rows = "out.split(y, yo, y, 4).gpu_tile(x, xo, xi, 8)";
    for schedule in [
        format!("{rows}.reorder(y, yo, xi, xo)\nacross.compute_at(out, yo).unroll(x).unroll(y).gpu_prefetch()"),
        format!("{rows}.reorder(y, yo, xi, xo)\nacross.store_at(out, xi).compute_at(out, y).unroll(y).gpu_prefetch()"),
        format!("{rows}.reorder(y, xi, yo, xo)\nacross.compute_at(out, yo).gpu_threads(x, y).gpu_prefetch()"),
    ] {
        for sizes in ["W=1,H=1", "W=21,H=19"] {
            checked(BLUR, &schedule, sizes);
        }
    }
    let run = CaseRun::new("case", &format!("{BLUR}schedule {{ across.compute_root().gpu_prefetch() }}"), "W=9,H=9");
    assert!(run.compile().unwrap_err().contains("`across` isn't computed at a loop inside a workgroup"));
}

#[test]
fn a_shared_tile_cannot_read_private_registers() {
    let tiled = "out.gpu_tile(x, y, xo, yo, xi, yi, 8, 4)\ndown.compute_at(out, xi).gpu_share().gpu_threads(x, y)";
    checked(BLUR, &format!("{tiled}\nacross.compute_at(out, xi).gpu_share().gpu_threads(x)"), "W=19,H=9");
    checked(BLUR, &format!("{tiled}\nacross.compute_at(down, x)"), "W=19,H=9");
    let run = CaseRun::new("case", &format!("{BLUR}schedule {{ {tiled}\nacross.compute_at(out, xi) }}"), "W=19,H=9");
    assert!(run.compile().unwrap_err().contains("it reads `across`, which each thread keeps"));
}

#[test]
fn an_inlined_definition_is_stored_only_where_the_update_does_not_reach() {
    for (range, step, rows) in [("1..H", "- 1", 1), ("rev(0..H - 2)", "+ 2", 2), ("2..H - 1", "- 1", 9)] {
        let source = format!(
            "input v: i32[W, H]\nf(x, y) = v(x, y) + y\nf(x, j) = 3 * f(x, j {step}) + f(x, j) for j in {range}\noutput f[W, H]"
        );
        assert_eq!(checked(&source, "f.update(0).inline_definition()", "W=8,H=9").evaluations("f"), 8 * rows);
    }
}

#[test]
fn an_unrolled_scan_along_rows_moves_four_words_at_a_time() {
    for update in ["f(i - 1, y) for i in 1..W", "f(i + 1, y) for i in rev(0..W - 1)"] {
        let source = format!("input v: i32[W, H]\nf(x, y) = v(x, y)\nf(i, y) += {update}\noutput f[W, H]");
        let Checked(_, plan) = checked(&source, "f.update(0).inline_definition().unroll(i, 16)", "W=70,H=3");
        let kernel = &plan.kernels[1];
        assert!(kernel.memories.iter().all(|memory| memory.shape == Shape::Vector));
    }
}

#[test]
fn a_scan_runs_in_blocks() {
    for update in [
        "f(i, y) += f(i - 1, y) for i in 1..W",
        "f(i, y) = max(v(i, y), f(i + 1, y)) for i in rev(2..W - 3)",
        "f(x, j) = f(x, j - 1) - f(x, j) + j for j in 0..H",
        "f(i, j) *= f(i, j - 1) for i in 1..W - 1, j in 1..H",
    ] {
        let source = format!(
            "input v: i32[W, H]\ne = repeat_edge(v)\nf(x, y) = e(x, y) + x\n{update}\nf(0, y) += 1\noutput f[W, H]"
        );
        for schedule in ["f.update(0).scan(4).compute_root()", "f.update(0).scan(3).update(0).scan(2).compute_root()"] {
            for sizes in ["W=1,H=1", "W=23,H=14"] {
                checked(&source, schedule, sizes);
            }
        }
    }
}

#[test]
fn the_rows_of_a_separable_stencil_are_summed_once() {
    for (ty, weight) in
        [("u16", "u16((i + 3) * (j + 3))"), ("f32", "exp(-f32(i * i + j * j) / 4)"), ("f32", "(k + i) * (k - j)")]
    {
        let source = format!(
            "input v: {ty}[W, H]\nparam k: f32 = 7\nf(x, y) = sum({weight} * v(x + i + 2, y + j + 2) for i in -2..=2, j in -2..=2)\n\
             output f[W - 4, H - 4]"
        );
        let Checked(_, plan) = checked(&source, "f.unroll(y, 16).reorder(y.lane, x)", "W=6,H=20");
        let kernel = &plan.kernels[0];
        let is_product = |statement: &&Stmt| matches!(statement, Stmt::Let(value) if matches!(kernel.values[*value].op, Op::Binary(Binary::Mul, ..)));
        let products = kernel.body.iter().filter(is_product).count();
        // 20 rows of 5 taps, and 5 rows for each of 16 points, in place of 25 taps each.
        assert!((100..=5 * 20 + 5 * 16 + 10).contains(&products), "{weight}: {products}");
    }
}

#[test]
fn each_stage_numbers_its_own_lanes() {
    let schedule = "
        out.vectorize(x, 4).unroll(x, 2).reorder(x.lane2, x.lane)
        across.in().compute_root().vectorize(x, 4).reorder(y, x.lane)
        down.in().compute_root().vectorize(x, 4).reorder(y, x.lane)";
    checked(BLUR, schedule, "W=19,H=5");
}

#[test]
fn a_shadowed_variable_gets_a_numbered_loop() {
    let algorithm = "input v: i32[N]\nf(x) = x * sum(v(x) for x in 0..N)\noutput f[N]";
    let Checked(_, plan) = checked(algorithm, "f.reduction(0).compute_root().update(0).unroll(x).unroll(x2)", "N=9");
    assert_eq!(plan.kernels.len(), 3);
    // The scheduler names loops as a written schedule does, so it too must tell the two apart.
    let run = CaseRun::new("case", algorithm, "N=700");
    agrees(&run, &run.compile().unwrap()).unwrap();
    pastes(&run, Target::WEBGPU, ScheduleChoice::Auto).unwrap();
}
