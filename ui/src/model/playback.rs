//! How the model plays videos and takes keys. With a video, an animation has one frame for each of the video's.

use std::time::Duration;

use tintype_runtime::{Driver, KeySet, Param, Pipeline, Port, files};

use super::{Model, Notice};
use crate::engine::{RunKind, RunRequest};
use crate::platform::Video;

pub const NO_WEBGPU_FOR_VIDEO: &str = "The camera and videos need WebGPU, which this browser doesn't offer here. \
                                       It takes HTTPS, and a recent browser and driver.";
pub const MAX_RECORDING: Duration = Duration::from_secs(60);
/// The rate is a mean over at least this long.
const RATE_PERIOD: Duration = Duration::from_secs(1);

/// What the user does to an animation's inputs.
pub enum Playback {
    /// The camera or a file has opened, for this input of this document.
    Open { document_id: u64, input: String, video: Video },
    /// A video file was dropped.
    Receive(Video),
    /// Gives this input its other data back.
    Close(String),
    /// The keys that are held have changed.
    Keys(KeySet),
    /// The wheel has turned up by this many notches.
    Wheel(f32),
    /// Starts or ends a recording.
    Record(bool),
}

/// In frames a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameRate {
    pub computed: f64,
    /// What the first video offers.
    pub offered: Option<f64>,
}

#[derive(Default)]
pub struct RateMeter {
    /// When the period began, with the animation's and the video's frame counts then.
    start: Option<(Duration, u32, Option<u32>)>,
    rate: Option<FrameRate>,
}

impl Model {
    /// `None` unless an animation has been playing for a second.
    pub fn frame_rate(&self) -> Option<FrameRate> {
        self.view.rate_meter.rate
    }

    pub fn held_keys(&self) -> KeySet {
        self.queue.keys()
    }

    /// The params that come from this kind of driver.
    pub fn driven_params(&self, is_kind: impl Fn(Driver) -> bool) -> impl Iterator<Item = &Param> {
        let params = self.results.last_parsed.iter().flat_map(Pipeline::params);
        params.filter(move |param| param.driver.is_some_and(&is_kind))
    }

    /// The input that a video is for, if the user names none: the first image that no output feeds.
    pub fn video_input(&self) -> Option<&Port> {
        let mut inputs = self.results.last_parsed.iter().flat_map(Pipeline::inputs);
        inputs.find(|input| files::takes_any_image(input) && input.fed_by.is_none())
    }

    pub(crate) fn play(&mut self, command: Playback, now: Duration) {
        match command {
            // The browser may have asked for permission while another document was opened. Dropping `video` stops it.
            Playback::Open { document_id, input, video } => {
                let mut inputs = self.results.last_parsed.iter().flat_map(Pipeline::inputs);
                if document_id == self.document.id && inputs.any(|port| port.name == input) {
                    self.set_video(input, Some(video));
                }
            }
            Playback::Receive(video) => match self.video_input() {
                Some(input) => self.set_video(input.name.clone(), Some(video)),
                None => {
                    let name = video.file_name.unwrap_or_default();
                    let text = format!("This pipeline has no input for {name}. Add one: `input img: f32[W, H, 3]`");
                    self.view.notice = Some(Notice::warning(text));
                }
            },
            Playback::Close(input) => self.set_video(input, None),
            Playback::Keys(keys) => {
                self.queue.hold(keys);
                self.show_controls();
            }
            Playback::Wheel(notches) => {
                // Turning past the end of every range must not have to be turned back.
                let reach = |[low, high]: [f64; 2], param: &Param| {
                    let [min, max] = param.extremes().map(|end| end.to_f64() - param.default.to_f64());
                    [low.min(min), high.max(max)]
                };
                let [low, high] = self.driven_params(|driver| driver == Driver::Wheel).fold([0.0; 2], reach);
                self.queue.turn(notches, low as f32..=high as f32);
                self.show_controls();
            }
            Playback::Record(is_on) => self.view.recording_since = is_on.then_some(now),
        }
    }

    fn show_controls(&mut self) {
        if !self.is_playing() {
            self.request_run(RunKind::SameFrame);
        }
    }

    fn set_video(&mut self, input: String, video: Option<Video>) {
        self.view.clear_error();
        self.document.link.view.paused &= video.is_none();
        (self.document.link.view.zoom, self.document.link.view.centre) = (None, None);
        self.document.set_video(input, video);
        self.invalidate_setup();
        self.request_run(RunKind::FirstFrame);
    }

    /// Call it in every frame, before a run may start.
    pub(crate) fn update_playback(&mut self, context: &egui::Context, now: Duration) {
        while let Some((input, failure)) = self.failed_video() {
            self.set_video(input, None);
            self.view.notice = Some(Notice::error(failure));
            context.request_repaint();
        }
        self.results.has_video = !self.document.videos.is_empty();
        if self.document.videos.drop_outdated(&self.device) {
            self.invalidate_setup();
        }
        self.document.videos.set_playing(self.is_playing(), context);
        if self.queue.steps > 0 && self.pending_run != Some(RunKind::FirstFrame) {
            self.document.videos.step();
        }
        self.measure_rate(now);
    }

    fn failed_video(&self) -> Option<(String, String)> {
        let max_side = self.device.wgpu().map(|(device, _)| device.limits().max_texture_dimension_2d);
        self.document.videos.iter().find_map(|(input, video)| {
            let status = video.player.status();
            let [width, height] = status.size;
            let failure = match max_side {
                None => NO_WEBGPU_FOR_VIDEO.to_owned(),
                Some(max) if width.max(height) > max => {
                    format!("The video is {width} by {height}, and this GPU takes up to {max} pixels a side.")
                }
                Some(_) => status.failure?,
            };
            Some((input.clone(), failure))
        })
    }

    fn measure_rate(&mut self, now: Duration) {
        let Some(run) = self.results.run.as_ref().filter(|_| self.is_playing()) else {
            self.view.rate_meter = RateMeter::default();
            return;
        };
        let offered = self.document.videos.iter().next().map(|(_, video)| video.player.status().frames);
        let (frame, meter) = (run.frame_state.frame, &mut self.view.rate_meter);
        meter.start.take_if(|&mut (_, first, first_offered)| frame < first || offered < first_offered);
        let (since, first, first_offered) = *meter.start.get_or_insert((now, frame, offered));
        if now - since >= RATE_PERIOD && frame > first {
            let rate = |frames: u32| f64::from(frames) / (now - since).as_secs_f64();
            let offered_rate = offered.zip(first_offered).map(|(last, first)| rate(last - first));
            meter.rate = Some(FrameRate { computed: rate(frame - first), offered: offered_rate });
            meter.start = Some((now, frame, offered));
        }
    }

    /// Whether the next run has to wait for a video's frame.
    pub(super) fn awaits_video(&self) -> bool {
        let (videos, only_advances) = (&self.document.videos, self.pending_run.is_none() && !self.queue.has_stroke());
        videos.is_seeking() || (only_advances && !videos.has_next_frame())
    }

    /// Gives a request the videos' frames, and has its clock follow them.
    pub(super) fn with_frames(&mut self, mut request: RunRequest) -> RunRequest {
        let elapsed = self.document.videos.capture(&self.device, request.kind >= RunKind::NextFrame);
        let frame = |(index, port): (usize, &Port)| {
            Some((index, self.document.videos.frame(self.document.video_for(port)?.0)?.clone()))
        };
        request.frames = request.pipeline.inputs().iter().enumerate().filter_map(frame).collect();
        request.pointer.has_video = !request.frames.is_empty();
        request.elapsed = elapsed.unwrap_or(request.elapsed);
        request
    }
}
