//! Lays text out in lines and columns.

/// A driver's text, with no line breaks or terminal escapes.
pub fn one_line(text: &str) -> String {
    text.split(char::is_control).map(str::trim).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Lines whose columns are as wide as their widest cell. Those in `right` are aligned right.
pub fn table<const N: usize>(rows: &[[String; N]], right: &[usize]) -> Vec<String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let cell = |(column, text): (usize, &String)| {
        let width = widths[column];
        if right.contains(&column) { format!("{text:>width$}") } else { format!("{text:<width$}") }
    };
    let line =
        |row: &[String; N]| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned();
    rows.iter().map(line).collect()
}

/// `items` with commas between them, in lines of at most `width` where they fit.
pub fn wrap(items: &[&str], width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let item = format!("{item}{}", if index + 1 < items.len() { "," } else { "" });
        match lines.last_mut() {
            Some(line) if line.len() + 1 + item.len() <= width => *line += &format!(" {item}"),
            _ => lines.push(item),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_to_its_lines_and_columns() {
        assert_eq!(one_line("a\tb\r\n  c\x1b[0m"), "a b c [0m");
        assert_eq!(wrap(&["one", "two", "three"], 9), ["one, two,", "three"]);
        let rows = [["µ", "1", ""], ["long", "100", "x"]].map(|row| row.map(String::from));
        assert_eq!(table(&rows, &[1]), ["µ       1", "long  100  x"]);
    }
}
