//! The Graph tab: the stages, grouped by kernel.

mod layout;
mod scene;

use std::sync::Arc;

use egui::emath::TSTransform;
use egui::epaint::CubicBezierShape;
use egui::scroll_area::{DragScroll, ScrollSource};
use egui::{
    Align2, Color32, CornerRadius, FontId, Painter, Pos2, Role, ScrollArea, Sense, Shape, Stroke, StrokeKind, Ui, Vec2,
    WidgetInfo, pos2, vec2,
};
use tintype_runtime::compiler::explain::Storage;

use super::context::{InspectedRun, TabContext};
use super::memo::Memo;
use super::table::{self, at_right, bar};
use super::{numbers, storage_colour};
use crate::theme::{MARGIN, Palette};
use crate::{widgets, worker};
use scene::{DETAIL_SIZE, Edge, NAME_SIZE, Node, Scene};

/// A graph with more nodes starts without its inlined Funcs.
const MAX_NODES_AT_FIRST: usize = 40;
/// The least zoom that fitting the graph to the pane may choose, so that names stay legible.
const MIN_FIT_ZOOM: f32 = 0.72;
const CORNER: f32 = 8.0;

#[derive(Default)]
pub struct Graph {
    graph: Memo<(u64, Option<bool>), Result<LaidOutGraph, String>>,
    /// `None` until the user chooses.
    shows_inlined: Option<bool>,
    zoom: Option<f32>,
    last: Option<Shown>,
}

/// The graph's size and scroll position in the last frame.
#[derive(Clone, Copy)]
struct Shown {
    size: Vec2,
    pane_width: f32,
    /// The point that was in the middle of the pane, as fractions of the graph's size.
    middle: Vec2,
}

struct LaidOutGraph {
    inspected: Arc<InspectedRun>,
    scene: Scene,
    shows_inlined: bool,
}

impl Graph {
    pub fn suspend(&mut self, is_outdated: bool) {
        self.graph.suspend(is_outdated);
    }

    pub fn show(&mut self, ui: &mut Ui, tab: &mut TabContext) {
        let (inspected, choice) = (tab.inspected.clone(), self.shows_inlined);
        let graph = self.graph.get(ui, tab.cx, (tab.key(), choice), async move |app| {
            let groups = app.ask(worker::Graph(inspected.run.subject())).await.map_err(|error| error.to_string())?;
            let nodes: usize = groups.iter().map(|group| group.members.len()).sum();
            let shows_inlined = choice.unwrap_or(nodes <= MAX_NODES_AT_FIRST);
            Ok(LaidOutGraph { scene: Scene::new(groups, shows_inlined), inspected, shows_inlined })
        });
        let graph = match graph {
            Some(Ok(graph)) => graph,
            Some(Err(reason)) => return widgets::placeholder(ui, reason),
            None => return,
        };
        let padded = graph.scene.size + Vec2::splat(2.0 * f32::from(MARGIN));
        let room = ui.available_size() - vec2(0.0, 40.0);
        let fitting = (room / padded).min_elem().min(1.0);
        let fitting = if fitting >= MIN_FIT_ZOOM { fitting } else { (room.x / padded.x).clamp(MIN_FIT_ZOOM, 1.0) };
        let mut zoom = self.zoom.unwrap_or(fitting);
        let mut factor = if ui.ui_contains_pointer() { ui.input(egui::InputState::zoom_delta) } else { 1.0 };
        bar(ui, |ui| {
            let mut shows_inlined = choice.unwrap_or(graph.shows_inlined);
            if widgets::switch(ui, &mut shows_inlined, "Show inlined Funcs").changed() {
                self.shows_inlined = Some(shows_inlined);
            }
            widgets::note(ui, "Inlined");
            at_right(ui, |ui| {
                for (sign, tooltip, step) in [("+", "Zoom in", 1.25), ("−", "Zoom out", 0.8)] {
                    let button = widgets::quiet_button(None, sign).show(ui).accessible_name(tooltip);
                    if button.on_hover_text(tooltip).clicked() {
                        factor = step;
                    }
                }
                legend(ui, &graph.scene);
            });
        });
        if factor != 1.0 {
            zoom = *self.zoom.insert((zoom * factor).clamp(0.2, 2.0));
        }
        ui.painter().rect_filled(ui.available_rect_before_wrap(), 0, Palette::of(ui).backdrop);
        let source = ScrollSource { drag: DragScroll::Always, ..ScrollSource::default() };
        let mut area = ScrollArea::both().id_salt("graph").scroll_source(source).auto_shrink(false);
        let size = (padded * zoom).max(room - Vec2::splat(1.0));
        match self.last {
            Some(last) if (last.size, last.pane_width) == (size, room.x) => {}
            Some(Shown { middle, .. }) if factor != 1.0 => {
                area = area.scroll_offset((middle * size - room / 2.0).max(Vec2::ZERO))
            }
            // Scroll to the start of the pipeline.
            _ => {
                let top = graph.scene.cards.iter().min_by(|a, b| a.top().total_cmp(&b.top()));
                let across = top.map_or(0.0, |card| card.center().x + f32::from(MARGIN)) * zoom - room.x / 2.0;
                area = area.scroll_offset(vec2(across.min(size.x - room.x).max(0.0), 0.0));
            }
        }
        area.show_viewport(ui, |ui, viewport| {
            let (rect, _) = ui.allocate_exact_size(size, Sense::hover());
            let corner = rect.center() - graph.scene.size * zoom / 2.0;
            draw(ui, tab, graph, TSTransform::new(corner.round().to_vec2(), zoom));
            self.last = Some(Shown { size, pane_width: room.x, middle: viewport.center().to_vec2() / size });
        });
    }
}

