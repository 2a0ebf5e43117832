//! The signatures of `front` and `compile`, until the compiler has them. Each call is an error.

pub mod front {
    use tintype_compiler::{diagnostic::Diagnostic, ir::Pipeline};
    pub struct Parsed {
        pub pipeline: Option<Pipeline>,
        pub diagnostics: Vec<Diagnostic>,
    }
    pub fn parse(_: &str) -> Parsed {
        Parsed { pipeline: None, diagnostics: vec![Diagnostic::bug("there is no front end yet")] }
    }
}

pub mod compile {
    use tintype_compiler::{diagnostic::Diagnostic, ir::*, plan::*};
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum ScheduleChoice {
        File,
        Auto,
        Naive,
    }
    #[expect(dead_code)]
    pub struct Options {
        pub limits: Limits,
        pub schedule: ScheduleChoice,
    }
    pub struct Compiled {
        pub plan: Verified,
        pub loops: String,
        pub warnings: Vec<Diagnostic>,
    }
    pub fn compile(_: &Pipeline, _: &Arguments, _: &Options) -> Result<Compiled, Diagnostic> {
        Err(Diagnostic::bug("there is no lowering yet"))
    }
    pub fn check(_: &Pipeline) -> Vec<Diagnostic> {
        vec![]
    }
}
