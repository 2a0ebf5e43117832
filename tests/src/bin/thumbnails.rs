//! Draws the gallery's thumbnails into examples/thumbnails/.

use std::error::Error;
use std::fs;
use std::path::Path;

use clap::Parser;
use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;
use image::{DynamicImage, RgbaImage};
use tintype_examples::{EXAMPLES, Example, THUMBNAIL_SIZE};
use tintype_runtime::{Device, DeviceOptions, Wait, files};
use tintype_tests::examples::Loaded;

const QUALITY: u8 = 82;
/// Long enough for a simulation to show its character.
const LAST_FRAME: u32 = 240;

/// Draws the gallery's thumbnails, by running each example
#[derive(Parser)]
struct Options {
    /// Only the examples whose paths hold one of these
    names: Vec<String>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Options { names } = Options::parse();
    let device = Device::open(DeviceOptions::default()).wait()?;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples");
    fs::create_dir_all(folder.join("thumbnails"))?;
    for example in EXAMPLES {
        if names.is_empty() || names.iter().any(|name| example.path.contains(name)) {
            println!("{}", example.path);
            fs::write(folder.join(example.thumbnail_path()), thumbnail(&device, example)?)?;
        }
    }
    Ok(())
}

fn thumbnail(device: &Device, example: &Example) -> Result<Vec<u8>, Box<dyn Error>> {
    let loaded = Loaded::new(&example.link(), |photo| tintype_examples::photo(photo).into())?;
    let outcome = loaded.run(device, LAST_FRAME)?;
    let (size, rgba) =
        files::rgba(&outcome.outputs[0], &loaded.pipeline.outputs()[0]).map_err(|error| error.message)?;
    let [width, height] = size.map(|side| side as u32);
    let picture = DynamicImage::from(RgbaImage::from_raw(width, height, rgba).ok_or("the picture has a wrong size")?);

    // A picture that is too tall loses more of its foot than of its head.
    let [wide, tall] = THUMBNAIL_SIZE;
    let kept = height.min(width * tall / wide);
    let small = picture.crop_imm(0, (height - kept) / 5, width, kept).resize_to_fill(wide, tall, FilterType::Lanczos3);
    let mut jpeg = Vec::new();
    small.to_rgb8().write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, QUALITY))?;
    Ok(jpeg)
}
