//! `tintype share`: a link that opens a pipeline in the playground.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use tintype_runtime::link::{Link, Sample};
use tintype_runtime::{Diagnostic, ParamValue, Pipeline};

use crate::call::bindings::{self, find};
use crate::call::options::param;
use crate::console;
use crate::failure::Failure;
use crate::source::Source;

/// The `homepage` in the workspace's Cargo.toml, or until that is set, where `tintype serve` puts the site.
pub const DEFAULT_BASE: &str = match env!("CARGO_PKG_HOMEPAGE").as_bytes() {
    [] => "http://127.0.0.1:8080/",
    _ => env!("CARGO_PKG_HOMEPAGE"),
};

#[derive(Args)]
pub struct ShareOptions {
    /// The pipeline: a .tin file, or a link to change
    pub file: PathBuf,
    /// Where the playground is
    #[arg(long, value_name = "URL", default_value = DEFAULT_BASE)]
    base: String,
    /// A value for a param
    #[arg(long = "param", value_name = "NAME=VALUE", value_delimiter = ',', value_parser = param)]
    params: Vec<(String, ParamValue)>,
    /// Built-in data for an input, such as chelsea or noise; NAME= may be left out if there is only one
    #[arg(long = "sample", value_name = "NAME=SAMPLE", value_delimiter = ',')]
    samples: Vec<String>,
    /// The Func for the viewer to show
    #[arg(long, value_name = "FUNC")]
    show: Option<String>,
}

pub fn share(source: &Source, options: &ShareOptions) -> Result<(), Failure> {
    let pipeline = source.parse()?;
    let mut link = source.to_link();
    set_params(&mut link, &pipeline, &options.params)?;
    let mut sampled = HashSet::new();
    for argument in &options.samples {
        let (input, name) = bindings::input_file(pipeline.inputs(), argument.as_ref(), "--sample")?;
        if !sampled.insert(input) {
            let message = format!("the input `{}` is given twice", pipeline.inputs()[input].name);
            return Err(Failure::usage(message, "give each input one --sample"));
        }
        let sample = name.to_str().and_then(Sample::named).ok_or_else(|| {
            let hint =
                format!("a link can't carry a file; the samples are {}", Sample::ALL.map(Sample::name).join(", "));
            Failure::usage(format!("there is no sample called `{}`", name.display()), hint)
        })?;
        link.inputs.insert(pipeline.inputs()[input].name.clone(), sample);
        link.left_out.remove(&pipeline.inputs()[input].name);
    }
    if let Some(func) = &options.show {
        // Otherwise its Funcs are known only once the link has data.
        if !pipeline.depends_on_arguments() {
            find("Func", func, pipeline.ir().funcs.iter().map(|func| &func.name))?;
        }
        link.view.func = Some(func.clone());
    }
    let url = link.url(&options.base).map_err(Diagnostic::from)?;
    console::print(format!("{url}\n").as_bytes())
}

fn set_params(link: &mut Link, pipeline: &Pipeline, params: &[(String, ParamValue)]) -> Result<(), Failure> {
    bindings::check_names("param", params, pipeline.params().iter().map(|param| &param.name))?;
    for (name, value) in params {
        pipeline.check_param(name, *value)?;
        link.params.insert(name.clone(), *value);
    }
    Ok(())
}
