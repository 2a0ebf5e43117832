//! A plan as data for the host. The `Plan` type in `executor.js` describes the same fields.

use serde::Serialize;
use tintype_ir::{Scalar, Type};
use tintype_plan::{self as plan, Plan, PortBuffer, Role, Watchdog, slots};

use super::slices;

/// All that the host needs to run a plan, but for the kernels' code.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    params: Vec<Param>,
    limits: RequiredLimits,
    allocations: Vec<Allocation>,
    buffers: Vec<Buffer>,
    submissions: Vec<Submission>,
    nvidia_submissions: Option<Vec<Submission>>,
    log: Option<Log>,
    kernels: Vec<Kernel>,
    serial_shader: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Port {
    name: String,
    #[serde(flatten)]
    layout: Layout,
    is_whole: bool,
    /// Without those that are streamed.
    parts: Vec<Part>,
    /// The bytes of an input's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<Vec<u8>>,
}

/// A box of an array, in a buffer of its own.
#[derive(Serialize, PartialEq)]
pub struct Part {
    origin: Vec<u64>,
    #[serde(flatten)]
    layout: Layout,
}

#[derive(Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Layout {
    r#type: &'static str,
    extents: Vec<u64>,
    strides: Vec<u64>,
    byte_length: u64,
    rows: Rows,
}

#[derive(Serialize, PartialEq)]
struct Rows {
    count: u64,
    bytes: u64,
    stride: u64,
}

#[derive(Serialize)]
struct Param {
    name: String,
    r#type: &'static str,
    default: Value,
    min: Value,
    max: Value,
    fixed: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Value {
    Bool(bool),
    Integer(i64),
    Float(f32),
    /// JavaScript's numbers would round a 64-bit integer.
    Digits(String),
}

/// Under WebGPU's names.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RequiredLimits {
    max_buffer_size: u64,
    max_storage_buffer_binding_size: u64,
    max_storage_buffers_per_shader_stage: u64,
    max_compute_workgroup_storage_size: u64,
    max_compute_invocations_per_workgroup: u64,
    max_compute_workgroup_size_x: u64,
    max_compute_workgroup_size_y: u64,
    max_compute_workgroup_size_z: u64,
}

#[derive(Serialize)]
struct Allocation {
    label: String,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    words: Option<Vec<u32>>,
}

#[derive(Serialize)]
struct Buffer {
    size: u64,
    /// None if no step uses it.
    #[serde(flatten)]
    memory: Option<Memory>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum Memory {
    Owned { allocation: usize },
    Port { port: usize, part: usize },
}

#[derive(Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Submission {
    steps: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    batch_steps: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    uploads: Vec<Transfer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    downloads: Vec<Transfer>,
}

#[derive(Serialize, PartialEq)]
#[serde(untagged)]
enum Step {
    Dispatch { kernel: usize, grid: [u32; 3] },
    Copy { from: usize, to: usize, offset: u64 },
    Loop { rounds: u32, until: Option<usize>, halves: [Vec<Step>; 2] },
}

