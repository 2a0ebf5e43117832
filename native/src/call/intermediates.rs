//! The values of Funcs that are not outputs. They come from a run of their own, so the pipeline's schedule stands.

use std::num::NonZeroU32;
use std::sync::Arc;

use pollster::block_on;
use tintype_runtime::compiler::explain::{Probe, probe_all, probe_region};
use tintype_runtime::compiler::ir::bounds::Regions;
use tintype_runtime::compiler::ir::interval::{Interval, Region, point_count};
use tintype_runtime::compiler::ir::normalize::normalize;
use tintype_runtime::compiler::ir::{self, FuncId, IterationId, Nesting};
use tintype_runtime::files::Table;
use tintype_runtime::{Array, Binding, Call, Device, Diagnostic, Extent, Pipeline, Port, Runner, Type};

use super::{memory, requests};
use crate::failure::Failure;

/// The Funcs of one run.
pub struct Intermediates {
    binding: Binding,
    regions: Regions,
    nesting: Nesting,
    /// By Func: the types that hold its values. An exact total's is wider than the declared one.
    types: Vec<Vec<Type>>,
}

/// A Func or one part of it, over its region.
pub struct Intermediate {
    name: String,
    pub probes: Vec<Probe>,
}

impl Intermediates {
    pub fn new(pipeline: &Pipeline, call: &Call) -> Result<Self, Failure> {
        let binding = pipeline.bind(call)?;
        let ir = binding.pipeline().ir();
        let (normalized, regions) = normalize(ir, binding.arguments())?;
        let types = ir.funcs.iter().zip(&normalized.funcs).map(|(declared, stored)| {
            let holder = |(&declared, &stored): (&Type, &Type)| if declared.is_integer() { stored } else { declared };
            declared.types.iter().zip(&stored.types).map(holder).collect()
        });
        Ok(Self { types: types.collect(), regions, nesting: Nesting::of(ir), binding })
    }

    pub fn ir(&self) -> &ir::Pipeline {
        self.binding.pipeline().ir()
    }

    /// The iteration in whose rounds `func` changes. It is shown in round 0, by a run that goes no further.
    pub fn iteration(&self, func: FuncId) -> Option<IterationId> {
        self.nesting.innermost(func)
    }

    /// An animation needs all the rounds of its earlier frames.
    fn is_out_of_reach(&self, func: FuncId) -> bool {
        self.iteration(func).is_some() && self.ir().inputs().any(|(_, input)| input.fed_by.is_some())
    }

    /// The region, and the round if it matters.
    pub fn place(&self, probe: &Probe) -> String {
        region_text(&probe.region) + if self.iteration(probe.func).is_some() { " in round 0" } else { "" }
    }

