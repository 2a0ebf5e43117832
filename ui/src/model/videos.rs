//! The camera and the video files that feed inputs. They cover an input's other data, which is what a link holds.

use std::collections::BTreeMap;

use tintype_runtime::{Device, Port, files, wgpu};

use crate::engine::VideoFrame;
use crate::platform::Video;

/// What the clock advances by where the timestamps don't tell: at a file's loop, and after the camera was paused.
const USUAL_FRAME_SECONDS: f64 = 1.0 / 30.0;
const MAX_CAMERA_FRAME_SECONDS: f64 = 0.25;

#[derive(Default)]
pub struct Videos {
    /// By the input's name.
    feeds: BTreeMap<String, Feed>,
    /// The files of inputs that were deleted, in case an undo brings them back. An undo never starts the camera.
    removed: BTreeMap<String, Feed>,
    opened: u64,
}

struct Feed {
    video: Video,
    id: u64,
    /// The frame that runs use, with its timestamp.
    captured: Option<(VideoFrame, f64)>,
    /// Whether the player has been asked for the frame of a step.
    has_stepped: bool,
}

impl Videos {
    pub fn is_empty(&self) -> bool {
        self.feeds.is_empty()
    }

    /// Each video, with the input that it was chosen for.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Video)> {
        self.feeds.iter().map(|(input, feed)| (input, &feed.video))
    }

    pub(super) fn set(&mut self, input: String, video: Video) {
        self.opened += 1;
        self.feeds.insert(input, Feed { video, id: self.opened, captured: None, has_stepped: false });
    }

    pub(super) fn remove(&mut self, input: &str) {
        self.feeds.remove(input);
    }

    /// A video follows its input to a new name. If there is none, the camera is turned off.
    pub(super) fn remap(&mut self, before: &[Port], now: &[Port]) {
        let is_in = |ports: &[Port], name: &str| ports.iter().any(|port| port.name == name);
        self.feeds.extend(self.removed.extract_if(.., |name, _| is_in(now, name)));
        let orphans: Vec<_> = self.feeds.extract_if(.., |name, _| !is_in(now, name)).collect();
        for (name, feed) in orphans {
            let is_new = |port: &&Port| !is_in(before, &port.name) && !self.feeds.contains_key(&port.name);
            match now.iter().filter(is_new).find(|port| files::takes_any_image(port) && port.fed_by.is_none()) {
                Some(renamed) => _ = self.feeds.insert(renamed.name.clone(), feed),
                None if feed.video.is_camera() => {}
                None => _ = self.removed.insert(name, feed),
            }
        }
    }

    pub(super) fn set_playing(&self, is_playing: bool, context: &egui::Context) {
        self.feeds.values().for_each(|feed| feed.video.player.set_playing(is_playing, context));
        self.removed.values().for_each(|feed| feed.video.player.set_playing(false, context));
    }

    /// Has each player seek to its next frame, once until that is captured.
    pub(super) fn step(&mut self) {
        for feed in self.feeds.values_mut().filter(|feed| feed.captured.is_some()) {
            if !std::mem::replace(&mut feed.has_stepped, true) {
                feed.video.player.step();
            }
        }
    }

    pub(super) fn rewind(&self) {
        self.feeds.values().for_each(|feed| feed.video.player.rewind());
    }

    pub(super) fn is_seeking(&self) -> bool {
        self.iter().any(|(_, video)| video.player.status().is_seeking)
    }

    /// Whether an animation may advance: there is no video, or one has a frame that no run has had.
    pub(super) fn has_next_frame(&self) -> bool {
        let is_fresh = |feed: &Feed| {
            feed.captured.as_ref().is_none_or(|(frame, _)| frame.serial != feed.video.player.status().frames)
        };
        self.is_empty() || self.feeds.values().any(is_fresh)
    }

    /// Forgets each frame that is on another device, or of another size than its video has now. Returns whether any was.
    pub(super) fn drop_outdated(&mut self, device: &Device) -> bool {
        let mut dropped = false;
        for feed in self.feeds.values_mut() {
            let size = feed.video.player.status().size;
            let is_outdated = |(frame, _): &mut (VideoFrame, f64)| {
                [frame.texture.width(), frame.texture.height()] != size || frame.device.wgpu() != device.wgpu()
            };
            dropped |= feed.captured.take_if(is_outdated).is_some();
        }
        dropped
    }

    /// Takes the current frame of each video that has none yet, or of all if `advances`. Returns the seconds between the
    /// last two frames of the first.
    pub(super) fn capture(&mut self, device: &Device, advances: bool) -> Option<f64> {
        let ((gpu, queue), mut elapsed) = (device.wgpu()?, None);
        for feed in self.feeds.values_mut().filter(|feed| advances || feed.captured.is_none()) {
            let (status, last) = (feed.video.player.status(), feed.captured.take());
            let longest = if feed.video.is_camera() { MAX_CAMERA_FRAME_SECONDS } else { f64::MAX };
            let gap = last.as_ref().map(|(_, seconds)| status.seconds - seconds);
            elapsed.get_or_insert(gap.filter(|&gap| gap > 0.0 && gap <= longest).unwrap_or(USUAL_FRAME_SECONDS));
            let texture = last.map_or_else(|| texture(gpu, status.size), |(frame, _)| frame.texture);
            feed.video.player.copy_frame(queue, &texture);
            let frame = VideoFrame { video: feed.id, serial: status.frames, device: device.clone(), texture };
            (feed.captured, feed.has_stepped) = (Some((frame, status.seconds)), false);
        }
        elapsed
    }

    pub(super) fn frame(&self, input: &str) -> Option<&VideoFrame> {
        Some(&self.feeds.get(input)?.captured.as_ref()?.0)
    }
}

fn texture(device: &wgpu::Device, [width, height]: [u32; 2]) -> wgpu::Texture {
    use wgpu::TextureUsages as Usages;
    device.create_texture(&wgpu::TextureDescriptor {
        label: Some("video"),
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8Unorm,
        // A browser copies a frame by drawing it.
        usage: Usages::TEXTURE_BINDING | Usages::COPY_DST | Usages::RENDER_ATTACHMENT,
        view_formats: &[],
    })
}
