//! Becoming another user on a host.

use saltmarsh_model::wire::MARKER;

use super::system::System;
use crate::HostProblem;
use crate::inventory::Access;

/// `$1` is the user, and the rest is the command. Root may have no sudo, and needs none to be root.
const SKIP_IF_ROOT: &str = r#"user=$1; shift; [ "$user" = root ] && [ -O / ] && exec "$@";"#;
const WITHOUT_PASSWORD: &str = r#"exec sudo -n -H -u "$user" -- "$@""#;
/// sudo prompts on standard error. That joins our stream, until the command starts.
const WITH_PASSWORD: &str = r#"exec sudo -S -p "$(printf '\n%s password\n ' "$0")" -H -u "$user" -- sh -c 'exec "$@" 2>/dev/null' sh "$@" 2>&1"#;

#[derive(Default)]
pub struct Sudo {
    /// What to put before a command.
    pub words: Vec<String>,
    /// Sent on standard input, and only if sudo asks.
    pub password: Option<String>,
}

impl Sudo {
    pub fn of(system: &System, access: &Access) -> Result<Self, HostProblem> {
        if !(system.sudo || access.sudo) {
            return Ok(Self::default());
        }
        let written = access.sudo_password.as_ref().or(system.sudo_password.as_ref());
        let password = written.map(|written| system.vault.reveal(written)).transpose();
        let password = password.map_err(|cause| {
            HostProblem::unreachable("its sudo password cannot be decrypted", cause)
        })?;
        let script = format!(
            "{SKIP_IF_ROOT} {}",
            if password.is_some() { WITH_PASSWORD } else { WITHOUT_PASSWORD }
        );
        let words = ["sh", "-c", &script, MARKER, access.sudo_user.as_deref().unwrap_or("root")];
        Ok(Self { words: words.map(str::to_owned).to_vec(), password })
    }
}
