//! The host side of a `.cu` file: the constant tables, and the functions that size the scratch memory and launch a run.

use tintype_ir::Type;
use tintype_plan::names::identifier;
use tintype_plan::{BufferId, Cursor, Kernel, Log, Plan, PortBuffer, Ports, Role, Step, Uniform, slots};

use super::dynamic_shared_bytes;
use super::names::CudaNamer;
use super::params::{self, Argument};

/// As `cudaMalloc` aligns, so that an intermediate starts on a cache line.
const SLOT_ALIGNMENT: u64 = 256;
const WORDS_PER_LINE: usize = 8;

pub struct Host<'a> {
    pub plan: &'a Plan,
    pub params: &'a [Uniform],
    /// What the two functions' names start with.
    pub prefix: String,
    /// The variable that points to each buffer.
    pub pointers: Vec<String>,
    param_arguments: Vec<Argument>,
    /// The variables of a loop: the rounds done, the round of the next poll, and the flag's value.
    loop_variables: [String; 3],
    /// Each intermediate's offset in the scratch memory.
    offsets: Vec<(BufferId, u64)>,
    pub scratch_bytes: u64,
}

impl<'a> Host<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let params = plan.kernels.iter().map(|kernel| &kernel.params[..]).find(|params| !params.is_empty());
        let params = params.unwrap_or_default();
        let first_output = plan.ports().buffers.into_iter().find(|buffer| buffer.port >= plan.signature.inputs.len());
        let first_output = first_output.map_or("pipeline", |output| &plan.buffers[output.buffer].name);
        let mut namer = CudaNamer::reserving(["arguments", "error", "scratch", "stream"]);
        let pointers = plan.buffers.iter().map(|buffer| namer.fresh(&buffer.name)).collect();
        let param_arguments = params::arguments(plan, params, &mut namer);
        let loop_variables = ["rounds_done", "next_poll", "has_stopped"].map(|name| namer.fresh(name));
        let (mut offsets, mut scratch_bytes) = (Vec::new(), 0);
        for slot in slots::assign(plan) {
            offsets.extend(slot.buffers.iter().map(|&buffer| (buffer, scratch_bytes)));
            scratch_bytes += slot.bytes.next_multiple_of(SLOT_ALIGNMENT);
        }
        let prefix = identifier(first_output);
        Self { plan, params, prefix, pointers, param_arguments, loop_variables, offsets, scratch_bytes }
    }

    pub fn tables(&self) -> String {
        let table = |(id, contents): (BufferId, &[u8])| {
            let words = contents.as_chunks().0.iter().map(|&word| format!("{:#010x},", u32::from_le_bytes(word)));
            let words: Vec<_> = words.collect();
            let lines: String = words.chunks(WORDS_PER_LINE).map(|line| format!("    {}\n", line.join(" "))).collect();
            let length = self.plan.buffers[id].bytes / 4;
            format!("__device__ __align__(16) unsigned {}[{length}] = {{\n{lines}}};\n", self.table_name(id))
        };
        self.constants().map(table).collect()
    }

    pub fn functions(&self, entry_points: &[String]) -> String {
        let (prefix, scratch_bytes) = (&self.prefix, self.scratch_bytes);
        let arguments = self.arguments().join(",\n    ");
        let mut lines = self.prologue();
        lines.extend(self.steps(entry_points));
        let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
        format!(
            r#"#ifndef __CUDACC_RTC__
extern "C" size_t {prefix}_scratch_bytes(void) {{ return {scratch_bytes}; }}

extern "C" cudaError_t {prefix}_launch(
    {arguments}
) {{
{body}    return cudaSuccess;
}}
#endif
"#
        )
    }

    fn steps(&self, entry_points: &[String]) -> Vec<String> {
        let ([done, next_poll, _], mut lines, mut loops) = (&self.loop_variables, Vec::new(), Vec::new());
        for &step in &self.plan.steps {
            let indent = "    ".repeat(loops.len());
            let mut add = |line: String| lines.push(format!("{indent}{line}"));
            match step {
                Step::Dispatch(kernel) => {
                    self.launch(&self.plan.kernels[kernel], &entry_points[kernel]).into_iter().for_each(add);
                }
                Step::Copy { from, to, offset_bytes } => {
                    let (source, target) = (&self.pointers[from.index()], &self.pointers[to.index()]);
                    let bytes = self.plan.buffers[from].bytes;
                    let arguments = format!("(char*){target} + {offset_bytes}, {source}, {bytes}");
                    add(checked(format!("cudaMemcpyAsync({arguments}, cudaMemcpyDeviceToDevice, stream)")));
                }
                Step::Loop { rounds, until } => {
                    let poll =
                        until.map_or(String::new(), |_| format!(", {next_poll} = {}", Cursor::MIN_POLL_INTERVAL));
                    add(format!("for (unsigned {done} = 0{poll}; {done} != {rounds}u;) {{"));
                    loops.push((rounds, until));
                }
                Step::OddRounds | Step::EndLoop => {
                    let &(rounds, until) = loops.last().expect("a verified plan's loops are whole");
                    add(format!("if (++{done} == {rounds}u) break;"));
                    if step == Step::EndLoop {
                        until.into_iter().flat_map(|flag| self.poll(flag)).for_each(add);
                        loops.pop();
                        lines.push(format!("{}}}", "    ".repeat(loops.len())));
                    }
                }
            }
        }
        lines
    }

    /// Leaves a loop if the device has set `flag`. It waits for the stream, at growing intervals.
    fn poll(&self, flag: BufferId) -> [String; 8] {
        let ([done, next_poll, stopped], flag) = (&self.loop_variables, &self.pointers[flag.index()]);
        let (least, most) = (Cursor::MIN_POLL_INTERVAL, Cursor::MAX_POLL_INTERVAL);
        let copy = format!("cudaMemcpyAsync(&{stopped}, {flag}, 4, cudaMemcpyDeviceToHost, stream)");
        [
            format!("if ({done} >= {next_poll}) {{"),
            format!("    unsigned {stopped} = 0;"),
            format!("    {}", checked(copy)),
            format!("    {}", checked("cudaStreamSynchronize(stream)".into())),
            format!("    if ({stopped}) break;"),
            format!("    {next_poll} = {done} / 2 < {least} ? {least} : {done} / 2 > {most} ? {most} : {done} / 2;"),
            format!("    {next_poll} += {done};"),
            "}".into(),
        ]
    }

    fn arguments(&self) -> Vec<String> {
        let Ports { inputs, buffers, .. } = self.plan.ports();
        let ports = buffers.iter().map(|PortBuffer { port, buffer, part, .. }| {
            let access = if *port < inputs.len() { "const " } else { "" };
            format!("{access}{}* {}", element_type(part.layout.ty()), self.pointers[buffer.index()])
        });
        let params = self.param_arguments.iter().map(|param| param.declaration(self.params));
        let log = self.plan.log.iter().map(|log| format!("unsigned* {}", self.pointers[log.buffer.index()]));
        ports.chain(params).chain(log).chain(["void* scratch".into(), "cudaStream_t stream".into()]).collect()
    }

    /// Checks the arguments, defines the params and the other pointers, and empties the log.
    fn prologue(&self) -> Vec<String> {
        let given = self.plan.ports().buffers.into_iter().map(|port| port.buffer);
        let given = given.chain(self.plan.log.iter().map(|log| log.buffer)).map(|id| &*self.pointers[id.index()]);
        let addresses: Vec<_> = given.chain(["scratch"]).map(|pointer| format!("(size_t){pointer}")).collect();
        let mut lines = vec![format!("if (({}) % 16) return cudaErrorInvalidValue;", addresses.join(" | "))];
        lines.extend((!self.params.is_empty()).then(|| "Params params = {};".to_owned()));
        lines.extend(self.param_arguments.iter().flat_map(|param| param.lines(self.params)));
        for &(id, offset) in &self.offsets {
            lines.push(format!("void* const {} = (char*)scratch + {offset};", self.pointers[id.index()]));
        }
        for (id, _) in self.constants() {
            let pointer = &self.pointers[id.index()];
            lines.push(format!("void* {pointer};"));
            lines.push(checked(format!("cudaGetSymbolAddress(&{pointer}, ::{})", self.table_name(id))));
        }
        if let Some(log) = &self.plan.log {
            let (pointer, bytes) = (&self.pointers[log.buffer.index()], Log::HEADER_WORDS * 4);
            lines.push(checked(format!("cudaMemsetAsync({pointer}, 0, {bytes}, stream)")));
        }
        lines
    }

    fn launch(&self, kernel: &Kernel, entry_point: &str) -> Vec<String> {
        if kernel.grid.contains(&0) {
            return Vec::new();
        }
        let pointers = kernel.bindings().map(|(buffer, _)| &*self.pointers[buffer.index()]);
        let arguments = pointers.chain((!kernel.params.is_empty()).then_some("params"));
        let addresses: String = arguments.map(|argument| format!("(void*)&{argument}, ")).collect();
        let [grid, block] = [kernel.grid, kernel.workgroup_size].map(|[x, y, z]| format!("dim3({x}, {y}, {z})"));
        let shared = dynamic_shared_bytes(kernel);
        let allow =
            format!("cudaFuncSetAttribute({entry_point}, cudaFuncAttributeMaxDynamicSharedMemorySize, {shared})");
        // Unlike `<<<...>>>`, this gives the launch's own result, and leaves the caller's earlier errors alone.
        let call =
            format!("cudaLaunchKernel((const void*){entry_point}, {grid}, {block}, arguments, {shared}, stream)");
        let launch = [
            "{".into(),
            format!("    void* arguments[] = {{{addresses}nullptr}};"),
            format!("    {}", checked(call)),
            "}".into(),
        ];
        (shared > 0).then(|| checked(allow)).into_iter().chain(launch).collect()
    }

    fn constants(&self) -> impl Iterator<Item = (BufferId, &[u8])> {
        self.plan.buffers.iter_enumerated().filter_map(|(id, buffer)| match &buffer.role {
            Role::Constant(contents) => Some((id, &contents[..])),
            _ => None,
        })
    }

    fn table_name(&self, id: BufferId) -> String {
        format!("{}_{}_table", self.prefix, self.pointers[id.index()].trim_end_matches('_'))
    }
}

fn checked(call: String) -> String {
    format!("if (const cudaError_t error = {call}) return error;")
}

/// `f16` has no type without a header.
pub fn element_type(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::U8 => "unsigned char",
        Type::I8 => "signed char",
        Type::U16 => "unsigned short",
        Type::I16 => "short",
        Type::U32 => "unsigned",
        Type::I32 => "int",
        Type::U64 => "unsigned long long",
        Type::I64 => "long long",
        Type::F16 => "void",
        Type::F32 => "float",
        Type::F64 => "double",
    }
}
