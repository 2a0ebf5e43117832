//! Encodes a run's outputs and saves them.

use std::path::{Path, PathBuf};

use clap::Args;
use tintype_runtime::files::{self, Decoded, FileFormat, Format, Metadata, Profile, Table, WriteOptions};
use tintype_runtime::{Diagnostic, Extent, Pipeline, Port, Type};

use super::clipping;
use super::requests::Request;
use crate::access::{OutputFile, Role, save_pieces};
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
    pub fn depth(&self) -> Option<u32> {
        self.depth
    }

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

/// A file, and what to write to it.
pub struct Destination {
    pub request: Request,
    pub out: OutputFile,
}

/// What a run gives for a [`Request`].
pub struct Contents {
    /// One for each subject.
    pub tables: Vec<Table>,
    /// For a format of arrays: the array's declaration, and what it inherits from the inputs.
    pub array: Option<(Port, Metadata)>,
}

impl Contents {
    pub fn bytes(&self) -> usize {
        self.tables.iter().flat_map(|table| &table.columns).map(|(_, array)| array.bytes().len()).sum()
    }
}

/// Turns the declaration and the extents of one part of a tuple into those of the array that holds all of them.
pub fn with_parts(mut port: Port, mut extents: Vec<usize>, types: &[Type]) -> Result<(Port, Vec<usize>), Failure> {
    if let Some(other) = types.iter().find(|&&ty| ty != types[0]) {
        let message = format!("`{}` has parts of both {} and {other}, and an array has one type", port.name, types[0]);
        let hint =
            "write a .csv or a .json file, or save one part, as in `--out table.column=PATH` or `--out 'f[0]=PATH'`";
        return Err(Diagnostic::argument(port.span, message).hint(hint).into());
    }
    if types.len() > 1 {
        port.extents.push(Extent::Number(types.len()));
        extents.push(types.len());
    }
    Ok((port, extents))
}

/// The metadata that an array inherits from the inputs. Refuses, before the work, one that its format can't hold.
pub fn inherit(
    pipeline: &Pipeline,
    inputs: &[(usize, Decoded)],
    (port, extents): (&Port, &[usize]),
    (format, options): (Format, &WriteOptions),
    may_get_alpha: bool,
) -> Result<Metadata, Failure> {
    let mut declared = vec![Metadata::default(); pipeline.inputs().len()];
    for (input, Decoded { metadata, .. }) in inputs {
        declared[*input] = if may_get_alpha { metadata.clone() } else { metadata.opaque() };
    }
    let metadata = Metadata::for_output(&Vec::from_iter(&declared), port, extents, format);
    files::check_write(port, extents, format, &metadata, options)?;
    Ok(metadata)
}

/// Saves all or none, and returns the warnings about values that a file couldn't keep.
pub fn save<'a>(
    files: impl Iterator<Item = (&'a Destination, &'a Contents)>,
    options: &WriteOptions,
) -> Result<Vec<Diagnostic>, Failure> {
    let (mut encoded, mut warnings) = (Vec::new(), Vec::new());
    for (Destination { request, out }, Contents { tables, array }) in files {
        // A .npy file ends in the array as it lies.
        let (bytes, rest) = match request.format {
            FileFormat::Table(format) => (format.encode(tables)?, None),
            FileFormat::Array(format) => {
                let whole = tables[0].to_array().zip(array.as_ref());
                let (array, (port, metadata)) = whole.ok_or_else(|| Diagnostic::bug("an array was not checked"))?;
                if files::clips(array.ty(), format, metadata, options) {
                    warnings.extend(clipping::warning(&array, &port.name, out.path()));
                }
                match format {
                    Format::Npy => (files::npy_header(&array, port)?, Some(array)),
                    _ => (files::write(&array, port, format, metadata, options)?, None),
                }
            }
        };
        encoded.push((out, bytes, rest));
    }
    let pieces = encoded
        .iter()
        .map(|(out, bytes, rest)| (*out, vec![&bytes[..], rest.as_ref().map_or(&[][..], |it| it.bytes())]));
    save_pieces(&Vec::from_iter(pieces))?;
    Ok(warnings)
}
