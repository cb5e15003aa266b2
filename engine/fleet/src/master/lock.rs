//! saltmarsh.lock: the commits at which the gitfs remotes are used.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use saltmarsh_sls::text;
use serde::{Deserialize, Serialize};

use super::git::{References, is_commit};
use crate::atomic;

pub const FILE: &str = "saltmarsh.lock";
const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    version: u32,
    /// By address, without credentials.
    #[serde(default)]
    pub remotes: BTreeMap<String, References>,
}

impl Default for Lock {
    fn default() -> Self {
        Self { version: VERSION, remotes: BTreeMap::new() }
    }
}

impl Lock {
    /// It is empty if there is no such file.
    pub fn load(file: &Path) -> Result<Self, String> {
        let name = file.display().to_string();
        let bytes = match std::fs::read(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            read => read.map_err(|error| format!("cannot read {name}: {error}"))?,
        };
        let damaged =
            |cause: String| format!("{name} is damaged: {cause}; remove it to pin afresh");
        let text = text::decode(&bytes, &name).map_err(|fault| damaged(fault.message))?;
        let lock: Self = serde_json::from_str(&text).map_err(|error| damaged(error.to_string()))?;
        if lock.version != VERSION {
            return Err(format!(
                "{name} has version {}, and this saltmarsh reads {VERSION}",
                lock.version
            ));
        }
        let pins =
            lock.remotes.values().flat_map(|it| it.branches.values().chain(it.tags.values()));
        if let Some(odd) = pins.into_iter().find(|pin| !is_commit(pin)) {
            return Err(damaged(format!("`{odd}` is not a commit's whole id")));
        }
        Ok(lock)
    }

    pub fn save(&self, file: &Path) -> Result<(), String> {
        let text = serde_json::to_string_pretty(self).map_err(|error| error.to_string())? + "\n";
        atomic::replace(file, &text, 0o644)
            .map_err(|error| format!("cannot write {}: {error}", file.display()))
    }

    /// A line for each pin that is new or differs from `earlier`, and for each that is gone.
    pub fn moves_since(&self, earlier: &Self) -> Vec<String> {
        let (old, new) = (earlier.pins(), self.pins());
        let moved = new.iter().filter_map(|(name, commit)| match old.get(name) {
            None => Some(format!("{name}: {commit:.12}")),
            Some(before) => {
                (before != commit).then(|| format!("{name}: {before:.12} -> {commit:.12}"))
            }
        });
        let gone = old.keys().filter(|name| !new.contains_key(*name));
        moved.chain(gone.map(|name| format!("{name}: gone"))).collect()
    }

    fn pins(&self) -> BTreeMap<String, &str> {
        let mut pins = BTreeMap::new();
        for (remote, References { branches, tags }) in &self.remotes {
            pins.extend(branches.iter().map(|(name, it)| (format!("{remote} {name}"), &**it)));
            pins.extend(tags.iter().map(|(name, it)| (format!("{remote} tag {name}"), &**it)));
        }
        pins
    }
}
