//! A driver that fails part of the way through a run, at each of its calls in turn.

use crate::info::{Machine, REFUSING};
use crate::{Finished, npy};

const OUT_OF_HOST_MEMORY: &str = "-1";
const OUT_OF_DEVICE_MEMORY: &str = "-2";
const DEVICE_LOST: &str = "-4";
const UNKNOWN: &str = "-13";
const LENGTH: usize = 600_000;

#[test]
fn every_fault_is_an_error_that_names_it_and_leaves_no_output() {
    let machine = Machine::with(&[REFUSING]);
    machine.folder.write("v.npy", npy("|u1", &format!("({LENGTH},)"), &vec![4; LENGTH]));
    let faults = [
        ("vkAllocateMemory", OUT_OF_DEVICE_MEMORY, "memory"),
        ("vkCreateBuffer", OUT_OF_HOST_MEMORY, "memory"),
        ("vkQueueSubmit", DEVICE_LOST, "lost"),
        ("vkWaitSemaphores", DEVICE_LOST, "lost"),
        ("vkCreateComputePipelines", UNKNOWN, "compile the kernel `f`"),
    ];
    for (function, result, phrase) in faults {
        let mut errors = Vec::new();
        for successes in 0.. {
            // In tiles, so that there are several submissions.
            let mut command = machine.command("run p.tin --in v.npy --out f.npy --backend vulkan --memory 1");
            command.env("FAILING", function).env("REFUSAL", result).env("SUCCESSES", successes.to_string());
            let finished = Finished::of(&mut command);

            assert!(!finished.stderr.contains("panicked"), "{function} after {successes}: {}", finished.stderr);
            if finished.status == Some(0) {
                break;
            }
            errors.push(finished.expect(1, &["error: "]).stderr);
            assert!(!machine.folder.listing().contains(&"f.npy".into()));
        }
        assert!(errors.last().is_some_and(|last| last.contains(phrase)), "{function}: {errors:#?}");
        assert!(machine.folder.read_npy("f.npy").1 == vec![5; LENGTH], "{function} left a wrong result");
        std::fs::remove_file(machine.folder.0.path().join("f.npy")).unwrap();
    }
}
