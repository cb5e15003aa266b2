//! The kinds of subject other than files, and which of them an action changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use saltmarsh_model::Failure;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::log::{Reaction, Snapshot, Subject};
use super::{
    accounts, acl, alternatives, attributes, cron, files, iptables, kernel, mail, mounts, packages,
    saved_rules, services,
};
use crate::{Action, Observer, Result};

/// In the order in which one step's subjects go back.
const KINDS: &[&dyn Kind] = &[
    &services::Activity,
    &services::Enablement,
    &attributes::Attributes,
    &acl::Acl,
    &accounts::Accounts,
    &packages::Packages,
    &cron::Entries,
    &iptables::Rules,
    &saved_rules::SavedRules,
    &kernel::Parameter,
    &kernel::Module,
    &mounts::Mounts,
    &mounts::Swap,
    &alternatives::Alternatives,
    &mail::Aliases,
];

/// The field of a value that helps to restore it, and is not compared: a rule's place, say.
pub const HINT: &str = "hint";

/// Its name and its values are stored, so every later release must read them.
pub trait Kind: Sync {
    fn name(&self) -> &'static str;

    /// For people, so it holds no secret.
    fn describe(&self, name: &str) -> String {
        format!("{} {name}", self.name())
    }

    /// The [`same`] for two states of the subject unless putting one over the other would lose
    /// something.
    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value>;

    /// For a [`Survey`]: every subject within `scope` whose value is not null.
    fn members(&self, _scope: &str, _: &Observer<'_>) -> Result<BTreeMap<String, Value>> {
        Ok(BTreeMap::new())
    }

    /// Adds what leads back, for all of one step's subjects of this kind.
    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()>;

    /// Whether a run's commands and packages are likely to change it, so that it is looked at
    /// again when the run ends.
    fn drifts(&self) -> bool {
        true
    }

    /// Whether it has a part in restoring the step's files, even if it is as it was itself.
    fn attends_files(&self) -> bool {
        false
    }

    fn subject(&self, name: &str) -> Subject {
        Subject::Other { kind: self.name().into(), name: name.into() }
    }
}

/// One subject, on its way back.
pub struct Back {
    pub name: String,
    pub was: Value,
    pub now: Value,
}

impl Back {
    /// What it was, and what it is.
    pub fn values<T: DeserializeOwned>(&self) -> Result<(T, T)> {
        Ok((read(&self.was)?, read(&self.now)?))
    }
}

/// The parser's own message might quote what was kept.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(|_| damaged())
}

pub fn damaged() -> Failure {
    Failure::new("the history of this state is damaged")
}

pub fn same(a: &Value, b: &Value) -> bool {
    let (Some(a), Some(b)) = (a.as_object(), b.as_object()) else { return a == b };
    a.keys().chain(b.keys()).all(|key| key == HINT || a.get(key) == b.get(key))
}

/// The value of something that went with its file, so that there is nothing to overwrite.
pub fn gone() -> Value {
    json!({"gone": true})
}

/// The way back for the subjects of one step.
#[derive(Default)]
pub struct Way {
    pub actions: Vec<Action>,
    /// What must wait until the step's files are back.
    pub later: Vec<Action>,
    /// The step's paths that go back, each with whether there will be anything.
    pub files: BTreeMap<PathBuf, bool>,
    /// The files that `actions` remove or unmount before those go back.
    pub removed: Vec<PathBuf>,
    /// By subject, what happens to it. These are shown, so they hold nothing that was kept.
    pub changes: Vec<(String, String)>,
    /// What stays as it is, and why.
    pub left: Vec<String>,
    pub destructive: bool,
}

/// What the command of an [`crate::Assignment`] changes.
#[derive(Clone, Debug)]
pub enum Changed {
    /// A path below /proc/sys.
    Parameter(String),
    Module(String),
    /// The command's input is the new table.
    Crontab {
        user: String,
    },
    Chain {
        program: String,
        table: String,
        chain: String,
    },
    Mount(PathBuf),
    Unmount(PathBuf),
    Swap(String),
    Attributes(PathBuf),
    Acl {
        paths: Vec<PathBuf>,
        recurse: bool,
    },
    Alternative(String),
    /// The program that compiles them.
    Aliases(String),
}

/// What an action is about to do to the host.
#[derive(Default)]
pub struct Impact {
    /// Each with what the action means to leave, if that is known.
    pub subjects: Vec<(Subject, Option<Snapshot>)>,
    pub survey: Option<Survey>,
    pub reaction: Option<Reaction>,
    /// What nothing can take back.
    pub lasting: Option<String>,
}

/// Finds the subjects that only the action itself reveals, such as a package's dependencies.
pub struct Survey {
    kind: &'static dyn Kind,
    scope: String,
    before: BTreeMap<String, Value>,
    /// What cannot be taken back if the run dies in the action.
    pub at_stake: String,
}

impl Survey {
    pub fn begin(
        kind: &'static dyn Kind,
        scope: String,
        at_stake: String,
        host: &Observer<'_>,
    ) -> Result<Self> {
        Ok(Self { before: kind.members(&scope, host)?, kind, scope, at_stake })
    }

