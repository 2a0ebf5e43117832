//! `--sweep`: a run for each value of a param, or for each combination of several.

use std::path::{Path, PathBuf};

use tintype_runtime::{ParamValue, Pipeline};

use crate::call::bindings::check_names;
use crate::call::options::param;
use crate::failure::Failure;

const MAX_VARIANTS: usize = 10_000;

/// A param's name, and each value with its spelling.
pub type Sweep = (String, Vec<(String, ParamValue)>);

pub fn parse(text: &str) -> Result<Sweep, String> {
    let (name, values) = text.split_once('=').ok_or("expected NAME=VALUE,VALUE, as in exposure=0.5,1,2")?;
    let mut parsed: Vec<(String, ParamValue)> = Vec::new();
    for written in values.split(',').map(str::trim) {
        if parsed.iter().any(|(other, _)| other == written) {
            return Err(format!("`{written}` is given twice"));
        }
        parsed.push((written.into(), param(&format!("{name}={written}"))?.1));
    }
    Ok((name.trim().into(), parsed))
}

/// The values for one run. Without a sweep there is one variant, which has none.
#[derive(Clone, Default)]
pub struct Variant {
    pub params: Vec<(String, ParamValue)>,
    /// Each as `exposure=0.5`.
    settings: Vec<String>,
}

impl Variant {
    /// `out.png` becomes `out.exposure=0.5.png`.
    pub fn path(&self, path: &Path) -> PathBuf {
        if self.settings.is_empty() {
            return path.into();
        }
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        self.settings.iter().for_each(|setting| name.push(format!(".{setting}")));
        name.push(".");
        name.push(path.extension().unwrap_or_default());
        path.with_file_name(name)
    }

    /// For the start of its printed lines and its errors.
    pub fn prefix(&self) -> String {
        if self.settings.is_empty() { String::new() } else { format!("{}: ", self.settings.join(",")) }
    }
}

/// Checks every value before any run. The last sweep's values change fastest.
pub fn variants(
    pipeline: &Pipeline,
    sweeps: &[Sweep],
    fixed: &[(String, ParamValue)],
) -> Result<Vec<Variant>, Failure> {
    let also_fixed = fixed.iter().map(|(name, _)| name).filter(|name| sweeps.iter().any(|swept| swept.0 == **name));
    let names = sweeps.iter().map(|(name, _)| name).chain(also_fixed);
    let names: Vec<_> = names.map(|name| (name.clone(), ())).collect();
    check_names("param", &names, pipeline.params().iter().map(|param| &param.name))?;
    let mut variants = vec![Variant::default()];
    for (name, values) in sweeps {
        values.iter().try_for_each(|(_, value)| pipeline.check_param(name, *value))?;
        if variants.len() * values.len() > MAX_VARIANTS {
            return Err(Failure::usage(format!("a sweep has at most {MAX_VARIANTS} runs"), "give fewer values"));
        }
        let extend = |mut variant: Variant, (written, value): &(String, ParamValue)| {
            variant.params.push((name.clone(), *value));
            variant.settings.push(format!("{name}={written}"));
            variant
        };
        variants = variants.iter().flat_map(|it| values.iter().map(move |value| extend(it.clone(), value))).collect();
    }
    Ok(variants)
}
