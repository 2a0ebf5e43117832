//! Highlights one line of generated text. No token in such text spans lines.

use egui::text::LayoutJob;
use egui::{Color32, FontId, TextFormat};

use crate::theme::Palette;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Loops,
    /// WGSL, MSL, HLSL, CUDA and JavaScript.
    Braces,
    Python,
    Spirv,
}

const BRACES_KEYWORDS: &str = "__device__ __global__ __restrict__ __shared__ async await break class const constant \
    device do else export extern fn for from function groupshared if import inline kernel let loop new return static \
    struct threadgroup throw typedef using var void while";
const PYTHON_KEYWORDS: [&str; 10] = ["as", "def", "else", "for", "from", "if", "import", "in", "lambda", "return"];
/// Each may be followed by a number of lanes.
const TYPES: [&str; 11] = ["array", "atomic", "bool", "f", "float", "i", "int", "u", "uint", "unsigned", "vec"];

pub fn layout(line: &str, language: Language, font: &FontId, palette: &Palette) -> LayoutJob {
    let comment = match language {
        Language::Loops | Language::Python => "#",
        Language::Braces => "//",
        Language::Spirv => ";",
    };
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || (c == '%' && language == Language::Spirv);
    let (mut job, mut rest) = (LayoutJob::default(), line);
    while let Some(first) = rest.chars().next() {
        let run = |belongs: &dyn Fn(char) -> bool| rest.find(|c| !belongs(c)).unwrap_or(rest.len());
        let (length, colour) = if rest.starts_with(comment) {
            (rest.len(), palette.muted)
        } else if first == '"' {
            (rest[1..].find('"').map_or(rest.len(), |end| end + 2), palette.literals)
        } else if first.is_ascii_digit() {
            (run(&|c| is_word(c) || (c == '.' && language != Language::Loops)), palette.literals)
        } else if is_word(first) {
            let (word, after) = rest.split_at(run(&is_word));
            let before = &line[..line.len() - rest.len()];
            (word.len(), word_colour(before, word, after, language, palette))
        } else {
            (if first == ' ' { run(&|c| c == ' ') } else { first.len_utf8() }, palette.muted)
        };
        job.append(&rest[..length], 0.0, TextFormat::simple(font.clone(), colour));
        rest = &rest[length..];
    }
    job
}

fn word_colour(before: &str, word: &str, after: &str, language: Language, palette: &Palette) -> Color32 {
    let is_type = || word.len() > 2 && TYPES.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit()));
    match language {
        Language::Loops if before.trim().is_empty() && after.starts_with(' ') => keyword_colour(word, palette),
        Language::Loops if before.contains("] in ") => match (word, after) {
            ("buffer", _) | ("a", " buffer") => palette.series[0],
            ("workgroup" | "memory", _) => palette.series[2],
            _ => palette.series[3],
        },
        Language::Loops if word == "in" && after.starts_with(' ') => palette.muted,
        Language::Braces
            if BRACES_KEYWORDS.split(' ').any(|keyword| keyword == word) || before.ends_with(['@', '#']) =>
        {
            palette.accent
        }
        Language::Braces if is_type() => palette.types,
        Language::Python if PYTHON_KEYWORDS.contains(&word) => palette.accent,
        Language::Spirv if word.starts_with("Op") => palette.calls,
        Language::Spirv if !word.starts_with('%') => palette.types,
        Language::Braces | Language::Python if after.starts_with('(') => palette.calls,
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
