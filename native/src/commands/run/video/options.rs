//! The options for video, and which of a command's paths are videos.

use std::path::Path;

use clap::Args;
use tintype_runtime::files::EXTENSIONS;

use crate::call::listing::has_extension;
use crate::failure::Failure;
use crate::video::pixel_format::{Layout, NamedFormat, PixelFormat};
use crate::video::series::Series;
use crate::video::stream_format::{FrameRate, Matrix, Range};

#[derive(Args)]
#[command(next_help_heading = "Video")]
pub struct VideoOptions {
    /// The pixel format of raw frames, by FFmpeg's name, as in rgb24 or yuv420p10le; the output has it too
    #[arg(long, value_name = "FORMAT", aliases = ["pix_fmt", "pixel-format"])]
    pub pix_fmt: Option<NamedFormat>,
    /// The pixel format of the output, if it is to differ from the input's
    #[arg(long, value_name = "FORMAT")]
    pub out_pix_fmt: Option<NamedFormat>,
    /// Frames a second, as in 25 or 30000/1001, for the clock and the output; the default is the input's
    #[arg(long, value_name = "RATE", aliases = ["rate", "framerate", "frame-rate"])]
    pub fps: Option<FrameRate>,
    /// The matrix of YCbCr; the default is bt709 from 1280 columns or 577 rows on, and otherwise bt601
    #[arg(long, alias = "colorspace", ignore_case = true)]
    pub matrix: Option<Matrix>,
    /// The range of YCbCr, in place of what the input's header says; the default is limited
    #[arg(long, alias = "color-range", ignore_case = true)]
    pub range: Option<Range>,
    /// The matrix of the output, if it is to differ from the input's
    #[arg(long, value_name = "MATRIX", ignore_case = true)]
    pub out_matrix: Option<Matrix>,
    /// The range of the output, if it is to differ from the input's
    #[arg(long, value_name = "RANGE", ignore_case = true)]
    pub out_range: Option<Range>,
    /// The number of the first file of an output such as frames/%04d.png; the default is that of the input, or 0
    #[arg(long, value_name = "N")]
    pub start_number: Option<u32>,
}

impl VideoOptions {
    /// Whether any of them is given.
    pub fn is_given(&self) -> bool {
        let Self { pix_fmt, out_pix_fmt, fps, matrix, range, out_matrix, out_range, start_number } = self;
        pix_fmt.or(*out_pix_fmt).is_some()
            || matrix.or(*out_matrix).is_some()
            || range.or(*out_range).is_some()
            || fps.is_some()
            || start_number.is_some()
    }

    /// Whether an input's file holds frames. One with no header may be a sensor dump, and a pipe may bring an image, so
    /// those count only if the options or the outputs call for a video.
    pub fn is_video_input(&self, path: &Path, has_video_output: bool) -> bool {
        let is_pipe = path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
        let is_still = has_extension(path, &EXTENSIONS) || has_extension(path, &["csv", "tsv", "txt", "cube"]);
        let may_be_video = is_pipe || raw_format(path).is_some();
        path == "-"
            || has_extension(path, &["y4m"])
            || input_series(path).is_some()
            || !is_still && (self.pix_fmt.is_some() || may_be_video && (has_video_output || self.is_given()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Container {
    Y4m,
    Raw,
}

impl Container {
    /// For a value of `--format`.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "y4m" => Some(Self::Y4m),
            "raw" => Some(Self::Raw),
            _ => None,
        }
    }

    pub fn of_file(path: &Path) -> Option<Self> {
        let is_raw = raw_format(path).is_some() || has_extension(path, &["raw"]);
        has_extension(path, &["y4m"]).then_some(Self::Y4m).or(is_raw.then_some(Self::Raw))
    }
}

/// A file whose own name has a `%d` comes first.
pub fn input_series(path: &Path) -> Option<Series> {
    Series::of(path).filter(|_| path.symlink_metadata().is_err())
}

/// The pixel format that a raw file's extension stands for.
pub fn raw_format(path: &Path) -> Option<NamedFormat> {
    let layouts = [("yuv", Layout::Yuv([2, 2])), ("rgb", Layout::Packed("rgb")), ("gray", Layout::Grey)];
    let (_, layout) = layouts.into_iter().find(|(extension, _)| has_extension(path, &[extension]))?;
    Some(NamedFormat { pixels: PixelFormat::new(layout, 8), is_jpeg: false })
}

/// Says how to get at a compressed video.
pub fn refuse_compressed(path: &Path) -> Result<(), Failure> {
    if !has_extension(path, &["mp4", "m4v", "mkv", "mov", "webm", "avi", "mpg", "mpeg", "mts", "wmv", "flv"]) {
        return Ok(());
    }
    Err(Failure::usage(
        format!("{} is a compressed video, and Tintype reads and writes only uncompressed ones", path.display()),
        "put FFmpeg on either side: `ffmpeg -i in.mp4 -f yuv4mpegpipe - | tintype run FILE --in - --out - | ffmpeg -i - \
         out.mp4`",
    ))
}
