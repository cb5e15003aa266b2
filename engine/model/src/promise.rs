//! What a plan announces about one state, and the check that an apply keeps to it.

use serde::{Deserialize, Serialize};

use crate::{Digest, Failure, FailureKind};

const ANY_GOAL: Digest = Digest([0; 32]);

/// One action, as a plan announces it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    /// Such as "file /etc/motd" or "service nginx".
    pub subject: String,
    pub verb: String,
    /// A hash of everything the action would do. It is the same in a plan and in its apply.
    pub goal: Digest,
    /// A hash of what it replaces, where that can be told.
    pub before: Option<Digest>,
}

/// How far the apply may differ from the forecast. It may always do less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Latitude {
    #[default]
    Exact,
    /// It changes the announced things, but an earlier command or package may alter how.
    Subjects,
    /// The plan said that this cannot be known yet.
    Open,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Promise {
    pub effects: Vec<Effect>,
    pub latitude: Latitude,
}

impl Effect {
    /// `goal` is everything that the action would do.
    pub fn new(subject: impl Into<String>, verb: &str, goal: impl AsRef<[u8]>) -> Self {
        Self { subject: subject.into(), verb: verb.into(), goal: Digest::of(goal), before: None }
    }

    #[must_use]
    pub fn replacing(self, before: impl AsRef<[u8]>) -> Self {
        Self { before: Some(Digest::of(before)), ..self }
    }

    /// For a plan that cannot know the value, as with a certificate that is yet to be signed.
    #[must_use]
    pub fn with_any_goal(self) -> Self {
        Self { goal: ANY_GOAL, ..self }
    }
}

impl Promise {
    /// Fails, saying what has moved, unless the plan announced all of `effects`.
    pub fn check(&self, effects: &[Effect]) -> Result<(), Failure> {
        match effects.iter().find_map(|effect| self.objection(effect)) {
            None => Ok(()),
            Some(objection) => {
                Err(Failure { kind: FailureKind::Drifted, ..Failure::new(objection) })
            }
        }
    }

    fn objection(&self, effect: &Effect) -> Option<String> {
        let Effect { subject, verb, .. } = effect;
        let is_within = |planned: &Effect| {
            subject
                .strip_prefix(&planned.subject)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let mut alike = self
            .effects
            .iter()
            .filter(|planned| planned.subject == *subject && planned.verb == *verb)
            .peekable();
        match self.latitude {
            Latitude::Open => None,
            Latitude::Subjects if self.effects.iter().any(is_within) => None,
            _ if alike.peek().is_none() => {
                Some(format!("it would now {verb} {subject}, which the plan did not announce"))
            }
            _ if alike.any(|planned| {
                [effect.goal, ANY_GOAL].contains(&planned.goal)
                    && planned.before.is_none_or(|b| Some(b) == effect.before)
            }) =>
            {
                None
            }
            _ => Some(format!("{subject} has changed since the plan was made")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: &str, goal: &str, before: &str) -> Effect {
        let (goal, before) = (Digest::of(goal), Some(Digest::of(before)));
        Effect { subject: format!("file {path}"), verb: "write".into(), goal, before }
    }

    #[test]
    fn latitude_decides_what_may_differ() {
        let tried = [
            write("/a", "new", "old"),
            write("/a", "new", "edited"),
            write("/a/b", "x", "y"),
            write("/ab", "x", "y"),
        ];
        let allowed = |latitude| {
            let promise = Promise { effects: vec![write("/a", "new", "old")], latitude };
            assert_eq!(promise.check(&[]), Ok(()));
            tried.clone().map(|effect| promise.check(&[effect]).is_ok())
        };
        assert_eq!(allowed(Latitude::Exact), [true, false, false, false]);
        assert_eq!(allowed(Latitude::Subjects), [true, true, true, false]);
        assert_eq!(allowed(Latitude::Open), [true; 4]);
    }
}
