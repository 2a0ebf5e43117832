//! `run --watch`: runs again whenever a file that the run reads has changed.
//!
//! It polls, because editors save by renaming, and notifications miss that and network drives.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use super::RunOptions;
use crate::call::bindings::split_name;
use crate::call::listing::{self, Skipped};
use crate::console;
use crate::failure::Failure;
use crate::process::interrupt;
use crate::source::Source;

const INTERVAL: Duration = Duration::from_millis(200);

/// Each file with its length and when it was modified, if it is there.
type Snapshot = Vec<(PathBuf, Option<(u64, Option<SystemTime>)>)>;

#[derive(PartialEq)]
enum Outcome {
    Done,
    Failed,
    Superseded,
}

impl Outcome {
    fn failed(source: &Source, failure: Failure) -> Self {
        source.report(failure);
        Self::Failed
    }
}

/// Reports each run's errors, and goes on until a signal stops it.
pub fn watch(options: &RunOptions) -> ! {
    loop {
        // Taken before the run, so that a change during it counts.
        let mut seen = snapshot(named_files(options));
        let source = Source::read(&options.call.file);
        let sources: Vec<PathBuf> = source.iter().flat_map(Source::import_paths).map(PathBuf::from).collect();
        seen.extend(snapshot(sources.clone()));
        let outcome = match source {
            Ok(source) => {
                let is_text = |(path, _): &&(PathBuf, _)| *path == options.call.file || sources.contains(path);
                let run = || source.parse().and_then(|pipeline| super::run(&source, &pipeline, options));
                match until_edited(seen.iter().filter(is_text).cloned().collect(), run) {
                    Ok(()) => Outcome::Done,
                    Err(_) if interrupt::is_superseded() => Outcome::Superseded,
                    Err(failure) => Outcome::failed(&source, failure),
                }
            }
            Err(failure) => Outcome::failed(&Source::default(), failure),
        };
        console::eprintln(match outcome {
            Outcome::Done => "done; watching for changes (Ctrl-C stops)",
            Outcome::Failed => "failed; watching for changes (Ctrl-C stops)",
            Outcome::Superseded => "stopped for a newer edit",
        });

        let look = || {
            thread::sleep(INTERVAL);
            snapshot([named_files(options), sources.clone()].concat())
        };
        // During a save a file may be missing or half written, so a change counts only once two polls agree.
        let mut last = seen.clone();
        while std::mem::replace(&mut last, look()) != last || (last == seen && outcome != Outcome::Superseded) {}
        let changed = last.iter().find(|file| !seen.contains(file)).or(seen.iter().find(|file| !last.contains(file)));
        changed.inspect(|(path, _)| console::eprintln(&format!("note: {} has changed", path.display())));
    }
}

/// Stops the runs of `work` once one of the `texts` has changed. New data doesn't stop them, or data that came faster
/// than they end would give no output at all.
fn until_edited<T>(texts: Snapshot, work: impl FnOnce() -> T) -> T {
    interrupt::set_superseded(false);
    let (working, ended) = channel::<()>();
    thread::scope(|scope| {
        let poll = move || {
            while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if snapshot(texts.iter().map(|(path, _)| path.clone()).collect()) != texts {
                    return interrupt::set_superseded(true);
                }
            }
        };
        // With no thread to spare, the work just goes on to its end.
        _ = thread::Builder::new().spawn_scoped(scope, poll);
        let _working = working;
        work()
    })
}

/// What the command line names, with folders and patterns as they stand now. It needs no pipeline that parses.
fn named_files(options: &RunOptions) -> Vec<PathBuf> {
    let inputs = options
        .call
        .inputs
        .iter()
        .flat_map(|argument| split_name(argument).map(|(_, path)| path).into_iter().chain([Path::new(argument)]));
    let others = options.batch.files.iter().map(PathBuf::as_path).chain(options.image.reads().map(|(_, path)| path));
    let expand = |argument: &Path| match listing::expand(argument, options.batch.depth(), &mut Skipped::default()) {
        Some(entries) => entries.into_iter().flatten().map(|entry| entry.path).collect(),
        None => vec![argument.to_owned()],
    };
    inputs.chain(others).flat_map(expand).chain([options.call.file.clone()]).collect()
}

fn snapshot(files: Vec<PathBuf>) -> Snapshot {
    let version =
        |path: &Path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|it| (it.len(), it.modified().ok()));
    files.into_iter().map(|path| (path.clone(), version(&path))).collect()
}
