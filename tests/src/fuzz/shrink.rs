//! Makes a failing case as small as it can, one edit at a time.

use super::case::{Case, Node};

/// The most candidates that are tried, so that a slow case still ends.
const MAX_ATTEMPTS: usize = 3000;

/// Candidates may be invalid; `still_fails` must then say no.
pub fn shrink(mut case: Case, mut still_fails: impl FnMut(&Case) -> bool) -> Case {
    let mut attempts = 0;
    loop {
        let before = case.clone();
        for edits in [fewer_lines, smaller_sizes, simpler_expressions] {
            let (mut candidates, mut next) = (edits(&case), 0);
            while next < candidates.len() && attempts < MAX_ATTEMPTS {
                attempts += 1;
                if still_fails(&candidates[next]) {
                    case = candidates.swap_remove(next);
                    candidates = edits(&case);
                } else {
                    next += 1;
                }
            }
        }
        if case == before {
            return case;
        }
    }
}

fn edited(case: &Case, edit: impl FnOnce(&mut Case)) -> Case {
    let mut case = case.clone();
    edit(&mut case);
    case
}

/// Later lines go first, since they depend on earlier ones.
fn fewer_lines(case: &Case) -> Vec<Case> {
    let mut candidates = Vec::new();
    if let Some(schedule) = &case.schedule {
        for index in (0..schedule.directives.len()).rev() {
            let mut schedule = schedule.clone();
            schedule.directives.remove(index);
            candidates.push(Case { schedule: Some(schedule), ..case.clone() });
        }
    }
    candidates.extend((0..case.run.len()).map(|index| edited(case, |case| drop(case.run.remove(index)))));
    for index in (0..case.statements.len()).rev() {
        candidates.push(edited(case, |case| drop(case.statements.remove(index))));
    }
    candidates.extend((0..case.flags.len()).map(|index| edited(case, |case| _ = case.flags.remove(index))));
    candidates
}

fn smaller_sizes(case: &Case) -> Vec<Case> {
    let smaller = |(index, &(_, value)): (usize, &(String, i64))| {
        let sizes = [1, value / 2, value - 1].into_iter().filter(move |&size| 0 < size && size < value);
        sizes.map(move |size| edited(case, |case| case.run[index].1 = size))
    };
    case.run.iter().enumerate().flat_map(smaller).collect()
}

fn simpler_expressions(case: &Case) -> Vec<Case> {
    let simpler = |(index, statement): (usize, &Node)| {
        variants(statement).into_iter().map(move |node| edited(case, |case| case.statements[index] = node))
    };
    case.statements.iter().enumerate().rev().flat_map(simpler).collect()
}

/// `node` with one expression in it replaced by a constant, or by an expression from inside that one.
fn variants(node: &Node) -> Vec<Node> {
    let mut found = Vec::new();
    if let Some(ty) = node.ty.filter(|_| !node.parts.is_empty()) {
        found.push(Node::typed(ty, format!("{ty}(1)"), []));
        let mut inside: Vec<&Node> = node.parts.iter().collect();
        while let Some(part) = inside.pop() {
            if part.ty == node.ty { found.push(part.clone()) } else { inside.extend(&part.parts) }
        }
    }
    for (index, part) in node.parts.iter().enumerate() {
        found.extend(variants(part).into_iter().map(|variant| {
            let mut node = node.clone();
            node.parts[index] = variant;
            node
        }));
    }
    found
}
