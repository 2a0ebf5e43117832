//! The README and the pages under docs/: their pipelines run, their loop nests are true, and their links lead somewhere.
//!
//! A `tin` block that opens with `schedule` belongs to the last whole pipeline on its page. A `loops` block is the loop
//! nest of the `tin` block before it, where a line of `...` stands for any lines. Every size is [`SIZE`], unless the
//! fence gives them all, as in `tin W=64,H=8`.

use std::fs;
use std::path::{Path, PathBuf};

use tintype_compiler::explain;
use tintype_plan::Target;

use crate::cases::CaseRun;
use crate::conformance::agrees;

const SIZE: u32 = 19;

struct Page {
    path: PathBuf,
    /// All that is outside the fences.
    prose: String,
    blocks: Vec<Block>,
}

struct Block {
    line: usize,
    language: String,
    settings: String,
    text: String,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let (mut prose, mut blocks, mut open) = (String::new(), Vec::new(), None::<Block>);
        for (index, line) in fs::read_to_string(&path).unwrap().lines().enumerate() {
            match (line.trim_start().strip_prefix("```"), &mut open) {
                (Some(_), Some(_)) => blocks.extend(open.take()),
                (Some(fence), None) => {
                    let (language, settings) = fence.split_once(' ').unwrap_or((fence, ""));
                    let (language, settings) = (language.into(), settings.into());
                    open = Some(Block { line: index + 1, language, settings, text: String::new() });
                }
                (None, Some(block)) => block.text.extend([line, "\n"]),
                (None, None) => prose.extend([line, "\n"]),
            }
        }
        assert!(open.is_none(), "{} has an unclosed fence", path.display());
        Self { path, prose, blocks }
    }

    fn links(&self) -> impl Iterator<Item = &str> {
        let outside_code = self.prose.lines().flat_map(|line| line.split('`').step_by(2));
        outside_code.flat_map(|text| text.split("](").skip(1)).filter_map(|rest| Some(rest.split_once(')')?.0))
    }

    /// By GitHub's rule for a heading's anchor.
    fn has_anchor(&self, anchor: &str) -> bool {
        let mut headings = self.prose.lines().filter(|line| line.starts_with('#'));
        headings.any(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).eq(anchor.chars())
        })
    }
}

fn pages() -> Vec<Page> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.chain(["README.md", "CHANGELOG.md", "examples/README.md"].map(|path| root.join(path)));
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).map(Page::read).collect()
}

/// Gives its loop nest.
fn run_example(source: &str, settings: &str) -> Result<String, String> {
    let parsed = tintype_syntax::parse(source);
    let pipeline = parsed.pipeline.filter(|_| parsed.diagnostics.is_empty());
    let pipeline = pipeline.ok_or_else(|| format!("{:?}", parsed.diagnostics))?;
    let usual: Vec<_> = pipeline.sizes.iter().map(|size| format!("{}={SIZE}", size.name)).collect();
    let run = CaseRun::new("example", source, &if settings.is_empty() { usual.join(",") } else { settings.into() });
    let compiled =
        run.compiled(if source.contains("gpu_tensor_cores") { Target::H100_CUDA } else { Target::WEBGPU })?;
    if let Some(warning) = compiled.warnings.first() {
        return Err(warning.message.clone());
    }
    agrees(&run, &compiled.plan)?;
    Ok(explain::loops_text(&compiled))
}

fn abridges(shown: &[&str], whole: &[&str]) -> bool {
    match shown.split_first() {
        None => whole.is_empty(),
        Some((gap, rest)) if gap.trim() == "..." => (1..=whole.len()).any(|skipped| abridges(rest, &whole[skipped..])),
        Some((line, rest)) => whole.first() == Some(line) && abridges(rest, &whole[1..]),
    }
}

#[test]
fn its_pipelines_run_and_have_the_loops_that_it_shows() {
    let (mut faults, mut nests) = (Vec::new(), 0);
    for page in pages() {
        let (mut algorithm, mut sizes, mut loops) = ("", "", String::new());
        for Block { line, language, settings, text } in &page.blocks {
            let mut report = |fault: String| faults.push(format!("{}:{line}: {fault}", page.path.display()));
            match language.as_str() {
                "tin" => {
                    let source = if text.starts_with("schedule") {
                        format!("{algorithm}\n{text}")
                    } else {
                        (algorithm, sizes) = (text.split("\nschedule ").next().unwrap(), settings);
                        text.clone()
                    };
                    loops = run_example(&source, sizes).map_err(report).unwrap_or_default();
                }
                "loops" => {
                    nests += 1;
                    if !abridges(&text.lines().collect::<Vec<_>>(), &loops.lines().collect::<Vec<_>>()) {
                        report(format!("the loops are\n{loops}"));
                    }
                }
                "" if text.lines().any(|line| line.starts_with("output ") || line.starts_with("schedule ")) => {
                    report("a pipeline's fence must say `tin`".into());
                }
                _ => {}
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    assert!(nests > 0);
}

#[test]
fn its_links_lead_somewhere() {
    let (mut broken, mut followed) = (Vec::new(), 0);
    for page in pages() {
        for link in page.links().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            if !(target.exists() && (anchor.is_empty() || Page::read(target).has_anchor(anchor))) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
            followed += 1;
        }
    }
    assert!(broken.is_empty(), "\n{}", broken.join("\n"));
    assert!(followed > 0);
}
