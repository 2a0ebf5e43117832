//! Generated shaders and CUDA, for kernels that are built by hand.

use expect_test::expect_file;
use tintype_codegen::Language;
use tintype_ir::Type;
use tintype_plan::Binary::{Add, Lt, Mul};
use tintype_plan::Word::{Bool, F32, I32, U32};
use tintype_plan::{BinaryMath, BitCount, UnaryMath, *};

use crate::cases::message;
use crate::sketch::{Sketch, u32_array};

fn text(plan: &Verified, language: Language) -> Result<String, String> {
    Ok(String::from_utf8(tintype_codegen::source(plan, language).map_err(message)?).unwrap())
}

/// The names of the entry points in valid WGSL.
fn entry_points(wgsl: &str) -> Result<Vec<String>, String> {
    let module = naga::front::wgsl::parse_str(wgsl).map_err(|error| error.emit_to_string(wgsl))?;
    let mut validator = naga::valid::Validator::new(Default::default(), naga::valid::Capabilities::all());
    validator.validate(&module).map_err(|error| error.emit_to_string(wgsl))?;
    Ok(module.entry_points.into_iter().map(|entry_point| entry_point.name).collect())
}

/// Sends `plan` through every shading language, and gives its WGSL.
pub fn write_all(plan: &Verified) -> Result<String, String> {
    assert_eq!(tintype_codegen::source(plan, Language::Spirv).map_err(message)?[..4], 0x0723_0203_u32.to_le_bytes());
    assert_eq!(text(plan, Language::Msl)?.matches("kernel void ").count(), plan.kernels.len());
    assert_eq!(text(plan, Language::Hlsl)?.matches("[numthreads(").count(), plan.kernels.len());
    for kernel in 0..plan.kernels.len() {
        let shader = tintype_codegen::module(plan, kernel).map_err(message)?;
        let wgsl = shader.wgsl().map_err(message)?;
        let for_naga = wgsl.strip_prefix("enable subgroups;");
        assert_eq!(for_naga.is_some(), plan.kernels[kernel].uses_subgroups());
        assert_eq!(entry_points(for_naga.unwrap_or(&wgsl))?, [shader.entry_point]);
    }
    let wgsl = text(plan, Language::Wgsl)?;
    let names = entry_points(&wgsl)?;
    assert_eq!(names.len(), plan.kernels.len());
    assert!(names.iter().all(|name| wgsl.contains(&format!("// {name}: "))), "{wgsl}");
    Ok(wgsl)
}

fn every_statement() -> Verified {
    let k = Sketch::new(8);
    k.kernel().grid = [3, 1, 1];
    let (img, out) = (k.input(Shape::Vector, &u32_array(&[0; 96])), k.output(Shape::Vector, Type::U32, 96));
    let (bins, tile) = (k.global("bins", Role::Intermediate, Shape::Atomic, 16), k.tile(Shape::Scalar, 10));
    let sum = k.memory("sum", Space::Private, U32, Shape::Scalar, 1);
    let (thread, zero) = (k.thread(), k.i32(0));
    let x = k.named("x", k.binary(Add, k.binary(Mul, k.group(), k.i32(8)), thread));
    k.store(tile, thread, k.binary(Add, k.load(img, x), k.load(img, k.i32(6))));
    k.barrier();
    k.store(sum, zero, k.u32(0));
    let weight = k.binary(Add, k.param("gain", U32), k.u32(1));
    k.repeat(3, |i| {
        let tap = k.load(tile, k.binary(Add, thread, k.named("i", i)));
        k.store(sum, zero, k.binary(Add, k.load(sum, zero), k.binary(Mul, tap, weight)));
    });
    let blur = k.named("blur", k.load(sum, zero));
    let inside = || {
        let [first, _, third, _] = k.load_vector(img, x);
        k.store_vector(out, x, [first, blur, third, k.fetch_increment(bins, zero)]);
    };
    k.branch(k.binary(Lt, x, k.i32(20)), inside, || {
        k.atomic(AtomicOp::Max, bins, k.i32(1), k.load(bins, k.i32(2)));
        k.update(bins, k.binary(Binary::And, x, k.i32(3)), |old| k.binary(Mul, old, blur));
    });
    k.harden()
}

#[test]
fn writes_every_statement() {
    expect_file!["snapshots/statements.wgsl"].assert_eq(&write_all(&every_statement()).unwrap());
    expect_file!["snapshots/statements.ir"].assert_eq(&every_statement().to_string());
    expect_file!["snapshots/statements.cu"].assert_eq(&text(&every_statement(), Language::Cuda).unwrap());
}