/// The kinds of storage in the scene, from right to left, for as long as there is room.
fn legend(ui: &mut Ui, scene: &Scene) {
    let palette = Palette::of(ui);
    let kinds = [
        (Storage::Registers, "registers"),
        (Storage::Workgroup, "workgroup"),
        (Storage::Buffer, "buffer"),
        (Storage::Input, "input"),
    ];
    for (storage, name) in kinds {
        if scene.nodes.iter().any(|node| node.member.storage == storage) && ui.available_width() > 90.0 {
            ui.add_space(10.0);
            ui.label(egui::RichText::new(name).small().weak());
            ui.add_space(2.0);
            widgets::dot(ui, storage_colour(palette, storage));
        }
    }
}

fn draw(
    ui: &mut Ui,
    tab: &mut TabContext,
    LaidOutGraph { inspected, scene, .. }: &LaidOutGraph,
    transform: TSTransform,
) {
    let (palette, painter) = (Palette::of(ui), ui.painter().clone());
    let (cursor, mut pointed) = (tab.cursor_line(inspected), None);
    let mut focused = None;
    for (index, node) in scene.nodes.iter().enumerate() {
        let response = ui.interact(transform * node.rect, ui.scope_id().with(index), Sense::click());
        response.widget_info(|| {
            WidgetInfo::labeled(Role::Button, true, format!("{}, {}", node.member.name, node.member.storage))
        });
        tab.link(&response, inspected, &[node.member.span]);
        if response.clicked() {
            tab.show_func(inspected, node.member.func);
        }
        if response.hovered() || response.has_focus() {
            pointed = Some(index);
        }
        table::explain(&response, || describe(inspected, node) + &producers(scene, node));
        focused = focused.or(response.has_focus().then_some(response));
    }

    for &card in &scene.cards {
        let outline = Stroke::new(1.0, palette.line);
        painter.rect(transform * card, CORNER * transform.scaling, palette.surface, outline, StrokeKind::Inside);
    }
    let is_pointed = |edge: &&Edge| pointed.is_some_and(|node| edge.ends.contains(&node));
    for edge in &scene.edges {
        draw_edge(&painter, edge, transform, Stroke::new(1.0, palette.faint));
    }
    for edge in scene.edges.iter().filter(is_pointed) {
        draw_edge(&painter, edge, transform, Stroke::new(1.6, palette.accent));
    }
    for node in scene.nodes.iter().filter(|node| painter.clip_rect().intersects(transform * node.rect)) {
        let is_same_func = pointed.is_some_and(|pointed| scene.nodes[pointed].member.name == node.member.name);
        let has_cursor = cursor.is_some_and(|line| inspected.lines_of(node.member.span).contains(&line));
        let is_alone = !node.is_footer || scene.cards.contains(&node.rect);
        draw_node(&painter, node, transform, palette, is_same_func || has_cursor, is_alone);
    }
    focused.inspect(|response| widgets::focus_ring(ui, response, response.rect.expand(2.0)));
}

