//! SPIR-V as assembly text. It knows the operands of the instructions that kernels use, and no others.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::Listing;

const HEADER_WORDS: usize = 5;

/// `words` must give each statement's offset in the source as its column.
pub fn listing(words: &[u32]) -> Listing {
    let mut rest = &words[HEADER_WORDS..];
    let instructions = std::iter::from_fn(|| rest.split_off(..(rest.first()? >> 16) as usize));
    let instructions: Vec<(Op, &[u32])> =
        instructions.filter_map(|words| Some((Op::from_u32(words[0] & 0xffff)?, &words[1..]))).collect();
    let mut names = Names::default();
    instructions.iter().for_each(|&(op, operands)| names.learn(op, operands));

    let (mut listing, mut origin) = (Listing::default(), None);
    listing.push(&format!("; SPIR-V {}.{}", words[1] >> 16, words[1] >> 8 & 0xff), None);
    for (op, operands) in instructions {
        match op {
            Op::Line => origin = Some(operands[2] - 1).filter(|&offset| offset > 0),
            // These only serve the map.
            Op::String | Op::Source | Op::SourceContinued => {}
            Op::Function | Op::FunctionEnd => {
                origin = None;
                if op == Op::Function {
                    listing.push("", None);
                }
                listing.push(&names.instruction(op, operands), None);
            }
            _ => listing.push(&names.instruction(op, operands), origin),
        }
    }
    listing
}

/// A letter for each operand; the last stands for any further ones.
///
/// `r` is the result, `i` another id, `n` a number, `s` a string, `k` a constant's bits, and a capital an enumerant.
fn operand_kinds(op: Op, operands: &[u32]) -> &'static str {
    let is_built_in = operands.get(1) == Some(&(spirv::Decoration::BuiltIn as u32));
    match op {
        Op::Capability => "C",
        Op::Extension => "s",
        Op::ExtInstImport => "rs",
        Op::MemoryModel => "AM",
        Op::EntryPoint => "Eisi",
        Op::ExecutionMode => "iXn",
        Op::Name => "is",
        Op::MemberName => "ins",
        Op::Decorate if is_built_in => "iDB",
        Op::Decorate => "iDn",
        Op::MemberDecorate => "inDn",
        Op::TypeInt | Op::TypeFloat => "rn",
        Op::TypeVector => "rin",
        Op::TypePointer => "rSi",
        Op::Label => "r",
        _ if op.is_type() => "ri",
        Op::Constant => "irk",
        Op::Variable => "irSi",
        Op::Function => "irni",
        Op::ExtInst => "iriGi",
        Op::CompositeExtract => "irin",
        Op::SelectionMerge => "in",
        Op::LoopMerge => "iin",
        Op::Store | Op::AtomicStore | Op::ControlBarrier | Op::MemoryBarrier => "i",
        Op::Branch | Op::BranchConditional | Op::ReturnValue => "i",
        _ if (Op::GroupNonUniformIAdd as u32..=Op::GroupNonUniformLogicalXor as u32).contains(&(op as u32)) => "iriOi",
        _ => "iri",
    }
}

fn enumerant(kind: char, word: u32) -> Option<String> {
    fn named(value: Option<impl std::fmt::Debug>) -> Option<String> {
        value.map(|value| format!("{value:?}"))
    }
    match kind {
        'A' => named(spirv::AddressingModel::from_u32(word)),
        'B' => named(spirv::BuiltIn::from_u32(word)),
        'C' => named(spirv::Capability::from_u32(word)),
        'D' => named(spirv::Decoration::from_u32(word)),
        'E' => named(spirv::ExecutionModel::from_u32(word)),
        'G' => named(spirv::GlslStd450Op::from_u32(word)),
        'M' => named(spirv::MemoryModel::from_u32(word)),
        'O' => named(spirv::GroupOperation::from_u32(word)),
        'S' => named(spirv::StorageClass::from_u32(word)),
        'X' => named(spirv::ExecutionMode::from_u32(word)),
        _ => None,
    }
}

/// Splits a string off the front of `words`.
fn take_string(words: &mut &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    *words = &words[bytes.len() / 4 + 1..];
    String::from_utf8_lossy(&bytes).into_owned()
}

/// What ids are called: by their debug names, or by the types and constants that they are.
#[derive(Default)]
struct Names {
    by_id: FxHashMap<u32, String>,
    taken: FxHashSet<String>,
}

impl Names {
    fn learn(&mut self, op: Op, operands: &[u32]) {
        let (id, name) = match (op, operands) {
            (Op::Name, &[id, ref name @ ..]) => (id, take_string(&mut &name[..])),
            (Op::TypeVoid, &[id]) => (id, "void".into()),
            (Op::TypeBool, &[id]) => (id, "bool".into()),
            (Op::TypeFloat, &[id, ..]) => (id, "float".into()),
            (Op::TypeInt, &[id, _, signed]) => (id, if signed == 1 { "int" } else { "uint" }.into()),
            (Op::TypeVector, &[id, of, count]) => (id, format!("v{count}{}", self.of(of))),
            (Op::TypePointer, &[id, class, to]) => {
                (id, format!("ptr_{}_{}", enumerant('S', class).unwrap_or_default(), self.of(to)))
            }
            (Op::Constant, &[ty, id, bits]) => {
                (id, format!("{}_{}", self.of(ty), self.constant(ty, bits).replace('-', "n").replace('.', "_")))
            }
            _ => return,
        };
        let unique = if self.taken.insert(name.clone()) { name } else { format!("{name}__{id}") };
        self.by_id.entry(id).or_insert(unique);
    }

    fn of(&self, id: u32) -> String {
        self.by_id.get(&id).cloned().unwrap_or_else(|| id.to_string())
    }

    fn constant(&self, ty: u32, bits: u32) -> String {
        match self.of(ty).split('_').next() {
            Some("float") => format!("{:?}", f32::from_bits(bits)),
            Some("int") => (bits as i32).to_string(),
            _ => bits.to_string(),
        }
    }

    fn instruction(&self, op: Op, operands: &[u32]) -> String {
        let (kinds, mut rest) = (operand_kinds(op, operands), operands);
        let (mut result, mut line) = (String::new(), format!("Op{op:?}"));
        for kind in kinds.chars().chain(kinds.chars().next_back().into_iter().cycle()) {
            let Some(&word) = rest.first() else { break };
            if kind == 's' {
                line += &format!(" {:?}", take_string(&mut rest));
                continue;
            }
            rest = &rest[1..];
            match kind {
                'r' => result = format!("%{} =", self.of(word)),
                'i' => line += &format!(" %{}", self.of(word)),
                'k' => line += &format!(" {}", self.constant(operands[0], word)),
                _ => line += &format!(" {}", enumerant(kind, word).unwrap_or_else(|| word.to_string())),
            }
        }
        format!("{result:>16} {line}")
    }
}
