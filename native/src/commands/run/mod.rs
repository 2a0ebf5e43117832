//! `tintype run`, on one set of inputs or on a batch of files.

mod batch;

use std::ffi::OsString;

use clap::Args;
use tintype_runtime::{Pipeline, Runner};

use crate::access::Access;
use crate::call::bindings::Bindings;
use crate::call::compute::compute;
use crate::call::device;
use crate::call::options::{BackendName, CallOptions, size};
use crate::call::outputs::{self, ImageOptions};
use crate::call::progress::Monitor;
use crate::console;
use crate::failure::Failure;
use crate::source::Source;
use batch::BatchOptions;

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    pub call: CallOptions,
    /// A .png, .jpg, .tif, .exr, .webp or .npy file for an output; NAME= may be left out if there is only one
    #[arg(long = "out", value_name = "NAME=PATH")]
    pub outputs: Vec<OsString>,
    #[command(flatten)]
    pub batch: BatchOptions,
    /// Run an animation for this many frames, at 60 a second by its clock, and save the last
    #[arg(long, value_name = "N")]
    pub frames: Option<std::num::NonZeroU32>,
    /// Sizes for a fed-back input that has no --in, as in W=512,H=512
    #[arg(long = "size", value_name = "NAME=N", value_delimiter = ',', value_parser = size)]
    pub sizes: Vec<(String, i32)>,
    /// Where to run
    #[arg(long, default_value = "auto")]
    pub backend: BackendName,
    #[command(flatten)]
    pub image: ImageOptions,
}

pub fn run(source: &Source, pipeline: &Pipeline, options: &RunOptions) -> Result<(), Failure> {
    if !options.batch.files.is_empty() {
        return batch::run(source, pipeline, options);
    }
    let bindings = Bindings::new(source, pipeline, &options.call, &options.sizes)?;
    let mut access = Access::new(bindings.reads().chain(options.image.reads()));
    let destinations = outputs::destinations(pipeline, &options.outputs, &options.image.load()?, &mut access)?;
    bindings.require_data()?;
    bindings.require_sizes()?;
    let arrays = bindings.read()?;
    let device = device::open(options.backend, &options.call)?;
    let outputs =
        compute(&mut Runner::new(&device), &bindings, &arrays, options.frames, &destinations, &Monitor::start(source))?;
    if destinations.is_empty() {
        console::eprintln("note: no output was saved, since there is no --out");
    }
    source.show(&outputs::save(pipeline, &outputs, &destinations)?);
    Ok(())
}
