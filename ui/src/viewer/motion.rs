//! Beside an animation's transport: the buttons for recording and for the camera, and the frame rate.

use egui::{Label, RichText, Role, Ui, WidgetInfo};

use crate::context::{PanelContext, videos};
use crate::engine::Picture;
use crate::model::{Command, FrameRate, MAX_RECORDING, Playback};
use crate::theme::Palette;
use crate::widgets::{self, Icon, icon_button, quiet_button};

/// With less room than this, words are cut short.
const ROOMY: f32 = 400.0;

pub fn buttons(ui: &mut Ui, cx: &mut PanelContext) {
    let is_roomy = ui.available_width() >= ROOMY;
    record(ui, cx);
    let model = cx.model;
    if let Some((input, _)) = model.document.videos.iter().find(|(_, video)| video.is_camera()) {
        if quiet_button(Icon::Camera, "Stop the camera").with_text(is_roomy).outlined().show(ui).clicked() {
            cx.send(Command::Playback(Playback::Close(input.clone())));
        }
    } else if let Some(input) = model.video_input()
        && cx.app.platform.media().is_some()
        && model.document.videos.is_empty()
    {
        let button = widgets::primary_button(ui, if is_roomy { "Use your camera" } else { "Camera" });
        let button = button.accessible_name("Use your camera");
        if button.on_hover_text("Its pictures stay on this machine.").clicked() {
            videos::open_camera(cx, input.name.clone());
        }
    }
}

/// One button in both states, so that it keeps the focus.
fn record(ui: &mut Ui, cx: &mut PanelContext) {
    let (since, limit) = (cx.model.view.recording_since, MAX_RECORDING.as_secs());
    let response = match since {
        None => icon_button(Icon::Record, &format!("Record a video of up to {limit} s")).show(ui),
        Some(since) => {
            let text = format!("{:02} s", (cx.app.now() - since).as_secs().min(limit));
            let response = quiet_button(Icon::Stop, &text).selected(true).show(ui);
            Icon::Stop.paint(ui.painter(), response.rect.left_center() + egui::vec2(16.0, 0.0), Palette::of(ui).error);
            response.widget_info(|| WidgetInfo::labeled(Role::Button, true, "Stop recording and save"));
            response.on_hover_text("Stop recording and save")
        }
    };
    if response.clicked() {
        cx.send(Command::Playback(Playback::Record(since.is_none())));
    }
}

/// The frame, the clock and the rate. Where there is little room, the rate alone.
pub fn progress(ui: &mut Ui, cx: &PanelContext, picture: &Picture, has_readout: bool) {
    let is_crowded = has_readout && ui.available_width() < ROOMY;
    let (state, rate) = (picture.run.frame_state, cx.model.frame_rate().map(rate));
    let text = match rate {
        Some(rate) if is_crowded || ui.available_width() < 250.0 => rate,
        None if is_crowded => return,
        _ => format!("frame {}  {:.1} s  {}", state.frame, state.seconds, rate.unwrap_or_default()),
    };
    ui.add(Label::new(RichText::new(text.trim_end()).monospace().size(11.5).weak()).truncate());
}

/// As in `30 fps`, or `12 of 30 fps` if the pipeline skips frames of its video.
fn rate(FrameRate { computed, offered }: FrameRate) -> String {
    let digits = usize::from(computed < 2.0);
    match offered.filter(|&offered| offered > 1.1 * computed + 1.0) {
        Some(offered) => format!("{computed:.digits$} of {offered:.0} fps"),
        None => format!("{computed:.digits$} fps"),
    }
}