#[test]
fn bindings_keep_their_numbers_in_msl_and_hlsl() {
    let plan = every_statement();
    let (msl, hlsl) = (text(&plan, Language::Msl).unwrap(), text(&plan, Language::Hlsl).unwrap());
    for slot in ["img_buffer [[buffer(0)]]", "bins_buffer [[buffer(2)]]", "params [[buffer(3)]]", "sizes [[buffer(4)]]"]
    {
        assert!(msl.contains(slot), "{slot} is not in {msl}");
    }
    for register in ["img_buffer : register(t0)", "bins_buffer : register(u2)", "params : register(b3)"] {
        assert!(hlsl.contains(register), "{register} is not in {hlsl}");
    }
}

#[test]
fn only_buffers_have_strides_in_spirv() {
    let spirv = tintype_codegen::source(&every_statement(), Language::Spirv).unwrap();
    let words: Vec<u32> = spirv.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    // `OpDecorate _ ArrayStride n`, for the vector buffers' type and the atomic buffer's, and none for the tile.
    let strides = words.windows(4).filter(|words| words[0] == 0x0004_0047 && words[2] == 6).map(|words| words[3]);
    assert_eq!(strides.collect::<Vec<_>>(), [16, 4]);
}

/// Each operation at every type that the verifier takes, so a rule that is too lax fails here.
#[test]
fn writes_every_operation() {
    use Binary::*;
    use Unary::*;
    let named = |op: Unary| (format!("{op:?}"), op);
    let mut unaries = Vec::from([Neg, Not, Abs].map(named));
    unaries.extend(BitCount::ALL.iter().map(|&count| (format!("{count:?}"), Count(count))));
    unaries.extend(UnaryMath::ALL.iter().map(|&function| (format!("{function:?}"), Unary::Math(function))));
    unaries.extend([Convert, Bitcast, PackHalf, UnpackHalf].map(named));
    let operators = [Add, Sub, Mul, Div, Rem, Min, Max, Shl, Shr, And, Or, Xor, Eq, Ne, Lt, Le];
    let mut binaries = Vec::from(operators.map(|op| (format!("{op:?}"), op)));
    binaries.extend(BinaryMath::ALL.iter().map(|&function| (format!("{function:?}"), Binary::Math(function))));
    let k = Sketch::new(1);
    let (i, u, f) = (k.param("i", I32), k.param("u", U32), k.param("f", F32));
    let operands = [k.named("b", k.binary(Lt, i, k.i32(0))), i, u, f];
    let count = k.named("count", k.binary(And, u, k.u32(31)));
    let keep_if_legal = |name: String, op| {
        for ty in [Bool, I32, U32, F32] {
            k.named(&name, k.op(op, ty));
            if k.verify().is_err() {
                k.kernel().body.pop();
            }
        }
    };
    for left in operands {
        let other = k.value(Op::Const(if k.ty(left) == F32 { 2f32.to_bits() } else { 1 }), k.ty(left));
        unaries.iter().for_each(|(name, op)| keep_if_legal(name.clone(), Op::Unary(*op, left)));
        for (name, op) in binaries.clone() {
            keep_if_legal(name, Op::Binary(op, left, if matches!(op, Shl | Shr) { count } else { other }));
        }
        keep_if_legal("Select".into(), Op::Select { condition: operands[0], then: left, otherwise: other });
    }
    expect_file!["snapshots/operations.wgsl"].assert_eq(&write_all(&k.verify().unwrap()).unwrap());
    expect_file!["snapshots/operations.ir"].assert_eq(&k.verify().unwrap().to_string());
    expect_file!["snapshots/operations.cu"].assert_eq(&text(&k.verify().unwrap(), Language::Cuda).unwrap());
}

