//! The strip of tabs under the picture.

use egui::scroll_area::ScrollBarVisibility;
use egui::{
    Align, CentralPanel, Color32, FontId, Layout, Rect, Response, Role, ScrollArea, Sense, Ui, WidgetInfo, vec2,
};

use crate::access;
use crate::context::PanelContext;
use crate::model::{Command, InspectorTab, Tab};
use crate::theme::Palette;
use crate::widgets::{self, Icon};

pub const HEIGHT: f32 = 38.0;
const PADDING: f32 = 10.0;

pub fn show(ui: &mut Ui, cx: &mut PanelContext, current: Tab, has_source: bool, enlarged: &mut bool) {
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        ui.add_space(8.0);
        let (icon, name) = if *enlarged { (Icon::Shrink, "Show the picture") } else { (Icon::Enlarge, "Enlarge") };
        *enlarged ^= widgets::icon_button(icon, name).show(ui).clicked();
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            ui.style_mut().always_scroll_the_only_direction = true;
            // A link or a change of width can hide the current tab as well as a click can.
            let (id, layout) = (ui.scope_id().with("shown"), (current, ui.available_width()));
            let has_changed = ui.data(|data| data.get_temp(id)) != Some(layout);
            ui.data_mut(|data| data.insert_temp(id, layout));
            let strip = ScrollArea::horizontal().scroll_bar_visibility(ScrollBarVisibility::AlwaysHidden);
            strip.auto_shrink(false).show(ui, |ui| {
                access::set_role(ui, Role::TabList);
                ui.spacing_mut().item_spacing.x = 0.0;
                ui.add_space(6.0);
                for tab in Tab::all().filter(|&tab| has_source || tab != Tab::Source) {
                    let response = button(ui, tab.name(), tab == current, badge(ui, cx, tab));
                    if has_changed && tab == current {
                        response.scroll_to_me(Some(Align::Center));
                    }
                    if response.clicked() {
                        cx.send(Command::ShowTab(tab));
                    }
                }
            });
        });
    });
}

/// Fills the room under the strip.
pub fn panel(ui: &mut Ui, tab: Tab, contents: impl FnOnce(&mut Ui)) {
    CentralPanel::no_frame().show(ui, |ui| {
        access::region(ui, Role::TabPanel, &format!("{} tab", tab.name()), |ui| {
            // In these, all scrolls into view as it gets the focus.
            use InspectorTab::{Code, Graph, Loops};
            if !matches!(tab, Tab::Source | Tab::Inputs | Tab::Inspector(Loops | Code | Graph)) {
                widgets::scroll_by_keys(ui);
            }
            ui.scope(contents);
        });
    });
}

/// The colour of a tab's badge, if it has something new to show.
fn badge(ui: &Ui, cx: &PanelContext, tab: Tab) -> Option<Color32> {
    let (results, palette) = (&cx.model.results, Palette::of(ui));
    match tab {
        Tab::Source => results.problems().next().map(|problem| palette.severity(problem.diagnostic.severity)),
        Tab::Console => results.prints.lines.first().map(|_| palette.accent),
        _ => None,
    }
}

pub fn button(ui: &mut Ui, name: &str, is_current: bool, badge: Option<Color32>) -> Response {
    let palette = Palette::of(ui);
    let text = ui.painter().layout_no_wrap(name.into(), FontId::proportional(13.0), Color32::PLACEHOLDER);
    let (rect, response) = ui.allocate_exact_size(vec2(text.size().x + 2.0 * PADDING, HEIGHT - 1.0), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Tab, true, name));
    ui.ctx().accesskit_node_builder(response.id, |node| node.set_selected(is_current));
    let words = Rect::from_center_size(rect.center(), text.size());
    ui.painter().galley(words.min, text, if is_current || response.hovered() { palette.text } else { palette.muted });
    if is_current {
        let underline = Rect::from_x_y_ranges(words.x_range(), rect.bottom() - 2.0..=rect.bottom());
        ui.painter().rect_filled(underline, 1, palette.accent);
    }
    if let Some(colour) = badge {
        ui.painter().circle_filled(words.right_top() + vec2(4.5, 2.0), 2.5, colour);
    }
    widgets::focus_ring(ui, &response, words.expand(4.0));
    response
}
