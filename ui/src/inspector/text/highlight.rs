//! Highlights one line of generated text. No token in such text spans lines.

use egui::text::LayoutJob;
use egui::{Color32, FontId, TextFormat};
use tintype_runtime::Type;

use crate::theme::Palette;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Loops,
    /// The text form of a plan.
    Ir,
    /// WGSL, MSL, HLSL, CUDA and JavaScript.
    Braces,
    Python,
    Spirv,
}

const BRACES_KEYWORDS: &str = "__device__ __global__ __restrict__ __shared__ async await break class const constant \
    device do else export extern fn for from function groupshared if import inline kernel let loop new return static \
    struct threadgroup throw typedef using var void while";
/// In the IR these start the names of buffers, of workgroup and private arrays, and of params.
const IR_SIGILS: [char; 3] = ['@', '%', '$'];
/// The lines of the IR that these start are descriptions, not code.
const IR_DECLARATIONS: [&str; 10] =
    ["buffer", "copy", "dispatch", "input", "kernel", "log", "output", "param", "site", "size"];
const PYTHON_KEYWORDS: [&str; 10] = ["as", "def", "else", "for", "from", "if", "import", "in", "lambda", "return"];
/// Each may be followed by a number of lanes.
const TYPES: [&str; 11] = ["array", "atomic", "bool", "f", "float", "i", "int", "u", "uint", "unsigned", "vec"];

pub fn layout(line: &str, syntax: Syntax, font: &FontId, palette: &Palette) -> LayoutJob {
    let comment = match syntax {
        Syntax::Loops | Syntax::Python => "#",
        Syntax::Braces | Syntax::Ir => "//",
        Syntax::Spirv => ";",
    };
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || (c == '%' && syntax == Syntax::Spirv);
    let (mut job, mut rest) = (LayoutJob::default(), line);
    while let Some(first) = rest.chars().next() {
        let run = |belongs: &dyn Fn(char) -> bool| rest.find(|c| !belongs(c)).unwrap_or(rest.len());
        let (length, colour) = if rest.starts_with(comment) {
            (rest.len(), palette.muted)
        } else if first == '"' {
            (rest[1..].find('"').map_or(rest.len(), |end| end + 2), palette.literals)
        } else if first.is_ascii_digit() {
            let number = &rest[..run(&|c| is_word(c) || c == '.')];
            // Two dots are a range.
            (number.find("..").unwrap_or(number.len()), palette.literals)
        } else if syntax == Syntax::Ir && IR_SIGILS.contains(&first) && rest[1..].starts_with(is_word) {
            let length = rest[1..].find(|c| !is_word(c)).map_or(rest.len(), |end| end + 1);
            (length, if first == '@' { palette.series[0] } else { palette.text })
        } else if is_word(first) {
            let (word, after) = rest.split_at(run(&is_word));
            let before = &line[..line.len() - rest.len()];
            (word.len(), word_colour(before, word, after, syntax, palette))
        } else {
            (if first == ' ' { run(&|c| c == ' ') } else { first.len_utf8() }, palette.muted)
        };
        job.append(&rest[..length], 0.0, TextFormat::simple(font.clone(), colour));
        rest = &rest[length..];
    }
    job
}

fn word_colour(before: &str, word: &str, after: &str, syntax: Syntax, palette: &Palette) -> Color32 {
    match syntax {
        Syntax::Loops if before.trim().is_empty() && after.starts_with(' ') => keyword_colour(word, palette),
        Syntax::Loops if before.contains("] in ") => match (word, after) {
            ("buffer", _) | ("a", " buffer") => palette.series[0],
            ("workgroup" | "memory", _) => palette.series[2],
            _ => palette.series[3],
        },
        Syntax::Loops if word == "in" && after.starts_with(' ') => palette.muted,
        Syntax::Ir => ir_colour(before, word, after, palette),
        Syntax::Braces if BRACES_KEYWORDS.split(' ').any(|keyword| keyword == word) || before.ends_with(['@', '#']) => {
            palette.accent
        }
        Syntax::Braces if is_type(word) => palette.types,
        Syntax::Python if PYTHON_KEYWORDS.contains(&word) => palette.accent,
        Syntax::Spirv if word.starts_with("Op") => palette.calls,
        Syntax::Spirv if !word.starts_with('%') => palette.types,
        Syntax::Braces | Syntax::Python if after.starts_with('(') => palette.calls,
        _ => palette.text,
    }
}

fn is_type(word: &str) -> bool {
    word.len() > 2 && TYPES.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit()))
}

/// A scalar type, or four of one, as in `f32x4`.
fn is_ir_type(word: &str) -> bool {
    Type::from_name(word.strip_suffix("x4").unwrap_or(word)).is_some()
}

fn ir_colour(before: &str, word: &str, after: &str, palette: &Palette) -> Color32 {
    let mut earlier = before.split_whitespace();
    match (earlier.next(), word) {
        _ if is_ir_type(word) => palette.types,
        _ if after.starts_with('(') => palette.calls,
        (None, "reads" | "writes") => palette.series[0],
        (None, "workgroup") => palette.series[2],
        (None, "private") => palette.series[3],
        (None, _) | (Some("}"), "else") | (Some("for"), "in") | (Some("atomic_update"), "as") => palette.accent,
        (_, "true" | "false" | "inf" | "NaN") => palette.literals,
        (_, "wide" | "atomic") if before.ends_with(": ") => palette.types,
        // What follows a declaration's name is prose.
        (Some(first), _) if IR_DECLARATIONS.contains(&first) && earlier.next().is_some() => palette.muted,
        _ => palette.text,
    }
}

/// The colour of a loop nest line's keyword. A loop has the colour of the memory that its iterations share.
pub fn keyword_colour(word: &str, palette: &Palette) -> Color32 {
    match word {
        "blocks" => palette.series[0],
        "threads" => palette.series[2],
        "unrolled" | "vectorized" => palette.series[3],
        "kernel" | "compute" | "atomic" => palette.accent,
        _ => palette.muted,
    }
}
