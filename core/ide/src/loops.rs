//! The loops that a half-written directive can name. The call is finished in a way that parses, and the schedule
//! is asked about that directive.

use tintype_compiler::schedule::nest::Axis;
use tintype_compiler::schedule::trial::Trial;
use tintype_ir::{DirectiveKind, LoopKind};
use tintype_syntax::query::probe;

use super::context::{Call, Context, close_brackets};

/// The schedule with `finished` in the place of `call`.
fn trial(context: &Context, call: &Call, finished: &str) -> Option<(Trial, DirectiveKind)> {
    let start = call.callee.span.start;
    let (before, line_end) = (&context.source[..start as usize], context.source.len() - context.later_lines().len());
    // The rest of the chain matters too, if the call is closed.
    let after = context.source[context.word.end as usize..line_end].split_once(')').map_or("", |(_, after)| after);
    [after, ""].into_iter().find_map(|after| {
        let (pipeline, _) = probe(&close_brackets([before, finished, after, context.later_lines()].concat()), 0);
        let directives = &pipeline.schedule.as_ref()?.directives;
        let index = directives.iter().position(|directive| directive.span.start == start)?;
        Some((Trial::new(&pipeline, index)?, directives[index].kind.clone()))
    })
}

fn described(axis: &Axis) -> (String, String) {
    let kind = match axis.kind {
        LoopKind::Serial => "loop",
        LoopKind::Unrolled => "unrolled loop",
        LoopKind::Vectorized => "vector loop",
        LoopKind::GpuBlocks => "block loop",
        LoopKind::GpuThreads => "thread loop",
    };
    (axis.name.clone(), kind.to_owned())
}

/// The stage's loops where the call stands in the schedule, innermost first.
pub fn present(context: &Context, call: &Call) -> Vec<(String, String)> {
    trial(context, call, "reorder(_)").map_or(vec![], |(trial, _)| trial.loops.iter().map(described).collect())
}

/// The loops of `host` where a `compute_at` or a `store_at` is legal.
pub fn of_host(context: &Context, call: &Call, host: &str) -> Vec<(String, String)> {
    match trial(context, call, &format!("{}({host}, _)", call.callee.text)) {
        Some((trial, DirectiveKind::ComputeAt(host, _) | DirectiveKind::StoreAt(host, _))) => {
            trial.legal_loops(trial.resolve(host), is_store(call)).iter().map(described).collect()
        }
        _ => vec![],
    }
}

/// The Funcs that have such a loop, each with the names of those loops.
pub fn hosts(context: &Context, call: &Call) -> Vec<(String, Vec<String>)> {
    let Some((trial, _)) = trial(context, call, "compute_root()") else { return vec![] };
    let hosts = trial.possible_hosts().into_iter().map(|(host, name)| {
        (name, trial.legal_loops(host, is_store(call)).into_iter().map(|axis| axis.name).collect::<Vec<_>>())
    });
    hosts.filter(|(_, loops)| !loops.is_empty()).collect()
}

fn is_store(call: &Call) -> bool {
    call.callee.text == "store_at"
}
