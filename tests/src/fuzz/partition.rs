//! Plans a case under limits so tight that it has to run in tiles.

use tintype_compiler::compile::Options;
use tintype_compiler::partition;
use tintype_plan::{Role, Verified};
use tintype_runtime::{Diagnostic, DiagnosticKind};

use super::compare::reject_bugs;
use super::instance::Instance;
use super::random::Random;

/// `None` if it can't be tiled under the limits that its size picks. `whole` is its plan in one piece.
pub fn plan(instance: &Instance, whole: &Verified) -> Result<Option<Verified>, Diagnostic> {
    let buffers = whole.buffers.iter().filter(|buffer| buffer.role != Role::Log);
    let (total, largest) = buffers.fold((0, 0), |(total, largest), each| (total + each.bytes, each.bytes.max(largest)));
    let mut random = Random::new(total);
    let share = |bytes: u64, eighths: i64| (bytes * eighths as u64 / 8).max(16);
    let mut target = *whole.target();
    match random.below(4) {
        0 => target.limits.memory_bytes = whole.memory_bytes().saturating_sub(share(total, random.between(1, 4))),
        _ => target.limits.binding_bytes = share(largest, random.between(2, 7)),
    }
    let on_device = random.between(0, 255) & random.between(0, 255);
    let options = Options { target, schedule: instance.schedule };
    match partition::compile(instance.pipeline.ir(), &instance.arguments, &options, |port| {
        on_device >> (port % 8) & 1 == 1
    }) {
        Ok(compiled) => reject_bugs(&compiled.warnings).map(|()| compiled.plan.is_partitioned.then_some(compiled.plan)),
        Err(fault) if fault.kind == DiagnosticKind::Limit => Ok(None),
        Err(fault) => Err(fault),
    }
}
