//! The Code tab: the plan, or its generated code for any target.

use std::sync::Arc;

use egui::{Label, RichText, Ui};
use tintype_runtime::Span;

use super::context::{InspectedRun, TabContext};
use super::emit;
use super::export::{FORMATS, Format, NOT_RUN, npm_example};
use super::memo::Memo;
use super::table::{at_right, bar, thin_bar};
use super::text::{LinkedText, TextView};
use crate::context::AppHandle;
use crate::widgets::{self, Icon};
use crate::worker::ListCode;

/// Below this width the targets are in a menu.
const ROOM_FOR_ALL_TARGETS: f32 = 640.0;

#[derive(Default)]
pub struct Code {
    listing: Memo<(u64, &'static str), Result<Generated, String>>,
    text_view: TextView,
    /// The target that was last in view.
    shown: &'static str,
}

struct Generated {
    text: LinkedText,
    /// Those of `tintype emit`, unless it has no such target.
    options: Option<Vec<String>>,
}

impl Code {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.listing.suspend(is_outdated);
    }

    pub fn show(&mut self, ui: &mut Ui, tab: &mut TabContext) {
        let (inspected, format) = (tab.inspected.clone(), Format::chosen(tab.cx));
        let key = (tab.key(), format.name);
        self.listing.get(ui, tab.cx, key, async move |app| generate(&app, inspected, format).await);
        if self.listing.is_for(&key) && std::mem::replace(&mut self.shown, format.name) != format.name {
            self.text_view = TextView::default();
        }
        let listing = self.listing.latest().filter(|_| self.shown == format.name);
        bar(ui, |ui| {
            if let Some(other) = choose(ui, format) {
                other.choose(tab.cx);
            }
            at_right(ui, |ui| {
                let (name, has_run) = (format!("Save the {}", format.name), tab.cx.model.current_run().is_some());
                let button = ui.add_enabled_ui(has_run, |ui| widgets::icon_button(Icon::Download, &name).show(ui));
                if button.inner.on_disabled_hover_text(NOT_RUN).clicked() {
                    format.save(tab.cx);
                }
                if let Some(Ok(listing)) = listing {
                    self.text_view.controls(ui, tab, &listing.text);
                }
            });
        });
        match listing {
            Some(Ok(Generated { text, options })) => {
                if let Some(options) = options {
                    command(ui, tab, text, format, options);
                }
                ui.push_id(format.name, |ui| self.text_view.show(ui, tab, text, format.name));
            }
            Some(Err(reason)) => widgets::placeholder(ui, reason),
            None => {}
        }
    }
}

/// The command that writes this code, and a button to copy it.
fn command(ui: &mut Ui, tab: &TabContext, text: &LinkedText, format: &Format, options: &[String]) {
    let (run, model) = (&text.inspected.run, tab.cx.model);
    let command = format.command(run, model.document.file_name().as_deref(), options);
    thin_bar(ui, |ui| {
        at_right(ui, |ui| {
            let button = widgets::icon_button(Icon::Copy, "Copy the command");
            if ui.add_enabled_ui(model.is_current(run), |ui| button.show(ui)).inner.clicked() {
                tab.cx.app.copy(command.clone(), Some("The command was copied.".into()));
            }
            ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                ui.add(Label::new(RichText::new(&command).monospace().size(11.5).weak()).truncate());
            });
        });
    });
}

/// Returns another format than `current`, if one is clicked.
fn choose(ui: &mut Ui, current: &'static Format) -> Option<&'static Format> {
    let mut chosen = current;
    if ui.available_width() >= ROOM_FOR_ALL_TARGETS {
        widgets::segmented(ui, &mut chosen, FORMATS.iter().map(|format| (format, format.name)));
    } else {
        widgets::menu(&widgets::quiet_button(None, current.name).outlined().menu().show(ui), |ui| {
            for format in &FORMATS {
                if widgets::menu_item(ui, format.name, "", format == current).clicked() {
                    chosen = format;
                }
            }
        });
    }
    (chosen != current).then_some(chosen)
}

async fn generate(app: &AppHandle, inspected: Arc<InspectedRun>, format: &Format) -> Result<Generated, String> {
    let listing = match format.target {
        Some(target) => {
            emit::ask(app, &inspected.run, target, ListCode).await.map(|(code, options)| (code, Some(options)))
        }
        None => Ok((npm_example(&inspected.run), None)),
    };
    let (listing, options) = listing.map_err(|error| error.to_string())?;
    let spans = |origin: Option<u32>| origin.map(|start| Span { start, end: start }).into_iter().collect();
    let text = LinkedText::new(inspected, format.syntax, listing.text, listing.origins.into_iter().map(spans));
    Ok(Generated { text, options })
}
