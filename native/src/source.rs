//! The text of the pipeline, and the diagnostics that point into it.

use std::path::{Path, PathBuf};

use tintype_runtime::link::Link;
use tintype_runtime::{Diagnostic, Imports, Pipeline, Severity, SourceMap, decode_text, load_imports, render_with};

use crate::console;
use crate::failure::Failure;

#[derive(Clone, Default)]
pub struct Source {
    path: PathBuf,
    text: String,
    imports: Imports,
    /// Every file that was looked for as an import.
    import_paths: Vec<PathBuf>,
    /// Why some of those couldn't be read.
    import_errors: Vec<Diagnostic>,
    /// The link that it came in, if it isn't a file.
    pub link: Option<Link>,
}

impl Source {
    /// Reads a file and all that it imports, or a link that is given in place of a path. A link can read no file.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        if let Some(url) = path.to_str().filter(|text| Link::looks_like_link(text) && !path.exists()) {
            let link = Link::parse(url).map_err(Diagnostic::from)?;
            let (text, imports) = (link.source.clone(), link.imports.clone());
            return Ok(Self { path: "link".into(), text, imports, link: Some(link), ..Self::default() });
        }
        let mut source = Self::decode(path, &read_file(path)?)?;
        (source.imports, source.import_errors) = load_imports(&source.text, &mut |import| {
            read_text(source.import_paths.push_mut(path.with_file_name(import)))
        });
        Ok(source)
    }

    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self, Failure> {
        Ok(Self { text: decode_text(bytes, &path.display().to_string())?, path: path.into(), ..Self::default() })
    }

    /// The file that it was read from. `None` for a link.
    pub fn file(&self) -> Option<&Path> {
        self.link.is_none().then_some(&self.path)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn imports(&self) -> &Imports {
        &self.imports
    }

    /// The files that it imports, or would if they could be read.
    pub fn import_paths(&self) -> impl Iterator<Item = &Path> {
        self.import_paths.iter().map(PathBuf::as_path)
    }

    /// The link that it came in, or a new one.
    pub fn to_link(&self) -> Link {
        self.link.clone().unwrap_or_else(|| Link { imports: self.imports.clone(), ..Link::new(&self.text) })
    }

    /// Checks the text if it is a library, and says whether it is.
    pub fn check_library(&self) -> Result<bool, Failure> {
        self.require_imports()?;
        match tintype_runtime::check_library(SourceMap::new(&self.text, &self.imports)) {
            Some(all) if all.iter().any(|it| it.severity == Severity::Error) => Err(all.into()),
            warnings => Ok(warnings.inspect(|warnings| self.show(warnings)).is_some()),
        }
    }

    fn require_imports(&self) -> Result<(), Failure> {
        if self.import_errors.is_empty() { Ok(()) } else { Err(self.import_errors.clone().into()) }
    }

    /// Parses the text, and shows its warnings.
    pub fn parse(&self) -> Result<Pipeline, Failure> {
        self.require_imports()?;
        let pipeline = Pipeline::parse_with(&self.text, &self.imports)?;
        self.show(pipeline.warnings());
        Ok(pipeline)
    }

    /// Shows a failure, and returns the exit status.
    pub fn report(&self, failure: Failure) -> u8 {
        self.show(&failure.diagnostics);
        failure.exit_status()
    }

    pub fn show(&self, diagnostics: &[Diagnostic]) {
        for diagnostic in diagnostics {
            console::eprintln(&render_with(diagnostic, &self.path.to_string_lossy(), &self.text, &self.imports));
        }
    }
}

pub fn read_text(path: &Path) -> Result<String, Diagnostic> {
    let bytes = std::fs::read(path).map_err(|error| {
        Diagnostic::file(None, format!("can't read {}: {error}", path.display()))
            .hint("an `import`'s path starts from the folder of the file that has it")
    })?;
    decode_text(&bytes, &path.display().to_string())
}

pub fn read_file(path: &Path) -> Result<Vec<u8>, Failure> {
    std::fs::read(path).map_err(|error| Failure::io(format!("can't read {}: {error}", path.display())))
}
