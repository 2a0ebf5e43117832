//! From AccessKit's nodes to HTML elements with ARIA attributes.

use std::collections::HashMap;

use eframe::egui::accesskit::{Action, Live, Node, NodeId, Orientation, TextPosition, Toggled, TreeUpdate};
use eframe::egui::{self, Context, Rect, Role, WidgetRect};
use serde::Serialize;
use tintype_ui::access;

/// As much of a node's id as a JavaScript number holds.
pub type Key = u64;

/// Two elements that the page has from the start. A live region must be there before what it announces.
const CONTENTS: Key = 0;
const ANNOUNCEMENTS: Key = 1;

pub fn key_of(id: NodeId) -> Key {
    id.0 >> 11
}

#[derive(Default, PartialEq, Serialize)]
pub struct Element {
    pub key: Key,
    tag: &'static str,
    attributes: Vec<(&'static str, String)>,
    text: String,
    children: Vec<Key>,
    /// Left, top, width, height and z-index. A container has no box of its own.
    place: Option<[i32; 5]>,
    /// Of an `<input>` or a `<textarea>`.
    value: Option<String>,
    /// The anchor and the head, in UTF-16 units.
    selection: Option<[usize; 2]>,
    #[serde(skip)]
    pub node: u64,
    /// The text runs, each with its number of characters.
    #[serde(skip)]
    runs: Vec<(NodeId, usize)>,
}

impl Element {
    fn set(&mut self, name: &'static str, value: Option<impl ToString>) {
        self.attributes.extend(value.map(|value| (name, value.to_string())));
    }

    fn characters(&self) -> impl Iterator<Item = char> {
        self.value.as_deref().unwrap_or_default().chars()
    }

    fn offset_of(&self, position: TextPosition) -> usize {
        let before: usize = self.runs.iter().take_while(|(run, _)| *run != position.node).map(|run| run.1).sum();
        self.characters().take(before + position.character_index).map(char::len_utf16).sum()
    }

    pub fn position_at(&self, offset: usize) -> Option<TextPosition> {
        let ends = self.characters().scan(0, |end, character| {
            *end += character.len_utf16();
            Some(*end)
        });
        let mut character_index = ends.take_while(|&end| end <= offset).count();
        for &(node, length) in &self.runs {
            if character_index <= length {
                return Some(TextPosition { node, character_index });
            }
            character_index -= length;
        }
        None
    }
}

pub fn from_tree(context: &Context, tree: &TreeUpdate) -> HashMap<Key, Element> {
    let nodes = tree.nodes.iter().map(|(id, node)| (*id, node)).collect();
    let mut builder =
        Builder { context, nodes, widgets: access::widgets(context), elements: HashMap::new(), announcements: vec![] };
    let mut contents = vec![];
    builder.visit(egui::accesskit_root_id().accesskit_id(), "", &mut contents);
    for (key, children) in [(CONTENTS, contents), (ANNOUNCEMENTS, builder.announcements)] {
        builder.elements.insert(key, Element { key, tag: "div", children, ..Element::default() });
    }
    builder.elements
}

struct Builder<'a> {
    context: &'a Context,
    nodes: HashMap<NodeId, &'a Node>,
    widgets: HashMap<NodeId, WidgetRect>,
    elements: HashMap<Key, Element>,
    announcements: Vec<Key>,
}

