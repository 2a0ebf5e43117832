//! A Func's values over a region.
//!
//! Coordinates are clamped into the region. Bounds inference keeps them there, except for unspecified values.

use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::{Interval, point_count, region_of};
use tintype_ir::{Func, Scalar, Type};

use super::bytecode::Routine;
use super::lanes::{Batch, Lanes, Register};

/// More is refused outright, since a system that overcommits may grant memory that it can't supply.
const MAX_WORDS: u64 = 1 << 31;

#[derive(Clone, Copy)]
struct Dimension {
    lo: i32,
    hi: i32,
    stride: usize,
}

impl Dimension {
    fn offset(self, coordinate: u32) -> usize {
        (coordinate as i32).max(self.lo).min(self.hi).abs_diff(self.lo) as usize * self.stride
    }
}

/// The element offsets of a batch's lanes, which are the same in each component of a [`Storage`].
#[derive(Clone, Copy)]
enum Addresses<'a> {
    Strided { first: usize, stride: isize },
    Scattered(&'a [usize]),
}

impl Addresses<'_> {
    fn of(self, lane: usize) -> usize {
        match self {
            Addresses::Strided { first, stride } => first.wrapping_add_signed(stride * lane as isize),
            Addresses::Scattered(addresses) => addresses[lane],
        }
    }
}

pub struct Storage {
    dimensions: Vec<Dimension>,
    components: Vec<Vec<u32>>,
    /// For each component: its [second words](Lanes::second_at), if it has any.
    second_words: Vec<Vec<u32>>,
}

impl Storage {
    /// `routines` are those of the Func's stages.
    pub fn zeroed(func: &Func, routines: &[Routine], region: &[Interval]) -> Result<Self, Diagnostic> {
        let points = point_count(region);
        if points.saturating_mul(func.types.len() as u64) > MAX_WORDS {
            return Err(too_large(func, region));
        }
        let mut components = vec![Vec::new(); func.types.len()];
        let mut second_words = components.clone();
        let has_second =
            |component: usize| func.types[component].is_64_bit() || routines.iter().any(|it| it.compensated[component]);
        let needed =
            second_words.iter_mut().enumerate().filter(|(component, _)| has_second(*component)).map(|(_, words)| words);
        for component in components.iter_mut().chain(needed) {
            component.try_reserve_exact(points as usize).map_err(|_| too_large(func, region))?;
            component.resize(points as usize, 0);
        }
        let mut stride = 1;
        let dimension = |interval: &Interval| {
            let dimension = Dimension { lo: interval.lo as i32, hi: interval.hi as i32, stride };
            stride *= interval.extent() as usize;
            dimension
        };
        Ok(Self { dimensions: region.iter().map(dimension).collect(), components, second_words })
    }

    pub fn from_array(func: &Func, array: &Array) -> Result<Self, Diagnostic> {
        let mut storage = Self::zeroed(func, &[], &region_of(array.extents()))?;
        storage.components[0].iter_mut().enumerate().for_each(|(index, word)| *word = array.get(index).word());
        storage.second_words[0]
            .iter_mut()
            .enumerate()
            .for_each(|(index, word)| *word = (array.get(index).bits >> 32) as u32);
        Ok(storage)
    }

    /// The values from 0 to `extents`, none of which is 0.
    pub fn to_array(&self, ty: Type, extents: Vec<usize>) -> Array {
        let width = extents.first().copied().unwrap_or(1);
        let row_start = |mut row: usize| {
            let outer = self.dimensions.iter().zip(&extents).skip(1).map(|(dimension, extent)| {
                let coordinate = row % extent;
                row /= extent;
                dimension.offset(coordinate as u32)
            });
            outer.sum::<usize>() + self.dimensions.first().map_or(0, |first| first.offset(0))
        };
        let mut addresses = (0..).map(row_start).flat_map(|start| start..start + width);
        Array::from_fn(ty, extents.clone(), |_| {
            let address = addresses.next().expect("rows never run out");
            Scalar::from_words(
                ty,
                &mut [self.components[0][address]].into_iter().chain(self.second_words[0].get(address).copied()),
            )
        })
    }

    /// Overwrites the slice at `index` in the last dimension. `slice` has all the other dimensions.
    pub fn set_slice(&mut self, index: usize, slice: &Storage) {
        let own = self.components.iter_mut().chain(&mut self.second_words);
        for (words, new) in own.zip(slice.components.iter().chain(&slice.second_words)).filter(|it| !it.0.is_empty()) {
            words[index * new.len()..][..new.len()].copy_from_slice(new);
        }
    }

