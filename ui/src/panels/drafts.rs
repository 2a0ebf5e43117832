//! The list of drafts, to open or delete one.

use egui::{Align, Button, Id, Label, Layout, RichText, Role, ScrollArea, Sense, Ui, UiBuilder, WidgetInfo, vec2};

use tintype_runtime::info::units::pluralize;

use crate::drafts::{Caption, Drafts, Entry, Unreadable, captions};
use crate::theme::{self, Palette};

const ROW_HEIGHT: f32 = 52.0;
const DIFFERENCE_HEIGHT: f32 = 18.0;

/// Each has the draft's key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Open(String),
    Delete(String),
}

/// Draws the list, which scrolls, and returns what was clicked.
pub fn show(ui: &mut Ui, drafts: &Drafts) -> Option<Action> {
    let palette = Palette::of(ui);
    let listed = drafts.list();
    if let Some(problem) = listed.as_ref().err().or(drafts.problem()) {
        ui.add(Label::new(RichText::new(problem.to_string()).color(palette.error)).wrap());
    }
    let entries = listed.ok()?;
    if entries.is_empty() {
        ui.add(Label::new(RichText::new("No drafts yet. Whatever you edit is saved here as you type.").weak()).wrap());
    }
    let mut chosen = None;
    ScrollArea::vertical().auto_shrink([false, true]).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 2.0;
        for (entry, caption) in entries.iter().zip(captions(&entries)) {
            chosen = row(ui, drafts, entry, caption).or(chosen.take());
        }
    });
    chosen
}

fn row(ui: &mut Ui, drafts: &Drafts, entry: &Entry, Caption { title, difference }: Caption) -> Option<Action> {
    let palette = Palette::of(ui);
    let is_current = drafts.current() == Some(&entry.key);
    let detail = detail(entry, drafts.now(), is_current);
    let name = difference.as_ref().map_or(title.clone(), |difference| format!("{title}: {difference}"));
    let height = ROW_HEIGHT + difference.as_ref().map_or(0.0, |_| DIFFERENCE_HEIGHT);
    let sense = if entry.contents.is_ok() { Sense::click() } else { Sense::hover() };
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), height), sense);
    response.widget_info(|| WidgetInfo::labeled(Role::Button, entry.contents.is_ok(), format!("Open {name}")));
    if is_current {
        ui.painter().rect_filled(rect, 6, palette.accent.gamma_multiply(0.12));
    } else if response.has_focus() || (entry.contents.is_ok() && ui.rect_contains_pointer(rect)) {
        ui.painter().rect_filled(rect, 6, palette.control.gamma_multiply(0.5));
    }

    let inside = UiBuilder::new().max_rect(rect.shrink2(vec2(10.0, 8.0))).layout(Layout::right_to_left(Align::Center));
    let ui = &mut ui.new_child(inside.id_salt(&entry.key));
    // Only a later version may delete its own drafts.
    let is_deleted = entry.contents != Err(Unreadable::Later) && delete_button(ui, &entry.key, &name);
    ui.with_layout(Layout::top_down(Align::Min), |ui| {
        ui.spacing_mut().item_spacing.y = 3.0;
        ui.add(Label::new(RichText::new(&title).font(theme::semibold(13.0))).truncate().selectable(false));
        if let Some(difference) = difference {
            ui.add(Label::new(RichText::new(difference).monospace().size(11.5)).truncate().selectable(false));
        }
        ui.add(Label::new(RichText::new(detail).small().weak()).truncate().selectable(false));
    });
    let key = entry.key.clone();
    if is_deleted { Some(Action::Delete(key)) } else { response.clicked().then_some(Action::Open(key)) }
}

/// It takes two clicks, since a draft may be the only copy.
fn delete_button(ui: &mut Ui, key: &str, title: &str) -> bool {
    let id = Id::unique("draft to delete");
    let is_armed = ui.data(|data| data.get_temp::<String>(id)).is_some_and(|armed| armed == key);
    let (text, colour) = match is_armed {
        true => ("Delete for good", Palette::of(ui).error),
        false => ("Delete", Palette::of(ui).muted),
    };
    let response = ui.add(Button::new(RichText::new(text).small().color(colour)).frame_when_inactive(is_armed));
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("{text}: {title}")));
    if is_armed && (response.clicked() || response.clicked_elsewhere()) {
        ui.data_mut(|data| data.remove::<String>(id));
    } else if response.clicked() {
        ui.data_mut(|data| data.insert_temp(id, key.to_owned()));
    }
    is_armed && response.clicked()
}

fn detail(entry: &Entry, now: u64, is_current: bool) -> String {
    let (changed, link) = match &entry.contents {
        Ok(contents) => contents,
        Err(Unreadable::Later) => return "Update to open it".into(),
        Err(Unreadable::Damaged) => return "It can't be opened".into(),
    };
    let file = entry.file_name.as_ref().map_or(String::new(), |name| format!("{name} · "));
    let open = if is_current { " · open here" } else { "" };
    format!("{file}{} · {}{open}", age(now.saturating_sub(*changed)), pluralize(link.source.lines().count(), "line"))
}

fn age(seconds: u64) -> String {
    let units = [(24 * 3600, "day"), (3600, "hour"), (60, "minute")];
    let unit = units.into_iter().find(|&(length, _)| seconds >= length);
    unit.map_or("Just now".into(), |(length, name)| format!("{} ago", pluralize((seconds / length) as usize, name)))
}
