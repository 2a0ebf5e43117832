//! PBM, PGM and PPM, in binary and in text.
//!
//! `image` reads these too, but rescales the samples, so the 12 bits of a sensor could not be had as stored.

use crate::error::FileError;
use crate::raster::page::{Page, Pages};
use crate::raster::samples::{Encoding, check_white};

/// A file may hold several images, one after another.
pub fn open(bytes: &[u8]) -> Result<Pages<'_>, FileError> {
    let (mut reader, mut pages) = (Reader(bytes), Vec::new());
    while let [b'P', kind @ b'1'..=b'6', rest @ ..] = reader.0.trim_ascii_start() {
        reader.0 = rest;
        pages.push(Ok(reader.page(*kind)?));
    }
    Ok(Pages::frames(pages.len(), pages.into_iter()))
}

/// The bytes that are left.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn page(&mut self, kind: u8) -> Result<Page, FileError> {
        let (is_bitmap, channels) = (matches!(kind, b'1' | b'4'), if matches!(kind, b'3' | b'6') { 3 } else { 1 });
        let size @ [width, height] = [self.number(usize::MAX)?, self.number(usize::MAX)?];
        let white = if is_bitmap { 1 } else { self.number(usize::MAX)? };
        if !(1..=65535).contains(&white) {
            return Err(damaged(format!("its greatest value is {white}")));
        }
        let encoding = Encoding { white: white as f64, ..if white < 256 { Encoding::U8 } else { Encoding::U16 } };
        let mut page = Page::for_decoding(size, channels, encoding)?;
        match kind {
            // In a bitmap, 1 is black.
            b'4' => {
                let packed = self.raster(width.div_ceil(8) * height)?.chunks(width.div_ceil(8));
                for (row, packed) in page.bytes.chunks_mut(width).zip(packed) {
                    row.iter_mut().enumerate().for_each(|(x, sample)| *sample = (!packed[x / 8] >> (7 - x % 8)) & 1);
                }
            }
            b'5' | b'6' => {
                let stored = self.raster(page.bytes.len())?;
                page.bytes.copy_from_slice(stored);
                page.bytes.chunks_exact_mut(encoding.bytes).for_each(<[u8]>::reverse);
                check_white(&page.bytes, encoding)?;
            }
            _ => {
                for sample in page.bytes.chunks_exact_mut(encoding.bytes) {
                    let value = self.number(if is_bitmap { 1 } else { usize::MAX })?;
                    if value > white {
                        return Err(damaged(format!("it holds {value}, above its greatest value")));
                    }
                    sample.copy_from_slice(&(value ^ usize::from(is_bitmap)).to_le_bytes()[..encoding.bytes]);
                }
            }
        }
        Ok(page)
    }

    /// Skips spaces and comments before it.
    fn number(&mut self, max_digits: usize) -> Result<usize, FileError> {
        self.0 = self.0.trim_ascii_start();
        while self.0.starts_with(b"#") {
            let end = self.0.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(self.0.len());
            self.0 = self.0[end..].trim_ascii_start();
        }
        if self.0.is_empty() {
            return Err(FileError::truncated());
        }
        let length = self.0.iter().take(max_digits).take_while(|byte| byte.is_ascii_digit()).count();
        let digits;
        (digits, self.0) = self.0.split_at(length);
        String::from_utf8_lossy(digits).parse().map_err(|_| damaged("a number is missing".into()))
    }

    /// Binary samples follow one space. A header that was written as text on Windows ends in two.
    fn raster(&mut self, length: usize) -> Result<&[u8], FileError> {
        let gap = if self.0.starts_with(b"\r\n") && self.0.len() >= length + 2 { 2 } else { 1 };
        let split = self.0.get(gap..).and_then(|rest| rest.split_at_checked(length));
        let raster;
        (raster, self.0) = split.ok_or_else(FileError::truncated)?;
        Ok(raster)
    }
}

fn damaged(detail: String) -> FileError {
    FileError::damaged("Netpbm image", detail)
}
