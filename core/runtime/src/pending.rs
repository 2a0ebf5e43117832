//! The signatures of `compile`, until the compiler has it. Each call is an error.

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
