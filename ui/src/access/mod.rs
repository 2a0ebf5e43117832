//! Keyboards, screen readers and fingers: the order of the controls, the focus, and what AccessKit is told.

mod finger;
mod focus;
mod order;

use std::collections::HashMap;

use egui::accesskit::{Live, NodeId};
use egui::{Context, Id, Response, Role, Ui, UiBuilder, WidgetRect};

pub(crate) use finger::is_finger;
pub(crate) use focus::{capture_tab, focus_ring};
pub(crate) use order::keep_order;

/// The class of a node that has its own use for Tab.
pub const CAPTURES_TAB: &str = "captures-tab";

pub(crate) fn install(context: &Context) {
    context.add_plugin(finger::Finger::default());
    context.add_plugin(focus::Focus::default());
}

/// The widgets of the last finished pass. Unlike their nodes, they know their layer and how much of them shows.
pub fn widgets(context: &Context) -> HashMap<NodeId, WidgetRect> {
    context.viewport(|viewport| {
        let all = viewport.prev_pass.widgets.layers().flat_map(|(_, widgets)| widgets);
        all.map(|widget| (widget.id.accesskit_id(), *widget)).collect()
    })
}

/// A part of the page, whose name must be unique. Its widgets keep their ids, and so the focus, wherever it is put.
pub(crate) fn region<R>(ui: &mut Ui, role: Role, name: &str, contents: impl FnOnce(&mut Ui) -> R) -> R {
    let builder = UiBuilder::new().scope_id(Id::unique(name)).accessibility_role(role).accessibility_label(name);
    ui.scope_builder(builder, contents).inner
}

/// Has a screen reader say a label when it appears or changes.
pub(crate) fn announce(label: &Response, live: Live) {
    label.ctx.accesskit_node_builder(label.id, |node| node.set_live(live));
}

/// The same for all that is in `ui`, once the screen reader has finished its sentence.
pub(crate) fn announce_all(ui: &Ui) {
    ui.ctx().accesskit_node_builder(ui.unique_id(), |node| node.set_live(Live::Polite));
}

pub(crate) fn set_role(ui: &Ui, role: Role) {
    ui.ctx().accesskit_node_builder(ui.unique_id(), |node| node.set_role(role));
}
