//! What a test may find missing. It then says that it is skipped, and passes. In CI it fails.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use super::repository;

/// The exit status by which `tests/kubernetes-servers` says that it cannot install them.
const NO_MICROMAMBA: i32 = 3;

pub fn has_root() -> bool {
    let is_root = rustix::process::geteuid().is_root();
    if !is_root {
        lacks("root");
    }
    is_root
}

pub fn has_kubernetes() -> bool {
    kubernetes_programs("1.34").is_some()
}

/// The folder that has them. A download that fails is a failure, and no reason to skip.
pub fn kubernetes_programs(version: &str) -> Option<String> {
    let found = Command::new(repository("tests/kubernetes-servers")).arg(version).output().unwrap();
    if found.status.code() == Some(NO_MICROMAMBA) {
        lacks("micromamba");
        return None;
    }
    assert!(found.status.success(), "{}", String::from_utf8_lossy(&found.stderr));
    Some(String::from_utf8(found.stdout).unwrap().trim().to_owned())
}

fn lacks(what: &str) {
    let is_ci = std::env::var("CI").as_deref() == Ok("true");
    assert!(!is_ci, "{} needs {what}, and CI has none", test_name());
    say_skipped(&format!("needs {what}"));
}

/// `make test` names a file in `SKIPPED_TESTS`, and prints it after the last test.
pub fn say_skipped(reason: &str) {
    let line = format!("SKIPPED: {} {reason}\n", test_name());
    // Unlike eprintln!, this is not captured.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    if let Some(list) = std::env::var_os("SKIPPED_TESTS") {
        let mut list = File::options().create(true).append(true).open(list).unwrap();
        list.write_all(line.as_bytes()).unwrap();
    }
}

fn test_name() -> String {
    std::thread::current().name().unwrap_or("this test").to_owned()
}
