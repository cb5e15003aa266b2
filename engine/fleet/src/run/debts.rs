//! Debts between hosts: a change is noted in its own host's journal until its watchers on other
//! hosts have reacted.

use saltmarsh_model::program::{Condition, Source};
use saltmarsh_model::wire::ToRunner;
use saltmarsh_model::{Outcome, RequisiteKind, Status};

use super::state::Run;
use crate::graph::StateRef;

impl Run<'_> {
    /// Notes the debts that a change has made, and has those that `state` has paid struck out.
    pub fn settle_debts(&mut self, state: StateRef, outcome: &Outcome) {
        // A failed state sets off no watcher in this run, so its debts are left for the next.
        let standing = outcome.standing();
        if self.hosts[state.host].keeps_lock && standing.changed && !standing.failed {
            for (debtor, watcher) in self.watches.watchers.get(&state).into_iter().flatten() {
                let key = (debtor.host, watcher.identity.clone());
                self.new_debts.entry(key).or_default().push((state.host, watcher.clone()));
                *self.debtors.entry((state.host, watcher.clone())).or_default() += 1;
            }
        }
        if self.debtors.is_empty() {
            return;
        }
        let key = (state.host, self.job.identity(state));
        let old = self.watches.debts.remove(&key).into_iter().flatten();
        let old = old.map(|(creditor, debt)| (creditor, debt.watcher));
        let debts: Vec<_> = old.chain(self.new_debts.remove(&key).into_iter().flatten()).collect();
        let was_skipped = matches!(outcome.status, Status::Skipped | Status::Dormant);
        if debts.is_empty() || was_skipped && self.watches_a_failure(state) {
            return;
        }
        for debt in debts.into_iter().filter(|(_, watcher)| watcher.is_settled_by(outcome.status)) {
            let Some(debtors) = self.debtors.get_mut(&debt) else { continue };
            *debtors -= 1;
            let (creditor, watcher) = debt;
            if *debtors == 0 && self.hosts[creditor].keeps_lock {
                match &mut self.hosts[creditor].paid_while_down {
                    Some(paid) => paid.push(watcher),
                    None => self.send(creditor, &ToRunner::Settle(watcher)),
                }
            }
        }
    }

    /// Whether a state that could have set `state` off has failed, or was not reached.
    fn watches_a_failure(&self, state: StateRef) -> bool {
        use RequisiteKind::{Listen, OnChanges, OnChangesAny, Watch, WatchAny};
        let has_failed = |source| match source {
            Source::Gate(gate) => self.scheduler.opened(gate).is_none_or(|it| it.failures > 0),
            Source::Step(step) => (self.hosts[state.host].standings.iter())
                .any(|(finished, standing)| *finished == step && standing.failed),
        };
        self.job.graph.conditions[state.host][state.step].iter().any(|condition| {
            matches!(*condition,
                Condition::Requisite(Listen | OnChanges | OnChangesAny | Watch | WatchAny, source)
                    if has_failed(source))
        })
    }
}
