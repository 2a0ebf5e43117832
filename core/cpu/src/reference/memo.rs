//! Remembers the values of a Func that is evaluated on demand, so that a chain of stencils over an unbounded region
//! doesn't take exponential time.

use rustc_hash::FxHashMap;

use super::bytecode::Call;
use super::lanes::Lanes;

/// It starts afresh beyond this many points, which is far more than one batch needs of a stencil.
const MAX_POINTS: usize = 1 << 20;

#[derive(Default)]
pub struct Memo {
    /// By a point's coordinates: where its components start in `values`.
    starts: FxHashMap<Box<[u32]>, usize>,
    /// Both words of each component.
    values: Vec<[u32; 2]>,
}

impl Memo {
    /// Sets the call's results, if it knows them in every lane.
    pub fn recall(&self, call: &Call, registers: &mut [Lanes], count: usize) -> bool {
        let mut point = Vec::new();
        let start = |lane| self.starts.get(coordinates(&mut point, call, registers, lane)).copied();
        let Some(starts) = (0..count).map(start).collect::<Option<Vec<usize>>>() else { return false };
        for (component, &result) in call.results.iter().enumerate() {
            registers[result].fill(count, |lane| self.values[starts[lane] + component]);
        }
        true
    }

    /// Takes note of the call's results.
    pub fn store(&mut self, call: &Call, registers: &[Lanes], count: usize) {
        if self.starts.len() > MAX_POINTS {
            *self = Self::default();
        }
        let mut point = Vec::new();
        for lane in 0..count {
            if !self.starts.contains_key(coordinates(&mut point, call, registers, lane)) {
                self.starts.insert(point.as_slice().into(), self.values.len());
                let results = call.results.iter().map(|&result| &registers[result]);
                self.values.extend(results.map(|result| [result.at(lane), result.second_at(lane)]));
            }
        }
    }
}

fn coordinates<'a>(point: &'a mut Vec<u32>, call: &Call, registers: &[Lanes], lane: usize) -> &'a [u32] {
    point.clear();
    point.extend(call.args.iter().map(|&arg| registers[arg].at(lane)));
    point
}
