//! `tintype._native`, the extension under the Python package. `tintype/_native.pyi` has its interface.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `source`, `link` | A pipeline's text and imports, its diagnostics as exceptions, and share links |
//! | `arguments` | Python's numbers and dtypes as params and types |
//! | `process`, `devices` | Ctrl-C and forks; the devices that all pipelines share |
//! | `host` | Runs on arrays in host memory |
//! | `dlpack`, `cuda` | Runs on other libraries' CUDA arrays |
//! | `derive`, `describe` | A pipeline's derivatives; its interface and its graph as plain data |
//! | `pipeline` | The class that joins these |
//! | `split` | A run as pieces, for Dask |

mod arguments;
#[cfg(cuda)]
mod cuda;
mod derive;
mod describe;
mod devices;
#[cfg(cuda)]
mod dlpack;
mod host;
mod link;
mod pipeline;
mod process;
mod source;
mod split;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("HOMEPAGE", env!("CARGO_PKG_HOMEPAGE"))?;
    module.add_class::<pipeline::Pipeline>()?;
    module.add_class::<split::Split>()?;
    module.add_function(wrap_pyfunction!(split::default_of, module)?)?;
    module.add_function(wrap_pyfunction!(source::decode, module)?)?;
    module.add_function(wrap_pyfunction!(source::read_imports, module)?)?;
    module.add_function(wrap_pyfunction!(link::looks_like_link, module)?)?;
    module.add_function(wrap_pyfunction!(link::parse_link, module)?)?;
    #[cfg(cuda)]
    {
        module.add_class::<dlpack::CudaArray>()?;
        module.add_function(wrap_pyfunction!(cuda::own_stream, module)?)?;
    }
    Ok(())
}
