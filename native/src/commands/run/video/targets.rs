//! What each `--out` of a video is to get, and in which format.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tintype_runtime::files::{self, FileFormat};
use tintype_runtime::{Diagnostic, Pipeline, Type};

use super::input::VideoInput;
use super::options::{Container, raw_format};
use crate::access::{Access, OutputFile};
use crate::call::bindings::split_name;
use crate::call::outputs::Destination;
use crate::call::requests::{self, Request, Subject};
use crate::commands::run::RunOptions;
use crate::commands::run::sweep::Variant;
use crate::failure::Failure;
use crate::video::convert::Picture;
use crate::video::pixel_format::{Layout, NamedFormat, PixelFormat};
use crate::video::series::Series;
use crate::video::stream_format::{FrameRate, StreamFormat};
use crate::video::y4m;

pub enum Target {
    /// A y4m stream or raw frames, of the output at this index.
    Stream(usize, OutputFile),
    /// A file for each frame.
    Series(Request, Series),
    /// One table, with rows for each frame.
    Table(Destination),
    /// One image or array, of the last frame.
    Last(Destination),
}

/// An `--out`'s name, if it has one, and its path.
pub fn split(argument: &OsString) -> (Option<&str>, &Path) {
    split_name(argument).map_or((None, Path::new(argument)), |(name, path)| (Some(name), path))
}

/// Whether it is a pipe or a device whose name says nothing of a format, as `/dev/stdout` doesn't.
pub fn is_pipe(path: &Path) -> bool {
    let is_stream = path.starts_with("/dev") || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    path.extension().is_none() && is_stream
}

/// Clears each output for writing, but for those that `--skip-existing` leaves.
pub fn parse(
    pipeline: &Pipeline,
    options: &RunOptions,
    variant: &Variant,
    access: &mut Access,
) -> Result<Vec<Target>, Failure> {
    let (mut streams, mut others): (Vec<(usize, PathBuf)>, _) = (Vec::new(), Vec::new());
    for argument in &options.outputs {
        let (name, path) = split(argument);
        let is_pipe = path == "-" || is_pipe(path);
        if Container::of_file(path).is_some()
            || is_pipe && (options.container().is_some() || has_picture(pipeline, name))
        {
            streams.push((picture_output(pipeline, name, path)?, path.into()));
        } else {
            others.push(argument.clone());
        }
    }
    let mut targets = Vec::new();
    let mut clear = |path: &Path| {
        if path == "-" && !options.sweeps.is_empty() {
            return Err(Failure::usage("a sweep saves a file for each value, and `-` is none", "name a .y4m file"));
        }
        let path = variant.path(path);
        let out = (!options.skips_with_note(&path)).then(|| access.report(&path)).transpose()?;
        Ok(out.map(|out| if options.skip_existing { out.unless_modified() } else { out }))
    };
    for (output, path) in streams {
        targets.extend(clear(&path)?.map(|out| Target::Stream(output, out)));
    }
    let mut all_series: Vec<(Request, Series)> = Vec::new();
    for (request, path) in requests::parse(pipeline, &others)? {
        if let Some(Subject::Func(name)) = request.subjects.iter().find(|it| matches!(it, Subject::Func(_))) {
            return Err(no_output(name));
        }
        match (Series::of(&variant.path(&path)), request.format) {
            (Some(series), _) => all_series.push((request, series)),
            (None, FileFormat::Table(_)) => {
                targets.extend(clear(&path)?.map(|out| Target::Table(Destination { request, out })))
            }
            (None, FileFormat::Array(_)) => {
                targets.extend(clear(&path)?.map(|out| Target::Last(Destination { request, out })))
            }
        }
    }
    for (index, (_, series)) in all_series.iter().enumerate() {
        if all_series[..index].iter().any(|(_, other)| other.overlaps(series)) {
            let message = format!("two outputs would be saved as {} and so on", series.path(0).display());
            return Err(Failure::usage(message, "give each --out its own files"));
        }
        // Any file that is there may be replaced, so none may be read, or be another output.
        let existing = series.numbers().ok().filter(|numbers| !numbers.is_empty());
        let mut paths = existing.unwrap_or(vec![0]).into_iter().map(|number| series.path(number));
        paths.try_for_each(|path| if options.skips(&path) { Ok(()) } else { access.report(&path).map(drop) })?;
    }
    targets.extend(all_series.into_iter().map(|(request, series)| Target::Series(request, series)));
    if targets.iter().filter(|target| target.is_standard_output()).count() > 1 {
        return Err(Failure::usage("two outputs can't both go to standard output", "save one of them to a file"));
    }
    Ok(targets)
}

impl Target {
    pub fn is_standard_output(&self) -> bool {
        match self {
            Self::Stream(_, out) | Self::Table(Destination { out, .. }) | Self::Last(Destination { out, .. }) => {
                out.is_standard_output()
            }
            Self::Series(..) => false,
        }
    }
}

/// The indices of the outputs that are declared as an image is.
fn pictures(pipeline: &Pipeline) -> Vec<usize> {
    let groups = pipeline.ir().output_groups().into_iter().filter(|group| !group.is_table);
    groups
        .map(|group| group.columns.start)
        .filter(|&index| files::is_image_shaped(&pipeline.outputs()[index]))
        .collect()
}

/// Whether the output of this name is a picture or, with no name, any is.
fn has_picture(pipeline: &Pipeline, name: Option<&str>) -> bool {
    pictures(pipeline).into_iter().any(|index| name.is_none_or(|name| pipeline.outputs()[index].name == name))
}

