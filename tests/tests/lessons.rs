//! Works through each lesson as its text says. Every snippet that a lesson quotes must be compiled on the way.

use std::io::Cursor;

use image::imageops::FilterType;
use tintype_examples::{EXAMPLES, Example, Group};
use tintype_runtime::link::{Link, Photo};
use tintype_runtime::{Device, Error, Limits, LimitsChoice, Planned};
use tintype_tests::examples::Loaded;

const W: usize = 30;
const H: usize = 20;
/// What the editor shows of a line in a window 1280 points wide, less a little for a wider gutter.
const COLUMNS: usize = 70;

struct Student {
    link: Link,
    /// The code of every version so far, without the comments.
    compiled: Vec<String>,
}

/// The output's values.
struct Picture(Vec<f32>);

fn small_photo(photo: Photo) -> Vec<u8> {
    let image = image::load_from_memory(tintype_examples::photo(photo)).unwrap();
    let mut png = Cursor::new(Vec::new());
    image.resize_exact(W as u32, H as u32, FilterType::Nearest).write_to(&mut png, image::ImageFormat::Png).unwrap();
    png.into_inner()
}

fn is_comment(line: &&str) -> bool {
    line.starts_with('#')
}

impl Student {
    fn new(lesson: &Example) -> Self {
        let code: Vec<_> = lesson.source.lines().filter(|line| !is_comment(line)).collect();
        let source = code.join("\n").replace("[600, 400", &format!("[{W}, {H}"));
        Self { link: Link { source, ..lesson.link() }, compiled: Vec::new() }
    }

    fn change(&mut self, from: &str, to: &str) -> &mut Self {
        assert_eq!(self.link.source.matches(from).count(), 1, "`{from}` in\n{}", self.link.source);
        self.link.source = self.link.source.replace(from, to);
        self
    }

    fn compile(&mut self) -> Result<(Loaded, Planned), Error> {
        self.compiled.push(self.link.source.clone());
        let loaded = Loaded::new(&self.link, small_photo)?;
        let planned = loaded.pipeline.plan(&loaded.call(), Limits::WEBGPU)?;
        assert_eq!([loaded.pipeline.warnings(), planned.warnings()].concat(), []);
        Ok((loaded, planned))
    }

    fn loops(&mut self) -> String {
        self.compile().unwrap().1.loops()
    }

    fn refusal(&mut self) -> String {
        self.compile().err().expect("it is refused").to_string()
    }

    fn picture(&mut self) -> Picture {
        let outcome = self.compile().unwrap().0.run(&Device::reference(LimitsChoice::WebGpu), 0).unwrap();
        Picture(outcome.outputs[0].as_slice::<f32>().unwrap().into())
    }
}

impl Picture {
    fn at(&self, x: usize, y: usize, c: usize) -> f32 {
        self.0[(c * H + y) * W + x]
    }

    fn is(&self, expected: impl Fn(usize, usize, usize) -> f32) -> bool {
        let is_near = |(at, value): (usize, &f32)| (value - expected(at % W, at / W % H, at / (W * H))).abs() < 1e-4;
        self.0.iter().enumerate().all(is_near)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.is(|x, y, c| other.at(x, y, c))
    }
}

fn lessons() -> Vec<&'static Example> {
    EXAMPLES.iter().filter(|example| example.group == Group::Lessons).collect()
}

fn gradient(student: &mut Student) {
    assert!(student.picture().is(|x, y, _| (x + y) as f32 / 1000.0));
    assert!(student.change("x + y", "x").picture().is(|x, _, _| x as f32 / 1000.0));
    assert!(student.change("(x)", "(x ^ y)").picture().is(|x, y, _| (x ^ y) as f32 / 1000.0));
    assert!(student.change("x ^ y", "(x * y) % 1000").picture().is(|x, y, _| (x * y % 1000) as f32 / 1000.0));
}

fn colour(student: &mut Student) {
    let rings = |squash: f32| {
        move |x, y, c| {
            0.55 + 0.4 * ((x as f32 - 300.0).hypot((y as f32 - 200.0) * squash) / 26.0 + 0.9 * c as f32).cos()
        }
    };
    student.change("0.0..=2.0", "0.0..=2.0\nparam squash: f32 = 2.0 in 0.5..=4.0");
    assert!(student.picture().is(rings(1.0)));
    assert!(student.change("y - 200", "(y - 200) * squash").picture().is(rings(2.0)));
}

