//! Tells the controller's build script where this crate's sources are, however they were installed.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").unwrap_or_default();
    println!("cargo::metadata=source={folder}");
    println!("cargo::rerun-if-changed=build.rs");
}
