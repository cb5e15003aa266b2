//! The `onchanges` states that failed in earlier runs: each is repeated, or else reported.

use saltmarsh_model::RequisiteKind::{OnChanges, OnChangesAny, Require};
use saltmarsh_model::identity::Identity;
use saltmarsh_model::program::{Condition, Mode, Program, Source, Step};

use crate::journal::Journal;

/// Makes those among `repeated` due again, and returns the others.
pub fn recall(journal: &mut Journal, program: &mut Program, repeated: &[usize]) -> Vec<usize> {
    if journal.failed().is_empty() {
        return Vec::new();
    }
    let identities = Vec::from_iter(program.steps.iter().map(|it| Identity::read(&it.identity)));
    let (mut entries, mut forgotten) = (Vec::new(), Vec::new());
    for entry in journal.failed() {
        let heirs = Identity::read(entry).heirs(&identities);
        entries.extend(heirs.is_empty().then(|| entry.clone()));
        for heir in heirs {
            let step = &mut program.steps[heir];
            entries.push(step.identity.clone());
            let triggers = Vec::from_iter(triggers(step));
            if repeated.contains(&heir) && !triggers.is_empty() {
                step.owed.get_or_insert_with(|| "what it depends on, when it failed".into());
                // Were it merely skipped for a failed trigger, what requires it would go ahead.
                let required = triggers.into_iter().map(|it| Condition::Requisite(Require, it));
                step.flow.conditions.extend(required);
            } else if !triggers.is_empty() {
                forgotten.push(heir);
            }
        }
    }
    if program.mode == Mode::Apply {
        // If the disk refuses, the old entries stay, and are inherited again next time.
        let _ = journal.replace_failed(entries);
    }
    forgotten
}

/// What sets `step` off by changing.
pub fn triggers(step: &Step) -> impl Iterator<Item = Source> {
    step.flow.conditions.iter().filter_map(|condition| match condition {
        Condition::Requisite(OnChanges | OnChangesAny, source) => Some(*source),
        _ => None,
    })
}
