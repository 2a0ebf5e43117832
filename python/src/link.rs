//! Share links.

use pyo3::prelude::*;
use tintype_runtime::link::Link;
use tintype_runtime::{Diagnostic, Imports, ParamValue};

use crate::arguments::to_python;
use crate::source::{Source, error};

/// The text, the imports and the params.
type Contents<'py> = (String, Imports, Vec<(String, Bound<'py, PyAny>)>);

#[pyfunction]
pub fn looks_like_link(text: &str) -> bool {
    Link::looks_like_link(text)
}

#[pyfunction]
pub fn parse_link<'py>(py: Python<'py>, url: &str) -> PyResult<Contents<'py>> {
    let link = Link::parse(url).map_err(|failure| error(py, Diagnostic::from(failure)))?;
    let params = link.params.into_iter().map(|(name, value)| Ok((name, to_python(py, value)?)));
    Ok((link.source, link.imports, params.collect::<PyResult<_>>()?))
}

/// It keeps the samples and the view of the link that the pipeline came in, if there was one.
pub fn url(
    source: &Source,
    origin: Option<&str>,
    params: Vec<(String, ParamValue)>,
    base: &str,
) -> Result<String, Diagnostic> {
    let link = match origin {
        Some(origin) => Link::parse(origin)?,
        None => Link { imports: source.imports.clone(), ..Link::new(&source.text) },
    };
    Ok(Link { params: params.into_iter().collect(), ..link }.url(base)?)
}
