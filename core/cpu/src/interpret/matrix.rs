//! The statements for tensor cores, an element at a time.
//!
//! A copy spoils its destination when it starts, and fills it only when it is awaited, so a read in between shows.
//! A product that is only started is likewise computed when it is awaited.

use std::collections::VecDeque;

use tintype_plan::{Fragment, FragmentRole, MatrixAddress, MatrixStmt, MemoryId, Panels, Unary, ValueId, Word};

use super::dispatch::Interpreter;
use super::fault::{Fallible, Fault, FaultKind};
use super::race::Access;
use super::shadow::ShadowWord;

const SIDE: usize = Fragment::SIDE as usize;
/// The threads that start a product together.
const TOGETHER: usize = (Panels::SUBGROUPS * Fragment::THREADS) as usize;

/// By row and column, as `F32`s.
type Matrix = [[ShadowWord; SIDE]; SIDE];

struct CopiedWord {
    memory: MemoryId,
    thread: usize,
    word: i64,
    value: ShadowWord,
}

/// One subgroup's.
struct StartedProduct {
    sums: Fragment,
    left: Fragment,
    right: Panels,
    replaces: bool,
    lanes: Vec<usize>,
    /// The first word of `right`.
    start: i64,
}

/// A workgroup's copies and products that have started and not been awaited.
#[derive(Default)]
pub struct InFlight {
    /// Oldest first.
    batches: VecDeque<Vec<CopiedWord>>,
    open: Vec<CopiedWord>,
    products: Vec<StartedProduct>,
}

