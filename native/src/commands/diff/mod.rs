//! `tintype diff`.

mod pair;

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use tintype_runtime::files::{self, Decoded, Format};
use tintype_runtime::{Array, Diagnostic, Extent, Port, Span, Type};

use crate::access::{Access, Role, save_all};
use crate::call::listing::has_extension;
use crate::console;
use crate::failure::Failure;
use crate::source::read_file;
use pair::Pair;

#[derive(Args)]
pub struct DiffOptions {
    /// An image, a .npy file or a .csv file
    a: PathBuf,
    b: PathBuf,
    /// The largest difference that counts as equal: in the files' own numbers, or from 0 to 1 if their depths differ
    #[arg(long, value_name = "N", default_value = "0", value_parser = tolerance)]
    tolerance: f64,
    /// Save a picture in which the largest difference is white; a .npy or an .exr file gets the differences themselves
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Take only this page or frame, from 1, of a file that has several
    #[arg(long, value_name = "N")]
    page: Option<NonZeroUsize>,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&it: &f64| it >= 0.0 && it.is_finite()).ok_or("expected a number, 0 or more")
}

/// Returns whether the files are equal within the tolerance.
pub fn diff(options: &DiffOptions) -> Result<bool, Failure> {
    let mut access = Access::new([&options.a, &options.b].map(|path| (Role::Compared, path.as_path())));
    let picture = options.out.as_deref().map(|path| Ok::<_, Failure>((format_of(path)?, access.report(path)?)));
    let picture = picture.transpose()?;
    let read = |path: &Path| -> Result<Decoded, Failure> {
        let page = options.page.map(|page| page.get() - 1);
        Ok(files::read_undeclared(&read_file(path)?, &path.display().to_string(), page)?)
    };
    let (a, b) = (read(&options.a)?, read(&options.b)?);
    let is_text = [&options.a, &options.b].map(|path| has_extension(path, &["csv", "tsv", "txt"]));
    let Some(pair) = Pair::new(&a, &b, is_text) else {
        let [a, b] =
            [(&options.a, &a), (&options.b, &b)].map(|(path, it)| format!("{} is {}", path.display(), pair::shape(it)));
        return console::print(format!("different sizes: {a}, and {b}\n").as_bytes()).map(|()| false);
    };

    let (mut largest, mut place, mut squares, mut over) = (0.0, 0, 0.0, 0usize);
    for index in 0..pair.count() {
        let difference = pair.difference(index);
        if difference > largest {
            (largest, place) = (difference, index);
        }
        (squares, over) = (squares + difference * difference, over + usize::from(difference > options.tolerance));
    }
    let psnr =
        if squares == 0.0 { f64::INFINITY } else { 10.0 * (pair.peak.powi(2) * pair.count() as f64 / squares).log10() };
    let place = if largest > 0.0 { format!(" at {:?}", pair.coordinates(place)) } else { String::new() };
    let verdict = match over {
        0 if largest == 0.0 => "equal".to_owned(),
        0 => format!("equal within {}", options.tolerance),
        _ => format!("different: {over} of {} values differ by more than {}", pair.count(), options.tolerance),
    };
    let scale = if pair.is_rescaled { ", on a scale from 0 to 1" } else { "" };
    let report = format!(
        "largest difference: {largest}{place}{scale}\nPSNR: {psnr:.2} dB, for a peak of {}\n{verdict}\n",
        pair.peak
    );
    console::print(report.as_bytes())?;
    if let Some((format, out)) = picture {
        save_all(&[(&out, encode(&pair, format)?)])?;
    }
    Ok(over == 0)
}

fn format_of(path: &Path) -> Result<Format, Failure> {
    path.extension().and_then(OsStr::to_str).and_then(Format::from_extension).ok_or_else(|| {
        let message = format!("can't tell what format `{}` should have", path.display());
        Failure::usage(message, "end it in .png, .jpg, .tif, .exr, .webp or .npy")
    })
}

/// A `.npy` file has every value's difference. A picture has each pixel's largest, over its channels and pages.
fn encode(pair: &Pair, format: Format) -> Result<Vec<u8>, Diagnostic> {
    let differences = (0..pair.count()).map(|index| pair.difference(index) as f32);
    let array = if format == Format::Npy {
        Array::from_vec(pair.extents.clone(), differences.collect())?
    } else {
        let (inner, size) = pair.picture();
        let mut pixels = vec![0.0_f32; size[0] * size[1]];
        for (index, difference) in differences.enumerate() {
            let pixel = &mut pixels[index / inner % (size[0] * size[1])];
            *pixel = pixel.max(difference);
        }
        if format != Format::Exr {
            let white = pixels.iter().copied().filter(|it| it.is_finite()).fold(f32::MIN_POSITIVE, f32::max);
            pixels.iter_mut().for_each(|pixel| *pixel = (*pixel / white).min(1.0));
        }
        Array::from_vec(size, pixels)?
    };
    let (name, span, extents) = ("difference".into(), Span::default(), vec![Extent::Computed; 2]);
    let port = Port { name, span, ty: Type::F32, extents, has_default: false, fed_by: None, is_as_stored: false };
    files::encode(&array, &port, format).map_err(|error| Diagnostic { span: None, ..error })
}
