//! Several files that may import each other.

use tintype_ir::diagnostic::Diagnostic;
use tintype_syntax::source_map::resolve_path;
use tintype_syntax::{Imports, load_imports};

/// Texts by their paths, which start from one folder and have `/` between their parts.
pub type Workspace = Imports;

/// The files that the one at `path` imports, by their paths from its own folder.
pub(crate) fn imports_of(workspace: &Workspace, path: &str) -> Imports {
    let mut read = |import: &str| {
        let text = workspace.get(&resolve_path(path, import)?);
        text.cloned().ok_or_else(|| Diagnostic::file(None, "no such file"))
    };
    load_imports(workspace.get(path).map_or("", String::as_str), &mut read).0
}
