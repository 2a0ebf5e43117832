//! The keyboard's focus: Tab goes in reading order, and the focus is drawn, scrolled into view, and never lost.

use std::time::Duration;

use egui::accesskit::{Action, ActionRequest, Orientation, TreeId};
use egui::{
    Context, Event, EventFilter, FullOutput, Id, Key, Order, Plugin, Popup, RawInput, Rect, Response, Role, Stroke,
    StrokeKind, Ui, Vec2, WidgetRect,
};

use super::{CAPTURES_TAB, order};
use crate::theme::{Palette, RADIUS};

const RING_WIDTH: f32 = 2.0;
/// More than a dialog has controls, so that the button that opened it is remembered.
const MAX_HISTORY: usize = 256;

#[derive(Default)]
pub struct Focus {
    /// What could take the focus in the last pass, in reading order. Empty until AccessKit is on.
    controls: Vec<Control>,
    /// The controls that were focused or clicked, the latest last.
    history: Vec<Id>,
    /// Whether the user gets about by keys or by a screen reader, and not by pointing.
    is_navigating: bool,
    /// Presses of Tab that haven't moved the focus yet. Those with Shift count down.
    steps: isize,
    tab_owner: Option<Id>,
    /// Whether the focused widget has drawn a ring of its own in this pass.
    has_ring: bool,
    /// What had the focus when it was last brought into view, and the window's size then.
    revealed: Option<(Id, Vec2)>,
    /// For the next pass.
    requests: Vec<Event>,
}

struct Control {
    widget: WidgetRect,
    role: Role,
    orientation: Option<Orientation>,
}

/// Draws the focus `around` a part of a widget. Any other widget gets a ring inside its bounds.
pub fn focus_ring(ui: &Ui, response: &Response, around: Rect) {
    let claim = |focus: &mut Focus| {
        focus.has_ring = true;
        focus.is_navigating
    };
    if response.has_focus() && ui.ctx().with_plugin(claim).unwrap_or(true) {
        ui.painter().rect_stroke(around, RADIUS, (RING_WIDTH, Palette::of(ui).accent), StrokeKind::Outside);
    }
}

/// Leaves the next pass's Tab to the focused widget.
pub fn capture_tab(context: &Context, id: Id) {
    context.with_plugin(|focus: &mut Focus| focus.tab_owner = Some(id));
    context.accesskit_node_builder(id, |node| node.set_class_name(CAPTURES_TAB));
}

impl Plugin for Focus {
    fn debug_name(&self) -> &'static str {
        "focus"
    }

    fn input_hook(&mut self, context: &Context, input: &mut RawInput) {
        let focused = context.memory(|memory| memory.focused());
        let is_tab_captured = self.tab_owner.take().is_some_and(|owner| Some(owner) == focused);
        for event in std::mem::take(&mut input.events) {
            match &event {
                Event::Key { key: Key::Tab, pressed: true, modifiers, .. }
                    if !is_tab_captured && (modifiers.is_none() || modifiers.shift_only()) =>
                {
                    self.steps += if modifiers.shift { -1 } else { 1 };
                    self.is_navigating = true;
                    context.enable_accesskit();
                    continue;
                }
                Event::Key { key, pressed: true, .. } if is_arrow(*key) && !context.text_edit_focused() => {
                    self.is_navigating = true;
                    input.events.extend(self.control(focused).and_then(|control| control.resize(*key)));
                }
                // A screen reader may click by pointing at what it has focused.
                Event::PointerButton { pressed: true, pos, .. } => {
                    self.is_navigating &=
                        self.control(focused).is_some_and(|it| it.widget.interact_rect.contains(*pos));
                }
                Event::AccessKitActionRequest(ActionRequest { action: Action::Focus, .. }) => self.is_navigating = true,
                Event::AccessKitActionRequest(ActionRequest { action: Action::Blur, .. }) => {
                    self.is_navigating = false;
                    context.memory_mut(|memory| memory.stop_text_input());
                }
                _ => {}
            }
            input.events.push(event);
        }
        self.take_steps(focused);
        input.events.splice(..0, self.requests.drain(..));
    }

    fn on_end_pass(&mut self, ui: &mut Ui) {
        let has_ring = std::mem::take(&mut self.has_ring);
        let Some(id) = ui.memory(|memory| memory.focused()) else { return };
        if self.control(Some(id)).is_some_and(|control| control.role == Role::Splitter) {
            let arrows = EventFilter { horizontal_arrows: true, vertical_arrows: true, ..EventFilter::default() };
            ui.memory_mut(|memory| memory.set_focus_lock_filter(id, arrows));
        }
        let widget = ui.ctx().viewport(|viewport| viewport.this_pass.widgets.get(id).copied());
        let is_shown = self.is_navigating && !has_ring && ui.input(|input| input.focused);
        if let Some(widget) = widget.filter(|widget| is_shown && widget.interact_rect.is_positive()) {
            let stroke = Stroke::new(RING_WIDTH, Palette::of(ui).accent);
            let painter = ui.ctx().layer_painter(widget.layer_id);
            painter.rect_stroke(widget.interact_rect, RADIUS, stroke, StrokeKind::Inside);
        }
    }

    fn output_hook(&mut self, context: &Context, output: &mut FullOutput) {
        let focused = context.memory(|memory| memory.focused());
        let has_moved = focused.is_some() && focused != self.revealed.map(|(id, _)| id);
        let clicked = context.interaction_snapshot(|interaction| interaction.clicked);
        if let Some(id) = focused.or(clicked).filter(|id| self.history.last() != Some(id)) {
            self.history.retain(|&old| old != id);
            self.history.drain(..self.history.len().saturating_sub(MAX_HISTORY));
            self.history.push(id);
        }
        self.controls.clear();
        let Some(update) = &mut output.platform_output.accesskit_update else { return };
        let widgets = super::widgets(context);
        self.controls.extend(order::arrange(update, &widgets).into_iter().filter_map(|(id, node)| {
            let widget = *widgets.get(id).filter(|widget| widget.enabled && widget.sense.is_focusable())?;
            let control = Control { widget, role: node.role(), orientation: node.orientation() };
            context.memory(|memory| memory.allows_interaction(widget.layer_id)).then_some(control)
        }));

        let has_moved = has_moved && self.is_navigating;
        if has_moved {
            self.close_popup_left_behind(context, focused);
        }
        self.reveal(context, focused);
        if self.steps != 0 {
            self.take_steps(focused);
            self.steps = 0;
        } else if self.is_navigating && focused.is_none() {
            // Escape, or the end of a menu or a dialog, has dropped the focus.
            if let Some(control) = self.controls.get(self.latest().unwrap_or(0)) {
                update.focus = control.widget.id.accesskit_id();
                self.requests.push(request(control.widget.id, Action::Focus));
            }
        }
        // egui notices that a newly focused widget has gone only in the pass after.
        if has_moved || !self.requests.is_empty() {
            context.request_repaint();
            output.viewport_output.values_mut().for_each(|viewport| viewport.repaint_delay = Duration::ZERO);
        }
    }
}

