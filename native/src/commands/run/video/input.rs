//! An input that gets new data for each frame: from a y4m stream, raw frames or numbered files.

use std::fs::File;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use tintype_runtime::files::{self, DumpFormat, ReadOptions};
use tintype_runtime::{Diagnostic, Extent, Port, Type};

use super::options::{input_series, raw_format};
use super::reader::{Frame, Reader, Stream};
use crate::call::{inputs, memory};
use crate::commands::run::RunOptions;
use crate::console;
use crate::failure::Failure;
use crate::process::pipes;
use crate::video::convert::Picture;
use crate::video::pixel_format::{Layout, NamedFormat, PixelFormat};
use crate::video::series::Series;
use crate::video::stream_format::StreamFormat;
use crate::video::y4m;

/// As for an image.
const MAX_FRAME_BYTES: u64 = 1 << 30;
/// About how many frames' planes are in memory at once.
const FRAMES_HELD: u64 = 8;

pub struct VideoInput {
    /// Its index among the pipeline's inputs.
    pub index: usize,
    /// For messages.
    pub name: String,
    /// Those of the input's array, in every frame.
    pub extents: Vec<usize>,
    /// For frames that come as planes.
    pub planes: Option<(StreamFormat, Picture)>,
    pub header: Option<y4m::Header>,
    pub series: Option<Series>,
    /// The number of frames, where that is known.
    pub count: Option<u64>,
    pub reader: Reader,
    /// A frame that was read for its extents.
    pub first: Option<Frame>,
}

impl VideoInput {
    /// Waits for the header, or else for the first frame.
    pub fn open(index: usize, port: &Port, path: &Path, options: &RunOptions) -> Result<Self, Failure> {
        if let Some(series) = input_series(path) {
            return Self::of_series(index, port, path, series, options);
        }
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        let file = if path == "-" { pipes::unbuffered_stdin() } else { File::open(path) };
        let file = file.map_err(|error| Failure::io(format!("can't read {name}: {error}")))?;
        if file.is_terminal() {
            let hint = "pipe a video in, as in `ffmpeg -i in.mp4 -f yuv4mpegpipe - | tintype run ...`";
            return Err(Failure::usage(format!("{name} is a terminal, and no video"), hint));
        }
        pipes::widen(&file);
        let length = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        let stream = Stream::open(name.clone(), file)?;
        let header = stream.header.clone();
        let format = match (&header, options.video.pix_fmt, options.call.raw) {
            (Some(header), ..) => {
                header.format().map_err(|cause| Failure::io(format!("can't read {name}: {cause}")))?
            }
            (None, None, Some(dump)) => return Self::of_dumps(index, port, name, stream, dump, options),
            (None, named, _) => raw_stream_format(port, &name, named.or(raw_format(path)), &options.sizes)?,
        };
        let (matrix, range) =
            (options.video.matrix.unwrap_or(format.matrix), options.video.range.unwrap_or(format.range));
        let format = StreamFormat { matrix, range, ..format };
        let bytes = require_room(&name, format.pixels.frame_bytes(format.size))?;
        let picture = picture_for(port, &format)?;
        let (head, marker) = header.as_ref().map_or((0, 0), |header| (header.line().len(), y4m::FRAME.len() + 1));
        let count = length.map(|length| length.saturating_sub(head as u64) / (bytes + marker as u64));
        let reader = Reader::of_planes(stream, format.pixels.sample_type(), format.pixels.planes(format.size))?;
        let (extents, planes) = (picture.extents(), Some((format, picture)));
        Ok(Self { index, name, extents, planes, header, series: None, count, reader, first: None })
    }

