//! The attributes that `chattr` sets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::Located;
use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::Value;
use saltmarsh_model::arguments::{FromArgument, expected};

use crate::Diff;
use crate::changes::old_and_new;

/// Those that an admin sets. The file system keeps the others, such as `e`.
const SETTABLE: &str = "aAcCdDijmPsStTux";
/// Under these a file can be neither replaced nor given another owner or mode.
const LOCKS: [char; 2] = ['a', 'i'];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes(BTreeSet<char>);

impl FromArgument for Attributes {
    fn kind() -> String {
        "letters".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let letters = String::from_argument(value)?.replace('e', "");
        if !letters.chars().all(|letter| SETTABLE.contains(letter)) {
            return Err(expected("chattr's letters, such as `i`", value));
        }
        Ok(Self(letters.chars().collect()))
    }
}

/// A file's attributes as they are, and as they are to be.
pub struct Change {
    path: PathBuf,
    old: Attributes,
    new: Attributes,
}

fn subject(path: &Path) -> String {
    format!("attributes of {}", path.display())
}

impl Attributes {
    pub fn observe(&self, target: &Located, host: &Observer<'_>) -> Result<Change> {
        let path = target.path.clone();
        let old = host.setting(&subject(&path), || {
            // One that a dry run has only planned has none.
            if !path.symlink_metadata().is_ok_and(|it| it.is_file()) {
                return Ok(Self::default());
            }
            let listing = host.ask(&Command::system("lsattr").args(["-d", "--"]).arg(&path))?;
            let letters = listing.chars().take_while(|it| *it != ' ');
            Ok(Self(letters.filter(|it| SETTABLE.contains(*it)).collect()))
        })?;
        Ok(Change { path, old, new: self.clone() })
    }

    fn letters(&self) -> String {
        self.0.iter().collect()
    }
}

impl Change {
    fn chattr(&self, from: &Attributes, to: &Attributes) -> Action {
        let gone = from.0.difference(&to.0).map(|letter| format!("-{letter}"));
        let wanted = to.0.iter().map(|letter| format!("+{letter}"));
        let command = Command::system("chattr").args(gone.chain(wanted)).arg("--").arg(&self.path);
        Action::assign(subject(&self.path), to.clone(), command)
            .changing(Changed::Attributes(self.path.clone()))
    }

    /// Puts the attributes around `diff`, which changes the same file.
    pub fn around(self, mut diff: Diff) -> Diff {
        let mut now = self.old.clone();
        let first_change = diff.actions.iter().position(|it| !matches!(it, Action::Check(_)));
        if let Some(at) = first_change {
            now.0.retain(|letter| !LOCKS.contains(letter));
            if now != self.old {
                diff.actions.insert(at, self.chattr(&self.old, &now));
            }
        }
        // A file that is replaced starts without any.
        if now != self.new || first_change.is_some() && !self.new.0.is_empty() {
            diff.actions.push(self.chattr(&now, &self.new));
        }
        if self.old != self.new {
            diff.changes.set("attrs", old_and_new(self.old.letters(), self.new.letters()));
            if first_change.is_none() {
                diff.comment = format!("update {}", self.path.display());
            }
        }
        diff
    }
}
