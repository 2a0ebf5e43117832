//! Numbered files, named by a pattern such as `frames/%04d.png`.

use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Clone)]
pub struct Series {
    folder: PathBuf,
    prefix: String,
    /// The least number of digits.
    digits: usize,
    suffix: String,
}

impl Series {
    /// `None` unless the file's name has exactly one `%d` or `%04d`. In it, `%%` is a per cent sign.
    pub fn of(path: &Path) -> Option<Self> {
        let (mut rest, mut text, mut number) = (path.file_name()?.to_str()?, String::new(), None);
        while let Some((before, after)) = rest.split_once('%') {
            text += before;
            if let Some(after) = after.strip_prefix('%') {
                text.push('%');
                rest = after;
                continue;
            }
            let (width, after) = after.split_once('d').filter(|_| number.is_none())?;
            let digits = if width.is_empty() { 1 } else { width.parse::<u8>().ok()?.into() };
            (number, rest) = (Some((std::mem::take(&mut text), digits)), after);
        }
        let (prefix, digits) = number?;
        Some(Self { folder: path.parent()?.into(), prefix, digits, suffix: text + rest })
    }

    pub fn path(&self, number: u64) -> PathBuf {
        self.folder.join(self.name(number))
    }

    /// The numbers of the files that exist, in order.
    pub fn numbers(&self) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(Path::new(".").join(&self.folder))? {
            numbers.extend(entry?.file_name().to_str().and_then(|name| self.number(name)));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Whether any file could belong to both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let folder = |series: &Self| fs::canonicalize(Path::new(".").join(&series.folder)).ok();
        let mut numbers = (0..19).map(|exponent| 10_u64.pow(exponent));
        folder(self) == folder(other)
            && numbers.any(|it| self.number(&other.name(it)).or(other.number(&self.name(it))).is_some())
    }

    fn name(&self, number: u64) -> String {
        format!("{}{number:0digits$}{}", self.prefix, self.suffix, digits = self.digits)
    }

    fn number(&self, name: &str) -> Option<u64> {
        let number = name.strip_prefix(&self.prefix)?.strip_suffix(&self.suffix)?.parse().ok()?;
        (self.name(number) == name).then_some(number)
    }
}
