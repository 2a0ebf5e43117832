//! The compression of a TIFF's strips and tiles.

use std::borrow::Cow;
use std::io::Read;

use hayro_ccitt::{DecodeSettings, EncodingMode};
use tiff::tags::Tag;
use weezl::{BitOrder, LzwStatus};

use crate::codecs::{jpeg, webp};
use crate::error::FileError;
use crate::raster::page::Page;
use crate::raster::samples::zeroed;
use crate::tags::ifd::Directory;

const T4_OPTIONS: Tag = Tag::Unknown(292);

#[derive(Clone, Copy, PartialEq)]
enum Method<'a> {
    None,
    PackBits,
    Lzw,
    Deflate,
    Zstd,
    Fax { mode: EncodingMode, rows_are_byte_aligned: bool },
    Jpeg { tables: Option<&'a [u8]> },
    WebP,
}

pub struct Compression<'a> {
    method: Method<'a>,
    /// Whether the bits of each stored byte are in reverse order.
    is_lsb_first: bool,
}

impl<'a> Compression<'a> {
    pub fn of(directory: &'a Directory) -> Result<Self, FileError> {
        let fax = |mode, rows_are_byte_aligned| Method::Fax { mode, rows_are_byte_aligned };
        let method = match directory.integer(Tag::Compression).unwrap_or(1) {
            1 => Method::None,
            2 => fax(EncodingMode::Group3_1D, true),
            3 if directory.integer(T4_OPTIONS).unwrap_or(0) & 1 == 0 => fax(EncodingMode::Group3_1D, false),
            3 => fax(EncodingMode::Group3_2D, false),
            4 => fax(EncodingMode::Group4, false),
            5 => Method::Lzw,
            7 => Method::Jpeg { tables: directory.bytes(Tag::JPEGTables) },
            8 | 32946 => Method::Deflate,
            32773 => Method::PackBits,
            34926 | 50000 => Method::Zstd,
            34927 | 50001 => Method::WebP,
            other => {
                let name = match other {
                    6 => "old-style JPEG".into(),
                    33003..=33005 | 34712 => "JPEG 2000".into(),
                    34676 | 34677 => "LogLuv".into(),
                    34887 => "LERC".into(),
                    34925 => "LZMA".into(),
                    34933 => "PNG".into(),
                    50002 | 52546 => "JPEG XL".into(),
                    _ => format!("method {other}"),
                };
                return Err(FileError::unsupported(format!("a TIFF compressed with {name}")));
            }
        };
        Ok(Self { method, is_lsb_first: directory.integer(Tag::FillOrder) == Some(2) })
    }

    pub fn is_none(&self) -> bool {
        self.method == Method::None
    }

    /// Whether each chunk is an image in a format of its own.
    pub fn is_image(&self) -> bool {
        matches!(self.method, Method::Jpeg { .. } | Method::WebP)
    }

    pub fn takes_predictor(&self) -> bool {
        matches!(self.method, Method::PackBits | Method::Lzw | Method::Deflate | Method::Zstd)
    }

