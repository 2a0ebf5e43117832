//! The text of one expression.

use std::collections::BTreeMap;

use super::layout::Layout;
use super::{Form, Names, Operator, Term, Variable};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::limits::SOURCE_BYTES;

/// What the expressions of one program have in common.
pub struct Context {
    pub names: Names,
    /// Second names for the built-in functions that the program hides.
    pub stand_ins: BTreeMap<&'static str, String>,
    /// Each reduction that has been written, in the order in which the front end counts them.
    pub reductions: Vec<Term>,
    /// At most the length of the text so far.
    bytes: usize,
}

impl Context {
    pub fn new(names: Names) -> Self {
        Self { names, stand_ins: BTreeMap::new(), reductions: vec![], bytes: 0 }
    }

    /// The text of `term`. A block in it goes on over further lines, indented from the left margin.
    pub fn write(&mut self, term: &Term) -> Result<String, Diagnostic> {
        let layout = Layout::of(term)?;
        let mut writer = Writer { context: self, layout: &layout, names: vec![None; layout.sites.len()], lets: 0 };
        writer.scope(0, layout.sites.len() - 1)
    }

    pub fn write_all(&mut self, terms: &[Term]) -> Result<String, Diagnostic> {
        Ok(terms.iter().map(|term| self.write(term)).collect::<Result<Vec<_>, _>>()?.join(", "))
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), Diagnostic> {
        self.bytes += bytes;
        if self.bytes <= SOURCE_BYTES {
            return Ok(());
        }
        Err(Diagnostic::error(None, format!("the pipeline's text goes past the limit of {SOURCE_BYTES} bytes"))
            .hint("make Funcs of large expressions that are used often, and pass large data as an input"))
    }

    fn built_in(&mut self, name: &'static str) -> &str {
        if self.names.is_taken(name) {
            self.stand_ins.entry(name).or_insert_with(|| self.names.fresh(name))
        } else {
            name
        }
    }
}

/// How tightly a piece of text holds together, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Grip {
    Range,
    Infix(u8),
    Prefix,
    Whole,
}

struct Writer<'a> {
    context: &'a mut Context,
    layout: &'a Layout<'a>,
    /// For each site, its name once its `let` is written.
    names: Vec<Option<String>>,
    lets: usize,
}

impl Writer<'_> {
    fn scope(&mut self, scope: usize, value: usize) -> Result<String, Diagnostic> {
        let mut lets = String::new();
        for &site in &self.layout.scopes[scope].lets {
            let (text, name) = (self.site(site)?, self.next_name());
            lets += &format!("let {name} = {text};\n");
            self.names[site] = Some(name);
        }
        let value = self.site(value)?;
        Ok(if lets.is_empty() { value } else { block(&(lets + &value)) })
    }

    fn next_name(&mut self) -> String {
        loop {
            self.lets += 1;
            let name = format!("t{}", self.lets);
            if !self.context.names.is_taken(&name) {
                return name;
            }
        }
    }

    fn site(&mut self, at: usize) -> Result<String, Diagnostic> {
        if let Some(name) = &self.names[at] {
            return Ok(name.clone());
        }
        let site = &self.layout.sites[at];
        let operands = &site.operands[..];
        self.context.spend(if let Form::Word(word) = site.term.form() { word.len() } else { 1 })?;
        Ok(match site.term.form() {
            Form::Word(word) => word.clone(),
            Form::Variable(variable) => variable.name.to_string(),
            Form::Prefix(sign) => format!("{sign}{}", self.operand(operands[0], |grip| grip == Grip::Whole)?),
            &Form::Infix(operator) => self.infix(operator, operands[0], operands[1])?,
            &Form::Range { inclusive } => {
                let dots = if inclusive { "..=" } else { ".." };
                format!("{}{dots}{}", self.site(operands[0])?, self.site(operands[1])?)
            }
            Form::Call(func) => format!("{func}({})", self.list(operands)?),
            Form::BuiltIn(name) => {
                let args = self.list(operands)?;
                format!("{}({args})", self.context.built_in(name))
            }
            Form::Tuple => format!("({})", self.list(operands)?),
            Form::Part(part) => format!("{}[{part}]", self.operand(operands[0], |grip| grip == Grip::Whole)?),
            Form::Reduction(name, variables) => self.reduction(name, variables, at)?,
        })
    }

    fn list(&mut self, sites: &[usize]) -> Result<String, Diagnostic> {
        Ok(sites.iter().map(|&site| self.site(site)).collect::<Result<Vec<_>, _>>()?.join(", "))
    }

    /// In parentheses, unless it `holds` without.
    fn operand(&mut self, site: usize, holds: impl Fn(Grip) -> bool) -> Result<String, Diagnostic> {
        let grip = match self.layout.sites[site].term.form() {
            _ if self.names[site].is_some() => Grip::Whole,
            Form::Range { .. } => Grip::Range,
            Form::Infix(operator) => Grip::Infix(operator.precedence()),
            Form::Prefix(_) => Grip::Prefix,
            Form::Word(word) if word.starts_with('-') => Grip::Prefix,
            _ => Grip::Whole,
        };
        self.site(site).map(|text| if holds(grip) { text } else { format!("({text})") })
    }

    fn infix(&mut self, operator: Operator, left: usize, right: usize) -> Result<String, Diagnostic> {
        let own = Grip::Infix(operator.precedence());
        let left = self.operand(left, |grip| match grip {
            // `-n / 2` draws a warning.
            Grip::Prefix => operator != Operator::Div,
            _ => grip > own || (grip == own && !operator.compares()),
        })?;
        Ok(format!("{left} {} {}", operator.symbol(), self.operand(right, |grip| grip > own)?))
    }

    fn reduction(&mut self, name: &str, variables: &[Variable], at: usize) -> Result<String, Diagnostic> {
        let site = &self.layout.sites[at];
        self.context.reductions.push(site.term.clone());
        let (ranges, inner) = site.operands.split_at(variables.len());
        let ranges = ranges.iter().map(|&range| self.site(range)).collect::<Result<Vec<_>, _>>()?;
        let value = self.scope(site.scopes[0], inner[0])?;
        let condition = inner.get(1).map(|&condition| self.scope(site.scopes[1], condition)).transpose()?;
        Ok(format!("{name}({value}{})", domain(variables.iter().zip(ranges), condition)))
    }
}

/// ` for i in range, ... if condition`, or the parts of it that there are.
pub fn domain<'v>(loops: impl Iterator<Item = (&'v Variable, String)>, condition: Option<String>) -> String {
    let loops = loops
        .enumerate()
        .map(|(at, (variable, range))| format!("{} {} in {range}", if at == 0 { " for" } else { "," }, variable.name));
    loops.chain(condition.map(|condition| format!(" if {condition}"))).collect()
}

/// `lines` indented, between braces.
pub fn block(lines: &str) -> String {
    format!("{{\n{}}}", lines.lines().map(|line| format!("  {line}\n")).collect::<String>())
}
