//! What every state function returns, wherever it runs: a diff before it acts, and a report after.

use crate::{Failure, Map, Value};

/// The difference between what is and what a state declares, and the actions that remove it.
#[derive(Clone, Debug)]
pub struct Diff<Action> {
    /// Worded to be true before and after: "update /etc/motd", "nginx is running".
    pub comment: String,
    /// For people, and Salt's `changes`. A unified diff goes under `diff`, and a before and
    /// after as `{old, new}`.
    pub changes: Map,
    pub actions: Vec<Action>,
    /// Something is removed or stopped, so the plan makes it stand out.
    pub destructive: bool,
    /// The outcome cannot be known yet, as with a wait that is not over.
    pub undecided: bool,
}

/// What a successful apply did. It counts as a change if `changes` is not empty.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub comment: String,
    pub changes: Map,
}

/// Performs actions one at a time, and blocks meanwhile.
pub trait Perform<Action> {
    fn perform(&self, action: &Action) -> Result<(), Failure>;
}

impl<Action, Actor: Perform<Action>> Perform<Action> for &Actor {
    fn perform(&self, action: &Action) -> Result<(), Failure> {
        Actor::perform(self, action)
    }
}

impl<Action> Default for Diff<Action> {
    fn default() -> Self {
        Self::change("", Map::new(), Vec::new())
    }
}

impl<Action> Diff<Action> {
    pub fn unchanged(comment: impl Into<String>) -> Self {
        Self::change(comment, Map::new(), Vec::new())
    }

    pub fn change(comment: impl Into<String>, changes: Map, actions: Vec<Action>) -> Self {
        Self { comment: comment.into(), changes, actions, destructive: false, undecided: false }
    }

    pub fn undecided(comment: impl Into<String>) -> Self {
        Self { undecided: true, ..Self::unchanged(comment) }
    }

    #[must_use]
    pub fn destructive(self) -> Self {
        Self { destructive: true, ..self }
    }

    /// This and then `other`. The comment is of whichever has something to do.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (_, true) => {}
            (true, false) => self.comment = other.comment,
            (false, false) => self.comment = format!("{}; {}", self.comment, other.comment),
        }
        for (key, change) in other.changes {
            let both = match (self.changes.get(&key), &change) {
                (Some(Value::String(first)), Value::String(second)) => {
                    format!("{first}{second}").into()
                }
                _ => change,
            };
            self.changes.set(key, both);
        }
        self.actions.extend(other.actions);
        self.destructive |= other.destructive;
        self.undecided |= other.undecided;
        self
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.actions.is_empty()
    }

    pub fn perform(self, actor: &impl Perform<Action>) -> Result<Report, Failure> {
        self.actions.iter().try_for_each(|action| actor.perform(action))?;
        Ok(self.into())
    }
}

impl<Action> From<Diff<Action>> for Report {
    fn from(diff: Diff<Action>) -> Self {
        Self { comment: diff.comment, changes: diff.changes }
    }
}