    fn of_series(
        index: usize,
        port: &Port,
        path: &Path,
        series: Series,
        options: &RunOptions,
    ) -> Result<Self, Failure> {
        let name = path.display().to_string();
        let numbers = series.numbers().map_err(|error| Failure::io(format!("can't read {name}: {error}")))?;
        if let Some(pair) = numbers.windows(2).find(|pair| pair[0] + 1 != pair[1]) {
            let missing = series.path(pair[0] + 1);
            console::eprintln(&format!("note: there is no {}; the files after a gap follow on", missing.display()));
        }
        let (count, mut numbers, files) = (Some(numbers.len() as u64), numbers.into_iter(), series.clone());
        let decoder = FileDecoder::new(port, options);
        let reader = Reader::of_jobs(move || {
            Ok(numbers.next().map(|number| {
                let (decoder, path) = (decoder.clone(), files.path(number));
                move || Ok(Frame::of(inputs::load(&decoder.port, &path, decoder.options())?, Some(number)))
            }))
        })?;
        Ok(Self { series: Some(series), count, ..Self::of_arrays(index, name, reader)? })
    }

    /// Frames that are each a sensor dump.
    fn of_dumps(
        index: usize,
        port: &Port,
        name: String,
        mut stream: Stream,
        dump: DumpFormat,
        options: &RunOptions,
    ) -> Result<Self, Failure> {
        let extents = port.extents.iter().map(|extent| stated(extent, &options.sizes)).collect::<Option<Vec<_>>>();
        let count = extents.ok_or_else(|| no_size(port, &name))?.into_iter().fold(1, usize::saturating_mul);
        let length = require_room(&name, dump.length(count) as u64)? as usize;
        let decoder = FileDecoder::new(port, options);
        let reader = Reader::of_jobs(move || {
            let (decoder, mut bytes) = (decoder.clone(), vec![0; length]);
            let is_read = stream.read_frame(vec![&mut bytes])?;
            let decode =
                move || Ok(Frame::of(files::read_with(&bytes, &decoder.port, "a frame", decoder.options())?, None));
            Ok(is_read.then_some(decode))
        })?;
        Self::of_arrays(index, name, reader)
    }

    fn of_arrays(index: usize, name: String, mut reader: Reader) -> Result<Self, Failure> {
        let first =
            reader.next_frame()?.ok_or_else(|| Failure::io(format!("can't read {name}: no file matches it")))?;
        let (extents, first) = (first.arrays[0].extents().to_vec(), Some(first));
        Ok(Self { index, name, extents, planes: None, header: None, series: None, count: None, reader, first })
    }

    /// `None` at the end.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, Failure> {
        let Some(frame) = self.first.take().map_or_else(|| self.reader.next_frame(), |first| Ok(Some(first)))? else {
            return Ok(None);
        };
        let extents = frame.arrays[0].extents();
        if let Some((series, number)) = self.series.as_ref().zip(frame.number).filter(|_| extents != self.extents) {
            let path = series.path(number);
            let message =
                format!("{} has the extents {extents:?}, and the frames before it {:?}", path.display(), self.extents);
            let hint =
                "a video has one size; to run on files of any sizes, put them after the pipeline and add --out-dir";
            return Err(Diagnostic::file(None, message).hint(hint).into());
        }
        Ok(Some(frame))
    }

    /// Whether its samples have more than 8 bits.
    pub fn is_deep(&self) -> bool {
        let levels = self.first.as_ref().and_then(|first| first.metadata.levels());
        self.planes.is_some_and(|(format, _)| format.pixels.bits > 8) || levels.is_some_and(|[_, white]| white != 255.0)
    }
}

/// What a thread needs to decode a file as an input.
struct FileDecoder {
    port: Port,
    page: Option<NonZeroUsize>,
    sizes: Vec<(String, i32)>,
    dump: Option<DumpFormat>,
}

impl FileDecoder {
    fn new(port: &Port, options: &RunOptions) -> Arc<Self> {
        let (page, dump) = (options.call.page, options.call.raw);
        Arc::new(Self { port: port.clone(), page, sizes: options.sizes.clone(), dump })
    }

