//! One cell as a number. None is rounded to an integer, and none is guessed at.

use tintype_ir::{Scalar, Type};

/// What a comma inside a number means.
#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    /// Numbers have points, or else commas that could as well mark thousands.
    Point,
    Comma,
}

impl Notation {
    pub fn of<'a>(mut cells: impl Iterator<Item = &'a str> + Clone, has_semicolons: bool) -> Self {
        let could_be_thousands = |(whole, rest): (&str, &str)| {
            let whole = whole.trim_start_matches('-');
            (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.split(',').all(|group| group.len() == 3)
        };
        let is_decimal = |parts| has_semicolons || !could_be_thousands(parts);
        let has_comma = cells.clone().any(|cell| cell.split_once(',').is_some_and(is_decimal));
        if has_comma && !cells.any(|cell| cell.contains('.')) { Self::Comma } else { Self::Point }
    }
}

pub fn is_number(cell: &str) -> bool {
    parse(cell, Notation::Point, Type::F32).is_ok()
}

/// Whether the cell stands where a number should, even if it is mistyped or missing. Any other is a heading or a label.
pub fn is_value(cell: &str) -> bool {
    let (digits, others) = cell.chars().fold((0, 0), |(digits, others), c| match c {
        '0'..='9' => (digits + 1, others),
        '+' | '-' | '−' | '.' | ',' | '%' | 'e' | 'E' | ' ' => (digits, others),
        _ => (digits, others + 1),
    });
    let is_missing =
        cell.starts_with('#') && cell.ends_with(['!', '?']) || ["#N/A", "N/A", "NA", "null", "None"].contains(&cell);
    is_number(cell) || is_missing || digits > 0 && others <= 1 && !cell.starts_with(char::is_alphabetic)
}

/// The error continues a sentence that names the cell.
pub fn parse(cell: &str, notation: Notation, ty: Type) -> Result<Scalar, String> {
    let shown = &cell[..cell.floor_char_boundary(40)];
    let mut text = cell.replace('−', "-").to_ascii_lowercase();
    match notation {
        _ if text.is_empty() => return Err("is empty".into()),
        Notation::Comma => text = text.replace(',', "."),
        Notation::Point if text.contains(',') => {
            return Err(format!(
                "is `{shown}`, whose comma may mark thousands or decimals; save it with no separator of thousands"
            ));
        }
        Notation::Point => {}
    }
    if let Some(percent) = text.strip_suffix('%') {
        text = format!("{}e-2", percent.trim_end());
    }
    let text = match &*text {
        "true" => "1",
        "false" => "0",
        text => text,
    };
    let value: f64 = text.parse().map_err(|_| format!("is `{shown}`, which is not a number"))?;
    let misfit = || format!("is `{shown}`, which doesn't fit in {ty}");
    if ty.is_float() {
        let rounded = Scalar::from_f64(ty, value);
        return if rounded.to_f64().is_infinite() && !text.contains("inf") { Err(misfit()) } else { Ok(rounded) };
    }
    // An `f64` would round a long integer.
    let is_exact = value.fract() == 0.0 && value.abs() < 2f64.powi(53);
    let (whole, (low, high)) = (text.parse().ok().or(is_exact.then_some(value as i128)), ty.integer_range());
    whole.filter(|whole| (low..=high).contains(whole)).map(|whole| Scalar::from_i128(ty, whole)).ok_or_else(misfit)
}
