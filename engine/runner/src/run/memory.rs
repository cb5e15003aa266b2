//! Joins a run's steps to the host's history.

use std::collections::HashMap;
use std::sync::Arc;

use saltmarsh_host_modules::history::{Recorder, Recording};
use saltmarsh_model::RequisiteKind::{Listen, OnChanges, OnChangesAny, Watch, WatchAny};
use saltmarsh_model::history::{Note, Terms};
use saltmarsh_model::program::{Condition, Step};

#[derive(Clone)]
pub struct Memory {
    pub recorder: Arc<Recorder>,
    pub terms: HashMap<usize, Terms>,
    /// For a visit: its own host, and its place there.
    pub visitor: Option<(String, usize)>,
}

impl Memory {
    pub fn recording(&self, number: usize, step: &Step) -> Recording {
        let terms = self.terms.get(&number).cloned().unwrap_or_default();
        let sets_off = |it: &Condition| {
            matches!(
                it,
                Condition::Requisite(Watch | WatchAny | OnChanges | OnChangesAny | Listen, _)
            )
        };
        let note = Note {
            number: self.visitor.as_ref().map_or(number, |it| it.1),
            id: step.id.clone(),
            function: step.task.function.clone(),
            identity: step.identity.clone(),
            visitor: self.visitor.as_ref().map(|it| it.0.clone()),
            delegate: terms.delegate.clone().filter(|_| self.visitor.is_none()),
            section: terms.section.clone(),
            watchers: [&step.watchers[..], &terms.watchers].concat(),
            is_watcher: terms.is_watcher || step.flow.conditions.iter().any(sets_off),
            undoes: None,
            undoes_in: None,
            timeout: step.task.timeout.as_secs(),
        };
        Recording { recorder: Arc::clone(&self.recorder), note, terms }
    }
}
