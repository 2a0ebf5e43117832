//! Number literals: their extent and their value.

use tintype_ir::Type;

use tintype_ir::Constant;

use super::error::LexError;
use super::{KEYWORDS, Scanned, TokenKind, word_length};

/// Scans text that starts with a digit, or with a point and a digit.
pub(super) fn scan(rest: &str) -> Scanned {
    let length = literal_length(rest);
    let (literal, after) = rest.split_at(length);
    let missing_digit = "a float needs digits on both sides of its point";
    if literal.starts_with('.') {
        return Err(rewritten(length + word_length(after), missing_digit, &format!("0{literal}")));
    }
    if after.starts_with('.') && !after.starts_with("..") && !literal.contains(['.', 'x', 'e', 'E']) {
        // `1.f` loses its suffix, and `1.e-3` keeps its exponent.
        let dropped = if after[1..].starts_with(['e', 'E']) { 0 } else { word_length(&after[1..]) };
        return Err(rewritten(length + 1 + dropped, missing_digit, &format!("{literal}.0")));
    }
    let suffix = &after[..word_length(after)];
    if !suffix.is_empty() && !KEYWORDS.contains(&suffix) {
        return Err(suffixed(literal, suffix));
    }
    match value(literal) {
        Some(_) => Ok((TokenKind::Number, length)),
        None => Err(LexError::new(length, "this number is too large", "the largest `f32` is about `3.4e38`")),
    }
}

/// `None` if it is too large even for an untyped constant.
pub fn value(literal: &str) -> Option<Constant> {
    let plain = literal.replace('_', "");
    if let Some(digits) = plain.strip_prefix("0x") {
        i128::from_str_radix(digits, 16).ok().map(Constant::Int)
    } else if plain.contains(['.', 'e', 'E']) {
        plain.parse().ok().filter(|value: &f64| value.is_finite()).map(Constant::Float)
    } else {
        plain.parse().ok().map(Constant::Int)
    }
}

fn literal_length(text: &str) -> usize {
    // Where the digits after `lead` end, if `lead` is at `at` and some follow it.
    let digits_after = |at: usize, lead: &str, radix: u32| {
        let digits = text[at..].strip_prefix(lead)?;
        let run = &digits[..digits.find(|c: char| !c.is_digit(radix) && c != '_').unwrap_or(digits.len())];
        let well_formed = if radix == 16 { run.contains(|c| c != '_') } else { run.starts_with(|c| c != '_') };
        well_formed.then_some(at + lead.len() + run.len())
    };
    digits_after(0, "0x", 16).unwrap_or_else(|| {
        let whole = digits_after(0, "", 10).unwrap_or(0);
        let mantissa = digits_after(whole, ".", 10).unwrap_or(whole);
        let exponent = ["e", "E", "e-", "E-", "e+", "E+"].iter().find_map(|lead| digits_after(mantissa, lead, 10));
        exponent.unwrap_or(mantissa)
    })
}

fn rewritten(length: usize, message: &str, text: &str) -> LexError {
    LexError::new(length, message, format!("write `{text}`")).replace_with(text)
}

fn suffixed(literal: &str, suffix: &str) -> LexError {
    let (length, message) = (literal.len() + suffix.len(), format!("`{literal}{suffix}` is not a number"));
    let bare = |text: &str| {
        LexError::new(length, &message, format!("write `{text}`: a number takes no suffix")).replace_with(text)
    };
    match suffix.to_lowercase().as_str() {
        "f" if literal.contains(['.', 'e', 'E']) => bare(literal),
        "f" => bare(&format!("{literal}.0")),
        "l" | "ll" => bare(literal),
        "u" | "ul" => rewritten(length, &message, &format!("u32({literal})")),
        name if Type::from_name(name).is_some_and(|ty| ty != Type::Bool) => {
            rewritten(length, &message, &format!("{suffix}({literal})"))
        }
        _ if literal == "0" || suffix == "e" => {
            LexError::new(length, message, "numbers look like `7`, `0xff`, `1_000`, `0.5` and `1e-3`")
        }
        _ => {
            let product = format!("{literal} * {suffix}");
            LexError::new(length, message, format!("to multiply, write `{product}`")).replace_with(&product)
        }
    }
}
