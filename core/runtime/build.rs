//! Sets `cfg(cuda)` on the platforms that NVIDIA has a driver for. Nothing of CUDA's is needed to build.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(cuda)");
    if matches!(std::env::var("CARGO_CFG_TARGET_OS").as_deref(), Ok("linux" | "windows")) {
        println!("cargo::rustc-cfg=cuda");
    }
}
