//! Every public `def` of a standard module is held to a recorded result.

use std::fs;

use crate::workspace;

/// The stem and the code, without comments, of each `.tin` file in a folder.
fn sources(folder: &str) -> Vec<(String, String)> {
    let paths = fs::read_dir(workspace::root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let sources = paths.filter(|path| path.extension() == Some("tin".as_ref())).map(|path| {
        let text = fs::read_to_string(&path).unwrap();
        let code: Vec<_> = text.lines().filter_map(|line| line.split('#').next()).collect();
        (path.file_stem().unwrap().display().to_string(), code.join("\n"))
    });
    sources.collect()
}

#[test]
fn every_public_def_is_used_by_a_case() {
    let (mut cases, jobs) = (sources("tests/library"), sources("examples/jobs"));
    for (job, _) in &jobs {
        assert!(cases.iter().any(|(case, _)| case.strip_prefix("job_") == Some(job)), "the job {job} has no case");
    }
    cases.extend(jobs);
    let is_separator = |mark: char| !mark.is_alphanumeric() && mark != '_' && mark != '.';
    let used: Vec<_> = cases.iter().flat_map(|(_, code)| code.split(is_separator)).collect();
    let mut defs = Vec::new();
    for (module, code) in sources("core/syntax/std") {
        let names = code.lines().filter_map(|line| line.strip_prefix("def ")?.split('(').next());
        defs.extend(names.filter(|name| !name.starts_with('_')).map(|name| format!("{module}.{name}")));
    }
    assert!(!defs.is_empty());
    defs.retain(|def| !used.contains(&def.as_str()));
    assert!(defs.is_empty(), "no case in tests/library uses {defs:#?}");
}
