//! What must hold for any bytes at all. Each check is a target of cargo-fuzz, and panics on a fault.

use tintype_runtime::link::Link;
use tintype_runtime::{Call, Diagnostic, Limits, Pipeline, ScheduleChoice, Target, render};

/// A text picks among these by its length, so that mutations reach them all. Only two sizes may be large.
const SIZES: [i32; 5] = [1, 7, 33, 256, 1500];
const TARGETS: [Target; 4] = [Target::Wgsl, Target::Cuda, Target::Js, Target::Halide];

/// The parser, and the formatter and the editor's questions, which share it.
pub fn parser(bytes: &[u8]) {
    let source = &String::from_utf8_lossy(bytes);
    let parsed = tintype_syntax::parse(source);
    check_diagnostics(source, &parsed.diagnostics);
    if let Ok(formatted) = tintype_syntax::format(source) {
        assert_eq!(tintype_syntax::format(&formatted).as_ref(), Ok(&formatted), "formatting again changes the text");
        assert_eq!(
            tintype_syntax::parse(&formatted).pipeline.is_some(),
            parsed.pipeline.is_some(),
            "formatting changes it"
        );
    }
    let offset = bytes.iter().map(|&byte| usize::from(byte)).sum::<usize>() % (source.len() + 1);
    tintype_ide::complete(source, offset);
    tintype_ide::hover(source, offset, || None);
    tintype_ide::definition(source, offset);
}

/// Bounds, scheduling, lowering and the back ends.
pub fn compiler(bytes: &[u8]) {
    let source = &String::from_utf8_lossy(bytes);
    let Ok(pipeline) = Pipeline::parse(source) else { return };
    check_diagnostics(source, &pipeline.check_schedule());
    let size = |index: usize| SIZES[(bytes.len() / (index + 1)) % if index < 2 { SIZES.len() } else { 3 }];
    let sizes = pipeline.sizes().iter().enumerate();
    let call = sizes.fold(Call::new(), |call, (index, it)| call.size(&it.name, size(index)));
    let call = call.schedule(if bytes.len().is_multiple_of(7) { ScheduleChoice::Naive } else { ScheduleChoice::File });
    let emitted = pipeline.plan(&call, Limits::WEBGPU).and_then(|planned| {
        check_diagnostics(source, planned.warnings());
        planned.loops();
        planned.schedule();
        planned.source(TARGETS[bytes.len() % TARGETS.len()])
    });
    if let Err(error) = emitted {
        check_diagnostics(source, &error.diagnostics);
    }
}

/// The bytes as a link, and as the JSON inside one, which mutations of a compressed stream would seldom reach.
pub fn link(bytes: &[u8]) {
    let unpacked = serde_json::from_slice::<Link>(bytes).ok();
    for link in Link::parse(&String::from_utf8_lossy(bytes)).into_iter().chain(unpacked) {
        assert_eq!(Link::parse(&link.url("").expect("what was read can be written")), Ok(link));
    }
}

fn check_diagnostics(source: &str, diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        let shown = render(diagnostic, "fuzzed.tin", source);
        assert!(!diagnostic.is_bug(), "{shown}");
        diagnostic.fixes.iter().for_each(|fix| _ = fix.applied_to(source));
    }
}

#[cfg(test)]
mod tests {
    use tintype_examples::{EXAMPLES, Group};

    use super::*;

    /// Drops a few bytes, or repeats them somewhere else.
    fn mutated(text: &str, random: &mut fastrand::Rng) -> Vec<u8> {
        let mut bytes = text.as_bytes().to_vec();
        let start = random.usize(..bytes.len());
        let piece = start..(start + random.usize(1..4)).min(bytes.len());
        if random.bool() {
            bytes.drain(piece);
        } else {
            let place = random.usize(..bytes.len());
            bytes.splice(place..place, text.as_bytes()[piece].iter().copied());
        }
        bytes
    }

    #[test]
    fn the_checks_hold_for_lessons_with_typos() {
        let mut random = fastrand::Rng::with_seed(1);
        for lesson in EXAMPLES.iter().filter(|example| example.group == Group::Lessons) {
            let (url, json) = (lesson.link().url("").unwrap(), serde_json::to_string(&lesson.link()).unwrap());
            for _ in 0..25 {
                let source = mutated(lesson.source, &mut random);
                parser(&source);
                compiler(&source);
                link(&mutated(&url, &mut random));
                link(&mutated(&json, &mut random));
            }
        }
    }
}