impl<'a> Builder<'a> {
    /// Adds the node's elements to `siblings`. `owner` is the name of the button that a popup hangs from.
    fn visit(&mut self, id: NodeId, owner: &'a str, siblings: &mut Vec<Key>) {
        let (node, widget) = (self.nodes[&id], self.widgets.get(&id).copied());
        let is_behind_dialog =
            widget.is_some_and(|it| !self.context.memory(|all| all.is_above_modal_layer(it.layer_id)));
        // A tooltip's words are its widget's description.
        if is_behind_dialog || matches!(node.role(), Role::TextRun | Role::ScrollBar | Role::Tooltip) {
            return;
        }
        let (name, mut keys) = (self.name_of(node), vec![]);
        let mut element = Element { key: key_of(id), node: id.0, tag: "div", ..Element::default() };
        if let Some(widget) = widget.filter(|_| node.bounds().is_some()) {
            node.children().iter().for_each(|&child| self.visit(child, name, &mut keys));
            // ARIA hides what is inside a button, so a popup comes after its button.
            if node.role() == Role::Row {
                element.children = std::mem::take(&mut keys);
            }
            if !name.is_empty() || widget.sense.is_focusable() {
                self.describe(&mut element, node, name, &widget);
                keys.insert(0, self.add(element));
            }
        } else if node.role() == Role::Cell {
            element.set("role", Some("cell"));
            element.text = name.into();
            keys.push(self.add(element));
        } else {
            node.children().iter().for_each(|&child| self.visit(child, owner, &mut keys));
            if let Some(role) = container_role(node.role()).filter(|_| !keys.is_empty()) {
                let is_popup = matches!(node.role(), Role::Menu | Role::Dialog);
                element.set("role", Some(role));
                element.set(
                    "aria-label",
                    Some(if name.is_empty() && is_popup { owner } else { name }).filter(|it| !it.is_empty()),
                );
                element.children = keys;
                keys = vec![self.add(element)];
            }
        }
        if node.live() == Some(Live::Polite) { &mut self.announcements } else { siblings }.extend(keys);
    }

    fn add(&mut self, element: Element) -> Key {
        let key = element.key;
        self.elements.insert(key, element);
        key
    }

