//! One step's action log, and the check of each action against the step's promise.

use std::collections::HashSet;
use std::ops::Range;

use saltmarsh_host_modules::Result;
use saltmarsh_model::action_log::{ActionLog, Completion, Performed};
use saltmarsh_model::promise::{Checker, Effect, Promise};
use saltmarsh_model::{Digest, Map};

#[derive(Default)]
pub struct StepRecord {
    log: ActionLog,
    /// Where the current attempt's entries start.
    first_of_attempt: usize,
    checker: Option<Checker>,
    /// The subjects that the current attempt has acted on.
    touched: HashSet<String>,
    /// What earlier attempts left behind, which a later one may replace.
    left: HashSet<(String, Option<Digest>)>,
}

impl StepRecord {
    pub fn new(promise: Option<&Promise>) -> Self {
        Self { checker: promise.map(Checker::new), ..Self::default() }
    }

    pub fn start_attempt(&mut self) {
        self.first_of_attempt = self.log.entries().len();
        self.touched.clear();
    }

    pub fn allow_any_action(&mut self) {
        self.checker.iter_mut().for_each(Checker::open);
    }

    /// Fails unless the plan, if there is one, announced all of `effects`.
    pub fn check(&self, effects: &[Effect]) -> Result<()> {
        let Some(checker) = &self.checker else { return Ok(()) };
        let has_acted = !self.log.entries().is_empty();
        effects.iter().try_for_each(|effect| {
            // The plan saw each path before the state's first action, and not since.
            let is_own_work = self.touched.contains(&effect.subject)
                || has_acted && (effect.replaces_nothing() || effect.is_harmless())
                || self.left.contains(&(effect.subject.clone(), effect.before));
            checker.check(effect, is_own_work)
        })
    }

    pub fn begin(&mut self, effects: &[Effect]) -> Result<Range<usize>> {
        self.check(effects)?;
        if self.checker.is_some() {
            self.touched.extend(effects.iter().map(|effect| effect.subject.clone()));
        }
        Ok(self.log.begin(effects.iter().cloned()))
    }

    /// `left` describes what the action left behind.
    pub fn end(&mut self, places: Range<usize>, completion: Completion, left: Vec<Effect>) {
        self.log.end(places, completion);
        self.left.extend(left.into_iter().map(|effect| (effect.subject, effect.before)));
    }

    /// Adds what the controller has performed for the step.
    pub fn append(&mut self, log: ActionLog) {
        self.log.append(log);
    }

    pub fn into_log(self) -> ActionLog {
        self.log
    }

    pub fn may_have_changed(&self) -> bool {
        self.log.may_have_changed()
    }

    /// The changes of an attempt that failed. `reported` is the state's own account of the action
    /// that it failed at, such as a command's output.
    pub fn changes_after_failure(&self, reported: Map) -> Map {
        let mut entries = self.entries_of_attempt();
        if !reported.is_empty() {
            entries = entries.split_last().map_or(entries, |(_, earlier)| earlier);
        }
        let is_change =
            |it: &&Performed| matches!(it.completion, Completion::Done | Completion::Partial);
        let mut changes = Performed::changes(entries.iter().filter(is_change));
        changes.extend(reported);
        changes
    }

    /// The actions of this attempt that may have changed something, for all that is known.
    pub fn uncertain_changes(&self) -> Map {
        let entries = self.entries_of_attempt().iter();
        Performed::changes(entries.filter(|entry| entry.completion == Completion::Uncertain))
    }

    fn entries_of_attempt(&self) -> &[Performed] {
        self.log.entries().get(self.first_of_attempt..).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: &str, before: &str) -> [Effect; 1] {
        [Effect::new(format!("file {path}"), "write", "new").replacing(before)]
    }

    #[test]
    fn each_action_is_checked_and_a_retry_may_replace_only_its_own_work() {
        let effects = [write("/a", "old"), write("/b", "old")].concat();
        let mut record = StepRecord::new(Some(&Promise { effects, ..Promise::default() }));
        let places = record.begin(&write("/a", "old")).unwrap();
        record.end(places, Completion::Done, write("/a", "ours").into());
        assert!(record.begin(&write("/b", "edited meanwhile")).is_err());
        assert_eq!(record.changes_after_failure(Map::new()), Map::new().with("file /a", "write"));

        record.start_attempt();
        assert!(record.check(&write("/a", "edited meanwhile")).is_err());
        assert_eq!(record.check(&write("/a", "ours")), Ok(()));
        assert_eq!(record.changes_after_failure(Map::new()), Map::new());
        assert!(record.may_have_changed());
    }
}
