//! `tintype run` frame by frame, where an input or an output is a video.

mod chain;
mod frames;
mod input;
mod options;
mod reader;
mod stage;
mod targets;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};

use tintype_runtime::compiler::ir::OutputGroup;
use tintype_runtime::files::FileFormat;
use tintype_runtime::{Pipeline, Port};

use super::RunOptions;
use super::sweep::Variant;
use crate::access::{Access, OutputFile, OutputStream, Role};
use crate::call::bindings::Bindings;
use crate::call::outputs::Destination;
use crate::call::{device, memory, printing};
use crate::console;
use crate::failure::Failure;
use crate::source::Source;
use crate::video::convert::{Decoding, Encoding, Picture};
use crate::video::series::Series;
use crate::video::stream_format::{FrameRate, Matrix, StreamFormat};
use chain::{Chain, Parts, is_fed_back};
use input::VideoInput;
pub use options::{Container, VideoOptions};
use stage::Engine;
use targets::Target;
use writer::Writer;

/// Enough frames to download some while another is written. Images are slow to encode, and get more.
const IN_FLIGHT: usize = 4;
const MAX_IN_FLIGHT: usize = 8;

/// The inputs that are videos, by index. `None` if the command is no video at all.
pub fn inputs(bindings: &Bindings, options: &RunOptions) -> Result<Option<Vec<(usize, PathBuf)>>, Failure> {
    let outputs = || options.outputs.iter().map(|argument| targets::split(argument).1);
    bindings.files().map(|(_, path)| path).chain(outputs()).try_for_each(options::refuse_compressed)?;
    let has_series = outputs().any(|path| Series::of(path).is_some());
    let has_stream = options.container().is_some()
        || outputs().any(|path| Container::of_file(path).is_some() || targets::is_pipe(path));
    let videos = bindings.files().filter(|(_, path)| options.video.is_video_input(path, has_stream || has_series));
    let videos: Vec<_> = videos.map(|(index, path)| (index, path.to_owned())).collect();
    let is_video =
        has_stream || has_series && options.frames.is_some() || options.video.is_given() || !videos.is_empty();
    if !is_video && options.frames.is_some() && outputs().any(|path| path == "-") {
        console::eprintln("note: `-` gets the last frame as CSV; for a video, add `--format y4m`");
    }
    Ok(is_video.then_some(videos))
}

pub fn run(
    source: &Source,
    mut bindings: Bindings,
    videos: &[(usize, PathBuf)],
    options: &RunOptions,
    variants: &[Variant],
) -> Result<(), Failure> {
    let pipeline = bindings.pipeline();
    check_usage(pipeline, videos, options)?;
    bindings.leave_unread(videos.iter().map(|&(index, _)| index).collect());
    let files = |(index, path): &(usize, PathBuf)| {
        let paths = match options::input_series(path) {
            Some(series) => series.numbers().into_iter().flatten().map(|number| series.path(number)).collect(),
            None => Vec::from_iter((path == "-").then(|| "/dev/stdin".into())),
        };
        let role = Role::Input(&pipeline.inputs()[*index].name);
        paths.into_iter().map(move |path| (role, path))
    };
    let files: Vec<(Role, PathBuf)> = videos.iter().flat_map(files).collect();
    let reads = bindings.reads().chain(options.image.reads());
    let mut access = Access::new(reads.chain(files.iter().map(|(role, path)| (*role, path.as_path()))));
    let targets = variants.iter().map(|variant| targets::parse(pipeline, options, variant, &mut access));
    let targets = targets.collect::<Result<Vec<_>, _>>()?;
    drop(access);
    drop(files);
    bindings.require_data()?;
    bindings.require_sizes()?;
    for (variant, targets) in variants.iter().zip(targets) {
        if !targets.is_empty() || options.outputs.is_empty() {
            let result = run_variant(source, &bindings.with_swept(&variant.params), videos, targets, variant, options);
            result.map_err(|failure| failure.prefixed(&variant.prefix()))?;
        }
    }
    if options.outputs.is_empty() {
        console::eprintln("note: no output was saved, since there is no --out");
    }
    Ok(())
}

