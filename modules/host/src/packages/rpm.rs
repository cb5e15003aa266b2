//! rpm's record of what is installed, and its order of versions.

use std::cmp::Ordering;

use super::manager::Record;
use super::versions::Versions;
use super::{Inventory, Package};
use crate::process::Command;
use crate::{Attempt, Result};

/// A package that provides one of these is installed beside its other versions.
const INSTALL_ONLY: [&str; 4] =
    ["installonlypkg(", "multiversion(", "kernel-uname-r", "kernel-devel-uname-r"];

/// `is_held` is asked about each name.
pub(super) fn record(is_held: impl Fn(&str) -> bool, attempt: &Attempt) -> Result<Record> {
    let format = "%{NAME} %{ARCH} %{EPOCHNUM}:%{VERSION}-%{RELEASE}[ %{PROVIDENAME}]\\n";
    let listing = Command::system("rpm").args(["-qa", "--qf", format]).run_checked(attempt)?;
    let (mut inventory, mut versions) = (Inventory::default(), Versions::new());
    for line in listing.stdout_text().lines() {
        let mut words = line.split(' ');
        let (Some(name), Some(architecture), Some(version)) =
            (words.next(), words.next(), words.next())
        else {
            continue;
        };
        let is_install_only =
            words.clone().any(|word| INSTALL_ONLY.iter().any(|sign| word.starts_with(sign)));
        let package = Package {
            version: plain_version(version).into(),
            architecture: architecture.into(),
            installed: true,
            removed: false,
            held: is_held(name),
            provides: words.filter(|it| *it != name && !it.contains('(')).map(Into::into).collect(),
        };
        let name = qualified_name(name, architecture);
        let other = inventory.0.get(&name).map(|it| it.version.clone());
        if is_install_only || other.is_some() {
            let all = versions.entry(name.clone()).or_insert_with(|| Vec::from_iter(other.clone()));
            all.push(package.version.clone());
            all.sort_by(|a, b| compare(a, b));
        }
        if other.is_none_or(|other| compare(&other, &package.version).is_lt()) {
            inventory.0.insert(name, package);
        }
    }
    Ok(Record { inventory: inventory.into(), versions })
}

/// `name` without a suffix such as `.noarch` that names the host's own architecture.
pub fn plain_name(name: &str) -> &str {
    let split = name.rsplit_once('.');
    split.filter(|(_, it)| ["noarch", std::env::consts::ARCH].contains(it)).map_or(name, |it| it.0)
}

/// One version of a package as dnf reads it, with any architecture last.
pub(super) fn with_version(name: &str, version: &str) -> String {
    let plain = name.strip_suffix(".i686").unwrap_or(plain_name(name));
    format!("{plain}-{version}{}", name.strip_prefix(plain).unwrap_or_default())
}

/// A 32-bit package on a 64-bit host is `name.i686`.
pub(super) fn qualified_name(name: &str, architecture: &str) -> String {
    let is_foreign = architecture == "i686" && cfg!(target_arch = "x86_64");
    if is_foreign { format!("{name}.{architecture}") } else { name.to_owned() }
}

pub(super) fn plain_version(version: &str) -> &str {
    version.strip_prefix("0:").unwrap_or(version)
}

/// A release counts only if both have one.
pub(super) fn compare(a: &str, b: &str) -> Ordering {
    let [(epoch_a, a), (epoch_b, b)] = [a, b].map(|it| it.split_once(':').unwrap_or(("0", it)));
    let [(a, release_a), (b, release_b)] = [a, b].map(|it| it.rsplit_once('-').unwrap_or((it, "")));
    let releases = if release_a.is_empty() || release_b.is_empty() {
        ("", "")
    } else {
        (release_a, release_b)
    };
    let order = |(a, b): (&str, &str)| segments(a).cmp(&segments(b));
    order((epoch_a, epoch_b)).then(order((a, b))).then(order(releases))
}

/// In rising order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a [u8]),
    /// How many digits it has after leading zeros, and those digits.
    Number(usize, &'a [u8]),
}

fn segments(text: &str) -> Vec<Segment<'_>> {
    let alike = |a: &u8, b: &u8| {
        (a.is_ascii_digit() && b.is_ascii_digit())
            || (a.is_ascii_alphabetic() && b.is_ascii_alphabetic())
    };
    let runs = text.as_bytes().chunk_by(alike);
    let segments = runs.filter_map(|mut run| match run.first()? {
        b'~' => Some(Segment::Tilde),
        b'^' => Some(Segment::Caret),
        b'0'..=b'9' => {
            while let [b'0', rest @ ..] = run {
                run = rest;
            }
            Some(Segment::Number(run.len(), run))
        }
        first => first.is_ascii_alphabetic().then_some(Segment::Letters(run)),
    });
    segments.chain([Segment::End]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_as_rpm_does() {
        let rising = [
            "1.0~rc1-1",
            "1.0-1",
            "1.0-2.el9",
            "1.0^git1",
            "1.0a",
            "1.0.1",
            "1.9",
            "1.10",
            "1:0.1",
        ];
        assert!(rising.is_sorted_by(|a, b| compare(a, b).is_lt()));
        assert!(compare("1.00-7", "1_0").is_eq());
    }
}
