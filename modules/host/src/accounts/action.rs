//! Changes to accounts, made with the shadow tools.

use std::path::PathBuf;

use serde::Serialize;

use super::Aging;
use crate::contended::run_when_free;
use crate::files::{LastLink, Owner};
use crate::process::Command;
use crate::{Observer, Result};

#[derive(Clone, Debug, Serialize)]
pub enum AccountAction {
    AddUser { name: String, settings: UserSettings, new: NewUser },
    ChangeUser { name: String, settings: UserSettings },
    SetPassword { name: String, hash: String },
    SetAging { name: String, aging: Aging },
    RemoveUser { name: String, purge: bool, force: bool },
    AddGroup { name: String, gid: Option<u32>, system: bool, shared_id: bool },
    SetGroupId { name: String, gid: u32, shared_id: bool },
    SetMembers { name: String, members: Vec<String> },
    RemoveGroup { name: String },
}

/// What is not set is left as it is, or to the system's default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct UserSettings {
    pub uid: Option<u32>,
    /// The uid may be another user's too.
    pub shared_id: bool,
    pub group: Option<Owner>,
    /// All of the supplementary groups.
    pub groups: Option<Vec<String>>,
    pub gecos: Option<String>,
    pub home: Option<PathBuf>,
    /// A new home gets the contents of the old one.
    pub move_home: bool,
    pub shell: Option<String>,
}

/// What matters only when a user is created.
#[derive(Clone, Debug, Default, Serialize)]
pub struct NewUser {
    pub system: bool,
    pub create_home: bool,
    /// Whether to create a group of the same name; by default as /etc/login.defs says.
    pub own_group: Option<bool>,
    pub skip_login_records: bool,
}

impl AccountAction {
    pub(crate) fn describe(&self) -> (String, &'static str) {
        let (kind, name, verb) = match self {
            Self::AddUser { name, .. } => ("user", name, "create"),
            Self::ChangeUser { name, .. } => ("user", name, "change"),
            Self::SetPassword { name, .. } => ("user", name, "set password of"),
            Self::SetAging { name, .. } => ("user", name, "set expiry of"),
            Self::RemoveUser { name, .. } => ("user", name, "remove"),
            Self::AddGroup { name, .. } => ("group", name, "create"),
            Self::SetGroupId { name, .. } => ("group", name, "renumber"),
            Self::SetMembers { name, .. } => ("group", name, "set members of"),
            Self::RemoveGroup { name } => ("group", name, "remove"),
        };
        (format!("{kind} {name}"), verb)
    }

    pub(crate) fn perform(&self, host: &Observer<'_>) -> Result<()> {
        // Whether userdel has taken the user's own group along depends on the host's settings.
        let is_done = match self {
            Self::RemoveGroup { name } => host.group(name)?.is_none(),
            Self::AddGroup { name, gid: Some(gid), .. } => {
                host.is_local_group(name)? && host.group(name)?.is_some_and(|it| it.gid == *gid)
            }
            _ => false,
        };
        if is_done {
            return Ok(());
        }
        let command = self.command(host)?.protected();
        run_when_free(&command, "the account files", &["cannot lock"], host.attempt).map(drop)
    }

    fn command(&self, host: &Observer<'_>) -> Result<Command> {
        let tool = |name| Tool::find(name, host);
        Ok(match self {
            Self::AddUser { name, settings, new } => tool("useradd")
                .settings(settings)
                .flag("--system", new.system)
                .flag(if new.create_home { "-m" } else { "-M" }, true)
                .flag("--user-group", new.own_group == Some(true))
                .flag("--no-user-group", new.own_group == Some(false))
                .flag("--no-log-init", new.skip_login_records)
                .on(name),
            Self::ChangeUser { name, settings } => {
                tool("usermod").settings(settings).flag("-m", settings.move_home).on(name)
            }
            // chpasswd refuses an empty hash. Any other stays off the command line.
            Self::SetPassword { name, hash } if hash.is_empty() => {
                tool("usermod").option("--password", Some("")).on(name)
            }
            Self::SetPassword { name, hash } => {
                tool("chpasswd").0.arg("--encrypted").stdin(format!("{name}:{hash}\n"))
            }
            Self::SetAging { name, aging } => {
                let options = ["-d", "-m", "-M", "-W", "-I", "-E"].into_iter().zip(aging.fields());
                options.fold(tool("chage"), |tool, (flag, days)| tool.option(flag, days)).on(name)
            }
            Self::RemoveUser { name, purge, force } => {
                tool("userdel").flag("--remove", *purge).flag("--force", *force).on(name)
            }
            Self::AddGroup { name, gid, system, shared_id } => tool("groupadd")
                .option("--gid", *gid)
                .flag("--system", *system)
                .flag("--non-unique", *shared_id && gid.is_some())
                .on(name),
            Self::SetGroupId { name, gid, shared_id } => tool("groupmod")
                .option("--gid", Some(gid))
                .flag("--non-unique", *shared_id)
                .on(name),
            Self::SetMembers { name, members } => {
                tool("gpasswd").option("--members", Some(members.join(","))).on(name)
            }
            Self::RemoveGroup { name } => tool("groupdel").on(name),
        })
    }
}

struct Tool(Command);

impl Tool {
    /// Looks in /usr/sbin first, which the PATH of an SSH session may lack.
    fn find(name: &str, host: &Observer<'_>) -> Self {
        let usual = PathBuf::from("/usr/sbin").join(name);
        let is_there = matches!(host.entry(&usual, LastLink::Follow), Ok(Some(_)));
        Self(Command::new(if is_there { usual } else { name.into() }))
    }

    fn flag(self, flag: &str, wanted: bool) -> Self {
        Self(self.0.args(wanted.then_some(flag)))
    }

    fn option(self, flag: &str, value: Option<impl ToString>) -> Self {
        Self(self.0.args(value.into_iter().flat_map(|value| [flag.to_owned(), value.to_string()])))
    }

    fn settings(self, settings: &UserSettings) -> Self {
        self.option("--uid", settings.uid)
            .flag("--non-unique", settings.shared_id && settings.uid.is_some())
            .option("--gid", settings.group.as_ref().map(|group| group.id))
            .option("--groups", settings.groups.as_ref().map(|groups| groups.join(",")))
            .option("--comment", settings.gecos.as_ref())
            .option("-d", settings.home.as_ref().map(|home| home.display()))
            .option("--shell", settings.shell.as_ref())
    }

    fn on(self, name: &str) -> Command {
        self.0.args(["--", name])
    }
}
