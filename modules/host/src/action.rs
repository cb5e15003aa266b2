//! Every change that a state can make, as plain data.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::accounts::AccountAction;
use crate::archive::Extraction;
use crate::assignment::Assignment;
use crate::files::{FileAction, StagedCommand};
use crate::functions::Call;
use crate::packages::PackageAction;
use crate::process::Command;
use crate::services::ServiceAction;

/// One primitive change.
#[derive(Clone, Debug, Serialize)]
pub enum Action {
    /// A command whose effects cannot be forecast. It must exit with 0.
    Run(Command),
    /// The same, for a script that is first put in a temporary file.
    Script(StagedCommand),
    /// A command that judges a file's new contents before they are written. It changes nothing.
    Check(StagedCommand),
    Assign(Assignment),
    /// An execution function, which may run any command.
    Call(Call),
    File(FileAction),
    Extract(Extraction),
    Account(AccountAction),
    Package(PackageAction),
    Service(ServiceAction),
}

impl Action {
    /// What it changes that other states may be changing too. For a command nobody can tell.
    pub fn resources(&self) -> Vec<Resource> {
        let path = |path: &Path| Resource::Path(path.to_owned());
        match self {
            Self::Run(_) | Self::Script(_) | Self::Check(_) | Self::Call(_) => Vec::new(),
            Self::File(FileAction::Rename { from, path: to }) => vec![path(from), path(to)],
            Self::File(action) => vec![path(action.path())],
            Self::Extract(extraction) => vec![path(&extraction.into)],
            Self::Account(_) => vec![Resource::Accounts],
            // A package's scripts add users and groups.
            Self::Package(_) => vec![Resource::Packages, Resource::Accounts],
            Self::Assign(_) | Self::Service(_) => vec![Resource::Named(self.describe().0)],
        }
    }

    /// Its subject and its verb, as a plan announces them.
    pub(crate) fn describe(&self) -> (String, &'static str) {
        match self {
            Self::Run(command) => (describe(command), "run"),
            Self::Script(script) => (describe(&script.command), "run"),
            Self::Check(check) => (describe(&check.command), "check"),
            Self::Assign(assignment) => (assignment.subject.clone(), assignment.verb),
            Self::Call(call) => (format!("function {}", call.function), "call"),
            Self::File(action) => action.describe(),
            Self::Extract(extraction) => extraction.describe(),
            Self::Account(action) => action.describe(),
            Self::Package(action) => action.describe(),
            Self::Service(action) => action.describe(),
        }
    }
}

/// Something that only one state at a time may change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Resource {
    /// A resolved path, with all below it.
    Path(PathBuf),
    Packages,
    Accounts,
    /// The subject of an [`Assignment`], or a service.
    Named(String),
}

fn describe(command: &Command) -> String {
    format!("command {}", command.line())
}

impl From<FileAction> for Action {
    fn from(action: FileAction) -> Self {
        Self::File(action)
    }
}

impl From<AccountAction> for Action {
    fn from(action: AccountAction) -> Self {
        Self::Account(action)
    }
}
