//! Running an animation for some frames, with no one watching.

use tintype_compiler::evaluate;

use crate::bench::random;
use crate::{Buffer, Call, Diagnostic, Error, Moment, Outcome, Pipeline, Prints, Runner};

const FRAMES_PER_SECOND: f64 = 60.0;
/// As many as one run keeps.
const MOST_PRINTS: usize = 1 << 16;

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
    /// assert_eq!(outcome.outputs[0].bytes(), [100 + 1 + 2 + 3 + 4]);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub async fn run_frames(
        &mut self,
        pipeline: &Pipeline,
        call: &Call<'_>,
        frames: std::num::NonZeroU32,
    ) -> Result<Outcome, Error> {
        let Resident { call, sets } = Resident::new(pipeline, call)?;
        let mut prints = Prints::default();
        let mut warnings = Vec::new();
        for frame in 0..frames.get() {
            let moment = Moment { frame, seconds: f64::from(frame) / FRAMES_PER_SECOND, ..Moment::default() };
            let (written, read) = (&sets[frame as usize % 2], &sets[1 - frame as usize % 2]);
            let mut call = call.clone().at(pipeline, &moment);
            for (input, output) in pipeline.inputs().iter().filter_map(|input| Some((input, input.fed_by?))) {
                call = if frame == 0 { call } else { call.input_buffer(&input.name, &read[output]) };
            }
            let outputs = pipeline.outputs().iter().zip(written);
            let call = outputs.fold(call, |call, (output, buffer)| call.output_buffer(&output.name, buffer));
            match self.run(pipeline, &call).await {
                Ok(outcome) => {
                    prints = joined(prints, outcome.prints);
                    warnings = outcome.warnings;
                }
                Err(error) => return Err(Error { prints: joined(prints, error.prints), ..error }),
            }
        }
        let mut outputs = Vec::new();
        for buffer in &sets[(frames.get() as usize - 1) % 2] {
            outputs.push(buffer.read().await?.as_ref().clone());
        }
        Ok(Outcome { outputs, prints, warnings })
    }
}

/// Keeps all data on the device between frames.
struct Resident<'a> {
    /// With a buffer for each input.
    call: Call<'a>,
    /// The outputs of even frames and of odd ones.
    sets: [Vec<Buffer>; 2],
}

impl<'a> Resident<'a> {
    fn new(pipeline: &Pipeline, given: &Call<'a>) -> Result<Self, Diagnostic> {
        let ir = pipeline.ir();
        let (bound, mut call) = (given.bind(ir)?, given.clone());
        for (at, (id, input)) in ir.inputs().enumerate() {
            let data = match (bound.arrays[at], bound.buffers[at], input.fed_by) {
                (Some(array), ..) => array.clone(),
                (None, None, Some(_)) => random::input(ir, &bound.arguments, id, input)?,
                _ => continue,
            };
            call = call.input_buffer(&ir.funcs[id].name, &data.into());
        }
        let set = || {
            let buffers = ir.outputs.iter().zip(pipeline.outputs()).map(|(output, port)| {
                Ok(Buffer::new(port.ty, &evaluate::extents(ir, &bound.arguments, &output.extents)?))
            });
            buffers.collect::<Result<Vec<_>, Diagnostic>>()
        };
        Ok(Self { call, sets: [set()?, set()?] })
    }
}

fn joined(mut earlier: Prints, mut later: Prints) -> Prints {
    let kept = later.lines.len().min(MOST_PRINTS - earlier.lines.len());
    earlier.dropped += later.dropped + (later.lines.len() - kept) as u64;
    earlier.lines.extend(later.lines.drain(..kept));
    earlier
}
