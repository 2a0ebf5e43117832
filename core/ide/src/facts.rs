//! Each Func's region and placement from a compilation, keyed by name so that they survive an edit.

use rustc_hash::FxHashMap;
use tintype_compiler::compile::Compiled;
use tintype_compiler::explain::Storage;
use tintype_compiler::schedule::{LoopLevel, PlacedSchedule, Placement};
use tintype_ir::FuncId;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    funcs: FxHashMap<String, FuncFacts>,
    sizes: FxHashMap<String, i32>,
}

/// Text for display, with code in backquotes.
#[derive(Clone, Debug)]
pub(super) struct FuncFacts {
    pub region: String,
    /// `None` for inputs, tables and unused Funcs.
    pub placement: Option<String>,
}

impl Facts {
    pub fn of(compiled: &Compiled) -> Self {
        let placed = compiled.placed();
        let (pipeline, arguments) = (&placed.schedule.pipeline, &placed.schedule.arguments);
        let facts = |func| FuncFacts { region: region(placed, func), placement: placement(compiled, func) };
        let funcs = pipeline.funcs.iter_enumerated().map(|(id, func)| (func.name.clone(), facts(id))).collect();
        let sizes = pipeline.sizes.iter().map(|size| size.name.clone()).zip(arguments.sizes.iter().copied());
        Self { funcs, sizes: sizes.collect() }
    }

    pub(super) fn func(&self, name: &str) -> Option<&FuncFacts> {
        self.funcs.get(name)
    }

    pub(super) fn size(&self, name: &str) -> Option<i32> {
        self.sizes.get(name).copied()
    }
}

fn region(placed: &PlacedSchedule, func: FuncId) -> String {
    let Some(regions) = placed.regions.get(func) else { return "none, since no output needs it".to_owned() };
    let ranges: Vec<String> = regions.stored.iter().map(ToString::to_string).collect();
    if ranges.is_empty() { "a single value".to_owned() } else { format!("`[{}]`", ranges.join(", ")) }
}

fn placement(compiled: &Compiled, func: FuncId) -> Option<String> {
    let (placed, schedule, storage) = (compiled.placed(), &compiled.placed().schedule, Storage::of(compiled, func));
    Some(match (placed.placement(func), &schedule.of(func).compute) {
        (Placement::Inline, _) => "inline, wherever it is called".to_owned(),
        (Placement::PerCall, _) => "in registers, at each call".to_owned(),
        (Placement::Root, _) if schedule.is_output(func) => "at the root, into the output".to_owned(),
        (Placement::Root, _) => "at the root, into a buffer of its own".to_owned(),
        (Placement::Nested { slides } | Placement::Stepped { slides }, Some((LoopLevel::At(host, name), _))) => {
            let article = if storage == Storage::Buffer { "a " } else { "" };
            let sliding = if slides { ", sliding" } else { "" };
            format!("at loop `{name}` of `{}`, in {article}{storage}{sliding}", schedule.name(*host))
        }
        _ => return None,
    })
}
