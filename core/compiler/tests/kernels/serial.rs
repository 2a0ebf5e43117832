//! Saved plans: they load as they were, and no damaged or forged one gets past the verifier.

use fastrand::Rng;
use tintype_codegen::Language;
use tintype_compiler::compile::{Options, ScheduleChoice};
use tintype_compiler::partition;
use tintype_cpu::interpret;
use tintype_ir::arguments::ParamValue;
use tintype_ir::array::Array;
use tintype_ir::diagnostic::DiagnosticKind::{self, File, Limit, Unsupported};
use tintype_ir::{Arguments, Scalar, Type};
use tintype_plan::*;

use crate::cases::{CaseRun, message};
use crate::sketch::Sketch;

/// A default, params, a table, a log, and workgroup memory that needs zeroing.
const WHOLE: &str = r#"
    input v: f32[N]
    input w: f32[2] = [0.5, 0.25]
    param gain: f32 = 1.5 in 0.0..=4.0
    table order: i32 = [1, 0]
    heavy(x) = exp(v(x)) * gain
    out(x) = print_when(x == 3, sum(heavy(x + i) * w(order(i) % 2) for i in 0..2), "at", x)
    output out[N - 1]
    schedule { out.gpu_tile(x, xo, xi, 8); heavy.compute_at(out, xo).gpu_threads(x) }"#;

pub fn round_trip(plan: &Verified) -> Result<(), String> {
    let bytes = plan.save();
    let loaded = load(&bytes, plan.target()).map_err(message)?;
    let is_same = loaded.kernels == plan.kernels && loaded.save() == bytes && loaded.to_string() == plan.to_string();
    if is_same { Ok(()) } else { Err("the plan changed when it was saved and loaded".into()) }
}

fn whole() -> Verified {
    CaseRun::new("whole", WHOLE, "N=21").compile().unwrap()
}

/// Its ports are in several streamed parts.
fn partitioned() -> Verified {
    let run = CaseRun::new("parts", "input v: f32[N]\nout(x) = v(x) + v(x + 1)\noutput out[N - 1]", "N=200");
    let options = Options { target: Target::WEBGPU.with_memory_bytes(1200), schedule: ScheduleChoice::File };
    let plan = partition::compile(&run.pipeline, &run.arguments, &options, |_| false).unwrap().plan;
    assert!(plan.is_streamed());
    plan
}

fn kind_of_error(bytes: &[u8]) -> Option<DiagnosticKind> {
    load(bytes, &Target::WEBGPU).err().map(|error| error.kind)
}

