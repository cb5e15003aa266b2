//! The planned effects of steps that failed. Later forecasts built on them, so a state that now
//! differs from its promise there has met a failure of this run, and no drift.

use std::collections::BTreeMap;
use std::path::PathBuf;

use saltmarsh_model::Failure;
use saltmarsh_model::program::Step;
use saltmarsh_model::promise::Effect;

/// Each subject with the ID of its step. As paths, a folder's subject is the parent of its files'.
#[derive(Default)]
pub struct Unfulfilled(BTreeMap<PathBuf, String>);

impl Unfulfilled {
    pub fn add(&mut self, step: &Step) {
        let effects = step.promise.iter().flat_map(|promise| &promise.effects);
        self.0.extend(effects.map(|effect| (effect.subject.clone().into(), step.id.clone())));
    }

    /// Turns `drift` into a plain failure if an earlier failure explains it.
    pub fn explain(&self, effects: &[Effect], drift: Failure) -> Failure {
        let related = |effect: &Effect| {
            let subject = PathBuf::from(&effect.subject);
            let below =
                self.0.range(subject.clone()..).next().filter(|it| it.0.starts_with(&subject));
            below.map(|(_, id)| id).or_else(|| subject.ancestors().find_map(|it| self.0.get(it)))
        };
        match effects.iter().find_map(related) {
            Some(id) => {
                Failure::new(format!("the plan counted on {id}, which did not succeed; {drift}"))
            }
            None => drift,
        }
    }
}
