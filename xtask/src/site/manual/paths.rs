//! Where a file of the repository goes in the manual's folder. Paths are from the repository's root.

pub const HOME: &str = "README.md";

pub fn is_image(path: &str) -> bool {
    [".png", ".jpg", ".svg", ".webp", ".gif"].iter().any(|extension| path.ends_with(extension))
}

pub fn file_name(path: &str) -> String {
    let flat = path.trim_start_matches("docs/").to_lowercase().replace('/', "-");
    match path {
        HOME => "index.html".into(),
        _ if is_image(path) => flat,
        _ => format!("{}.html", flat.trim_end_matches(".md").replace('.', "-")),
    }
}

/// The address of `path` from another page of the manual.
pub fn href(path: &str) -> String {
    if path == HOME { "./".into() } else { file_name(path) }
}

/// The file that `link` leads to from the file `from`.
pub fn resolve(from: &str, link: &str) -> String {
    let mut parts: Vec<_> = from.split('/').collect();
    parts.pop();
    for part in link.split('/') {
        match part {
            ".." => _ = parts.pop(),
            "." | "" => {}
            name => parts.push(name),
        }
    }
    parts.join("/")
}