/// Edits all but the checksum, and then corrects that, as a forger would.
fn with_checksum(mut bytes: Vec<u8>, edit: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    bytes.truncate(bytes.len() - 4);
    edit(&mut bytes);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

#[track_caller]
fn refuses(plan: &Plan, kind: DiagnosticKind, rule: &str, forge: impl FnOnce(&mut Plan)) {
    let mut forged = plan.clone();
    forge(&mut forged);
    let error = load(&forged.save(), &Target::WEBGPU).unwrap_err();
    assert!(error.kind == kind && error.message.contains(rule), "{error:?} is not {kind:?} with {rule:?}");
}

fn output_buffer(plan: &mut Plan) -> &mut Buffer {
    plan.buffers.iter_mut().rfind(|buffer| matches!(buffer.role, Role::Output { .. })).unwrap()
}

fn output_part(plan: &mut Plan) -> &mut Part {
    let Role::Output { part, .. } = &mut output_buffer(plan).role else { unreachable!() };
    part
}

#[test]
fn damaged_bytes_are_refused() {
    let bytes = whole().save();
    assert_eq!(kind_of_error(&bytes), None);
    for length in (0..bytes.len()).step_by(37) {
        assert_eq!(kind_of_error(&bytes[..length]), Some(File), "cut at {length}");
        let mut flipped = bytes.clone();
        flipped[length] ^= 1;
        assert_eq!(kind_of_error(&flipped), Some(File), "flipped at {length}");
    }
    assert_eq!(kind_of_error(&with_checksum(bytes.clone(), |bytes| bytes.truncate(200))), Some(File));
    assert_eq!(
        kind_of_error(&with_checksum(bytes, |bytes| bytes.insert("tintype plan ".len(), b'9'))),
        Some(Unsupported)
    );
}

#[test]
fn a_plan_for_a_larger_device_is_refused() {
    let bytes = whole().save();
    let few_iterations = Target { quirks: Quirks { max_loop_iterations: Some(1) }, ..Target::WEBGPU };
    for target in [Target::WEBGPU.with_workgroup_bytes(16), Target::WEBGPU.with_memory_bytes(100)] {
        assert_eq!(load(&bytes, &target).unwrap_err().kind, Limit);
    }
    let k = Sketch::new(1);
    k.repeat(2, |_| {});
    assert_eq!(load(&k.plan().save(), &few_iterations).unwrap_err().kind, Limit);
}

#[test]
fn nesting_is_bounded_while_decoding() {
    let nested = |depth| {
        let k = Sketch::new(1);
        let condition = k.value(Op::Const(1), Word::Bool);
        k.kernel().body = (0..depth).fold(vec![], |then, _| vec![Stmt::If { condition, then, otherwise: vec![] }]);
        kind_of_error(&k.plan().save())
    };
    assert_eq!([60, 61, 300].map(nested), [None, Some(Limit), Some(File)]);
}

#[test]
fn forged_kernels_are_refused() {
    let plan = whole();
    let absent = ValueId::from_index(u32::MAX as usize);
    assert!(!plan.kernels[0].repairs.zeros.is_empty());
    refuses(&plan, File, "may be outside", |plan| {
        plan.kernels[0].memories.iter_mut().find(|it| it.name == "v").unwrap().words = 4
    });
    refuses(&plan, File, "there is no value", |plan| plan.kernels[0].body.push(Stmt::Let(absent)));
    refuses(&plan, File, "there is no value", |plan| plan.kernels[0].repairs.clamps.push(absent));
    refuses(&plan, File, "is no clamp", |plan| plan.kernels[0].repairs.clamps = plan.kernels[0].repairs.zeros.clone());
    refuses(&plan, File, "may be read before", |plan| {
        // The marks claim a zeroing that is gone.
        let zeroing = plan.kernels[0].body.iter().position(|stmt| matches!(stmt, Stmt::If { .. })).unwrap();
        plan.kernels[0].body.remove(zeroing);
    });
    refuses(&plan, File, "isn't split", |plan| plan.kernels[0].splitting = Splitting::Slices(0));
    refuses(&plan, File, "no source has the span", |plan| plan.kernels[0].values.raw[0].span.end = u32::MAX);
    refuses(&plan, File, "there is no kernel", |plan| plan.steps.push(Step::Dispatch(usize::MAX)));
}

#[test]
fn forged_signatures_and_logs_are_refused() {
    let plan = whole();
    refuses(&plan, File, "bytes for contents", |plan| output_buffer(plan).bytes += 16);
    refuses(&plan, File, "signature lacks", |plan| plan.signature.outputs.clear());
    refuses(&plan, File, "ports have buffers", |plan| plan.signature.outputs.push(plan.signature.outputs[0].clone()));
    refuses(&plan, File, "words of params", |plan| plan.signature.params.clear());
    refuses(&plan, File, "is no f32", |plan| plan.signature.params[0].value = Scalar::i32(1));
    refuses(&plan, File, "default doesn't fit", |plan| plan.signature.inputs[1].default = Some(vec![0_u8].into()));
    refuses(&plan, File, "fed by no output", |plan| plan.signature.inputs[0].fed_by = Some(1));
    refuses(&plan, File, "doesn't declare", |plan| plan.log = None);
    refuses(&plan, File, "don't fit its sites", |plan| plan.log.as_mut().unwrap().sites.clear());
    refuses(&plan, File, "larger than the log", |plan| plan.log.as_mut().unwrap().capacity = 1);
}

#[test]
fn forged_parts_are_refused() {
    let plan = partitioned();
    round_trip(&plan).unwrap();
    refuses(&plan, File, "no part of its port", |plan| output_part(plan).origin[0] = u64::MAX);
    refuses(&plan, File, "no part of its port", |plan| output_part(plan).origin.clear());
    refuses(&plan, File, "don't cover it", |plan| {
        plan.signature.outputs[0].layout = Layout::new(Type::F32, vec![1 << 30])
    });
    refuses(&plan, File, "isn't partitioned", |plan| plan.is_partitioned = false);
    refuses(&plan, File, "no step uses it", |plan| plan.steps.clear());
}

#[test]
fn a_loaded_plan_binds_params_by_name() {
    let source = "param n: i32 = 4\nparam gain: f32 = 1.5 in 0.0..=4.0\nout(x) = x * gain\noutput out[n]";
    let plan = load(&CaseRun::new("params", source, "n=5").compile().unwrap().save(), &Target::WEBGPU).unwrap();
    let bind = |name: &str, value| {
        plan.signature.bind_params(&[(name.into(), ParamValue::Number(value))]).map_err(|error| error.kind)
    };
    assert_eq!(bind("gain", 2.0), Ok(vec![Scalar::i32(5), Scalar::from_f64(Type::F32, 2.0)]));
    assert_eq!(bind("n", 5.0), Ok(vec![Scalar::i32(5), Scalar::from_f64(Type::F32, 1.5)]));
    // Outside its range; not what the kernels were made for; unknown.
    for (name, value) in [("gain", 5.0), ("n", 4.0), ("gian", 1.0)] {
        assert_eq!(bind(name, value), Err(DiagnosticKind::Argument), "{name}");
    }
}

/// Most edits change a number, since any other seldom decodes.
fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    let numbers: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at] < b'A').collect();
    let (number, anywhere) = (numbers[random.usize(..numbers.len())], random.usize(..bytes.len()));
    match random.u8(..10) {
        0 => bytes[anywhere] = random.u8(..),
        1 => _ = bytes.remove(anywhere),
        // MessagePack's encodings of `u32::MAX`, 2^31 and `u64::MAX`.
        2 => _ = bytes.splice(number..=number, [0xce, 0xff, 0xff, 0xff, 0xff]),
        3 => _ = bytes.splice(number..=number, [0xce, 0x80, 0, 0, 0]),
        4 => _ = bytes.splice(number..=number, [0xcf].into_iter().chain([0xff; 8])),
        5 | 6 => bytes[number] ^= 1 << random.u8(..4),
        _ => bytes[number] = random.u8(..64),
    }
}

