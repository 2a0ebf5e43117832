//! The graph's geometry. A kernel is a card: its inputs enter at the top, flow through the Funcs that are fused into
//! it, and end in the footer, which is the Func that it stores.

use egui::{Pos2, Rect, Vec2, vec2};
use tintype_runtime::compiler::explain::{Group, Member, Read, Storage};

use super::layout::LayeredLayout;
use crate::inspector::numbers;
use crate::widgets;

pub const NAME_SIZE: f32 = 12.0;
pub const DETAIL_SIZE: f32 = 10.5;
/// The width of a character of the monospace font, as a fraction of its size.
const CHAR_WIDTH: f32 = 0.6;
const MAX_NAME_CHARACTERS: usize = 32;
const PILL_HEIGHT: f32 = 22.0;
const FOOTER_HEIGHT: f32 = 40.0;
const CARD_PADDING: f32 = 12.0;
const INNER_GAP: Vec2 = vec2(14.0, 16.0);
const OUTER_GAP: Vec2 = vec2(28.0, 34.0);

#[derive(Default)]
pub struct Scene {
    pub cards: Vec<Rect>,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub size: Vec2,
}

pub struct Node {
    pub member: Member,
    pub name: String,
    pub detail: String,
    pub kernel: Option<usize>,
    pub is_footer: bool,
    /// The nodes that it reads.
    pub producers: Vec<usize>,
    pub rect: Rect,
}

pub struct Edge {
    /// Indices of nodes.
    pub ends: [usize; 2],
    pub points: Vec<Pos2>,
}

/// The inside of one card.
struct Card {
    /// The groups that it reads, from left to right. They are the first nodes of `layers`; its members follow.
    ports: Vec<usize>,
    layers: LayeredLayout,
    size: Vec2,
}

impl Scene {
    pub fn new(mut groups: Vec<Group>, shows_inlined: bool) -> Self {
        if !shows_inlined {
            groups.iter_mut().for_each(drop_inlined);
        }
        let mut cards: Vec<Card> = groups.iter().map(|group| Card::new(group, sources(group))).collect();
        // Two passes: the first shows from which side each producer's edge arrives, which orders the ports.
        let first = arrange(&cards);
        for (to, card) in cards.iter_mut().enumerate() {
            let arrives = |&from: &usize| first.route(from, to, |x| x).pop().map_or(0.0, |point| point.x);
            card.ports.sort_by(|a, b| arrives(a).total_cmp(&arrives(b)));
            *card = Card::new(&groups[to], std::mem::take(&mut card.ports));
        }
        let outer = arrange(&cards);
        let (mut scene, mut footers) = (Self { size: outer.size, ..Self::default() }, Vec::new());
        for (index, (group, card)) in groups.into_iter().zip(&cards).enumerate() {
            scene.add(index, group, card, &outer, &footers);
            footers.push(scene.nodes.len() - 1);
        }
        scene
    }

    fn add(&mut self, index: usize, group: Group, card: &Card, outer: &LayeredLayout, footers: &[usize]) {
        let (frame, first_node, last) = (outer.rect(index), self.nodes.len(), group.members.len() - 1);
        let shift = frame.center_top().to_vec2() - vec2(card.layers.size.x / 2.0, 0.0) + vec2(0.0, card.inset());
        self.cards.push(frame);
        for (rank, member) in group.members.into_iter().enumerate() {
            let (to, is_footer) = (card.ports.len() + rank, rank == last);
            let rect = if is_footer {
                frame.with_min_y(frame.bottom() - FOOTER_HEIGHT)
            } else {
                card.layers.rect(to).translate(shift)
            };
            // An edge drops straight onto a node that is wide enough.
            let onto = |x: f32| rect.x_range().shrink(11.0).clamp(x);
            let inside = |from: usize| {
                let points = card.layers.route(from, to, |x| onto(x + shift.x) - shift.x);
                points.into_iter().map(|point| point + shift).collect::<Vec<_>>()
            };
            let mut producers = Vec::new();
            for &read in &member.reads {
                let (from, points) = match read {
                    Read::Member(from) => (first_node + from, inside(card.node(read))),
                    Read::Group(from) if last == 0 => (footers[from], outer.route(from, index, onto)),
                    Read::Group(from) => {
                        let inside = inside(card.node(read));
                        (footers[from], [outer.route(from, index, |_| inside[0].x), inside].concat())
                    }
                };
                producers.push(from);
                self.edges.push(Edge { ends: [from, first_node + rank], points });
            }
            let (name, detail) = labels(&member, is_footer);
            self.nodes.push(Node { member, name, detail, kernel: group.kernel, is_footer, producers, rect });
        }
    }
}