    pub fn read(&self, batch: &mut Batch, at: &[Register], results: &[Register], scratch: &mut Vec<usize>) {
        let addresses = self.locate(batch, at, scratch);
        for ((component, second), &result) in self.components.iter().zip(&self.second_words).zip(results) {
            let (result, count) = (&mut batch.registers[result], batch.count);
            if !second.is_empty() {
                result.set_second((0..count).map(|lane| second[addresses.of(lane)]));
            }
            match addresses {
                Addresses::Strided { first, stride: 0 } => result.set_uniform(component[first]),
                Addresses::Strided { first, stride: 1 } => {
                    result.overwrite(count).copy_from_slice(&component[first..][..count])
                }
                _ => {
                    for (lane, bits) in result.overwrite(count).iter_mut().enumerate() {
                        *bits = component[addresses.of(lane)];
                    }
                }
            }
        }
    }

    /// Writes the lanes in which `active` is true.
    pub fn write(
        &mut self,
        batch: &mut Batch,
        at: &[Register],
        values: &[Register],
        active: Register,
        scratch: &mut Vec<usize>,
    ) {
        let addresses = self.locate(batch, at, scratch);
        let (count, all_active) = (batch.count, batch.registers[active].uniform() == Some(1));
        for ((component, second), &value) in self.components.iter_mut().zip(&mut self.second_words).zip(values) {
            let lanes = if second.is_empty() { 0 } else { count };
            for lane in (0..lanes).filter(|&lane| batch.registers[active].at(lane) != 0) {
                second[addresses.of(lane)] = batch.registers[value].second_at(lane);
            }
            if let (Addresses::Strided { first, stride: 1 }, true) = (addresses, all_active) {
                component[first..][..count].copy_from_slice(batch.expand([value])[0]);
                continue;
            }
            for lane in (0..count).filter(|&lane| batch.registers[active].at(lane) != 0) {
                component[addresses.of(lane)] = batch.registers[value].at(lane);
            }
        }
    }

    fn locate<'a>(&self, batch: &mut Batch, at: &[Register], scratch: &'a mut Vec<usize>) -> Addresses<'a> {
        if let Some(strided) = self.strided(batch.registers, at, batch.count) {
            return strided;
        }
        let dimensions = || self.dimensions.iter().zip(at);
        let shared = dimensions().filter_map(|(each, &at)| Some(each.offset(batch.registers[at].uniform()?))).sum();
        scratch.clear();
        scratch.resize(batch.count, shared);
        for (dimension, &at) in dimensions() {
            if batch.registers[at].uniform().is_none() {
                for (address, &coordinate) in scratch.iter_mut().zip(batch.expand([at])[0]) {
                    *address += dimension.offset(coordinate);
                }
            }
        }
        Addresses::Scattered(scratch)
    }

    /// `None` unless every coordinate is a ramp that needs no clamping.
    fn strided(&self, registers: &[Lanes], at: &[Register], count: usize) -> Option<Addresses<'static>> {
        let (mut first, mut stride) = (0, 0);
        for (dimension, &at) in self.dimensions.iter().zip(at) {
            let ramp = registers[at].ramp()?;
            first += dimension.offset(ramp.first);
            if ramp.step != 0 && count > 1 {
                let (start, step) = (i64::from(ramp.first as i32), i64::from(ramp.step as i32));
                let stored = i64::from(dimension.lo)..=i64::from(dimension.hi);
                if !stored.contains(&start) || !stored.contains(&(start + step * (count as i64 - 1))) {
                    return None;
                }
                stride += step as isize * dimension.stride as isize;
            }
        }
        Some(Addresses::Strided { first, stride })
    }
}

fn too_large(func: &Func, region: &[Interval]) -> Diagnostic {
    let extents: Vec<i64> = region.iter().map(|interval| interval.extent()).collect();
    let bytes = extents.iter().fold(4.0 * func.types.len() as f64, |bytes, &extent| bytes * extent as f64);
    let message = format!(
        "there isn't enough memory to store `{}`: its extents are {extents:?}, which takes {:.1} GB",
        func.name,
        bytes / 1e9
    );
    Diagnostic::limit(func.span, message).hint("use smaller sizes, or narrow the indices into it with `clamp`")
}
