//! Gives a pipeline the keys and the wheel that it reads, before the viewer can use them.

use egui::{Align2, Event, InputState, MouseWheelUnit, Response, Ui, Vec2, vec2};
use tintype_runtime::{Driver, Key, KeySet};

use super::keys::hold_arrows;
use crate::context::PanelContext;
use crate::model::{Command, Playback};
use crate::theme::Palette;
use crate::widgets;

/// Browsers report from about half of this to a fifth more for one notch.
const POINTS_A_NOTCH: f32 = 100.0;
const BROWSER_LINES_A_NOTCH: f32 = 3.0;

/// Each held key by its place, which unlike its label stays the same when Shift comes between its press and its release.
#[derive(Clone, Default)]
struct Held(Vec<(egui::Key, Key)>);

/// Takes the events that the pipeline reads out of the frame's input. Returns whether it reads any keys.
pub fn capture(ui: &Ui, picture: &Response, cx: &mut PanelContext) -> bool {
    let key = |driver| if let Driver::Key(key) = driver { Some(key) } else { None };
    let read: KeySet = cx.model.driven_params(|_| true).filter_map(|param| key(param.driver?)).collect();
    let reads_wheel = cx.model.driven_params(|driver| driver == Driver::Wheel).next().is_some();
    keys(ui, picture, cx, read);
    if reads_wheel {
        let (is_hovered, has_focus, is_desktop) =
            (picture.hovered(), picture.has_focus(), cx.app.platform.is_desktop());
        let notches = ui.input_mut(|input| take_wheel(input, is_hovered, has_focus, is_desktop));
        if notches != 0.0 {
            cx.send(Command::Playback(Playback::Wheel(notches)));
        }
    }
    !read.is_empty()
}

/// Says how to start, while the pipeline's keys would go elsewhere.
pub fn hint(ui: &mut Ui, picture: &Response, cx: &PanelContext) {
    if !picture.has_focus() && cx.model.driven_params(|driver| matches!(driver, Driver::Key(_))).next().is_some() {
        let (position, colour) = (picture.rect.center_bottom() - vec2(0.0, 14.0), Palette::of(ui).text);
        ui.style_mut().interaction.selectable_labels = false;
        widgets::tag(ui, position, Align2::CENTER_BOTTOM, "Click the picture to use the keys", colour);
    }
}

fn keys(ui: &Ui, picture: &Response, cx: &mut PanelContext, read: KeySet) {
    let (id, mut states) = (picture.id.with("held keys"), Vec::new());
    let mut held: Held = ui.data_mut(|data| data.remove_temp(id)).unwrap_or_default();
    if picture.has_focus() && !read.is_empty() {
        hold_arrows(ui, picture);
        ui.input_mut(|input| take_keys(input, read, &mut held, &mut states));
        ui.data_mut(|data| data.insert_temp(id, held));
    } else {
        states.push(KeySet::default());
    }
    let mut last = cx.model.held_keys();
    for keys in states.into_iter().filter(|&keys| std::mem::replace(&mut last, keys) != keys) {
        cx.send(Command::Playback(Playback::Keys(keys)));
    }
}

/// Adds the held keys after each event to `states`, so that a tap within one frame isn't lost.
fn take_keys(input: &mut InputState, read: KeySet, held: &mut Held, states: &mut Vec<KeySet>) {
    let is_read = |key: egui::Key| pipeline_key(key).filter(|&key| read.contains(key));
    input.keys_down.retain(|&key| is_read(key).is_none());
    input.events.retain(|event| match *event {
        Event::Key { key, physical_key, pressed, modifiers, .. } => {
            let (place, is_shortcut) = (physical_key.unwrap_or(key), modifiers.command || modifiers.ctrl);
            // On some layouts the digits' keys give other characters.
            let digit = || is_read(place).filter(|_| pipeline_key(key).is_none() && place.name().parse::<u8>().is_ok());
            let taken = is_read(key).or_else(digit).filter(|_| !is_shortcut && !modifiers.alt);
            // macOS reports no release while Command is down.
            held.0.retain(|&(other, _)| other != place && !is_shortcut);
            held.0.extend(taken.filter(|_| pressed).map(|taken| (place, taken)));
            states.push(held.0.iter().map(|&(_, key)| key).collect());
            taken.is_none()
        }
        Event::Text(ref text) => !text.chars().filter_map(Key::of_char).any(|key| read.contains(key)),
        _ => true,
    });
}

fn pipeline_key(key: egui::Key) -> Option<Key> {
    Some(match key {
        egui::Key::ArrowLeft => Key::LEFT,
        egui::Key::ArrowRight => Key::RIGHT,
        egui::Key::ArrowUp => Key::UP,
        egui::Key::ArrowDown => Key::DOWN,
        egui::Key::Space => Key::SPACE,
        egui::Key::Enter => Key::ENTER,
        _ => Key::of_char(key.name().parse().ok()?)?,
    })
}

/// Page Up and Page Down stand in for the wheel. With Ctrl the wheel still zooms.
fn take_wheel(input: &mut InputState, is_hovered: bool, has_focus: bool, is_desktop: bool) -> f32 {
    let mut notches = 0.0;
    input.events.retain(|event| {
        notches += match *event {
            Event::MouseWheel { unit, delta, modifiers, .. } if is_hovered && !modifiers.command && !modifiers.ctrl => {
                match unit {
                    MouseWheelUnit::Point if delta.y.abs() < POINTS_A_NOTCH / 2.0 => delta.y / POINTS_A_NOTCH,
                    MouseWheelUnit::Point => (delta.y / POINTS_A_NOTCH).round(),
                    MouseWheelUnit::Line if !is_desktop => delta.y / BROWSER_LINES_A_NOTCH,
                    MouseWheelUnit::Line | MouseWheelUnit::Page => delta.y,
                }
            }
            Event::Key { key: egui::Key::PageUp, pressed: true, .. } if has_focus => 1.0,
            Event::Key { key: egui::Key::PageDown, pressed: true, .. } if has_focus => -1.0,
            _ => return true,
        };
        false
    });
    if is_hovered {
        input.smooth_scroll_delta = Vec2::ZERO;
    }
    notches
}
