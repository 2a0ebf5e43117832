//! Sensor dumps: samples with no header, in the order of the input's elements.

use std::str::FromStr;

use tintype_ir::{Extent, Port, Type};

use crate::error::FileError;
use crate::metadata::{Decoded, Metadata};
use crate::raster::samples::{self, Encoding, SampleFormat};

/// How the names of dumps usually end.
pub const EXTENSIONS: [&str; 3] = ["raw", "bin", "dat"];

/// How a headerless file stores a sample. It parses from a name such as `u16`, `u12be`, `f32` or `mipi10`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DumpFormat {
    encoding: Encoding,
    is_big_endian: bool,
    /// For MIPI CSI-2's packing: the samples whose low bits share the byte after their high ones.
    group: Option<usize>,
}

impl FromStr for DumpFormat {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let unsigned = |bits| Self::plain(Encoding::new(SampleFormat::Unsigned, bits));
        let format = match name.strip_suffix("be").or(name.strip_suffix("le")).unwrap_or(name) {
            "mipi10" => return Ok(Self { group: Some(4), ..unsigned(10) }),
            "mipi12" => return Ok(Self { group: Some(2), ..unsigned(12) }),
            "u10" => unsigned(10),
            "u12" => unsigned(12),
            "u14" => unsigned(14),
            ty => Self::plain(Encoding::of(Type::from_name(ty).ok_or(
                "expected a type such as u16 or f32, or u10, u12 or u14, with `be` after it if it is big-endian; or \
                 mipi10 or mipi12",
            )?)),
        };
        Ok(Self { is_big_endian: name.ends_with("be"), ..format })
    }
}

impl DumpFormat {
    fn plain(encoding: Encoding) -> Self {
        Self { encoding, is_big_endian: false, group: None }
    }

    /// The bytes that `count` samples take.
    pub fn length(self, count: usize) -> usize {
        self.group
            .map_or(count.saturating_mul(self.encoding.bytes), |group| count.div_ceil(group).saturating_mul(group + 1))
    }

    /// The samples in whole little-endian words.
    fn unpack(self, bytes: &[u8]) -> Vec<u8> {
        let Some(group) = self.group else {
            let mut words = bytes.to_vec();
            if self.is_big_endian {
                words.chunks_exact_mut(self.encoding.bytes).for_each(<[u8]>::reverse);
            }
            return words;
        };
        let (low_bits, mut words) = (8 / group, Vec::with_capacity(bytes.len() * 2));
        for packed in bytes.chunks_exact(group + 1) {
            for at in 0..group {
                let low = (packed[group] >> (at * low_bits)) & ((1 << low_bits) - 1);
                words.extend(((u16::from(packed[at]) << low_bits) | u16::from(low)).to_le_bytes());
            }
        }
        words
    }
}

pub fn decode(
    bytes: &[u8],
    input: &Port,
    sizes: &[(String, i32)],
    format: Option<DumpFormat>,
) -> Result<Decoded, FileError> {
    let stated = |extent: &Extent| match extent {
        Extent::Number(number) => Some(*number),
        Extent::Size(name) => sizes.iter().find(|(given, _)| given == name).map(|&(_, size)| size as usize),
        Extent::Computed => None,
    };
    let extents: Vec<usize> = input.extents.iter().map(stated).collect::<Option<_>>().ok_or_else(|| {
        FileError::mismatch(
            format!("it has no header that Tintype knows, and nothing states the extents of {input}"),
            "for a sensor dump, declare them as numbers, or on the command line give them as in `--size W=4056,H=3040`",
        )
    })?;
    let count = extents.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent));
    let own = DumpFormat::plain(Encoding::of(input.ty));
    // Sensors write 8 or 16 bits, whatever a pipeline computes in.
    let narrower = [Encoding::U16, Encoding::U8].map(DumpFormat::plain);
    let narrower = narrower.into_iter().find(|it| input.ty.bytes() > 2 && it.length(count) == bytes.len());
    let format = format.or(narrower).unwrap_or(own);
    if format.length(count) != bytes.len() {
        return Err(FileError::mismatch(
            format!(
                "it has {} bytes, and samples with the extents {extents:?} take {}",
                bytes.len(),
                format.length(count)
            ),
            "check the size; on the command line, `--raw` says how a sample is stored, as in `--raw u16be` or `--raw mipi10`",
        ));
    }
    let (words, encoding) = (format.unpack(bytes), format.encoding);
    samples::check_white(&words, encoding)?;
    let array =
        samples::to_array(&words, Encoding { is_as_stored: input.is_as_stored, ..encoding }, input.ty, extents)?;
    Ok(Decoded { array, metadata: Metadata { encoding: Some(encoding), ..Metadata::default() } })
}
