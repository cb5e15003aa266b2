//! Environment variables that a state has set for the rest of the run.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::Command;
use crate::cache::lock;

/// `None` removes a variable.
static EXPORTED: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());

/// Sets or removes variables for every command that this process starts from now on.
pub fn export(variables: Vec<(String, Option<String>)>) {
    lock(&EXPORTED).extend(variables);
}

/// The value that a command would inherit.
pub(crate) fn inherited(name: &str) -> Option<String> {
    lock(&EXPORTED).get(name).cloned().unwrap_or_else(|| std::env::var(name).ok())
}

impl Command {
    /// With the exported variables below its own, or `None` if there are none.
    pub(super) fn with_exported(&self) -> Option<Self> {
        let mut exported = lock(&EXPORTED).clone();
        exported.retain(|name, _| self.env.iter().all(|(own, _)| own != name));
        if exported.is_empty() {
            return None;
        }
        let (mut command, mut removed) = (self.clone(), Vec::new());
        for (name, value) in exported {
            match value {
                Some(value) => command.env.push((name, value)),
                None => removed.push(format!("-u{name}")),
            }
        }
        if !removed.is_empty() {
            let line = removed.into_iter().map(Into::into).chain(["--".into(), command.program]);
            command.arguments.splice(0..0, line);
            command.program = "env".into();
        }
        Some(command)
    }
}
