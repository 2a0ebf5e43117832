//! The loop over a video's frames. It only submits work: other threads read the next frames and write the last ones.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::mpsc::channel;
use std::thread::{self, ScopedJoinHandle};

use tintype_runtime::info::units::pluralize;

use super::chain::Chain;
use super::reader::Frame;
use super::writer::{Results, Writer};
use crate::call::progress::{Monitor, Phase};
use crate::commands::run::RunOptions;
use crate::console;
use crate::failure::Failure;

/// Where nothing is downloaded, waiting this often bounds the device's queue.
const MAX_QUEUED_FRAMES: u64 = 8;

/// Why the frames ended early.
enum Stop {
    /// The frames so far are all that the input has.
    Input(Failure),
    Run(Failure),
    /// A stream may end in the middle of a frame.
    Output(Failure),
}

/// `in_flight` is the most frames that are being written at once.
pub fn run(mut chain: Chain, writer: Writer, in_flight: usize, options: &RunOptions) -> Result<(), Failure> {
    let mut last = None;
    let stop = thread::scope(|scope| {
        let mut writing = VecDeque::new();
        let submitted = submit_all(scope, &mut chain, &writer, &mut writing, (in_flight, options), &mut last);
        // A failure to write is of an earlier frame than any other.
        writing.into_iter().try_for_each(|thread| join(thread).map(drop)).and(submitted).err()
    });
    let frames = last.as_ref().map_or(0, |last: &Results| last.frame + 1);
    match stop {
        Some(Stop::Output(failure)) => Err(failure),
        Some(Stop::Input(failure) | Stop::Run(failure)) if frames == 0 => Err(failure),
        Some(Stop::Run(failure)) => writer.finish(frames, false).and(Err(failure)),
        Some(Stop::Input(failure)) => finish(writer, last).and(Err(failure)),
        None => chain.finish().and_then(|()| finish(writer, last)),
    }
}

type Writing<'scope> = ScopedJoinHandle<'scope, Result<bool, Failure>>;

fn submit_all<'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    chain: &mut Chain,
    writer: &'scope Writer,
    writing: &mut VecDeque<Writing<'scope>>,
    (in_flight, options): (usize, &RunOptions),
    last: &mut Option<Results>,
) -> Result<(), Stop> {
    let limit = options.frames.map(|frames| u64::from(frames.get()));
    let limit = limit.or(chain.videos.is_empty().then_some(1));
    let total = chain.videos.iter().filter_map(|video| video.count).chain(limit).min();
    // In a pipe, FFmpeg shows the progress.
    let monitor = total.filter(|_| !writer.is_piped).map(|total| (Monitor::start(writer.source), total.max(1)));
    let (first_turn, mut turn) = channel();
    _ = first_turn.send(());
    for frame in 0..limit.unwrap_or(u64::MAX) {
        let Some(data) = next_frames(chain, frame).map_err(Stop::Input)? else { break };
        // With the most in flight, the oldest frame has the buffers that this one needs.
        let must_wait = writing.len() >= in_flight;
        if let Some(thread) = writing.pop_front_if(|thread| must_wait || thread.is_finished()) {
            let goes_on = join(thread)?;
            if !goes_on {
                break;
            }
        }
        if let Some((monitor, total)) = &monitor {
            let (size, label) = (1.0 / *total as f64, format!("frame {} of {total}", frame + 1));
            monitor.set_phase(Phase { done: frame as f64 * size, size, label });
        }
        let own_number = data.first().and_then(|first| first.number);
        let number = options.video.start_number.map(|start| u64::from(start) + frame).or(own_number).unwrap_or(frame);
        let results = chain.run(frame, number, data, writer);
        let results = results.map_err(|failure| Stop::Run(failure.prefixed(&format!("frame {frame}: "))))?;
        if writer.videos.is_empty() && frame.is_multiple_of(MAX_QUEUED_FRAMES) {
            chain.finish().map_err(Stop::Run)?;
        }
        let (done, next_turn) = channel();
        let (own_turn, results) = (std::mem::replace(&mut turn, next_turn), last.insert(results).clone());
        let write = move || writer.write(&results, &own_turn).inspect(|&goes_on| _ = goes_on.then(|| done.send(())));
        let thread = thread::Builder::new().spawn_scoped(scope, write);
        writing.push_back(thread.map_err(|error| Stop::Output(Failure::no_thread(error)))?);
    }
    Ok(())
}

fn join(thread: Writing) -> Result<bool, Stop> {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic)).map_err(Stop::Output)
}

/// A frame of each video, or `None` once the shortest has ended.
fn next_frames(chain: &mut Chain, frame: u64) -> Result<Option<Vec<Frame>>, Failure> {
    let frames = chain.videos.iter_mut().map(|video| video.next_frame()).collect::<Result<Vec<_>, _>>()?;
    let name =
        |has_ended| chain.videos.iter().zip(&frames).find(|(_, it)| it.is_none() == has_ended).map(|it| &it.0.name);
    if let Some((shorter, longer)) = name(true).zip(name(false)) {
        let count = pluralize(frame as usize, "frame");
        console::eprintln(&format!("note: {shorter} ends after {count}, so the rest of {longer} is left out"));
    }
    Ok(frames.into_iter().collect())
}

fn finish(writer: Writer, last: Option<Results>) -> Result<(), Failure> {
    let frames = last.as_ref().map_or(0, |last| last.frame + 1);
    let saved = match (&last, writer.last.first()) {
        (Some(last), _) => writer.save_last(last),
        (None, Some(first)) => {
            Err(Failure::io(format!("the video has no frame to save as {}", first.out.path().display())))
        }
        (None, None) => Ok(()),
    };
    for path in writer.last.iter().map(|it| it.out.path()).filter(|_| frames > 1 && saved.is_ok()) {
        let path = path.display();
        console::eprintln(&format!("note: {path} holds the last of {frames} frames; a name with %04d saves each"));
    }
    for (_, series) in &writer.series {
        let numbers = series.numbers().unwrap_or_default();
        if let Some(&later) = numbers.iter().find(|&&number| last.as_ref().is_none_or(|last| number > last.number)) {
            console::eprintln(&format!("note: {} and any after it are from before", series.path(later).display()));
        }
    }
    writer.finish(frames, true).and(saved)
}
