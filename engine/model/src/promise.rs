//! What a plan announces about one state, and the check that an apply keeps to it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{Digest, Failure, FailureKind};

/// In a plan, this stands for a value that only a real run can know.
const ANY: Digest = Digest([0; 32]);
/// Starts the subject of an effect on a path.
pub const FILE: &str = "file ";
/// The verb for a file that an archive's member replaces.
pub const OVERWRITE: &str = "overwrite";
/// The verb for a package that the installation of another removes. No state asks for that, so
/// no latitude allows it.
pub const ALSO_REMOVE: &str = "also remove";

/// One action, as a plan announces it and the action log records it.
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
    /// An earlier command or package may alter the steps by which it reaches the announced
    /// things. It still writes, removes and stops only what was announced.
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
        Self { goal: ANY, ..self }
    }

    /// For a plan that says that an earlier state may put a file here. What the state then writes
    /// may depend on that file, and it may keep a backup of it.
    #[must_use]
    pub fn replacing_anything(self) -> Self {
        Self { goal: ANY, before: Some(ANY), ..self }
    }

    /// Whether it acts on a path where there is nothing.
    pub fn replaces_nothing(&self) -> bool {
        self.before == Some(Self::nothing())
    }

    /// The `before` of a path where there is nothing.
    pub fn nothing() -> Digest {
        Digest::of("None")
    }

    /// Whether it neither puts contents in a file, nor takes anything away.
    pub fn is_harmless(&self) -> bool {
        match self.subject.starts_with(FILE) {
            true => matches!(&*self.verb, "create" | "set access of" | "touch"),
            false => !matches!(&*self.verb, "remove" | "purge" | "delete" | "stop" | "mask"),
        }
    }
}

impl Promise {
    /// Fails, saying what has moved, unless the plan announced all of `effects`.
    pub fn check(&self, effects: &[Effect]) -> Result<(), Failure> {
        let checker = Checker::new(self);
        effects.iter().try_for_each(|effect| checker.check(effect, false))
    }
}

/// A promise that is indexed, for a state that is checked before each of many actions.
pub struct Checker {
    by_subject: HashMap<String, Vec<Effect>>,
    latitude: Latitude,
    may_keep_backups: bool,
}

impl Checker {
    pub fn new(promise: &Promise) -> Self {
        let mut by_subject: HashMap<String, Vec<Effect>> = HashMap::new();
        for effect in &promise.effects {
            by_subject.entry(effect.subject.clone()).or_default().push(effect.clone());
        }
        let may_keep_backups = promise.effects.iter().any(|effect| effect.before == Some(ANY));
        Self { by_subject, latitude: promise.latitude, may_keep_backups }
    }

    /// From now on the latitude is [`Latitude::Open`].
    pub fn open(&mut self) {
        self.latitude = Latitude::Open;
    }

    /// `is_own_work` says that the state itself left what `effect` replaces.
    pub fn check(&self, effect: &Effect, is_own_work: bool) -> Result<(), Failure> {
        let Effect { subject, verb, goal, before } = effect;
        let alike = || self.planned(subject).filter(|planned| planned.verb == *verb);
        let is_announced = alike().any(|planned| {
            [*goal, ANY].contains(&planned.goal)
                && (is_own_work || [None, Some(ANY), *before].contains(&planned.before))
        });
        let has_latitude = match self.latitude {
            _ if verb == ALSO_REMOVE => false,
            Latitude::Exact => false,
            Latitude::Subjects => effect.is_harmless() && self.is_within_subjects(subject),
            Latitude::Open => true,
        };
        let is_backup = self.may_keep_backups && effect.replaces_nothing();
        if is_announced || has_latitude || is_backup || is_own_work && verb == OVERWRITE {
            return Ok(());
        }
        let objection = match alike().next() {
            None => format!("it would now {verb} {subject}, which the plan did not announce"),
            Some(_) => format!("{subject} has changed since the plan was made"),
        };
        Err(Failure { kind: FailureKind::Drifted, ..Failure::new(objection) })
    }

    fn planned(&self, subject: &str) -> impl Iterator<Item = &Effect> {
        self.by_subject.get(subject).into_iter().flatten()
    }

    fn is_within_subjects(&self, subject: &str) -> bool {
        let above = subject.match_indices('/').filter_map(|(slash, _)| subject.get(..slash));
        above.chain([subject]).any(|subject| self.by_subject.contains_key(subject))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(path: &str, verb: &str, goal: &str, before: &str) -> Effect {
        Effect::new(format!("file {path}"), verb, goal).replacing(before)
    }

    fn allows(planned: &Effect, latitude: Latitude, effect: &Effect) -> bool {
        let promise = Promise { effects: vec![planned.clone()], latitude };
        assert_eq!(promise.check(&[]), Ok(()));
        promise.check(std::slice::from_ref(effect)).is_ok()
    }

    #[test]
    fn latitude_never_turns_a_creation_into_a_loss() {
        let planned = on("/a", "write", "new", "None");
        let table = [
            (on("/a", "write", "new", "None"), [true, true]),
            (on("/a", "set access of", "0644", "File"), [false, true]),
            (on("/a/b", "set access of", "0644", "File"), [false, true]),
            (on("/ab", "set access of", "0644", "File"), [false, false]),
            (on("/a", "write", "new", "moved here"), [false, false]),
            (on("/a", "write", "other", "None"), [false, false]),
            (on("/a", "link", "target", "moved here"), [false, false]),
            (on("/a", "remove", "", "moved here"), [false, false]),
            (on("/a/b", "remove", "", "moved here"), [false, false]),
            (on("/a/b", OVERWRITE, "", "moved here"), [false, false]),
        ];
        for (effect, expected) in table {
            let allowed = |latitude| allows(&planned, latitude, &effect);
            assert_eq!([Latitude::Exact, Latitude::Subjects].map(allowed), expected, "{effect:?}");
            assert!(allowed(Latitude::Open));
        }
    }

    #[test]
    fn an_unknown_value_frees_no_other_file() {
        let planned = on("/a", "write", "new", "None");
        let tried = [
            on("/a", "write", "other", "None"),
            on("/a", "write", "new", "shipped"),
            on("/a.bak", "write", "shipped", "None"),
            on("/b", "write", "new", "edited"),
        ];
        let allowed =
            |planned: Effect| tried.each_ref().map(|it| allows(&planned, Latitude::Exact, it));
        assert_eq!(allowed(planned.clone().with_any_goal()), [true, false, false, false]);
        assert_eq!(allowed(planned.replacing_anything()), [true, true, true, false]);
    }

    #[test]
    fn an_installation_does_not_become_a_removal() {
        let package = |verb, goal| Effect::new("package db", verb, goal);
        assert!(allows(&package("install", "1"), Latitude::Subjects, &package("install", "2")));
        assert!(!allows(&package("install", "1"), Latitude::Subjects, &package("remove", "")));
        assert!(!allows(&package("install", "1"), Latitude::Open, &package(ALSO_REMOVE, "")));
        assert!(allows(&package(ALSO_REMOVE, ""), Latitude::Open, &package(ALSO_REMOVE, "")));
    }
}
