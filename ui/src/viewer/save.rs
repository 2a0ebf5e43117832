//! The picture as a file.

use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::files::{self, Format, WriteOptions};
use tintype_runtime::link::View;
use tintype_runtime::{Array, Diagnostic, Error, Extent, Port, Scalar, Type};

use crate::Shell;
use crate::appearance::inherited;
use crate::engine::Engine;
use crate::model::{Command, Notice};
use crate::picture::{Picture, Plane};
use crate::platform::Host;

pub const SAVED_FORMATS: [(Format, &str); 5] = [
    (Format::Png, "Save as PNG"),
    (Format::WebP, "Save as WebP"),
    (Format::Tiff, "Save as TIFF"),
    (Format::Exr, "Save as EXR"),
    (Format::Npy, "Save as .npy"),
];

/// In a browser the CPU's run holds up the frames, so the notice about it gets this long to be drawn.
const NOTICE_TIME: Duration = Duration::from_millis(150);
/// For the run at full size.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Saver {
    /// With the time at which each starts.
    waiting: Vec<(Duration, Save)>,
}

/// A .npy file has all of the Func's values. An image has what is seen: the slice, the channel and the range.
struct Save {
    picture: Arc<Picture>,
    view: View,
    format: Format,
}

impl Saver {
    pub fn request(&mut self, shell: &mut Shell, view: &View, format: Format) {
        let save = match shell.model.current_picture() {
            Ok(picture) => Save { picture: picture.clone(), view: view.clone(), format },
            Err(cause) => return shell.send(Command::Notify(Notice::error(format!("Nothing was saved: {cause}.")))),
        };
        shell.send(Command::ClearError);
        if save.needs_another_run() {
            shell.send(Command::Notify(Notice::done("Computing the picture at full size…")));
            self.waiting.push((shell.host.now() + NOTICE_TIME, save));
        } else {
            save.start(shell.host);
        }
    }

    /// Called in every frame.
    pub fn update(&mut self, context: &egui::Context, host: &Host) {
        self.waiting.extract_if(.., |(start, _)| *start <= host.now()).for_each(|(_, save)| save.start(host));
        if !self.waiting.is_empty() {
            context.request_repaint_after(NOTICE_TIME);
        }
    }
}

impl Save {
    fn needs_another_run(&self) -> bool {
        self.picture.run.is_reduced && self.picture.run.is_resizable()
    }

    fn start(self, host: &Host) {
        host.job(async move |host| {
            if let Err(error) = self.finish(&host).await {
                host.send(Command::Notify(Notice::error(format!("Nothing was saved: {error}."))));
            }
        });
    }

    async fn finish(&self, host: &Host) -> Result<(), Error> {
        let picture = if self.needs_another_run() { self.at_full_size(host).await? } else { self.picture.clone() };
        let mut stem: String = picture.name.chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        if picture.run.is_reduced {
            stem += "_reduced";
            let text = "This frame was saved at its reduced size: its state or its pointer exists only at that size.";
            host.send(Command::Notify(Notice::warning(text)));
        }
        let bytes = encode(&picture, &self.view, self.format).await?;
        host.save(format!("{stem}.{}", self.format.extension()), bytes);
        Ok(())
    }

    async fn at_full_size(&self, host: &Host) -> Result<Arc<Picture>, Diagnostic> {
        let view = View { func: Some(self.picture.name.clone()), part: self.picture.part, ..View::default() };
        let report = Engine::at_full_size(host, &self.picture.run, view, PATIENCE).await;
        let too_slow = || Diagnostic::error(None, "at full size this is too slow for the CPU here; use `tintype run`");
        let failure = report.diagnostics.into_iter().next().filter(|_| report.refused.is_none());
        report.picture.ok_or_else(|| failure.unwrap_or_else(too_slow))
    }
}

async fn encode(picture: &Picture, view: &View, format: Format) -> Result<Vec<u8>, Error> {
    let (plane, values, options) = (&picture.plane, picture.plane.buffer.read().await?, WriteOptions::default());
    let (inputs, outputs) = (&picture.run.files, picture.run.pipeline.outputs());
    // An output whose view is untouched gives the file that `tintype run` would, where there is one. Narrow signed
    // integers are the exception: the viewer stretches them, and a PNG or a WebP would show them grey on grey.
    let is_stretched = values.ty().is_signed_integer() && values.ty().bits() < 32;
    let is_plain = view.range.is_none() && view.channel.is_none();
    let is_whole = is_plain && (!is_stretched || format == Format::Tiff);
    if let Some(port) = picture.output.filter(|_| is_whole).map(|output| &outputs[output]) {
        let metadata = inherited(inputs, port, values.extents(), format);
        if files::check_write(port, values.extents(), format, &metadata, &options).is_ok() {
            return Ok(files::write(&values, port, format, &metadata, &options)?);
        }
    }
    let seen = plane.axes.plane.filter(|_| format != Format::Npy).map(|axes| as_seen(plane, axes, &values, view));
    let array = seen.as_ref().unwrap_or(&values);
    let mut extents = vec![Extent::Computed; array.extents().len()];
    if seen.is_some() {
        extents[2] = Extent::Number(array.extents()[2]);
    }
    let port = Port { name: picture.name.clone(), ty: array.ty(), extents, ..outputs[0].clone() };
    // An intermediate is stretched over its own range, so the inputs' tags say nothing of it.
    let inputs = match (picture.output, picture.run.file(&picture.name)) {
        (Some(_), _) => &inputs[..],
        (None, own) => own.map_or(&[][..], std::slice::from_ref),
    };
    Ok(files::write(array, &port, format, &inherited(inputs, &port, array.extents(), format), &options)?)
}

/// With the depth that `tintype run` gives to the type.
fn as_seen(plane: &Plane, axes: [usize; 2], values: &Array, view: &View) -> Array {
    let ty = match values.ty() {
        ty if ty.is_float() => Type::F32,
        ty if ty.bits() >= 16 => Type::U16,
        _ => Type::U8,
    };
    let (cut, [width, height]) = (plane.cut(view), axes.map(|axis| plane.extents()[axis]));
    let channels = if plane.has_alpha || cut.channels == 1 { cut.channels } else { 3 };
    let stride = |axis: usize| plane.extents()[..axis].iter().product::<usize>();
    let first: usize = cut.start.iter().enumerate().map(|(axis, index)| index * stride(axis)).sum();
    let ([across, down], between) = (axes.map(stride), plane.axes.channel.map_or(0, stride));
    let [low, high] = cut.range.map(f64::from);
    Array::from_fn(ty, vec![width, height, channels], |index| {
        let (x, y, channel) = (index % width, index / width % height, index / (width * height));
        let value = (channel < cut.channels).then(|| values.get(first + x * across + y * down + channel * between));
        let unit = value.map_or(0.0, |value| (value.to_f64() - low) / (high - low));
        Scalar::from_f64(ty, if ty.is_float() { unit } else { unit * ty.integer_range().1 as f64 + 0.5 })
    })
}
