//! Computes an intermediate Func, by a second pipeline whose only output is that Func over its region.

use std::sync::Arc;
use std::time::Duration;

use tintype_ir::evaluate;
use tintype_ir::interval::{Interval, Region, region_of};
use tintype_ir::normalize::normalize;
use tintype_ir::{BinaryOp, ExprKind, Func, FuncId, Output, Scalar, Source, Stage, Var};
use tintype_runtime::{Buffer, Device, Diagnostic, Pipeline, Runner};

use super::run::Run;
use super::{BufferPool, Devices, Failure, check_size, estimate, run_within_limit};

/// It can't clash with a name in the source.
const OUTPUT: &str = "(shown)";
/// For a dimension that is unbounded, and that the first output lacks too.
const DEFAULT_EXTENT: i64 = 256;

pub struct Prober {
    runner: Runner,
    buffers: BufferPool,
    last: Option<Probe>,
}

struct Probe {
    /// The revision, the Func, the part and the region.
    of: (u64, FuncId, usize, Region),
    pipeline: Pipeline,
}

impl Prober {
    pub fn new(device: &Device) -> Self {
        Self { runner: Runner::new(device), buffers: BufferPool::default(), last: None }
    }

    /// Returns one buffer, and the coordinates of its first element.
    pub(super) async fn compute(
        &mut self,
        devices: &Devices,
        run: &Run,
        id: FuncId,
        component: usize,
        time_limit: Duration,
    ) -> Result<(Arc<[Buffer]>, Vec<i64>), Failure> {
        let (func, region) = (&run.pipeline.ir().funcs[id], region(run, id)?);
        let extents: Vec<_> = region.iter().map(|interval| interval.extent() as usize).collect();
        check_size(&func.name, func.span, &extents)?;
        let of = (run.revision, id, component, region.clone());
        self.last.take_if(|last| last.of != of);
        let Probe { pipeline, .. } =
            self.last.get_or_insert_with(|| Probe { of, pipeline: showing(run.pipeline.ir(), id, component, &region) });

        let buffers = self.buffers.take(devices, &[(func.types[component], extents)]).await?;
        let call = run.call().output_buffer(OUTPUT, &buffers[0]);
        let estimate = estimate::time(&mut self.runner, pipeline, &call).await?;
        run_within_limit(&mut self.runner, pipeline, &call, estimate, time_limit).await?;
        Ok((buffers, region.iter().map(|interval| interval.lo).collect()))
    }
}

/// All of an input or a table, or else what the outputs need. Where that is nothing or unbounded, the first output's.
fn region(run: &Run, id: FuncId) -> Result<Region, Diagnostic> {
    let ir = run.pipeline.ir();
    match &ir.funcs[id].source {
        Source::Input(input) => return Ok(region_of(&evaluate::extents(ir, &run.arguments, &input.extents)?)),
        Source::Table(table) => return Ok(region_of(table.extents())),
        Source::Computed => {}
    }
    let regions = normalize(ir, &run.arguments)?.1;
    let interval = |dimension: usize| {
        let needed = regions.get(id).map(|regions| regions.needed[dimension]).filter(|needed| needed.is_bounded());
        let usual = run.outputs[0].extents().get(dimension).map_or(DEFAULT_EXTENT, |&extent| extent as i64);
        needed.unwrap_or(Interval::from_extent(0, usual))
    };
    Ok((0..ir.funcs[id].vars.len()).map(interval).collect())
}

fn showing(original: &tintype_ir::Pipeline, id: FuncId, component: usize, region: &Region) -> Pipeline {
    // A written schedule is for other outputs.
    let mut ir = tintype_ir::Pipeline { schedule: None, ..original.clone() };
    let (span, ty) = (ir.funcs[id].span, ir.funcs[id].types[component]);
    let (mut vars, mut place, mut args, mut extents) = (vec![], vec![], vec![], vec![]);
    for (dimension, interval) in region.iter().enumerate() {
        vars.push(ir.vars.push(Var { name: format!("_{dimension}"), span }));
        place.push(ir.exprs.var(vars[dimension], span));
        let start = ir.exprs.constant(Scalar::i32(interval.lo as i32), span);
        args.push(ir.exprs.binary(BinaryOp::Add, place[dimension], start, span));
        extents.push(ir.exprs.constant(Scalar::i32(interval.extent() as i32), span));
    }
    let values = vec![ir.exprs.push(ExprKind::Call { func: id, args, component }, ty, span)];
    let stages = vec![Stage { args: place, values, loops: vec![], condition: None, span }];
    let (name, source) = (OUTPUT.to_owned(), Source::Computed);
    let shown =
        Func { name: name.clone(), label: None, span, vars, types: vec![ty], source, stages, reductions: vec![] };
    ir.outputs = vec![Output { name, span, func: ir.funcs.push(shown), ty, extents }];
    for id in ir.funcs.indices() {
        if let Source::Input(input) = &mut ir.funcs[id].source {
            input.fed_by = None;
        }
    }
    Pipeline::from_ir(ir)
}