    /// Decompresses the first `rows` of a chunk that is `width` pixels wide.
    pub fn decompress(&self, stored: &[u8], width: usize, row_bytes: usize, rows: usize) -> Result<Vec<u8>, FileError> {
        let stored =
            if self.is_none() { stored.get(..row_bytes * rows).ok_or_else(FileError::truncated)? } else { stored };
        let stored: Cow<'_, [u8]> = match self.is_lsb_first && !self.is_image() {
            true => stored.iter().map(|byte| byte.reverse_bits()).collect(),
            false => stored.into(),
        };
        let mut bytes = zeroed(&[row_bytes, rows])?;
        let filled = match self.method {
            Method::None => return Ok(stored.into_owned()),
            Method::PackBits => unpack_bits(&stored, &mut bytes),
            Method::Lzw => lzw(&stored, &mut bytes),
            Method::Deflate => {
                use miniz_oxide::inflate::{TINFLStatus, decompress_slice_iter_to_slice};
                match decompress_slice_iter_to_slice(&mut bytes, [&*stored].into_iter(), true, false) {
                    Err(TINFLStatus::HasMoreOutput) => bytes.len(),
                    filled => filled.unwrap_or(0),
                }
            }
            Method::Zstd => {
                let decoder = ruzstd::decoding::StreamingDecoder::new(&*stored).ok();
                decoder.and_then(|mut decoder| decoder.read_exact(&mut bytes).ok()).map_or(0, |()| bytes.len())
            }
            Method::Fax { mode, rows_are_byte_aligned } => {
                let settings = DecodeSettings {
                    columns: width as u32,
                    rows: rows as u32,
                    end_of_block: true,
                    end_of_line: false,
                    rows_are_byte_aligned,
                    encoding: mode,
                    strict: false,
                    cancel: None,
                };
                let mut sink = FaxRows { rows: bytes.chunks_exact_mut(row_bytes), width };
                let decoded = hayro_ccitt::decode(&stored, &mut sink, &settings);
                // What follows the last row doesn't matter.
                if sink.rows.len() > 0 {
                    decoded.map_err(|error| FileError::damaged("TIFF", error))?;
                }
                (rows - sink.rows.len()) * row_bytes
            }
            Method::Jpeg { tables } => {
                // The shared tables are a JPEG without a scan. The chunk replaces its end marker.
                let tables = tables.and_then(|tables| tables.strip_suffix(b"\xff\xd9"));
                let whole = tables.zip(stored.get(2..)).map(|(tables, scan)| [tables, scan].concat());
                crop(&jpeg::decode(whole.as_deref().unwrap_or(&stored), |stored| stored)?, width, row_bytes, &mut bytes)
            }
            Method::WebP => crop(&(webp::open(&stored)?.decode)(0)?, width, row_bytes, &mut bytes),
        };
        match filled == bytes.len() {
            true => Ok(bytes),
            false => Err(FileError::damaged("TIFF", "a strip or tile doesn't decompress to its size")),
        }
    }
}

/// This, `unpack_bits` and `crop` return the number of bytes that they filled.
fn lzw(mut stored: &[u8], bytes: &mut [u8]) -> usize {
    // Before TIFF 6, codes were packed LSB first as in GIF, which the first code reveals.
    let configuration = match stored {
        [0, second, ..] if second & 1 == 1 => weezl::decode::Configuration::new(BitOrder::Lsb, 8),
        _ => weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8),
    };
    let (mut decoder, mut filled) = (configuration.with_yield_on_full_buffer(true).build(), 0);
    loop {
        let step = decoder.decode_bytes(stored, &mut bytes[filled..]);
        (stored, filled) = (&stored[step.consumed_in..], filled + step.consumed_out);
        if filled == bytes.len() || !matches!(step.status, Ok(LzwStatus::Ok)) {
            return filled;
        }
    }
}

fn unpack_bits(stored: &[u8], bytes: &mut [u8]) -> usize {
    let (mut stored, mut slots, mut filled) = (stored.iter().copied(), bytes.iter_mut(), 0);
    while let Some(header) = stored.next() {
        let (count, repeated) = match header {
            0..128 => (header + 1, None),
            128 => continue,
            _ => (2 + !header, stored.next()),
        };
        for slot in slots.by_ref().take(count.into()) {
            let Some(byte) = repeated.or_else(|| stored.next()) else { return filled };
            (*slot, filled) = (byte, filled + 1);
        }
    }
    filled
}

fn crop(image: &Page, width: usize, row_bytes: usize, bytes: &mut [u8]) -> usize {
    let channels = row_bytes / width;
    // WebP leaves out an alpha that is opaque.
    if image.size[0] > width.next_multiple_of(16) || image.channels != channels && (image.channels, channels) != (3, 4)
    {
        return 0;
    }
    bytes.fill(u8::MAX);
    let rows = image.bytes.chunks_exact(image.size[0] * image.channels).zip(bytes.chunks_exact_mut(row_bytes));
    let copy = |(from, to): (&[u8], &mut [u8])| {
        let pixels = from.chunks_exact(image.channels).zip(to.chunks_exact_mut(channels));
        pixels.for_each(|(from, to)| to[..from.len()].copy_from_slice(from));
        row_bytes
    };
    rows.map(copy).sum()
}

/// Sets the bits of a fax's black runs.
struct FaxRows<'a> {
    rows: std::slice::ChunksExactMut<'a, u8>,
    width: usize,
}

impl hayro_ccitt::Decoder for FaxRows<'_> {
    fn push_row(&mut self, changes: &[u32]) {
        let Some(row) = self.rows.next() else { return };
        for run in changes.chunks(2) {
            let end = run.get(1).map_or(self.width, |&end| self.width.min(end as usize));
            (run[0] as usize..end).for_each(|x| row[x / 8] |= 0x80 >> (x % 8));
        }
    }
}