impl Focus {
    fn position(&self, id: Id) -> Option<usize> {
        self.controls.iter().position(|control| control.widget.id == id)
    }

    fn control(&self, id: Option<Id>) -> Option<&Control> {
        Some(&self.controls[self.position(id?)?])
    }

    /// The position of the last control that was used and is still there.
    fn latest(&self) -> Option<usize> {
        self.history.iter().rev().find_map(|&id| self.position(id))
    }

    /// Goes round at the ends. In a browser, the page's own elements take Tab before it gets here.
    fn take_steps(&mut self, focused: Option<Id>) {
        if self.steps == 0 || self.controls.is_empty() {
            return;
        }
        let steps = std::mem::take(&mut self.steps);
        let from = focused.and_then(|id| self.position(id)).or_else(|| self.latest());
        let to = from.map_or(if steps > 0 { steps - 1 } else { steps }, |from| from as isize + steps);
        let control = &self.controls[to.rem_euclid(self.controls.len() as isize) as usize];
        self.requests.push(request(control.widget.id, Action::Focus));
    }

    /// Scrolls to a newly focused control, and again when the window changes size, as for an on-screen keyboard.
    fn reveal(&mut self, context: &Context, focused: Option<Id>) {
        let now = focused.map(|id| (id, context.content_rect().size()));
        if std::mem::replace(&mut self.revealed, now) != now
            && let Some(&Control { widget, role, .. }) = self.control(focused)
            && !widget.interact_rect.expand(1.0).contains_rect(widget.rect)
            // It follows its cursor by itself.
            && role != Role::MultilineTextInput
        {
            self.requests.push(request(widget.id, Action::ScrollIntoView));
        }
    }

    fn close_popup_left_behind(&self, context: &Context, focused: Option<Id>) {
        if let Some(Control { widget, .. }) = self.control(focused)
            && widget.layer_id.order == Order::Background
            && !Popup::is_id_open(context, widget.id.with("popup"))
        {
            Popup::close_all(context);
        }
    }
}

impl Control {
    /// egui's splitters have no keys of their own. Ours belong to panels at the left and at the bottom.
    fn resize(&self, key: Key) -> Option<Event> {
        let action = match (self.orientation.filter(|_| self.role == Role::Splitter)?, key) {
            (Orientation::Vertical, Key::ArrowRight) | (Orientation::Horizontal, Key::ArrowUp) => Action::Increment,
            (Orientation::Vertical, Key::ArrowLeft) | (Orientation::Horizontal, Key::ArrowDown) => Action::Decrement,
            _ => return None,
        };
        Some(request(self.widget.id, action))
    }
}

fn is_arrow(key: Key) -> bool {
    matches!(key, Key::ArrowLeft | Key::ArrowRight | Key::ArrowUp | Key::ArrowDown)
}

fn request(id: Id, action: Action) -> Event {
    let request = ActionRequest { action, target_tree: TreeId::ROOT, target_node: id.accesskit_id(), data: None };
    Event::AccessKitActionRequest(request)
}
