//! The plan interpreter: runs a plan on the CPU, as a sanitiser for tests, and reports the faults that a GPU would
//! hide.
//!
//! They are out-of-range accesses, data races, a zero divisor, a shift count above 31, a read of unwritten workgroup
//! memory, and any use of undefined bits. Lowering speculatively evaluates points beyond the edge of a region, so
//! merely loading undefined bits is no fault. As in Valgrind's Memcheck, they are tracked until they decide a branch or
//! a store's address, or reach the log or an output.
//!
//! The verifier's repairs hide nothing: its zeros count as undefined, and its clamps must never change a value.

mod dispatch;
mod fault;
mod matrix;
mod memory;
mod race;
mod registers;
mod shadow;

pub use fault::{Fault, FaultKind};

use std::borrow::Cow;
use std::collections::BTreeMap;

use tintype_ir::Scalar;
use tintype_ir::array::Array;
use tintype_plan::{
    Action, Buffer, Layout, Log, Messages, Part, Plan, PortBuffer, Role, RunShape, Signature, Step, Verified,
};

use crate::Outcome;
use fault::Fallible;
use shadow::ShadowWord;

#[derive(Debug)]
pub struct Run {
    pub outcome: Outcome,
    /// How often each stage of each Func was evaluated, by the Func's name and the stage's index.
    pub evaluations: BTreeMap<(String, u32), u64>,
    /// For each of the plan's buffers.
    pub traffic: Vec<Traffic>,
}

/// The number of words that threads loaded from a buffer, and stored in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub loads: u64,
    pub stores: u64,
}

/// Runs `plan`. `params` and `inputs` are in the order of its [`Signature`].
pub fn run(plan: &Verified, params: &[Scalar], inputs: &[&Array]) -> Result<Run, Fault> {
    let buffers = plan.buffers.iter().map(|buffer| initial_contents(buffer, |_| ShadowWord::UNWRITTEN));
    execute(plan, &RunShape::whole(plan), params, inputs, buffers.collect())
}

/// Runs the part of a plan for a capacity that `shape` gives.
///
/// Points in the padding may branch on whatever they read. So the buffers start defined, with values that show in any
/// result that they reach.
pub fn run_within(plan: &Verified, shape: &RunShape, params: &[Scalar], inputs: &[&Array]) -> Result<Run, Fault> {
    /// A NaN, a huge number and a hugely negative one, as an `f32` or an `f16`, and no small integer.
    const POISON: [u32; 3] = [0x7fe5_7fa5, 0x7b7f_7b01, 0xfb81_fbfe];
    let poison = |word: usize| ShadowWord::defined(POISON[word % POISON.len()]);
    execute(plan, shape, params, inputs, plan.buffers.iter().map(|buffer| initial_contents(buffer, poison)).collect())
}

fn execute(
    plan: &Verified,
    shape: &RunShape,
    params: &[Scalar],
    inputs: &[&Array],
    mut buffers: Vec<Vec<ShadowWord>>,
) -> Result<Run, Fault> {
    let params: Vec<u32> = Signature::uniform_words(params).collect();
    upload(plan, shape, inputs, &mut buffers)?;
    let (mut evaluations, mut traffic) = (BTreeMap::new(), vec![Traffic::default(); buffers.len()]);
    // Like a device's host, it polls only now and then, so the idle rounds after the last are checked too.
    let mut cursor = plan.cursor(0..plan.steps.len());
    while let Some(action) = cursor.next() {
        match action {
            Action::Take(Step::Dispatch(index)) => {
                let mut kernel = Cow::Borrowed(&plan.kernels[index]);
                if kernel.grid != shape.grids[index] {
                    kernel.to_mut().grid = shape.grids[index];
                }
                for ((func, stage), count) in dispatch::run(plan, &kernel, &params, &mut buffers, &mut traffic)? {
                    *evaluations.entry((plan.func_names[func.index()].clone(), stage)).or_default() += count;
                }
            }
            Action::Take(Step::Copy { from, to, offset_bytes }) => {
                let [from, to] = buffers.get_disjoint_mut([from.index(), to.index()]).expect("a verified copy");
                to[offset_bytes as usize / 4..][..from.len()].copy_from_slice(from);
            }
            Action::Poll(flag) if buffers[flag.index()][0].bits != 0 => cursor.leave_loop(),
            Action::Poll(_) | Action::Take(_) => {}
        }
    }
    let messages = match &plan.log {
        Some(log) => read_log(log, &buffers[log.buffer.index()])?,
        None => Messages::default(),
    };
    Ok(Run { outcome: Outcome { outputs: read_outputs(plan, shape, &buffers)?, messages }, evaluations, traffic })
}

