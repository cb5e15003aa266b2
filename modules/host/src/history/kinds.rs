//! The kinds of subject other than files, and which of them an action changes.

use saltmarsh_model::Failure;
use serde_json::Value;

use super::log::{Reaction, Snapshot, Subject};
use super::{files, services};
use crate::{Action, Observer, Result};

const KINDS: &[&dyn Kind] = &[&services::Activity, &services::Enablement];

/// Its name and its values are stored, so every later release must read them.
pub trait Kind: Sync {
    fn name(&self) -> &'static str;

    /// Equal for two states of the subject unless putting one over the other would lose something.
    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value>;

    /// Adds what leads from `now` back to `was`.
    fn restore(
        &self,
        name: &str,
        was: &Value,
        now: &Value,
        way: &mut Way,
        host: &Observer<'_>,
    ) -> Result<()>;

    fn subject(&self, name: &str) -> Subject {
        Subject::Other { kind: self.name().into(), name: name.into() }
    }
}

/// The way back for the subjects of one step.
#[derive(Default)]
pub struct Way {
    pub actions: Vec<Action>,
    /// By subject, what happens to it. These are shown, so they hold nothing that was kept.
    pub changes: Vec<(String, String)>,
    /// What stays as it is, and why.
    pub left: Vec<String>,
    pub destructive: bool,
}

/// What an action is about to do to the host.
#[derive(Default)]
pub struct Impact {
    /// Each with what the action means to leave, if that is known.
    pub subjects: Vec<(Subject, Option<Snapshot>)>,
    pub reaction: Option<Reaction>,
    /// What nothing can take back.
    pub lasting: Option<String>,
}

impl Impact {
    pub fn of(action: &Action, host: &Observer<'_>) -> Result<Self> {
        let lasting = |words: String| Self { lasting: Some(words), ..Self::default() };
        Ok(match action {
            Action::Check(_) => Self::default(),
            Action::File(action) => {
                Self { subjects: files::subjects(action, host)?, ..Self::default() }
            }
            Action::Extract(it) => Self { subjects: files::members(it, host)?, ..Self::default() },
            Action::Service(action) => services::impact(action, host)?,
            Action::Run(command) => Self {
                reaction: Some(Reaction::Run(command.clone().into())),
                ..lasting(words(action))
            },
            _ => lasting(words(action)),
        })
    }
}

/// A command's text may hold a secret that no later run knows to mask.
pub fn words(action: &Action) -> String {
    match action {
        Action::Run(_) | Action::Script(_) => "run a command".into(),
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

impl Subject {
    pub fn look(&self, host: &Observer<'_>) -> Result<Snapshot> {
        match self {
            Self::File(path) => files::look(path, true, host),
            Self::Access(path) => files::look(path, false, host),
            Self::Other { kind, name } => find(kind)?.look(name, host).map(Snapshot::Value),
        }
    }
}
