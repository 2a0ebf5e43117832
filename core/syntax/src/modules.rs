//! Follows `import`s: parses each file that is reached, once, and refuses cycles.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::{self, MAX_IMPORTS, MAX_SOURCE_BYTES};
use tintype_ir::suggest::{closest, quoted_list, with_suggestion};

use crate::ast::{Import, Program, StatementKind};
use crate::diagnostics::Diagnostics;
use crate::lexer::string;
use crate::parser;
use crate::source_map::{Imports, SourceMap, resolve_path, standard_modules};

/// The syntax trees of a main text and of all that it imports.
pub struct Modules<'s> {
    pub sources: SourceMap<'s>,
    /// Each comes after those that it imports, so the main one is last.
    pub programs: Vec<Program<'s>>,
    /// For the name that each top-level `import` binds: an index into `programs`, unless the import failed.
    pub targets: FxHashMap<Span, Option<usize>>,
    /// If so, an imported file is likely the pipeline itself, and expanding it would only add misleading errors.
    pub has_cycle: bool,
}

impl<'s> Modules<'s> {
    pub fn parse(sources: SourceMap<'s>, diagnostics: &mut Diagnostics) -> Self {
        let mut modules = Self { sources, programs: vec![], targets: FxHashMap::default(), has_cycle: false };
        match check_size(sources) {
            Ok(()) => _ = modules.visit(&mut vec![0], diagnostics),
            Err(error) => {
                diagnostics.add(error);
                modules.programs.push(parser::parse("", 0, diagnostics));
            }
        }
        modules
    }

    pub fn main(&self) -> &Program<'s> {
        &self.programs[self.programs.len() - 1]
    }

    /// Parses the last of a `chain` of files, each of which imports the next.
    fn visit(&mut self, chain: &mut Vec<u32>, diagnostics: &mut Diagnostics) -> usize {
        let file = chain[chain.len() - 1];
        let program = parser::parse(self.sources.file(file).1, file, diagnostics);
        for import in program.imports() {
            let target = self.find(import, chain).map_err(|error| diagnostics.add(error)).ok().map(|target| {
                self.programs.iter().position(|program| program.file == target).unwrap_or_else(|| {
                    chain.push(target);
                    let index = self.visit(chain, diagnostics);
                    chain.pop();
                    index
                })
            });
            self.targets.insert(import.name.span, target);
        }
        self.programs.push(program);
        self.programs.len() - 1
    }

    fn find(&mut self, import: &Import, chain: &[u32]) -> Result<u32, Diagnostic> {
        let span = import.source.span;
        let target = match import.path(self.sources.file(span.file()).0)? {
            None => SourceMap::standard_module(import.source.text).ok_or_else(|| no_such_module(import))?,
            Some(path) => self.sources.imported(&path).ok_or_else(|| {
                let error = Diagnostic::file(span, format!("`{path}` is not among this pipeline's files"));
                match self.sources.imports.keys().next() {
                    Some(_) => error.hint(format!("its files are {}", quoted_list(self.sources.imports.keys()))),
                    None => error.hint("a link or a draft can import only the files that it holds"),
                }
            })?,
        };
        let Some(first) = chain.iter().position(|&file| file == target) else { return Ok(target) };
        self.has_cycle = true;
        let name = |&file: &u32| format!("`{}`", self.sources.file(file).0);
        let imported: Vec<String> = chain[first + 1..].iter().chain([&target]).map(name).collect();
        let message = format!("a cycle of imports: {} imports {}", name(&target), imported.join(", which imports "));
        Err(Diagnostic::definition(span, message).hint("move what they share into a file of its own"))
    }
}

impl<'s> Program<'s> {
    pub fn imports(&self) -> impl Iterator<Item = &Import<'s>> {
        self.statements.iter().filter_map(|statement| match &statement.kind {
            StatementKind::Import(import) => Some(import),
            _ => None,
        })
    }
}

impl Import<'_> {
    /// `None` for a standard module.
    fn path(&self, importer: &str) -> Result<Option<String>, Diagnostic> {
        let path = self.source.text.ends_with('"').then(|| resolve_path(importer, &string::value(self.source.text)));
        path.transpose().map_err(|error| Diagnostic { span: Some(self.source.span), ..error })
    }
}

fn no_such_module(import: &Import) -> Diagnostic {
    let (name, names) = (import.source.text, || standard_modules().map(|module| module.0));
    let error = Diagnostic::name(import.source.span, format!("there is no standard module called `{name}`"));
    with_suggestion(error, closest(name, names()))
        .hint(format!("the modules are {}; a file is imported as `import \"{name}.tin\"`", quoted_list(names())))
}

fn check_size(sources: SourceMap) -> Result<(), Diagnostic> {
    let bytes = sources.text.len() + sources.imports.values().map(String::len).sum::<usize>();
    if bytes > MAX_SOURCE_BYTES {
        return Err(limits::source_too_long(bytes));
    }
    MAX_IMPORTS.check(sources.imports.len(), Span::default())
}

/// Gathers the files that `text` imports, and those that they do. `read` gets each path from the folder of `text`.
///
/// It goes on past a file that can't be read. The errors for those are `read`'s, placed at the `import`.
pub fn load_imports(
    text: &str,
    read: &mut dyn FnMut(&str) -> Result<String, Diagnostic>,
) -> (Imports, Vec<Diagnostic>) {
    let (mut imports, mut pending, mut failures) = (Imports::new(), vec![String::new()], Vec::new());
    while let Some(importer) = pending.pop() {
        let own = imports.get(&importer).map_or(text, String::as_str);
        // Parsing reports a limit that is passed, and a wrong path.
        if check_size(SourceMap::new(text, &imports)).is_err() || !own.contains("import") {
            continue;
        }
        let program = parser::parse(own, 0, &mut Diagnostics::default());
        let paths = program.imports().filter_map(|it| Some((it.path(&importer).ok()??, it.source.span)));
        for (path, span) in paths.collect::<Vec<_>>() {
            if imports.contains_key(&path) || imports.len().max(failures.len()) > MAX_IMPORTS.max {
                continue;
            }
            match read(&path) {
                Ok(text) => pending.extend(imports.insert(path.clone(), text).is_none().then_some(path)),
                Err(error) => failures.push((importer.clone(), span, error)),
            }
        }
    }
    let sources = SourceMap::new(text, &imports);
    let placed = failures.into_iter().map(|(importer, span, error)| Diagnostic {
        span: sources.imported(&importer).map(|file| Span::in_file(file, span.range())),
        ..error
    });
    let errors = placed.collect();
    (imports, errors)
}
