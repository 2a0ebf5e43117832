//! Timed kernels, and their CSV files.

use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tintype_compiler::auto::Features;

use crate::error::Result;

pub struct Timing {
    pub measured: Measured,
    pub features: Features,
}

#[derive(Serialize, Deserialize)]
pub struct Measured {
    pub pipeline: String,
    /// Numbers the kernels of a pipeline that do the same work: they compute one Func from the same buffers.
    pub choice: usize,
    pub microseconds: f32,
}

impl Measured {
    /// What the kernels that are alternatives to one another have in common.
    pub fn key(&self) -> (&str, usize) {
        (&self.pipeline, self.choice)
    }
}

pub fn write(out: impl Write, timings: &[Timing]) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    timings.iter().try_for_each(|timing| writer.serialize((&timing.measured, timing.features)))?;
    Ok(writer.flush()?)
}

/// Sorted by [`Measured::key`].
pub fn read(paths: &[PathBuf]) -> Result<Vec<Timing>> {
    let mut timings = Vec::new();
    for path in paths {
        let mut reader = csv::Reader::from_path(path).map_err(|error| format!("{}: {error}", path.display()))?;
        let headers = reader.headers()?.clone();
        for record in reader.records() {
            let (record, headers) = (record?, Some(&headers));
            timings.push(Timing { measured: record.deserialize(headers)?, features: record.deserialize(headers)? });
        }
    }
    timings.sort_by(|a, b| a.measured.key().cmp(&b.measured.key()));
    Ok(timings)
}