    fn options(&self) -> ReadOptions<'_> {
        ReadOptions { page: self.page.map(|page| page.get() - 1), sizes: &self.sizes, dump: self.dump }
    }
}

/// How `port` holds these frames.
pub fn picture_for(port: &Port, format: &StreamFormat) -> Result<Picture, Failure> {
    let refusal = |cause: String| {
        Diagnostic::file(port.span, format!("can't take a video as the input `{}`: {cause}", port.name))
    };
    let picture = Picture::of_input(port, format.size, format.pixels.components().len()).ok_or_else(|| {
        refusal(format!("{port} is not the shape of a frame"))
            .hint("a frame is [W, H], [W, H, C] with up to 4 channels, or [C, W, H] with a number up to 4 for C")
    })?;
    let fits = match port.ty {
        Type::F16 => format.pixels.white() <= 2048.0,
        ty if ty.is_float() => true,
        ty => format.pixels.bits <= 16 && format.pixels.white() <= ty.integer_range().1 as f64,
    };
    if picture.keeps_numbers() && !fits {
        return Err(refusal(format!("the samples of {} don't fit {} unscaled", format.pixels, port.ty)).into());
    }
    Ok(picture)
}

/// Frames with no header are of the format that is `named`, or else laid out as the input is, if that leaves no doubt.
fn raw_stream_format(
    port: &Port,
    name: &str,
    named: Option<NamedFormat>,
    sizes: &[(String, i32)],
) -> Result<StreamFormat, Failure> {
    let sides = match &port.extents[..] {
        [Extent::Number(1..=4), width, height] | [width, height, ..] => stated(width, sizes).zip(stated(height, sizes)),
        _ => Some((1, 1)),
    };
    let own = match port.extents[..] {
        _ if sizes.is_empty() || ![Type::U8, Type::U16].contains(&port.ty) => None,
        [_, _] => Some(PixelFormat::new(Layout::Grey, port.ty.bits())),
        [Extent::Number(3), _, _] => Some(PixelFormat::new(Layout::Packed("rgb"), port.ty.bits())),
        [Extent::Number(4), _, _] => {
            Some(PixelFormat { has_alpha: true, ..PixelFormat::new(Layout::Packed("rgba"), port.ty.bits()) })
        }
        _ => None,
    };
    let named = named.or(own.map(|pixels| NamedFormat { pixels, is_jpeg: false })).ok_or_else(|| {
        Diagnostic::file(None, format!("can't read {name}: it is not a y4m stream"))
            .hint("FFmpeg writes one with `-f yuv4mpegpipe`")
            .hint("for raw frames, add their format and size, as in `--pix-fmt rgb24 --size W=1920,H=1080`")
    })?;
    Ok(StreamFormat::assumed(sides.ok_or_else(|| no_size(port, name))?.into(), named))
}

fn stated(extent: &Extent, sizes: &[(String, i32)]) -> Option<usize> {
    match extent {
        Extent::Number(number) => Some(*number),
        Extent::Size(name) => sizes.iter().find(|(given, _)| given == name).map(|&(_, size)| size as usize),
        Extent::Computed => None,
    }
}

fn no_size(port: &Port, name: &str) -> Failure {
    let [width, height] = files::image_size_names(port).unwrap_or(["W", "H"]);
    let hint = format!("add it, as in `--size {width}=1920,{height}=1080`");
    Failure::usage(format!("{name} has no header, and nothing states the size of its frames"), hint)
}

/// Gives back the size of a frame, if frames of it can be held.
fn require_room(name: &str, bytes: u64) -> Result<u64, Failure> {
    if !(1..=MAX_FRAME_BYTES).contains(&bytes) {
        let cause = if bytes == 0 { "would be empty" } else { "take over 1 GiB each" };
        return Err(Failure::io(format!("can't read {name}: its frames {cause}")));
    }
    memory::require_bytes(bytes * FRAMES_HELD, bytes * FRAMES_HELD).map(|()| bytes)
}
