//! The debts of one run: written before a step acts, and struck out when they are paid or void.

use std::collections::{HashMap, HashSet};
use std::io;

use saltmarsh_model::Status;
use saltmarsh_model::identity::Identity;
use saltmarsh_model::program::{Debt, Mode, Step, Watcher};

use super::failed::triggers;
use crate::journal::Journal;

#[derive(Default)]
pub struct Debts {
    journal: Journal,
    /// For each debt that this run has added, the steps that have changed something or still may.
    causes: HashMap<Watcher, HashSet<usize>>,
}

impl Debts {
    /// Also returns, for each step, the state whose change it did not react to in an earlier run.
    pub fn open(mut journal: Journal, steps: &[Step], mode: Mode) -> (Self, Vec<Option<String>>) {
        let mut owed: Vec<Option<String>> = steps.iter().map(|step| step.owed.clone()).collect();
        let inherited = journal.debts();
        if !inherited.is_empty() {
            let identities =
                Vec::from_iter(steps.iter().map(|step| Identity::read(&step.identity)));
            let (mut debts, mut places) = (Vec::new(), HashMap::<_, Vec<_>>::new());
            identities
                .iter()
                .zip(0..)
                .for_each(|(it, step)| places.entry(*it).or_default().push(step));
            for debt in inherited {
                let debtor = Identity::read(&debt.watcher.identity);
                let heirs = match debt.watcher.host {
                    None => {
                        places.get(&debtor).cloned().unwrap_or_else(|| debtor.heirs(&identities))
                    }
                    Some(_) => Vec::new(),
                };
                debts.extend(heirs.is_empty().then(|| debt.clone()));
                for heir in heirs {
                    owed[heir] = Some(debt.cause.clone());
                    let identity = steps[heir].identity.clone();
                    let watcher = Watcher { identity, ..debt.watcher.clone() };
                    debts.push(Debt { watcher, cause: debt.cause.clone() });
                }
            }
            if mode == Mode::Apply {
                // If the disk refuses, the old debts stay, and are inherited again next time.
                let _ = journal.replace(debts);
            }
        }
        (Self { journal, causes: HashMap::new() }, owed)
    }

    /// Call it before step `number` changes anything.
    pub fn incur(&mut self, number: usize, step: &Step) -> io::Result<()> {
        for watcher in self.journal.record(&step.watchers, &step.id)? {
            self.causes.insert(watcher, HashSet::new());
        }
        for watcher in &step.watchers {
            self.causes.get_mut(watcher).map(|causes| causes.insert(number));
        }
        Ok(())
    }

    /// Strikes out what the step has paid. If it changed nothing after all, its watchers owe it
    /// nothing either, though they may still owe another step.
    pub fn conclude(&mut self, number: usize, step: &Step, status: Status, has_changed: bool) {
        // If the failure cannot be noted, the debt stays, so that it is not forgotten.
        let is_noted = self.note_result(step, status).is_ok();
        let mut settled = Vec::new();
        for watcher in step.watchers.iter().filter(|_| !has_changed) {
            let causes = self.causes.get_mut(watcher);
            if causes.is_some_and(|causes| causes.remove(&number) && causes.is_empty()) {
                settled.push(watcher.clone());
            }
        }
        settled
            .extend(as_watcher(step).into_iter().filter(|it| it.is_settled_by(status) && is_noted));
        self.journal.strike_out(&settled);
    }

    fn note_result(&mut self, step: &Step, status: Status) -> io::Result<()> {
        let mut failed = self.journal.failed().to_vec();
        match status {
            Status::Failed | Status::TimedOut if triggers(step).next().is_some() => {
                failed.extend((!failed.contains(&step.identity)).then(|| step.identity.clone()));
            }
            _ if status.is_failure() => {}
            _ => failed.retain(|identity| *identity != step.identity),
        }
        if failed == self.journal.failed() { Ok(()) } else { self.journal.replace_failed(failed) }
    }

    /// Strikes out what `step` owes, whatever comes of it.
    pub fn forgive(&mut self, step: &Step) {
        self.journal.strike_out(&as_watcher(step));
    }

    /// A watcher on another host has reacted.
    pub fn settle(&mut self, settled: &Watcher) {
        self.journal.strike_out(std::slice::from_ref(settled));
    }
}

/// The ways in which `step` can be in debt on its own host.
fn as_watcher(step: &Step) -> [Watcher; 2] {
    [false, true].map(|onchanges| Watcher {
        host: None,
        identity: step.identity.clone(),
        onchanges,
    })
}
