//! TIFF and BigTIFF. `tiff` reads and writes the directories. Its decoder of pixels is not used: it knows no palettes,
//! fill order, Group 3, subsampling or odd depths, and panics on planar tiles, which a browser can't catch.

mod compression;
mod layout;
mod photometric;
mod write;

use std::collections::HashSet;

use tiff::TiffError;
use tiff::tags::Tag;
pub use write::encode;

use super::CAMERA_RAW;
use crate::files::fault::Fault;
use crate::files::page::{Page, Pages};
use crate::files::tags::ifd::{Directory, Reader};
use crate::files::tags::{Colour, Exif, Tags};

const XMP: Tag = Tag::Unknown(700);
const DNG_VERSION: Tag = Tag::Unknown(50706);

pub fn open(bytes: &[u8]) -> Result<Pages<'_>, Fault> {
    let mut reader = Reader::new(bytes).map_err(fault)?;
    if bytes.get(8..11) == Some(b"CR\x02") {
        return Err(Fault::unsupported(CAMERA_RAW));
    }
    let (mut pages, mut seen, mut next) = (Vec::new(), HashSet::new(), Some(reader.first));
    // A chain that loops has been read whole by then.
    while let Some(offset) = next.filter(|&offset| seen.insert(offset)) {
        let directory;
        (directory, next) = reader.read(offset).map_err(fault)?;
        let children = directory.integers(Tag::SubIfd).into_iter().take(16);
        let children: Vec<_> = children.filter_map(|child| Some((child, reader.read(child).ok()?.0))).collect();
        if is_camera_raw(&directory) || children.iter().any(|(_, child)| is_camera_raw(child)) {
            return Err(Fault::unsupported(CAMERA_RAW));
        }
        // The image may hang under its own preview.
        let under = children.iter().find(|(_, child)| is_page(child)).map(|&(child, _)| child);
        pages.extend(if is_page(&directory) { Some(offset) } else { under });
    }
    if pages.is_empty() {
        pages.push(reader.first);
    }
    if let [only] = pages[..]
        && let count @ 2.. = pages_in_description(&reader.read(only).map_err(fault)?.0)
    {
        return Ok(Pages {
            count,
            noun: "pages",
            decode: Box::new(move |index| decode(bytes, &mut reader, only, index)),
        });
    }
    let count = pages.len();
    Ok(Pages { count, noun: "pages", decode: Box::new(move |index| decode(bytes, &mut reader, pages[index], 0)) })
}

/// ImageJ and tifffile may give a stack one directory, and count the pages that follow its own in the description.
fn pages_in_description(directory: &Directory) -> usize {
    let description = String::from_utf8_lossy(directory.bytes(Tag::ImageDescription).unwrap_or_default());
    let count = || {
        if description.starts_with("ImageJ=") {
            return description.lines().find_map(|line| line.strip_prefix("images=")?.parse().ok());
        }
        let shaped: serde_json::Value = serde_json::from_str(description.trim_end_matches('\0')).ok()?;
        let mut extents = shaped["shape"].as_array().filter(|_| shaped["truncated"] == true)?.iter();
        let samples = extents.try_fold(1u64, |samples, extent| samples.checked_mul(extent.as_u64()?))?;
        let page =
            [Tag::ImageWidth, Tag::ImageLength, Tag::SamplesPerPixel].map(|tag| directory.integer(tag).unwrap_or(1));
        page.into_iter().try_fold(samples, u64::checked_div)?.try_into().ok()
    };
    count().filter(|_| matches!(directory.integer(Tag::Compression), None | Some(1))).unwrap_or(1)
}

fn fault(error: TiffError) -> Fault {
    match error {
        TiffError::IoError(error) => Fault::from_io("TIFF", &error),
        _ => Fault::damaged("TIFF", error),
    }
}

/// Neither a smaller copy of another image nor a mask.
fn is_page(directory: &Directory) -> bool {
    const REDUCED_OR_MASK: u64 = 0b101;
    directory.integer(Tag::NewSubfileType).unwrap_or(0) & REDUCED_OR_MASK == 0
        && directory.integer(Tag::SubfileType) != Some(2)
        && directory.integer(Tag::ImageWidth).is_some()
}

fn is_camera_raw(directory: &Directory) -> bool {
    const COLOUR_FILTER_ARRAY: u64 = 32803;
    const LINEAR_RAW: u64 = 34892;
    directory.bytes(DNG_VERSION).is_some()
        || matches!(directory.integer(Tag::PhotometricInterpretation), Some(COLOUR_FILTER_ARRAY | LINEAR_RAW))
}

/// The page of the directory at `offset`, or one that is `later` pages on and has no directory of its own.
fn decode(bytes: &[u8], reader: &mut Reader<'_>, offset: u64, later: usize) -> Result<Page, Fault> {
    // Without one of these, the pixels or their colours would be wrong.
    let is_required =
        |tag| matches!(tag, 256..=266 | 273..=279 | 284 | 317..=325 | 338 | 339 | 347 | 529..=532 | 34675);
    let directory = reader.read_requiring(offset, is_required).map_err(fault)?.0;
    let model = photometric::Model::of(&directory)?;
    let layout = layout::Layout::of(&directory, reader.is_big_endian())?;
    let mut page = layout.read(bytes.get(later.saturating_mul(layout.page_bytes())..).unwrap_or_default())?;
    page.tags = Tags { colour: Colour::from_icc(directory.bytes(Tag::IccProfile)), ..Tags::default() }
        .with_exif(Some(Exif::from_directory(reader, directory.clone())))
        .with_xmp(directory.bytes(XMP));
    model.interpret(page, &directory)
}
