//! The points of a Func that a sample thread needs, as a box, and what follows from that for its producers.

use smallvec::SmallVec;

use super::access::{Access, Index, Mask};
use tintype_ir::interval::Interval;

const WARP: f32 = 32.0;
/// The alignment of a constant.
const ALIGNED: u32 = 16;

/// Both ends of a range of coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ends(pub i64, pub i64);

impl Ends {
    pub fn extent(self) -> i64 {
        self.1 - self.0 + 1
    }

    pub fn union(self, other: Ends) -> Ends {
        Ends(self.0.min(other.0), self.1.max(other.1))
    }

    fn plus(self, other: Ends, factor: i64) -> Ends {
        let (a, b) = (other.0.saturating_mul(factor), other.1.saturating_mul(factor));
        let tame = |end: i64| end.clamp(i32::MIN.into(), i32::MAX.into());
        Ends(tame(self.0.saturating_add(a.min(b))), tame(self.1.saturating_add(a.max(b))))
    }

    fn divided(self, divisor: i64) -> Ends {
        if divisor == 1 { self } else { Ends(self.0.div_euclid(divisor), self.1.div_euclid(divisor)) }
    }
}

impl From<Interval> for Ends {
    fn from(range: Interval) -> Self {
        Ends(range.lo, range.hi)
    }
}

/// A piece along one dimension.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    /// For the thread, for its workgroup in one round of the loop that it is in, and for its workgroup in all.
    pub own: Ends,
    pub round: Ends,
    pub whole: Ends,
    /// Stand for the unknown part of each of those. Ranges with one symbol can be compared, and 0 is a constant's.
    pub symbols: [u32; 3],
    /// The thread's unknown part is a multiple of 2 to this power.
    pub alignment: u32,
    /// How many values that part takes in a warp, and how far apart they are.
    pub lanes: f32,
    pub pitch: f32,
    pub is_scattered: bool,
}

impl Span {
    pub fn constant(range: Ends) -> Self {
        Self { own: range, round: range, whole: range, alignment: ALIGNED, lanes: 1.0, ..Self::default() }
    }

    /// A part of this span's workgroup range for each of `lanes` threads of a warp. `symbol` is theirs alone.
    pub fn shared_out(self, size: i64, lanes: i64, symbol: u32) -> Self {
        let own = Ends(self.round.0, self.round.0 + size.min(self.round.extent()) - 1);
        if size >= self.round.extent() && self.symbols[1] == 0 {
            return Self { whole: self.whole, symbols: [0, 0, self.symbols[2]], ..Self::constant(own) };
        }
        let alignment =
            if size >= self.round.extent() { self.alignment } else { self.alignment.min(size.trailing_zeros()) };
        let symbols = [symbol, self.symbols[1], self.symbols[2]];
        Self { own, symbols, alignment, lanes: lanes as f32, pitch: size as f32, is_scattered: false, ..self }
    }

    pub fn extent(&self) -> f32 {
        self.own.extent() as f32
    }
}

pub type Spans = SmallVec<[Span; 4]>;

#[derive(Clone, Debug)]
pub struct Piece {
    /// The stretch of straight code that needs it.
    pub group: usize,
    pub spans: Spans,
    /// How many points of the box are needed.
    pub count: f32,
    /// How many such boxes are needed, in places that have nothing to do with each other.
    pub copies: f32,
    /// How often its points are read.
    pub uses: f32,
    /// How deep in inlined expressions it is.
    pub depth: u32,
}

fn mix(symbol: u32, other: u32) -> u32 {
    (symbol.rotate_left(5) ^ other).wrapping_mul(0x9e37_79b9) | 1
}

pub fn volume(spans: &[Span]) -> f32 {
    spans.iter().map(Span::extent).product()
}

impl Piece {
    pub fn dense(group: usize, spans: Spans) -> Self {
        Self { group, count: volume(&spans), spans, copies: 1.0, uses: 0.0, depth: 0 }
    }

