//! Comments in the C-like languages.

/// No line may hold a line break, or end in a backslash.
pub fn comment(lines: &[String]) -> String {
    lines.iter().map(|line| format!("// {line}").trim_end().to_owned() + "\n").collect()
}
