//! Works around a bug in NVIDIA's compiler with chains of signed minima or maxima.
//!
//! For Hopper and later, through Vulkan and CUDA alike, it fuses `min(min(-a, b), c)` into one instruction and loses
//! the minus. It gets unsigned numbers right, so such a link compares those, with their top bits flipped to keep the
//! order. A driver unrolls and folds first, so whatever might become a negation or a chain then counts as one. The pass
//! runs for every target, since exported code may end up on any device.

use index_vec::IndexVec;
use tintype_plan::{Binary, Block, Kernel, Op, Stmt, Unary, Value, ValueId, Word};

/// What a value might be once a driver has simplified it, as a set of the bits below.
type Kinds = u8;
const NEGATION: Kinds = 1;
const MINIMUM: Kinds = 2;
const MAXIMUM: Kinds = 4;

const TOP_BIT: u32 = 1 << 31;

pub fn avoid_signed_min_max_chains(kernel: &mut Kernel) {
    if !kernel.values.iter().any(|value| min_max_kind(value).is_some()) {
        return;
    }
    let kinds = kinds(kernel);
    let is_at_risk = |value: &Value| {
        let operands = value.op.operands().fold(0, |all, operand| all | kinds[operand.index()]);
        min_max_kind(value).is_some_and(|own| operands & own != 0 && operands & NEGATION != 0)
    };
    if kernel.values.iter().any(is_at_risk) {
        rewrite(&mut kernel.body, &mut kernel.values, &is_at_risk);
    }
}

fn min_max_kind(value: &Value) -> Option<Kinds> {
    match (value.ty, value.op) {
        (Word::I32, Op::Binary(Binary::Min, ..)) => Some(MINIMUM),
        (Word::I32, Op::Binary(Binary::Max, ..)) => Some(MAXIMUM),
        _ => None,
    }
}

/// By value. A driver keeps memory in registers where it can, so a load may be anything that the kernel stores there.
fn kinds(Kernel { body, values, memories, .. }: &Kernel) -> Vec<Kinds> {
    let (mut stores, mut pending) = (Vec::new(), Vec::from_iter(body));
    while let Some(statement) = pending.pop() {
        pending.extend(statement.inner_blocks().flatten());
        if let Stmt::Store { memory, .. } | Stmt::StoreVector { memory, .. } = *statement {
            stores.extend(statement.reads().skip(1).map(|value| (memory, value)));
        }
    }
    let (mut kinds, mut stored) = (vec![0; values.len()], vec![0; memories.len()]);
    loop {
        for (id, value) in values.iter_enumerated().filter(|(_, value)| value.ty != Word::Bool) {
            let of = |operand: ValueId| kinds[operand.index()];
            let is_constant = |operand: ValueId| matches!(values[operand].op, Op::Const(_));
            kinds[id.index()] = match value.op {
                Op::Load { memory, .. } | Op::LoadVector { memory, .. } => stored[memory.index()],
                _ if value.ty == Word::F32 => 0,
                Op::Unary(Unary::Neg | Unary::Not, a) => NEGATION | of(a),
                Op::Unary(Unary::Bitcast, a) | Op::Lane { vector: a, .. } | Op::Shuffle { value: a, .. } => of(a),
                Op::Binary(Binary::Sub, a, b) if !is_constant(b) => NEGATION | of(a),
                Op::Binary(Binary::Mul, a, b) if !is_constant(b) || values[b].op == Op::Const(u32::MAX) => {
                    NEGATION | of(a) | of(b)
                }
                Op::Binary(Binary::Add | Binary::Sub, a, b) | Op::Select { then: a, otherwise: b, .. } => of(a) | of(b),
                Op::Binary(Binary::Min | Binary::Max, a, b) => {
                    min_max_kind(value).unwrap_or(0) | NEGATION & (of(a) | of(b))
                }
                _ => 0,
            };
        }
        let before = stored.clone();
        stores.iter().for_each(|(memory, value)| stored[memory.index()] |= kinds[value.index()]);
        if stored == before {
            return kinds;
        }
    }
}

fn rewrite(block: &mut Block, values: &mut IndexVec<ValueId, Value>, is_at_risk: &impl Fn(&Value) -> bool) {
    for mut statement in std::mem::take(block) {
        match &mut statement {
            Stmt::If { then, otherwise, .. } => {
                [then, otherwise].into_iter().for_each(|arm| rewrite(arm, values, is_at_risk))
            }
            Stmt::For { body, .. } | Stmt::AtomicUpdate { body, .. } => rewrite(body, values, is_at_risk),
            &mut Stmt::Let(id) if is_at_risk(&values[id]) => compare_as_unsigned(id, block, values),
            _ => {}
        }
        block.push(statement);
    }
}

/// Redefines `id`, and appends the values that it then needs to `block`.
fn compare_as_unsigned(id: ValueId, block: &mut Block, values: &mut IndexVec<ValueId, Value>) {
    let Value { op: Op::Binary(op, a, b), span, .. } = values[id] else { unreachable!("it is a minimum or a maximum") };
    let operands = [a, b].map(|operand| (operand, values[operand].op));
    let mut define = |op: Op| {
        let value = values.push(Value { op, ty: Word::U32, name: None, span });
        block.extend((!matches!(op, Op::Const(_))).then_some(Stmt::Let(value)));
        value
    };
    let top_bit = define(Op::Const(TOP_BIT));
    let [a, b] = operands.map(|operand| match operand {
        (_, Op::Const(bits)) => define(Op::Const(bits ^ TOP_BIT)),
        (signed, _) => {
            let bits = define(Op::Unary(Unary::Bitcast, signed));
            define(Op::Binary(Binary::Xor, bits, top_bit))
        }
    });
    let chosen = define(Op::Binary(op, a, b));
    let bits = define(Op::Binary(Binary::Xor, chosen, top_bit));
    values[id].op = Op::Unary(Unary::Bitcast, bits);
}
