//! Runs a pipeline on loaded data, for `run` and for each file of a batch.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::Arc;

use pollster::block_on;
use tintype_runtime::compiler::ir::OutputGroup;
use tintype_runtime::files::{Decoded, FileFormat, Metadata, Sheet, Table, TableFormat, WriteOptions};
use tintype_runtime::{Array, Call, Error, Pipeline, Port, Runner};

use super::bindings::Bindings;
use super::intermediates::{Intermediates, Run};
use super::outputs::{self, Contents};
use super::progress::Monitor;
use super::requests::{self, Request, Subject};
use super::{memory, printing, stats};
use crate::console;
use crate::failure::Failure;
use crate::process::interrupt::is_superseded;

/// What is the same for all the runs of a command.
pub struct Settings {
    pub frames: Option<NonZeroU32>,
    pub write_options: WriteOptions,
    /// The outputs to print, where they are small.
    pub unsaved: Vec<OutputGroup>,
    pub shows_stats: bool,
}

pub struct Computer<'a> {
    pub runner: Runner,
    pub monitor: Monitor,
    settings: &'a Settings,
    /// The Funcs whose regions have been noted, which a batch would only repeat.
    noted: BTreeSet<String>,
}

impl<'a> Computer<'a> {
    pub fn new(runner: Runner, monitor: Monitor, settings: &'a Settings) -> Self {
        Self { runner, monitor, settings, noted: BTreeSet::new() }
    }

    /// Runs the pipeline, after checking that its outputs fit in memory and can be saved. Shows what it prints, even if
    /// it then fails, with `prefix` before each line.
    pub fn compute(
        &mut self,
        bindings: &Bindings,
        inputs: &[(usize, Decoded)],
        requests: &[&Request],
        prefix: &str,
    ) -> Result<Vec<Contents>, Failure> {
        let (pipeline, call, settings) =
            (bindings.pipeline(), bindings.call(inputs).stop_when(&is_superseded), self.settings);
        let [_, extents] = pipeline.extents(&call)?;
        let mut subjects = requests.iter().flat_map(|request| &request.subjects);
        let needs_funcs = settings.shows_stats || subjects.any(|subject| matches!(subject, Subject::Func(_)));
        let funcs = needs_funcs.then(|| Intermediates::new(pipeline, &call)).transpose()?;
        let arrays = requests.iter().map(|request| self.check(pipeline, inputs, &extents, funcs.as_ref(), request));
        let arrays = arrays.collect::<Result<Vec<_>, _>>()?;
        memory::require(self.runner.device(), bindings, inputs)?;
        let is_fed = pipeline.inputs().iter().any(|input| input.fed_by.is_some());
        let frames = settings.frames.or(is_fed.then_some(NonZeroU32::MIN));
        let is_small = |group: &&OutputGroup| {
            group.is_table || extents[group.columns.start].iter().product::<usize>() <= printing::MAX_SHOWN
        };
        let shown: Vec<_> = settings.unsaved.iter().filter(is_small).collect();

        // An output that gets an input's alpha back needs a run on that input's raw colours. Others need a run on it
        // composited over white.
        let alpha_source = |array: &Option<(Port, Metadata)>| array.as_ref().and_then(|(_, it)| it.alpha_source());
        let mut alpha_sources: BTreeSet<_> = arrays.iter().map(alpha_source).collect();
        alpha_sources.extend((arrays.is_empty() || !shown.is_empty()).then_some(None));
        let mut runs = BTreeMap::<_, Vec<Arc<Array>>>::new();
        for source in alpha_sources {
            let opaque = over_white(inputs, source);
            let call = replacing(pipeline, call.clone(), &opaque).context(self.monitor.context());
            let result = self.monitor.show_warnings(match frames {
                Some(frames) => block_on(self.runner.run_frames(pipeline, &call, frames)),
                None => block_on(self.runner.run(pipeline, &call)),
            });
            if runs.is_empty() {
                printing::prints(prefix, result.as_ref().map_or_else(|error: &Error| &error.prints, |it| &it.prints))?;
            }
            runs.insert(source, result?.outputs.into_iter().map(Arc::new).collect());
        }
        let table =
            |group: &OutputGroup, source| Table::of(pipeline.ir(), group, &|index| runs[&source][index].clone());
        shown.into_iter().try_for_each(|group| printing::lines(prefix, &printing::value(&table(group, None))?))?;

        let opaque = if needs_funcs { over_white(inputs, None) } else { vec![] };
        if needs_funcs {
            self.runner.free_memory();
        }
        let call = replacing(pipeline, bindings.without_capacity().call(inputs), &opaque).stop_when(&is_superseded);
        let run = Run { device: self.runner.device(), call: &call, frames };
        if let Some(funcs) = funcs.as_ref().filter(|_| settings.shows_stats) {
            printing::lines(prefix, &stats::lines(funcs, run)?)?;
        }
        let mut contents = Vec::new();
        for (request, array) in requests.iter().zip(arrays) {
            let mut tables = Vec::new();
            for subject in &request.subjects {
                match (subject, &funcs) {
                    (Subject::Output(group), _) => tables.push(table(group, alpha_source(&array))),
                    (Subject::Func(name), Some(funcs)) => {
                        let found = funcs.find(name)?;
                        if self.noted.insert(name.clone()) && !found.probes[0].region.is_empty() {
                            let region = funcs.place(&found.probes[0]);
                            console::eprintln(&format!("note: {prefix}`{name}` is saved over the region {region}"));
                        }
                        tables.push(funcs.table(&found, run)?);
                    }
                    (Subject::Func(_), None) => {}
                }
            }
            // A batch's table is encoded last, and one file must not spoil it.
            if request.format == FileFormat::Table(TableFormat::Csv) {
                Sheet::new(&tables, None)?;
            }
            contents.push(Contents { tables, array });
        }
        Ok(contents)
    }

