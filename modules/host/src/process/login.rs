//! The environment that a user gets at login, for the commands that run as that user.
//!
//! It is read just before a command runs, by a shell of its own. So it is no part of the action
//! that a plan holds, and what a profile prints does not reach the command's output.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use saltmarsh_model::duration;

use super::shell::{Family, default_shell};
use super::{Command, keeper};
use crate::cache::{Cache, lock};
use crate::{Attempt, Result};

// These entries of `Command::env` are notes for this module. No variable's name starts with `=`.
/// Asks for the login environment. The value is the shell whose profile is read.
pub(crate) const LOGIN_SHELL: &str = "=login shell";
/// Folders that go before the `PATH` of the login.
pub(super) const PREPEND_PATH: &str = "=prepend path";

const PROFILE_TIMEOUT: Duration = Duration::from_secs(10);
/// Ends what the profile has printed.
const MARKER: &str = "saltmarsh-login-environment";
/// These describe the shell that read the profile.
const SHELL_STATE: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

type Environment = Vec<(String, String)>;
/// By user and shell.
type Environments = HashMap<(String, String), Environment>;

static KNOWN: LazyLock<Cache<Mutex<Environments>>> = LazyLock::new(Cache::default);

/// Any change to the host may have been one to a profile.
pub(crate) fn forget_environments() {
    KNOWN.clear();
}

impl Command {
    /// Removes the request for a login environment.
    pub(crate) fn skip_login(&mut self) {
        self.env.retain(|(name, _)| !name.starts_with('='));
    }

    /// The command with its user's login environment, if it asks for that. Its own variables win.
    pub(super) fn logged_in(&self, attempt: &Attempt) -> Result<Option<Self>> {
        let Some(shell) = last(&self.env, LOGIN_SHELL) else { return Ok(None) };
        let key = (self.account("USER").to_owned(), shell.to_owned());
        // Asked for twice, as a slow profile outlasts the cache's entry.
        let known = || KNOWN.get(|| Ok(Mutex::default()));
        let earlier = lock(&*known()?).get(&key).cloned();
        let login = earlier.map_or_else(|| self.read_profile(shell, attempt), Ok)?;
        lock(&*known()?).insert(key, login.clone());

        let mut command = self.clone();
        command.skip_login();
        if let Some((first, rest)) = last(&self.env, PREPEND_PATH).zip(last(&login, "PATH")) {
            command = command.env("PATH", format!("{first}:{rest}"));
        }
        command.env.splice(0..0, login);
        Ok(Some(command))
    }

    /// A variable as the account has it, which comes before any that the state sets.
    fn account(&self, name: &str) -> &str {
        self.env.iter().find(|(other, _)| other == name).map_or("", |(_, value)| value)
    }

    /// Empty if the profile hangs or ends the shell.
    fn read_profile(&self, shell: &str, attempt: &Attempt) -> Result<Environment> {
        // A state may be nearly out of time, and its command needs some too.
        let timeout = PROFILE_TIMEOUT.min(attempt.remaining() / 2);
        let output =
            keeper::run(&self.login_shell(shell), keeper::Shown::Nothing, &attempt.part(timeout));
        attempt.check()?;
        Ok(output.ok().and_then(|output| parse(&output.stdout)).unwrap_or_else(|| {
            let (user, limit) = (self.account("USER"), duration::describe(PROFILE_TIMEOUT));
            attempt.supervisor().show_progress(&format!(
                "running without the profile of {user}, which must finish within {limit}"
            ));
            Environment::new()
        }))
    }

    /// A login shell that prints its environment.
    fn login_shell(&self, shell: &str) -> Self {
        let is_usable = Family::of(shell) != Family::Other
            && (!shell.contains('/') || Path::new(shell).exists());
        let shell = if is_usable { shell.into() } else { default_shell() };
        let path = match &self.identity {
            Some(identity) if identity.uid == 0 => {
                "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
            }
            _ => "PATH=/usr/local/bin:/usr/bin:/bin",
        };
        let system = std::fs::read_to_string("/etc/environment").unwrap_or_default();
        let account = ["HOME", "USER", "LOGNAME", "SHELL"];
        let home = Path::new(self.account("HOME"));
        let login = Self {
            cwd: Some(if home.is_dir() { home } else { Path::new("/") }.into()),
            identity: self.identity.clone(),
            ..Self::new("/usr/bin/env")
        };
        let login = (login.args(["-i", path]).args(system.lines().filter_map(assignment)))
            .args(account.map(|name| format!("{name}={}", self.account(name))))
            .arg(&shell)
            .arg("-l");
        let print = format!("/bin/echo {MARKER}; /usr/bin/env -0\n");
        match Family::of(&shell) {
            // It is a login shell only if `-l` is its one argument.
            Family::Csh => login.stdin(print),
            _ => login.arg("-c").arg(print),
        }
    }
}

fn last<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    environment.iter().rfind(|(other, _)| other == name).map(|(_, value)| value.as_str())
}

/// A line of /etc/environment as `NAME=value`.
fn assignment(line: &str) -> Option<String> {
    let line = line.trim();
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let unquoted = ['"', '\''].iter().find_map(|it| value.strip_prefix(*it)?.strip_suffix(*it));
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| format!("{name}={}", unquoted.unwrap_or(value)))
}

fn parse(output: &[u8]) -> Option<Environment> {
    let marker = format!("{MARKER}\n");
    let start = output.windows(marker.len()).position(|it| it == marker.as_bytes())?;
    // What a logout script prints afterwards does not end in a NUL.
    let entries = output.get(start + marker.len()..)?.split_inclusive(|byte| *byte == 0);
    let variable = |entry: &[u8]| {
        let (name, value) = str::from_utf8(entry.strip_suffix(b"\0")?).ok()?.split_once('=')?;
        (!name.is_empty() && !SHELL_STATE.contains(&name)).then(|| (name.into(), value.into()))
    };
    Some(entries.filter_map(variable).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_profile_prints_is_no_variable() {
        let output = format!("A=noise\0more{MARKER}\nA=1\n2\0PWD=/\0B==\0C=goodbye\n");
        let expected = [("A", "1\n2"), ("B", "=")].map(|(name, it)| (name.into(), it.into()));
        assert_eq!(parse(output.as_bytes()).unwrap(), expected);
        assert_eq!(parse(b"A=1\0"), None);
    }

    #[test]
    fn reads_the_systems_variables() {
        let lines = ["A=\"x y\"", "export B='1'", "# C=1", "-u=D", "E=a=b"];
        assert_eq!(
            Vec::from_iter(lines.into_iter().filter_map(assignment)),
            ["A=x y", "B=1", "E=a=b"]
        );
    }
}