fn photograph(student: &mut Student) {
    let first = student.picture();
    assert!(student.change("img(x, y, c)", "1 - img(x, y, c)").picture().is(|x, y, c| 1.0 - first.at(x, y, c)));
    let mirror = student.change("1 - img(x, y, c)", "img(W - 1 - x, y, c)").picture();
    assert!(mirror.is(|x, y, c| first.at(W - 1 - x, y, c)));
}

fn neighbours(student: &mut Student) {
    let repeated = student.picture();
    assert!(student.change("edge(x - gap", "img(x - gap").refusal().contains("outside its extents"));
    let mirrored = student.change("img(x - gap", "edge(x - gap").change("repeat_edge", "mirror_image").picture();
    let tiled = student.change("mirror_image", "repeat_image").picture();
    assert!(!mirrored.is_like(&repeated) && !tiled.is_like(&repeated) && !tiled.is_like(&mirrored));
}

fn sums(student: &mut Student) {
    let narrow = student.picture();
    let wide = student.change("let r = 6", "let r = 12").picture();
    assert!(!wide.is_like(&narrow));
    let brightest = student.change("sum", "maximum").change("/ (side * side)", "").picture();
    assert!(brightest.0.iter().zip(wide.0).all(|(&most, mean)| most > mean && most <= 1.0));
}

fn box_blur() -> Picture {
    Student::new(lessons()[4]).picture()
}

fn two_passes(student: &mut Student) {
    let counts = |loops: String| ["kernel ", "in a buffer"].map(|words| loops.matches(words).count());
    assert!(student.picture().is_like(&box_blur()));
    assert_eq!(counts(student.loops()), [2, 2]);
    assert_eq!(counts(student.change("compute_root", "compute_inline").loops()), [1, 1]);
}

fn tiles(student: &mut Student) {
    let blur = box_blur();
    for (from, to, [wide, tall]) in
        [("(32, 8)", "(32, 8)", [32, 8]), ("(32, 8)", "(64, 4)", [64, 4]), ("(64, 4)", "(1, 64)", [1, 64])]
    {
        let shade = |x: usize, y: usize| if (x / wide + y / tall).is_multiple_of(2) { 1.0 } else { 0.8 };
        assert!(student.change(from, to).picture().is(|x, y, c| blur.at(x, y, c) * shade(x, y)));
    }
    assert!(student.change("(1, 64)", "(64, 64)").refusal().contains("threads"));
}

fn fusion(student: &mut Student) {
    assert!(student.picture().is_like(&box_blur()));
    for (tile, rows) in [("8, 16", 16 + 12), ("8, 2", 14)] {
        let loops = student.change("8, 16", tile).loops();
        assert!(
            loops.contains(&format!("store across [8, {rows}")) && loops.contains("in workgroup memory"),
            "{loops}"
        );
        assert_eq!(["kernel ", "in a buffer"].map(|words| loops.matches(words).count()), [1, 1]);
    }
    let block = student.link.source[student.link.source.find("schedule").unwrap()..].to_owned();
    assert!(student.change(&block, "").loops().contains("kernel blur"));
}

#[test]
fn each_does_what_it_says_and_all_that_it_quotes_is_compiled() {
    let steps: [fn(&mut Student); 8] = [gradient, colour, photograph, neighbours, sums, two_passes, tiles, fusion];
    assert_eq!(lessons().len(), steps.len());
    for (lesson, work_through) in lessons().into_iter().zip(steps) {
        let mut student = Student::new(lesson);
        work_through(&mut student);
        for line in lesson.source.lines().filter(is_comment) {
            assert!(line.matches('`').count().is_multiple_of(2), "a snippet is split over two lines: {line}");
            for snippet in line.split('`').skip(1).step_by(2) {
                let is_compiled = student.compiled.iter().any(|code| code.contains(snippet));
                assert!(is_compiled, "{}: `{snippet}` was never compiled", lesson.path);
            }
        }
    }
}

#[test]
fn no_line_wraps_on_a_laptop() {
    for line in lessons().iter().flat_map(|lesson| lesson.source.lines()) {
        assert!(line.chars().count() <= COLUMNS, "{line}");
    }
}
