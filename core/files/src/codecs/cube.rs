//! `.cube` look-up tables, of one dimension or three.

use tintype_ir::array::Array;
use tintype_ir::{Extent, Port};

use crate::error::FileError;
use crate::raster::samples::{Channel, ChannelMut, Encoding, zeroed};

/// Whether the file is text with a table's size among its first lines.
pub fn is_cube(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(1 << 16)];
    let is_size = |line: &[u8]| line.starts_with(b"LUT_1D_SIZE") || line.starts_with(b"LUT_3D_SIZE");
    !head.contains(&0) && lines(head).any(is_size)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    text.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii)
}

pub fn decode(bytes: &[u8], input: &Port) -> Result<Array, FileError> {
    let (sides, values) = parse(bytes)?;
    let (rank, count) = (sides.len(), values.len() / 3);
    let declared = &input.extents[..];
    if declared.len() != rank + 1 {
        let (ty, sides) = (input.ty, vec!["N"; rank].join(", "));
        return Err(FileError::mismatch(
            format!("it is a {rank}D table of colours, and the input is {input}"),
            format!("declare the input as `{ty}[{sides}, 3]` or `{ty}[3, {sides}]`"),
        ));
    }
    let is_interleaved =
        declared[0] == Extent::Number(3) || rank == 3 && declared[0] != declared[1] && declared[1] == declared[3];
    let extents = if is_interleaved { [&[3], &sides[..]].concat() } else { [&sides[..], &[3]].concat() };
    let encoding = Encoding::of(input.ty);
    let mut elements = zeroed(&[count, 3, encoding.bytes])?;
    let stored: Vec<_> = values.into_iter().flat_map(f32::to_le_bytes).collect();
    for primary in 0..3 {
        let (start, step) = if is_interleaved { (primary, 3) } else { (primary * count, 1) };
        let from = Channel { bytes: &stored, encoding: Encoding::F32, start: primary, strides: [3, 0] };
        ChannelMut { bytes: &mut elements, encoding, start, step, size: [count, 1] }.copy(&from)?;
    }
    Array::from_bytes(input.ty, extents, elements).map_err(|_| FileError::truncated())
}

/// The table's sides, and its colours with red changing fastest.
fn parse(bytes: &[u8]) -> Result<(Vec<usize>, Vec<f32>), FileError> {
    let (mut sides, mut values) = (Vec::new(), Vec::new());
    // Only titles and comments may be other than ASCII, and they are in any encoding.
    for line in lines(bytes).map(String::from_utf8_lossy) {
        let line = line.split('#').next().unwrap_or_default().trim();
        let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let wrong = || {
            FileError::Invalid(format!(
                "its line `{}` is not what a .cube table has",
                &line[..line.floor_char_boundary(60)]
            ))
        };
        let numbers =
            |text: &str| text.split_whitespace().map(str::parse).collect::<Result<Vec<f32>, _>>().map_err(|_| wrong());
        let is_unit_domain = match keyword {
            "LUT_1D_SIZE" | "LUT_3D_SIZE" if !sides.is_empty() => {
                return Err(FileError::Invalid(
                    "it has both a 1D and a 3D table; save each in a file of its own".into(),
                ));
            }
            "LUT_1D_SIZE" | "LUT_3D_SIZE" => {
                let side: u32 = rest.trim().parse().ok().filter(|side| (2..=65536).contains(side)).ok_or_else(wrong)?;
                sides = vec![side as usize; if keyword == "LUT_1D_SIZE" { 1 } else { 3 }];
                true
            }
            "DOMAIN_MIN" => numbers(rest)? == [0.0; 3],
            "DOMAIN_MAX" => numbers(rest)? == [1.0; 3],
            "LUT_1D_INPUT_RANGE" | "LUT_3D_INPUT_RANGE" => numbers(rest)? == [0.0, 1.0],
            "" | "TITLE" | "LUT_OUT_VIDEO_RANGE" => true,
            "LUT_IN_VIDEO_RANGE" => false,
            _ => {
                values.extend(<[f32; 3]>::try_from(numbers(line)?).map_err(|_| wrong())?);
                true
            }
        };
        // An array can't carry the domain, so a pipeline would look colours up at the wrong indices.
        if !is_unit_domain {
            return Err(FileError::Invalid(format!(
                "its domain is not 0 to 1 (`{line}`); remove that line, and scale the index in the pipeline"
            )));
        }
    }
    let expected: u64 = sides.iter().map(|&side| side as u64).product();
    if sides.is_empty() || expected != values.len() as u64 / 3 {
        return Err(FileError::Invalid(format!(
            "its size calls for {expected} colours, and it has {}",
            values.len() / 3
        )));
    }
    Ok((sides, values))
}
