//! The text of one expression.

use std::collections::BTreeMap;

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::limits::MAX_SOURCE_BYTES;

use super::let_insertion::LetInsertion;
use super::{LoopShape, NameAllocator, Operator, Term, TermKind, Variable};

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
        let (lets, value) = (self.lets(scope)?, self.node(value)?);
        Ok(if lets.is_empty() { value } else { block(&(lets + &value)) })
    }

    fn lets(&mut self, scope: usize) -> Result<String, Diagnostic> {
        let mut lets = String::new();
        for &node in &self.let_insertion.scopes[scope].lets {
            let (text, name) = (self.node(node)?, self.next_name());
            lets += &format!("let {name} = {text};\n");
            self.names[node] = Some(name);
        }
        Ok(lets)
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
            TermKind::Reduction(name, leading, variables) => self.reduction(name, *leading, variables, at)?,
            TermKind::Element => {
                let array = self.operand(operands[0], |precedence| precedence == Precedence::Primary)?;
                format!("{array}[{}]", self.node(operands[1])?)
            }
            TermKind::Loop(shape) => self.sequential_loop(shape, at)?,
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

    fn reduction(
        &mut self,
        name: &str,
        leading: usize,
        variables: &[Variable],
        at: usize,
    ) -> Result<String, Diagnostic> {
        let node = &self.let_insertion.nodes[at];
        self.context.reductions.extend((name != TermKind::ARRAY).then(|| node.term.clone()));
        let (leading, rest) = node.operands.split_at(leading);
        let leading = leading.iter().map(|&it| Ok(self.node(it)? + ", ")).collect::<Result<String, Diagnostic>>()?;
        let (ranges, inner) = rest.split_at(variables.len());
        let ranges = ranges.iter().map(|&range| self.node(range)).collect::<Result<Vec<_>, _>>()?;
        let value = self.scope(node.scopes[0], inner[0])?;
        let condition = inner.get(1).map(|&condition| self.scope(node.scopes[1], condition)).transpose()?;
        let domain = domain(variables.iter().zip(ranges), condition);
        Ok(if name == TermKind::ARRAY {
            format!("[{value}{domain}]")
        } else {
            format!("{name}({leading}{value}{domain})")
        })
    }

    /// Each step first names the values of the `var`s, so that its assignments take effect all at once.
    fn sequential_loop(&mut self, shape: &LoopShape, at: usize) -> Result<String, Diagnostic> {
        let node = &self.let_insertion.nodes[at];
        let (states, mut rest, mut stores) = (&shape.bound[1..], &node.operands[1..], shape.stores.iter());
        let vars: Vec<String> = states.iter().map(|_| self.next_name()).collect();
        let mut next_value = || {
            let own;
            (own, rest) = rest.split_at(1 + 3 * stores.next().copied().unwrap_or(0));
            own
        };
        let assign = |this: &mut Self, keyword: &str, next_value: &mut dyn FnMut() -> Vec<usize>| {
            let mut text = String::new();
            for (var, state) in vars.iter().zip(states) {
                let parts = next_value().into_iter().map(|part| this.node(part)).collect::<Result<Vec<_>, _>>()?;
                if *parts[0] != *state.name {
                    text += &format!("{keyword}{var} = {};\n", parts[0]);
                }
                for store in parts[1..].chunks(3) {
                    text += &format!("if {} {{ {var}[{}] = {} }};\n", store[2], store[0], store[1]);
                }
            }
            Ok::<_, Diagnostic>(text)
        };
        let firsts = assign(self, "var ", &mut || next_value().to_vec())?;
        let range = self.node(node.operands[0])?;
        let mut body: String =
            vars.iter().zip(states).map(|(var, state)| format!("let {} = {var};\n", state.name)).collect();
        body += &self.lets(node.scopes[0])?;
        for _ in 0..shape.exits {
            let when = self.node(next_value()[0])?;
            body += &format!("if {when} {};\n", block(&(assign(self, "", &mut || next_value().to_vec())? + "break")));
        }
        body += &assign(self, "", &mut || next_value().to_vec())?;
        let results = Vec::from_iter(shape.results.iter().map(|&state| &*vars[state])).join(", ");
        Ok(block(&format!("{firsts}for {} in {range} {};\n({results})", shape.bound[0].name, block(&body))))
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
