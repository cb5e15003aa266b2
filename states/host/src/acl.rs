//! `acl.*`: POSIX access control lists.

use std::path::PathBuf;

use saltmarsh_host_modules::files::LastLink;
use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Failure, Map, Value, arguments};

use crate::arguments::{Validation, ensure};
use crate::{Diff, State};

/// How `setfacl --test` ends the line of a file that would stay as it is.
const UNCHANGED: &str = ": *,*";

#[derive(Clone, Debug)]
pub struct Tag {
    is_default: bool,
    kind: &'static str,
}

impl FromArgument for Tag {
    fn kind() -> String {
        "text".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let text = String::from_argument(value)?;
        let rest = text.strip_prefix("default:").or_else(|| text.strip_prefix("d:"));
        let word = rest.unwrap_or(&text);
        let mut kinds = ["user", "group", "mask", "other"].into_iter();
        let kind = kinds.find(|kind| word == *kind || word.len() == 1 && kind.starts_with(word));
        let wanted = "user, group, mask or other, with `default:` before it or not";
        Ok(Self { is_default: rest.is_some(), kind: kind.ok_or_else(|| expected(wanted, value))? })
    }
}

arguments! {
    pub struct Entries {
        /// The file or folder.
        name: PathBuf,
        /// `user`, `group`, `mask` or `other`. After `default:` it is what new files in a folder get.
        acl_type: Tag,
        /// Also for all that is in the folder. Links in it are not followed.
        recurse: bool = false,
    }
}

pub struct Observed {
    path: PathBuf,
    /// The entries that some file is not right about, such as `user:web`.
    unmet: Vec<String>,
}

fn validate(names: &[String], perms: Option<&str>) -> Validation {
    let splits = |c: char| c == ',' || c == ':' || c.is_control();
    ensure(
        !names.iter().any(|it| it.contains(splits)),
        "acl_name",
        "a name cannot hold a comma or a colon",
    )?;
    let is_rights = |it: &str| {
        !it.is_empty() && it.chars().all(|c| "rwxX-".contains(c))
            || matches!(it.as_bytes(), [b'0'..=b'7'])
    };
    ensure(perms.is_none_or(is_rights), "perms", "`perms` must be such as `rw-`, `rX` or 5")
}

impl Entries {
    fn entry(&self, name: &str) -> String {
        let Tag { is_default, kind } = self.acl_type;
        format!("{}{kind}:{name}", if is_default { "default:" } else { "" })
    }

    /// Without `perms` it removes the entry.
    fn setfacl(
        &self,
        first: &[&str],
        entry: &str,
        perms: Option<&str>,
        observed: &Observed,
    ) -> Command {
        let change =
            perms.map_or(format!("--remove={entry}"), |it| format!("--modify={entry}:{it}"));
        let command = Command::system("setfacl")
            .arg("--physical")
            .args(self.recurse.then_some("--recursive"));
        command.args(first).args([&change, "--"]).arg(&observed.path)
    }

    fn subject(entry: &str, observed: &Observed) -> String {
        format!("acl {entry} of {}", observed.path.display())
    }

    fn observe(
        &self,
        names: &[String],
        perms: Option<&str>,
        host: &Observer<'_>,
    ) -> Result<Observed> {
        let target = host.locate(&self.name, LastLink::Follow)?;
        if target.entry.is_none() {
            return Err(Failure::missing(format!("{} does not exist", self.name.display())));
        }
        let mut observed = Observed { path: target.path, unmet: Vec::new() };
        for name in names {
            let entry = self.entry(name);
            let wanted = Some(perms.map(String::from));
            // `None` stands for whatever is not wanted.
            let found = host.setting(&Self::subject(&entry, &observed), || {
                let is_met = self.is_met(name, perms, &observed, host)?;
                Ok(wanted.clone().filter(|_| is_met))
            })?;
            observed.unmet.extend((found != wanted).then_some(entry));
        }
        Ok(observed)
    }

    fn is_met(
        &self,
        name: &str,
        perms: Option<&str>,
        observed: &Observed,
        host: &Observer<'_>,
    ) -> Result<bool> {
        let exists = match self.acl_type.kind {
            _ if name.chars().all(|c| c.is_ascii_digit()) => true,
            "group" => host.group(name)?.is_some(),
            _ => host.user(name)?.is_some(),
        };
        if !exists && perms.is_some() {
            return Err(Failure::missing(format!("there is no {} {name}", self.acl_type.kind)));
        }
        // A dry run may only have planned the file, or the account.
        if !exists || !observed.path.exists() {
            return Ok(perms.is_none());
        }
        // The mask follows the file's mode, which other states manage.
        let test = self.setfacl(&["--test", "--no-mask"], &self.entry(name), perms, observed);
        let output = host.probe(&test)?;
        if output.stderr_text().contains("Invalid argument near") {
            return Ok(false);
        }
        Ok(output.checked(&test)?.stdout_text().lines().all(|line| line.ends_with(UNCHANGED)))
    }