/// Does what hosts and back ends do with a plan. Says whether it was small enough to interpret.
fn use_plan(plan: &Verified) -> Result<bool, String> {
    plan.submissions(&plan.target().watchdog);
    for language in [Language::Wgsl, Language::Cuda, Language::Ir] {
        tintype_codegen::listing(plan, language).map_err(message)?;
    }
    tintype_codegen::js::describe(plan).map_err(message)?;
    let operations = plan.kernels.iter().map(Kernel::operations).fold(0, u64::saturating_add);
    let port_bytes = plan.signature.port_layouts().map(Layout::bytes).fold(0, u64::saturating_add);
    if operations > 100_000 || plan.memory_bytes().saturating_add(port_bytes) > 1 << 20 {
        return Ok(false);
    }
    let inputs: Vec<Array> = plan
        .signature
        .inputs
        .iter()
        .map(|input| input.layout.unpack(&vec![0; input.layout.bytes() as usize]))
        .collect();
    let arguments =
        Arguments { sizes: vec![], params: plan.signature.params.iter().map(|param| param.value).collect() };
    // Without the marks, the interpreter treats repairs as ordinary code.
    let mut unmarked = Plan::clone(plan);
    unmarked.kernels.iter_mut().for_each(|kernel| kernel.repairs = Repairs::default());
    match interpret::run(&verify(unmarked, plan.target()).unwrap(), &arguments.params, &Vec::from_iter(&inputs)) {
        // A mutant may still race, or leave an output undefined.
        Err(fault) if fault.kind.is_excluded_by_verifier() => Err(fault.message),
        _ => Ok(true),
    }
}

#[test]
fn mutated_plans_are_refused_or_safe() {
    let (mut refused, mut interpreted) = (0, 0);
    for saved in [whole().save(), partitioned().save()] {
        for seed in 0..600 {
            let mut random = Rng::with_seed(seed);
            let edit = |bytes: &mut Vec<u8>| (0..random.u8(1..3)).for_each(|_| mutate(bytes, &mut random));
            match load(&with_checksum(saved.clone(), edit), &Target::WEBGPU) {
                Ok(plan) => {
                    interpreted += u32::from(use_plan(&plan).unwrap_or_else(|fault| panic!("seed {seed}: {fault}")))
                }
                Err(error) => {
                    assert!([File, Limit, Unsupported].contains(&error.kind), "seed {seed}: {error:?}");
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > 300 && interpreted > 100, "{refused} were refused, and {interpreted} were interpreted");
}
