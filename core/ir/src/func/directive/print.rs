//! The one printer of `schedule { ... }` blocks: for written schedules, the Rust builder's and the compiler's own.

use super::DirectiveSpec;

const LINE_WIDTH: usize = 78;

/// Joins consecutive directives on one stage into a chain. The caller spells Funcs and numbers.
pub struct SchedulePrinter {
    text: String,
    /// The stage that the pending calls apply to, as it is written.
    receiver: String,
    calls: Vec<String>,
}

impl SchedulePrinter {
    pub fn new(auto: bool) -> Self {
        let text = if auto { "schedule auto {\n" } else { "schedule {\n" }.to_owned();
        Self { text, receiver: String::new(), calls: Vec::new() }
    }

    pub fn directive(&mut self, func: &str, stage: usize, spec: &DirectiveSpec, args: &[String]) {
        let receiver = Self::stage_name(func, stage);
        if receiver != self.receiver {
            self.end_chain("");
            self.receiver = receiver;
        }
        self.calls.push(format!(".{}({})", spec.name, args.join(", ")));
    }

    /// Names the Func that the last directive returned.
    pub fn bind(&mut self, name: &str) {
        self.end_chain(&format!("{name} = "));
    }

    pub fn finish(mut self) -> String {
        self.end_chain("");
        self.text + "}\n"
    }

    /// `f` for the first definition, and `f.update(n)` for an update.
    pub fn stage_name(func: &str, stage: usize) -> String {
        stage.checked_sub(1).map_or_else(|| func.to_owned(), |update| format!("{func}.update({update})"))
    }

    fn end_chain(&mut self, binding: &str) {
        let mut calls = self.calls.drain(..);
        let Some(first) = calls.next() else { return };
        let mut line = format!("  {binding}{}{first}", self.receiver);
        for call in calls {
            if line.chars().count() + call.chars().count() > LINE_WIDTH {
                self.text += &(std::mem::replace(&mut line, "    ".into()) + "\n");
            }
            line += &call;
        }
        self.text += &(line + "\n");
    }
}
