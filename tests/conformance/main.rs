//! Makes one test of each `.case` file, so a new case needs no code.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{fs, io};

use libtest_mimic::{Arguments, Failed, Trial};

const SUITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance");

fn main() -> io::Result<ExitCode> {
    let mut trials = Vec::new();
    gather(&Path::new(SUITE).join("cases"), "", &mut trials)?;
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn gather(folder: &Path, prefix: &str, trials: &mut Vec<Trial>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = format!("{prefix}{}", path.file_stem().unwrap_or_default().display());
        if path.is_dir() {
            gather(&path, &format!("{name}::"), trials)?;
        } else if path.extension().is_some_and(|extension| extension == "case") {
            trials.push(Trial::test(name, move || check(&path)));
        }
    }
    Ok(())
}

fn check(case: &Path) -> Result<(), Failed> {
    let output = Command::new(Path::new(SUITE).join("run"))
        .args(["check", "--bin", env!("CARGO_BIN_EXE_saltmarsh")])
        .arg(case)
        .output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}
