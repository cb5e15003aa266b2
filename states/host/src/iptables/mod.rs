//! `iptables.*`

pub mod append;
pub mod chain_present;
pub mod delete;
pub mod insert;
pub mod set_policy;

mod rule;

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Access, LastLink, Located};
use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::{Map, Value, arguments};

use crate::Diff;
use crate::arguments::{Word, choice};
use crate::changes::shown;
use crate::editing::Steps;

arguments! {
    pub struct Table {
        /// The table.
        table: Word = "filter".into(),
        /// Which of iptables and ip6tables is used.
        family: Family = Family::Ipv4,
        /// After a change, saves all rules where the distribution loads them from at boot, or
        /// to this file.
        save: Save = Save::No,
    }
}

choice! {
    Family { Ipv4 = "ipv4", Ipv6 = "ipv6" }
}

#[derive(Clone, Debug)]
pub enum Save {
    No,
    Usual,
    To(PathBuf),
}

impl FromArgument for Save {
    fn kind() -> String {
        "boolean or path".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        match value.as_str().filter(|text| text.starts_with('/')) {
            Some(path) => Ok(Self::To(path.into())),
            None => Ok(if bool::from_argument(value)? { Self::Usual } else { Self::No }),
        }
    }
}

/// Something that a table has or lacks.
pub struct Observed {
    subject: String,
    is_there: bool,
    save_to: Option<Located>,
}

impl Table {
    fn program(&self) -> &'static str {
        if self.family == Family::Ipv4 { "iptables" } else { "ip6tables" }
    }

    fn command(&self, verb: &str, chain: &str) -> Command {
        Command::system(self.program()).args(self.arguments(verb, chain))
    }

    fn arguments<'a>(&'a self, verb: &'a str, chain: &'a str) -> [&'a str; 5] {
        ["--wait", "--table", &self.table, verb, chain]
    }

    fn subject(&self, what: &str) -> String {
        format!("{} {} {what}", self.program(), self.table)
    }

    fn observe(
        &self,
        what: &str,
        host: &Observer<'_>,
        is_there: impl FnOnce() -> Result<bool>,
    ) -> Result<Observed> {
        let file = match (&self.save, self.family) {
            (Save::No, _) => None,
            (Save::To(file), _) => Some(file.clone()),
            _ if host.exists(Path::new("/etc/sysconfig"))? => {
                Some(Path::new("/etc/sysconfig").join(self.program()))
            }
            (_, Family::Ipv4) => Some("/etc/iptables/rules.v4".into()),
            (_, Family::Ipv6) => Some("/etc/iptables/rules.v6".into()),
        };
        let save_to = file.map(|file| host.locate(&file, LastLink::Follow)).transpose()?;
        let subject = self.subject(what);
        Ok(Observed { is_there: host.setting(&subject, is_there)?, subject, save_to })
    }

    /// The chain's lines, as `iptables -S` prints them, or `None` if there is no such chain.
    fn list(&self, chain: &str, host: &Observer<'_>) -> Result<Option<String>> {
        let command =
            Command::system(self.program()).args(["--wait", "--table", &self.table, "-S"]);
        let all = host.probe(&command)?.checked(&command)?.stdout_text();
        let lines = Vec::from_iter(all.lines().filter(|it| it.split(' ').nth(1) == Some(chain)));
        Ok((!lines.is_empty()).then(|| lines.join("\n")))
    }

    /// Runs `command` unless what was observed is already there, or already not there.
    fn converge(
        &self,
        chain: &str,
        observed: Observed,
        wanted: bool,
        command: Command,
    ) -> Result<Diff> {
        let Observed { subject, is_there, save_to } = observed;
        if is_there == wanted {
            return Ok(Diff::unchanged(format!(
                "{}: {subject}",
                if wanted { "present" } else { "absent" }
            )));
        }
        let (verb, done) = if wanted { ("set", "added") } else { ("delete", "removed") };
        let (comment, changes) = (format!("{verb} {subject}"), Map::new().with(done, &subject));
        let (program, table) = (self.program().into(), self.table.to_string());
        let changed = Changed::Chain { program, table, chain: chain.into() };
        let diff = Diff::change(
            comment,
            changes,
            vec![Action::assign(subject, wanted, command).changing(changed)],
        );
        let mut steps = Steps::default();
        let mut saved = Path::new("");
        if let Some(file) = &save_to {
            steps.make_parents(file, Some(&Access::default()))?;
            let save = Command::system(&format!("{}-save", self.program()));
            steps.push(Action::Run(save.arg("--file").arg(&file.path)));
            steps.changes.set("saved", shown(&file.path));
            saved = &file.path;
        }
        Ok(Diff { destructive: !wanted, ..diff.and(steps.finish("save to", saved)) })
    }
}
