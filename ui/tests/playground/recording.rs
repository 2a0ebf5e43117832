//! Recording, as the desktop does it: to an animated PNG.

use std::io::Cursor;
use std::time::Duration;

use egui_kittest::kittest::Queryable;
use image::codecs::png::PngDecoder;
use image::{AnimationDecoder, Frame};

use crate::app::App;

const RECORD: &str = "Record a video of up to 60 s";
const COUNTER: &str = "param n: i32 = 0 from frame\nf(x, y, c) = u8(mux(c, x, 9 * y, n))\noutput f[67, 5, 3]";

impl App {
    fn play_for(&mut self, frames: usize) {
        for _ in 0..frames {
            self.frame();
            pollster::block_on(self.model().device.finish()).unwrap();
        }
    }

    fn record_for(&mut self, frames: usize) {
        self.get_by_label(RECORD).click();
        self.play_for(frames);
    }

    /// Pauses, and gives the frames of the one file that was saved.
    fn recorded(&mut self) -> Vec<Frame> {
        self.play_for(3);
        self.set_view(|view| view.paused = true);
        let saved = std::mem::take(&mut self.world.get().saved);
        let [(name, bytes)] = &saved[..] else { panic!("{} files were saved", saved.len()) };
        assert_eq!(name, "f.png");
        PngDecoder::new(Cursor::new(bytes)).unwrap().apng().unwrap().into_frames().collect_frames().unwrap()
    }
}

fn length(frames: &[Frame]) -> Duration {
    frames.iter().map(|frame| Duration::from(frame.delay())).sum()
}

#[test]
fn a_recording_has_each_frame_at_the_picture_s_own_size_in_real_time() {
    let mut app = App::open(COUNTER);
    app.set_view(|view| view.zoom = Some(40.0));
    let start = app.world.get().now;
    app.record_for(20);
    crate::save_screenshot("recording", || app.screenshot());
    app.get_by_label("Stop recording and save").click();
    app.play_for(1);
    let taken = app.world.get().now - start;
    let frames = app.recorded();
    assert!(frames.len() >= 15 && length(&frames).abs_diff(taken) < taken / 5, "{} in {taken:?}", frames.len());
    for (number, frame) in frames.iter().enumerate() {
        assert_eq!((frame.buffer().dimensions(), frame.buffer().get_pixel(0, 0)[2]), ((67, 5), number as u8));
        assert!(
            frame.buffer().enumerate_pixels().all(|(x, y, pixel)| pixel.0 == [x as u8, 9 * y as u8, number as u8, 255])
        );
    }

    // Whatever else ends it, what has been recorded is saved.
    app.record_for(5);
    app.world.get().now += Duration::from_secs(90);
    assert!(length(&app.recorded()).abs_diff(Duration::from_secs(60)) < Duration::from_millis(100));
    assert!(app.shows("reached the limit of 60 s"));
    app.record_for(5);
    app.playground().handle().send(tintype_ui::model::Command::Edit(COUNTER.replace("67", "68")));
    assert!(!app.recorded().is_empty() && app.shows("the picture's size changed"));
}
