//! Keeps unseen elements over the canvas that mirror egui's AccessKit tree. `www/mirror.js` is the other side.
//!
//! They hold the page's focus, so keys, text and the clipboard come through them, and not through eframe.

mod element;
mod input;

use std::collections::HashMap;

use eframe::egui::{Context, Event, FullOutput, PointerButton, RawInput};
use serde::Serialize;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::js_sys::Promise;
use web_sys::HtmlCanvasElement;

use element::{Element, Key};
use input::Input;

#[wasm_bindgen(raw_module = "./mirror.js")]
extern "C" {
    /// Call it just before eframe starts, which would take the focus from the page around an embed.
    #[wasm_bindgen(js_name = holdFocus)]
    pub fn hold_focus();
    fn attach(canvas: &HtmlCanvasElement, is_embedded: bool);
    fn update(changes: &str);
}

#[wasm_bindgen(raw_module = "./input.js")]
extern "C" {
    #[wasm_bindgen(js_name = takeInput)]
    fn take_input() -> Option<String>;
    #[wasm_bindgen(js_name = hasCoarsePointer)]
    pub fn has_coarse_pointer() -> bool;
    /// It is rejected if the browser won't let the page read the clipboard.
    #[wasm_bindgen(js_name = pasteFromClipboard)]
    pub fn paste_from_clipboard() -> Promise;
}

/// What the page was last sent.
#[derive(Default)]
pub struct Mirror {
    elements: HashMap<Key, Element>,
    focus: Option<Key>,
}

#[derive(Serialize)]
struct Changes<'a> {
    changed: Vec<&'a Element>,
    removed: Vec<Key>,
    focus: Option<Key>,
    /// Where an input method should put its window.
    caret: Option<[f32; 2]>,
}

impl Mirror {
    pub fn new(context: &Context, canvas: &HtmlCanvasElement, is_embedded: bool) -> Self {
        context.enable_accesskit();
        attach(canvas, is_embedded);
        Self::default()
    }

    pub fn read(&self, raw: &mut RawInput) {
        // The page presses this button to have a pass run at once.
        raw.events.retain(|event| !matches!(event, Event::PointerButton { button: PointerButton::Extra2, .. }));
        let Some(json) = take_input() else { return };
        let inputs: Vec<Input> = serde_json::from_str(&json).expect("www/input.js writes only what `Input` has");
        raw.events.extend(inputs.into_iter().filter_map(|input| input.into_event(&self.elements)));
    }

    /// Sends the page what has changed, if anything has.
    pub fn write(&mut self, context: &Context, output: &FullOutput) {
        let Some(tree) = &output.platform_output.accesskit_update else { return };
        let elements = element::from_tree(context, tree);
        let changes = Changes {
            changed: elements.values().filter(|&element| self.elements.get(&element.key) != Some(element)).collect(),
            removed: self.elements.keys().copied().filter(|key| !elements.contains_key(key)).collect(),
            focus: Some(element::key_of(tree.focus)).filter(|key| elements.contains_key(key)),
            caret: output.platform_output.ime.as_ref().map(|ime| ime.cursor_rect.min.into()),
        };
        if !changes.changed.is_empty() || !changes.removed.is_empty() || changes.focus != self.focus {
            update(&serde_json::to_string(&changes).expect("it has no maps"));
        }
        self.focus = changes.focus;
        self.elements = elements;
    }
}
