//! Puts the AccessKit tree in reading order.
//!
//! egui lists widgets as they are made: a bottom panel before what is above it, and half of a bar from right to left.

use std::collections::HashMap;

use egui::accesskit::{Node, NodeId, TreeUpdate};
use egui::{Rect, Ui, Vec2, WidgetRect};

const KEEPS_ORDER: &str = "keeps-order";
/// Neighbours may overlap by this much on each side, as a splitter does.
const OVERLAP: f32 = 4.0;

/// Leaves the widgets of `ui` in the order in which they are made.
pub fn keep_order(ui: &Ui) {
    ui.ctx().accesskit_node_builder(ui.unique_id(), |node| node.set_class_name(KEEPS_ORDER));
}

/// Sorts each node's children, and returns all nodes from first to last.
pub fn arrange<'a>(update: &'a mut TreeUpdate, widgets: &HashMap<NodeId, WidgetRect>) -> Vec<&'a (NodeId, Node)> {
    let root = egui::accesskit_root_id().accesskit_id();
    let index = update.nodes.iter().enumerate().map(|(at, (id, _))| (*id, at)).collect();
    let mut tree = Tree { nodes: &mut update.nodes, index, widgets };
    tree.sort(root, true);
    let (index, mut stack, mut ordered) = (tree.index, vec![root], vec![]);
    while let Some(id) = stack.pop() {
        let entry = &update.nodes[index[&id]];
        stack.extend(entry.1.children().iter().rev());
        ordered.push(entry);
    }
    ordered
}

struct Tree<'a> {
    nodes: &'a mut [(NodeId, Node)],
    index: HashMap<NodeId, usize>,
    widgets: &'a HashMap<NodeId, WidgetRect>,
}

/// The bounds of a node's widgets, and of the parts that aren't scrolled out of view.
#[derive(Clone, Copy)]
struct Extent {
    whole: Rect,
    visible: Rect,
}

impl Tree<'_> {
    fn sort(&mut self, id: NodeId, may_reorder: bool) -> Extent {
        let at = self.index[&id];
        let node = &self.nodes[at].1;
        let may_reorder = may_reorder && node.class_name() != Some(KEEPS_ORDER);
        let (children, widget) = (node.children().to_vec(), node.bounds().and(self.widgets.get(&id)).copied());
        let extents: Vec<_> = children.iter().map(|&child| self.sort(child, may_reorder)).collect();
        // A widget's children are its text or its popup.
        if let Some(WidgetRect { rect, interact_rect, .. }) = widget {
            return Extent {
                whole: rect,
                visible: if interact_rect.is_positive() { interact_rect } else { Rect::NOTHING },
            };
        }
        if may_reorder && children.len() > 1 {
            let (mut placed, empty): (Vec<_>, Vec<_>) =
                extents.iter().map(Extent::core).enumerate().partition(|(_, rect)| rect.is_finite());
            xy_cut(&mut placed);
            let sorted: Vec<_> = placed.iter().chain(&empty).map(|&(child, _)| children[child]).collect();
            self.nodes[at].1.set_children(sorted);
        }
        let union = |part: fn(&Extent) -> Rect| extents.iter().map(part).fold(Rect::NOTHING, Rect::union);
        Extent { whole: union(|it| it.whole), visible: union(|it| it.visible) }
    }
}

impl Extent {
    fn core(&self) -> Rect {
        let rect = if self.visible.is_finite() { self.visible } else { self.whole };
        if rect.is_finite() { rect.shrink2(Vec2::splat(OVERLAP).min(rect.size() / 2.0)) } else { rect }
    }
}

/// Recursive XY-cut: rows from the top, or else columns from the left. What overlaps stays in its first order.
fn xy_cut(items: &mut [(usize, Rect)]) {
    for axis in [1, 0] {
        items.sort_by(|(_, a), (_, b)| a.min[axis].total_cmp(&b.min[axis]));
        let (mut cuts, mut end) = (vec![], f32::NEG_INFINITY);
        for (at, (_, rect)) in items.iter().enumerate() {
            cuts.extend((rect.min[axis] > end).then_some(at));
            end = end.max(rect.max[axis]);
        }
        if cuts.len() > 1 {
            cuts.push(items.len());
            return cuts.windows(2).for_each(|cut| xy_cut(&mut items[cut[0]..cut[1]]));
        }
    }
    items.sort_by_key(|&(first_order, _)| first_order);
}
