//! Joins the plans of the pieces, and the copies between them, into one.

use super::divide::{Division, Store, StoreId, Task, Terms};
use super::work::Work;
use super::{boxes, copy};
use tintype_ir::FuncId;
use tintype_plan::{Block, Buffer, BufferId, Log, Part, Plan, Role, Space, Step, Stmt, Target};

pub struct Linker<'a> {
    work: &'a Work<'a>,
    division: &'a Division,
    plan: Plan,
    /// By store, and then by part.
    buffers: Vec<Vec<BufferId>>,
    /// The buffers that all pieces share: the tables, and the log.
    shared: Vec<BufferId>,
}

impl<'a> Linker<'a> {
    /// `func_names` are those of the plan in one piece.
    pub fn new(work: &'a Work<'a>, division: &'a Division, terms: &Terms, func_names: &[String]) -> Self {
        let inputs = work.pipeline.inputs().count();
        let (mut plan, mut buffers) = (Plan { is_partitioned: true, ..Plan::default() }, Vec::new());
        for store @ Store { func, region, port, .. } in &division.stores {
            let add = |&ty: &_| {
                let layout = boxes::layout(ty, region);
                let bytes = layout.bytes();
                let role = port.map_or(Role::Intermediate, |port| {
                    let part = Part { origin: region.iter().map(|range| range.lo as u64).collect(), layout };
                    let is_streamed = terms.is_streamed && !terms.ports[port].1;
                    match port.checked_sub(inputs) {
                        None => Role::Input { index: port, part, is_streamed },
                        Some(index) => Role::Output { index, part, is_streamed },
                    }
                });
                plan.buffers.push(Buffer { name: name(work, store), bytes, role })
            };
            buffers.push(work.func(*func).types.iter().map(add).collect());
        }

        plan.func_names = func_names.to_vec();

        Self { work, division, plan, buffers, shared: vec![] }
    }

    pub fn add_copy(&mut self, task: &Task, target: &Target) {
        let [from, to] = [task.sources[0], task.target];
        let (source, destination) = (&self.division.stores[from], &self.division.stores[to]);
        let func = self.work.func(destination.func);
        for (part, &ty) in func.types.iter().enumerate() {
            let from = (self.buffers[from.index()][part], &source.region);
            let to = (self.buffers[to.index()][part], &destination.region);
            let kernel = copy::kernel(&mut self.plan, target, format!("{}.copy", func.debug_name()), ty, from, to);
            self.plan.steps.push(Step::Dispatch(self.plan.kernels.len()));
            self.plan.kernels.push(kernel);
        }
    }

    pub fn add_piece(&mut self, task: &Task, inputs: &[Option<(StoreId, usize)>], piece: &Plan) {
        let find = |buffer: &Buffer| match &buffer.role {
            // The written inputs are still declared, though the piece reads only what stands for them.
            Role::Input { index, .. } => inputs[*index].map(|(store, part)| self.buffers[store.index()][part]),
            Role::Output { index, .. } => Some(self.buffers[task.target.index()][*index]),
            Role::Intermediate => Some(self.plan.buffers.push(buffer.clone())),
            role => {
                let same = self.shared.iter().copied().find(|&other| self.plan.buffers[other].role == *role);
                Some(same.unwrap_or_else(|| *self.shared.push_mut(self.plan.buffers.push(buffer.clone()))))
            }
        };
        let buffers: Vec<Option<BufferId>> = piece.buffers.iter().map(find).collect();
        let buffer = |id: BufferId| buffers[id.index()].expect("a piece reads only the stores that it asked for");
        if let Some(log) = &piece.log {
            self.plan.log = Some(Log { buffer: buffer(log.buffer), ..log.clone() });
        }
        let first = self.plan.kernels.len();
        self.plan.steps.extend(piece.steps.iter().map(|&step| match step {
            Step::Dispatch(kernel) => Step::Dispatch(first + kernel),
            Step::Copy { from, to, offset_bytes } => Step::Copy { from: buffer(from), to: buffer(to), offset_bytes },
        }));
        for mut kernel in piece.kernels.iter().cloned() {
            for memory in kernel.memories.indices() {
                if let Space::Global { buffer: id, .. } = &mut kernel.memories[memory].space {
                    *id = buffer(*id);
                }
            }
            self.rename_funcs(&mut kernel.body, piece);
            self.plan.kernels.push(kernel);
        }
    }

    /// Each piece has numbered the Funcs that its schedule made in its own way. Those that only it has go uncounted.
    fn rename_funcs(&self, block: &mut Block, piece: &Plan) {
        block.retain_mut(|stmt| {
            match stmt {
                Stmt::Evaluated { func, .. } => {
                    let (name, names) = (&piece.func_names[func.index()], &self.plan.func_names);
                    let mut places = std::iter::once(func.index()).chain(0..names.len());
                    let Some(place) = places.find(|&place| names.get(place) == Some(name)) else { return false };
                    *func = FuncId::from_index(place);
                }
                Stmt::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|each| self.rename_funcs(each, piece));
                }
                Stmt::For { body, .. } => self.rename_funcs(body, piece),
                _ => {}
            }
            true
        });
    }

    pub fn finish(self) -> Plan {
        self.plan
    }
}

fn name(work: &Work, store: &Store) -> String {
    format!("{}{}", work.func(store.func).debug_name(), boxes::show(&store.region))
}
