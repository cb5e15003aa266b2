//! Where saltmarsh keeps things on the controller.

use std::path::{Path, PathBuf};

use saltmarsh_model::Diagnostic;
use saltmarsh_secrets::{Identity, Recipients};

/// In the project's folder: the public keys of everyone who may read its secrets.
pub const RECIPIENTS_FILE: &str = "age-recipients.txt";

pub fn state_folder() -> Result<PathBuf, Diagnostic> {
    find("SALTMARSH_STATE_DIR", "XDG_STATE_HOME", ".local/state", "saltmarsh")
}

pub fn identity_file() -> Result<PathBuf, Diagnostic> {
    find("SALTMARSH_IDENTITY", "XDG_CONFIG_HOME", ".config", "saltmarsh/identity")
}

/// The project's, or else just the user.
pub fn recipients(project_folder: &Path) -> Result<Recipients, Diagnostic> {
    let listed = project_folder.join(RECIPIENTS_FILE);
    let recipients = match listed.exists() {
        true => Recipients::load(&listed),
        false => Identity::load(&identity_file()?).map(|identity| identity.recipients()),
    };
    recipients.map_err(Diagnostic::error)
}

fn find(own: &str, standard: &str, in_home: &str, name: &str) -> Result<PathBuf, Diagnostic> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let parent = variable(standard).or_else(|| Some(std::env::home_dir()?.join(in_home)));
    let path = variable(own).or(parent.map(|parent| parent.join(name)));
    let path = path.and_then(|path| std::path::absolute(path).ok());
    path.ok_or_else(|| Diagnostic::error("there is no home folder").help(format!("set {own}")))
}
