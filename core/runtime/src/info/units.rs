//! Formats a report's numbers for display.

pub use tintype_ir::suggest::pluralize;
use unit_prefix::NumberPrefix;

/// With commas between the thousands.
pub fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

/// In the largest binary unit that fits, with `~` if that is not exact.
pub fn bytes(number: u64) -> String {
    match NumberPrefix::binary(number as f64) {
        NumberPrefix::Standalone(_) => format!("{number} B"),
        NumberPrefix::Prefixed(prefix, scaled) => {
            let is_exact = scaled.fract() == 0.0 && number as f64 as u128 == number.into();
            format!("{}{} {prefix}B", if is_exact { "" } else { "~" }, tenths(scaled))
        }
    }
}

/// To one decimal place, unless that is 0.
pub fn tenths(number: f64) -> String {
    format!("{number:.1}").trim_end_matches(".0").to_owned()
}

/// To three significant figures, with an SI prefix from nano to peta.
pub fn metric(number: f64, unit: &str) -> String {
    const PREFIXES: [&str; 9] = ["n", "µ", "m", "", "k", "M", "G", "T", "P"];
    let (mut scaled, mut prefix) = (number * 1e9, 0);
    while scaled >= 999.5 && prefix + 1 < PREFIXES.len() {
        (scaled, prefix) = (scaled / 1000.0, prefix + 1);
    }
    format!("{} {}{unit}", three_figures(scaled), PREFIXES[prefix])
}

/// To three significant figures, for a number from 1 to 999.
pub fn three_figures(number: f64) -> String {
    let decimals = usize::from(number < 99.95) + usize::from(number < 9.995);
    format!("{number:.decimals$}")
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
}
