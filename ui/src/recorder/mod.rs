//! Records the picture as it changes, in real time and at its own size, and saves that as a video.

mod apng;

use std::collections::VecDeque;
use std::time::Duration;

use egui_wgpu::RenderState;
use tintype_runtime::link::View;

use crate::context::{AppHandle, Job, PanelContext};
use crate::engine::Picture;
use crate::model::{Command, MAX_RECORDING, Notice, Playback};
use crate::platform::VideoEncoder;
use crate::viewer::{Offscreen, Snapshot};
use apng::ApngEncoder;

const MAX_SIDE: usize = 4096;
/// While this many pictures wait for the encoder, further ones are skipped.
const MAX_QUEUED: usize = 3;
/// How often a recording of a still picture checks its limit, and redraws its timer.
const TICK: Duration = Duration::from_millis(250);

pub(crate) struct Recorder {
    graphics: RenderState,
    /// When the latest recording was asked for.
    since: Option<Duration>,
    /// One may start before the last has been saved.
    recordings: Vec<Recording>,
}

struct Recording {
    since: Duration,
    /// Its length, once it has ended.
    end: Option<Duration>,
    stem: String,
    size: [u32; 2],
    offscreen: Offscreen,
    /// The serial of the last picture that was taken.
    serial: Option<u64>,
    queue: VecDeque<(Snapshot, Duration)>,
    /// `None` while a job has it.
    encoder: Option<Box<dyn VideoEncoder>>,
    encoding: Option<Job<Encoded>>,
}

/// The encoder, and why it takes no more frames.
type Encoded = (Box<dyn VideoEncoder>, Option<String>);

impl Recorder {
    pub fn new(graphics: &RenderState) -> Self {
        Self { graphics: graphics.clone(), since: None, recordings: Vec::new() }
    }

    /// What was recorded on the last window's device is saved.
    pub fn move_to(&mut self, graphics: &RenderState) {
        self.graphics = graphics.clone();
        self.recordings.iter_mut().for_each(|recording| recording.queue.clear());
    }

    /// Called in every frame.
    pub fn update(&mut self, context: &egui::Context, cx: &mut PanelContext) {
        let wanted = cx.model.view.recording_since;
        if let Some(since) = wanted.filter(|_| self.since != wanted) {
            self.since = wanted;
            match Recording::start(&self.graphics, cx, since) {
                Ok(recording) => {
                    self.recordings.push(recording);
                    // Only now, so that the frame that was paused comes first.
                    cx.send(Command::SetView(View { paused: false, ..cx.model.document.view.clone() }));
                }
                Err(cause) => {
                    cx.send(Command::Playback(Playback::Record(false)));
                    cx.send(Command::Notify(Notice::error(format!("Nothing is being recorded: {cause}."))));
                }
            }
        }
        for recording in &mut self.recordings {
            recording.take_picture(&self.graphics, cx);
            recording.encode(cx);
            context.request_repaint_after(if recording.queue.is_empty() { TICK } else { Duration::ZERO });
        }
        let is_done = |it: &mut Recording| it.end.is_some() && it.queue.is_empty() && it.encoder.is_some();
        self.recordings.extract_if(.., is_done).for_each(|recording| recording.save(cx.app));
    }
}

impl Recording {
    fn start(graphics: &RenderState, cx: &PanelContext, since: Duration) -> Result<Self, String> {
        let picture = cx.model.results.picture.as_ref().ok_or("there is no picture")?;
        let max_side = MAX_SIDE.min(graphics.device.limits().max_texture_dimension_2d as usize);
        let size = size_of(picture).filter(|size| size.iter().all(|side| (1..=max_side).contains(side)));
        let size = size.ok_or_else(|| format!("a video takes a picture of two dimensions, up to {max_side} a side"))?;
        let size = size.map(|side| side as u32);
        let encoder = match cx.app.platform.media() {
            Some(media) => media.start_encoder(size)?,
            None => Box::new(ApngEncoder::new(size)?),
        };
        Ok(Self {
            since,
            end: None,
            stem: picture.name.chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect(),
            size,
            offscreen: Offscreen::new(graphics, size),
            serial: None,
            queue: VecDeque::new(),
            encoder: Some(encoder),
            encoding: None,
        })
    }

    fn take_picture(&mut self, graphics: &RenderState, cx: &mut PanelContext) {
        let (model, time) = (cx.model, cx.app.now() - self.since);
        if model.view.recording_since != Some(self.since) {
            self.end.get_or_insert(time.min(MAX_RECORDING));
        }
        let Some(picture) = model.results.picture.as_ref().filter(|_| self.end.is_none()) else { return };
        if time >= MAX_RECORDING {
            self.stop(cx, &format!("it reached the limit of {} s", MAX_RECORDING.as_secs()));
        } else if size_of(picture) != Some(self.size.map(|side| side as usize)) {
            self.stop(cx, "the picture's size changed");
        } else if !model.results.is_animated() {
            self.stop(cx, "the pipeline is no longer an animation");
        } else if *self.offscreen.device() != graphics.device {
            self.stop(cx, "the GPU was reset");
        } else if self.queue.len() < MAX_QUEUED && self.serial.replace(picture.serial) != Some(picture.serial) {
            self.queue.push_back((self.offscreen.snapshot(picture, &model.document.view), time));
        }
    }

    /// Ends it for a reason other than the user's wish.
    fn stop(&mut self, cx: &mut PanelContext, reason: &str) {
        if self.end.is_none() {
            self.end = Some((cx.app.now() - self.since).min(MAX_RECORDING));
            cx.send(Command::Playback(Playback::Record(false)));
            cx.send(Command::Notify(Notice::warning(format!("The recording has ended, because {reason}."))));
        }
    }

    fn encode(&mut self, cx: &mut PanelContext) {
        if let Some((encoder, refusal)) = self.encoding.as_ref().and_then(Job::take) {
            (self.encoder, self.encoding) = (Some(encoder), None);
            if let Some(refusal) = refusal {
                self.queue.clear();
                self.stop(cx, &refusal);
            }
        }
        let is_ready = self.queue.front().is_some_and(|(snapshot, _)| snapshot.is_ready());
        let Some(mut encoder) = self.encoder.take_if(|_| is_ready) else { return };
        let frame = self.queue.pop_front().and_then(|(snapshot, time)| Some((snapshot.into_pixels()?, time)));
        self.encoding = Some(cx.app.job(async move |_| {
            let added =
                frame.ok_or_else(|| "the GPU was reset".into()).and_then(|(pixels, time)| encoder.add(pixels, time));
            (encoder, added.err())
        }));
    }

    fn save(self, app: &AppHandle) {
        let (Some(encoder), Some(end), stem) = (self.encoder, self.end, self.stem) else { return };
        app.job(async move |app| match encoder.finish(end).await {
            Ok((extension, bytes)) => app.save(format!("{stem}.{extension}"), bytes),
            Err(cause) => app.send(Command::Notify(Notice::error(format!("Nothing was saved: {cause}.")))),
        });
    }
}

fn size_of(picture: &Picture) -> Option<[usize; 2]> {
    Some(picture.plane.axes.plane?.map(|axis| picture.plane.extents()[axis]))
}
