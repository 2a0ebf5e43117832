//! Recordings as animated PNG, for a platform with no video encoder.

use std::future::ready;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::platform::{LocalFuture, VideoEncoder};

/// The file is held in memory until it is saved.
const MAX_BYTES: usize = 500_000_000;

pub struct ApngEncoder {
    size: [u32; 2],
    writer: png::Writer<SharedBytes>,
    file: SharedBytes,
    frames: u32,
    /// The latest frame as RGB, and its time. It is written once its duration is known.
    pending: Option<(Vec<u8>, Duration)>,
}

/// `png::Writer` never gives its output back.
#[derive(Clone, Default)]
struct SharedBytes(Arc<Mutex<Vec<u8>>>);

impl ApngEncoder {
    pub fn new(size: [u32; 2]) -> Result<Self, String> {
        let file = SharedBytes::default();
        let writer = write_header(file.clone(), size, u32::MAX >> 1).map_err(|error| error.to_string())?;
        Ok(Self { size, writer, file, frames: 0, pending: None })
    }

    fn write_pending(&mut self, until: Duration) -> Result<(), png::EncodingError> {
        let Some((pixels, since)) = self.pending.take() else { return Ok(()) };
        let milliseconds = until.as_millis().saturating_sub(since.as_millis());
        self.writer.set_frame_delay(milliseconds.clamp(1, u16::MAX.into()) as u16, 1000)?;
        self.frames += 1;
        self.writer.write_image_data(&pixels)
    }

    fn into_bytes(mut self, end: Duration) -> Result<Vec<u8>, png::EncodingError> {
        self.write_pending(end)?;
        self.writer.finish()?;
        // Only now is the header's count of frames known.
        let header = SharedBytes::default();
        let _unfinished = write_header(header.clone(), self.size, self.frames)?;
        let (mut bytes, header) = (std::mem::take(&mut *self.file.lock()), header.lock());
        bytes[..header.len()].copy_from_slice(&header);
        Ok(bytes)
    }
}

impl VideoEncoder for ApngEncoder {
    fn add(&mut self, pixels: Vec<u8>, time: Duration) -> Result<(), String> {
        self.write_pending(time).map_err(|error| error.to_string())?;
        let rgb: Vec<[u8; 3]> = pixels.as_chunks().0.iter().map(|&[red, green, blue, _]| [red, green, blue]).collect();
        self.pending = Some((rgb.into_flattened(), time));
        let has_room = self.file.lock().len() + 2 * pixels.len() < MAX_BYTES;
        has_room.then_some(()).ok_or_else(|| format!("it reached the limit of {} MB", MAX_BYTES / 1_000_000))
    }

    fn finish(self: Box<Self>, end: Duration) -> LocalFuture<Result<(&'static str, Vec<u8>), String>> {
        Box::pin(ready(self.into_bytes(end).map(|bytes| ("png", bytes)).map_err(|error| error.to_string())))
    }
}

fn write_header(
    file: SharedBytes,
    [width, height]: [u32; 2],
    frames: u32,
) -> Result<png::Writer<SharedBytes>, png::EncodingError> {
    let mut encoder = png::Encoder::new(file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.set_animated(frames, 0)?;
    encoder.write_header()
}

impl SharedBytes {
    fn lock(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for SharedBytes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
