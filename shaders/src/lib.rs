//! Tintype's hand-written WGSL and CUDA, as text. It is a crate so that the crates which use it can be packaged.
//!
//! | Module | Holds |
//! | --- | --- |
//! | [`device`] | Kernels that a back end runs around a plan's own |
//! | [`probes`] | Microbenchmarks of a device |
//! | [`viewer`] | The shader with which the playground draws an array |
//! | [`video`] | The kernel with which it takes in a video's frames |
//! | [`cuda`] | Functions that generated CUDA calls |
//!
//! Each module's files are in the folder of its name.

#![no_std]

/// Kernels that a back end runs around a plan's own.
pub mod device {
    /// Copies rows between buffers with different strides. Its entry point is `repack`.
    pub const REPACK: &str = include_str!("device/repack.wgsl");
    /// Counts the compute passes that ran to their end. Its entry point is `advance`.
    pub const SERIAL: &str = include_str!("device/serial.wgsl");
    /// Copies a box between any two layouts, in CUDA C++. Its entry point is `strided_copy`.
    pub const STRIDED_COPY: &str = include_str!("device/strided_copy.cu");
}

/// Microbenchmarks of a device. Each result proves that the work was done.
pub mod probes {
    pub const BANDWIDTH: &str = include_str!("probes/bandwidth.wgsl");
    pub const ARITHMETIC: &str = include_str!("probes/arithmetic.wgsl");
    pub const DISPATCH: &str = include_str!("probes/dispatch.wgsl");
    /// All three, in CUDA C++, with the same entry points.
    pub const CUDA: &str = include_str!("probes/probes.cu");
}

/// The shader with which the playground draws an array, for each kind of memory that may hold it.
pub mod viewer {
    pub const FROM_BUFFER: &str = concat!(include_str!("viewer/from_buffer.wgsl"), include_str!("viewer/picture.wgsl"));
    /// For WebGL, which has no storage buffers.
    pub const FROM_TEXTURE: &str =
        concat!(include_str!("viewer/from_texture.wgsl"), include_str!("viewer/picture.wgsl"));
}

/// The kernel with which the playground takes in a video's frames.
pub mod video {
    /// From a texture to an array of any type and layout. A workgroup writes 256 words.
    pub const CONVERT: &str = include_str!("video/convert.wgsl");
}

/// Functions that generated CUDA calls, for operations which CUDA lacks or defines otherwise than the kernel IR.
pub mod cuda {
    pub struct Helper {
        pub name: &'static str,
        /// Copied as it is, comments included, into each program that calls it.
        pub definition: &'static str,
    }

    macro_rules! helpers {
        ($($name:literal,)*) => {
            &[$(Helper { name: $name, definition: include_str!(concat!("cuda/", $name, ".cu")) }),*]
        };
    }

    /// In the order in which a program defines them.
    pub const HELPERS: &[Helper] = helpers![
        "wrapping_add",
        "wrapping_sub",
        "wrapping_mul",
        "wrapping_abs",
        // These two saturate as WGSL does, at the largest integer that an `f32` holds.
        "to_int",
        "to_unsigned",
        // It takes one integer instruction, where a shift, a mask and a conversion are three, all at half rate.
        "field_to_float",
        // With fast math `tanhf` has 11 good bits, which is fewer than WGSL promises.
        "precise_tanh",
        "pack_half",
        "pack_halves",
        "unpack_half",
        "load4",
        "store4",
        "flip_top_bit",
        "chained_min",
        "chained_max",
        "hide_clamp",
        "keep_apart",
        "live",
        "swizzled",
        "start_copy",
        "await_copies",
        "clear_matrix",
        "load_matrix",
        "multiply_matrices",
        "add_matrix",
        "store_matrix",
        "panels",
        "await_products",
    ];
}
