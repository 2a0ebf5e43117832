//! Binds the names on the command line to a pipeline's inputs, params and sizes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tintype_runtime::files::{self, Decoded, ReadOptions};
use tintype_runtime::link::{Link, Sample};
use tintype_runtime::{Call, Extent, ParamValue, Pipeline, Port};

use super::data::Data;
use super::listing::{Depth, Entry};
use super::options::CallOptions;
use super::{inputs, samples};
use crate::access::Role;
use crate::failure::Failure;
use crate::source::Source;

/// The command line's files, params and sizes for a pipeline, with every name checked.
#[derive(Clone)]
pub struct Bindings<'a> {
    source: &'a Source,
    pipeline: &'a Pipeline,
    options: &'a CallOptions,
    sizes: &'a [(String, i32)],
    /// Each with its index among the pipeline's inputs.
    data: Arc<[(usize, Data)]>,
    /// The params that a sweep sets for this run.
    swept: Vec<(String, ParamValue)>,
    /// The input that takes the files of a batch.
    batched: Option<usize>,
    /// The inputs whose files are read frame by frame, elsewhere.
    unread: Vec<usize>,
    /// The greatest values of the sizes that vary between runs.
    capacity: Vec<(String, i32)>,
}

impl<'a> Bindings<'a> {
    pub fn new(
        source: &'a Source,
        pipeline: &'a Pipeline,
        options: &'a CallOptions,
        sizes: &'a [(String, i32)],
    ) -> Result<Self, Failure> {
        Self::with_batch(source, pipeline, options, sizes, None)
    }

    /// `batch` is how a batch lists its folders. In one, a folder's files are paired and not stacked.
    pub fn with_batch(
        source: &'a Source,
        pipeline: &'a Pipeline,
        options: &'a CallOptions,
        sizes: &'a [(String, i32)],
        batch: Option<Depth>,
    ) -> Result<Self, Failure> {
        check_kinds(pipeline, options)?;
        check_names("param", &options.params, pipeline.params().iter().map(|param| &param.name))?;
        check_names("size", sizes, pipeline.sizes().iter().map(|size| &size.name))?;
        let mut given = vec![Vec::new(); pipeline.inputs().len()];
        for argument in &options.inputs {
            let (input, path) = input_file(pipeline.inputs(), argument, "--in")?;
            given[input].push(path);
        }
        let given = given.iter().enumerate().filter(|(_, arguments)| !arguments.is_empty());
        let data = given.map(|(input, arguments)| Ok((input, Data::of(&pipeline.inputs()[input], arguments, batch)?)));
        let data = data.collect::<Result<_, Failure>>()?;
        Ok(Self {
            source,
            pipeline,
            options,
            sizes,
            data,
            swept: vec![],
            batched: None,
            unread: vec![],
            capacity: vec![],
        })
    }

