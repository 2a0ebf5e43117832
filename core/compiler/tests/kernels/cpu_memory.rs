//! Plans for the CPU: dense buffers and narrow elements, as lowered, verified, interpreted and saved.

use tintype_codegen::{Generator, Language};
use tintype_compiler::compile::{Options, ScheduleChoice};
use tintype_compiler::partition;
use tintype_ir::diagnostic::DiagnosticKind;
use tintype_plan::{
    AtomicOp, Kernel, Narrow, Plan, Role, Shape, Space, Stmt, Target, Verified, ViolationKind, Word, load, verify,
};

use crate::cases::{CaseRun, check_each, message};
use crate::conformance::agrees;
use crate::sketch::{Sketch, assert_violates};

fn checked(run: &CaseRun) -> Result<Verified, String> {
    let plan = run.compile_for(Target::CPU)?;
    agrees(run, &load(&plan.save(), &Target::CPU).map_err(message)?)?;
    Ok(plan)
}

/// No row and no array is a whole number of words.
fn odd_run(source: &str) -> CaseRun {
    CaseRun::new("odd", source, "W=7,H=5")
}

fn shapes(plan: &Plan, wanted: fn(Space) -> bool) -> Vec<Shape> {
    let memories = plan.kernels.iter().flat_map(|kernel| &kernel.memories);
    memories.filter(|memory| wanted(memory.space)).map(|memory| memory.shape).collect()
}

#[test]
fn the_language_and_its_schedules_agree() {
    ["language", "schedules"].into_iter().for_each(|folder| check_each(folder, |run| checked(run).map(drop)));
}

#[test]
fn buffers_are_as_long_as_their_arrays_and_tiles_are_narrow() {
    let types = [("u8", Narrow::U8), ("i8", Narrow::I8), ("u16", Narrow::U16), ("i16", Narrow::I16)];
    for (ty, narrow) in types {
        let source = format!(
            "input img: {ty}[W, H]
            tile(x, y) = img(x, y) * 3
            out(x, y) = tile(x, y) / 2 + tile(x + 1, y)
            output out[W - 2, H]
            schedule {{ out.gpu_tile(x, y, xo, yo, xi, yi, 4, 2).vectorize(xi, 2)\n tile.compute_at(out, xo) }}"
        );
        let plan = checked(&odd_run(&source)).unwrap();
        let bytes: Vec<u64> = plan.buffers.iter().map(|buffer| buffer.bytes).collect();
        assert_eq!(bytes, [35, 25].map(|elements| elements * u64::from(narrow.bytes())));
        assert_eq!(shapes(&plan, |space| space != Space::Private), [Shape::Narrow(narrow); 3]);
        assert!(plan.to_string().contains(&format!("{ty} as i32[35]")), "{plan}");
    }
}

#[test]
fn scatters_tuples_and_iterations_take_narrow_types() {
    let sources = [
        "bins(b) = u8(250)
        bins(i32(img(x, y)) % 3) += img(x, y) for x in 0..W, y in 0..H
        output bins[3]
        schedule { bins.update(0).atomic().gpu_tile(x, xo, xi, 4).gpu_blocks(y) }",
        "mixed(x, y) = (img(x, y) > 9, f16(img(x, y)), i64(img(x, y)) * 3, i8(img(x, y)))
        alike(x, y) = (i16(img(x, y)) - 200, i16(mixed(x, y)[3]))
        out(x, y) = select(mixed(x, y)[0], f16(mixed(x, y)[2]), f16(alike(x, y)[0] + alike(x, y)[1]))
        half(x, y) = mixed(x, y)[1]
        output out[W, H]
        output half[W, H]
        schedule { mixed.compute_root()\n alike.compute_root() }",
        "table gain: i8 = [-3, 5, -7]
        out(x, y) = print_when(x + y == 0, gain(i32(img(x, y)) % 3), img(x, y) > 7)
        output out[W, H]",
        "def halve(f) {\n g(x, y) = f(x, y) / 2\n return g\n }
        def is_dark(old, new) = maximum(new(x, y) for x in 0..W, y in 0..H) < 40
        out = iterate_until(is_dark, halve, img, 9, 0..W, 0..H)
        output out[W, H]",
    ];
    for source in sources {
        checked(&odd_run(&format!("input img: u8[W, H]\n{source}"))).unwrap_or_else(|it| panic!("{source}: {it}"));
    }
}

