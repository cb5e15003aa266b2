//! dpkg's record of what is installed.

use std::path::Path;

use super::{Inventory, Package};
use crate::Result;
use crate::files::cannot;

pub(super) const STATUS: &str = "/var/lib/dpkg/status";

pub(super) fn read_status() -> Result<Inventory> {
    let bytes = std::fs::read(STATUS).map_err(cannot("read", Path::new(STATUS)))?;
    Ok(parse_status(&String::from_utf8_lossy(&bytes)))
}

fn parse_status(text: &str) -> Inventory {
    let records: Vec<Record<'_>> = text.split("\n\n").map(Record::parse).collect();
    let native = records.iter().find(|it| it.name == "dpkg").map(|it| it.architecture);
    let entry = |record: &Record<'_>| {
        let (wish, state) = (record.status.split(' ').next()?, record.status.rsplit(' ').next()?);
        if record.name.is_empty() || state == "not-installed" {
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
        Some((name, package))
    };
    Inventory(records.iter().filter_map(entry).collect())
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
