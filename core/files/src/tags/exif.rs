//! EXIF: the tags that describe a photograph, without those of one file's layout.

use std::io::Cursor;

use serde::{Deserialize, Serialize};
use tiff::TiffResult;
use tiff::tags::{Tag, Type};

use super::ifd::{Directory, Encoder, Reader};
use super::{Resolution, Unit};

const INTEROP_INDEX: Tag = Tag::Unknown(1);
const MAKER_NOTE: Tag = Tag::Unknown(37500);
const USER_COMMENT: u16 = 37510;
const COLOUR_SPACE: Tag = Tag::Unknown(40961);
const PIXEL_DIMENSIONS: [Tag; 2] = [Tag::Unknown(40962), Tag::Unknown(40963)];
const INTEROP_DIRECTORY: Tag = Tag::Unknown(40965);

/// The first directory and those under it. The second, which is the thumbnail, is never read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exif {
    primary: Directory,
    photo: Directory,
    gps: Directory,
    interop: Directory,
}

impl Exif {
    /// JPEG's signature for EXIF, which some writers put in other formats too.
    pub const PREFIX: &[u8] = b"Exif\0\0";

    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        while let Some(rest) = bytes.strip_prefix(Self::PREFIX) {
            bytes = rest;
        }
        // Some writers end a last directory without the offset of the next.
        let padded = [bytes, &[0; 4]].concat();
        let mut reader = Reader::new(&padded).ok()?;
        let primary = reader.read(reader.first).ok()?.0;
        Some(Self::from_directory(&mut reader, primary))
    }

    pub fn from_directory(reader: &mut Reader<'_>, mut primary: Directory) -> Self {
        let mut photo = reader.child(&primary, Tag::ExifDirectory);
        let gps = reader.child(&primary, Tag::GpsDirectory);
        let interop = reader.child(&photo, INTEROP_DIRECTORY);
        photo.remove(INTEROP_DIRECTORY);
        primary.0.retain(|&tag, _| is_descriptive(tag));
        if primary.bytes(Tag::ImageDescription).is_some_and(describes_layout) {
            primary.remove(Tag::ImageDescription);
        }
        // A maker's note is opaque, so one with a preview in it has to go whole.
        if photo.bytes(MAKER_NOTE).is_some_and(|note| note.windows(3).any(|bytes| bytes == b"\xff\xd8\xff")) {
            photo.remove(MAKER_NOTE);
        }
        // This text is UTF-16 in the file's byte order, though its type is bytes.
        let comment = photo.0.get_mut(&USER_COMMENT).filter(|comment| comment.bytes.starts_with(b"UNICODE\0"));
        if let Some(comment) = comment.filter(|_| reader.is_big_endian() != cfg!(target_endian = "big")) {
            comment.bytes[8..].as_chunks_mut::<2>().0.iter_mut().for_each(|unit| unit.reverse());
        }
        let mut exif = Self { primary, photo, gps, interop };
        for directory in [&mut exif.primary, &mut exif.photo, &mut exif.gps, &mut exif.interop] {
            directory.0.retain(|_, field| !matches!(field.ty, Type::IFD | Type::IFD8 | Type::LONG8 | Type::SLONG8));
        }
        exif
    }

    pub fn orientation(&self) -> Option<u8> {
        self.primary.integer(Tag::Orientation).filter(|number| (1..=8).contains(number)).map(|number| number as u8)
    }

    pub fn resolution(&self) -> Option<Resolution> {
        let [across, down] = [Tag::XResolution, Tag::YResolution].map(|tag| self.primary.numbers(tag).first().copied());
        let unit = match self.primary.integer(Tag::ResolutionUnit) {
            None | Some(2) => Unit::Inch,
            Some(3) => Unit::Centimetre,
            Some(_) => Unit::None,
        };
        Resolution::new([across?, down.or(across)?], unit)
    }

    /// Cameras mark Adobe RGB this way, and embed no profile.
    pub fn is_adobe_rgb(&self) -> bool {
        self.interop.bytes(INTEROP_INDEX).is_some_and(|index| index.starts_with(b"R03"))
    }

    pub fn remove_colour_space(&mut self) {
        self.photo.remove(COLOUR_SPACE);
        self.interop = Directory::default();
    }

    pub fn set_resolution(&mut self, Resolution { density: [across, down], unit }: Resolution) {
        self.primary.set_rational(Tag::XResolution, across);
        self.primary.set_rational(Tag::YResolution, down);
        self.primary.set_shorts(Tag::ResolutionUnit, &[unit as u16]);
    }

    /// For an upright image of this size and resolution.
    pub fn corrected(&self, size: [usize; 2], resolution: Option<Resolution>) -> Self {
        let mut exif = self.clone();
        if exif.primary.remove(Tag::Orientation) {
            exif.primary.set_shorts(Tag::Orientation, &[1]);
        }
        for directory in [&mut exif.primary, &mut exif.photo] {
            for (tag, extent) in PIXEL_DIMENSIONS.into_iter().zip(size) {
                if directory.remove(tag) {
                    directory.set_longs(tag, &[extent as u32]);
                }
            }
        }
        if let Some(resolution) = resolution.filter(|_| self.resolution().is_some()) {
            exif.set_resolution(resolution);
        }
        exif
    }

    /// Writes the directories under the first, and gives the first, which points to them.
    pub fn write_children(&self, encoder: &mut Encoder<'_>) -> TiffResult<Directory> {
        let mut link = |parent: &mut Directory, tag: Tag, child: &Directory| -> TiffResult<()> {
            if !child.0.is_empty() {
                parent.set_longs(tag, &[child.write(encoder.extra_directory()?)?]);
            }
            Ok(())
        };
        let (mut primary, mut photo) = (self.primary.clone(), self.photo.clone());
        link(&mut photo, INTEROP_DIRECTORY, &self.interop)?;
        link(&mut primary, Tag::ExifDirectory, &photo)?;
        link(&mut primary, Tag::GpsDirectory, &self.gps)?;
        Ok(primary)
    }

    /// As a block of at most `limit` bytes, for which the longest fields are left out. `None` if it says nothing.
    pub fn encode(&self, limit: usize) -> TiffResult<Option<Vec<u8>>> {
        let mut exif = self.clone();
        while exif != Self::default() {
            let mut bytes = Vec::new();
            let mut encoder = Encoder::new(Cursor::new(&mut bytes))?;
            exif.write_children(&mut encoder)?.write(encoder.image_directory()?)?;
            if bytes.len() <= limit {
                return Ok(Some(bytes));
            }
            let directories = [&mut exif.primary, &mut exif.photo, &mut exif.gps, &mut exif.interop];
            let fields = directories.iter().flat_map(|directory| directory.0.values());
            let longest = fields.map(|field| field.bytes.len()).max();
            for directory in directories {
                directory.0.retain(|_, field| Some(field.bytes.len()) != longest);
            }
        }
        Ok(None)
    }
}

/// Whether a tag of the first directory stays true after the pixels change.
fn is_descriptive(tag: u16) -> bool {
    match tag {
        // Names, camera, orientation, resolution, software, date, artist, rating and copyright.
        269..=272 | 274 | 282 | 283 | 285 | 296 | 305 | 306 | 315 | 316 | 18246 | 18249 | 33432 => true,
        // Offsets, and the maker's note.
        34853 | 37500 | 40965 => false,
        // EXIF's own, which some writers put here, and Windows's titles and keywords.
        33434 | 33437 | 34850..=37521 | 40091..=42080 => true,
        _ => false,
    }
}

/// ImageJ, OME and tifffile keep a stack's shape in the description, and would misread another stack by it.
fn describes_layout(description: &[u8]) -> bool {
    ["{\"shape\"", "shape=", "ImageJ=", "SCIFIO=", "<?xml", "<OME"]
        .iter()
        .any(|start| description.starts_with(start.as_bytes()))
}
