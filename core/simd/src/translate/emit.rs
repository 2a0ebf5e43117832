//! Turns the graph into bytecode: finds the live nodes, fuses products with sums, and writes the scalar code.

use super::accumulate::Accumulator;
use super::graph::{Graph, Item, Key, NodeId, ZERO};
use crate::Error;
use crate::code::{
    CONTRACTION_ROWS, CONTRACTION_STEPS, Code, DRIVER_REGISTERS, IOTA, Location, ROWS, Register, STAGING,
    ScalarInstruction, TEMPORARIES,
};
use crate::op::Op;

/// What the code generators know of a node.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// How many live nodes and items take it.
    pub uses: u32,
    /// Whether one of them is in another segment.
    pub escapes: bool,
    /// A scalar's.
    pub register: Register,
}

pub fn emit(mut graph: Graph, mut code: Code, rows: u32) -> Result<Code, Error> {
    let one = graph.constant(1);
    let items = graph.finish();
    let mut usage = count_uses(&mut graph, &items);
    usage[one].uses += 1;
    fuse_products(&mut graph, &mut usage);
    for (id, node) in graph.nodes.iter().enumerate() {
        if node.segment.is_none() && (id < DRIVER_REGISTERS || usage[id].uses > 0 || node.key.op == Op::Atomic) {
            let (register, number) = (code.registers.len() as Register, node.key.pattern.offset as u32);
            usage[id].register = register;
            code.registers.push(if node.key.op == Op::Const { number } else { 0 });
            if node.key.op == Op::Param {
                code.params.push((register, number));
            }
        }
    }

    code.contractions = std::mem::take(&mut graph.contractions);
    for contraction in &mut code.contractions {
        contraction.for_each_register(|node| *node = usage[*node as NodeId].register);
    }
    let packed_bytes = if code.contractions.is_empty() { 0 } else { 4 * CONTRACTION_ROWS as u32 * CONTRACTION_STEPS };

    let mut accumulator = Accumulator::new(&graph, &usage, &code, rows);
    let (mut targets, mut scalar, mut segments) = (vec![0; graph.labels], Vec::new(), Vec::new());
    let register = |id: NodeId| usage[id].register;
    for item in items {
        let (mut instruction, args) = match item {
            Item::Node(id) => {
                let key @ Key { op, combine, args, pattern } = graph[id].key;
                if matches!(op, Op::Const | Op::Param | Op::Variable) || (usage[id].uses == 0 && !key.writes()) {
                    continue;
                }
                let (size, memory, immediate) = (pattern.size, pattern.memory, pattern.offset as u32);
                (ScalarInstruction { op, combine, size, memory, immediate, result: register(id), args: [0; 4] }, args)
            }
            Item::Assign(variable, op, args) => {
                (ScalarInstruction { op, result: register(variable), ..Default::default() }, Key::new(op, &args).args)
            }
            Item::Control(op, args, mut immediate) => {
                if op == Op::Segment {
                    let Some(segment) = accumulator.segment(immediate) else { continue };
                    immediate = segments.len();
                    segments.push(segment);
                }
                (ScalarInstruction { op, immediate: immediate as u32, ..Default::default() }, Key::new(op, &args).args)
            }
            Item::Label(label) => {
                targets[label] = scalar.len() as u32;
                continue;
            }
        };
        let (op, args) = match (instruction.op, args) {
            (Op::Add, [a, b, ..]) => (Op::MulAdd, [a, one, b, ZERO]),
            (Op::Mul, args) => (Op::MulAdd, args),
            other => other,
        };
        (instruction.op, instruction.args) = (op, args.map(register));
        scalar.push(instruction);
    }
    for instruction in &mut scalar {
        if matches!(instruction.op, Op::JumpIf | Op::JumpUnless | Op::JumpUnlessLess | Op::Next) {
            instruction.immediate = targets[instruction.immediate as usize];
        }
    }

    let (block_lanes, pitch) = (u64::from(code.geometry.block_lanes), u64::from(code.geometry.pitch));
    let sizes = [
        (TEMPORARIES, 4 * block_lanes * u64::from(accumulator.most_temporaries)),
        (ROWS, 4 * pitch * u64::from(accumulator.rows)),
        (IOTA, 4 * pitch),
        (STAGING, accumulator.most_staging_bytes.max(packed_bytes).into()),
    ];
    for (memory, bytes) in sizes {
        let bytes = i32::try_from(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
        code.memories[usize::from(memory)] = Location::Scratch(bytes as u32);
    }
    Ok(Code { scalar, segments, ..code })
}

fn count_uses(graph: &mut Graph, items: &[Item]) -> Vec<Usage> {
    let mut usage = vec![Usage::default(); graph.nodes.len()];
    for contraction in &mut graph.contractions {
        contraction.for_each_register(|&mut node| usage[node as NodeId].uses += 1);
    }
    for item in items {
        match *item {
            Item::Assign(variable, _, [a, b]) => [variable, a, b].iter().for_each(|&id| usage[id].uses += 1),
            Item::Control(_, args, _) => args.iter().for_each(|&id| usage[id].uses += 1),
            Item::Node(_) | Item::Label(_) => {}
        }
    }
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        if usage[id].uses > 0 || node.key.writes() {
            for arg in node.key.args {
                usage[arg].uses += 1;
                usage[arg].escapes |= graph.is_vector(arg) && graph[arg].segment != node.segment;
            }
        }
    }
    usage
}

/// A product whose only use is a sum in the same scope becomes part of it. Of two, the later does, which in a long sum
/// leaves the total in the accumulator.
fn fuse_products(graph: &mut Graph, usage: &mut [Usage]) {
    for id in 0..graph.nodes.len() {
        let Key { op, args: [a, b, ..], .. } = graph[id].key;
        let (product, fused) = match op {
            Op::Add => (Op::Mul, Op::MulAdd),
            Op::FAdd => (Op::FMul, Op::FMulAdd),
            _ => continue,
        };
        let fits = |term: NodeId| {
            let (node, sum) = (&graph[term], &graph[id]);
            node.key.op == product && usage[term].uses == 1 && (node.segment, node.depth) == (sum.segment, sum.depth)
        };
        let Some((term, addend)) = [(a.max(b), a.min(b)), (a.min(b), a.max(b))].into_iter().find(|pair| fits(pair.0))
        else {
            continue;
        };
        if usage[id].uses > 0 {
            let [left, right, ..] = graph[term].key.args;
            graph.nodes[id].key = Key::new(fused, &[left, right, addend]);
            usage[term].uses = 0;
        }
    }
}
