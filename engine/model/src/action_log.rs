//! What a state has performed, over all its attempts.
//!
//! An action is logged before it starts, so the log is right however the attempt ends.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Map;
use crate::promise::Effect;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Performed {
    /// What was done to what. Its `before` is a hash of what it replaced.
    pub effect: Effect,
    pub completion: Completion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Completion {
    Done,
    /// It failed, and is known to have changed something by then.
    Partial,
    /// It began, and then failed or was cut short. It may have changed something.
    Uncertain,
    /// It is known to have changed nothing.
    NoChange,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActionLog(Vec<Performed>);

impl ActionLog {
    /// Logs the effects of one action as uncertain, and returns their places for [`Self::end`].
    pub fn begin(&mut self, effects: impl IntoIterator<Item = Effect>) -> Range<usize> {
        let first = self.0.len();
        let begun = |effect| Performed { effect, completion: Completion::Uncertain };
        self.0.extend(effects.into_iter().map(begun));
        first..self.0.len()
    }

    pub fn end(&mut self, places: Range<usize>, completion: Completion) {
        let entries = self.0.get_mut(places).unwrap_or_default();
        entries.iter_mut().for_each(|entry| entry.completion = completion);
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn entries(&self) -> &[Performed] {
        &self.0
    }

    pub fn may_have_changed(&self) -> bool {
        self.0.iter().any(|entry| entry.completion != Completion::NoChange)
    }

    /// The actions that ended so, as a state's `changes`: each subject with its verbs.
    pub fn changes(&self, completion: Completion) -> Map {
        Performed::changes(self.0.iter().filter(|entry| entry.completion == completion))
    }
}

impl Performed {
    /// `entries` as a state's `changes`: each subject with its verbs.
    pub fn changes<'a>(entries: impl IntoIterator<Item = &'a Self>) -> Map {
        let mut changes = Map::new();
        for Self { effect, completion } in entries {
            let verb = match completion {
                Completion::Partial => format!("{} (in part)", effect.verb),
                Completion::Uncertain => format!("{} (begun)", effect.verb),
                Completion::Done | Completion::NoChange => effect.verb.clone(),
            };
            let verbs = match changes.field(&effect.subject).map(ToString::to_string) {
                Some(verbs) if verbs.ends_with(&verb) => verbs,
                Some(verbs) => format!("{verbs}, {verb}"),
                None => verb,
            };
            changes.set(&effect.subject, verbs);
        }
        changes
    }
}
