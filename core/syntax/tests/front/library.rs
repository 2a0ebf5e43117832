//! The standard modules, and the reference that is made from their comments. `UPDATE_EXPECT=1` rewrites that.

use expect_test::expect_file;
use tintype_syntax::source_map::standard_modules;
use tintype_syntax::{check_library, format};

const INTRODUCTION: &str = "\
# The standard library

These modules are built into every binary and the playground. [Import](modules.md) one with `import color`, and use its
parts as `color.name`. They are written in Tintype, and this page is made from the comments in `core/syntax/std`.

An *image* is a Func with extents, `f(x, y, ...)`: an input, a table, a boundary condition, a result from this
library, or a Func that reads an image at its own variables. `repeat_edge(f, 0..W, 0..H)` makes an image of any other Func.
";

#[test]
fn every_module_is_a_formatted_library_with_no_diagnostics() {
    for (name, text) in standard_modules() {
        assert_eq!(check_library(text.into()), Some(vec![]), "{name}");
        assert!(format(text).unwrap() == text, "{name} is not formatted");
    }
}

/// It lists what the editor offers, so the two agree.
#[test]
fn the_reference_is_current() {
    let modules = tintype_ide::complete("import ", "import ".len()).items;
    let mut page = INTRODUCTION.to_owned();
    let links: Vec<String> = modules.iter().map(|module| format!("[`{0}`](#{0})", module.label)).collect();
    page += &format!("\nThe modules are {}.\n", links.join(", "));
    for module in modules {
        let (name, text) = (&module.label, format!("import {0}\nlet v = {0}.", module.label));
        assert!(!module.documentation.is_empty(), "`{name}` doesn't open with a comment");
        page += &format!("\n## {name}\n\n{}\n\n| Name | Meaning |\n| --- | --- |\n", module.documentation);
        for member in tintype_ide::complete(&text, text.len()).items {
            assert!(!member.documentation.is_empty(), "`{name}.{}` has no comment above it", member.label);
            let usage = member.detail.strip_prefix("def ").unwrap_or(&member.label);
            page += &format!("| `{name}.{usage}` | {} |\n", member.documentation.replace('|', "\\|"));
        }
    }
    expect_file!["../../../../docs/standard-library.md"].assert_eq(&page);
}