impl Card {
    fn new(group: &Group, ports: Vec<usize>) -> Self {
        let last = group.members.len() - 1;
        let members = group.members.iter().enumerate();
        let own_sizes = members.clone().map(|(rank, member)| size(member, rank == last));
        let sizes: Vec<Vec2> = ports.iter().map(|_| Vec2::ZERO).chain(own_sizes).collect();
        let reads = members.flat_map(|(rank, member)| member.reads.iter().map(move |&read| (read, rank)));
        let edges: Vec<_> = reads.map(|(read, rank)| (node(&ports, read), ports.len() + rank)).collect();
        let layers = LayeredLayout::new(&sizes, &edges, ports.len(), INNER_GAP);
        let mut card = Self { size: sizes[sizes.len() - 1], ports, layers };
        if last > 0 {
            card.size = card.layers.size + vec2(2.0 * CARD_PADDING, card.inset());
        }
        card
    }

    fn node(&self, read: Read) -> usize {
        node(&self.ports, read)
    }

    /// The space above its top layer. Ports lie on the card's edge.
    fn inset(&self) -> f32 {
        if self.ports.is_empty() { CARD_PADDING } else { 0.0 }
    }
}

fn node(ports: &[usize], read: Read) -> usize {
    match read {
        Read::Member(member) => ports.len() + member,
        Read::Group(group) => ports.iter().position(|&port| port == group).expect("each source has a port"),
    }
}

fn arrange(cards: &[Card]) -> LayeredLayout {
    let sizes: Vec<Vec2> = cards.iter().map(|card| card.size).collect();
    let edges = cards.iter().enumerate().flat_map(|(to, card)| card.ports.iter().map(move |&from| (from, to)));
    LayeredLayout::new(&sizes, &edges.collect::<Vec<_>>(), 0, OUTER_GAP)
}

fn sources(group: &Group) -> Vec<usize> {
    let reads = group.members.iter().flat_map(|member| &member.reads);
    let mut sources: Vec<usize> =
        reads.filter_map(|read| if let Read::Group(from) = *read { Some(from) } else { None }).collect();
    sources.sort_unstable();
    sources.dedup();
    sources
}

/// Removes the inlined Funcs, and connects their consumers to their producers.
fn drop_inlined(group: &mut Group) {
    let mut replacements: Vec<Vec<Read>> = Vec::new();
    for mut member in std::mem::take(&mut group.members) {
        let resolve = |read: Read| if let Read::Member(from) = read { replacements[from].clone() } else { vec![read] };
        member.reads = member.reads.into_iter().flat_map(resolve).collect();
        member.reads.sort_unstable();
        member.reads.dedup();
        if member.storage == Storage::Inline {
            replacements.push(member.reads);
        } else {
            replacements.push(vec![Read::Member(group.members.len())]);
            group.members.push(member);
        }
    }
}

fn labels(member: &Member, is_footer: bool) -> (String, String) {
    let name = widgets::shortened(&member.name, MAX_NAME_CHARACTERS);
    let types: Vec<String> = member.types.iter().map(ToString::to_string).collect();
    let detail = match (is_footer, member.storage) {
        (true, _) => format!("{} {}", types.join(","), numbers::extents(&member.extents)),
        (false, Storage::Inline) => String::new(),
        (false, _) => numbers::extents(&member.extents),
    };
    (name, detail)
}

fn size(member: &Member, is_footer: bool) -> Vec2 {
    let (name, detail) = labels(member, is_footer);
    let [name, detail] =
        [(name, NAME_SIZE), (detail, DETAIL_SIZE)].map(|(text, size)| text.chars().count() as f32 * size * CHAR_WIDTH);
    match is_footer {
        true => vec2(name.max(detail) + 28.0, FOOTER_HEIGHT),
        false => vec2(name + if detail > 0.0 { detail + 6.0 } else { 0.0 } + 22.0, PILL_HEIGHT),
    }
}
