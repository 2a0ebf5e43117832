//! Arrays to and from the bytes of images, .npy files and tables.
//!
//! [`decode`] and [`encode`] are for samples alone. To keep what describes them, [`read`] each input, ask
//! [`Metadata::for_output`] what an output inherits, and [`write()`] it with that.
//!
//! ```
//! use tintype_runtime::Pipeline;
//! use tintype_runtime::files::{self, Format, Metadata, WriteOptions};
//!
//! let pipeline = Pipeline::parse("input img: u8[W, H, 3]\nout(x, y, c) = img(x, y, c)\noutput out[W, H, 3]")?;
//! let (input, output) = (&pipeline.inputs()[0], &pipeline.outputs()[0]);
//! # let black = files::from_rgba([1, 1], vec![0, 0, 0, 255], input)?;
//! # let bytes = files::encode(&black, output, Format::Png)?;
//! let photo = files::read(&bytes, input, "photo.png", None)?;
//! let metadata = Metadata::for_output(&[&photo.metadata], output, photo.array.extents(), Format::Tiff);
//! // Transparency that the output won't get back must not uncover what it hid.
//! let data = if metadata.alpha_source() == Some(0) { photo.array } else { photo.into_opaque() };
//! # let result = data;
//! // ... run the pipeline on `data` ...
//! let tiff = files::write(&result, output, Format::Tiff, &metadata, &WriteOptions::default())?;
//! # Ok::<(), tintype_runtime::Error>(())
//! ```

pub use tintype_files::{
    Decoded, DisplayTransform, DumpFormat, EXTENSIONS, FileFormat, Format, FrameConversion, Metadata, OTHER_EXTENSIONS,
    Profile, ReadOptions, Sheet, Stack, Table, TableFormat, WriteOptions, check_write, clips, decode, encode,
    frame_conversion, from_rgba, has_extension, image_size_names, is_image_shaped, is_list, natural_order, npy_extents,
    npy_header, read, read_list, read_owned, read_undeclared, read_with, rgba, takes_any_image, write,
};
