//! Encodes a run's outputs and saves them.

use tintype_runtime::files::{self, Format};
use tintype_runtime::{Array, Diagnostic, Pipeline, Port};

use crate::access::{Target, save_all};
use crate::clipping;
use crate::failure::Failure;

/// A file to write an output to.
pub struct Destination {
    /// The index among the pipeline's outputs.
    pub output: usize,
    pub format: Format,
    pub target: Target,
}

/// Refuses, before the work, an output that its format can't hold. `extents` are those of all the outputs.
pub fn check(pipeline: &Pipeline, extents: &[Vec<usize>], destinations: &[Destination]) -> Result<(), Failure> {
    for &Destination { output, format, .. } in destinations {
        check_format(&pipeline.outputs()[output], &extents[output], format)?;
    }
    Ok(())
}

fn check_format(output: &Port, extents: &[usize], format: Format) -> Result<(), Diagnostic> {
    let corner: Vec<usize> = extents.iter().map(|&extent| extent.min(5)).collect();
    let zeros = vec![0; corner.iter().product::<usize>() * output.ty.bytes()];
    let corner = Array::from_bytes(output.ty, corner, zeros).expect("it has a zero for each element");
    files::encode(&corner, output, format).map(drop)
}

/// Saves all or none, and gives the warnings about values that a file couldn't keep.
pub fn save(pipeline: &Pipeline, outputs: &[Array], destinations: &[Destination]) -> Result<Vec<Diagnostic>, Failure> {
    let (mut encoded, mut warnings) = (Vec::new(), Vec::new());
    for &Destination { output, format, ref target } in destinations {
        let (array, port) = (&outputs[output], &pipeline.outputs()[output]);
        encoded.push((target, files::encode(array, port, format)?));
        if !keeps_floats(format) {
            warnings.extend(clipping::warning(array, &port.name, target.path()));
        }
    }
    save_all(&encoded)?;
    Ok(warnings)
}

fn keeps_floats(format: Format) -> bool {
    format == Format::Npy
}
