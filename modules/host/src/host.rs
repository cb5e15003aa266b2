//! The handles through which states reach the host.

use crate::process::{Command, Output};
use crate::{Attempt, Result};

/// What a run knows about its host: caches, and in a dry run the effects planned so far.
#[derive(Default)]
pub struct Host {}

/// One primitive change.
#[derive(Clone, Debug)]
pub enum Action {
    /// A command whose effects cannot be forecast. It must exit with 0.
    Run(Command),
}

impl Host {
    pub fn observer<'a>(&'a self, attempt: &'a Attempt) -> Observer<'a> {
        Observer { attempt }
    }

    pub fn actor<'a>(&'a self, attempt: &'a Attempt) -> Actor<'a> {
        Actor { observer: self.observer(attempt) }
    }
}

/// Looks at the host, as the planned effects would leave it. It has no way to write.
pub struct Observer<'a> {
    pub attempt: &'a Attempt,
}

impl Observer<'_> {
    /// Runs a command that only looks: one of ours, or a guard that the author wrote.
    pub fn probe(&self, command: &Command) -> Result<Output> {
        command.run(self.attempt)
    }
}

/// Changes the host. A dry run never makes one.
pub struct Actor<'a> {
    pub observer: Observer<'a>,
}

impl Actor<'_> {
    pub fn perform(&self, action: &Action) -> Result<()> {
        self.observer.attempt.check()?;
        match action {
            Action::Run(command) => command.run_checked(self.observer.attempt).map(drop),
        }
    }
}
