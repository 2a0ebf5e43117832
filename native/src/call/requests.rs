//! What a run is asked to save: which outputs and Funcs, in which format.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use tintype_runtime::compiler::ir::OutputGroup;
use tintype_runtime::compiler::ir::suggest::{closest, did_you_mean, quoted_list};
use tintype_runtime::files::{FileFormat, TableFormat};
use tintype_runtime::{Extent, Pipeline, Port};

use super::bindings::split_name;
use crate::failure::Failure;

/// Something to save.
#[derive(Clone, PartialEq)]
pub enum Subject {
    /// An output, a table, or one column of a table.
    Output(OutputGroup),
    /// Any other Func, or a part of one, as in `f[0]`. It goes by name, since the Funcs may depend on the run's sizes.
    Func(String),
}

impl Subject {
    pub fn named(pipeline: &Pipeline, name: &str) -> Result<Self, Failure> {
        let (ir, groups) = (pipeline.ir(), pipeline.ir().output_groups());
        if let Some(group) = groups.iter().find(|group| group.name == name) {
            return Ok(Self::Output(group.clone()));
        }
        if let Some(index) = ir.outputs.iter().position(|output| output.name == name) {
            let rows = groups.iter().find(|group| group.columns.contains(&index)).and_then(|group| group.rows);
            return Ok(Self::Output(OutputGroup {
                name: name.into(),
                columns: index..index + 1,
                rows,
                is_table: true,
            }));
        }
        // Which members a family has is known only with the sizes.
        let has_name =
            |other: &str| other == name || name.contains('[') && other.split('[').next() == name.split('[').next();
        if ir.funcs.iter().any(|func| has_name(&func.name)) {
            Ok(Self::Func(name.into()))
        } else {
            Err(unknown(pipeline, name))
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Output(OutputGroup { name, .. }) | Self::Func(name) => name,
        }
    }
}

pub fn unknown(pipeline: &Pipeline, name: &str) -> Failure {
    let near = closest(name, pipeline.ir().funcs.iter().map(|func| &*func.name));
    let mut failure =
        Failure::usage(format!("the pipeline has no output called `{name}`, and no such Func"), listing(pipeline));
    failure.diagnostics[0].hints.extend(near.map(did_you_mean));
    failure
}

fn listing(pipeline: &Pipeline) -> String {
    match &pipeline.ir().output_groups()[..] {
        [only] => format!("the only output is `{}`", only.name),
        groups => format!(
            "the outputs are {}",
            groups.iter().map(|it| format!("`{}`", it.name)).collect::<Vec<_>>().join(", ")
        ),
    }
}

/// The contents of one file.
#[derive(Clone)]
pub struct Request {
    /// Only a table's format holds more than one.
    pub subjects: Vec<Subject>,
    pub format: FileFormat,
}

/// Parses each `--out`. Those that spell the same table's path alike share that file.
pub fn parse(pipeline: &Pipeline, arguments: &[OsString]) -> Result<Vec<(Request, PathBuf)>, Failure> {
    let mut requests: Vec<(Request, PathBuf)> = Vec::new();
    for argument in arguments {
        let (name, path) = split_name(argument).map_or((None, Path::new(argument)), |(name, path)| (Some(name), path));
        let named = name.map(|name| Subject::named(pipeline, name)).transpose()?;
        let extension = if path == "-" { Some("csv") } else { path.extension().and_then(OsStr::to_str) };
        let format = extension.and_then(FileFormat::from_extension).ok_or_else(|| {
            Failure::usage(
                format!("can't tell what format `{}` should have", path.display()),
                "end it in .png, .jpg, .tif, .exr, .webp, .npy, .csv or .json, or for a video in .y4m or .raw",
            )
        })?;
        let subjects = named.map_or_else(|| unnamed(pipeline, format, path, arguments), |subject| Ok(vec![subject]))?;
        let is_shared = |(earlier, other): &&mut (Request, PathBuf)| {
            *other == path
                && matches!(format, FileFormat::Table(_))
                && !subjects.iter().any(|it| earlier.subjects.contains(it))
        };
        match requests.iter_mut().find(is_shared) {
            Some((earlier, _)) => earlier.subjects.extend(subjects),
            None => requests.push((Request { subjects, format }, path.into())),
        }
    }
    requests.iter().try_for_each(|(request, path)| check_rows(pipeline, request, path))?;
    Ok(requests)
}

/// What a bare path is for: the only output or, in a table's format, all those that aren't pictures or named elsewhere.
fn unnamed(pipeline: &Pipeline, format: FileFormat, path: &Path, all: &[OsString]) -> Result<Vec<Subject>, Failure> {
    let mut groups = pipeline.ir().output_groups();
    if groups.len() > 1 {
        let is_named = |name: &str| all.iter().filter_map(|it| split_name(it)).any(|(other, _)| other == name);
        let is_numbers = |group: &OutputGroup| group.is_table || port(pipeline, group).extents.len() < 2;
        groups.retain(|group| matches!(format, FileFormat::Table(_)) && is_numbers(group) && !is_named(&group.name));
    }
    if groups.is_empty() {
        let hint = format!("write `--out NAME={}`; {}", path.display(), listing(pipeline));
        return Err(Failure::usage(format!("can't tell which output {} is for", path.display()), hint));
    }
    Ok(groups.into_iter().map(Subject::Output).collect())
}

/// Refuses, before the work, outputs whose declarations show that they can't stand side by side.
fn check_rows(pipeline: &Pipeline, request: &Request, path: &Path) -> Result<(), Failure> {
    let groups =
        request.subjects.iter().filter_map(|it| if let Subject::Output(group) = it { Some(group) } else { None });
    let arrays: Vec<_> = groups.map(|group| port(pipeline, group)).filter(|port| !port.extents.is_empty()).collect();
    let differ = |pair: &[Port]| {
        let differs = |(a, b): (&Extent, &Extent)| matches!((a, b), (Extent::Number(a), Extent::Number(b)) if a != b);
        pair[0].extents.len() != pair[1].extents.len() || pair[0].extents.iter().zip(&pair[1].extents).any(differs)
    };
    if request.format != FileFormat::Table(TableFormat::Csv) || !arrays.windows(2).any(differ) {
        return Ok(());
    }
    let names = quoted_list(arrays.iter().map(|port| &port.name));
    let message = format!("{names} differ in their extents, so they can't share the rows of {}", path.display());
    Err(Failure::usage(message, "give each a file of its own with `--out NAME=PATH`, or write JSON"))
}

/// The declaration of the group's first column, under the group's name.
pub fn port(pipeline: &Pipeline, group: &OutputGroup) -> Port {
    Port { name: group.name.clone(), ..pipeline.outputs()[group.columns.start].clone() }
}

/// The outputs that none of the `subjects` saves, in whole or in part.
pub fn unsaved<'a>(pipeline: &Pipeline, subjects: impl Iterator<Item = &'a Subject> + Clone) -> Vec<OutputGroup> {
    let mut groups = pipeline.ir().output_groups();
    groups.retain(|group| {
        !subjects
            .clone()
            .any(|subject| matches!(subject, Subject::Output(saved) if group.columns.contains(&saved.columns.start)))
    });
    groups
}
