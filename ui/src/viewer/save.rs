//! Saves the picture as a file.

use std::sync::Arc;

use tintype_runtime::files::{self, FileFormat, Format, Table, TableFormat, WriteOptions};
use tintype_runtime::link::View;
use tintype_runtime::{Array, Diagnostic, Error, Extent, Port, Scalar, Type};

use crate::context::{AppHandle, PanelContext};
use crate::engine::{Picture, Plane, inherited, readback, stride};
use crate::model::{Command, Notice};
use crate::widgets;
use crate::worker::Encode;

pub const SAVED_FORMATS: [(FileFormat, &str); 7] = [
    (FileFormat::Array(Format::Png), "Save as PNG"),
    (FileFormat::Array(Format::WebP), "Save as WebP"),
    (FileFormat::Array(Format::Tiff), "Save as TIFF"),
    (FileFormat::Array(Format::Exr), "Save as EXR"),
    (FileFormat::Array(Format::Npy), "Save as .npy"),
    (FileFormat::Table(TableFormat::Csv), "Save as CSV"),
    (FileFormat::Table(TableFormat::Json), "Save as JSON"),
];

/// As text, more values than this would take too much of a browser's memory.
const MAX_TEXT_VALUES: usize = 1 << 22;

/// Whether the picture can be saved in this format.
pub fn fits(picture: &Picture, format: FileFormat) -> bool {
    match format {
        FileFormat::Array(Format::Npy) => picture.table.as_ref().is_none_or(|table| table.to_array().is_some()),
        FileFormat::Array(_) => picture.plane.axes.plane.is_some(),
        FileFormat::Table(_) => picture.plane.extents().iter().product::<usize>() <= MAX_TEXT_VALUES,
    }
}

#[derive(Default)]
pub struct Saver {
    /// The saves that wait for exact kernels, each with the `setup_id` of the picture that was asked for.
    waiting: Vec<(u64, View, FileFormat)>,
}

/// An output is saved as the command line would, unless a channel or a range is chosen. Any other image has what is
/// seen: the slice, the channel and the range.
struct Save {
    picture: Arc<Picture>,
    view: View,
    format: FileFormat,
}

impl Saver {
    pub fn request(&mut self, cx: &mut PanelContext, view: &View, format: FileFormat) {
        if let Some(run) = cx.model.current_run().filter(|_| cx.model.results.is_provisional) {
            self.waiting.push((run.setup_id, view.clone(), format));
            return cx.send(Command::Notify(Notice::done("Saving once the exact kernels are ready…")));
        }
        let save = match cx.model.current_picture() {
            Ok(picture) => Save { picture: picture.clone(), view: view.clone(), format },
            Err(cause) => return cx.send(Command::Notify(Notice::error(format!("Nothing was saved: {cause}.")))),
        };
        cx.send(Command::ClearError);
        save.start(cx.app);
    }

    /// Called in every frame.
    pub fn update(&mut self, cx: &mut PanelContext) {
        let (model, setup_id) = (cx.model, cx.model.current_run().map(|run| run.setup_id));
        let is_due =
            |(wanted, ..): &mut (u64, View, FileFormat)| !model.results.is_provisional || setup_id != Some(*wanted);
        for (wanted, view, format) in Vec::from_iter(self.waiting.extract_if(.., is_due)) {
            if setup_id == Some(wanted)
                && (&view.func, view.part) == (&model.document.view.func, model.document.view.part)
            {
                self.request(cx, &view, format);
            } else {
                cx.send(Command::Notify(Notice::error("Nothing was saved: the picture changed first.")));
            }
        }
    }
}

impl Save {
    fn start(self, app: &AppHandle) {
        app.job(async move |app| {
            if let Err(error) = self.finish(&app).await {
                app.send(Command::Notify(Notice::error(format!("Nothing was saved: {error}."))));
            }
        });
    }

    async fn finish(&self, app: &AppHandle) -> Result<(), Error> {
        let picture = &self.picture;
        let (name, (bytes, notice)) = match (self.format, &picture.table) {
            (FileFormat::Array(format), Some(table)) => {
                let array = table.to_array().ok_or_else(|| Diagnostic::argument(None, "its columns differ in type"))?;
                (table.name.clone(), (files::encode(&array, &picture.run.pipeline.outputs()[0], format)?, None))
            }
            (FileFormat::Array(format), None) => {
                (picture.name.clone(), encode(app, picture, &self.view, format).await?)
            }
            (FileFormat::Table(format), _) => {
                let table = table_of(picture).await?;
                (table.name.clone(), (format.encode(&[table])?, None))
            }
        };
        let stem: String = name.chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        notice.into_iter().for_each(|notice| app.send(Command::Notify(notice)));
        app.save(format!("{stem}.{}", self.format.extension()), bytes);
        Ok(())
    }
}