    /// What the outputs need of a computed Func, or all of an input. The error says why there is no such region.
    pub fn inferred_region(&self, func: FuncId) -> Result<Region, &'static str> {
        if self.is_out_of_reach(func) {
            return Err("changes with each round");
        }
        if !self.ir().funcs[func].is_computed() {
            return probe_region(self.ir(), self.binding.arguments(), func).map_err(|_| "unknown");
        }
        let needed = &self.regions.get(func).ok_or("unused")?.needed;
        needed.iter().all(|interval| interval.is_bounded()).then(|| needed.clone()).ok_or("unbounded")
    }

    pub fn probes(&self, func: FuncId, region: &Region) -> Vec<Probe> {
        let types = self.types[func.index()].iter().enumerate();
        types.map(|(component, &ty)| Probe { func, component, ty, region: region.clone() }).collect()
    }

    /// Where the Func has no inferred region, it takes the first output's extents.
    pub fn find(&self, name: &str) -> Result<Intermediate, Failure> {
        let position = |name: &str| self.ir().funcs.position(|func| func.name == name);
        let part = || {
            let (whole, part) = name.strip_suffix(']')?.rsplit_once('[')?;
            let (func, part) = (position(whole)?, part.parse::<usize>().ok()?);
            (part < self.types[func.index()].len()).then_some((func, Some(part)))
        };
        let found = position(name).map(|func| (func, None)).or_else(part);
        let (func, part) = found.ok_or_else(|| requests::unknown(self.binding.pipeline(), name))?;
        if self.is_out_of_reach(func) {
            let message = format!("`{name}` changes with each round of an `iterate`, so an animation can't save it");
            return Err(Diagnostic::argument(self.ir().funcs[func].span, message).into());
        }
        let region = self.inferred_region(func).or_else(|_| probe_region(self.ir(), self.binding.arguments(), func))?;
        if region.iter().any(|interval| interval.extent() > i32::MAX.into()) {
            let message = format!("`{name}` is too large to save: its region is {}", region_text(&region));
            return Err(Diagnostic::argument(self.ir().funcs[func].span, message).into());
        }
        let mut probes = self.probes(func, &region);
        probes.retain(|probe| part.is_none_or(|part| part == probe.component));
        let bytes = probes.iter().map(bytes).fold(0, u64::saturating_add).saturating_mul(2);
        memory::require_bytes(bytes, bytes).map_err(|failure| failure.prefixed(&format!("can't save `{name}`: ")))?;
        Ok(Intermediate { name: name.into(), probes })
    }

    /// An array for each probe.
    pub fn evaluate(&self, probes: &[Probe], run: Run) -> Result<Vec<Array>, Failure> {
        let (pipeline, mut runner) =
            (self.binding.pipeline().rewritten(probe_all(self.ir(), probes)), Runner::new(run.device));
        let mut outcome = match run.frames {
            Some(frames) => block_on(runner.run_frames(&pipeline, run.call, frames)),
            None => block_on(runner.run(&pipeline, run.call)),
        }?;
        Ok(outcome.outputs.split_off(outcome.outputs.len() - probes.len()))
    }

    pub fn table(&self, Intermediate { name, probes }: &Intermediate, run: Run) -> Result<Table, Failure> {
        let (ir, is_tuple) = (self.ir(), probes.len() > 1);
        let heading = |probe: &Probe| if is_tuple { format!("{name}[{}]", probe.component) } else { name.clone() };
        let arrays = self.evaluate(probes, run)?.into_iter().map(Arc::new);
        let axes = ir.funcs[probes[0].func].vars.iter().zip(&probes[0].region);
        let axes = axes.map(|(&var, interval)| (ir.vars[var].name.clone(), interval.lo)).collect();
        Ok(Table { name: name.clone(), columns: probes.iter().map(heading).zip(arrays).collect(), is_tuple, axes })
    }

    /// How an output of its first part would be declared, and that part's extents.
    pub fn port(&self, Intermediate { name, probes }: &Intermediate) -> (Port, Vec<usize>) {
        let sizes: Vec<usize> = probes[0].region.iter().map(|interval| interval.extent() as usize).collect();
        let mut extents: Vec<Extent> = sizes.iter().copied().map(Extent::Number).collect();
        // A small first extent means channels only where the third can't.
        if sizes.len() > 1 && sizes.get(2).is_none_or(|&planes| planes <= 4) {
            extents[0] = Extent::Computed;
        }
        let (name, span, ty) = (name.clone(), self.ir().funcs[probes[0].func].span, probes[0].ty);
        (Port { name, span, ty, extents, has_default: false, fed_by: None, is_as_stored: false }, sizes)
    }
}

/// What the pipeline itself was run with.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub device: &'a Device,
    pub call: &'a Call<'a>,
    pub frames: Option<NonZeroU32>,
}

pub fn bytes(probe: &Probe) -> u64 {
    point_count(&probe.region).saturating_mul(probe.ty.bytes() as u64)
}

/// As in `[-1..513, 0..3]`.
fn region_text(region: &[Interval]) -> String {
    let ranges: Vec<_> = region.iter().map(|interval| format!("{}..{}", interval.lo, interval.hi + 1)).collect();
    format!("[{}]", ranges.join(", "))
}
