//! What a case says was observed, and how each function's own type is made from that.

use std::collections::BTreeMap;
use std::path::PathBuf;

use saltmarsh_host_modules::accounts::User;
use saltmarsh_host_modules::files::{Access, Entry, Kind, Located};
use saltmarsh_host_modules::packages::{Consequence, Constraint, Selection};
use saltmarsh_host_modules::services::Unit;
use serde::Deserialize;

use crate::editing::{Backup, Document, Update};
use crate::pkg::installation;
use crate::pkg::removal::{Departure, Doomed};
use crate::service::Operations;
use crate::user::groups::Memberships;
use crate::user::present;

/// What is left out is not there.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    /// The file's contents. It belongs to root, with mode 644.
    text: Option<String>,
    missing_folders: Vec<PathBuf>,
    /// What the file is to hold, if it does not.
    wanted_text: Option<String>,
    /// In octal.
    wanted_mode: Option<String>,
    /// For each package that has to change, its old and its new version. None is empty.
    packages: BTreeMap<String, (String, String)>,
    /// The same for those that an installation changes besides.
    consequences: BTreeMap<String, (String, String)>,
    new_holds: Vec<String>,
    /// A unit's activity and enablement.
    unit: Option<(String, String)>,
    /// A user's uid, home and shell.
    user: Option<(u32, PathBuf, String)>,
    home_owner: Option<u32>,
}

pub trait FromFacts {
    fn from_facts(name: &str, facts: Facts) -> Self;
}

fn entry(kind: Kind, uid: u32) -> Entry {
    Entry { kind, mode: 0o644, uid, gid: 0, size: 0, accessed: 0, modified: 0 }
}

impl Facts {
    fn located(&self, name: &str) -> Located {
        let entry = self.text.as_ref().map(|_| entry(Kind::File, 0));
        Located {
            path: name.into(),
            entry,
            missing_folders: self.missing_folders.clone(),
            obstacle: None,
        }
    }

    fn user(&self, name: &str) -> Option<User> {
        let (uid, home, shell) = self.user.clone()?;
        Some(User { name: name.into(), uid, gid: uid, gecos: String::new(), home, shell })
    }
}

impl FromFacts for Located {
    fn from_facts(name: &str, facts: Facts) -> Self {
        facts.located(name)
    }
}

impl FromFacts for Document {
    fn from_facts(name: &str, facts: Facts) -> Self {
        Self::new(name.as_ref(), facts.located(name), facts.text.unwrap_or_default().into(), None)
    }
}

impl FromFacts for Option<(Update, Option<Backup>)> {
    fn from_facts(name: &str, facts: Facts) -> Self {
        let mode = facts.wanted_mode.as_ref().map(|mode| u32::from_str_radix(mode, 8).unwrap());
        let (target, access) = (facts.located(name), Access::default().with_mode(mode));
        Some((Update::of_texts(target, facts.text, facts.wanted_text, access), None))
    }
}

/// With no attributes.
impl<T: FromFacts, U> FromFacts for (T, Option<U>) {
    fn from_facts(name: &str, facts: Facts) -> Self {
        (T::from_facts(name, facts), None)
    }
}

impl FromFacts for installation::Observed {
    fn from_facts(name: &str, facts: Facts) -> Self {
        let wanted = |(name, (old, new))| {
            (
                Selection { name, version: Constraint::default(), file: None, expected: Some(new) },
                old,
            )
        };
        let consequence = |(name, (old, new)): (_, (_, String))| {
            (Consequence::new(name, Some(new).filter(|new| !new.is_empty())), old)
        };
        Self {
            wanted: facts.packages.into_iter().map(wanted).collect(),
            consequences: facts.consequences.into_iter().map(consequence).collect(),
            holds: facts.new_holds.into_iter().map(|name| (name, true)).collect(),
            names: vec![name.into()],
            ..Self::default()
        }
    }
}

impl FromFacts for Doomed {
    fn from_facts(_: &str, facts: Facts) -> Self {
        let departure = |(name, (old, _))| Departure { name, old, ..Departure::default() };
        Self { packages: facts.packages.into_iter().map(departure).collect(), ..Self::default() }
    }
}

impl FromFacts for Operations {
    fn from_facts(name: &str, facts: Facts) -> Self {
        let mut unit = Unit::default();
        unit.exists = facts.unit.is_some();
        (unit.activity, unit.enablement) = facts.unit.unwrap_or(("inactive".into(), String::new()));
        Self::new(name, unit)
    }
}

impl FromFacts for Option<(User, Option<Entry>)> {
    fn from_facts(name: &str, facts: Facts) -> Self {
        Some((facts.user(name)?, facts.home_owner.map(|uid| entry(Kind::Folder, uid))))
    }
}

impl FromFacts for present::Observed {
    fn from_facts(name: &str, facts: Facts) -> Self {
        let memberships = Memberships { primary: None, current: [].into(), wanted: [].into() };
        Self { user: facts.user(name), shadow: None, memberships, missing_home: None }
    }
}