    pub fn pipeline(&self) -> &'a Pipeline {
        self.pipeline
    }

    /// Every file that the command reads, a batch's own aside.
    pub fn reads(&self) -> impl Iterator<Item = (Role<'_>, &Path)> {
        let inputs = self.data.iter().flat_map(|(input, data)| data.reads(&self.pipeline.inputs()[*input].name));
        let imports = self.source.import_paths().map(|path| (Role::Import, path));
        self.source.file().map(|path| (Role::Pipeline, path)).into_iter().chain(imports).chain(inputs)
    }

    /// The inputs that are given one path, each by its index.
    pub fn files(&self) -> impl Iterator<Item = (usize, &Path)> {
        self.data
            .iter()
            .filter_map(|(input, data)| if let Data::File(path) = data { Some((*input, &**path)) } else { None })
    }

    /// Makes [`read`](Self::read) leave out these inputs.
    pub fn leave_unread(&mut self, inputs: Vec<usize>) {
        self.unread = inputs;
    }

    /// Checks that every input has data. Only a fed-back input may have sizes alone.
    pub fn require_data(&self) -> Result<(), Failure> {
        self.inputs_without_data().find(|input| input.fed_by.is_none()).map_or(Ok(()), |Port { name, .. }| {
            Err(Failure::usage(
                format!("the input `{name}` has no data"),
                format!("add `--in {name}=PATH`; `-` is a video on standard input"),
            ))
        })
    }

    pub fn require_sizes(&self) -> Result<(), Failure> {
        let missing = self.missing_sizes();
        if missing.is_empty() {
            return Ok(());
        }
        let example: Vec<_> = missing.iter().map(|name| format!("{name}=512")).collect();
        let hint = format!("add `--size {}`, or give the data with `--in`", example.join(","));
        Err(Failure::usage(format!("no size is given for `{}`", missing.join("`, `")), hint))
    }

    /// The sizes that no `--size`, `--in` or default binds.
    pub fn missing_sizes(&self) -> Vec<&str> {
        let inputs = self.pipeline.inputs().iter().enumerate();
        let settled: Vec<_> =
            inputs.filter(|&(index, _)| self.has_data(index)).flat_map(|(_, port)| &port.extents).collect();
        let sizes = self.pipeline.sizes().iter().map(|size| size.name.as_str());
        let is_given = |name: &str| self.sizes.iter().any(|(given, _)| given == name);
        sizes.filter(|&name| !is_given(name) && !settled.contains(&&Extent::Size(name.into()))).collect()
    }

    /// Reads the input files and a link's samples, each with its index among the inputs, for [`call`](Self::call).
    pub fn read(&self) -> Result<Vec<(usize, Decoded)>, Failure> {
        let mut arrays = self.read_files()?;
        self.add_samples(&mut arrays)?;
        Ok(arrays)
    }

    /// Leaves out the inputs that differ for each file of a batch.
    pub fn read_files(&self) -> Result<Vec<(usize, Decoded)>, Failure> {
        let mut arrays = Vec::new();
        for (input, data) in self.data.iter().filter(|(input, _)| !self.unread.contains(input)) {
            let port = &self.pipeline.inputs()[*input];
            let decoded = match data {
                Data::File(path) => inputs::load(port, path, self.read_options())?,
                Data::Stack(paths) => inputs::load_stack(port, paths, self.read_options())?,
                Data::List(text) => files::read_list(text, port)?.into(),
                Data::Paired(_) => continue,
            };
            arrays.push((*input, decoded));
        }
        Ok(arrays)
    }

    /// A batch's `file`, and those that are paired with it, each with the index of its input.
    pub fn files_for<'f>(&'f self, file: &'f Entry) -> Result<Vec<(usize, &'f Path)>, Failure> {
        let mut files = Vec::from_iter(self.batched.map(|input| (input, file.path.as_path())));
        for (input, data) in self.data.iter() {
            if let Data::Paired(partners) = data {
                files.push((*input, partners.of(file, &self.pipeline.inputs()[*input])?));
            }
        }
        Ok(files)
    }

    pub fn read_options(&self) -> ReadOptions<'a> {
        ReadOptions { page: self.options.page.map(|page| page.get() - 1), sizes: self.sizes, dump: self.options.raw }
    }

    pub fn add_samples(&self, arrays: &mut Vec<(usize, Decoded)>) -> Result<(), Failure> {
        let Some(link) = &self.source.link else { return Ok(()) };
        let inputs = 0..self.pipeline.inputs().len();
        let wanted: Vec<_> = inputs.filter_map(|input| Some((input, self.sample(input)?))).collect();
        Ok(samples::add(&Link { params: self.params().collect(), ..link.clone() }, self.pipeline, &wanted, arrays)?)
    }

    /// Chooses the input that a batch's files feed, and returns its index.
    pub fn batch_input(&mut self) -> Result<usize, Failure> {
        let inputs = self.pipeline.inputs();
        let free: Vec<_> = (0..inputs.len()).filter(|&input| !self.has_file(input)).collect();
        self.batched = default_input(inputs, &free);
        self.batched.ok_or_else(|| {
            let known = listing("input", &port_names(inputs).collect::<Vec<_>>());
            let hint = format!("exactly one input must be left without `--in`; {known}");
            Failure::usage("can't tell which input the batch's files are for", hint)
        })
    }

    pub fn set_capacity(&mut self, capacity: Vec<(String, i32)>) -> Result<(), Failure> {
        check_names("size", &capacity, self.pipeline.sizes().iter().map(|size| &size.name))?;
        self.capacity = capacity;
        Ok(())
    }

    pub fn with_swept(&self, params: &[(String, ParamValue)]) -> Self {
        Self { swept: params.into(), ..self.clone() }
    }

    pub fn without_capacity(&self) -> Self {
        Self { capacity: vec![], ..self.clone() }
    }

    pub fn call<'data>(&self, arrays: &'data [(usize, Decoded)]) -> Call<'data> {
        let mut call = Call::new().schedule(self.options.schedule());
        for (input, data) in arrays {
            call = call.input(&self.pipeline.inputs()[*input].name, &data.array);
        }
        call = self.sizes.iter().fold(call, |call, (name, size)| call.size(name, *size));
        call = self.capacity.iter().fold(call, |call, (name, greatest)| call.capacity(name, *greatest));
        self.params().fold(call, |call, (name, value)| call.param(&name, value))
    }

    /// A link's params, and then the command line's, which override them.
    fn params(&self) -> impl Iterator<Item = (String, ParamValue)> {
        let linked = self.source.link.iter().flat_map(|link| link.params.clone());
        let declared = linked.filter(|(name, _)| self.pipeline.params().iter().any(|param| param.name == *name));
        declared.chain(self.options.params.iter().chain(&self.swept).cloned())
    }

    /// The link's sample for an input, unless a file or `--size` overrides it.
    fn sample(&self, input: usize) -> Option<Sample> {
        let link = self.source.link.as_ref().filter(|_| self.sizes.is_empty() && !self.has_file(input))?;
        let port = &self.pipeline.inputs()[input];
        // Beside a video, a fed-back input starts as its first frame.
        link.sample_for(port).filter(|_| self.unread.is_empty() || port.fed_by.is_none())
    }

    fn has_file(&self, input: usize) -> bool {
        self.batched == Some(input) || self.data.iter().any(|&(given, _)| given == input)
    }

    fn has_data(&self, input: usize) -> bool {
        self.pipeline.inputs()[input].has_default || self.has_file(input) || self.sample(input).is_some()
    }

    fn inputs_without_data(&self) -> impl Iterator<Item = &Port> {
        self.pipeline.inputs().iter().enumerate().filter(|&(index, _)| !self.has_data(index)).map(|(_, port)| port)
    }
}

