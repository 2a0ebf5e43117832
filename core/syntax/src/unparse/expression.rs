//! The text of one expression.

use std::collections::BTreeMap;

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::limits::MAX_SOURCE_BYTES;

use super::let_insertion::LetInsertion;
use super::{NameAllocator, Operator, Term, TermKind, Variable};

/// State shared by all the expressions of one program.
pub struct Context {
    pub names: NameAllocator,
    /// Aliases for the built-in functions that the program shadows.
    pub builtin_aliases: BTreeMap<&'static str, String>,
    /// Each reduction that has been written, in the order in which the front end counts them.
    pub reductions: Vec<Term>,
    /// A lower bound on the length of the text so far.
    bytes: usize,
}

impl Context {
    pub fn new(names: NameAllocator) -> Self {
        Self { names, builtin_aliases: BTreeMap::new(), reductions: vec![], bytes: 0 }
    }

    /// The text of `term`. A block in it spans several lines, indented from column 0.
    pub fn write(&mut self, term: &Term) -> Result<String, Diagnostic> {
        let let_insertion = LetInsertion::of(term)?;
        let mut unparser = ExprUnparser {
            context: self,
            let_insertion: &let_insertion,
            names: vec![None; let_insertion.nodes.len()],
            lets: 0,
        };
        unparser.scope(0, let_insertion.nodes.len() - 1)
    }

    pub fn write_all(&mut self, terms: &[Term]) -> Result<String, Diagnostic> {
        Ok(terms.iter().map(|term| self.write(term)).collect::<Result<Vec<_>, _>>()?.join(", "))
    }

    pub fn count_bytes(&mut self, bytes: usize) -> Result<(), Diagnostic> {
        self.bytes += bytes;
        if self.bytes <= MAX_SOURCE_BYTES {
            return Ok(());
        }
        Err(Diagnostic::limit(None, format!("the pipeline's text goes past the limit of {MAX_SOURCE_BYTES} bytes"))
            .hint("make Funcs of large expressions that are used often, and pass large data as an input"))
    }

    fn builtin(&mut self, name: &'static str) -> &str {
        if self.names.is_taken(name) {
            self.builtin_aliases.entry(name).or_insert_with(|| self.names.fresh(name))
        } else {
            name
        }
    }
}

/// Loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Range,
    Infix(u8),
    Prefix,
    Primary,
}

struct ExprUnparser<'a> {
    context: &'a mut Context,
    let_insertion: &'a LetInsertion<'a>,
    /// For each node, its name once its `let` is written.
    names: Vec<Option<String>>,
    lets: usize,
}

impl ExprUnparser<'_> {
    fn scope(&mut self, scope: usize, value: usize) -> Result<String, Diagnostic> {
        let mut lets = String::new();
        for &node in &self.let_insertion.scopes[scope].lets {
            let (text, name) = (self.node(node)?, self.next_name());
            lets += &format!("let {name} = {text};\n");
            self.names[node] = Some(name);
        }
        let value = self.node(value)?;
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

    fn node(&mut self, at: usize) -> Result<String, Diagnostic> {
        if let Some(name) = &self.names[at] {
            return Ok(name.clone());
        }
        let node = &self.let_insertion.nodes[at];
        let operands = &node.operands[..];
        self.context.count_bytes(if let TermKind::Atom(atom) = node.term.kind() { atom.len() } else { 1 })?;
        Ok(match node.term.kind() {
            TermKind::Atom(atom) => atom.clone(),
            TermKind::Variable(variable) => variable.name.to_string(),
            TermKind::Prefix(sign) => {
                format!("{sign}{}", self.operand(operands[0], |precedence| precedence == Precedence::Primary)?)
            }
            &TermKind::Infix(operator) => self.infix(operator, operands[0], operands[1])?,
            &TermKind::Range { inclusive } => {
                let dots = if inclusive { "..=" } else { ".." };
                format!("{}{dots}{}", self.node(operands[0])?, self.node(operands[1])?)
            }
            TermKind::Call(func) => format!("{func}({})", self.list(operands)?),
            TermKind::Builtin(name) => {
                let args = self.list(operands)?;
                format!("{}({args})", self.context.builtin(name))
            }
            TermKind::Tuple => format!("({})", self.list(operands)?),
            TermKind::Component(component) => {
                format!("{}[{component}]", self.operand(operands[0], |precedence| precedence == Precedence::Primary)?)
            }
            TermKind::Reduction(name, variables) => self.reduction(name, variables, at)?,
        })
    }

    fn list(&mut self, nodes: &[usize]) -> Result<String, Diagnostic> {
        Ok(nodes.iter().map(|&node| self.node(node)).collect::<Result<Vec<_>, _>>()?.join(", "))
    }

    /// The node's text, parenthesised unless its precedence `binds_tightly`.
    fn operand(&mut self, node: usize, binds_tightly: impl Fn(Precedence) -> bool) -> Result<String, Diagnostic> {
        let precedence = match self.let_insertion.nodes[node].term.kind() {
            _ if self.names[node].is_some() => Precedence::Primary,
            TermKind::Range { .. } => Precedence::Range,
            TermKind::Infix(operator) => Precedence::Infix(operator.precedence()),
            TermKind::Prefix(_) => Precedence::Prefix,
            TermKind::Atom(atom) if atom.starts_with('-') => Precedence::Prefix,
            _ => Precedence::Primary,
        };
        self.node(node).map(|text| if binds_tightly(precedence) { text } else { format!("({text})") })
    }

    fn infix(&mut self, operator: Operator, left: usize, right: usize) -> Result<String, Diagnostic> {
        let own = Precedence::Infix(operator.precedence());
        let left = self.operand(left, |precedence| match precedence {
            // `-n / 2` draws a warning.
            Precedence::Prefix => operator != Operator::Div,
            _ => precedence > own || (precedence == own && !operator.compares()),
        })?;
        Ok(format!("{left} {} {}", operator.symbol(), self.operand(right, |precedence| precedence > own)?))
    }

    fn reduction(&mut self, name: &str, variables: &[Variable], at: usize) -> Result<String, Diagnostic> {
        let node = &self.let_insertion.nodes[at];
        self.context.reductions.push(node.term.clone());
        let (ranges, inner) = node.operands.split_at(variables.len());
        let ranges = ranges.iter().map(|&range| self.node(range)).collect::<Result<Vec<_>, _>>()?;
        let value = self.scope(node.scopes[0], inner[0])?;
        let condition = inner.get(1).map(|&condition| self.scope(node.scopes[1], condition)).transpose()?;
        Ok(format!("{name}({value}{})", domain(variables.iter().zip(ranges), condition)))
    }
}

/// ` for i in range, ... if condition`, leaving out an absent clause.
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
