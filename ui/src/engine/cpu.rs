//! Has workers compute a run on the CPU, each its band of the outputs.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::Poll;

use tintype_runtime::{Array, Buffer, Diagnostic, Error, Prints};

use crate::platform::Platform;
use crate::worker::{self, Band, Evaluate, Evaluation, Input, Workload};

static SENT: Mutex<SentArrays> = Mutex::new(SentArrays { next_id: 0, arrays: Vec::new() });

/// The arrays that workers should have. None can change while it is listed here.
struct SentArrays {
    next_id: u64,
    /// Each with its id, and a bit for each worker that it went to.
    arrays: Vec<(Weak<Array>, u64, u64)>,
}

impl SentArrays {
    /// The array's id, and whether this is its first time at the worker.
    fn note(&mut self, array: &Arc<Array>, worker: usize) -> (u64, bool) {
        self.arrays.retain(|(known, ..)| known.strong_count() > 0);
        let (_, id, workers) = match self.arrays.iter().position(|(known, ..)| known.as_ptr() == Arc::as_ptr(array)) {
            Some(index) => &mut self.arrays[index],
            None => {
                self.next_id += 1;
                self.arrays.push_mut((Arc::downgrade(array), self.next_id, 0))
            }
        };
        (*id, std::mem::replace(workers, *workers | 1 << worker) & 1 << worker == 0)
    }
}

pub async fn run(platform: &dyn Platform, work: &Workload, count: usize, outputs: &[Buffer]) -> Result<Prints, Error> {
    if count == 1 {
        let whole = evaluate(platform, work, Band::WHOLE).await?;
        outputs.iter().zip(whole.outputs).try_for_each(|(buffer, array)| buffer.write(array))?;
        return Ok(whole.prints);
    }
    let bands = (0..count).map(|index| Band { index, count });
    let mut pending = Vec::from_iter(bands.map(|band| (band, Box::pin(evaluate(platform, work, band)))));
    let wholes = outputs.iter().map(|buffer| Array::zeros(buffer.ty(), buffer.extents().to_vec()));
    let mut wholes = wholes
        .collect::<Result<Vec<_>, _>>()
        .map_err(|_| Diagnostic::out_of_memory(None, "there is not enough memory for the outputs"))?;
    while !pending.is_empty() {
        let (index, evaluation) = poll_fn(|context| {
            let finished = pending.iter_mut().enumerate().find_map(|(index, (_, work))| {
                let Poll::Ready(evaluation) = work.as_mut().poll(context) else { return None };
                Some((index, evaluation))
            });
            finished.map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        let (band, _) = pending.swap_remove(index);
        for (whole, part) in wholes.iter_mut().zip(evaluation?.outputs) {
            band.of(whole.ty(), whole.extents()).paste(&part, whole);
        }
    }
    outputs.iter().zip(wholes).try_for_each(|(buffer, array)| buffer.write(array))?;
    Ok(Prints::default())
}

async fn evaluate(platform: &dyn Platform, work: &Workload, band: Band) -> Result<Evaluation, Error> {
    // A worker that has been stopped and replaced has nothing.
    for sends_all in [false, true] {
        let inputs = work.inputs.iter().map(|(name, array)| {
            let (id, is_new) = SENT.lock().unwrap_or_else(PoisonError::into_inner).note(array, band.index);
            Input { name: name.clone(), id, data: (is_new || sends_all).then(|| array.clone()) }
        });
        let question = Evaluate { subject: work.subject.clone(), band, inputs: inputs.collect() };
        if let Some(evaluation) = worker::ask_with(platform, question, Some(band.index), None).await? {
            return Ok(evaluation);
        }
    }
    Err(Diagnostic::bug("a worker lost the inputs that it was sent").into())
}
