//! The picture as a file.

use std::sync::Arc;

use tintype_runtime::files::{self, Format};
use tintype_runtime::link::View;
use tintype_runtime::{Array, Error, Extent, Port, Scalar, Type};

use crate::model::{Command, Notice};
use crate::picture::{Picture, Plane};
use crate::platform::Host;

/// A .npy file has all of the Func's values. A PNG has what is seen: the slice, the channel and the range.
pub fn save(host: &Host, picture: &Arc<Picture>, view: &View, format: Format) {
    let (picture, view) = (picture.clone(), view.clone());
    host.job(async move |host| {
        let stem: String = picture.name.chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        match encode(&picture, &view, format).await {
            Ok(bytes) => host.save(format!("{stem}.{}", if format == Format::Npy { "npy" } else { "png" }), bytes),
            Err(error) => host.send(Command::Notify(Notice::error(format!("Nothing was saved: {error}.")))),
        }
    });
}

async fn encode(picture: &Picture, view: &View, format: Format) -> Result<Vec<u8>, Error> {
    let (plane, values) = (&picture.plane, picture.plane.buffer.read().await?);
    let port = |array: &Array| Port {
        name: picture.name.clone(),
        ty: array.ty(),
        extents: vec![Extent::Computed; array.extents().len()],
        ..picture.run.pipeline.outputs()[0].clone()
    };
    let seen = plane.axes.plane.filter(|_| format != Format::Npy).map(|axes| as_seen(plane, axes, &values, view));
    let array = seen.as_ref().unwrap_or(&values);
    Ok(files::encode(array, &port(array), format)?)
}

/// With 16 bits a sample for the types that `tintype run` gives them to.
fn as_seen(plane: &Plane, axes: [usize; 2], values: &Array, view: &View) -> Array {
    let ty = if values.ty().is_integer() && values.ty().bits() >= 16 { Type::U16 } else { Type::U8 };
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
        Scalar::from_f64(ty, unit * ty.integer_range().1 as f64 + 0.5)
    })
}
