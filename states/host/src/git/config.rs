//! What `git.config_set` and `git.config_unset` have in common.

use std::path::PathBuf;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::RunAs;
use saltmarsh_model::{Failure, arguments};

use super::{git, within};
use crate::arguments::{Validation, ensure};

arguments! {
    pub struct Scope {
        /// The repository whose configuration it is.
        repo: Option<PathBuf>,
        /// The user's own configuration, instead of a repository's.
        global: bool = false,
        /// The user to run git as.
        user: RunAs<Option<String>>,
    }
}

/// One configuration file of git's.
pub struct Config {
    subject: String,
    command: Command,
    /// Keys and values.
    entries: Vec<(String, String)>,
}

impl Scope {
    pub fn validate(&self) -> Validation {
        ensure(self.global || self.repo.is_some(), "repo", "either `repo` or `global` is required")
    }

    pub fn observe(&self, host: &Observer<'_>) -> Result<Config> {
        let git = git(self.user.as_deref(), host)?;
        let (owner, command) = match self.repo.as_ref().filter(|_| !self.global) {
            Some(repo) => {
                (repo.display().to_string(), within(repo, &git).args(["config", "--local"]))
            }
            None => (self.user.0.clone().unwrap_or("~".into()), git.args(["config", "--global"])),
        };
        let subject = format!("git configuration of {owner}");
        let entries = host.setting(&subject, || {
            let listing = host.probe(&command.clone().args(["--null", "--list"]))?;
            let has_no_file = self.global && listing.stderr_text().contains("No such file");
            if !listing.success() && !has_no_file {
                return Err(Failure::missing(listing.complaint()));
            }
            let entry = |text: &str| {
                let (key, value) = text.split_once('\n').unwrap_or((text, ""));
                (key.to_owned(), value.to_owned())
            };
            Ok(String::from_utf8_lossy(&listing.stdout).split_terminator('\0').map(entry).collect())
        })?;
        Ok(Config { subject, command, entries })
    }
}

impl Config {
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.entries.iter().map(|(key, _)| key)
    }

    pub fn values(&self, key: &str) -> Vec<String> {
        let key = canonical(key);
        self.entries.iter().filter(|it| it.0 == key).map(|it| it.1.clone()).collect()
    }

    /// The actions that give `key` just these values.
    pub fn set(&mut self, key: &str, values: &[String]) -> Vec<Action> {
        let listed = canonical(key);
        self.entries.retain(|(other, _)| *other != listed);
        self.entries.extend(values.iter().map(|value| (listed.clone(), value.clone())));
        let action = |verb, value: Option<&String>| {
            let command = self.command.clone().args([verb, "--", key]).args(value);
            Action::assign_with_effects(self.subject.clone(), self.entries.clone(), command)
        };
        let verb = if values.is_empty() { "--unset-all" } else { "--replace-all" };
        let more = values.iter().skip(1).map(|value| action("--add", Some(value)));
        std::iter::once(action(verb, values.first())).chain(more).collect()
    }
}

/// As git lists a key: only its subsection keeps its case.
fn canonical(key: &str) -> String {
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    match rest.rsplit_once('.') {
        Some((subsection, name)) => {
            format!("{}.{subsection}.{}", section.to_lowercase(), name.to_lowercase())
        }
        None => key.to_lowercase(),
    }
}
