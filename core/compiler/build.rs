//! Makes internal errors fatal in this repository's development builds, which have no debug assertions in this crate.

use std::env;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(fatal_bugs)");
    println!("cargo::rerun-if-env-changed=TINTYPE_FATAL_BUGS");
    if env::var_os("TINTYPE_FATAL_BUGS").is_some() && env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
        println!("cargo::rustc-cfg=fatal_bugs");
    }
}