/// All of the picture's values, or of the table that it is a column of.
async fn table_of(Picture { name, run, plane, func, output, .. }: &Picture) -> Result<Table, Error> {
    if let Some(group) = output.and_then(|index| run.table_of(index)) {
        return run.read_table(&group).await;
    }
    let (ir, values) = (run.pipeline.ir(), readback::read(&run.device, &plane.buffer).await?);
    let axes = ir.funcs[*func].vars.iter().map(|&var| ir.vars[var].name.clone()).zip(plane.origin.clone()).collect();
    Ok(Table { name: name.clone(), columns: vec![(name.clone(), values)], is_tuple: false, axes })
}

/// The file, and a notice if it differs from the command line's or from the screen.
async fn encode(
    app: &AppHandle,
    picture: &Picture,
    view: &View,
    format: Format,
) -> Result<(Vec<u8>, Option<Notice>), Error> {
    let (plane, options) = (&picture.plane, WriteOptions::default());
    let values = readback::read(&picture.run.device, &plane.buffer).await?;
    let (inputs, outputs) = (&picture.run.files, picture.run.pipeline.outputs());
    let [low, high] = plane.slice(view).range.map(|end| widgets::short_number(end.into()));
    let as_shown = format!("as it is shown, with {low} as black and {high} as white");
    let mut notice = Notice::done(format!("The picture was saved {as_shown}."));
    let is_plain = view.range.is_none() && view.channel.is_none();
    if let Some(port) = picture.output.filter(|_| is_plain).map(|output| &outputs[output]) {
        let metadata = inherited(inputs, port, values.extents(), format);
        match files::check_write(port, values.extents(), format, &metadata, &options) {
            Ok(()) => {
                let text = "The values were saved as `tintype run` would, and not stretched as on the screen. For \
                            that, choose Fit to the data first.";
                let notice = (format != Format::Npy && plane.is_stretched()).then(|| Notice::done(text));
                let bytes = app.ask(Encode { output: port.clone(), format, metadata, values }).await?;
                return Ok((bytes.into_vec(), notice));
            }
            Err(refusal) => {
                let text = format!("The slice in view was saved {as_shown}, since `tintype run` {}.", refusal.message);
                notice = Notice::warning(text);
            }
        }
    }
    let seen = plane.axes.plane.filter(|_| format != Format::Npy).map(|axes| as_seen(plane, axes, &values, view));
    let is_seen = seen.is_some();
    let array = seen.map_or(values, Arc::new);
    let mut extents = vec![Extent::Computed; array.extents().len()];
    if is_seen {
        extents[2] = Extent::Number(array.extents()[2]);
    }
    let port = Port { name: picture.name.clone(), ty: array.ty(), extents, ..outputs[0].clone() };
    // An intermediate Func is normalised to its own range, so the inputs' colour tags don't apply to it.
    let inputs = match (picture.output, picture.run.file(&picture.name)) {
        (Some(_), _) => &inputs[..],
        (None, own) => own.map_or(&[][..], std::slice::from_ref),
    };
    let metadata = inherited(inputs, &port, array.extents(), format);
    let bytes = app.ask(Encode { output: port, format, metadata, values: array }).await?;
    Ok((bytes.into_vec(), is_seen.then_some(notice)))
}

/// The slice as it is displayed, with the bit depth that `tintype run` gives to the type.
fn as_seen(plane: &Plane, axes: [usize; 2], values: &Array, view: &View) -> Array {
    let ty = match values.ty() {
        ty if ty.is_float() => Type::F32,
        ty if ty.bits() >= 16 => Type::U16,
        _ => Type::U8,
    };
    let (slice, [width, height]) = (plane.slice(view), axes.map(|axis| plane.extents()[axis]));
    let channels = if plane.has_alpha || slice.channels == 1 { slice.channels } else { 3 };
    let stride = |axis: usize| stride(plane.extents(), axis);
    let first: usize = slice.start.iter().enumerate().map(|(axis, index)| index * stride(axis)).sum();
    let ([across, down], between) = (axes.map(stride), plane.axes.channel.map_or(0, stride));
    let [low, high] = slice.range.map(f64::from);
    Array::from_fn(ty, vec![width, height, channels], |index| {
        let (x, y, channel) = (index % width, index / width % height, index / (width * height));
        let value = (channel < slice.channels).then(|| values.get(first + x * across + y * down + channel * between));
        let unit = value.map_or(0.0, |value| (value.to_f64() - low) / (high - low));
        Scalar::from_f64(ty, if ty.is_float() { unit } else { unit * ty.integer_range().1 as f64 + 0.5 })
    })
}
