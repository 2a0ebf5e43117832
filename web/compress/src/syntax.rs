//! Follows instructions well enough to tell what kind of byte comes next, and what it may depend on.

use crate::repeat::Repeat;

pub const CONTEXTS: usize = 4;
/// An opcode, by the one before it; an operand's byte, by its role and its position; or data.
pub const KINDS: usize = 256 + ROLES * POSITIONS;
pub const ROLES: usize = Role::Data as usize + 1;
const POSITIONS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Opcode,
    Label,
    Function,
    Get,
    Set,
    Alignment,
    Offset,
    Constant,
    Other,
    Data,
}

pub struct Syntax {
    code_left: usize,
    role: Role,
    /// Within an operand.
    position: usize,
    /// The latest is in the lowest byte, here and below.
    opcodes: u64,
    locals: u32,
    /// A hash of the instruction so far.
    current: u32,
    /// Those of the instructions before it, the latest first.
    earlier: [u32; 2],
    /// The low bytes of the latest offsets and constants.
    numbers: u32,
    pub repeat: Repeat,
}

pub fn hash(a: u32, b: u32) -> u32 {
    (a.rotate_left(15) ^ b).wrapping_add(1).wrapping_mul(0x9e37_79b1)
}

/// A hash of the lowest bytes.
fn last(bytes: u64, count: u32) -> u32 {
    let kept = bytes << (64 - 8 * count);
    hash((kept >> 32) as u32, kept as u32)
}

impl Syntax {
    pub fn new(code_left: usize) -> Self {
        let role = if code_left == 0 { Role::Data } else { Role::Opcode };
        Self {
            code_left,
            role,
            position: 0,
            opcodes: 0,
            locals: 0,
            current: 0,
            earlier: [0; 2],
            numbers: 0,
            repeat: Repeat::new(),
        }
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn kind(&self) -> usize {
        match self.role {
            Role::Opcode => self.opcodes as u8 as usize,
            role => 256 + role as usize * POSITIONS + self.position.min(POSITIONS - 1),
        }
    }

    /// Hashes, from the least specific to the most.
    #[inline(always)]
    pub fn contexts(&self) -> [u32; CONTEXTS] {
        let ([first, second], opcodes) = (self.earlier, self.opcodes);
        let [a, b, c] = match self.role {
            Role::Data => [1, 2, 4].map(|count| last(opcodes, count)),
            Role::Opcode => [last(opcodes, 3), hash(first, second), last(opcodes, 6)],
            Role::Get | Role::Set => [self.locals & 0xff, self.locals & 0xff_ffff, hash(first, second)],
            Role::Offset | Role::Constant => [first, self.numbers & 0xffff, last(opcodes, 5)],
            _ => [last(opcodes, 3), first, hash(first, second)],
        };
        [self.repeat.context(), a, b, c].map(|context| hash(context, self.current))
    }

    #[inline(always)]
    pub fn advance(&mut self, byte: u8) {
        self.current = hash(self.current, byte.into());
        self.repeat.push(byte, matches!(self.role, Role::Opcode | Role::Data));
        if self.position == 0 {
            match self.role {
                Role::Get | Role::Set => self.locals = self.locals << 8 | u32::from(byte),
                Role::Offset | Role::Constant => self.numbers = self.numbers << 8 | u32::from(byte),
                _ => {}
            }
        }
        (self.role, self.position) = match self.role {
            Role::Data => {
                (self.opcodes, self.current) = (self.opcodes << 8 | u64::from(byte), 0);
                return self.repeat.start_instruction(last(self.opcodes, 6));
            }
            Role::Opcode => {
                self.opcodes = self.opcodes << 8 | u64::from(byte);
                (first_operand(byte), 0)
            }
            // LEB128.
            role if byte >= 0x80 => (role, self.position + 1),
            Role::Alignment => (Role::Offset, 0),
            _ => (Role::Opcode, 0),
        };
        if self.role == Role::Opcode {
            (self.earlier, self.current) = ([self.current, self.earlier[0]], 0);
            self.repeat.start_instruction(last(self.opcodes, 8));
        }
        self.code_left -= 1;
        if self.code_left == 0 {
            (self.role, self.position) = (Role::Data, 0);
        }
    }
}

fn first_operand(opcode: u8) -> Role {
    match opcode {
        0x0c | 0x0d => Role::Label,
        0x10 => Role::Function,
        0x20 => Role::Get,
        0x21 | 0x22 => Role::Set,
        0x28..=0x3e => Role::Alignment,
        0x41 | 0x42 => Role::Constant,
        // Blocks, globals and the prefixes of longer opcodes.
        0x02..=0x04 | 0x23 | 0x24 | 0xfc | 0xfd => Role::Other,
        _ => Role::Opcode,
    }
}