/// The output of this name or, with none, the only picture, or the only one that isn't fed back.
fn picture_output(pipeline: &Pipeline, name: Option<&str>, path: &Path) -> Result<usize, Failure> {
    let mut found = pictures(pipeline);
    if let Some(name) = name {
        let Subject::Output(group) = Subject::named(pipeline, name)? else { return Err(no_output(name)) };
        let index = group.columns.start;
        return if found.contains(&index) { Ok(index) } else { Err(no_picture(pipeline, index)) };
    }
    let is_state = |&index: &usize| pipeline.inputs().iter().any(|input| input.fed_by == Some(index));
    if !found.iter().all(is_state) {
        found.retain(|index| !is_state(index));
    }
    match found[..] {
        [only] => Ok(only),
        [] => Err(no_picture(pipeline, 0)),
        _ => {
            let names: Vec<_> = found.iter().map(|&index| format!("`{}`", pipeline.outputs()[index].name)).collect();
            let hint = format!("write `--out NAME={}`; the pictures are {}", path.display(), names.join(", "));
            Err(Failure::usage(format!("can't tell which output {} is for", path.display()), hint))
        }
    }
}

pub fn no_picture(pipeline: &Pipeline, output: usize) -> Failure {
    let port = &pipeline.outputs()[output];
    Diagnostic::file(port.span, format!("can't write the output `{}` as a video: it is not a picture", port.name))
        .hint("a frame is [W, H], [W, H, C] with up to 4 channels, or [C, W, H] with a number up to 4 for C")
        .into()
}

fn no_output(name: &str) -> Failure {
    let hint = format!("add `output {name}[...]` to the pipeline");
    Failure::usage(format!("a video saves only outputs, and `{name}` is another Func"), hint)
}

/// The format of an output's frames, and the header if it is y4m. Whatever the options leave open follows the `source`.
pub fn stream_format(
    path: &Path,
    picture: &Picture,
    source: Option<&VideoInput>,
    rate: FrameRate,
    options: &RunOptions,
) -> Result<(StreamFormat, Option<y4m::Header>), Failure> {
    let (video, given) = (&options.video, source.and_then(|source| source.planes).map(|(format, _)| format));
    let header = source.and_then(|source| source.header.clone());
    let is_raw_input = given.is_some() && header.is_none();
    // For raw input, `--pix-fmt` describes that, and the output only follows it.
    let named = video.out_pix_fmt.or(video.pix_fmt.filter(|_| !is_raw_input));
    let is_raw = is_raw_input || named.is_some_and(|named| !y4m::holds(named.pixels));
    let container = Container::of_file(path).or(options.container());
    let container = container.unwrap_or(if is_raw { Container::Raw } else { Container::Y4m });

    let by_extension = raw_format(path).map(|named| named.pixels);
    let kind = |pixels: PixelFormat| (pixels.is_rgb(), pixels.is_grey());
    let suits = |pixels: &PixelFormat| {
        (container == Container::Raw || y4m::holds(*pixels))
            && by_extension.is_none_or(|usual| kind(usual) == kind(*pixels))
            // Raw frames keep their size in bytes, which whatever reads them was told.
            && (container == Container::Raw || !pixels.is_grey() || picture.colours() == 1)
    };
    let is_deep = source.map_or([Type::U16, Type::I16].contains(&picture.ty), VideoInput::is_deep);
    let fresh = by_extension.unwrap_or_else(|| {
        let layout = match container {
            _ if picture.colours() == 1 => Layout::Grey,
            Container::Y4m => Layout::Yuv([1, 1]),
            Container::Raw => Layout::Packed(if picture.has_alpha() { "rgba" } else { "rgb" }),
        };
        PixelFormat {
            has_alpha: layout == Layout::Packed("rgba"),
            ..PixelFormat::new(layout, if is_deep { 16 } else { 8 })
        }
    });
    let pixels = given.map(|given| given.pixels).filter(suits).unwrap_or(fresh);
    let pixels = match options.image.depth() {
        Some(bits @ (8 | 16)) if pixels.layout != Layout::Nv12 => PixelFormat { bits, ..pixels },
        _ => pixels,
    };
    let mut format = StreamFormat::assumed(picture.size, named.unwrap_or(NamedFormat { pixels, is_jpeg: false }));
    if let Some(given) = given.filter(|given| !given.pixels.is_rgb()) {
        (format.matrix, format.is_interlaced) = (given.matrix, given.is_interlaced);
        if given.pixels.is_grey() == format.pixels.is_grey() && !named.is_some_and(|named| named.is_jpeg) {
            format.range = given.range;
        }
        if given.pixels.layout == format.pixels.layout && (format.pixels.bits == 8 || given.pixels.bits > 8) {
            format.siting = given.siting;
        }
    }
    format.matrix = video.out_matrix.or(video.matrix).unwrap_or(format.matrix);
    format.range = video.out_range.or(video.range).unwrap_or(format.range);
    if container == Container::Raw {
        return Ok((format, None));
    }
    let header = header.unwrap_or(y4m::Header::new(rate));
    let header = if video.fps.is_some() { header.with_rate(rate) } else { header };
    let header = header.with_format(&format).ok_or_else(|| {
        let hint = "choose one such as yuv420p, yuv444p10le or gray, or write raw frames with `--format raw`";
        Failure::usage(format!("y4m can't hold the pixel format {}", format.pixels), hint)
    })?;
    // The frames must have the siting that the header's name for them stands for.
    Ok((StreamFormat { siting: header.format().map_or(format.siting, |named| named.siting), ..format }, Some(header)))
}
