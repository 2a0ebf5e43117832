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
use crate::error::FileError;
use crate::raster::page::{Alpha, Page, Pages};
use crate::tags::ifd::{Directory, Reader};
use crate::tags::{Colour, Exif, Tags};

const XMP: Tag = Tag::Unknown(700);
const DNG_VERSION: Tag = Tag::Unknown(50706);

pub fn open(bytes: &[u8]) -> Result<Pages<'_>, FileError> {
    let mut reader = Reader::new(bytes).map_err(convert_error)?;
    if bytes.get(8..11) == Some(b"CR\x02") {
        return Err(FileError::unsupported(CAMERA_RAW));
    }
    let pages = find_pages(&mut reader)?;
    let count = match pages[..] {
        [only] => pages_in_description(&reader.read(only.image).map_err(convert_error)?.0, bytes.len()),
        _ => pages.len(),
    };
    let decode = move |index: usize| {
        let own = index.min(pages.len() - 1);
        let Offsets { image, mask } = pages[own];
        let page = decode(bytes, &mut reader, image, index - own)?;
        match mask.filter(|_| page.channels == page.colours) {
            Some(mask) => with_mask(page, &decode(bytes, &mut reader, mask, 0)?),
            None => Ok(page),
        }
    };
    Ok(Pages { count, noun: "pages", decode: Box::new(decode) })
}

/// The offsets of a page's directory, and of its transparency mask's.
#[derive(Clone, Copy)]
struct Offsets {
    image: u64,
    mask: Option<u64>,
}

/// Always finds at least one page.
fn find_pages(reader: &mut Reader<'_>) -> Result<Vec<Offsets>, FileError> {
    let (mut pages, mut seen, mut next) = (Vec::<Offsets>::new(), HashSet::new(), Some(reader.first));
    // The chain of directories may have a cycle.
    while let Some(offset) = next.filter(|&offset| seen.insert(offset)) {
        let directory;
        (directory, next) = reader.read(offset).map_err(convert_error)?;
        let children = directory.integers(Tag::SubIfd).into_iter().take(16);
        let children = children.filter_map(|child| Some((child, reader.read(child).ok()?.0)));
        let family: Vec<_> = [(offset, directory)].into_iter().chain(children).collect();
        if family.iter().any(|(_, directory)| is_camera_raw(directory)) {
            return Err(FileError::unsupported(CAMERA_RAW));
        }
        // The image may be a SubIFD of its own preview.
        let first_of = |kind| family.iter().find(|(_, directory)| subfile(directory) == kind).map(|found| found.0);
        pages.extend(first_of(Subfile::Page).map(|image| Offsets { image, mask: None }));
        if let Some(last) = pages.last_mut() {
            last.mask = last.mask.or(first_of(Subfile::Mask));
        }
    }
    if pages.is_empty() {
        pages.push(Offsets { image: reader.first, mask: None });
    }
    Ok(pages)
}

/// ImageJ and tifffile may give a stack one directory, and count the pages that follow its own in the description.
fn pages_in_description(directory: &Directory, file_bytes: usize) -> usize {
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
    // A program that saves one page of a stack may copy the description with it.
    let page_bytes = directory.integers(Tag::StripByteCounts).into_iter().fold(0, u64::saturating_add);
    let second_ends =
        directory.integer(Tag::StripOffsets).map(|start| start.saturating_add(page_bytes.saturating_mul(2)));
    let has_more = second_ends.is_some_and(|end| end <= file_bytes as u64);
    count().filter(|_| has_more && matches!(directory.integer(Tag::Compression), None | Some(1))).unwrap_or(1)
}

fn convert_error(error: TiffError) -> FileError {
    match error {
        TiffError::IoError(error) => FileError::from_io("TIFF", &error),
        _ => FileError::damaged("TIFF", error),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Subfile {
    Page,
    Mask,
    Preview,
}

fn subfile(directory: &Directory) -> Subfile {
    const REDUCED: u64 = 1;
    const MASK: u64 = 4;
    let flags = directory.integer(Tag::NewSubfileType).unwrap_or(0);
    let is_reduced = flags & REDUCED != 0 || directory.integer(Tag::SubfileType) == Some(2);
    match flags & MASK {
        _ if is_reduced || directory.integer(Tag::ImageWidth).is_none() => Subfile::Preview,
        0 => Subfile::Page,
        _ => Subfile::Mask,
    }
}

fn is_camera_raw(directory: &Directory) -> bool {
    const COLOUR_FILTER_ARRAY: u64 = 32803;
    const LINEAR_RAW: u64 = 34892;
    directory.bytes(DNG_VERSION).is_some()
        || matches!(directory.integer(Tag::PhotometricInterpretation), Some(COLOUR_FILTER_ARRAY | LINEAR_RAW))
}

/// Decodes the page of the directory at `offset`, or the one `later` pages after it, which has no directory of its own.
fn decode(bytes: &[u8], reader: &mut Reader<'_>, offset: u64, later: usize) -> Result<Page, FileError> {
    // Without one of these, the pixels or their colours would be wrong.
    let is_required =
        |tag| matches!(tag, 256..=266 | 273..=279 | 284 | 317..=325 | 338 | 339 | 347 | 529..=532 | 34675);
    let directory = reader.read_requiring(offset, is_required).map_err(convert_error)?.0;
    let model = photometric::Model::of(&directory)?;
    let layout = layout::Layout::of(&directory, reader.is_big_endian())?;
    let mut page = layout.read(bytes.get(later.saturating_mul(layout.page_bytes())..).unwrap_or_default())?;
    page.tags = Tags { colour: Colour::from_icc(directory.bytes(Tag::IccProfile)), ..Tags::default() }
        .with_exif(Some(Exif::from_directory(reader, directory.clone())))
        .with_xmp(directory.bytes(XMP));
    model.interpret(page, &directory)
}

/// The page with the mask as its alpha.
fn with_mask(page: Page, mask: &Page) -> Result<Page, FileError> {
    if mask.size != page.size {
        return Err(FileError::unsupported("a TIFF whose transparency mask has another size than its image"));
    }
    let blank = Page::for_decoding(page.size, page.colours + 1, page.encoding)?;
    let mut masked = Page { alpha: Alpha::Straight, tags: page.tags.clone(), ..blank };
    (0..page.colours).try_for_each(|colour| masked.channel_mut(colour).copy(&page.channel(colour)))?;
    masked.channel_mut(page.colours).fill_normalised(|y, row| mask.channel(0).load_normalised(y, row));
    Ok(masked)
}
