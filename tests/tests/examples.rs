//! Every example and lesson: it plans within a browser's limits, and a device agrees with the reference about it.

use std::io::Cursor;
use std::path::Path;

use image::imageops::FilterType;
use tintype_examples::{EXAMPLES, Example, Group};
use tintype_runtime::link::{Link, Photo};
use tintype_runtime::{Array, Backend, Device, DeviceOptions, Limits, LimitsChoice, Wait, files};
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
    let options = DeviceOptions { limits: LimitsChoice::WebGpu, ..DeviceOptions::default() };
    let device = Device::open(options).wait().unwrap();
    assert_ne!(device.info().backend, Backend::Reference, "this test needs a device; a software one will do");
    device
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
    [Group::Drawing, Group::Simulation, Group::Arrays].into_iter().for_each(check);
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
fn what_the_lessons_say_to_try_does_what_they_say() {
    let tried = |lesson: usize, from: &str, to: &str| {
        let link = EXAMPLES[lesson - 1].link();
        assert!(link.source.contains(from), "{from}");
        small(Link { source: link.source.replace(from, to), ..link })
    };
    let plan = |loaded: Loaded| loaded.pipeline.plan(&loaded.call(), Limits::WEBGPU);
    let kernels = |lesson, from, to| plan(tried(lesson, from, to)).unwrap().kernel_names().len();
    let refusal = |lesson, from, to| plan(tried(lesson, from, to)).err().unwrap().to_string();

    for (lesson, from, to) in [
        (1, "(x + y) /", "(x ^ y) /"),
        (1, "(x + y) /", "((x * y) % 1000) /"),
        (3, "img(x, y, c), sat", "img(W - 1 - x, y, c), sat"),
        (4, "= repeat_edge", "= mirror_image"),
        (5, "= sum(", "= maximum("),
        (8, "8, 16)", "8, 2)"),
    ] {
        assert!(kernels(lesson, from, to) > 0);
    }
    assert!(refusal(4, "edge(x - gap", "img(x - gap").contains("outside its extents"));
    assert_eq!(
        [kernels(6, "root()", "root()"), kernels(6, "root()", "inline()"), kernels(8, "r = 6", "r = 6")],
        [2, 1, 1]
    );
    assert_eq!([kernels(7, "(32, 8)", "(64, 4)"), kernels(7, "(32, 8)", "(1, 64)")], [2, 2]);
    assert!(refusal(7, "(32, 8)", "(64, 64)").contains("threads"));

    let device = device();
    let [box_blur, fused] = [5, 8].map(|lesson| shown(&small(EXAMPLES[lesson - 1].link()), &device));
    assert!(box_blur.iter().zip(fused).all(|(one, other)| one.abs_diff(other) <= 1));
}
