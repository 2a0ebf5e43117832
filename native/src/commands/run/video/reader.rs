//! Reads a video's frames ahead of the device, on threads of their own.
//!
//! Nothing waits for those at the end, since one may be blocked on a pipe.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::panic::resume_unwind;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread::{self, JoinHandle};

use tintype_runtime::files::{Decoded, Metadata};
use tintype_runtime::info::units::pluralize;
use tintype_runtime::{Array, Diagnostic, Type};

use crate::failure::Failure;
use crate::video::y4m;

/// How many frames wait for the device. Images also decode side by side meanwhile.
const MAX_QUEUED: usize = 2;
const MAX_DECODING: usize = 6;

pub struct Frame {
    /// The planes of a stream's frame, or else the input's own array.
    pub arrays: Vec<Array>,
    pub metadata: Metadata,
    /// That of its file, in a series.
    pub number: Option<u64>,
}

impl Frame {
    pub fn of(Decoded { array, metadata }: Decoded, number: Option<u64>) -> Self {
        Self { arrays: vec![array], metadata, number }
    }
}

/// Gives a frame once it is ready.
type Promise = Box<dyn FnOnce() -> Result<Frame, Failure> + Send>;

pub struct Reader {
    frames: Receiver<Promise>,
    spares: Sender<Vec<Array>>,
    thread: Option<JoinHandle<()>>,
}

impl Reader {
    /// For frames that need no more than reading, into planes of these extents.
    pub fn of_planes(mut stream: Stream, ty: Type, planes: Vec<Vec<usize>>) -> Result<Self, Failure> {
        Self::start(MAX_QUEUED, move |spares| {
            let new = || planes.iter().map(|extents| Array::zeros(ty, extents.clone())).collect::<Result<Vec<_>, _>>();
            let arrays = spares.try_recv().or_else(|_| new());
            let mut arrays = arrays.map_err(|error| Diagnostic::out_of_memory(None, error.to_string()))?;
            if !stream.read_frame(arrays.iter_mut().map(Array::bytes_mut).collect())? {
                return Ok(None);
            }
            Ok(Some(Box::new(move || Ok(Frame { arrays, metadata: Metadata::default(), number: None }))))
        })
    }

    /// For frames that are slow to decode. `next` gives the work for each, and that gets a thread.
    pub fn of_jobs<Job: FnOnce() -> Result<Frame, Failure> + Send + 'static>(
        mut next: impl FnMut() -> Result<Option<Job>, Failure> + Send + 'static,
    ) -> Result<Self, Failure> {
        let queued = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2).min(MAX_DECODING));
        Self::start(queued, move |spares| {
            spares.try_iter().for_each(drop);
            let Some(job) = next()? else { return Ok(None) };
            let thread = thread::Builder::new().spawn(job).map_err(Failure::no_thread)?;
            Ok(Some(Box::new(move || thread.join().unwrap_or_else(|panic| resume_unwind(panic)))))
        })
    }

    fn start(
        queued: usize,
        mut next: impl FnMut(&Receiver<Vec<Array>>) -> Result<Option<Promise>, Failure> + Send + 'static,
    ) -> Result<Self, Failure> {
        let ((ready, frames), (spares, returned)): ((SyncSender<Promise>, _), _) = (sync_channel(queued), channel());
        let read = move || {
            while let Some(next) = next(&returned).transpose() {
                let is_last = next.is_err();
                if ready.send(next.unwrap_or_else(|failure| Box::new(move || Err(failure)))).is_err() || is_last {
                    break;
                }
            }
        };
        Ok(Self { frames, spares, thread: Some(thread::Builder::new().spawn(read).map_err(Failure::no_thread)?) })
    }

    /// `None` at the end.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, Failure> {
        let promise = self.frames.recv().ok();
        if let Some(Err(panic)) = self.thread.take_if(|_| promise.is_none()).map(JoinHandle::join) {
            resume_unwind(panic);
        }
        promise.map(|promise| promise()).transpose()
    }

    /// Hands back a frame's planes, for a later one to be read into.
    pub fn recycle(&self, arrays: Vec<Array>) {
        _ = self.spares.send(arrays);
    }
}

/// The bytes of a y4m stream, or of raw frames.
pub struct Stream {
    /// For errors.
    name: String,
    bytes: io::Chain<io::Cursor<Vec<u8>>, BufReader<File>>,
    pub header: Option<y4m::Header>,
    frames_read: usize,
}

impl Stream {
    /// Reads the header, if there is one.
    pub fn open(name: String, file: File) -> Result<Self, Failure> {
        let (mut file, mut start) = (BufReader::new(file), Vec::new());
        let failure = |cause: &dyn std::fmt::Display| Failure::io(format!("can't read {name}: {cause}"));
        file.by_ref().take(y4m::MAGIC.len() as u64).read_to_end(&mut start).map_err(|error| failure(&error))?;
        if start.is_empty() {
            return Err(failure(&"it is empty"));
        }
        let mut header = None;
        if start == y4m::MAGIC.as_bytes() {
            let line = read_line(&mut file).map_err(|error| failure(&error))?;
            let line =
                line.strip_suffix(b"\n").ok_or_else(|| failure(&"its y4m header is cut short, or has no end"))?;
            (header, start) = (Some(y4m::Header::parse(&String::from_utf8_lossy(line))), vec![]);
        }
        Ok(Self { name, bytes: io::Cursor::new(start).chain(file), header, frames_read: 0 })
    }

    /// Fills the `parts` with the next frame, and says whether there was one.
    pub fn read_frame(&mut self, parts: Vec<&mut [u8]>) -> Result<bool, Failure> {
        let (wanted, mut read): (usize, _) = (parts.iter().map(|part| part.len()).sum(), 0);
        if self.header.is_some() {
            let line = read_line(&mut self.bytes).map_err(|error| self.failure(error))?;
            let tag = line.split(|byte| b" \n".contains(byte)).next().unwrap_or_default();
            if line.is_empty() {
                return Ok(false);
            } else if !line.ends_with(b"\n") && y4m::FRAME.as_bytes().starts_with(tag) {
                return Err(self.cut_short(0, wanted));
            } else if tag != y4m::FRAME.as_bytes() {
                let error = self.error(format!("it is damaged after {}", self.whole_frames()));
                return Err(error.hint("each frame of a y4m stream has one size, and opens with `FRAME`").into());
            }
        }
        for mut part in parts {
            while !part.is_empty() {
                match self.bytes.read(part) {
                    Ok(0) if read == 0 && self.header.is_none() => return Ok(false),
                    Ok(0) => return Err(self.cut_short(read, wanted)),
                    Ok(count) => (part, read) = (&mut part[count..], read + count),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(self.failure(error)),
                }
            }
        }
        self.frames_read += 1;
        Ok(true)
    }

    fn cut_short(&self, read: usize, wanted: usize) -> Failure {
        let frames = self.whole_frames();
        let error = self.error(format!("it is cut short: after {frames}, the next has {read} of its {wanted} bytes"));
        if self.header.is_some() { error } else { error.hint("check `--size` and `--pix-fmt`") }.into()
    }

    fn whole_frames(&self) -> String {
        pluralize(self.frames_read, "whole frame")
    }

    fn failure(&self, error: io::Error) -> Failure {
        self.error(error.to_string()).into()
    }

    fn error(&self, cause: String) -> Diagnostic {
        Diagnostic::file(None, format!("can't read {}: {cause}", self.name))
    }
}

/// With its line feed, unless the bytes end first or it is too long.
fn read_line(bytes: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    bytes.take(y4m::MAX_LINE_BYTES).read_until(b'\n', &mut line).map(|_| line)
}
