//! Verified kernels to CUDA C++, which nvcc and NVRTC both take with no other file.

mod expression;
mod helpers;
mod host;
mod kernel;
mod legend;
mod names;
mod params;
mod range;
mod unroll;

use super::Listing;
use helpers::Helpers;
use names::Namer;
use tintype_ir::{Param, ParamId, Scalar};
use tintype_plan::{Kernel, Uniform, Verified, Word};

/// The most shared memory that a kernel may declare. One that needs more is given it at launch.
const STATIC_SHARED_BYTES: u64 = 48 << 10;

/// One kernel as a translation unit of its own.
///
/// It takes a pointer for each of its bindings and then, if it has params, their bits in one struct.
#[derive(Clone, Debug)]
pub struct Unit {
    pub code: String,
    pub entry_point: String,
}

/// What a plan was made for, of one param.
#[derive(Clone, Debug)]
pub(super) struct Setting {
    name: String,
    value: Scalar,
    /// The least and the greatest value that it may take.
    extremes: [Scalar; 2],
    /// Whether the plan holds for no other value.
    is_fixed: bool,
}

pub(super) fn unit(kernel: &Kernel) -> Unit {
    let entry_point = super::names::entry_points(std::slice::from_ref(kernel)).remove(0);
    let mut helpers = Helpers::default();
    let function = kernel::write(kernel, &entry_point, &mut helpers);
    let code = sections([plain(&helpers.write()), plain(&params(&kernel.params, &[])), function]).text;
    Unit { code, entry_point }
}

/// Translates the plan's kernel at this index.
pub fn kernel(plan: &Verified, kernel: usize) -> Unit {
    unit(&plan.kernels[kernel])
}

/// The whole plan, with a host function that launches it. That takes only the params that the plan doesn't depend on.
pub fn listing(plan: &Verified, pipeline: &tintype_ir::Pipeline, params: &[(tintype_ir::Scalar, bool)]) -> Listing {
    let setting = |(id, param): (ParamId, &Param)| Setting {
        name: param.name.clone(),
        value: params[id.index()].0,
        extremes: param.extremes(),
        is_fixed: params[id.index()].1,
    };
    file(plan, &pipeline.params.iter().map(setting).collect::<Vec<_>>())
}

/// A param with no setting is left to the host function's caller.
pub(super) fn file(plan: &Verified, settings: &[Setting]) -> Listing {
    let entry_points = super::names::entry_points(&plan.kernels);
    let host = host::Host::new(plan, settings);
    let mut helpers = Helpers::default();
    let kernels = plan.kernels.iter().zip(&entry_points).map(|(it, name)| kernel::write(it, name, &mut helpers));
    let kernels = sections(kernels);
    let header = [legend::write(&host), helpers.write(), params(host.params, settings), host.tables()];
    sections(header.iter().map(|text| plain(text)).chain([kernels, plain(&host.functions(&entry_points))]))
}

/// The shared memory that a launch must ask for.
pub fn dynamic_shared_bytes(kernel: &Kernel) -> u64 {
    Some(kernel.workgroup_bytes()).filter(|&bytes| bytes > STATIC_SHARED_BYTES).unwrap_or(0)
}

fn params(params: &[Uniform], settings: &[Setting]) -> String {
    let mut words = settings.iter().flat_map(|setting| setting.value.words().map(|word| (word, setting.is_fixed)));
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
    let mut namer = Namer::default();
    params.iter().map(|param| namer.fresh(&param.name)).collect()
}

fn type_name(word: Word) -> &'static str {
    match word {
        Word::Bool => "bool",
        Word::I32 => "int",
        Word::U32 => "unsigned",
        Word::F32 => "float",
    }
}

/// Lines that come from no place in the source.
fn plain(text: &str) -> Listing {
    Listing { text: text.into(), origins: vec![None; text.lines().count()] }
}

/// With an empty line between any two.
fn sections(sections: impl IntoIterator<Item = Listing>) -> Listing {
    let mut whole = Listing::default();
    for section in sections.into_iter().filter(|section| !section.text.is_empty()) {
        if !whole.text.is_empty() {
            whole.push("", None);
        }
        whole.text += &section.text;
        whole.origins.extend(section.origins);
    }
    whole
}
