//! The dry run's part of an errand: what the state would do, and how sure that is.

use saltmarsh_host_modules::{Action, Attempt, Observer, Result};
use saltmarsh_host_states::Diff;
use saltmarsh_model::program::{Mode, Supply};
use saltmarsh_model::promise::{Latitude, Promise};
use saltmarsh_model::{FailureKind, Map, Outcome, Status};

use super::{Errand, guards};
use crate::locked;

impl Errand<'_> {
    /// Stands in for applying `diff`: later states will see its effects.
    pub(super) fn forecast(&self, diff: Diff, host: &Observer<'_>) -> Outcome {
        self.effects.replace(host.effects(&diff.actions));
        // An earlier command or package may create a file, or alter what is not a file.
        let is_loose = self.stage.host.unknown_after().is_some()
            && (host.attempt.saw_absence()
                || !diff.actions.iter().any(|action| matches!(action, Action::File(_))));
        let is_loose = is_loose || self.pending_before_render().is_some();
        let latitude = if is_loose { Latitude::Subjects } else { Latitude::Exact };
        self.note_promise(Promise { effects: host.effects(&diff.actions), latitude });
        if self.counts_for_later_states() {
            self.stage.host.forecast(&diff.actions, self.id);
        }
        let status = Status::forecast(diff.undecided, !diff.is_empty());
        let Diff { comment, changes, destructive, .. } = diff;
        Outcome { changes, destructive, ..Outcome::new(status, comment) }
    }

    pub(super) fn note_promise(&self, promise: Promise) {
        if let Some(call) = self.call.filter(|call| !call.peek && self.stage.mode == Mode::DryRun) {
            locked(&self.stage.promises).insert(call.step, promise);
        }
    }

    /// Says what the forecast hangs on.
    pub(super) fn qualified(&self, result: Result<Outcome>, attempt: &Attempt) -> Result<Outcome> {
        let unknown_after = self.stage.host.unknown_after();
        let mut outcome = match (result, &unknown_after) {
            (Err(failure), Some(earlier)) if failure.kind == FailureKind::Missing => Outcome {
                caveat: Some(format!("known after {earlier}")),
                changes: Map::new().with("known after", earlier),
                ..Outcome::new(Status::Undecided, failure.message)
            },
            (result, _) => result?,
        };
        let pending = outcome.status.result().is_none();
        let reacts = matches!(self.task.supply, Supply::Delegated { reacts: true })
            || saltmarsh_host_states::loader(&self.task.function).reacts;
        let requisite =
            self.call.and_then(|call| call.caveat.clone()).filter(|_| pending || reacts);
        let rests_on_absence = unknown_after.filter(|_| !pending && attempt.saw_absence());
        let is_blind = self.task.guards.as_deref().is_some_and(guards::is_blind_to_plan);
        let before_guard = locked(&self.stage.last_pending).clone().filter(|_| is_blind);
        outcome.caveat = (outcome.caveat.or(requisite))
            .or(before_guard.map(|earlier| format!("its guard is checked again after {earlier}")))
            .or(self
                .pending_before_render()
                .map(|earlier| format!("its template is rendered again after {earlier}")))
            .or(rests_on_absence.map(|earlier| format!("known after {earlier}")));
        if pending && !outcome.changes.is_empty() && self.counts_for_later_states() {
            *locked(&self.stage.last_pending) = Some(self.id.to_owned());
        }
        Ok(outcome)
    }

    /// A template that asks the host may get other answers once this state has run.
    fn pending_before_render(&self) -> Option<String> {
        locked(&self.stage.last_pending)
            .clone()
            .filter(|_| matches!(self.task.supply, Supply::Late))
    }

    fn counts_for_later_states(&self) -> bool {
        self.carry
            && self.stage.mode == Mode::DryRun
            && !self.call.is_some_and(|call| call.peek || call.unlikely)
    }
}