    pub fn points(&self) -> f32 {
        self.count * self.copies
    }

    pub fn is_constant(&self) -> bool {
        self.spans.iter().all(|span| span.symbols[0] == 0)
    }

    /// How many different values of the variables in `mask` its points have.
    pub fn distinct(&self, mask: Mask) -> f32 {
        let used = self.spans.iter().enumerate().filter(|(place, _)| mask >> place.min(&31) & 1 == 1);
        used.map(|(_, span)| span.extent()).product::<f32>().min(self.count)
    }

    /// Takes `other` in, if lowering will see where the two overlap.
    pub fn absorb(&mut self, other: &Piece) -> bool {
        let mut pairs = self.spans.iter().zip(&other.spans);
        if self.group != other.group || !pairs.all(|(own, other)| own.symbols == other.symbols) {
            return false;
        }
        for (own, other) in self.spans.iter_mut().zip(&other.spans) {
            (own.own, own.round, own.whole) =
                (own.own.union(other.own), own.round.union(other.round), own.whole.union(other.whole));
        }
        (self.count, self.uses) = ((self.count + other.count).min(volume(&self.spans)), self.uses + other.uses);
        (self.copies, self.depth) = (self.copies.max(other.copies), self.depth.max(other.depth));
        true
    }

    /// What `access` needs, where this piece's spans are those of the stage's variables.
    pub fn follow(&self, access: &Access) -> Piece {
        let hidden =
            access.indices.iter().flat_map(|index| index.unknown).fold(0, |all, unknown| all | unknown.depends_on);
        let is_hidden = |variable: usize| hidden >> variable.min(31) & 1 == 1;
        let (mut count, mut used, mut spans, mut unrelated) = (access.taps, 0, Spans::new(), 1.0);
        for ((index, &offsets), fresh) in access.indices.iter().zip(&access.offsets).zip(&access.fresh) {
            let (span, phases) = self.span_of(index, offsets, is_hidden);
            spans.push(span);
            unrelated *= phases;
            for &(variable, _) in index.terms.iter().filter(|term| !is_hidden(term.0)) {
                count *= 1.0 + (self.spans[variable].extent() - 1.0) * fresh;
                used |= 1 << variable.min(31);
            }
        }
        let (copies, mut reads) =
            (self.copies * access.repeats * self.distinct(hidden).max(1.0), self.distinct(used) * access.taps);
        if let Some((dimension, values)) = access.arm.filter(|&(dimension, _)| self.spans[dimension].symbols[0] == 0) {
            let own = self.spans[dimension].own;
            let share = (own.1.min(values.hi) - own.0.max(values.lo) + 1).max(0) as f32 / own.extent() as f32;
            reads = reads.min(self.count * share * access.taps);
        }
        let count = (count.min(reads) / unrelated).max(reads.min(1.0)).min(volume(&spans));
        Piece {
            group: self.group,
            spans,
            count,
            copies: copies * unrelated,
            uses: reads / unrelated,
            depth: self.depth,
        }
    }