    fn name_of(&self, node: &'a Node) -> &'a str {
        let own = |node: &'a Node| if node.role() == Role::Label { node.value() } else { node.label() };
        own(node).or_else(|| own(self.nodes.get(node.labelled_by().first()?)?)).unwrap_or_default()
    }

    fn describe(&self, element: &mut Element, node: &Node, name: &str, widget: &WidgetRect) {
        let role = node.role();
        let is_field =
            matches!(role, Role::MultilineTextInput | Role::TextInput | Role::SearchInput | Role::SpinButton);
        if is_field {
            self.describe_field(element, node);
        } else if role == Role::Slider {
            describe_slider(element, node);
        }
        element.set("role", widget_role(node));
        if element.value.is_some() || matches!(role, Role::Image | Role::Row | Role::Splitter | Role::ScrollView) {
            element.set("aria-label", Some(name));
        } else {
            element.text = name.into();
        }
        let shown = node.value().filter(|&value| element.value.is_none() && value != name);
        let description: Vec<_> = [shown, node.description()].into_iter().flatten().filter(|&it| it != name).collect();
        element.set("aria-description", Some(description.join(" ").trim()).filter(|it| !it.is_empty()));

        let is_focusable = widget.enabled && widget.sense.is_focusable();
        element.set("tabindex", if is_focusable { Some(0) } else { element.value.as_ref().map(|_| -1) });
        element.set("aria-disabled", (node.is_disabled() && role != Role::Label).then_some(true));
        let is_on = node.toggled().map(|toggled| toggled == Toggled::True);
        match role {
            Role::CheckBox | Role::Switch | Role::RadioButton => element.set("aria-checked", is_on),
            Role::Row | Role::ListItem => element.set("aria-current", is_on.filter(|&is_on| is_on)),
            Role::Tab | Role::ListBoxOption => element.set("aria-selected", node.is_selected().or(is_on)),
            _ => element.set("aria-pressed", is_on),
        }
        element.set("aria-expanded", node.is_expanded());
        element.set("aria-level", node.level());
        if role == Role::Splitter {
            let percent = |fraction: Option<f64>| fraction.map(|fraction| (100.0 * fraction).round());
            element.set("aria-orientation", (node.orientation() == Some(Orientation::Vertical)).then_some("vertical"));
            element.set("aria-valuenow", percent(node.numeric_value()));
        }

        // What is scrolled out of view shrinks to a point, so that it covers nothing else.
        let is_clipped = !widget.interact_rect.is_positive();
        element.set("data-clipped", is_clipped.then_some(""));
        let point =
            Rect::from_min_size(self.context.content_rect().shrink(1.0).clamp(widget.rect.min), [1.0; 2].into());
        let rect = if is_clipped { point } else { widget.interact_rect };
        let z = 2 * widget.layer_id.order as i32 + i32::from(widget.sense.interactive() || role == Role::Slider);
        let [left, top, width, height] =
            [rect.left(), rect.top(), rect.width(), rect.height()].map(|it| it.round() as i32);
        element.place = Some([left, top, width, height, z]);
    }

    fn describe_field(&self, element: &mut Element, node: &Node) {
        element.tag = if node.role() == Role::MultilineTextInput { "textarea" } else { "input" };
        element.value = Some(node.value().unwrap_or_default().into());
        let runs =
            node.children().iter().map(|id| (*id, self.nodes[id])).filter(|(_, run)| run.role() == Role::TextRun);
        element.runs = runs.map(|(id, run)| (id, run.value().unwrap_or_default().chars().count())).collect();
        element.selection = node.text_selection().map(|it| [it.anchor, it.focus].map(|end| element.offset_of(end)));
        if node.role() == Role::SpinButton {
            element.set("inputmode", node.class_name().or(Some("decimal")));
            element.set("enterkeyhint", Some("done"));
            element.set("aria-valuenow", node.numeric_value());
        }
        let reference = |id: &NodeId| format!("node-{}", key_of(*id));
        element.set("data-captures-tab", (node.class_name() == Some(access::CAPTURES_TAB)).then_some(""));
        element.set("aria-invalid", node.invalid().map(|_| true));
        element.set("aria-autocomplete", node.auto_complete().map(|_| "list"));
        element.set("aria-controls", node.controls().first().map(reference));
        element.set("aria-activedescendant", node.active_descendant().as_ref().map(reference));
    }
}

/// A phone's screen reader can adjust only a real `<input>`.
fn describe_slider(element: &mut Element, node: &Node) {
    element.tag = "input";
    element.value = Some(node.numeric_value().unwrap_or_default().to_string());
    element.set("type", Some("range"));
    element.set("min", node.min_numeric_value().or(Some(0.0)));
    element.set("max", node.max_numeric_value().or(Some(1.0)));
    let step = node.numeric_value_step().filter(|&step| step == 1.0).map_or("any", |_| "1");
    element.set("step", Some(step));
}

fn widget_role(node: &Node) -> Option<&'static str> {
    Some(match node.role() {
        Role::Label | Role::Alert if node.live() == Some(Live::Assertive) => "alert",
        Role::Label | Role::MultilineTextInput | Role::TextInput | Role::SearchInput | Role::Slider => return None,
        Role::CheckBox => "checkbox",
        Role::ColumnHeader => "columnheader",
        Role::Heading => "heading",
        Role::Image => "img",
        Role::Link => "link",
        Role::ListBoxOption => "option",
        Role::ListItem => "listitem",
        Role::RadioButton => "radio",
        Role::Row => "row",
        Role::SpinButton => "spinbutton",
        Role::Splitter => "separator",
        Role::Switch => "switch",
        Role::Tab => "tab",
        _ if node.supports_action(Action::Click) => "button",
        _ if node.supports_action(Action::Focus) => "group",
        _ => return None,
    })
}

/// `None` for a node that only lays out its children.
fn container_role(role: Role) -> Option<&'static str> {
    Some(match role {
        Role::Alert => "alert",
        Role::Banner => "banner",
        Role::Dialog => "dialog",
        // Our menus hold headings and are gone through by Tab, which those of ARIA aren't.
        Role::Group | Role::Menu => "group",
        Role::List => "list",
        Role::ListBox => "listbox",
        Role::Region => "region",
        Role::Row => "row",
        Role::Search => "search",
        Role::Table => "table",
        Role::TabList => "tablist",
        Role::TabPanel => "tabpanel",
        _ => return None,
    })
}