impl Interpreter<'_> {
    pub(super) fn matrix_statement(&mut self, stmt: MatrixStmt, active: &[usize]) -> Fallible {
        let mut subgroups = active.chunks(Fragment::THREADS as usize);
        match stmt {
            MatrixStmt::Copy { memory, index, vector, halves } => {
                self.start_copy(memory, index, vector, halves, active)
            }
            MatrixStmt::StartProduct { sums, left, right, replaces } => {
                let start = |together: &[usize]| {
                    let start = self.start_of_panels(right, together)?;
                    let started =
                        |lanes: &[usize]| StartedProduct { sums, left, right, replaces, lanes: lanes.into(), start };
                    self.in_flight.products.extend(together.chunks(Fragment::THREADS as usize).map(started));
                    Ok(())
                };
                active.chunks(TOGETHER).try_for_each(start)
            }
            MatrixStmt::AwaitProducts { .. } => {
                std::mem::take(&mut self.in_flight.products).iter().try_for_each(|product| self.finish_product(product))
            }
            MatrixStmt::AwaitCopies { pending } => self.await_copies(pending.into()),
            MatrixStmt::Load { fragment, from } => {
                subgroups.try_for_each(|lanes| self.load_matrix(fragment, from, lanes))
            }
            MatrixStmt::Store { fragment, to } => {
                subgroups.try_for_each(|lanes| self.store_matrix(fragment, to, lanes))
            }
            MatrixStmt::Clear(sum) => {
                subgroups.try_for_each(|lanes| self.set_sum(sum, lanes, |_, _| ShadowWord::defined(0)))
            }
            MatrixStmt::Add { total, part } => subgroups.try_for_each(|lanes| {
                let (old, part) = (self.matrix(total, lanes)?, self.matrix(part, lanes)?);
                self.set_sum(total, lanes, |row, column| multiply_add(old[row][column], part[row][column], ONE))
            }),
            MatrixStmt::MultiplyAdd { sum, left, right } => subgroups.try_for_each(|lanes| {
                let (old, left, right) =
                    (self.matrix(sum, lanes)?, self.matrix(left, lanes)?, self.matrix(right, lanes)?);
                self.set_product(sum, lanes, [&old, &left, &right])
            }),
        }
    }

    /// Gathers a fragment from the threads of a subgroup.
    fn matrix(&mut self, fragment: Fragment, lanes: &[usize]) -> Fallible<Matrix> {
        let (role, mut matrix) = (self.kernel.role(fragment), [[ShadowWord::UNWRITTEN; SIDE]; SIDE]);
        for (thread, element, [row, column]) in elements(role, lanes) {
            let word = self.read(fragment.memory, thread, word_of(fragment, role, element))?;
            matrix[row][column] = match role {
                FragmentRole::Sum => word,
                _ => unpacked(word, element % 2),
            };
        }
        Ok(matrix)
    }

    fn set_sum(&mut self, sum: Fragment, lanes: &[usize], value: impl Fn(usize, usize) -> ShadowWord) -> Fallible {
        elements(FragmentRole::Sum, lanes).try_for_each(|(thread, element, [row, column])| {
            self.put(sum.memory, thread, word_of(sum, FragmentRole::Sum, element), value(row, column))
        })
    }

    fn load_matrix(&mut self, fragment: Fragment, from: MatrixAddress, lanes: &[usize]) -> Fallible {
        let (role, start) = (self.kernel.role(fragment), self.start_of(from.memory, from.index, lanes)?);
        let mut low = ShadowWord::UNWRITTEN;
        for (thread, element, position) in elements(role, lanes) {
            let (line, along) = line_and_offset(from, position);
            let found = half(self.read(from.memory, thread, start + line + along / 2)?, along as u32 % 2);
            if element % 2 == 0 {
                low = found;
                continue;
            }
            let both =
                ShadowWord { bits: low.bits | found.bits << 16, undefined: low.undefined | found.undefined << 16 };
            self.put(fragment.memory, thread, word_of(fragment, role, element), both)?;
        }
        Ok(())
    }

    fn store_matrix(&mut self, fragment: Fragment, to: MatrixAddress, lanes: &[usize]) -> Fallible {
        let (matrix, start) = (self.matrix(fragment, lanes)?, self.start_of(to.memory, to.index, lanes)?);
        elements(FragmentRole::Sum, lanes).try_for_each(|(thread, _, position @ [row, column])| {
            let (line, along) = line_and_offset(to, position);
            self.put(to.memory, thread, start + line + along, matrix[row][column])
        })
    }

    /// The first word of a matrix.
    fn start_of(&self, memory: MemoryId, index: ValueId, lanes: &[usize]) -> Fallible<i64> {
        let index = self.write_index(memory, index, lanes)?;
        let of = |thread: usize| self.registers.get(index, thread).bits as i32;
        if let Some(&thread) = lanes.iter().find(|&&thread| of(thread) != of(lanes[0])) {
            let fault =
                Fault::new(FaultKind::InvalidOperand, "the address of a matrix varies among the threads that share it");
            return Err(self.locate_fault(thread, fault));
        }
        Ok(4 * i64::from(of(lanes[0])))
    }

    fn start_of_panels(&self, panels: Panels, together: &[usize]) -> Fallible<i64> {
        let (start, line) = (self.start_of(panels.memory, panels.index, together)?, 4 * i64::from(Panels::LINE));
        let room = if panels.panel_stride.is_some() { 0 } else { line - SIDE as i64 / 2 };
        let is_whole = together.len() == TOGETHER && together[0].is_multiple_of(TOGETHER);
        if !is_whole || start % (8 * line) > room {
            let fault =
                Fault::new(FaultKind::InvalidOperand, "a product is misaligned, or lacks some of its subgroups");
            return Err(self.locate_fault(together[0], fault));
        }
        Ok(start)
    }

    fn finish_product(&mut self, product: &StartedProduct) -> Fallible {
        let &StartedProduct { sums, right, replaces, ref lanes, start, .. } = product;
        let left = self.matrix(product.left, lanes)?;
        for number in 0..u32::from(right.width) {
            let (sum, mut part) =
                (Fragment { number: sums.number + number, ..sums }, [[ShadowWord::defined(0); SIDE]; SIDE]);
            let old = if replaces { part } else { self.matrix(sum, lanes)? };
            for (thread, _, [row, column]) in elements(FragmentRole::Right, lanes) {
                let offset = right.offset(row as u32, number * Fragment::SIDE + column as u32) as i64;
                part[row][column] = unpacked(self.read(right.memory, thread, start + offset / 2)?, offset as u32 % 2);
            }
            self.set_product(sum, lanes, [&old, &left, &part])?;
        }
        Ok(())
    }

    fn set_product(&mut self, sum: Fragment, lanes: &[usize], [old, left, right]: [&Matrix; 3]) -> Fallible {
        self.set_sum(sum, lanes, |row, column| {
            (0..SIDE).fold(old[row][column], |sum, step| multiply_add(sum, left[row][step], right[step][column]))
        })
    }

    fn start_copy(
        &mut self,
        memory: MemoryId,
        index: ValueId,
        vector: ValueId,
        halves: ValueId,
        active: &[usize],
    ) -> Fallible {
        let (index, halves) = (self.write_index(memory, index, active)?, self.registers.of(halves));
        for (&thread, lane) in active.iter().flat_map(|thread| (0..4).map(move |lane| (thread, lane))) {
            let (whole, halves) =
                (self.registers.get(self.registers.lane_of(vector, lane), thread), self.registers.get(halves, thread));
            let kept = [0, 0xffff, u32::MAX][halves.bits.saturating_sub(2 * lane as u32).min(2) as usize];
            let value = ShadowWord { bits: whole.bits & kept, undefined: whole.undefined & kept };
            let word = 4 * i64::from(self.registers.get(index, thread).bits as i32) + lane as i64;
            self.put(memory, thread, word, ShadowWord::UNWRITTEN)?;
            self.in_flight.open.push(CopiedWord {
                memory,
                thread,
                word,
                value: value.tainted_by(halves.undefined, Word::U32),
            });
        }
        Ok(())
    }

    fn await_copies(&mut self, pending: usize) -> Fallible {
        let InFlight { batches, open, .. } = &mut self.in_flight;
        batches.push_back(std::mem::take(open));
        let done: Vec<CopiedWord> = batches.drain(..batches.len().saturating_sub(pending)).flatten().collect();
        done.into_iter().try_for_each(|copy| self.put(copy.memory, copy.thread, copy.word, copy.value))
    }

    fn put(&mut self, memory: MemoryId, thread: usize, word: i64, value: ShadowWord) -> Fallible {
        self.write(memory, thread, word, value, Access::Write, u32::MAX)
    }
}

