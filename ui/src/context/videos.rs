//! Opening the camera and video files.

use egui::DroppedFileHandle;

use super::{AppHandle, PanelContext};
use crate::model::{Command, NO_WEBGPU_FOR_VIDEO, Notice, Playback};
use crate::platform::Media;

const INSECURE: &str = "A browser gives the camera only to a secure page. Open this one over HTTPS, or from localhost.";

/// Call it only for a click.
pub fn open_camera(cx: &PanelContext, input: String) {
    let (document_id, has_webgpu) = (cx.model.document.id, cx.model.device.wgpu().is_some());
    deliver(cx.app, async move |media| match (media.is_secure(), has_webgpu) {
        (false, _) => Err(INSECURE.into()),
        (_, false) => Err(NO_WEBGPU_FOR_VIDEO.into()),
        _ => Ok(Some(Playback::Open { document_id, input, video: media.open_camera().await? })),
    });
}

pub fn pick(cx: &PanelContext, input: String) {
    let (document_id, has_webgpu) = (cx.model.document.id, cx.model.device.wgpu().is_some());
    deliver(cx.app, async move |media| match has_webgpu {
        true => Ok(media.pick_video().await?.map(|video| Playback::Open { document_id, input, video })),
        false => Err(NO_WEBGPU_FOR_VIDEO.into()),
    });
}

pub fn receive(app: &AppHandle, dropped: DroppedFileHandle) {
    if app.platform.media().is_none() {
        let name = dropped.path().file_name().unwrap_or_default().to_string_lossy();
        return app.send(Command::Notify(Notice::error(not_an_image(app, &name))));
    }
    deliver(app, async |media| Ok(Some(Playback::Receive(media.open_dropped(dropped).await?))));
}

/// Why a video isn't taken where an image is expected.
pub fn not_an_image(app: &AppHandle, name: &str) -> String {
    match app.platform.media() {
        Some(_) => format!("{name} is a video. Choose Video file… in the input's menu, or drop it on the page."),
        None => format!("{name} is a video, and only the playground in a browser plays those."),
    }
}

fn deliver(app: &AppHandle, work: impl AsyncFnOnce(&dyn Media) -> Result<Option<Playback>, String> + Send + 'static) {
    app.job(async move |app| {
        let Some(media) = app.platform.media() else { return };
        match work(media).await {
            Ok(opened) => opened.into_iter().for_each(|opened| app.send(Command::Playback(opened))),
            Err(failure) => app.send(Command::Notify(Notice::error(failure))),
        }
    });
}
