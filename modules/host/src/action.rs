//! Every change that a state can make, as plain data.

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
    /// Its subject and its verb, as a plan announces them.
    pub(crate) fn describe(&self) -> (String, &'static str) {
        match self {
            Self::Run(command) => (describe(command), "run"),
            Self::Script(script) => (describe(&script.command), "run"),
            Self::Check(check) => (describe(&check.command), "check"),
            Self::Assign(assignment) => (assignment.subject.clone(), "set"),
            Self::Call(call) => (format!("function {}", call.function), "call"),
            Self::File(action) => action.describe(),
            Self::Extract(extraction) => extraction.describe(),
            Self::Account(action) => action.describe(),
            Self::Package(action) => action.describe(),
            Self::Service(action) => action.describe(),
        }
    }
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(&command.program).chain(&command.arguments);
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    match words.as_slice() {
        [_shell, flag, dashes, line] if flag == "-c" && dashes == "--" => format!("command {line}"),
        _ => format!("command {}", words.join(" ")),
    }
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