    /// Also gives the number of such spans: `x / 2` and `(x + 1) / 2` are unrelated, unless `x` is known to be even.
    fn span_of(&self, index: &Index, offsets: [i32; 2], is_hidden: impl Fn(usize) -> bool) -> (Span, f32) {
        let mut span = Span::constant(Ends(offsets[0].into(), offsets[1].into()));
        for &(variable, factor) in &index.terms {
            let from = &self.spans[variable];
            let own = if is_hidden(variable) { Ends(from.own.0, from.own.0) } else { from.own };
            span.own = span.own.plus(own, factor.into());
            span.round = span.round.plus(from.round, factor.into());
            span.whole = span.whole.plus(from.whole, factor.into());
            for (symbol, &from) in span.symbols.iter_mut().zip(&from.symbols).filter(|pair| *pair.1 != 0) {
                *symbol = symbol.wrapping_add(from.wrapping_mul(factor as u32));
            }
            span.alignment = span.alignment.min(from.alignment + factor.trailing_zeros());
            span.is_scattered |= from.is_scattered;
            if from.lanes > span.lanes || span.pitch == 0.0 {
                (span.lanes, span.pitch) = (from.lanes, from.pitch * factor.unsigned_abs() as f32);
            }
        }
        if let Some(unknown) = index.unknown {
            let sources =
                || self.spans.iter().enumerate().filter(|(place, _)| unknown.depends_on >> place.min(&31) & 1 == 1);
            let symbol = sources().fold(unknown.class.index() as u32, |all, (_, from)| mix(all, from.symbols[0]));
            (span.symbols[0], span.alignment) = (mix(span.symbols[0], symbol), 0);
            span.round = span.round.plus(unknown.range.into(), 1);
            span.whole = span.whole.plus(unknown.range.into(), 1);
            let lanes =
                sources().map(|(_, from)| from.lanes).product::<f32>().min(unknown.range.extent() as f32).min(WARP);
            if lanes > span.lanes {
                let pitch = sources().map(|(_, from)| from.pitch).fold(1.0, f32::max);
                (span.lanes, span.pitch) =
                    (lanes, if unknown.is_data { unknown.range.extent() as f32 / lanes } else { pitch });
            }
            span.is_scattered |= unknown.is_data && lanes > 1.0;
        }
        let mut phases = 1;
        if index.divisor > 1 {
            let (divisor, numerators) = (i64::from(index.divisor), span.own.extent());
            (span.own, span.round, span.whole) =
                (span.own.divided(divisor), span.round.divided(divisor), span.whole.divided(divisor));
            span.symbols = span.symbols.map(|symbol| if symbol == 0 { 0 } else { mix(symbol, index.divisor as u32) });
            let is_exact = index.divisor.count_ones() == 1 && span.alignment >= divisor.trailing_zeros();
            if !is_exact && span.symbols[0] != 0 {
                let unit = 1 << span.alignment.min(divisor.trailing_zeros());
                let whole_steps = (i64::from(offsets[1]) - i64::from(offsets[0])) / divisor * divisor;
                phases = ((numerators - whole_steps * i64::from(divisor > 2) - 1) / unit + 1).clamp(1, divisor / unit);
                span.own.1 = span.own.0 + (numerators - 1) / divisor;
            }
            span.alignment = if span.symbols[0] == 0 {
                ALIGNED
            } else if is_exact {
                span.alignment - divisor.trailing_zeros()
            } else {
                0
            };
            span.pitch /= divisor as f32;
        }
        (span, phases as f32)
    }
}

/// The box around what a workgroup needs of a Func in one round, or in all. `region` is all of the Func.
pub fn workgroup_box(pieces: &[Piece], region: &[Interval], for_round: bool) -> Spans {
    let along = |(dimension, &all): (usize, &Interval)| {
        let mut span = pieces[0].spans[dimension];
        let (mut is_round_known, mut is_whole_known) = (for_round, true);
        for other in pieces[1..].iter().map(|piece| &piece.spans[dimension]) {
            (span.round, span.whole) = (span.round.union(other.round), span.whole.union(other.whole));
            is_round_known &= span.symbols[1] == other.symbols[1];
            is_whole_known &= span.symbols[2] == other.symbols[2];
        }
        if !is_whole_known || span.whole.extent() > all.extent() {
            (span.whole, span.symbols[2]) = (all.into(), 0);
        }
        if !is_round_known || span.round.extent() >= span.whole.extent() {
            (span.round, span.symbols[1]) = (span.whole, span.symbols[2]);
        }
        // A workgroup's corner is aligned, unless its box is narrow or a loop moves it by odd steps.
        if span.symbols[1] == span.symbols[2] {
            let is_narrow = span.symbols[2] != 0 && span.whole.extent() < 4;
            span.alignment = if is_narrow { 0 } else { ALIGNED };
        }
        span
    };
    region.iter().enumerate().map(along).collect()
}
