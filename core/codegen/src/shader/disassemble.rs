//! SPIR-V as assembly text. It knows the operands of the instructions that kernels use, and no others.
//!
//! `rspirv` would add 39 KB to the gzipped site, and shows types, constants and variables only by number.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;
use tintype_plan::Listing;

use super::print::split_instructions;

/// `words` must give each statement's offset in the source as its column.
pub fn listing(words: &[u32]) -> Listing {
    let (header, instructions) = split_instructions(words);
    let instructions: Vec<(Op, &[u32])> =
        instructions.into_iter().filter_map(|words| Some((Op::from_u32(words[0] & 0xffff)?, &words[1..]))).collect();
    let mut names = IdNames::default();
    instructions.iter().for_each(|&(op, operands)| names.learn(op, operands));

    let (mut listing, mut origin) = (Listing::default(), None);
    listing.push(&format!("; SPIR-V {}.{}", header[1] >> 16, header[1] >> 8 & 0xff), None);
    for (op, operands) in instructions {
        match op {
            Op::Line => origin = Some(operands[2] - 1).filter(|&offset| offset > 0),
            // These only serve the source map.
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

#[derive(Clone, Copy)]
enum Operand {
    Result,
    Id,
    Number,
    Text,
    /// The bits of a constant, whose type is the first operand.
    Literal,
    Enumerant(fn(u32) -> Option<String>),
}

/// An operand of one of `spirv`'s enumerations.
macro_rules! enumerant {
    ($enumeration:ident) => {
        Operand::Enumerant(|word| spirv::$enumeration::from_u32(word).map(|value| format!("{value:?}")))
    };
}

/// The last kind stands for any further operands too.
fn operand_kinds(op: Op, operands: &[u32]) -> &'static [Operand] {
    use Operand::{Id, Literal, Number, Result, Text};
    let is_built_in = operands.get(1) == Some(&(spirv::Decoration::BuiltIn as u32));
    let is_subgroup_reduction = (Op::GroupNonUniformIAdd..=Op::GroupNonUniformLogicalXor).contains(&op);
    match op {
        Op::Capability => &[enumerant!(Capability)],
        Op::Extension => &[Text],
        Op::ExtInstImport => &[Result, Text],
        Op::MemoryModel => &[enumerant!(AddressingModel), enumerant!(MemoryModel)],
        Op::EntryPoint => &[enumerant!(ExecutionModel), Id, Text, Id],
        Op::ExecutionMode => &[Id, enumerant!(ExecutionMode), Number],
        Op::Name => &[Id, Text],
        Op::MemberName => &[Id, Number, Text],
        Op::Decorate if is_built_in => &[Id, enumerant!(Decoration), enumerant!(BuiltIn)],
        Op::Decorate => &[Id, enumerant!(Decoration), Number],
        Op::MemberDecorate => &[Id, Number, enumerant!(Decoration), Number],
        Op::TypeInt | Op::TypeFloat => &[Result, Number],
        Op::TypeVector => &[Result, Id, Number],
        Op::TypePointer => &[Result, enumerant!(StorageClass), Id],
        Op::Label => &[Result],
        _ if op.is_type() => &[Result, Id],
        Op::Constant => &[Id, Result, Literal],
        Op::Variable => &[Id, Result, enumerant!(StorageClass), Id],
        Op::Function => &[Id, Result, Number, Id],
        Op::ExtInst => &[Id, Result, Id, enumerant!(GlslStd450Op), Id],
        Op::CompositeExtract => &[Id, Result, Id, Number],
        Op::SelectionMerge => &[Id, Number],
        Op::LoopMerge => &[Id, Id, Number],
        Op::Store | Op::AtomicStore | Op::ControlBarrier | Op::MemoryBarrier => &[Id],
        Op::Branch | Op::BranchConditional | Op::ReturnValue => &[Id],
        _ if is_subgroup_reduction => &[Id, Result, Id, enumerant!(GroupOperation), Id],
        _ => &[Id, Result, Id],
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
struct IdNames {
    by_id: FxHashMap<u32, String>,
    taken: FxHashSet<String>,
}

impl IdNames {
    fn learn(&mut self, op: Op, operands: &[u32]) {
        let (id, name) = match (op, operands) {
            (Op::Name, &[id, ref name @ ..]) => (id, take_string(&mut &name[..])),
            (Op::TypeVoid, &[id]) => (id, "void".into()),
            (Op::TypeBool, &[id]) => (id, "bool".into()),
            (Op::TypeFloat, &[id, ..]) => (id, "float".into()),
            (Op::TypeInt, &[id, _, signed]) => (id, if signed == 1 { "int" } else { "uint" }.into()),
            (Op::TypeVector, &[id, of, count]) => (id, format!("v{count}{}", self.of(of))),
            (Op::TypePointer, &[id, class, to]) => {
                let Some(class) = spirv::StorageClass::from_u32(class) else { return };
                (id, format!("ptr_{class:?}_{}", self.of(to)))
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
        for kind in kinds.iter().chain(kinds.last().into_iter().cycle()) {
            let Some(&word) = rest.first() else { break };
            if !matches!(kind, Operand::Text) {
                rest = &rest[1..];
            }
            match kind {
                Operand::Result => result = format!("%{} =", self.of(word)),
                Operand::Id => line += &format!(" %{}", self.of(word)),
                Operand::Number => line += &format!(" {word}"),
                Operand::Text => line += &format!(" {:?}", take_string(&mut rest)),
                Operand::Literal => line += &format!(" {}", self.constant(operands[0], word)),
                Operand::Enumerant(name) => line += &format!(" {}", name(word).unwrap_or_else(|| word.to_string())),
            }
        }
        format!("{result:>16} {line}")
    }
}