#[test]
fn keeps_wgsl_from_evaluating_constants_that_it_would_reject() {
    let k = Sketch::new(1);
    let results = [
        k.binary(Binary::Shl, k.u32(u32::MAX), k.u32(4)),
        k.binary(Binary::Sub, k.i32(i32::MIN), k.i32(1)),
        k.binary(Mul, k.f32(f32::MAX), k.f32(f32::MIN)),
        k.binary(Binary::Div, k.f32(f32::from_bits(1)), k.f32(-0.0)),
        k.unary(Unary::Math(UnaryMath::Sqrt), k.f32(-1.0), F32),
        k.unary(Unary::Bitcast, k.u32(f32::INFINITY.to_bits()), F32),
        k.unary(Unary::PackHalf, k.f32(1e6), U32),
        k.binary(Binary::Div, k.u32(1), k.select(k.value(Op::Const(1), Bool), k.u32(0), k.u32(1))),
    ];
    let out = k.output(Shape::Scalar, Type::U32, 8);
    (0..).zip(results).for_each(|(index, result)| k.store(out, k.i32(index), k.bits(result)));
    expect_file!["snapshots/constants.wgsl"].assert_eq(&write_all(&k.harden()).unwrap());
}

#[test]
fn any_text_makes_a_safe_name() {
    let long = "x".repeat(10_000);
    let names = [
        "",
        "_",
        "__x",
        "_0",
        "7",
        "٣",
        "größe",
        "模糊",
        "level[2].dy",
        "filter",
        "main",
        "min",
        "float4",
        "metal",
        "Params",
        "params",
        "_e3",
        "x_1",
        "x",
        "x",
        "x_kernel",
        "x_2",
        "thread_id",
        "a\nEVIL!",
        "a\u{2028}EVIL!",
        "*/ EVIL! \\",
        &long,
    ];
    let mut plan = Plan::default();
    for (index, name) in names.into_iter().enumerate() {
        let k = Sketch::new(1);
        let buffer = plan.buffers.push(Buffer { name: name.into(), bytes: 16, role: Role::Intermediate });
        let global = k.memory(name, Space::Global { buffer, writable: true }, U32, Shape::Atomic, 4);
        let private = k.memory(names[(index + 1) % names.len()], Space::Private, U32, Shape::Scalar, 2);
        let params = names.map(|name| k.param(name, U32));
        plan.signature = k.plan().signature.clone();
        let least = k.named(name, k.binary(Binary::Min, params[index], params[0]));
        k.repeat(2, |i| k.store(private, k.named(name, i), least));
        k.update(global, k.thread(), |old| k.binary(Add, old, k.load(private, k.i32(0))));
        plan.kernels.push(Kernel { name: name.into(), ..k.kernel().clone() });
        plan.steps.push(Step::Dispatch(index));
    }
    let plan = verify(plan, &Target::WEBGPU).unwrap();
    let wgsl = write_all(&plan).unwrap();
    assert!(wgsl.contains("fn level_2_dy_kernel(") && wgsl.contains("fn gr_u00f6_u00df_e_kernel("), "{wgsl}");
    for code in [wgsl, text(&plan, Language::Msl).unwrap(), text(&plan, Language::Hlsl).unwrap()] {
        assert!(code.is_ascii() && !code.contains("EVIL!") && !code.contains('\\'), "{code}");
        assert!(!code.contains(&long[..100]));
    }
    // The plan's text keeps the names, escaped and in quotes.
    let text = plan.to_string();
    assert!(text.contains(r#"kernel a_EVIL_kernel "a\nEVIL!": "#) && text.contains(r#"param "模糊": u32"#), "{text}");
    assert!(!text.contains('\u{2028}') && text.lines().all(|line| !line.starts_with("EVIL!")), "{text}");
}

#[test]
fn breaks_a_long_chain_into_short_lines() {
    let k = Sketch::new(1);
    let (out, thread) = (k.output(Shape::Scalar, Type::U32, 1), k.thread());
    let last = (0..5000).fold(thread, |value, _| k.binary(Add, value, thread));
    k.store(out, thread, k.bits(last));
    let wgsl = write_all(&k.verify().unwrap()).unwrap();
    assert!(wgsl.lines().all(|line| line.len() <= 120));
}

/// Lowering never reuses an id like this, but a loaded plan may.
#[test]
fn cuda_forgets_the_range_of_an_index_after_its_loop() {
    let k = Sketch::new(1);
    let space = Space::Global { buffer: k.buffer("count", 16, Role::Intermediate), writable: true };
    let (memory, reused) = (k.memory("count", space, I32, Shape::Atomic, 4), k.repeat(2, |index| index));
    k.push(Stmt::Atomic { op: AtomicOp::Add, memory, index: k.i32(0), value: k.i32(1), old: Some(reused) });
    k.store(memory, k.i32(1), k.binary(Add, reused, k.i32(1)));
    assert!(text(&k.verify().unwrap(), Language::Cuda).unwrap().contains("wrapping_add(count_old, 1)"));
}