fn check_usage(pipeline: &Pipeline, videos: &[(usize, PathBuf)], options: &RunOptions) -> Result<(), Failure> {
    let is_pipe = |path: &Path| path == "-" || path.metadata().is_ok_and(|metadata| !metadata.is_file());
    let is_animated = pipeline.params().iter().any(|param| param.driver.is_some())
        || pipeline.inputs().iter().any(|input| input.fed_by.is_some());
    let fed = videos.iter().map(|&(index, _)| &pipeline.inputs()[index]).find(|input| input.fed_by.is_some());
    let (message, hint) = if options.stats {
        ("--stats is for one run, and not for a video".into(), "give it one frame, as an image")
    } else if let Some(Port { name, .. }) = fed {
        (format!("`{name}` is fed back from an output, so it can't take a video"), "give the video to another input")
    } else if videos.iter().filter(|(_, path)| path == "-").count() > 1 {
        ("two inputs can't both be standard input".into(), "give the others files or named pipes")
    } else if (options.watch || !options.sweeps.is_empty()) && videos.iter().any(|(_, path)| is_pipe(path)) {
        ("a pipe can be read only once, and --sweep and --watch run again".into(), "save the video as a .y4m file")
    } else if videos.is_empty() && options.frames.is_none() && is_animated {
        ("nothing says how long the video is".into(), "add `--frames N`")
    } else {
        return Ok(());
    };
    Err(Failure::usage(message, hint))
}

fn run_variant(
    source: &Source,
    bindings: &Bindings,
    videos: &[(usize, PathBuf)],
    targets: Vec<Target>,
    variant: &Variant,
    options: &RunOptions,
) -> Result<(), Failure> {
    let (pipeline, stills) = (bindings.pipeline(), bindings.read()?);
    let device = device::open(options.backend, &options.call)?;
    let open = |(index, path): &(usize, PathBuf)| VideoInput::open(*index, &pipeline.inputs()[*index], path, options);
    let videos = videos.iter().map(open).collect::<Result<Vec<_>, _>>()?;
    let shapes = videos.iter().map(|video| (&pipeline.inputs()[video.index], &video.extents));
    let call =
        shapes.fold(bindings.call(&stills), |call, (port, extents)| call.input_shape(&port.name, port.ty, extents));
    let [input_extents, extents] = pipeline.extents(&call)?;
    let ports = pipeline.inputs().iter().chain(pipeline.outputs()).zip(input_extents.iter().chain(&extents));
    let bytes = ports.map(|(port, extents)| extents.iter().fold(port.ty.bytes(), |all, &it| all.saturating_mul(it)));
    let bytes = (bytes.fold(0, usize::saturating_add) as u64).saturating_mul(2);
    memory::require_bytes(bytes, bytes)?;

    let usual_rate = if videos.is_empty() { FrameRate::ANIMATION } else { FrameRate::ASSUMED };
    let rate = options.video.fps.or(videos.iter().find_map(|it| it.header.as_ref()?.rate())).unwrap_or(usual_rate);
    let (writer, streams) = writer_for(source, pipeline, extents, (targets, variant), (videos.first(), rate), options)?;
    let decoding = |(index, video): (usize, &VideoInput)| {
        let (format, picture) = video.planes?;
        let takes_alpha = |(_, own, to): &Stream| to.pixels.has_alpha && !own.has_alpha() && own.size == format.size;
        let is_left_out = index == 0 && format.pixels.has_alpha && !picture.has_alpha();
        let sets_alpha_aside =
            is_left_out && !writer.saves_images() && streams.iter().map(takes_alpha).min() == Some(true);
        Some(Decoding { format, picture, sets_alpha_aside })
    };
    let decodings: Vec<_> = videos.iter().enumerate().map(decoding).collect();
    let followed = decodings.first().copied().flatten();
    note_assumed_matrix(followed.map(|it| it.format), &streams, &writer, &options.video);
    let encoding = |(output, picture, format)| (output, Encoding { picture, format, source: followed });
    let encodings = streams.into_iter().map(encoding).collect();

    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() / 2 * 2);
    let has_room = !writer.series.is_empty() && bytes.saturating_mul(MAX_IN_FLIGHT as u64) < memory::available();
    let in_flight = if has_room { cores.clamp(IN_FLIGHT, MAX_IN_FLIGHT) } else { IN_FLIGHT };
    let keeps_frames_on_host = bytes.saturating_mul(in_flight as u64) > device.limits().limits.memory_bytes;
    let parts = Parts { bindings, stills, videos, decodings, encodings, rate, in_flight };
    let chain = Chain::new(Engine { device, keeps_frames_on_host }, parts, &writer)?;
    writer.check(&chain.metadata)?;
    frames::run(chain, writer, in_flight, options)
}

