//! From what happens to the mirror's elements to egui's events.

use std::collections::HashMap;

use eframe::egui::accesskit::{Action, ActionData, ActionRequest, NodeId, TextSelection, TreeId};
use eframe::egui::{self, Event, Modifiers, Pos2, TouchDeviceId, TouchId, TouchPhase};
use serde::Deserialize;

use super::element::{Element, Key};

/// `Input` in `www/input.js`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Input {
    /// Its `key` and `code`, whether it is down, and Alt, Ctrl, Shift and Meta.
    Key(String, String, bool, [bool; 4]),
    Text(String),
    Paste(String),
    Copy,
    Cut,
    /// A finger is about to press.
    Finger,
    /// The browser has taken the finger, to scroll the page around an embed.
    PointerGone,
    Click(Key),
    Focus(Key),
    Blur(Key),
    SetNumber(Key, f64),
    /// The anchor and the head, in UTF-16 units.
    Select(Key, usize, usize),
    ReplaceSelected(Key, String),
}

impl Input {
    /// `None` for a key that egui doesn't know, or an element that has gone.
    pub fn into_event(self, elements: &HashMap<Key, Element>) -> Option<Event> {
        let request = |key: Key, action, data| {
            let target_node = NodeId(elements.get(&key)?.node);
            Some(Event::AccessKitActionRequest(ActionRequest { action, target_tree: TreeId::ROOT, target_node, data }))
        };
        match self {
            Self::Key(key, code, pressed, [alt, ctrl, shift, meta]) => {
                let modifiers = Modifiers { alt, ctrl, shift, mac_cmd: meta, command: ctrl || meta };
                // Shortcuts go by the key's place on layouts that have no Latin letters.
                let physical_key = egui::Key::from_name(&code);
                let key = egui::Key::from_name(&key).or(physical_key)?;
                Some(Event::Key { key, physical_key, pressed, repeat: false, modifiers })
            }
            Self::Text(text) => Some(Event::Text(text)),
            Self::Paste(text) => (!text.is_empty()).then(|| Event::Paste(text.replace("\r\n", "\n"))),
            Self::Copy => Some(Event::Copy),
            Self::Cut => Some(Event::Cut),
            Self::Finger => {
                let (device_id, id) = (TouchDeviceId(0), TouchId(u64::MAX));
                Some(Event::Touch { device_id, id, phase: TouchPhase::Cancel, pos: Pos2::ZERO, force: None })
            }
            Self::PointerGone => Some(Event::PointerGone),
            Self::Click(key) => request(key, Action::Click, None),
            Self::Focus(key) => request(key, Action::Focus, None),
            Self::Blur(key) => request(key, Action::Blur, None),
            Self::SetNumber(key, number) => request(key, Action::SetValue, Some(ActionData::NumericValue(number))),
            Self::Select(key, anchor, head) => {
                let field = elements.get(&key)?;
                let selection = TextSelection { anchor: field.position_at(anchor)?, focus: field.position_at(head)? };
                request(key, Action::SetTextSelection, Some(ActionData::SetTextSelection(selection)))
            }
            Self::ReplaceSelected(key, text) => {
                request(key, Action::ReplaceSelectedText, Some(ActionData::Value(text.into())))
            }
        }
    }
}
