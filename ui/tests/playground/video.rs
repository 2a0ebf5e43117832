//! The camera and video files, with a player whose frames come when the test says so.

use std::future::ready;
use std::io::Cursor;
use std::path::Path;
use std::sync::{Arc, Mutex};

use egui::{DroppedFile, DroppedFileHandle};
use egui_kittest::kittest::Queryable;
use image::{DynamicImage, ImageFormat, Rgba, RgbaImage};
use tintype_runtime::link::Link;
use tintype_runtime::{Array, Backend, Buffer, DeviceOptions, Type, files, wgpu};
use tintype_ui::model::{Command, Playback};
use tintype_ui::platform::{LocalFuture, Media, Player, PlayerStatus, Video, VideoEncoder};

use crate::app::{App, FakePlatform};

const COPY: &str = "input img: u8[W, H, 3]\nf(x, y, c) = img(x, y, c)\noutput f[W, H, 3]";
/// Its red is the frame's, its green is the red of the frame before, and its blue says whether there is a video.
const DELAY: &str = "input img: u8[W, H, 3]\ninput before: u8[W, H, 3] from f\nparam live: bool = false from video
    f(x, y, c) = mux(c, img(x, y, 0), before(x, y, 0), u8(live))\noutput f[W, H, 3]";

#[derive(Default)]
pub struct Camera {
    refusal: Option<String>,
    is_insecure: bool,
    /// Each player's state. It is open for as long as it shares that.
    opened: Vec<Arc<Mutex<Tape>>>,
}

#[derive(Default)]
struct Tape {
    status: PlayerStatus,
    position: u8,
    copied: u8,
    is_playing: bool,
}

impl Tape {
    fn go_to(&mut self, position: u8) {
        (self.position, self.status.seconds) = (position, f64::from(position) / 10.0);
        self.status.frames += 1;
    }
}

/// The first pixel's red is 10 times the position. The rest are random, with black, white and ties of the luma.
fn frame([width, height]: [u32; 2], position: u8) -> RgbaImage {
    let mut random = fastrand::Rng::with_seed(position.into());
    RgbaImage::from_fn(width, height, |x, y| match [x, y] {
        [0, 0] => Rgba([10 * position, 0, 0, 255]),
        [1, 0] => Rgba([255; 4]),
        [_, 1] => Rgba([x as u8 % 6, x as u8 % 6, 250 + x as u8 % 6, 255]),
        _ => Rgba([random.u8(..), random.u8(..), random.u8(..), 255]),
    })
}

struct FakePlayer(Arc<Mutex<Tape>>);

impl Player for FakePlayer {
    fn status(&self) -> PlayerStatus {
        self.0.lock().unwrap().status.clone()
    }

    fn set_playing(&self, is_playing: bool, _: &egui::Context) {
        self.0.lock().unwrap().is_playing = is_playing;
    }

    fn step(&self) {
        let mut tape = self.0.lock().unwrap();
        let next = tape.copied + 1;
        tape.go_to(next);
    }

    fn rewind(&self) {
        self.0.lock().unwrap().status.is_seeking = true;
    }

    fn copy_frame(&self, queue: &wgpu::Queue, texture: &wgpu::Texture) {
        let mut tape = self.0.lock().unwrap();
        tape.copied = tape.position;
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * texture.width()), ..Default::default() };
        queue.write_texture(texture.as_image_copy(), &frame(tape.status.size, tape.position), layout, texture.size());
    }
}

impl FakePlatform {
    fn open_video(&self, file_name: Option<&str>) -> Result<Video, String> {
        let mut world = self.get();
        let camera = world.camera.as_mut().unwrap();
        camera.refusal.clone().map_or(Ok(()), Err)?;
        let tape = Tape { status: PlayerStatus { size: [13, 7], ..Default::default() }, ..Default::default() };
        let player = Box::new(FakePlayer(camera.opened.push_mut(Arc::new(Mutex::new(tape))).clone()));
        Ok(Video { file_name: file_name.map(Into::into), player })
    }
}

impl Media for FakePlatform {
    fn is_secure(&self) -> bool {
        !self.get().camera.as_ref().unwrap().is_insecure
    }

    fn open_camera(&self) -> LocalFuture<Result<Video, String>> {
        Box::pin(ready(self.open_video(None)))
    }

    fn pick_video(&self) -> LocalFuture<Result<Option<Video>, String>> {
        Box::pin(ready(self.open_video(Some("clip.webm")).map(Some)))
    }

    fn open_dropped(&self, file: DroppedFileHandle) -> LocalFuture<Result<Video, String>> {
        Box::pin(ready(self.open_video(file.path().to_str())))
    }

    fn start_encoder(&self, _: [u32; 2]) -> Result<Box<dyn VideoEncoder>, String> {
        Err("this browser encodes nothing".into())
    }
}

