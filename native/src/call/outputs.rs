//! Encodes a run's outputs and saves them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use tintype_runtime::files::{self, Decoded, Format, Metadata, Profile, WriteOptions};
use tintype_runtime::{Array, Diagnostic, Pipeline};

use super::bindings::{find, port_names, split_name, unnamed};
use super::clipping;
use crate::access::{Access, OutputFile, Role, save_all};
use crate::failure::Failure;
use crate::source::read_file;

#[derive(Args)]
#[command(next_help_heading = "Image outputs")]
pub struct ImageOptions {
    /// Leave out the input's EXIF, XMP and resolution; its colour tags stay
    #[arg(long)]
    strip: bool,
    /// Tag the outputs as sRGB, as nothing, or with an ICC profile, in place of the input's tags; converts nothing
    #[arg(long, value_name = "srgb|none|FILE")]
    profile: Option<PathBuf>,
    /// Bits a sample: 8 or 16, or 32 for TIFF and EXR
    #[arg(long, value_name = "BITS", value_parser = depth)]
    depth: Option<u32>,
    /// From 1 to 100, for JPEG, whose default is 95, and for WebP, which is otherwise lossless
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=100))]
    quality: Option<u8>,
}

fn depth(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits)).ok_or("a depth is 8, 16, 32 or 64")
}

impl ImageOptions {
    /// The profile's file, if there is one.
    pub fn reads(&self) -> Option<(Role<'_>, &Path)> {
        self.profile.as_deref().filter(|path| named_profile(path).is_none()).map(|path| (Role::Profile, path))
    }

    pub fn load(&self) -> Result<WriteOptions, Failure> {
        let profile = match self.reads() {
            Some((_, path)) => Profile::from_icc(&read_file(path)?)
                .ok_or_else(|| Failure::io(format!("{} is not an ICC profile for RGB or grey", path.display())))?,
            None => self.profile.as_deref().and_then(named_profile).unwrap_or_default(),
        };
        Ok(WriteOptions { strip: self.strip, profile, depth: self.depth, quality: self.quality })
    }
}

fn named_profile(name: &Path) -> Option<Profile> {
    match name.to_str()?.to_ascii_lowercase().as_str() {
        "srgb" => Some(Profile::Srgb),
        "none" => Some(Profile::None),
        _ => None,
    }
}

/// A file to write an output to.
pub struct Destination {
    /// The index among the pipeline's outputs.
    pub output: usize,
    pub format: Format,
    pub options: WriteOptions,
    pub out: OutputFile,
}

/// What goes into a [`Destination`].
pub struct Contents {
    pub array: Arc<Array>,
    pub metadata: Metadata,
}

/// Parses each `--out`, and clears its file for writing.
pub fn destinations(
    pipeline: &Pipeline,
    arguments: &[OsString],
    options: &WriteOptions,
    access: &mut Access,
) -> Result<Vec<Destination>, Failure> {
    let mut destinations: Vec<Destination> = Vec::new();
    for argument in arguments {
        let (output, path) = match split_name(argument) {
            Some((name, path)) => (find("output", name, port_names(pipeline.outputs()))?, path),
            None if pipeline.outputs().len() == 1 => (0, Path::new(argument)),
            None => return Err(unnamed("output", "--out", argument, pipeline.outputs())),
        };
        let format = path.extension().and_then(OsStr::to_str).and_then(Format::from_extension).ok_or_else(|| {
            Failure::usage(
                format!("can't tell what format `{}` should have", path.display()),
                "end it in .png, .jpg, .tif, .exr, .webp or .npy",
            )
        })?;
        destinations.push(Destination { output, format, options: options.clone(), out: access.output(path)? });
    }
    Ok(destinations)
}

/// The metadata that each destination inherits from the inputs. Refuses, before the work, an output that its format
/// can't hold.
///
/// `extents` are those of all the outputs.
pub fn inherit(
    pipeline: &Pipeline,
    inputs: &[(usize, Decoded)],
    extents: &[Vec<usize>],
    destinations: &[Destination],
) -> Result<Vec<Metadata>, Failure> {
    let none = Metadata::default();
    let mut declared = vec![&none; pipeline.inputs().len()];
    inputs.iter().for_each(|(input, decoded)| declared[*input] = &decoded.metadata);
    let inherit = |&Destination { output, format, ref options, .. }: &Destination| {
        let (port, extents) = (&pipeline.outputs()[output], &extents[output]);
        let metadata = Metadata::for_output(&declared, port, extents, format);
        files::check_write(port, extents, format, &metadata, options)?;
        Ok(metadata)
    };
    destinations.iter().map(inherit).collect()
}

/// Saves all or none, and returns the warnings about values that a file couldn't keep.
pub fn save(
    pipeline: &Pipeline,
    contents: &[Contents],
    destinations: &[Destination],
) -> Result<Vec<Diagnostic>, Failure> {
    let (mut encoded, mut warnings) = (Vec::new(), Vec::new());
    for (Contents { array, metadata }, destination) in contents.iter().zip(destinations) {
        let &Destination { output, format, ref options, ref out } = destination;
        let port = &pipeline.outputs()[output];
        encoded.push((out, files::write(array, port, format, metadata, options)?));
        if files::clips(array.ty(), format, metadata, options) {
            warnings.extend(clipping::warning(array, &port.name, out.path()));
        }
    }
    save_all(&encoded)?;
    Ok(warnings)
}
