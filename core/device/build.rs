//! Sets `cfg(cuda)` if the feature is on and NVIDIA has a driver for the platform. Building needs nothing of CUDA's.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(cuda)");
    let has_driver = matches!(std::env::var("CARGO_CFG_TARGET_OS").as_deref(), Ok("linux" | "windows"));
    if has_driver && cfg!(feature = "cuda") {
        println!("cargo::rustc-cfg=cuda");
    }
}
