//! Running an animation for some frames.

use std::sync::Arc;

use tintype_plan::Messages;

use super::Runner;
use crate::{Array, Buffer, Call, Device, Error, FrameState, Outcome, Pipeline, Prints, random};

const FRAMES_PER_SECOND: f64 = 60.0;
/// Waiting this often bounds the device's queue, and keeps progress accurate. Early waits give an early estimate.
const MAX_QUEUED_FRAMES: u32 = 64;

impl Runner {
    /// Runs frames 0 to `frames - 1`, at 60 a second by the clock, and gives the last one's outputs and all the prints.
    ///
    /// Params that `call` gives stay as they are. A fed input with no data starts with uniform random values.
    ///
    /// ```
    /// use std::num::NonZeroU32;
    /// use tintype_runtime::{Call, Device, DeviceOptions, Pipeline, Runner, Wait};
    ///
    /// let pipeline = Pipeline::parse(
    ///     "param n: i32 = 0 from frame
    ///      input total: u8[1] = [100] from next
    ///      next(x) = total(x) + u8(n)
    ///      output next[1]",
    /// )?;
    /// let mut runner = Runner::new(&Device::open(DeviceOptions::default()).wait()?);
    /// let outcome = runner.run_frames(&pipeline, &Call::new(), NonZeroU32::new(5).unwrap()).wait()?;
    /// assert_eq!(outcome.output("next")?.as_slice::<u8>()?, [100 + 1 + 2 + 3 + 4]);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub async fn run_frames(
        &mut self,
        pipeline: &Pipeline,
        call: &Call<'_>,
        frames: std::num::NonZeroU32,
    ) -> Result<Outcome, Error> {
        let mut data = FrameData::new(self.device(), pipeline, call)?;
        let mut all = Outcome { outputs: vec![], prints: Prints::default(), warnings: vec![], names: vec![] };
        for frame in 0..frames.get() {
            let state = FrameState { frame, seconds: f64::from(frame) / FRAMES_PER_SECOND, ..FrameState::default() };
            let mut call = data.call(pipeline, call, frame).at(pipeline, &state);
            call.frame = Some((frame, frames.get()));
            let outcome = match self.run(pipeline, &call).await {
                Ok(outcome) => outcome,
                Err(error) => return Err(Error { prints: concatenate(all.prints, error.prints), ..error }),
            };
            (all.prints, all.warnings) = (concatenate(all.prints, outcome.prints), outcome.warnings);
            if let FrameData::OnHost { outputs, .. } = &mut data {
                *outputs = outcome.outputs;
            }
            if frame.is_power_of_two() || frame.is_multiple_of(MAX_QUEUED_FRAMES) {
                self.device().finish().await?;
            }
        }
        let names = pipeline.outputs().iter().map(|output| output.name.clone()).collect();
        Ok(Outcome { names, outputs: data.into_outputs(frames.get() - 1).await?, ..all })
    }
}

/// What passes from one frame to the next. `inputs` has the first frame's data, where the call lacks it in this form.
enum FrameData {
    /// `sets` are the outputs of even frames and of odd ones: double buffering.
    OnDevice { inputs: Vec<Option<Buffer>>, sets: [Vec<Buffer>; 2] },
    /// For a memory budget that has no room for buffers, which can't be streamed as arrays can.
    OnHost { inputs: Vec<Option<Array>>, outputs: Vec<Array> },
}

impl FrameData {
    fn new(device: &Device, pipeline: &Pipeline, call: &Call<'_>) -> Result<Self, Error> {
        let bound = call.bind(pipeline)?;
        let [_, extents] = bound.binding.extents()?;
        let mut inputs = Vec::new();
        for (index, input) in pipeline.inputs().iter().enumerate() {
            let needs_data = input.fed_by.is_some() && !bound.ports.has_data(index);
            inputs.push(needs_data.then(|| random::input(&bound.binding, index)).transpose()?);
        }
        let set = || pipeline.outputs().iter().zip(&extents).map(|(port, extents)| Buffer::new(port.ty, extents));
        let sets: [Vec<Buffer>; 2] = [set().collect(), set().collect()];
        let target = device.limits().without_quirks();
        // Planning is spared if the budget is unlimited.
        if device.executor.is_some() && target.limits.memory_bytes < u64::MAX {
            let plan = pipeline.plan(call, target)?;
            let needed = sets[1].iter().map(|buffer| buffer.0.layout().bytes());
            let needed = needed.fold(plan.ir().memory_bytes(), u64::saturating_add);
            if plan.ir().is_partitioned || needed > target.limits.memory_bytes {
                return Ok(Self::OnHost { inputs, outputs: vec![] });
            }
        }
        // A GPU is spared an upload for each frame.
        for (input, given) in inputs.iter_mut().zip(bound.ports.arrays).filter(|_| device.executor.is_some()) {
            if let Some(given) = given {
                *input = Some(given.to_array()?.into_owned());
            }
        }
        Ok(Self::OnDevice { inputs: inputs.into_iter().map(|array| array.map(Buffer::from)).collect(), sets })
    }

    fn call<'a>(&'a self, pipeline: &Pipeline, given: &Call<'a>, frame: u32) -> Call<'a> {
        let (mut call, parity) = (given.clone(), frame as usize % 2);
        for (index, input) in pipeline.inputs().iter().enumerate() {
            let fed_by = input.fed_by.filter(|_| frame > 0);
            match self {
                Self::OnDevice { inputs, sets } => {
                    if let Some(buffer) = fed_by.map(|output| &sets[1 - parity][output]).or(inputs[index].as_ref()) {
                        call = call.input_buffer(&input.name, buffer);
                    }
                }
                Self::OnHost { inputs, outputs } => {
                    if let Some(array) = fed_by.map(|output| &outputs[output]).or(inputs[index].as_ref()) {
                        call = call.input(&input.name, array);
                    }
                }
            }
        }
        let Self::OnDevice { sets, .. } = self else { return call.without_output_buffers() };
        let outputs = pipeline.outputs().iter().zip(&sets[parity]);
        outputs.fold(call, |call, (output, buffer)| call.output_buffer(&output.name, buffer))
    }

    async fn into_outputs(self, last_frame: u32) -> Result<Vec<Array>, Error> {
        let sets = match self {
            Self::OnHost { outputs, .. } => return Ok(outputs),
            Self::OnDevice { sets, .. } => sets,
        };
        let mut outputs = Vec::new();
        for buffer in sets.into_iter().nth(last_frame as usize % 2).into_iter().flatten() {
            let contents = buffer.read().await?;
            drop(buffer);
            outputs.push(Arc::unwrap_or_clone(contents));
        }
        Ok(outputs)
    }
}

fn concatenate(mut earlier: Prints, mut later: Prints) -> Prints {
    let kept = later.lines.len().min(Messages::MAX_PRINTS as usize - earlier.lines.len());
    earlier.dropped += later.dropped + (later.lines.len() - kept) as u64;
    earlier.lines.extend(later.lines.drain(..kept));
    earlier
}