    /// Refuses what can't be saved. For a format of arrays, gives the array's declaration and metadata.
    fn check(
        &self,
        pipeline: &Pipeline,
        inputs: &[(usize, Decoded)],
        extents: &[Vec<usize>],
        funcs: Option<&Intermediates>,
        request: &Request,
    ) -> Result<Option<(Port, Metadata)>, Failure> {
        let mut array = None;
        for subject in &request.subjects {
            let ((port, extents), types, may_get_alpha): (_, Vec<_>, _) = match (subject, funcs) {
                (Subject::Output(group), _) => (
                    (requests::port(pipeline, group), extents[group.columns.start].clone()),
                    pipeline.outputs()[group.columns.clone()].iter().map(|port| port.ty).collect(),
                    group.rows.is_none(),
                ),
                (Subject::Func(name), Some(funcs)) => {
                    let found = funcs.find(name)?;
                    (funcs.port(&found), found.probes.iter().map(|probe| probe.ty).collect(), false)
                }
                (Subject::Func(_), None) => continue,
            };
            if let FileFormat::Array(format) = request.format {
                let (port, extents) = outputs::with_parts(port, extents, &types)?;
                let format = (format, &self.settings.write_options);
                let metadata = outputs::inherit(pipeline, inputs, (&port, &extents), format, may_get_alpha)?;
                array = Some((port, metadata));
            }
        }
        Ok(array)
    }
}

/// The inputs that leave out transparency, but for the one at `kept`, laid over white.
fn over_white(inputs: &[(usize, Decoded)], kept: Option<usize>) -> Vec<(usize, Array)> {
    let hidden = inputs.iter().filter(|(input, data)| data.metadata.leaves_out_alpha() && kept != Some(*input));
    hidden.map(|(input, data)| (*input, data.clone().into_opaque())).collect()
}

fn replacing<'a>(pipeline: &Pipeline, call: Call<'a>, arrays: &'a [(usize, Array)]) -> Call<'a> {
    arrays.iter().fold(call, |call, (input, array)| call.input(&pipeline.inputs()[*input].name, array))
}