/// An output that is written as a video: its index, and how it and its frames are laid out.
type Stream = (usize, Picture, StreamFormat);

/// Opens the outputs' streams. `extents` are those of the outputs.
fn writer_for<'a>(
    source: &'a Source,
    pipeline: &'a Pipeline,
    extents: Vec<Vec<usize>>,
    (targets, variant): (Vec<Target>, &Variant),
    (followed, rate): (Option<&VideoInput>, FrameRate),
    options: &RunOptions,
) -> Result<(Writer<'a>, Vec<Stream>), Failure> {
    let is_piped = targets.iter().any(Target::is_standard_output);
    let (mut videos, mut tables, mut series, mut last, mut streams) = (vec![], vec![], vec![], vec![], vec![]);
    for target in targets {
        match target {
            Target::Stream(output, out) => {
                let picture = Picture::of_output(&pipeline.outputs()[output], &extents[output]);
                let picture = picture.ok_or_else(|| targets::no_picture(pipeline, output))?;
                let (format, header) = targets::stream_format(out.path(), &picture, followed, rate, options)?;
                streams.push((output, picture, format));
                videos.push((Mutex::new(open_video(out)?), header));
            }
            Target::Table(Destination { request, out }) => {
                if let FileFormat::Table(format) = request.format {
                    tables.push((Mutex::new(OutputStream::open(out)?), request, format));
                }
            }
            Target::Series(request, files) => series.push((request, files)),
            Target::Last(destination) => last.push(destination),
        }
    }
    let requests =
        tables.iter().map(|it| &it.1).chain(series.iter().map(|it| &it.0)).chain(last.iter().map(|it| &it.request));
    let saved: Vec<usize> = requests
        .flat_map(writer::groups)
        .map(|group| group.columns.start)
        .chain(streams.iter().map(|it| it.0))
        .collect();
    let is_shown = |group: &OutputGroup| {
        let first = group.columns.start;
        let is_small = group.is_table || extents[first].iter().product::<usize>() <= printing::MAX_SHOWN;
        !is_piped && is_small && !is_fed_back(pipeline, first) && !saved.iter().any(|it| group.columns.contains(it))
    };
    let shown = pipeline.ir().output_groups().into_iter().filter(is_shown).collect();
    let writer = Writer {
        source,
        pipeline,
        extents,
        videos,
        tables,
        series,
        last,
        shown,
        is_piped,
        skips_existing: options.skip_existing,
        is_deep: followed.is_some_and(VideoInput::is_deep),
        write_options: options.image.load()?,
        prefix: variant.prefix(),
        warned: Once::new(),
    };
    Ok((writer, streams))
}

fn open_video(out: OutputFile) -> Result<OutputStream, Failure> {
    let stream = OutputStream::open(out)?;
    if stream.is_terminal() {
        let hint = "pipe it on, as in `| ffmpeg -i - out.mp4` or `| ffplay -`, or name a .y4m file";
        return Err(Failure::usage("a video can't be written to a terminal", hint));
    }
    Ok(stream)
}

/// Where colours go only into YCbCr or only out of it, a wrong guess at the matrix shows. FFmpeg's own is always BT.601.
fn note_assumed_matrix(input: Option<StreamFormat>, streams: &[Stream], writer: &Writer, options: &VideoOptions) {
    let outputs = || streams.iter().map(|&(.., format)| format);
    let one_way = match input.filter(StreamFormat::is_ycbcr) {
        Some(input) => (writer.saves_images() || outputs().any(|it| it.pixels.is_rgb())).then_some(input),
        None => outputs().find(StreamFormat::is_ycbcr).filter(|_| options.out_matrix.is_none()),
    };
    let assumed = one_way.map(|format| format.matrix).filter(|_| options.matrix.is_none());
    if let Some(name) = assumed.filter(|&matrix| matrix != Matrix::Bt601).map(|it| it.name()) {
        console::eprintln(&format!(
            "note: the matrix is taken to be {name}, as is usual at this size; `--matrix` sets it"
        ));
    }
}
