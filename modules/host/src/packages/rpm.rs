//! rpm's record of what is installed, and its order of versions.

use std::cmp::Ordering;

use super::{Inventory, Package};
use crate::process::Command;
use crate::{Attempt, Result};

/// `is_held` is asked about each name.
pub(super) fn inventory(is_held: impl Fn(&str) -> bool, attempt: &Attempt) -> Result<Inventory> {
    let format = "%{NAME} %{ARCH} %{EPOCHNUM}:%{VERSION}-%{RELEASE}[ %{PROVIDENAME}]\\n";
    let listing = Command::system("rpm").args(["-qa", "--qf", format]).run_checked(attempt)?;
    let mut inventory = Inventory::default();
    for line in listing.stdout_text().lines() {
        let mut words = line.split(' ');
        let (Some(name), Some(architecture), Some(version)) =
            (words.next(), words.next(), words.next())
        else {
            continue;
        };
        let package = Package {
            version: plain_version(version).into(),
            architecture: architecture.into(),
            installed: true,
            removed: false,
            held: is_held(name),
            provides: words.filter(|it| *it != name && !it.contains('(')).map(Into::into).collect(),
        };
        // Of several kernels, say, the newest counts.
        let name = qualified_name(name, architecture);
        if inventory.0.get(&name).is_none_or(|it| compare(&it.version, &package.version).is_lt()) {
            inventory.0.insert(name, package);
        }
    }
    Ok(inventory)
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
