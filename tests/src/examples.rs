//! Running an example as the playground would, for its test and its thumbnail.

use std::num::NonZeroU32;

use tintype_runtime::link::{Link, Photo, Sample};
use tintype_runtime::{Array, Call, Device, Error, Outcome, Pipeline, Runner, Wait, files};

/// A link's pipeline, and the data for each of its inputs that has no default.
pub struct Loaded {
    pub pipeline: Pipeline,
    data: Vec<(usize, Array)>,
}

impl Loaded {
    pub fn new(link: &Link, photo_file: impl Fn(Photo) -> Vec<u8>) -> Result<Self, Error> {
        let pipeline = Pipeline::parse(&link.source)?;
        let mut data: Vec<(usize, Array)> = Vec::new();
        for (index, input) in pipeline.inputs().iter().enumerate() {
            let known: Vec<_> = data.iter().map(|(index, array)| (*index, array)).collect();
            let array = match link.sample_for(input) {
                Some(Sample::Photo(photo)) => files::decode(&photo_file(photo), input, photo.file_name())?,
                Some(Sample::Pattern(pattern)) => pattern.generate(&pipeline, index, &known, &link.params)?,
                None => continue,
            };
            data.push((index, array));
        }
        Ok(Self { pipeline, data })
    }

    pub fn call(&self) -> Call<'_> {
        self.data.iter().fold(Call::new(), |call, (index, data)| call.input(&self.pipeline.inputs()[*index].name, data))
    }

    /// Runs frame 0, and if the pipeline is fed its own output, frames up to this one.
    pub fn run(&self, device: &Device, last_frame: u32) -> Result<Outcome, Error> {
        let is_fed = self.pipeline.inputs().iter().any(|input| input.fed_by.is_some());
        let frames = NonZeroU32::MIN.saturating_add(if is_fed { last_frame } else { 0 });
        Runner::new(device).run_frames(&self.pipeline, &self.call(), frames).wait()
    }
}
