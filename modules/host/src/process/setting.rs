//! Where, as whom and with what environment a command runs.

use std::path::{Path, PathBuf};

use saltmarsh_model::arguments::{Arguments, FromArgument, expected};
use saltmarsh_model::{Failure, Map, Value, arguments};

use super::Command;
use super::login::{LOGIN_SHELL, PREPEND_PATH};
use super::shell::{Family, default_shell};
use crate::files::{Kind, LastLink, Mode};
use crate::{Observer, Result};

/// Set to `C` unless the state says otherwise, so that output does not vary with who connects.
const LOCALE: [&str; 7] =
    ["LANGUAGE", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME"];

arguments! {
    pub struct Setting as Inherited {
        /// The folder to run in. By default the user's home.
        cwd: Option<PathBuf>,
        /// The user to run as, with its groups and the environment that its login profile sets.
        runas | user: Option<String>,
        /// The group to run as.
        group: Option<String>,
        /// The shell that reads the command. By default `$SHELL` if that is a POSIX shell, or else
        /// /bin/sh.
        shell: Option<String>,
        /// Environment variables: a mapping, or a list of mappings.
        env: Vec<Variables>,
        /// Folders to put first in `PATH`, with colons between.
        prepend_path: Option<String>,
        /// The mask for the modes of new files.
        umask: Option<Mode>,
    }
}

#[derive(Clone, Debug)]
pub struct Variables(pub Vec<(String, String)>);

impl FromArgument for Variables {
    fn kind() -> String {
        "mapping".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let variable = |(name, value): (&Value, &Value)| match name.to_string() {
            text if text.is_empty() || text.contains('=') => {
                Err(expected("a variable's name", name))
            }
            name => Ok((name, value.to_string())),
        };
        let variables = value.as_map().ok_or_else(|| expected("NAME: value", value))?;
        variables.iter().map(variable).collect::<std::result::Result<_, _>>().map(Self)
    }
}

fn refuses_logins(shell: &Path) -> bool {
    shell.ends_with("nologin") || shell.ends_with("false")
}

impl Setting {
    pub fn command(&self, line: &str, host: &Observer<'_>) -> Result<Command> {
        self.apply(self.shell_command(line), host)
    }

    /// The `shell`, if it is one such as tcsh or fish that cannot read POSIX syntax.
    pub fn non_posix_shell(&self) -> Option<&str> {
        self.shell.as_deref().filter(|shell| Family::of(shell) != Family::Posix)
    }

    /// As [`Self::command`], for a line in POSIX syntax, whatever the `shell`.
    pub fn posix_command(&self, line: &str, host: &Observer<'_>) -> Result<Command> {
        match self.non_posix_shell() {
            Some(_) => self.apply(Command::shell("/bin/sh", line), host),
            None => self.command(line, host),
        }
    }

    pub(crate) fn shell_command(&self, line: &str) -> Command {
        Command::shell(self.shell.as_ref().map_or_else(default_shell, Into::into), line)
    }

    pub fn apply(&self, mut command: Command, host: &Observer<'_>) -> Result<Command> {
        command.umask = Mode::bits(self.umask);
        command.env.extend(LOCALE.map(|name| (name.to_owned(), "C".to_owned())));
        command.env.extend(self.env.iter().flat_map(|variables| variables.0.clone()));
        if let Some(first) = &self.prepend_path {
            let own = command.env.iter().rfind(|(name, _)| name == "PATH");
            let rest = own.map(|(_, path)| path.clone()).or_else(|| super::inherited("PATH"));
            let path = rest.map_or_else(|| first.clone(), |rest| format!("{first}:{rest}"));
            let follows_login = own.is_none();
            command = command.env("PATH", path);
            command.env.extend(follows_login.then(|| (PREPEND_PATH.into(), first.clone())));
        }
        let runas = self.runas.as_deref().filter(|user| !user.is_empty());
        command.cwd = Some(self.folder(runas, host)?);
        if let Some(user) = runas.or(self.group.as_ref().map(|_| "0")) {
            command = host.as_user(command, user)?;
        }
        match (runas, &self.shell) {
            (None, _) => command.skip_login(),
            (Some(_), Some(shell)) if Family::of(shell) != Family::Other => {
                command = command.env(LOGIN_SHELL, shell);
            }
            (Some(_), _) => {}
        }
        if let (Some(group), Some(identity)) = (&self.group, &mut command.identity) {
            identity.gid = host.owning_group(group)?.id;
            command = command.env("GROUP", group);
        }
        Ok(command)
    }

    fn folder(&self, runas: Option<&str>, host: &Observer<'_>) -> Result<PathBuf> {
        let is_folder = |path: &Path| {
            let entry = host.entry(path, LastLink::Follow);
            entry.map(|entry| entry.is_some_and(|entry| entry.kind == Kind::Folder))
        };
        if let Some(cwd) = self.cwd.as_ref().filter(|cwd| !cwd.as_os_str().is_empty()) {
            let missing = || Failure::missing(format!("there is no folder {}", cwd.display()));
            return is_folder(cwd)?.then(|| host.absolute(cwd)).ok_or_else(missing)?;
        }
        let home = match runas {
            Some(user) => Some(host.known_user(user)?.home),
            None => host.own_home().ok(),
        };
        Ok(home.filter(|home| is_folder(home) == Ok(true)).unwrap_or_else(|| "/".into()))
    }
}

/// A guard's shell command. It runs with those of `arguments` that a [`Setting`] has. Aliases do
/// not count, as the `user` of a file is only its owner.
pub fn guard_command(arguments: &Map, line: &str, host: &Observer<'_>) -> Result<Command> {
    let names = Setting::marks(arguments).into_iter().map(|marked| marked.name);
    let given = names.filter_map(|name| Some((name, arguments.field(name)?.clone())));
    let mut setting = Setting::parse(&given.collect())?;
    // The `shell` of user.present is the account's, and may not run anything.
    setting.shell.take_if(|shell| refuses_logins(Path::new(shell)));
    setting.command(line, host)
}