#[test]
fn an_unrolled_sum_stores_its_accumulator_once_and_wraps_in_the_store() {
    let source = "input img: u8[W, H]
        total(x) = u8(0)
        total(x) += img(x, y) for y in 0..H
        out(x) = total(x) * 3
        output out[W]
        schedule { out.gpu_tile(x, xo, xi, 7)\n total.compute_at(out, xi)\n total.update(0).unroll(y) }";
    let plan = checked(&odd_run(source)).unwrap();
    let text = plan.to_string();
    let stores = text.lines().filter(|line| line.trim_start().starts_with("%total["));
    assert!(stores.count() <= 1 && !text.contains("& 255"), "{text}");
}

#[test]
fn parts_are_dense_too() {
    for ty in ["u8", "i16", "f32"] {
        let source = format!(
            "input img: {ty}[W, H]
            across(x, y) = img(x, y) + img(x + 1, y)
            out(x, y) = across(x, y) - across(x, y + 1)
            output out[W - 1, H - 1]"
        );
        let run = CaseRun::new("parts", &source, "W=51,H=41");
        let options = Options { target: Target::CPU.with_binding_bytes(1000), schedule: ScheduleChoice::File };
        let plan = partition::compile(&run.pipeline, &run.arguments, &options, |_| true).unwrap().plan;
        assert!(plan.is_partitioned && plan.kernels.iter().any(|kernel| kernel.name.ends_with(".copy")));
        agrees(&run, &plan).unwrap();
    }
}

#[test]
fn a_plan_is_for_a_cpu_or_for_gpus() {
    let run = odd_run("input img: f32[W, H]\nout(x, y) = img(x, y)\noutput out[W, H]");
    let [for_cpu, for_gpu] = [Target::CPU, Target::DESKTOP].map(|target| run.compile_for(target).unwrap());
    assert_violates(verify((*for_cpu).clone(), &Target::DESKTOP), ViolationKind::ExceedsTarget, "for the CPU");
    assert_violates(verify((*for_gpu).clone(), &Target::CPU), ViolationKind::ExceedsTarget, "for a GPU");
    for language in [Language::Wgsl, Language::Spirv, Language::Msl, Language::Hlsl, Language::Cuda, Language::Js] {
        let errors = [
            tintype_codegen::source(&for_cpu, language).unwrap_err(),
            tintype_codegen::listing(&for_cpu, language).err().unwrap(),
            Generator::for_each_kernel(&for_cpu, language).unwrap_err(),
        ];
        assert!(errors.iter().all(|it| it.kind == DiagnosticKind::Unsupported && it.message.contains("for the CPU")));
    }
}

#[test]
fn the_verifier_bounds_narrow_elements() {
    // A buffer of 7 bytes, whose first element indexes a table of 256 words.
    let lookup = |narrow, words, change: &dyn Fn(&mut Kernel)| {
        let k = Sketch::new(1);
        let space = Space::Global { buffer: k.buffer("bytes", 7, Role::Intermediate), writable: true };
        let memory = k.memory("bytes", space, Word::I32, Shape::Narrow(narrow), words);
        k.load(k.scratch(Shape::Scalar, 256), k.load(memory, k.thread()));
        change(&mut k.kernel());
        let plan = k.plan().clone();
        verify(plan, &Target::CPU)
    };
    let (malformed, unproved) = (ViolationKind::Malformed, ViolationKind::Unproved);
    lookup(Narrow::U8, 7, &|_| {}).unwrap();
    assert_violates(lookup(Narrow::U8, 8, &|_| {}), malformed, "overflow the 7 bytes");
    assert_violates(lookup(Narrow::U16, 4, &|_| {}), malformed, "overflow the 7 bytes");
    assert_violates(lookup(Narrow::I8, 7, &|_| {}), unproved, "an index into `scratch`");
    assert_violates(lookup(Narrow::U16, 3, &|_| {}), unproved, "an index into `scratch`");
    assert_violates(lookup(Narrow::U8, 7, &|it| it.workgroup_size[0] = 8), unproved, "an index into `bytes`");
    let private = |kernel: &mut Kernel| kernel.memories.raw[0].space = Space::Private;
    assert_violates(lookup(Narrow::U8, 7, &private), malformed, "can't have the shape");
    let add = |kernel: &mut Kernel| {
        let (memory, Stmt::Let(thread)) = (kernel.memories.indices().next().unwrap(), &kernel.body[0]) else { return };
        kernel.body.push(Stmt::Atomic { op: AtomicOp::Add, memory, index: *thread, value: *thread, old: None });
    };
    assert_violates(lookup(Narrow::U8, 7, &add), malformed, "takes no Atomic");
}
