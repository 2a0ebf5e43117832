//! Numbers and columns as people like to read them.

/// A driver's text, with no line breaks or terminal escapes.
pub fn one_line(text: &str) -> String {
    text.split(char::is_control).map(str::trim).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// With commas between the thousands.
pub fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

/// In the largest binary unit that fits, with `~` if that is not exact.
pub fn bytes(number: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = number.max(1).ilog2() / 10;
    let (unit, name) = (1u64 << (10 * power), UNITS[power as usize]);
    if number.is_multiple_of(unit) {
        format!("{} {name}", number / unit)
    } else {
        format!("~{} {name}", tenths(number as f64 / unit as f64))
    }
}

/// To one decimal place, unless that is 0.
pub fn tenths(number: f64) -> String {
    format!("{number:.1}").trim_end_matches(".0").to_owned()
}

/// To three figures, with an SI prefix.
pub fn metric(number: f64, unit: &str) -> String {
    const PREFIXES: [&str; 9] = ["n", "µ", "m", "", "k", "M", "G", "T", "P"];
    let (mut scaled, mut prefix) = (number * 1e9, 0);
    while scaled >= 999.5 && prefix + 1 < PREFIXES.len() {
        (scaled, prefix) = (scaled / 1000.0, prefix + 1);
    }
    let decimals = usize::from(scaled < 99.95) + usize::from(scaled < 9.995);
    format!("{scaled:.decimals$} {}{unit}", PREFIXES[prefix])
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
    for (place, item) in items.iter().enumerate() {
        let item = format!("{item}{}", if place + 1 < items.len() { "," } else { "" });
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
    fn numbers_are_short_and_say_when_they_are_not_exact() {
        assert_eq!([0, 999, 1000, 4_000_001].map(count), ["0", "999", "1,000", "4,000,001"]);
        let sizes = [0, 1023, 48 << 10, (1 << 31) - 4, 1536 << 20, u64::MAX];
        assert_eq!(sizes.map(bytes), ["0 B", "1023 B", "48 KiB", "~2 GiB", "~1.5 GiB", "~16 EiB"]);
        let rates = [2.2e-6, 0.9996, 59.94e12, 3.011e12, 123.4e9].map(|number| metric(number, "s"));
        assert_eq!(rates, ["2.20 µs", "1.00 s", "59.9 Ts", "3.01 Ts", "123 Gs"]);
    }

    #[test]
    fn text_keeps_to_its_lines_and_columns() {
        assert_eq!(one_line("a\tb\r\n  c\x1b[0m"), "a b c [0m");
        assert_eq!(wrap(&["one", "two", "three"], 9), ["one, two,", "three"]);
        let rows = [["µ", "1", ""], ["long", "100", "x"]].map(|row| row.map(String::from));
        assert_eq!(table(&rows, &[1]), ["µ       1", "long  100  x"]);
    }
}
