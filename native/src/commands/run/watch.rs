//! `run --watch`: runs again whenever a file that the run reads has changed.
//!
//! It polls, because editors save by renaming, and notifications miss that and network drives.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use super::RunOptions;
use crate::call::bindings::split_name;
use crate::call::listing::{self, Skipped};
use crate::console;
use crate::source::Source;

const INTERVAL: Duration = Duration::from_millis(200);

/// Each file with its length and when it was modified, if it is there.
type Snapshot = Vec<(PathBuf, Option<(u64, Option<SystemTime>)>)>;

/// Reports each run's errors, and goes on until a signal stops it.
pub fn watch(options: &RunOptions) -> ! {
    loop {
        // Taken before the run, so that a change during it counts.
        let mut seen = snapshot(named_files(options));
        let source = Source::read(&options.call.file);
        let sources: Vec<PathBuf> = source.iter().flat_map(Source::import_paths).map(PathBuf::from).collect();
        seen.extend(snapshot(sources.clone()));
        let status = match source {
            Ok(source) => {
                let result = source.parse().and_then(|pipeline| super::run(&source, &pipeline, options));
                result.map_or_else(|failure| source.report(failure), |()| 0)
            }
            Err(failure) => Source::default().report(failure),
        };
        let outcome = if status == 0 { "done" } else { "failed" };
        console::eprintln(&format!("{outcome}; watching for changes (Ctrl-C stops)"));

        let look = || {
            thread::sleep(INTERVAL);
            snapshot([named_files(options), sources.clone()].concat())
        };
        // During a save a file may be missing or half written, so a change counts only once two polls agree.
        let mut last = seen.clone();
        while std::mem::replace(&mut last, look()) != last || last == seen {}
        let changed = last.iter().find(|file| !seen.contains(file)).or(seen.iter().find(|file| !last.contains(file)));
        changed.inspect(|(path, _)| console::eprintln(&format!("note: {} has changed", path.display())));
    }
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