    /// With `wipe`, a change first removes all entries, and so sets all of `names` anew.
    fn diff(&self, observed: &Observed, perms: Option<&str>, wipe: Option<&[String]>) -> Diff {
        let path = self.name.display();
        if observed.unmet.is_empty() {
            return Diff::unchanged(format!("the ACL of {path} is as it should be"));
        }
        let all = wipe.map(|names| names.iter().map(|name| self.entry(name)).collect());
        let mut diff = Diff::change(format!("update the ACL of {path}"), Map::new(), Vec::new());
        for entry in all.unwrap_or_else(|| observed.unmet.clone()) {
            let wipes = wipe.is_some() && diff.actions.is_empty();
            let command =
                self.setfacl(if wipes { &["--remove-all"] } else { &[] }, &entry, perms, observed);
            let action = Action::assign(
                Self::subject(&entry, observed),
                Some(perms.map(String::from)),
                command,
            )
            .changing(Changed::Acl { paths: vec![observed.path.clone()], recurse: self.recurse });
            diff.actions.push(if perms.is_some() { action } else { action.removing() });
            diff.changes.set(entry, perms.unwrap_or("removed"));
        }
        if wipe.is_some() {
            diff.changes.set("other entries", "removed");
        }
        diff
    }
}

arguments! {
    /// Gives a user or a group rights to a file, with `setfacl`.
    ///
    /// ```yaml
    /// /var/log:
    ///   acl.present:
    ///     - acl_type: group
    ///     - acl_name: adm
    ///     - perms: rX
    /// ```
    pub struct Present {
        entries: Entries,
        /// The user or the group. Without one, it is the file's own.
        acl_name: String = String::new(),
        /// Such as `rw-`. `X` is `x` for folders and programs only.
        perms: String,
        /// When it makes a change, it removes all other entries.
        force: bool = false,
    }
}

arguments! {
    /// As `acl.present`, for several users or groups.
    ///
    /// ```yaml
    /// /var/log:
    ///   acl.list_present:
    ///     - acl_type: user
    ///     - acl_names: [daemon, backup]
    ///     - perms: rX
    /// ```
    pub struct ListPresent {
        entries: Entries,
        /// The users or the groups.
        acl_names: Vec<String>,
        /// Such as `rw-`.
        perms: String,
        /// When it makes a change, it removes all other entries.
        force: bool = false,
    }
}

arguments! {
    /// Removes the entry of a user or a group from a file's ACL.
    ///
    /// ```yaml
    /// /var/log:
    ///   acl.absent:
    ///     - acl_type: user
    ///     - acl_name: games
    /// ```
    pub struct Absent {
        entries: Entries,
        /// The user or the group.
        acl_name: String,
        /// Has no effect: the entry goes whatever its rights.
        perms: Option<String>,
    }
}

arguments! {
    /// As `acl.absent`, for several users or groups.
    ///
    /// ```yaml
    /// /var/log:
    ///   acl.list_absent:
    ///     - acl_type: user
    ///     - acl_names: [games, news]
    /// ```
    pub struct ListAbsent {
        entries: Entries,
        /// The users or the groups.
        acl_names: Vec<String>,
    }
}

/// `$wanted` gives the names, their rights, and whether other entries go.
macro_rules! acl_state {
    ($state:ident, $name:literal, $it:ident => $wanted:expr) => {
        impl $state {
            fn wanted(&self) -> (&[String], Option<&str>, bool) {
                let $it = self;
                $wanted
            }
        }

        impl State for $state {
            const NAME: &'static str = $name;
            type Supplied = ();
            type Observed = Observed;

            fn validate(&self) -> Validation {
                let (names, perms, _) = self.wanted();
                validate(names, perms)
            }

            fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
                let (names, perms, _) = self.wanted();
                self.entries.observe(names, perms, host)
            }

            fn diff(&self, observed: Observed) -> Result<Diff> {
                let (names, perms, wipes) = self.wanted();
                Ok(self.entries.diff(&observed, perms, wipes.then_some(names)))
            }
        }
    };
}

acl_state!(Absent, "acl.absent", it => (std::slice::from_ref(&it.acl_name), None, false));
acl_state!(ListAbsent, "acl.list_absent", it => (&it.acl_names, None, false));
acl_state!(ListPresent, "acl.list_present", it => (&it.acl_names, Some(&it.perms), it.force));
acl_state!(Present, "acl.present", it => (std::slice::from_ref(&it.acl_name), Some(&it.perms), it.force));
