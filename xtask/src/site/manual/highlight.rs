//! Colours a listing as the playground's editor would, from its words alone.

use super::escape;

const TYPES: [&str; 11] = ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "f32"];

/// What starts a comment, and the keywords.
fn syntax(language: &str) -> Option<(&'static str, &'static str)> {
    Some(match language {
        "tin" => ("#", "input param table let def return repeat output label schedule auto for if else in from"),
        "loops" => ("#", "store kernel compute for in if blocks threads unrolled vectorized atomic"),
        "rust" | "rs" => ("//", "use let mut fn pub const struct impl for in if else match return async await move as"),
        "js" => ("//", "import export from const let function new for of if else return async await try catch"),
        "cpp" => ("//", "const void int float for if else return"),
        "python" | "py" => ("#", "import from as def for in if else return"),
        "toml" => ("#", ""),
        "sh" => ("# ", ""),
        _ => return None,
    })
}

pub fn to_html(language: &str, code: &str) -> String {
    let Some((comment, keywords)) = syntax(language) else { return escape(code) };
    let (mut html, mut rest) = (String::new(), code);
    while let Some(first) = rest.chars().next() {
        let until = |is_end: fn(char) -> bool| rest.find(is_end).unwrap_or(rest.len());
        let (length, class) = match first {
            _ if rest.starts_with(comment) => (until(|mark| mark == '\n'), "comment"),
            // A command's words are names of files, and no code.
            _ if language == "sh" => (first.len_utf8(), ""),
            '"' => (rest[1..].find('"').map_or(rest.len(), |end| end + 2), "literal"),
            '0'..='9' => (number_length(rest), "literal"),
            _ if is_in_word(first) => {
                let (word, after) = rest.split_at(until(|mark| !is_in_word(mark)));
                let is_method = code[..code.len() - rest.len()].ends_with('.') && after.starts_with('(');
                let is_keyword = !is_method && keywords.split(' ').any(|keyword| keyword == word);
                (word.len(), if is_keyword { "keyword" } else { word_class(word, after) })
            }
            _ => (first.len_utf8(), ""),
        };
        let token = escape(&rest[..length]);
        html += &if class.is_empty() { token } else { format!(r#"<span class="{class}">{token}</span>"#) };
        rest = &rest[length..];
    }
    html
}

fn is_in_word(mark: char) -> bool {
    mark.is_alphanumeric() || mark == '_'
}

/// It stops short of a range's dots.
fn number_length(text: &str) -> usize {
    let digits = text.split(|mark| !is_in_word(mark) && mark != '.').next().unwrap_or_default();
    digits.find("..").unwrap_or(digits.len())
}

fn word_class(word: &str, after: &str) -> &'static str {
    match word {
        "true" | "false" => "literal",
        _ if TYPES.contains(&word.trim_end_matches("_sat")) => "type",
        _ if after.starts_with('(') => "call",
        _ => "",
    }
}
