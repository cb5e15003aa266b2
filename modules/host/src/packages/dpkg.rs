//! dpkg's record of what is installed.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::process::{FlockType, fcntl_getlk};

use super::{Inventory, Package};
use crate::Result;
use crate::files::cannot;

pub(super) const STATUS: &str = "/var/lib/dpkg/status";

const JOURNAL: &str = "/var/lib/dpkg/updates";
const LOCK: &str = "/var/lib/dpkg/lock";

pub(super) fn read_status() -> Result<Inventory> {
    let mut bytes = fs::read(STATUS).map_err(cannot("read", Path::new(STATUS)))?;
    for update in journal().iter().filter_map(|file| fs::read(file).ok()) {
        bytes.extend(b"\n\n".iter().chain(&update));
    }
    Ok(parse_status(&String::from_utf8_lossy(&bytes)))
}

/// The changes that dpkg has not yet merged into its record, oldest first.
fn journal() -> Vec<PathBuf> {
    let entries = fs::read_dir(JOURNAL).into_iter().flatten().flatten();
    let numbered = entries.filter(|it| it.file_name().as_bytes().iter().all(u8::is_ascii_digit));
    let mut files = Vec::from_iter(numbered.map(|entry| entry.path()));
    files.sort();
    files
}

/// apt refuses to work after a dpkg that left a journal. One that still runs holds the lock.
pub(super) fn is_interrupted() -> bool {
    let holder = || fcntl_getlk(fs::File::open(LOCK).ok()?, &FlockType::WriteLock.into()).ok()?;
    !journal().is_empty() && holder().is_none()
}

/// A later paragraph replaces an earlier one about the same package.
fn parse_status(text: &str) -> Inventory {
    let records: Vec<Record<'_>> = text.split("\n\n").map(Record::parse).collect();
    let native = records.iter().find(|it| it.name == "dpkg").map(|it| it.architecture);
    let entry = |record: &Record<'_>| {
        let (wish, state) = (record.status.split(' ').next()?, record.status.rsplit(' ').next()?);
        if record.name.is_empty() {
            return None;
        }
        let name = match record.architecture {
            foreign if foreign != "all" && native.is_some_and(|native| native != foreign) => {
                format!("{}:{foreign}", record.name)
            }
            _ => record.name.to_owned(),
        };
        let provides = record.provides.split(',').filter_map(|it| it.split_whitespace().next());
        let package = Package {
            version: record.version.to_owned(),
            architecture: record.architecture.to_owned(),
            installed: matches!(state, "installed" | "triggers-awaited" | "triggers-pending"),
            removed: state == "config-files",
            held: wish == "hold",
            provides: provides.map(str::to_owned).collect(),
        };
        Some((name, (state != "not-installed").then_some(package)))
    };
    let mut inventory = Inventory::default();
    for (name, package) in records.iter().filter_map(entry) {
        match package {
            Some(package) => inventory.0.insert(name, package),
            None => inventory.0.remove(&name),
        };
    }
    inventory
}

/// One paragraph of a control file.
#[derive(Default)]
struct Record<'a> {
    name: &'a str,
    version: &'a str,
    architecture: &'a str,
    status: &'a str,
    provides: &'a str,
}

impl<'a> Record<'a> {
    fn parse(paragraph: &'a str) -> Self {
        let mut record = Self::default();
        for line in paragraph.lines().filter(|line| line.starts_with(['P', 'V', 'A', 'S'])) {
            match line.split_once(':') {
                Some(("Package", value)) => record.name = value.trim(),
                Some(("Version", value)) => record.version = value.trim(),
                Some(("Architecture", value)) => record.architecture = value.trim(),
                Some(("Status", value)) => record.status = value.trim(),
                Some(("Provides", value)) => record.provides = value,
                _ => {}
            }
        }
        record
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_installed_from_removed_broken_held_and_foreign() {
        let record = |name, status, architecture| {
            format!(
                "Package: {name}\nStatus: {status}\nArchitecture: {architecture}\nVersion: 1\n\
                 Provides: awk, x (= 2)\nDescription: text\n Version: 9\n\n"
            )
        };
        let inventory = parse_status(&String::from_iter([
            record("dpkg", "hold ok installed", "amd64"),
            record("libc6", "install ok installed", "i386"),
            record("never", "install ok installed", "all"),
            record("broken", "install ok installed", "all"),
            record("gone", "deinstall ok config-files", "all"),
            record("broken", "install ok half-configured", "all"),
            record("never", "purge ok not-installed", "all"),
        ]))
        .0;
        assert_eq!(Vec::from_iter(inventory.keys()), ["broken", "dpkg", "gone", "libc6:i386"]);
        assert!(inventory["dpkg"].held && inventory["dpkg"].installed);
        assert_eq!(inventory["dpkg"].version, "1");
        assert_eq!(inventory["dpkg"].provides, ["awk", "x"]);
        assert!(inventory["gone"].removed && !inventory["broken"].installed);
    }
}
