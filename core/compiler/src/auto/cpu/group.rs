//! A kernel's fusion group: the tiles that one task computes and the buffers that it reads, as functions of its own tile.

use tintype_ir::FuncId;

use super::choices::{Form, Location};
use super::dag::Node;
use super::search::Search;
use super::span::Span;

/// Compile time grows faster than a kernel's gain from more tiles.
const MAX_TILES: usize = 48;

/// The part of a Func that a task needs.
#[derive(Clone)]
pub struct Footprint {
    pub func: FuncId,
    /// By dimension. Their variables are the root's dimensions, and then the `for` names of `host`.
    pub dims: Vec<Span>,
    /// The Func for each of whose steps it is computed.
    pub host: Option<FuncId>,
    pub form: Form,
    /// The position of the last tile that reads it. Those are computed from the end of the list.
    pub last_reader: usize,
}

pub struct Group {
    /// The root's, and then the others, consumers first.
    pub tiles: Vec<Footprint>,
    pub buffers: Vec<Footprint>,
}

impl Footprint {
    /// By dimension, for a task that takes `tile` of the root.
    pub fn extents<'a>(&'a self, node: &'a Node, tile: &'a [i64]) -> impl Iterator<Item = f32> + 'a {
        self.dims.iter().zip(&node.extents).map(|(span, &all)| span.extent(tile).min(all as f32))
    }

    fn moves_with(&self, other: &Self) -> bool {
        self.dims.iter().zip(&other.dims).all(|(own, other)| own.moves_with(other))
    }
}

impl Search<'_> {
    /// `None` if a Func can't be computed where it is located.
    pub fn group(&mut self, root: FuncId) -> Option<Group> {
        let (dag, mut group) = (self.dag, Group { tiles: Vec::new(), buffers: Vec::new() });
        let tile = Vec::from_iter((0..dag.node(root).extents.len()).map(|dimension| Span::variable(dimension, 1)));
        let new = |func, dims, host, last_reader| Footprint { func, dims, host, form: Form::InPlace, last_reader };
        let mut pending = vec![new(root, tile.clone(), None, 0)];
        while let Some(position) = (0..pending.len()).max_by_key(|&it| dag.node(pending[it].func).rank) {
            let mut reader = pending.swap_remove(position);
            let node = dag.node(reader.func);
            for (dimension, span) in reader.dims.iter_mut().enumerate() {
                if !node.is_free(dimension) || (span.is_loose && span.extent(&[]) >= node.extents[dimension] as f32) {
                    *span = Span::constant(node.profile.region[dimension]);
                }
                span.is_loose = false;
            }
            if node.profile.is_pointwise && node.has_updates() {
                reader.form = Form::Registers;
            }
            let unrollings = self.unrollings(reader.func);
            let rolled = unrollings.iter().filter(|unrolling| unrolling.is_rolled());
            for (stage, body) in rolled.flat_map(|it| (it.first_stage..).zip(&it.bodies)) {
                let loops = &node.profile.stages[stage].loops;
                for read in &body.reads {
                    let (location, mut host) = (self.locations[read.func.index()], reader.host);
                    let starts_steps = location == Location::StepTile && host.is_none();
                    if starts_steps {
                        (node.profile.is_pointwise && node.stages.len() == 2 && !loops.is_empty()).then_some(())?;
                        (reader.form, host) = (Form::Stepping, Some(reader.func));
                    }
                    let of_loop = |(each, &range)| match starts_steps {
                        true => Span::variable(tile.len() + each, 1),
                        false => Span::constant(range),
                    };
                    let variables =
                        Vec::from_iter(reader.dims.iter().copied().chain(loops.iter().enumerate().map(of_loop)));
                    let mut dims = Vec::from_iter(read.dims.iter().map(|span| span.substituted(&variables)));
                    if let Some(host) = host.take_if(|_| location != Location::StepTile) {
                        let steps = dag.node(host).profile.stages[1].loops.iter().map(|&range| Span::constant(range));
                        let variables = Vec::from_iter(tile.iter().copied().chain(steps));
                        dims.iter_mut().for_each(|span| *span = span.substituted(&variables));
                    }
                    let (needed, is_tile) = (new(read.func, dims, host, group.tiles.len()), location.is_tile());
                    let list = if is_tile { &mut pending } else { &mut group.buffers };
                    let Some(known) =
                        list.iter_mut().find(|it| it.func == read.func && (is_tile || it.moves_with(&needed)))
                    else {
                        list.push(needed);
                        continue;
                    };
                    (known.host == host).then_some(())?;
                    for ((own, other), &all) in
                        known.dims.iter_mut().zip(&needed.dims).zip(&dag.node(read.func).profile.region)
                    {
                        if own.moves_with(other) { own.include(other) } else { *own = Span::constant(all) }
                    }
                }
            }
            group.tiles.push(reader);
        }
        (group.tiles.len() <= MAX_TILES).then_some(group)
    }
}
