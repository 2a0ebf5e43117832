//! The text of statements, and of the schedule.

use rustc_hash::FxHashMap;
use tintype_ir::SchedulePrinter;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::limits::MAX_DIMENSIONS;
use tintype_ir::literal::string_literal;

use super::expression::{Context, block, domain};
use super::{
    Argument, Assignment, Declaration, DeclarationKind, Program, Schedule, Statement, Subject, Term, TermKind,
};

type Text = Result<String, Diagnostic>;

struct ProgramUnparser<'p> {
    context: Context,
    /// Each Func's reductions, in the order in which `reduction(n)` counts them.
    reductions: FxHashMap<&'p str, Vec<Term>>,
    /// The names of the Funcs that directives return, by the directive's index.
    returned: FxHashMap<usize, String>,
}

impl Program {
    /// Fails only if the text would be too large for the front end.
    pub fn text(&self) -> Text {
        let context = Context::new(self.names());
        let mut unparser =
            ProgramUnparser { context, reductions: FxHashMap::default(), returned: FxHashMap::default() };
        let mut text = unparser.statements(&self.statements)?;
        if let Some(schedule) = &self.schedule {
            text += &unparser.schedule(schedule)?;
        }
        let builtin_aliases =
            unparser.context.builtin_aliases.iter().map(|(builtin, name)| format!("let {name} = {builtin}\n"));
        Ok(builtin_aliases.chain([text]).collect())
    }
}

impl<'p> ProgramUnparser<'p> {
    fn statements(&mut self, statements: &'p [Statement]) -> Text {
        statements.iter().map(|statement| Ok(self.statement(statement)? + "\n")).collect()
    }

    fn statement(&mut self, statement: &'p Statement) -> Text {
        Ok(match statement {
            Statement::Declare(declaration) => self.declaration(declaration)?,
            Statement::Assign(assignment) => self.assignment(assignment)?,
            Statement::Alias(name, func) => format!("{name} = {}", self.context.write(func)?),
            Statement::Let(name, value) => format!("let {name} = {}", self.context.write(value)?),
            Statement::Block { name, body, result } => {
                format!("{name} = {}", block(&format!("{}return {result}", self.statements(body)?)))
            }
            Statement::Def { name, params, body, result } => {
                let body = block(&format!("{}return {result}", self.statements(body)?));
                format!("def {name}({}) {body}", params.join(", "))
            }
            Statement::Output(name, extents) => format!("output {name}[{}]", self.context.write_all(extents)?),
            Statement::OutputTable { name, extents, columns, rows } => {
                let mut text = format!("output {name}[{}]", self.context.write_all(extents)?);
                if !columns.is_empty() {
                    text += &format!(" as ({})", columns.join(", "));
                }
                if let Some(rows) = rows {
                    text += &format!(" rows {}", self.context.write(rows)?);
                }
                text
            }
            Statement::Label(func, text) => format!("label {func} {}", string_literal(text)),
        })
    }

    fn declaration(&mut self, declaration: &Declaration) -> Text {
        let Declaration { kind, name, ty, extents, value, range, source, is_as_stored } = declaration;
        let mut text = match kind {
            DeclarationKind::Input => format!("input {name}: {ty}[{}]", self.context.write_all(extents)?),
            DeclarationKind::Param => format!("param {name}: {ty}"),
            DeclarationKind::Table => format!("table {name}: {ty}"),
        };
        if *is_as_stored {
            text += " as stored";
        }
        if let Some(value) = value {
            text += &format!(" = {}", self.rows(value, 0)?);
        }
        if let Some(range) = range {
            text += &format!(" in {}", self.context.write(range)?);
        }
        if let Some(source) = source {
            text += &format!(" from {source}");
        }
        Ok(text)
    }

    fn rows(&mut self, term: &Term, depth: usize) -> Text {
        if !matches!(term.kind(), TermKind::Tuple) || depth > MAX_DIMENSIONS.max {
            return self.context.write(term);
        }
        self.context.count_bytes("[]".len())?;
        let rows = term.operands().iter().map(|row| self.rows(row, depth + 1));
        Ok(format!("[{}]", rows.collect::<Result<Vec<_>, _>>()?.join(", ")))
    }

    fn assignment(&mut self, assignment: &'p Assignment) -> Text {
        let Assignment { func, args, operator, value, domain: over } = assignment;
        let loops = over.loops.iter().map(|(variable, range)| Ok((variable, self.context.write(range)?)));
        let loops = loops.collect::<Result<Vec<_>, Diagnostic>>()?;
        // Reductions in an update's ranges don't count towards `reduction(n)`.
        self.context.reductions.clear();
        let (args, value) = (self.context.write_all(args)?, self.context.write(value)?);
        let condition = over.condition.as_ref().map(|condition| self.context.write(condition)).transpose()?;
        self.reductions.entry(func).or_default().append(&mut self.context.reductions);
        let sign = operator.map_or("", |operator| operator.symbol());
        Ok(format!("{func}({args}) {sign}= {value}{}", domain(loops.into_iter(), condition)))
    }

    fn schedule(&mut self, schedule: &Schedule) -> Text {
        let mut printer = SchedulePrinter::new(schedule.auto);
        for (index, directive) in schedule.directives.iter().enumerate() {
            let func = self.subject(&directive.func);
            let args = directive.args.iter().map(|arg| self.argument(arg, &func)).collect::<Result<Vec<_>, _>>()?;
            printer.directive(&func, directive.stage, directive.spec, &args);
            if directive.spec.returns_func() {
                let name = self.context.names.fresh(&format!("{func}.{}", directive.spec.name));
                printer.bind(&name);
                self.returned.insert(index, name);
            }
        }
        Ok(format!("\n{}", printer.finish()))
    }

    fn subject(&self, subject: &Subject) -> String {
        match subject {
            Subject::Named(name) => name.clone(),
            Subject::Returned(by) => self.returned[by].clone(),
        }
    }

    fn argument(&mut self, argument: &Argument, func: &str) -> Text {
        match argument {
            Argument::Func(subject) => Ok(self.subject(subject)),
            Argument::Loop(name) => Ok(name.clone()),
            Argument::Number(number) => self.context.write(number),
            Argument::Reduction(wanted) => {
                let mut written = self.reductions.get(func.rsplit('.').next().unwrap_or(func)).into_iter().flatten();
                let ordinal = written.position(|each| each.identity() == wanted.identity());
                ordinal.map(|n| n.to_string()).ok_or_else(|| Diagnostic::bug("a scheduled reduction was not written"))
            }
        }
    }
}
