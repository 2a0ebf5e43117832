//! A generated case: text with enough structure left in it to be shrunk.

use std::fmt;

use tintype_ir::Type;

/// Text in which each `$` stands for a part.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Any expression of this type may take its place and keep the result specified.
    pub ty: Option<Type>,
    pub template: String,
    pub parts: Vec<Node>,
}

impl Node {
    pub fn typed(ty: Type, template: impl Into<String>, parts: impl Into<Vec<Node>>) -> Self {
        Self { ty: Some(ty), template: template.into(), parts: parts.into() }
    }

    pub fn fixed(template: impl Into<String>, parts: impl Into<Vec<Node>>) -> Self {
        Self { ty: None, template: template.into(), parts: parts.into() }
    }

    /// `parts`, with commas between them.
    pub fn list(parts: Vec<Node>) -> Self {
        Self::fixed(vec!["$"; parts.len()].join(", "), parts)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.parts.iter();
        for text in self.template.split('$') {
            f.write_str(text)?;
            parts.next().map_or(Ok(()), |part| part.fmt(f))?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Case {
    /// The sizes and params, as the `#! run` header gives them.
    pub run: Vec<(String, i64)>,
    /// Options of `tintype run`, as the `#! flags` header gives them.
    pub flags: Vec<&'static str>,
    pub statements: Vec<Node>,
    pub schedule: Option<Schedule>,
    /// Whether each `f32` in the statements stands for `f64`.
    pub is_double: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    pub auto: bool,
    /// One statement each.
    pub directives: Vec<String>,
}

/// The case as a `.tin` file, with the headers of the conformance suite.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run: Vec<String> = self.run.iter().map(|(name, value)| format!("{name}={value}")).collect();
        writeln!(f, "#! run {}", run.join(","))?;
        if !self.flags.is_empty() {
            writeln!(f, "#! flags {}", self.flags.join(" "))?;
        }
        let float = if self.is_double { "f64" } else { "f32" };
        self.statements
            .iter()
            .try_for_each(|statement| writeln!(f, "{}", statement.to_string().replace("f32", float)))?;
        if let Some(schedule) = &self.schedule {
            writeln!(f, "\nschedule {}{{", if schedule.auto { "auto " } else { "" })?;
            schedule.directives.iter().try_for_each(|directive| writeln!(f, "  {directive}"))?;
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}
