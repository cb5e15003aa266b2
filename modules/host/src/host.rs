//! What a run knows about its host, and the handle through which states look at it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;

use saltmarsh_model::Value;

use crate::accounts::Accounts;
use crate::assignment::Settings;
use crate::cache::lock;
use crate::doubts::Doubts;
use crate::files::{Files, StagedCommand};
use crate::packages::Packages;
use crate::process::{Command, Output};
use crate::services::Services;
use crate::{Action, Actor, Assignment, Attempt, Result};

/// What a run knows about its host: caches, and in a dry run the effects planned so far.
#[derive(Default)]
pub struct Host {
    pub(crate) files: Files,
    pub(crate) accounts: Accounts,
    pub(crate) packages: Packages,
    pub(crate) services: Services,
    pub(crate) settings: Settings,
    pub(crate) doubts: Doubts,
    pub(crate) history: crate::history::Opened,
    declared: Mutex<HashSet<String>>,
    unknown_after: Mutex<Option<String>>,
}

impl Host {
    pub fn observer<'a>(&'a self, attempt: &'a Attempt) -> Observer<'a> {
        Observer { attempt, host: self }
    }

    pub fn actor<'a>(&'a self, attempt: &'a Attempt) -> Actor<'a> {
        Actor { observer: self.observer(attempt) }
    }

    /// Names the run's services, so that one query serves them all.
    pub fn expect_services(&self, names: Vec<String>) {
        self.services.expect(&names);
    }

    /// Stands in for performing `actions` in a dry run: from now on, observers see their effects.
    pub fn forecast(&self, actions: &[Action], by: &str) {
        for action in actions {
            let foreseen = match action {
                Action::Run(_) | Action::Script(_) | Action::Call(_) => Ok(Foresight::Partial),
                Action::Check(_) => Ok(Foresight::Complete),
                Action::Assign(assignment) => Ok(self.settings.forecast(assignment, by)),
                Action::File(action) => {
                    self.packages.forecast_file(action.path());
                    self.files.forecast(action).map(|()| Foresight::Complete)
                }
                Action::Account(action) => self.accounts.forecast(action, &self.files),
                Action::Extract(extraction) => {
                    extraction.forecast(&self.files).map(|()| Foresight::Partial)
                }
                Action::Package(action) => self.packages.forecast(action, by),
                Action::Service(action) => self.services.forecast(action),
            };
            if foreseen == Ok(Foresight::Complete) {
                continue;
            }
            self.note_unforeseen(by);
            match action {
                Action::Run(command)
                | Action::Script(StagedCommand { command, .. })
                | Action::Assign(Assignment { command, .. }) => self.doubt_command(command, by),
                Action::Call(call) => {
                    let values = call.arguments.iter().chain(call.keywords.values());
                    values.filter_map(Value::as_str).for_each(|text| self.doubt(text, None, by));
                }
                _ => {}
            }
        }
    }

    /// Removes what a run has kept on the disk for its own use.
    pub fn release(&self) {
        self.packages.release();
    }

    /// Notes in a dry run that the state `by` has effects that cannot be forecast.
    pub fn note_unforeseen(&self, by: &str) {
        *lock(&self.unknown_after) = Some(by.to_owned());
    }

    /// The latest state of a dry run whose effects could not all be forecast.
    pub fn unknown_after(&self) -> Option<String> {
        lock(&self.unknown_after).clone()
    }

    /// Drops the answers that another program may have made stale.
    pub fn forget(&self) {
        self.invalidate(&Action::Run(Command::default()));
    }

    /// Drops the answers that `action` may have made stale.
    pub(crate) fn invalidate(&self, action: &Action) {
        self.accounts.forget();
        self.packages.forget(action);
        self.services.forget();
    }
}

/// How much of an action's effect a forecast has recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Foresight {
    Complete,
    Partial,
}

/// Looks at the host, as the planned effects would leave it. It has no way to write.
pub struct Observer<'a> {
    pub attempt: &'a Attempt,
    pub(crate) host: &'a Host,
}

impl Observer<'_> {
    /// Runs a command that only looks: one of ours, or a guard that the author wrote.
    pub fn probe(&self, command: &Command) -> Result<Output> {
        command.run(self.attempt)
    }

    /// What such a command prints. It must exit with 0.
    pub fn ask(&self, command: &Command) -> Result<String> {
        Ok(command.run_checked(self.attempt)?.stdout_text())
    }

    /// As [`Self::probe`], for a program that is first put in a temporary file.
    pub fn probe_script(&self, script: &StagedCommand) -> Result<Output> {
        script.run(self)
    }

    /// Tells the later states of this run that a state wants `subject`, whether or not it changes it.
    pub fn declare(&self, subject: String) {
        lock(&self.host.declared).insert(subject);
    }

    pub fn is_declared(&self, subject: &str) -> bool {
        lock(&self.host.declared).contains(subject)
    }

    /// Where states keep things on this host.
    pub fn state_folder(&self) -> Result<PathBuf> {
        Ok(match std::env::var_os("SALTMARSH_STATE_DIR") {
            Some(folder) => std::path::absolute(&folder).unwrap_or(folder.into()),
            None if rustix::process::geteuid().is_root() => "/var/lib/saltmarsh".into(),
            None => self.own_home()?.join(".local/state/saltmarsh"),
        })
    }
}