fn initial_contents(buffer: &Buffer, unwritten: impl Fn(usize) -> ShadowWord) -> Vec<ShadowWord> {
    let mut cells: Vec<ShadowWord> = (0..buffer.bytes.div_ceil(4) as usize).map(unwritten).collect();
    match &buffer.role {
        Role::Constant(contents) => fill(&mut cells, contents, &vec![0xff; contents.len()]),
        Role::Log => cells[..Log::HEADER_WORDS as usize].fill(ShadowWord::defined(0)),
        Role::Input { .. } | Role::Output { .. } | Role::Intermediate => {}
    }
    cells
}

fn upload(plan: &Plan, shape: &RunShape, inputs: &[&Array], buffers: &mut [Vec<ShadowWord>]) -> Fallible {
    let ports = plan.ports();
    if ports.inputs.len() != inputs.len() {
        return Err(Fault::new(
            FaultKind::Signature,
            format!("the plan takes {} inputs, not {}", ports.inputs.len(), inputs.len()),
        ));
    }
    for PortBuffer { port, buffer, part, .. } in
        ports.buffers.iter().filter(|port_buffer| port_buffer.port < inputs.len())
    {
        let (input, whole, name) = (inputs[*port], &shape.ports[*port], &plan.buffers[*buffer].name);
        let extents = input.extents().iter().map(|&extent| extent as u64);
        if input.ty() != whole.ty() || !extents.eq(whole.extents().iter().copied()) {
            return Err(Fault::new(
                FaultKind::Signature,
                format!("input `{name}` is not of the type and size that were planned for"),
            ));
        }
        let data = if plan.is_partitioned { part.cut(input) } else { Cow::Borrowed(input) };
        let all_ones = Array::from_bytes(data.ty(), data.extents().to_vec(), vec![0xff; data.bytes().len()]);
        let mask = part.layout.pack(&all_ones.expect("it is as large as the input"));
        fill(&mut buffers[buffer.index()], &part.layout.pack(&data), &mask);
    }
    Ok(())
}

/// Writes those bits of `bytes` that are set in `mask`.
fn fill(cells: &mut [ShadowWord], bytes: &[u8], mask: &[u8]) {
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
    for (cell, (bytes, mask)) in cells.iter_mut().zip(bytes.chunks(4).zip(mask.chunks(4))) {
        let kept = !word(mask);
        *cell = ShadowWord { bits: word(bytes) | (cell.bits & kept), undefined: cell.undefined & kept };
    }
}

fn read_outputs(plan: &Plan, shape: &RunShape, buffers: &[Vec<ShadowWord>]) -> Fallible<Vec<Array>> {
    let ports = plan.ports();
    let mut outputs: Vec<Array> =
        ports.outputs.iter().map(|whole| whole.unpack(&vec![0; whole.bytes() as usize])).collect();
    for PortBuffer { port, buffer, part, .. } in &ports.buffers {
        let (Some(index), cells) = (port.checked_sub(ports.inputs.len()), &buffers[buffer.index()]) else { continue };
        if let Some(coordinates) = first_nonzero(&unpack(&part.layout, cells, |cell| cell.undefined)) {
            return Err(Fault::new(
                FaultKind::UndefinedValue,
                format!("output `{}` is undefined at {coordinates:?}", plan.buffers[*buffer].name),
            ));
        }
        part.paste(&unpack(&part.layout, cells, |cell| cell.bits), &mut outputs[index]);
    }
    let crop = |(output, corner): (Array, &Layout)| Part::whole(corner).cut(&output).into_owned();
    Ok(outputs.into_iter().zip(&shape.ports[ports.inputs.len()..]).map(crop).collect())
}

fn unpack(layout: &Layout, cells: &[ShadowWord], word: fn(&ShadowWord) -> u32) -> Array {
    layout.unpack(&cells.iter().flat_map(|cell| word(cell).to_le_bytes()).collect::<Vec<u8>>())
}

/// The coordinates of the first element with any bit set.
fn first_nonzero(array: &Array) -> Option<Vec<usize>> {
    let mut rest = array.bytes().iter().position(|&byte| byte != 0)? / array.ty().bytes();
    let coordinate = |&extent: &usize| {
        let coordinate = rest % extent;
        rest /= extent;
        coordinate
    };
    Some(array.extents().iter().map(coordinate).collect())
}

fn read_log(log: &Log, cells: &[ShadowWord]) -> Fallible<Messages> {
    let decode = |word: fn(&ShadowWord) -> u32| log.decode(&cells.iter().map(word).collect::<Vec<u32>>());
    let messages = decode(|cell| cell.bits);
    // Most of a log is never written. Decoding it with other values in the undefined bits shows whether they matter.
    if messages != decode(|cell| cell.bits & !cell.undefined) {
        return Err(Fault::new(FaultKind::UndefinedValue, "a message in the log has undefined words"));
    }
    Ok(messages)
}