#[derive(Debug)]
struct Dropped(&'static str);

impl DroppedFile for Dropped {
    fn path(&self) -> &Path {
        Path::new(self.0)
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        unreachable!("a video is never read into memory")
    }
}

impl App {
    /// On a small generated picture.
    fn with_camera(source: &str) -> Self {
        let mut app = Self::open("f(x, y) = u8(x)\noutput f[9, 9]");
        app.world.get().camera = Some(Camera::default());
        app.set_view(|view| view.paused = true);
        app.edit(source);
        app
    }

    fn choose_video(&mut self, choice: &str) {
        self.click("Data for img");
        self.click(choice);
        // Over the picture, the pointer would have values read back.
        self.remove_cursor();
        self.settle();
    }

    fn drop_file(&mut self, name: &'static str) {
        self.input_mut().dropped_files.push(Arc::new(Dropped(name)));
        self.settle();
    }

    /// Changes the latest player.
    fn with_tape<T>(&mut self, change: impl FnOnce(&mut Tape) -> T) -> T {
        let result = change(&mut self.world.get().camera.as_ref().unwrap().opened.last().unwrap().lock().unwrap());
        self.settle();
        result
    }

    /// How many players have been opened, and how many are open still.
    fn players(&self) -> (usize, usize) {
        let world = self.world.get();
        let opened = &world.camera.as_ref().unwrap().opened;
        (opened.len(), opened.iter().filter(|tape| Arc::strong_count(tape) > 1).count())
    }

    /// The frame number, and the first pixel of the first output.
    fn first_pixel(&self) -> (u32, [u8; 3]) {
        let run = self.model().results.run.as_ref().unwrap();
        let values = read(&run.outputs[0]);
        (run.frame_state.frame, [0, 1, 2].map(|channel| values.bytes()[channel * values.len() / 3]))
    }
}

fn read(buffer: &Buffer) -> Arc<Array> {
    pollster::block_on(buffer.read()).unwrap()
}

#[test]
fn a_frame_gives_exactly_the_values_of_an_image_file_in_every_type_and_layout() {
    let mut declared: Vec<_> =
        Type::ALL.iter().flat_map(|ty| [format!("{ty}[W, H]"), format!("{ty}[3, W, H]")]).collect();
    let layouts =
        ["u8[W, H, C]", "f16[W, H, 4]", "i16[W, H, 2]", "u8[1, W, H]", "i64[4, W, H]", "f32[W, H, 3] in 0..=9"];
    declared.extend(layouts.map(String::from));
    let inputs: String = declared.iter().enumerate().map(|(at, shape)| format!("input i{at}: {shape}\n")).collect();
    let mut app = App::with_camera(COPY);
    app.choose_video("Your camera");
    app.edit(&format!("{inputs}{COPY}"));
    // Rows of the second size are so short that several share their padding.
    for size in [[37, 21], [3, 5]] {
        app.with_tape(|tape| tape.status.size = size);
        let mut png = Cursor::new(Vec::new());
        DynamicImage::from(frame(size, 0)).to_rgb8().write_to(&mut png, ImageFormat::Png).unwrap();
        let run = app.model().current_run().unwrap();
        for port in run.pipeline.inputs() {
            let expected = files::decode(png.get_ref(), port, "frame.png").unwrap();
            let actual = read(run.input(&port.name).unwrap());
            assert_eq!((actual.extents(), actual.bytes()), (expected.extents(), expected.bytes()), "{port}");
        }
    }
}

#[test]
fn a_video_plays_frame_by_frame_on_the_gpu_and_feeds_back() {
    let mut app = App::with_camera(DELAY);
    app.choose_video("Video file…");
    assert_eq!(app.first_pixel(), (0, [0, 0, 1]));
    app.with_tape(|tape| tape.go_to(1));
    let held = app.model().results.run.clone().unwrap();
    // A new size gets its exact kernels within these frames.
    (2..=10).for_each(|position| app.with_tape(|tape| tape.go_to(position)));

    let (before, cache) = (app.model().device.activity(), app.model().device.kernel_cache().stats());
    for position in 11..=20 {
        assert!(app.with_tape(|tape| (tape.go_to(position), tape.is_playing).1));
    }
    let after = app.model().device.activity();
    assert_eq!((after.uploads, after.downloads), (before.uploads, before.downloads));
    assert!(after.allocations - before.allocations <= 2, "{before:?} to {after:?}");
    assert_eq!(app.model().device.kernel_cache().stats().misses, cache.misses);
    assert_eq!(app.first_pixel(), (20, [200, 190, 1]));
    assert!((app.model().results.run.as_ref().unwrap().frame_state.seconds - 2.0).abs() < 1e-9);
    assert_eq!(read(held.input("img").unwrap()).bytes()[0], 10, "a held run keeps its frame");
    assert!(app.shows(" fps"));
    app.shoot("video");

    // An edit of a paused video is on the same frame, though the player had gone on.
    app.click("Pause");
    assert!(!app.with_tape(|tape| (tape.go_to(23), tape.is_playing).1));
    app.edit(&DELAY.replace("u8(live)", "2 * u8(live)"));
    assert_eq!(app.first_pixel(), (20, [200, 190, 2]));
    app.click("Step");
    app.click("Step");
    assert_eq!(app.first_pixel(), (22, [220, 210, 2]));
    app.click("Save and export");
    app.click("Save as PNG");
    let saved = image::load_from_memory(&app.world.get().saved[0].1).unwrap().to_rgb8();
    assert_eq!((saved.dimensions(), saved.get_pixel(0, 0).0), ((13, 7), [220, 210, 2]));

    app.click("Restart");
    assert_eq!(app.first_pixel().0, 22, "it waits for the seek");
    app.with_tape(|tape| (tape.go_to(0), tape.status.is_seeking = false));
    assert_eq!(app.first_pixel(), (0, [0, 0, 2]));

    assert!(app.model().document.left_out.contains("img"));
    app.edit("f(x, y) = u8(x)\noutput f[9, 9]");
    app.edit(DELAY);
    assert_eq!((app.players(), app.first_pixel().1), ((1, 1), [0, 0, 1]), "an undo brings the file back");
}

#[test]
fn the_camera_starts_only_on_a_click_and_stops_when_nothing_uses_it() {
    let mut app = App::with_camera(DELAY);
    app.shoot("camera-invitation");
    let link = Link::clone(&app.model().document);
    assert_eq!(app.players(), (0, 0));
    app.click("Use your camera");
    app.shoot("camera");
    app.click("Pause");
    assert_eq!((app.players(), &*app.model().document), ((1, 1), &link));
    app.edit(&DELAY.replace("img", "cam"));
    assert_eq!((app.players(), app.first_pixel().1), ((1, 1), [0, 0, 1]));
    app.edit(COPY);
    app.click("Stop the camera");
    assert_eq!(app.players(), (1, 0));

    let ways: [fn(&mut App); 4] = [
        |app| app.choose_video("Checkers"),
        |app| app.edit("f(x, y) = u8(x)\noutput f[9, 9]"),
        |app| app.send(Command::open(Link::clone(&app.model().document))),
        |app| app.with_tape(|tape| tape.status.failure = Some("It was unplugged.".into())),
    ];
    for (index, way) in ways.into_iter().enumerate() {
        app.choose_video("Your camera");
        assert_eq!(app.players(), (index + 2, 1));
        way(&mut app);
        app.edit(COPY);
        assert_eq!(app.players(), (index + 2, 0));
    }
    assert!(app.shows("It was unplugged.") && app.model().current_picture().is_ok());

    // Permission comes only after a link has been opened.
    let (document_id, video) = (app.model().document.id, app.world.open_video(None).unwrap());
    app.send(Command::open(Link::new(COPY)));
    app.send(Command::Playback(Playback::Open { document_id, input: "img".into(), video }));
    assert_eq!(app.players(), (6, 0));
}

#[test]
fn what_stands_in_a_video_s_way_is_explained() {
    let mut app = App::open("f(x, y) = u8(x)\noutput f[9, 9]");
    app.drop_file("/films/holiday.MOV");
    assert!(app.shows("holiday.MOV is a video, and only the playground in a browser"));
    app.edit(COPY);
    app.click("Data for img");
    assert!(app.query_by_label("Your camera").is_none());
    app.click("Checkers");

    app.world.get().camera = Some(Camera { refusal: Some("It was refused.".into()), ..Camera::default() });
    app.choose_video("Your camera");
    assert!(app.shows("It was refused."));
    app.world.get().camera = Some(Camera { is_insecure: true, ..Camera::default() });
    app.choose_video("Your camera");
    assert!(app.shows("only to a secure page") && app.players() == (0, 0));

    app.world.get().camera = Some(Camera::default());
    app.drop_file("clip.mp4");
    assert!(!app.shows("only to a secure page") && app.players() == (1, 1));
    app.click("Record a video of up to 60 s");
    assert!(app.shows("Nothing is being recorded: this browser encodes nothing"));
    app.with_tape(|tape| tape.status.size = [1 << 20, 2]);
    assert!(app.shows("pixels a side") && app.players() == (1, 0));

    app.send(Command::UseDevice(DeviceOptions { backend: Backend::Cpu, ..Default::default() }));
    app.choose_video("Your camera");
    assert!(app.shows("need WebGPU") && app.players() == (1, 0));
    app.edit("f(x, y) = u8(x)\noutput f[9, 9]");
    app.drop_file("clip.mp4");
    assert!(app.shows("no input for clip.mp4") && app.players() == (2, 0));
}