/// Explains `--param` for an input, and `--in` for a param.
fn check_kinds(pipeline: &Pipeline, options: &CallOptions) -> Result<(), Failure> {
    if let Some((name, _)) = options.params.iter().find(|it| port_names(pipeline.inputs()).any(|name| *name == it.0)) {
        let hint = format!("give it a file with `--in {name}=PATH`, or numbers with `--in {name}=1,2,3`");
        return Err(Failure::usage(format!("`{name}` is an input, not a param"), hint));
    }
    let mut named = options.inputs.iter().filter(|it| !Path::new(it).exists()).filter_map(|it| split_name(it));
    match named.find(|it| pipeline.params().iter().any(|param| param.name == it.0)) {
        Some((name, value)) => {
            let hint = format!("write `--param {name}={}`", value.display());
            Err(Failure::usage(format!("`{name}` is a param, not an input"), hint))
        }
        None => Ok(()),
    }
}

/// Each name must be one of the `known`, and have one value.
pub fn check_names<'a, T>(
    kind: &str,
    values: &[(String, T)],
    known: impl Iterator<Item = &'a String> + Clone,
) -> Result<(), Failure> {
    for (index, (name, _)) in values.iter().enumerate() {
        find(kind, name, known.clone())?;
        if values[..index].iter().any(|(other, _)| other == name) {
            return Err(Failure::usage(format!("the {kind} `{name}` is given twice"), "give it one value"));
        }
    }
    Ok(())
}

/// Parses `NAME=PATH` or `PATH`. A bare path is for the only input, or else for the one that needs data the most: one
/// with no default, that is not fed back.
pub fn input_file(inputs: &[Port], argument: &OsStr, option: &str) -> Result<(usize, PathBuf), Failure> {
    if let Some((name, path)) = split_name(argument) {
        match find("input", name, port_names(inputs)) {
            Err(_) if Path::new(argument).exists() => {}
            input => return Ok((input?, path.into())),
        }
    }
    let input = default_input(inputs, &Vec::from_iter(0..inputs.len()));
    Ok((input.ok_or_else(|| unnamed("input", option, argument, inputs))?, argument.into()))
}

fn default_input(inputs: &[Port], candidates: &[usize]) -> Option<usize> {
    let need = |&index: &usize| (!inputs[index].has_default, inputs[index].fed_by.is_none());
    let most = candidates.iter().map(need).max();
    let mut best = candidates.iter().filter(|index| Some(need(index)) == most);
    best.next().copied().filter(|_| best.next().is_none())
}

/// Splits `NAME=PATH`. An `=` after a folder is part of a path, so `./a=b.png` names a file.
pub fn split_name(argument: &OsStr) -> Option<(&str, &Path)> {
    let (name, path) = argument.to_str()?.split_once('=')?;
    (!name.contains(std::path::is_separator)).then_some((name, Path::new(path)))
}

pub fn port_names(ports: &[Port]) -> impl Iterator<Item = &String> {
    ports.iter().map(|port| &port.name)
}

pub fn find<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Result<usize, Failure> {
    let known: Vec<_> = known.collect();
    let unknown = || Failure::usage(format!("the pipeline has no {kind} called `{name}`"), listing(kind, &known));
    known.iter().position(|&other| other == name).ok_or_else(unknown)
}

pub fn unnamed(kind: &str, option: &str, argument: &OsStr, ports: &[Port]) -> Failure {
    let path = argument.display();
    let known = listing(kind, &port_names(ports).collect::<Vec<_>>());
    let hint = if ports.is_empty() { known } else { format!("write `{option} NAME={path}`; {known}") };
    Failure::usage(format!("can't tell which {kind} {path} is for"), hint)
}

fn listing(kind: &str, names: &[&String]) -> String {
    let quoted: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
    match &quoted[..] {
        [] => format!("the pipeline has no {kind}s"),
        [only] => format!("the only {kind} is {only}"),
        _ => format!("the {kind}s are {}", quoted.join(", ")),
    }
}
