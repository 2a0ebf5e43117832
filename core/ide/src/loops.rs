//! The loops that a half-written directive can name. The call is completed in a way that parses, and the compiler is
//! asked about that directive.

use tintype_compiler::check::{HostDirective, Trial};
use tintype_compiler::schedule::nest::Axis;
use tintype_ir::{DirectiveKind, DirectiveSpec, LoopKind, Primitive};
use tintype_syntax::query::probe;

use super::context::{Call, Context, close_brackets};

/// The schedule with `completed` in the place of `call`, and what that parses to.
fn trial(context: &Context, call: &Call, completed: &str) -> Option<(Trial, DirectiveKind)> {
    let start = call.callee.span.start;
    let (before, line_end) = (&context.source[..start as usize], context.source.len() - context.later_lines().len());
    // The rest of the chain matters too, if the call is closed.
    let after = context.source[context.word.end as usize..line_end].split_once(')').map_or("", |(_, after)| after);
    [after, ""].into_iter().find_map(|after| {
        let text = close_brackets([before, completed, after, context.later_lines()].concat());
        let (pipeline, _) = probe(context.with_text(&text), 0);
        let directives = &pipeline.schedule.as_ref()?.directives;
        let index = directives.iter().position(|directive| directive.span.is_some_and(|span| span.start == start))?;
        Some((Trial::new(&pipeline, index)?, directives[index].kind.clone()))
    })
}

/// A loop's name and its kind.
fn describe(axis: &Axis) -> (String, String) {
    let kind = match axis.kind {
        LoopKind::Serial => "loop",
        LoopKind::Unrolled => "unrolled loop",
        LoopKind::Vectorized => "vector loop",
        LoopKind::GpuBlocks => "block loop",
        LoopKind::GpuThreads => "thread loop",
    };
    (axis.var.to_string(), kind.to_owned())
}

/// The stage's loops where the call stands in the schedule, innermost first.
pub fn present(context: &Context, call: &Call) -> Vec<(String, String)> {
    trial(context, call, "reorder(_)").map_or(vec![], |(trial, _)| trial.loops().iter().map(describe).collect())
}

/// The loops of `host` where a `compute_at` or a `store_at` is legal.
pub fn of_host(context: &Context, call: &Call, spec: &DirectiveSpec, host: &str) -> Vec<(String, String)> {
    match trial(context, call, &format!("compute_at({host}, _)")) {
        Some((trial, DirectiveKind::ComputeAt { host, .. })) => {
            trial.legal_loops(trial.resolve(host), host_directive(spec)).iter().map(describe).collect()
        }
        _ => vec![],
    }
}

/// The Funcs that have such a loop, each with the names of those loops.
pub fn hosts(context: &Context, call: &Call, spec: &DirectiveSpec) -> Vec<(String, Vec<String>)> {
    let Some((trial, _)) = trial(context, call, "compute_root()") else { return vec![] };
    let hosts = trial.possible_hosts().into_iter().map(|(host, name)| {
        let loops = trial.legal_loops(host, host_directive(spec));
        (name, loops.iter().map(|axis| axis.var.to_string()).collect::<Vec<_>>())
    });
    hosts.filter(|(_, loops)| !loops.is_empty()).collect()
}

fn host_directive(spec: &DirectiveSpec) -> HostDirective {
    if std::ptr::eq(spec, Primitive::StoreAt.spec()) { HostDirective::StoreAt } else { HostDirective::ComputeAt }
}
