//! Puts a schedule block into a pipeline's text.

use tintype_syntax::{TokenKind, tokens};

/// `source` with `block` in index of its schedule, or after it if it has none. Its line endings are kept.
pub fn replace_schedule(source: &str, block: &str) -> String {
    let line_end = if source.contains("\r\n") { "\r\n" } else { "\n" };
    let (block, tokens) = (block.trim_end().replace('\n', line_end), tokens(source));
    let is_start = |&index: &usize| {
        (tokens[index].kind, tokens[index].text) == (TokenKind::Keyword, "schedule")
            && (index == 0 || tokens[index - 1].text != ".")
    };
    let Some(start) = (0..tokens.len()).find(is_start) else {
        return format!("{}{line_end}{line_end}{block}{line_end}", source.trim_end());
    };
    let mut depth = 0;
    let end = tokens[start..].iter().find(|token| {
        depth += i32::from(token.text == "{") - i32::from(token.text == "}");
        token.text == "}" && depth == 0
    });
    let end = end.map_or(source.len(), |token| token.span.end as usize);
    format!("{}{block}{}", &source[..tokens[start].span.start as usize], &source[end..])
}
