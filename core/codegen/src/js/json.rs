//! JSON as a literal in a module's source.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

/// A line for each field of `value` and for each object in its lists.
pub(super) fn for_script(value: &impl Serialize) -> String {
    let mut json = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut json, ScriptFormatter { depth: 0 });
    value.serialize(&mut serializer).expect("a description has only strings as keys");
    String::from_utf8(json).expect("JSON is UTF-8")
}

struct ScriptFormatter {
    /// How many objects are open.
    depth: usize,
}

impl Formatter for ScriptFormatter {
    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth += 1;
        out.write_all(if self.depth == 2 { b"\n    {" } else { b"{" })
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth -= 1;
        out.write_all(if self.depth == 0 { b"\n}" } else { b"}" })
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        write!(out, "{}{}", if is_first { "" } else { "," }, if self.depth == 1 { "\n  " } else { "" })
    }

    /// A `<` could close the `<script>` that a module is pasted into, and editors take the others for line breaks.
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        fragment.chars().try_for_each(|character| match character {
            '<' | '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => write!(out, "\\u{:04x}", u32::from(character)),
            _ => write!(out, "{character}"),
        })
    }
}
