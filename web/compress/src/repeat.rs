//! Finds earlier code with the same opcodes, whose bytes predict the next ones even where some operands differ.

const TABLE_BITS: u32 = 18;

pub struct Repeat {
    bytes: Vec<u8>,
    /// Where each instruction starts.
    starts: Vec<u32>,
    /// By a hash of some instructions: the number of the one that last followed them.
    table: Vec<u32>,
    /// The number of the instruction that the current one repeats, or 0.
    source: usize,
    /// The position of the predicted byte.
    at: usize,
    /// How many opcodes have matched.
    length: u32,
    /// A bit for each of the latest bytes, set if it was mispredicted.
    misses: u32,
}

impl Repeat {
    pub fn new() -> Self {
        let table = vec![0; 1 << TABLE_BITS];
        Self { bytes: Vec::new(), starts: vec![0], table, source: 0, at: usize::MAX, length: 0, misses: 0 }
    }

    /// The predicted byte, and how far to trust it.
    pub fn context(&self) -> u32 {
        let Some(&byte) = self.bytes.get(self.at) else { return 0 };
        u32::from(byte) | self.trust() << 8
    }

    /// Below 8, and 0 with no prediction.
    pub fn trust(&self) -> u32 {
        let misses = (self.misses & 0xffff).count_ones();
        if self.source == 0 { 0 } else { 1 + u32::from(self.length > 12) + 2 * misses.div_ceil(2).min(2) }
    }

    #[inline(always)]
    pub fn push(&mut self, byte: u8, is_opcode: bool) {
        let is_miss = self.bytes.get(self.at) != Some(&byte);
        self.misses = self.misses << 1 | u32::from(is_miss);
        if is_opcode && is_miss {
            (self.source, self.at, self.length) = (0, usize::MAX, 0);
        }
        self.at = self.at.saturating_add(1);
        self.bytes.push(byte);
    }

    /// `key` is a hash of the latest instructions.
    #[inline(always)]
    pub fn start_instruction(&mut self, key: u32) {
        let candidate =
            std::mem::replace(&mut self.table[(key >> (32 - TABLE_BITS)) as usize], self.starts.len() as u32);
        self.starts.push(self.bytes.len() as u32);
        (self.source, self.length) =
            if self.source > 0 { (self.source + 1, self.length + 1) } else { (candidate as usize, 0) };
        self.at = if self.source > 0 { self.starts[self.source] as usize } else { usize::MAX };
    }
}