#[derive(Serialize, PartialEq)]
struct Transfer {
    port: usize,
    part: Part,
    buffer: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Log {
    buffer: usize,
    header_words: u32,
    record_words: u32,
    capacity: u32,
    sites: Vec<LogSite>,
}

#[derive(Serialize)]
struct LogSite {
    span: [u32; 2],
    parts: Vec<SitePart>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum SitePart {
    Text(String),
    Value { r#type: &'static str },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Kernel {
    label: String,
    entry_point: String,
    bindings: Vec<usize>,
    has_params: bool,
}

impl Description {
    pub(super) fn new(plan: &Plan, entry_points: Vec<String>) -> Self {
        let mut memories = vec![None; plan.buffers.len()];
        let mut inputs = ports(plan, &mut memories);
        let outputs = inputs.split_off(plan.signature.inputs.len());
        let allocations = allocations(plan, &mut memories);
        let buffers = plan.buffers.iter().zip(memories).map(|(buffer, memory)| Buffer { size: buffer.bytes, memory });
        let for_laptop = submissions(plan, &Watchdog::LAPTOP);
        let for_nvidia = submissions(&slices::join(plan, &Watchdog::NVIDIA), &Watchdog::NVIDIA);
        Self {
            inputs,
            outputs,
            params: plan.signature.params.iter().map(Param::new).collect(),
            limits: RequiredLimits::new(plan),
            allocations,
            buffers: buffers.collect(),
            nvidia_submissions: (for_nvidia != for_laptop).then_some(for_nvidia),
            submissions: for_laptop,
            log: plan.log.as_ref().map(Log::new),
            kernels: plan.kernels.iter().zip(entry_points).map(|(kernel, name)| Kernel::new(kernel, name)).collect(),
            serial_shader: tintype_shaders::device::SERIAL,
        }
    }
}

/// The inputs and then the outputs. Fills in `memories` for their buffers.
fn ports(plan: &Plan, memories: &mut [Option<Memory>]) -> Vec<Port> {
    let inputs = plan.signature.inputs.iter().map(|input| (&input.name, &input.layout, input.default.as_ref()));
    let outputs = plan.signature.outputs.iter().map(|output| (&output.name, &output.layout, None));
    let mut ports: Vec<_> = (inputs.chain(outputs))
        .map(|(name, layout, default)| Port {
            name: name.clone(),
            layout: Layout::new(layout),
            is_whole: false,
            parts: Vec::new(),
            default: default.map(|default| default.bytes().to_vec()),
        })
        .collect();
    for PortBuffer { port: index, buffer, part, .. } in plan.ports().buffers.iter().filter(|it| !it.is_streamed) {
        let (port, part) = (&mut ports[*index], Part::new(part));
        memories[buffer.index()] = Some(Memory::Port { port: *index, part: port.parts.len() });
        port.is_whole = port.parts.is_empty() && part.layout == port.layout;
        port.parts.push(part);
    }
    ports
}

/// The slots of the transient buffers, then the tables and the log. Fills in `memories` for their buffers.
fn allocations(plan: &Plan, memories: &mut [Option<Memory>]) -> Vec<Allocation> {
    let mut allocations = Vec::new();
    let mut allocate = |buffers: &[plan::BufferId], size, words| {
        buffers.iter().for_each(|id| memories[id.index()] = Some(Memory::Owned { allocation: allocations.len() }));
        allocations.push(Allocation { label: plan.buffers[buffers[0]].name.clone(), size, words });
    };
    for slot in slots::assign(plan) {
        allocate(&slot.buffers, slot.bytes, None);
    }
    for (id, buffer) in plan.buffers.iter_enumerated() {
        match &buffer.role {
            Role::Constant(bytes) => {
                let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
                allocate(&[id], buffer.bytes, Some(words.collect()));
            }
            Role::Log => allocate(&[id], buffer.bytes, None),
            Role::Input { .. } | Role::Output { .. } | Role::Intermediate => {}
        }
    }
    allocations
}

/// Takes steps from `rest`, as far as the end of the enclosing loop's half.
fn steps(plan: &Plan, rest: &mut std::slice::Iter<plan::Step>) -> Vec<Step> {
    let mut taken = Vec::new();
    while let Some(&step) = rest.next() {
        taken.push(match step {
            plan::Step::Dispatch(kernel) => Step::Dispatch { kernel, grid: plan.kernels[kernel].grid },
            plan::Step::Copy { from, to, offset_bytes } => {
                Step::Copy { from: from.index(), to: to.index(), offset: offset_bytes }
            }
            plan::Step::Loop { rounds, until } => {
                let halves = [steps(plan, rest), steps(plan, rest)];
                Step::Loop { rounds, until: until.map(|flag| flag.index()), halves }
            }
            plan::Step::OddRounds | plan::Step::EndLoop => break,
        });
    }
    taken
}

fn submissions(plan: &Plan, watchdog: &Watchdog) -> Vec<Submission> {
    let transfer = |it: &PortBuffer| Transfer { port: it.port, part: Part::new(&it.part), buffer: it.buffer.index() };
    let submission = |submission: plan::Submission| Submission {
        steps: steps(plan, &mut plan.steps[submission.steps].iter()),
        batch_steps: submission.batch_steps,
        uploads: submission.uploads.iter().map(transfer).collect(),
        downloads: submission.downloads.iter().map(transfer).collect(),
    };
    plan.submissions(watchdog).into_iter().map(submission).collect()
}

impl Part {
    pub fn new(part: &plan::Part) -> Self {
        Self { origin: part.origin.clone(), layout: Layout::new(&part.layout) }
    }
}

impl Layout {
    fn new(layout: &plan::Layout) -> Self {
        Self {
            r#type: layout.ty().name(),
            extents: layout.extents().to_vec(),
            strides: layout.strides(),
            byte_length: layout.bytes(),
            rows: Rows { count: layout.rows(), bytes: layout.row_bytes(), stride: layout.padded_row_bytes() },
        }
    }
}

impl Param {
    fn new(param: &plan::ParamSpec) -> Self {
        let number = |value: Scalar| match value.ty {
            ty if ty.is_float() => Value::Float(value.to_f64() as f32),
            Type::I64 | Type::U64 => Value::Digits(value.to_string()),
            _ => Value::Integer(value.to_i64()),
        };
        let (value, [min, max]) = (param.value, param.declared.extremes().map(number));
        let default = if value.ty == Type::Bool { Value::Bool(value.bits != 0) } else { number(value) };
        Self { name: param.declared.name.clone(), r#type: value.ty.name(), default, min, max, fixed: param.is_fixed }
    }
}

impl RequiredLimits {
    fn new(plan: &Plan) -> Self {
        let max = |of: fn(&plan::Kernel) -> u64| plan.kernels.iter().map(of).max().unwrap_or(0);
        let bytes = plan.buffers.iter().map(|buffer| buffer.bytes).max().unwrap_or(0);
        Self {
            max_buffer_size: bytes,
            max_storage_buffer_binding_size: bytes,
            max_storage_buffers_per_shader_stage: max(|kernel| kernel.bindings().count() as u64),
            max_compute_workgroup_storage_size: max(plan::Kernel::workgroup_bytes),
            max_compute_invocations_per_workgroup: max(plan::Kernel::workgroup_threads),
            max_compute_workgroup_size_x: max(|kernel| kernel.workgroup_size[0].into()),
            max_compute_workgroup_size_y: max(|kernel| kernel.workgroup_size[1].into()),
            max_compute_workgroup_size_z: max(|kernel| kernel.workgroup_size[2].into()),
        }
    }
}

impl Log {
    fn new(log: &plan::Log) -> Self {
        let part = |part: &plan::SitePart| match part {
            plan::SitePart::Text(text) => SitePart::Text(text.clone()),
            plan::SitePart::Value(ty) => SitePart::Value { r#type: ty.name() },
        };
        let site = |site: &plan::LogSite| LogSite {
            span: [site.span.start, site.span.end],
            parts: site.parts.iter().map(part).collect(),
        };
        Self {
            buffer: log.buffer.index(),
            header_words: plan::Log::HEADER_WORDS,
            record_words: log.record_words,
            capacity: log.capacity,
            sites: log.sites.iter().map(site).collect(),
        }
    }
}

impl Kernel {
    fn new(kernel: &plan::Kernel, entry_point: String) -> Self {
        Self {
            label: kernel.name.clone(),
            entry_point,
            bindings: kernel.bindings().map(|(buffer, _)| buffer.index()).collect(),
            has_params: !kernel.params.is_empty(),
        }
    }
}