fn draw_edge(painter: &Painter, edge: &Edge, transform: TSTransform, stroke: Stroke) {
    let mut line: Vec<Pos2> = vec![transform * edge.points[0]];
    for [from, to] in edge.points.array_windows().map(|pair| pair.map(|point| transform * point)) {
        let middle = from.y.midpoint(to.y);
        let points = [from, pos2(from.x, middle), pos2(to.x, middle), to];
        let curve = CubicBezierShape::from_points_stroke(points, false, Color32::TRANSPARENT, stroke);
        let steps = if (from.x - to.x).abs() > 0.5 { 16 } else { u8::from(from.distance(to) > 0.5) };
        line.extend((1..=steps).map(|step| curve.sample(f32::from(step) / f32::from(steps))));
    }
    let (tip, size) = (line[line.len() - 1], 4.5 * transform.scaling);
    painter.line(line, stroke);
    let head = vec![tip, tip + vec2(-0.65, -1.0) * size, tip + vec2(0.65, -1.0) * size];
    painter.add(Shape::convex_polygon(head, stroke.color, Stroke::NONE));
}

fn draw_node(painter: &Painter, node: &Node, transform: TSTransform, palette: &Palette, is_lit: bool, is_alone: bool) {
    let (rect, zoom, colour) = (transform * node.rect, transform.scaling, storage_colour(palette, node.member.storage));
    let is_inlined = node.member.storage == Storage::Inline;
    let radius = if node.is_footer { CORNER * zoom } else { rect.height() / 2.0 } as u8;
    let top = if is_alone { radius } else { 0 };
    let corners = CornerRadius { nw: top, ne: top, sw: radius, se: radius };
    let fill = if is_inlined { palette.raised } else { palette.surface.lerp_to_gamma(colour, 0.16) };
    let outline = match is_lit {
        true => Stroke::new(1.6, palette.accent),
        false => {
            Stroke::new(1.0, palette.surface.lerp_to_gamma(colour, if node.member.is_output { 1.0 } else { 0.55 }))
        }
    };
    painter.rect(rect, corners, fill, outline, StrokeKind::Inside);
    // Sizes are quantised to quarter points, so that zooming doesn't fill the font atlas.
    let font = |size: f32| FontId::monospace((size * zoom * 4.0).floor() / 4.0);
    let anchors = match node.is_footer {
        true => [-7.0, 8.5].map(|y| (rect.center() + vec2(0.0, y * zoom), Align2::CENTER_CENTER)),
        false => [
            (rect.left_center() + vec2(11.0 * zoom, 0.0), Align2::LEFT_CENTER),
            (rect.right_center() - vec2(11.0 * zoom, 0.0), Align2::RIGHT_CENTER),
        ],
    };
    painter.text(anchors[0].0, anchors[0].1, &node.name, font(NAME_SIZE), palette.text);
    painter.text(anchors[1].0, anchors[1].1, &node.detail, font(DETAIL_SIZE), palette.muted);
}

/// What the edges show, in words.
fn producers(scene: &Scene, node: &Node) -> String {
    let names: Vec<&str> = node.producers.iter().map(|&from| scene.nodes[from].member.name.as_str()).collect();
    if names.is_empty() { String::new() } else { format!(" It reads `{}`.", names.join("`, `")) }
}

fn describe(inspected: &InspectedRun, node: &Node) -> String {
    let (name, extents) = (&node.member.name, numbers::extents(&node.member.extents));
    let Some(launch) = node.kernel.map(|index| inspected.plan.launches[index]) else {
        return format!("The run reads {extents} of the {} `{name}`.", node.member.storage);
    };
    match node.member.storage {
        Storage::Inline => format!("`{name}` is not stored. Each thread evaluates the points of it that it needs."),
        Storage::Workgroup => format!("Each workgroup computes a {extents} tile of `{name}`, which its threads share."),
        Storage::Registers => format!("Each thread computes a {extents} tile of `{name}` in its registers."),
        _ => {
            let [grid, threads] = launch.map(numbers::shape);
            let destination = if node.member.is_output { "an output" } else { "a buffer" };
            format!("A kernel of {grid} workgroups, each of {threads} threads, computes `{name}` into {destination}.")
        }
    }
}
