//! What a browser adds: the camera, video files and a video encoder.

use std::path::Path;
use std::time::Duration;

use egui::DroppedFileHandle;
use tintype_runtime::wgpu;

use super::LocalFuture;

const VIDEO_EXTENSIONS: [&str; 12] =
    ["mp4", "m4v", "mov", "webm", "mkv", "ogv", "avi", "mpg", "mpeg", "wmv", "3gp", "y4m"];

/// Errors are sentences for the user.
pub trait Media: Send + Sync {
    /// Whether the page came over HTTPS or from localhost. Any other gets neither the camera nor WebGPU.
    fn is_secure(&self) -> bool;

    /// Only a click may lead here.
    fn open_camera(&self) -> LocalFuture<Result<Video, String>>;

    /// Asks the user for a video file. Declining returns `None`.
    fn pick_video(&self) -> LocalFuture<Result<Option<Video>, String>>;

    /// Opens a file in place, since it may be larger than memory.
    fn open_dropped(&self, file: DroppedFileHandle) -> LocalFuture<Result<Video, String>>;

    fn start_encoder(&self, size: [u32; 2]) -> Result<Box<dyn VideoEncoder>, String>;
}

/// The camera or a video file. Dropping it turns the camera off.
pub struct Video {
    /// `None` for the camera.
    pub file_name: Option<String>,
    pub player: Box<dyn Player>,
}

impl Video {
    pub fn is_camera(&self) -> bool {
        self.file_name.is_none()
    }

    pub fn is_file_name(name: &Path) -> bool {
        name.extension().is_some_and(|found| VIDEO_EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
    }
}

/// A source of frames. A file loops, and starts paused at its first frame. The camera can't pause, step or rewind.
pub trait Player: Send + Sync {
    fn status(&self) -> PlayerStatus;

    /// `context` is asked for a repaint when there is a frame to copy, or a failure.
    fn set_playing(&self, is_playing: bool, context: &egui::Context);

    /// Seeks to the frame after the one that was last copied.
    fn step(&self);

    fn rewind(&self);

    /// Copies the current frame, on the GPU, to an `Rgba8Unorm` texture of its size.
    fn copy_frame(&self, queue: &wgpu::Queue, texture: &wgpu::Texture);
}

#[derive(Clone, Debug, Default)]
pub struct PlayerStatus {
    pub size: [u32; 2],
    /// Counts the frames that have been current. Every seek adds at least one.
    pub frames: u32,
    /// The current frame's timestamp.
    pub seconds: f64,
    pub is_seeking: bool,
    /// Why no more frames will come.
    pub failure: Option<String>,
}

pub trait VideoEncoder: Send {
    /// Adds a frame of opaque RGBA, which appears `time` after the start. An error says why no more fit.
    fn add(&mut self, pixels: Vec<u8>, time: Duration) -> Result<(), String>;

    /// Returns the file's extension and its contents.
    fn finish(self: Box<Self>, end: Duration) -> LocalFuture<Result<(&'static str, Vec<u8>), String>>;
}
