//! Gives the module a larger stack than the linker's 1 MiB, because the compiler recurses over expressions.

const STACK_BYTES: usize = 32 << 20;

fn main() {
    // Two crates share this script, and only one has it in its folder.
    println!("cargo::rerun-if-changed=Cargo.toml");
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "wasm32") {
        println!("cargo::rustc-link-arg-cdylib=-zstack-size={STACK_BYTES}");
    }
}