const ONE: ShadowWord = ShadowWord { bits: 1f32.to_bits(), undefined: 0 };

fn multiply_add(sum: ShadowWord, left: ShadowWord, right: ShadowWord) -> ShadowWord {
    let result = f32::from_bits(sum.bits) + f32::from_bits(left.bits) * f32::from_bits(right.bits);
    ShadowWord::defined(result.to_bits()).tainted_by(sum.undefined | left.undefined | right.undefined, Word::F32)
}

/// Each element of a fragment: its thread, its number there, and its row and column.
fn elements(role: FragmentRole, lanes: &[usize]) -> impl Iterator<Item = (usize, u32, [usize; 2])> {
    (0..).zip(lanes).flat_map(move |(lane, &thread)| {
        (0..Fragment::ELEMENTS)
            .map(move |element| (thread, element, role.position(lane, element).map(|at| at as usize)))
    })
}

fn word_of(fragment: Fragment, role: FragmentRole, element: u32) -> i64 {
    (fragment.number * role.words() + element / role.elements_per_word()).into()
}

/// The words before an element's line, and the elements before it in that line.
fn line_and_offset(address: MatrixAddress, [row, column]: [usize; 2]) -> (i64, i64) {
    let [line, along] = if address.is_transposed { [column, row] } else { [row, column] };
    (4 * line as i64 * i64::from(address.stride), along as i64)
}

fn unpacked(word: ShadowWord, which: u32) -> ShadowWord {
    ShadowWord::unary(Unary::UnpackHalf, Word::U32, Word::F32, half(word, which))
}

fn half(word: ShadowWord, which: u32) -> ShadowWord {
    let [bits, undefined] = [word.bits, word.undefined].map(|bits| bits >> (16 * which) & 0xffff);
    ShadowWord { bits, undefined }
}
