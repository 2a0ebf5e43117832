//! Verified kernels to CUDA C++, which nvcc and NVRTC both take with no other file.
//!
//! `kernel`, `expression` and `matrix` translate a kernel, using `range`, `unroll` and `helpers`. `host`, `params` and
//! `preamble` add what a whole `.cu` file needs.

mod clamps;
mod expression;
mod helpers;
mod host;
mod kernel;
mod matrix;
mod names;
mod params;
mod preamble;
mod range;
mod unroll;

use tintype_plan::names::entry_points;
use tintype_plan::{Kernel, Listing, ParamSpec, Uniform, Verified, Word};

use helpers::Helpers;

/// The most shared memory that a kernel may declare. One that needs more is given it at launch.
const MAX_STATIC_SHARED_BYTES: u64 = 48 << 10;

/// One kernel as a translation unit of its own.
///
/// It takes a pointer for each of its bindings and then, if it has params, their bits in one struct.
#[derive(Clone, Debug)]
pub struct Unit {
    pub code: String,
    pub entry_point: String,
}

pub(crate) fn unit(kernel: &Kernel) -> Unit {
    let entry_point = entry_points(std::slice::from_ref(kernel)).remove(0);
    let mut helpers = Helpers::default();
    let function = kernel::write(kernel, &entry_point, &mut helpers);
    let [helpers, params] = [helpers.write(), params(&kernel.params, &[])].map(|text| Listing::without_origins(&text));
    let code = Listing::from_sections([helpers, params, function]).text;
    Unit { code, entry_point }
}

/// Translates the plan's kernel at this index.
pub fn kernel(plan: &Verified, kernel: usize) -> Unit {
    unit(&plan.kernels[kernel])
}

/// The whole plan, with a host function that launches it. That takes only the params that the plan doesn't depend on.
pub fn listing(plan: &Verified) -> Listing {
    let entry_points = entry_points(&plan.kernels);
    let host = host::Host::new(plan);
    let mut helpers = Helpers::default();
    let kernels = plan.kernels.iter().zip(&entry_points).map(|(it, name)| kernel::write(it, name, &mut helpers));
    let kernels = Listing::from_sections(kernels);
    let header = [preamble::write(&host), helpers.write(), params(host.params, &plan.signature.params), host.tables()];
    let (header, footer) = (header.map(|text| Listing::without_origins(&text)), host.functions(&entry_points));
    Listing::from_sections(header.into_iter().chain([kernels, Listing::without_origins(&footer)]))
}

/// The shared memory that a launch must ask for.
pub fn dynamic_shared_bytes(kernel: &Kernel) -> u64 {
    Some(kernel.workgroup_bytes())
        .filter(|&bytes| bytes > MAX_STATIC_SHARED_BYTES || kernel.tensor_cores().is_some())
        .unwrap_or(0)
}

/// The struct for the uniform buffer. With `specs`, its members default to the planned values.
fn params(params: &[Uniform], specs: &[ParamSpec]) -> String {
    let mut words = specs.iter().flat_map(|spec| spec.value.words().map(|word| (word, spec.is_fixed)));
    let member = |(param, name): (&Uniform, String)| {
        let declaration = format!("    {} {name}", type_name(param.ty));
        let Some((word, is_fixed)) = words.next() else { return declaration + ";\n" };
        let note = if is_fixed { "  // The kernels were planned for this value." } else { "" };
        format!("{declaration} = {};{note}\n", expression::literal(param.ty, word))
    };
    let members: String = params.iter().zip(member_names(params)).map(member).collect();
    if params.is_empty() { members } else { format!("struct Params {{\n{members}}};\n") }
}

fn member_names(params: &[Uniform]) -> Vec<String> {
    let mut namer = names::CudaNamer::default();
    params.iter().map(|param| namer.fresh(&param.name)).collect()
}

fn type_name(word: Word) -> &'static str {
    match word {
        Word::Bool => "bool",
        Word::I32 => "int",
        Word::U32 => "unsigned",
        Word::F32 => "float",
        Word::F64 => "double",
    }
}
