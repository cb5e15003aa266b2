//! Tells the controller's build script where this crate's sources are, however they were installed.
//!
//! The runner and the crates of ours that it needs all share this script. Each passes on what it is
//! told, as cargo tells only direct dependents.

use std::env;

fn main() -> Result<(), env::VarError> {
    let is_ours = |name: &str| name.starts_with("DEP_SALTMARSH_") && name.ends_with("_SOURCES");
    let told = env::vars_os()
        .filter_map(|(name, value)| is_ours(name.to_str()?).then(|| value.into_string().ok())?);
    let own = format!(
        "{} = {{ path = {:?} }}",
        env::var("CARGO_PKG_NAME")?,
        env::var("CARGO_MANIFEST_DIR")?
    );
    // Lines for a Cargo.toml, parted by tabs.
    println!("cargo::metadata=sources={}", told.chain([own]).collect::<Vec<_>>().join("\t"));
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
