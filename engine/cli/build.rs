//! Builds the static runner, and embeds it with the shipped formulas.
//!
//! The runner needs its own target and flags, so a second cargo builds it from a stub crate.

use std::error::Error;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const STUB_MAIN: &str = "fn main() -> std::process::ExitCode {
    saltmarsh_runner::serve_if_asked().unwrap_or(std::process::ExitCode::FAILURE)
}
";
const STUB_MANIFEST: &str = r#"
[package]
name = "runner"
edition = "2024"

[workspace]

[[bin]]
name = "runner"
path = "main.rs"

[profile.dev]
debug = false
strip = true
package.num-bigint-dig.opt-level = 3
package.sha2.opt-level = 3

[profile.release]
codegen-units = 1
lto = true
opt-level = "z"
panic = "abort"
strip = true
package.sha2.opt-level = 3

[dependencies]
"#;

fn main() -> Result<()> {
    let project = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let release = env::var("PROFILE")? == "release";
    // Beside cargo's own folders, so that check, test and build share one runner.
    let stub = out.ancestors().nth(3).unwrap_or(&out).join("runner");
    write_stub(&stub, &project)?;

    let mut code = "pub static RUNNERS: &[RunnerImage] = &[\n".to_owned();
    let mut hash = Sha256::new();
    for target in targets()? {
        let binary = fs::read(build(&stub, &target, release)?)?;
        hash.update(&binary);
        let mut gzip = GzEncoder::new(
            Vec::new(),
            if release { Compression::best() } else { Compression::fast() },
        );
        gzip.write_all(&binary)?;
        let image = out.join(format!("{target}.gz"));
        fs::write(&image, gzip.finish()?)?;
        let machine = target.split('-').next().unwrap_or_default();
        writeln!(code, "RunnerImage {{ machine: {machine:?}, gzip: include_bytes!({image:?}) }},")?;
    }
    writeln!(code, "];\npub const RUNNER_HASH: &str = \"{:.16x}\";", hash.finalize())?;

    writeln!(code, "pub static FORMULAS: &[(&str, &[u8])] = &[")?;
    let formulas = project.join("formulas");
    println!("cargo::rerun-if-changed={}", formulas.display());
    for file in files_below(&formulas)? {
        let name = file.strip_prefix(&formulas)?;
        if !name.starts_with("examples") {
            writeln!(code, "({name:?}, include_bytes!({file:?})),")?;
        }
    }
    Ok(fs::write(out.join("embedded.rs"), code + "];\n")?)
}

/// Those that `SALTMARSH_RUNNER_TARGETS` names; otherwise our own, with musl if it is installed.
fn targets() -> Result<Vec<String>> {
    println!("cargo::rerun-if-env-changed=SALTMARSH_RUNNER_TARGETS");
    if let Ok(named) = env::var("SALTMARSH_RUNNER_TARGETS") {
        return Ok(named
            .split([',', ' '])
            .filter(|name| !name.is_empty())
            .map(Into::into)
            .collect());
    }
    let own = env::var("TARGET")?;
    let musl = own.replace("-gnu", "-musl");
    let libraries = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", &musl])
        .output()?;
    let has_musl = Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir();
    Ok(vec![if has_musl { musl } else { own }])
}

fn write_stub(stub: &Path, project: &Path) -> Result<()> {
    fs::create_dir_all(stub)?;
    let manifest = if project.join("Cargo.toml.orig").exists() {
        // Packaged crates name each other by version, and must be the very ones that we are built with.
        let sources = env::var("DEP_SALTMARSH_RUNNER_SOURCES")?;
        let mut crates: Vec<&str> = sources.split('\t').collect();
        let runner = crates.pop().unwrap_or_default();
        crates.sort_unstable();
        crates.dedup();
        format!("{STUB_MANIFEST}{runner}\n\n[patch.crates-io]\n{}\n", crates.join("\n"))
    } else {
        // Not the folder that cargo remembers, which is the old one if the checkout was moved or copied.
        format!(
            "{STUB_MANIFEST}saltmarsh-runner = {{ path = {:?} }}\n",
            project.join("engine/runner")
        )
    };
    for (name, text) in [("Cargo.toml", manifest.as_str()), ("main.rs", STUB_MAIN)] {
        // An unchanged file must keep its time, or the runner would be built again.
        if fs::read_to_string(stub.join(name)).ok().as_deref() != Some(text) {
            fs::write(stub.join(name), text)?;
        }
    }
    if let Ok(lockfile) = fs::read(project.join("Cargo.lock")) {
        fs::write(stub.join("Cargo.lock"), lockfile)?;
    }
    Ok(())
}

fn build(stub: &Path, target: &str, release: bool) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--target", target, "--target-dir"]).arg(stub.join(target));
    cargo.arg("--manifest-path").arg(stub.join("Cargo.toml")).args(release.then_some("--release"));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static");
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CARGO_BUILD_BUILD_DIR");
    // Another toolchain may have the standard library that ours lacks.
    println!("cargo::rerun-if-env-changed=SALTMARSH_CROSS_RUSTC");
    if let Some(rustc) =
        env::var_os("SALTMARSH_CROSS_RUSTC").filter(|_| env::var("TARGET").as_deref() != Ok(target))
    {
        cargo.env("RUSTC", rustc);
    }
    if !cargo.status()?.success() {
        // The lockfile may pin versions that the outer cargo never fetched.
        let retried = fs::remove_file(stub.join("Cargo.lock")).is_ok() && cargo.status()?.success();
        if !retried {
            return Err(format!("the runner did not build for {target}").into());
        }
    }

    let binary = stub
        .join(target)
        .join(target)
        .join(if release { "release" } else { "debug" })
        .join("runner");
    let sources = fs::read_to_string(binary.with_extension("d"))?.replace("\\ ", "\0");
    for source in sources.split_whitespace().skip(1).map(|source| source.replace('\0', " ")) {
        if !Path::new(&source).starts_with(stub) {
            println!("cargo::rerun-if-changed={source}");
        }
    }
    Ok(binary)
}

fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_below(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}
