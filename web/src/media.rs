//! The camera, video files and recording, by way of `www/video.js` and `www/recorder.js`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use eframe::egui::{Context, DroppedFileHandle};
use tintype_ui::platform::{LocalFuture, Media, Player, PlayerStatus, Video, VideoEncoder};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::js_sys::Uint8Array;

use crate::error::message;

#[wasm_bindgen(raw_module = "./video.js")]
extern "C" {
    #[wasm_bindgen(js_name = isSecure)]
    fn is_secure() -> bool;
    #[wasm_bindgen(catch, js_name = openCamera)]
    async fn open_camera() -> Result<JsValue, JsValue>;
    #[wasm_bindgen(catch, js_name = openVideo)]
    async fn open_video(file: JsValue) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(catch, js_name = pickVideo)]
    async fn pick_video() -> Result<JsValue, JsValue>;

    type JsPlayer;
    #[wasm_bindgen(method, getter, js_name = fileName)]
    fn file_name(player: &JsPlayer) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn width(player: &JsPlayer) -> u32;
    #[wasm_bindgen(method, getter)]
    fn height(player: &JsPlayer) -> u32;
    #[wasm_bindgen(method, getter)]
    fn frames(player: &JsPlayer) -> u32;
    #[wasm_bindgen(method, getter)]
    fn seconds(player: &JsPlayer) -> f64;
    #[wasm_bindgen(method, getter, js_name = isSeeking)]
    fn is_seeking(player: &JsPlayer) -> bool;
    #[wasm_bindgen(method, getter)]
    fn failure(player: &JsPlayer) -> Option<String>;
    #[wasm_bindgen(method, setter, js_name = onChange)]
    fn set_on_change(player: &JsPlayer, callback: JsValue);
    #[wasm_bindgen(method, js_name = setPlaying)]
    fn set_playing(player: &JsPlayer, is_playing: bool);
    #[wasm_bindgen(method)]
    fn step(player: &JsPlayer);
    #[wasm_bindgen(method)]
    fn rewind(player: &JsPlayer);
    #[wasm_bindgen(method, js_name = copyFrame)]
    fn copy_frame(player: &JsPlayer, queue: &JsValue, texture: &JsValue);
    #[wasm_bindgen(method)]
    fn close(player: &JsPlayer);
}

#[wasm_bindgen(raw_module = "./recorder.js")]
extern "C" {
    type Recorder;
    #[wasm_bindgen(catch, constructor)]
    fn new(width: u32, height: u32) -> Result<Recorder, JsValue>;
    #[wasm_bindgen(method, getter, js_name = isWebm)]
    fn is_webm(recorder: &Recorder) -> bool;
    #[wasm_bindgen(catch, method)]
    fn add(recorder: &Recorder, pixels: &[u8]) -> Result<(), JsValue>;
    #[wasm_bindgen(catch, method)]
    async fn finish(recorder: &Recorder) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, js_name = close)]
    fn stop(recorder: &Recorder);
}

pub struct BrowserMedia;

impl Media for BrowserMedia {
    fn is_secure(&self) -> bool {
        is_secure()
    }

    fn open_camera(&self) -> LocalFuture<Result<Video, String>> {
        Box::pin(async { open_camera().await.map(video).map_err(message) })
    }

    fn pick_video(&self) -> LocalFuture<Result<Option<Video>, String>> {
        Box::pin(async { Ok(Some(pick_video().await.map_err(message)?).filter(|it| !it.is_undefined()).map(video)) })
    }

    fn open_dropped(&self, file: DroppedFileHandle) -> LocalFuture<Result<Video, String>> {
        let file = file.web_file().map_or(JsValue::UNDEFINED, JsValue::from);
        Box::pin(async { open_video(file).await.map(video).map_err(message) })
    }

    fn start_encoder(&self, [width, height]: [u32; 2]) -> Result<Box<dyn VideoEncoder>, String> {
        Ok(Box::new(BrowserEncoder(Recorder::new(width, height).map_err(message)?)))
    }
}

struct BrowserPlayer {
    player: JsPlayer,
    /// It changes when the playground moves to another canvas.
    context: Arc<Mutex<Option<Context>>>,
}

fn video(player: JsValue) -> Video {
    let (player, context): (JsPlayer, Arc<Mutex<Option<Context>>>) = (player.unchecked_into(), Arc::default());
    let repainted = context.clone();
    let repaint = move || repainted.lock().iter().flat_map(|context| context.iter()).for_each(Context::request_repaint);
    player.set_on_change(Closure::<dyn Fn()>::new(repaint).into_js_value());
    Video { file_name: player.file_name(), player: Box::new(BrowserPlayer { player, context }) }
}

impl Player for BrowserPlayer {
    fn status(&self) -> PlayerStatus {
        let player = &self.player;
        PlayerStatus {
            size: [player.width(), player.height()],
            frames: player.frames(),
            seconds: player.seconds(),
            is_seeking: player.is_seeking(),
            failure: player.failure(),
        }
    }

    fn set_playing(&self, is_playing: bool, context: &Context) {
        if let Ok(mut slot) = self.context.lock() {
            *slot = Some(context.clone());
        }
        self.player.set_playing(is_playing);
    }

    fn step(&self) {
        self.player.step();
    }

    fn rewind(&self) {
        self.player.rewind();
    }

    /// wgpu's own `copy_external_image_to_texture` panics if the browser throws.
    fn copy_frame(&self, queue: &wgpu::Queue, texture: &wgpu::Texture) {
        if let Some((queue, texture)) = queue.as_webgpu().zip(texture.as_webgpu()) {
            self.player.copy_frame(queue, texture);
        }
    }
}

impl Drop for BrowserPlayer {
    fn drop(&mut self) {
        self.player.close();
    }
}

struct BrowserEncoder(Recorder);

impl VideoEncoder for BrowserEncoder {
    fn add(&mut self, pixels: Vec<u8>, _: Duration) -> Result<(), String> {
        self.0.add(&pixels).map_err(message)
    }

    fn finish(self: Box<Self>, _: Duration) -> LocalFuture<Result<(&'static str, Vec<u8>), String>> {
        Box::pin(async move {
            let bytes = Uint8Array::from(self.0.finish().await.map_err(message)?).to_vec();
            Ok((if self.0.is_webm() { "webm" } else { "mp4" }, bytes))
        })
    }
}

impl Drop for BrowserEncoder {
    fn drop(&mut self) {
        self.0.stop();
    }
}
