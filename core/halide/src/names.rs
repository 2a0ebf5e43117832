//! What things are called in the Python program. A Func or a variable has the same name in Halide.

use std::collections::BTreeMap;

use tintype_plan::names::Namer;

/// Python's keywords, and what `support.py` and `build` define.
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield \
    GUARD Program f16 fenced hl np program select table target";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// An `hl.Var`.
    Var,
    /// An `hl.RVar` that a directive makes.
    RVar,
    /// A `for` name, which each definition binds anew.
    Loop,
}

pub struct Names {
    namer: Namer,
    /// The Python names for each source name. There are several if it is needed twice at once.
    variables: BTreeMap<(Kind, String), Vec<String>>,
}

impl Names {
    pub fn new() -> Self {
        Self { namer: Namer::reserving(RESERVED.split(' ')).numbering_from(2), variables: BTreeMap::new() }
    }

    pub fn fresh(&mut self, suggestion: &str) -> String {
        // Halide calls its own temporaries `t0`, `t1` and so on, without looking for clashes.
        let is_temporary = |stem: &str| stem.strip_prefix('t').is_some_and(|rest| rest.parse::<u32>().is_ok());
        self.namer.fresh_with_suffix(suggestion, |stem| if is_temporary(stem) { "_" } else { "" })
    }

    /// A variable that goes by the author's name and is not `in_use`.
    pub fn variable(&mut self, kind: Kind, written: &str, in_use: &[String]) -> String {
        let key = (kind, written.to_owned());
        if let Some(name) = self.variables.get(&key).into_iter().flatten().find(|name| !in_use.contains(name)) {
            return name.clone();
        }
        let name = self.fresh(written);
        self.variables.entry(key).or_default().push(name.clone());
        name
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &String> {
        self.variables.iter().filter(move |(key, _)| key.0 == kind).flat_map(|(_, names)| names)
    }
}
