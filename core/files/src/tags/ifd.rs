//! Image file directories, the tables of tags that TIFF and EXIF are made of.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Cursor};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tiff::decoder::Decoder;
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKindStandard};
use tiff::tags::{ByteOrder, IfdPointer, Tag, Type, ValueBuffer};
use tiff::{TiffFormatError, TiffResult};

pub type Encoder<'a> = TiffEncoder<Cursor<&'a mut Vec<u8>>>;
pub type OpenDirectory<'a, 'b> = DirectoryEncoder<'a, Cursor<&'b mut Vec<u8>>, TiffKindStandard>;

/// A tag's values, in the host's byte order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    #[serde(serialize_with = "write_type", deserialize_with = "read_type")]
    pub ty: Type,
    pub bytes: Vec<u8>,
}

fn write_type<S: Serializer>(ty: &Type, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u16(ty.to_u16())
}

fn read_type<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
    Type::from_u16(u16::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("no TIFF field has that type"))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Directory(pub BTreeMap<u16, Field>);

impl Directory {
    pub fn bytes(&self, tag: Tag) -> Option<&[u8]> {
        Some(&self.0.get(&tag.to_u16())?.bytes)
    }

    /// Empty if the tag is missing or holds no integers.
    pub fn integers(&self, tag: Tag) -> Vec<u64> {
        let Some(Field { ty, bytes }) = self.0.get(&tag.to_u16()) else { return Vec::new() };
        match ty {
            Type::BYTE => bytes.iter().map(|&value| value.into()).collect(),
            Type::SHORT | Type::SSHORT => bytes.as_chunks().0.iter().map(|&b| u16::from_ne_bytes(b).into()).collect(),
            Type::LONG | Type::SLONG | Type::IFD => {
                bytes.as_chunks().0.iter().map(|&b| u32::from_ne_bytes(b).into()).collect()
            }
            Type::LONG8 | Type::SLONG8 | Type::IFD8 => {
                bytes.as_chunks().0.iter().map(|&b| u64::from_ne_bytes(b)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn integer(&self, tag: Tag) -> Option<u64> {
        self.integers(tag).first().copied()
    }

    pub fn numbers(&self, tag: Tag) -> Vec<f64> {
        match self.0.get(&tag.to_u16()) {
            Some(Field { ty: Type::RATIONAL, bytes }) => {
                let parts: Vec<f64> = bytes.as_chunks().0.iter().map(|&b| u32::from_ne_bytes(b).into()).collect();
                parts.as_chunks().0.iter().map(|[numerator, denominator]| numerator / denominator).collect()
            }
            _ => self.integers(tag).into_iter().map(|value| value as f64).collect(),
        }
    }

    pub fn set_bytes(&mut self, tag: Tag, ty: Type, bytes: &[u8]) {
        self.0.insert(tag.to_u16(), Field { ty, bytes: bytes.into() });
    }

    pub fn set_shorts(&mut self, tag: Tag, values: &[u16]) {
        self.set_bytes(tag, Type::SHORT, bytemuck::cast_slice(values));
    }

    pub fn set_longs(&mut self, tag: Tag, values: &[u32]) {
        self.set_bytes(tag, Type::LONG, bytemuck::cast_slice(values));
    }

    pub fn set_rational(&mut self, tag: Tag, value: f64) {
        let mut denominator = 1u32;
        while (value * f64::from(denominator)).fract() != 0.0 && value.max(1.0) * f64::from(denominator) < 1e8 {
            denominator *= 10;
        }
        let numerator = (value * f64::from(denominator)).round() as u32;
        self.set_bytes(tag, Type::RATIONAL, bytemuck::cast_slice(&[numerator, denominator]));
    }

    pub fn remove(&mut self, tag: Tag) -> bool {
        self.0.remove(&tag.to_u16()).is_some()
    }

    /// Adds the fields to a directory and ends it. Returns its offset.
    pub fn write(&self, mut directory: OpenDirectory<'_, '_>) -> TiffResult<u32> {
        for (&tag, Field { ty, bytes }) in &self.0 {
            let entry = directory.write_entry_bytes(*ty, bytes)?;
            directory.extend_from(&[(Tag::from_u16_exhaustive(tag), entry)].into_iter().collect());
            align(&mut directory)?;
        }
        Ok(directory.finish_with_offsets()?.offset)
    }
}

/// Offsets must be even, and `tiff` doesn't align them.
pub fn align(directory: &mut OpenDirectory<'_, '_>) -> TiffResult<()> {
    if directory.write_data(&[0u8; 0][..])? % 2 == 1 {
        directory.write_data(0u8)?;
    }
    Ok(())
}

pub struct Reader<'a> {
    decoder: Decoder<Cursor<Cow<'a, [u8]>>>,
    length: u64,
    /// The offset of the first directory.
    pub first: u64,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> TiffResult<Self> {
        // `tiff` opens only a file whose first directory is an image that it knows, which EXIF's never is. So it is
        // opened on a stand-in with the same header, and then given the real bytes.
        let word = if matches!(bytes.get(2..4), Some([43, 0] | [0, 43])) { 8 } else { 4 };
        let header = bytes.get(..word).ok_or(TiffFormatError::TiffSignatureNotFound)?;
        let mut decoder = Decoder::new(Cursor::new(Cow::Owned(one_pixel_file(header))))?;
        *decoder.inner() = Cursor::new(Cow::Borrowed(bytes));
        decoder.goto_offset_u64(word as u64)?;
        Ok(Self { first: decoder.read_ifd_offset()?, length: bytes.len() as u64, decoder })
    }

    pub fn is_big_endian(&self) -> bool {
        self.decoder.byte_order() == ByteOrder::BigEndian
    }

    /// The directory at `offset`, less any field that lies outside the file, and the offset of the next.
    pub fn read(&mut self, offset: u64) -> TiffResult<(Directory, Option<u64>)> {
        self.read_requiring(offset, |_| false)
    }

    /// As [`read`](Self::read), but it is an error if a field that `is_required` lies outside the file.
    pub fn read_requiring(
        &mut self,
        offset: u64,
        is_required: fn(u16) -> bool,
    ) -> TiffResult<(Directory, Option<u64>)> {
        let entries = self.decoder.read_directory(IfdPointer(offset))?;
        let (mut fields, mut room) = (BTreeMap::new(), self.length);
        let mut values = self.decoder.read_directory_tags(&entries);
        for (tag, entry) in entries.iter() {
            let mut value = ValueBuffer::empty(entry.field_type());
            if entry.count() <= room && values.find_tag_buf(tag, &mut value).is_ok() {
                room -= entry.count();
                value.set_byte_order(ByteOrder::native());
                fields.insert(tag.to_u16(), Field { ty: entry.field_type(), bytes: value.as_bytes().into() });
            } else if is_required(tag.to_u16()) {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
        }
        Ok((Directory(fields), entries.next().map(|next| next.0)))
    }

    /// The directory that a tag points to; empty if there is none.
    pub fn child(&mut self, parent: &Directory, tag: Tag) -> Directory {
        let offset = parent.integer(tag).filter(|&offset| offset != 0);
        offset.and_then(|offset| self.read(offset).ok()).unwrap_or_default().0
    }
}

/// `header` has a file's byte order and version, and the length of its offsets.
fn one_pixel_file(header: &[u8]) -> Vec<u8> {
    let (word, mut file) = (header.len(), header.to_vec());
    let mut push = |value: u16, length: usize| match header[0] {
        b'M' => file.extend(&u64::from(value).to_be_bytes()[8 - length..]),
        _ => file.extend(&u64::from(value).to_le_bytes()[..length]),
    };
    let tags =
        [Tag::ImageWidth, Tag::ImageLength, Tag::PhotometricInterpretation, Tag::StripOffsets, Tag::StripByteCounts];
    push(2 * word as u16, word);
    push(tags.len() as u16, if word == 8 { 8 } else { 2 });
    for tag in tags {
        for (value, length) in [(tag.to_u16(), 2), (Type::SHORT.to_u16(), 2), (1, word), (1, 2), (0, word - 2)] {
            push(value, length);
        }
    }
    push(0, word);
    file
}
