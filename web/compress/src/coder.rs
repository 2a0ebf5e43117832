//! A binary arithmetic coder. A probability is that of `true`, in 65,536ths, and neither 0 nor all of them.

struct Interval {
    low: u32,
    high: u32,
}

impl Interval {
    const ALL: Self = Self { low: 0, high: u32::MAX };

    fn middle(&self, probability: u32) -> u32 {
        self.low + ((u64::from(self.high - self.low) * u64::from(probability)) >> 16) as u32
    }

    fn narrow(&mut self, bit: bool, middle: u32) {
        (self.low, self.high) = if bit { (self.low, middle) } else { (middle + 1, self.high) };
    }

    /// Takes the leading byte, once both ends agree on it.
    fn shift(&mut self) -> Option<u8> {
        let byte = ((self.low ^ self.high) >> 24 == 0).then_some((self.low >> 24) as u8)?;
        (self.low, self.high) = (self.low << 8, self.high << 8 | 0xff);
        Some(byte)
    }
}

pub struct Encoder {
    interval: Interval,
    bytes: Vec<u8>,
}

impl Encoder {
    /// It appends to `bytes`.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { interval: Interval::ALL, bytes }
    }

    pub fn encode(&mut self, bit: bool, probability: u32) -> bool {
        self.interval.narrow(bit, self.interval.middle(probability));
        while let Some(byte) = self.interval.shift() {
            self.bytes.push(byte);
        }
        bit
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.extend(self.interval.low.to_be_bytes());
        self.bytes
    }
}

pub struct Decoder<'a> {
    interval: Interval,
    value: u32,
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut decoder = Self { interval: Interval::ALL, value: 0, bytes, position: 0 };
        (0..4).for_each(|_| decoder.read());
        decoder
    }

    #[inline(always)]
    pub fn decode(&mut self, probability: u32) -> bool {
        let middle = self.interval.middle(probability);
        let bit = self.value <= middle;
        self.interval.narrow(bit, middle);
        while self.interval.shift().is_some() {
            self.read();
        }
        bit
    }

    pub fn is_past_end(&self) -> bool {
        self.position > self.bytes.len()
    }

    fn read(&mut self) {
        self.value = self.value << 8 | u32::from(self.bytes.get(self.position).copied().unwrap_or(0));
        self.position += 1;
    }
}
