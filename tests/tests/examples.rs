//! Every example and lesson: it plans within a browser's limits, and a device agrees with the reference about it.

use std::io::Cursor;
use std::path::Path;

use image::imageops::FilterType;
use tintype_examples::{EXAMPLES, Example, Group};
use tintype_runtime::link::{Link, Photo};
use tintype_runtime::{AdapterChoice, Array, Device, DeviceOptions, Limits, LimitsChoice, Wait, files};
use tintype_tests::examples::Loaded;

const SMALL: [u32; 2] = [54, 36];
const LAST_FRAME: u32 = 3;
/// A device's rounding may tip a threshold in two pixels.
const TIPPED_VALUES: usize = 8;

fn small_photo(photo: Photo) -> Vec<u8> {
    let image = image::load_from_memory(tintype_examples::photo(photo)).unwrap();
    let mut png = Cursor::new(Vec::new());
    image.resize_exact(SMALL[0], SMALL[1], FilterType::Nearest).write_to(&mut png, image::ImageFormat::Png).unwrap();
    png.into_inner()
}

fn small(link: Link) -> Loaded {
    let source =
        link.source.replace("let W = 720\nlet H = 480", &format!("let W = {}\nlet H = {}", SMALL[0], SMALL[1]));
    // Rounding errors grow with each step near a fractal's edge, so that devices agree only on a short, shallow dive.
    let source = source.replace("depth: f32 = 3.1", "depth: f32 = 0.0").replace("steps: i32 = 500", "steps: i32 = 20");
    Loaded::new(&Link { source, ..link }, small_photo).unwrap()
}

fn device() -> Device {
    let options = DeviceOptions {
        adapter: Some(AdapterChoice::Index(0)),
        limits: LimitsChoice::WebGpu,
        ..DeviceOptions::default()
    };
    Device::open(options).wait().expect("this test needs a device; a software one will do")
}

/// The picture that the playground would show.
fn shown(loaded: &Loaded, device: &Device) -> Vec<u8> {
    let outputs: Vec<Array> = loaded.run(device, LAST_FRAME).unwrap().outputs;
    files::rgba(&outputs[0], &loaded.pipeline.outputs()[0]).unwrap().1
}

fn check(group: Group) {
    let (device, reference) = (device(), Device::reference(LimitsChoice::WebGpu));
    for example @ Example { path, .. } in EXAMPLES.iter().filter(|example| example.group == group) {
        println!("{path}");
        let whole = Loaded::new(&example.link(), |photo| tintype_examples::photo(photo).into()).unwrap();
        let planned = whole.pipeline.plan(&whole.call(), Limits::WEBGPU).unwrap();
        assert_eq!([whole.pipeline.warnings(), planned.warnings()].concat(), [], "{path}");
        assert!(planned.ir().kernels.iter().all(|kernel| kernel.repairs.clamps.is_empty()), "{path} needs clamps");

        let loaded = small(example.link());
        let (actual, expected) = (shown(&loaded, &device), shown(&loaded, &reference));
        assert!(expected.chunks(4).any(|pixel| *pixel != expected[..4]), "{path} is blank");
        let wrong = actual.iter().zip(&expected).filter(|(actual, expected)| actual.abs_diff(**expected) > 1).count();
        assert!(wrong <= TIPPED_VALUES, "{path}: {wrong} of {} values differ", expected.len());
    }
}

#[test]
fn lessons() {
    check(Group::Lessons);
}

#[test]
fn photography() {
    check(Group::Photography);
}

#[test]
fn the_rest() {
    [Group::Video, Group::Drawing, Group::Simulation, Group::Arrays].into_iter().for_each(check);
}

#[test]
fn the_catalogue_has_every_file_and_every_app() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for (folder, prefix) in [("examples", ""), ("examples/lessons", "lessons/"), ("tests/conformance/apps", "")] {
        for file in root.join(folder).read_dir().unwrap() {
            if let Some(stem) = file.unwrap().file_name().to_str().unwrap().strip_suffix(".tin") {
                assert!(EXAMPLES.iter().any(|example| example.path == format!("{prefix}{stem}")), "{folder}/{stem}");
            }
        }
    }
}

#[test]
fn the_first_page_keeps_a_flat_area_as_it_is_for_any_sigma() {
    let grey = |_| {
        let mut png = Cursor::new(Vec::new());
        image::RgbImage::from_pixel(9, 9, [100; 3].into()).write_to(&mut png, image::ImageFormat::Png).unwrap();
        png.into_inner()
    };
    for sigma in ["0.3", "1.5", "9.0"] {
        let source = tintype_examples::FIRST.source.replace("sigma = 1.5", &format!("sigma = {sigma}"));
        assert!(source.contains(&format!("sigma = {sigma}")));
        let loaded = Loaded::new(&Link::new(source), grey).unwrap();
        let picture = shown(&loaded, &Device::reference(LimitsChoice::WebGpu));
        assert_eq!(picture, [100, 100, 100, 255].repeat(81), "{sigma}");
    }
}