    /// Each subject that has changed, as it was and as it is.
    pub fn end(mut self, host: &Observer<'_>) -> Result<Vec<(Subject, Snapshot, Snapshot)>> {
        let after = self.kind.members(&self.scope, host)?.into_iter();
        let mut all = Vec::from_iter(
            after.map(|(name, now)| (self.before.remove(&name).unwrap_or_default(), now, name)),
        );
        all.extend(self.before.into_iter().map(|(name, was)| (was, Value::Null, name)));
        all.retain(|(was, now, _)| !same(was, now));
        let entry = |(was, now, name): (_, _, String)| {
            (self.kind.subject(&name), Snapshot::Value(was), Snapshot::Value(now))
        };
        Ok(all.into_iter().map(entry).collect())
    }
}

impl Impact {
    pub fn on(kind: &dyn Kind, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let subjects = names.into_iter().map(|name| (kind.subject(name.as_ref()), None));
        Self { subjects: subjects.collect(), ..Self::default() }
    }

    pub fn lasting(words: String) -> Self {
        Self { lasting: Some(words), ..Self::default() }
    }

    pub fn of(action: &Action, host: &Observer<'_>) -> Result<Self> {
        let lasting = || Self::lasting(words(action));
        Ok(match action {
            Action::Check(_) => Self::default(),
            Action::File(action) => {
                Self { subjects: files::subjects(action, host)?, ..Self::default() }
            }
            Action::Extract(it) => Self { subjects: files::members(it, host)?, ..Self::default() },
            Action::Service(action) => services::impact(action, host)?,
            Action::Account(action) => accounts::impact(action, host)?,
            Action::Package(action) => packages::impact(action, host)?,
            Action::Assign(assignment) => match &assignment.changed {
                Some(Changed::Parameter(name)) => kernel::impact(name, host)?,
                Some(Changed::Module(name)) => Self::on(&kernel::Module, [name]),
                Some(Changed::Crontab { user }) => cron::impact(user, &assignment.command, host)?,
                Some(Changed::Chain { program, table, chain }) => {
                    iptables::impact(program, table, chain, host)?
                }
                Some(Changed::Mount(point)) => mounts::impact(point, false, host)?,
                Some(Changed::Unmount(point)) => mounts::impact(point, true, host)?,
                Some(Changed::Swap(device)) => Self::on(&mounts::Swap, [device]),
                Some(Changed::Attributes(path)) => attributes::impact(path),
                Some(Changed::Acl { paths, recurse }) => acl::impact(paths, *recurse, host)?,
                Some(Changed::Alternative(name)) if alternatives::is_debians(host)? => {
                    Self::on(&alternatives::Alternatives, [name])
                }
                Some(Changed::Aliases(program)) => Self::on(&mail::Aliases, [program]),
                Some(Changed::Alternative(_)) | None => lasting(),
            },
            Action::Run(command) => saved_rules::impact(command).unwrap_or_else(|| Self {
                reaction: Some(Reaction::Run(command.clone().into())),
                ..lasting()
            }),
            Action::Script(_) | Action::Call(_) => lasting(),
        })
    }
}

/// The text of a command or a rule may hold a secret that no later run knows to mask.
pub fn words(action: &Action) -> String {
    match action {
        Action::Run(_) | Action::Script(_) => "run a command".into(),
        Action::Assign(crate::Assignment {
            changed: Some(Changed::Chain { program, table, chain }),
            ..
        }) => format!("change {program} {table} {chain}"),
        _ => {
            let (subject, verb) = action.describe();
            format!("{verb} {subject}")
        }
    }
}

pub fn find(name: &str) -> Result<&'static dyn Kind> {
    let found = KINDS.iter().find(|kind| kind.name() == name).copied();
    found.ok_or_else(|| Failure::new(format!("only a newer saltmarsh can restore a {name}")))
}

/// `subjects` are by the names of their kinds.
pub fn restore(
    mut subjects: Vec<(&str, Back)>,
    paths: &BTreeMap<&Path, files::Return<'_>>,
    way: &mut Way,
    host: &Observer<'_>,
) -> Result<()> {
    for (path, files::Return { was, now, .. }) in paths {
        way.files.insert(path.to_path_buf(), was.shape().is_some());
        // A dry run cannot see what a package brings, nor what a mount hides.
        if was.shape().is_some() && now.shape().is_none() {
            host.attempt.note_doubt(host.host.packages.last_installer());
        }
    }
    host.depends_on_planned(|it| {
        it.strip_prefix("mount ").is_some_and(|point| paths.keys().any(|it| it.starts_with(point)))
    });
    for kind in KINDS {
        let own = subjects.extract_if(.., |it| it.0 == kind.name()).map(|it| it.1);
        let all = Vec::from_iter(own.filter(|it| kind.attends_files() || !same(&it.was, &it.now)));
        if !all.is_empty() {
            kind.restore(&all, way, host)?;
        }
    }
    Ok(())
}

impl Subject {
    pub fn look(&self, host: &Observer<'_>) -> Result<Snapshot> {
        match self {
            Self::File(path) => files::look(path, true, host),
            Self::Access(path) => files::look(path, false, host),
            Self::Other { kind, name } => find(kind)?.look(name, host).map(Snapshot::Value),
        }
    }

    /// An undo removes packages, and anything may go with them.
    pub fn may_drift(&self, in_undo: bool) -> bool {
        matches!(self, Self::Other { kind, .. } if in_undo || find(kind).is_ok_and(Kind::drifts))
    }
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Absent, Self::Absent) => true,
            (Self::Node(a), Self::Node(b)) => a == b,
            (Self::Value(a), Self::Value(b)) => same(a, b),
            _ => false,
        }
    }
}
