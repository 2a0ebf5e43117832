//! A seeded fuzzer of pipelines, schedules and sizes.
//!
//! It compares the reference, the plan interpreter and a device: integers exactly, and floats within a tolerance.
//! A refused schedule is counted. Anything else that goes wrong is a failure, which is shrunk to a small `.tin` case.

mod algorithm;
mod capacity;
mod case;
mod compare;
mod expression;
mod generate;
mod gradients;
mod instance;
mod local_state;
mod nest;
mod partition;
mod products;
mod random;
mod rows;
mod schedule;
mod shrink;
mod transforms;

pub use compare::{Coverage, Failure, Tester, Verdict};

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

/// The text of the case that `seed` gives.
pub fn case_text(seed: u64) -> String {
    generate::generate(seed).to_string()
}

/// The case that `seed` gives, which ends in `failure`, shrunk for up to `time` and with a comment on what goes wrong.
pub fn shrunk_text(tester: &Tester, seed: u64, mut failure: Failure, time: Duration) -> String {
    let start = Instant::now();
    let verdict = |candidate: &case::Case| (start.elapsed() < time).then(|| tester.verdict(&candidate.to_string()));
    let case = shrink::shrink(generate::generate(seed), |candidate| match verdict(candidate) {
        Some(Verdict::Failed(found)) if found.kind == failure.kind => {
            failure = found;
            true
        }
        _ => false,
    });
    let detail: String = failure.detail.lines().map(|line| format!("# {line}\n")).collect();
    format!("# Shrunk from seed {seed}: {}\n{detail}{case}", failure.kind)
}

#[derive(Debug, Default)]
pub struct Summary {
    pub agreed: usize,
    pub coverage: Coverage,
    /// The seeds, by the message of the refusal or the kind of the failure.
    pub refused: BTreeMap<String, Vec<u64>>,
    pub failed: BTreeMap<String, Vec<u64>>,
}

impl Summary {
    pub fn record(&mut self, seed: u64, verdict: &Verdict) {
        match verdict {
            Verdict::Agreed(Coverage { tiled, in_capacity, kernels, clamped }) => {
                self.agreed += 1;
                self.coverage.tiled += tiled;
                self.coverage.in_capacity += in_capacity;
                self.coverage.kernels += kernels;
                self.coverage.clamped += clamped;
            }
            Verdict::Refused(message) => self.refused.entry(compare::pattern(message)).or_default().push(seed),
            Verdict::Failed(failure) => self.failed.entry(failure.kind.clone()).or_default().push(seed),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Coverage { tiled, in_capacity, kernels, clamped } = self.coverage;
        write!(f, "{} agreed, {tiled} in tiles too and {in_capacity} within a capacity; ", self.agreed)?;
        writeln!(f, "{clamped} of their {kernels} kernels took a clamp")?;
        for (title, groups) in [("refused", &self.refused), ("failed", &self.failed)] {
            writeln!(f, "{} {title}", groups.values().map(Vec::len).sum::<usize>())?;
            for (message, seeds) in groups {
                writeln!(f, "{:6}  {message}, at {:?}", seeds.len(), &seeds[..seeds.len().min(3)])?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_agreement(tester: &Tester, seeds: std::ops::Range<u64>) -> Coverage {
        let mut summary = Summary::default();
        for seed in seeds.clone() {
            match tester.verdict(&case_text(seed)) {
                Verdict::Failed(failure) => panic!("{}", shrunk_text(tester, seed, failure, Duration::from_secs(60))),
                verdict => summary.record(seed, &verdict),
            }
        }
        assert!(summary.agreed >= seeds.count() * 3 / 4, "too many schedules were refused:\n{summary}");
        summary.coverage
    }

    #[test]
    fn the_interpreter_and_the_cpu_agree_with_the_reference() {
        let coverage = assert_agreement(&Tester::default(), 0..300);
        assert!(coverage.tiled > 75 && coverage.in_capacity > 75, "{coverage:?}");
        assert!(coverage.clamped < coverage.kernels / 10, "{coverage:?}");
    }

    #[test]
    fn the_device_agrees_with_the_reference() {
        assert_agreement(
            &Tester::on(tintype_runtime::Backend::Vulkan).expect("the tests need a Vulkan driver"),
            324..344,
        );
    }

    #[test]
    fn cases_that_once_failed_agree() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("regressions");
        let paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!paths.is_empty());
        let tester = Tester::on(tintype_runtime::Backend::Vulkan).expect("the tests need a Vulkan driver");
        for path in paths {
            let verdict = tester.verdict(&std::fs::read_to_string(&path).unwrap());
            assert!(matches!(verdict, Verdict::Agreed(_)), "{}: {verdict:?}", path.display());
        }
    }

    #[test]
    fn the_cases_use_every_directive() {
        let all: String = (0..400).map(case_text).collect();
        let directives = "compute_root compute_inline compute_at store_root store_at split tile fuse reorder unroll \
                          vectorize gpu_blocks gpu_threads gpu_single_thread gpu_tile update atomic rfactor in pair_with bound \
                          reorder_storage reduction gpu_scan split_off wavefront gpu_prefetch gpu_tensor_cores \
                          gpu_reduce gpu_single_block join compute_with hoist";
        for directive in directives.split(' ') {
            assert!(all.contains(&format!(".{directive}(")), "no case uses {directive}");
        }
    }

    #[test]
    fn shrinking_keeps_only_what_the_fault_needs() {
        let has_fault = |case: &case::Case| {
            let text = case.to_string();
            text.contains("argmin(") && instance::Instance::prepare(&text).is_ok()
        };
        // Some families of cases are fixed lines, with no expressions to simplify.
        let is_tree = |case: &case::Case| case.statements.iter().any(|statement| !statement.parts.is_empty());
        let case = (0..).map(generate::generate).filter(is_tree).find(has_fault).expect("some case has an argmin");
        let shrunk = shrink::shrink(case.clone(), has_fault);
        assert!(has_fault(&shrunk));
        assert!(shrunk.to_string().len() * 2 < case.to_string().len(), "{shrunk}");
        assert!(shrunk.schedule.is_none_or(|schedule| schedule.directives.is_empty()));
    }
}
