use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(cuda)");
    match env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux" | "windows") => println!("cargo::rustc-cfg=cuda"),
        // The interpreter supplies Python's symbols when it loads the module.
        Ok("macos") => println!("cargo::rustc-cdylib-link-arg=-Wl,-undefined,dynamic_lookup"),
        _ => {}
    }
}
