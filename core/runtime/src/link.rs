//! Share links: a pipeline with its params, its sample data and the view of it, in a URL's fragment.
//!
//! ```
//! use tintype_runtime::link::Link;
//!
//! let link = Link::new("ramp(x, y) = f32(x) / 255\noutput ramp[256, 64]");
//! let url = link.url("https://example.org/tintype/")?;
//! assert!(url.starts_with("https://example.org/tintype/#v1."));
//! assert_eq!(Link::parse(&url)?, link);
//! # Ok::<(), tintype_runtime::link::LinkError>(())
//! ```

pub use tintype_files::link::*;
