//! Which versions of a package will do.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;

use saltmarsh_model::wildcard;
use serde::Serialize;

use super::Manager;

/// The longer spellings come first.
const OPERATORS: [(&str, &[Ordering]); 9] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    ("<<", &[Less]),
    (">>", &[Greater]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("=", &[Equal]),
];

/// Such as `1.2-1`, `1.2*` or `>=1.2,<2`. The empty one admits any version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Constraint(String);

impl Constraint {
    pub fn parse(text: &str) -> Result<Self, String> {
        let constraint = Self(text.trim().to_owned());
        let in_version = |c: char| c.is_ascii_alphanumeric() || ".+-~:_^*?[]".contains(c);
        if constraint.clauses().any(|(_, it)| it.is_empty() || !it.chars().all(in_version)) {
            return Err(format!("`{text}` is not a version such as 1.2-1, 1.2* or >=1.2,<2"));
        }
        Ok(constraint)
    }

    pub fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    /// Turns an exact version into a lower bound.
    pub fn allow_newer(&mut self) {
        if self.0.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            self.0.insert_str(0, ">=");
        }
    }

    pub(super) fn admits(&self, version: &str, manager: &dyn Manager) -> bool {
        self.clauses().all(|(allowed, wanted)| {
            // An epoch counts only if the constraint has one.
            let bare = version.split_once(':').filter(|_| !wanted.contains(':'));
            let version = bare.map_or(version, |(_, rest)| rest);
            let same = wildcard::matches(wanted, version);
            allowed.contains(&if same { Equal } else { manager.compare(version, wanted) })
        })
    }

    fn clauses(&self) -> impl Iterator<Item = (&'static [Ordering], &str)> {
        self.0.split_terminator(',').map(str::trim).map(|clause| {
            let split =
                |(sign, allowed): &(_, _)| Some((*allowed, clause.strip_prefix(sign)?.trim()));
            OPERATORS.iter().find_map(split).unwrap_or((&[Equal], clause))
        })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packages::apt::Apt;

    #[test]
    fn admits_by_wildcard_comparison_and_epoch() {
        let admits = |text| Constraint::parse(text).unwrap().admits("2:1.10-3", &Apt);
        for text in ["", "1.10-3", "1.1*", "2:1.10-3", ">=1.9, <2", "!=1.9*", ">1:9"] {
            assert!(admits(text), "{text}");
        }
        for text in ["1.10", "1.2*", "1:1.10-3", ">=1.9,<1.10", "!=1.10*"] {
            assert!(!admits(text), "{text}");
        }
        for text in [">=", "1 2", "1,,2", "$(x)"] {
            assert!(Constraint::parse(text).is_err(), "{text}");
        }
    }
}
