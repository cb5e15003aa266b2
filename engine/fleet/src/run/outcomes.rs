//! Records how states end, also those that their host cannot report.

use saltmarsh_model::program::Mode;
use saltmarsh_model::promise::Promise;
use saltmarsh_model::wire::ToRunner;
use saltmarsh_model::{Diagnostic, Outcome, Status};

use super::options::Intent;
use super::state::{Progress, Run};
use crate::event::{Cause, Event};
use crate::graph::StateRef;
use crate::{HostProblem, ProblemKind};

impl Run<'_> {
    pub fn finish(
        &mut self,
        state: StateRef,
        mut outcome: Outcome,
        mut cause: Option<Cause>,
        promise: Promise,
    ) {
        self.hosts[state.host].standings.push((state.step, outcome.standing()));
        // In a dry run, later states read what this one would have written.
        if self.intent(state.host).mode() == Mode::Apply
            && let Some((prepared, ..)) = self.job.state(state)
        {
            prepared.contents.release(state.step);
        }
        self.settle_debts(state, &outcome);
        let opened = self.finish_or_hold(state, &outcome);
        self.mention_lockout(state, &outcome, &promise);
        self.warn_of_earlier_failure(state, &mut outcome);
        self.amend(state, &mut outcome, &mut cause);
        (self.emit)(Event::Finished { state, outcome, cause, promise });
        self.announce(opened);
    }

    fn warn_of_earlier_failure(&self, state: StateRef, outcome: &mut Outcome) {
        const SAID: &str = "failed in an earlier run, and has not succeeded since";
        let is_left = matches!(outcome.status, Status::Skipped | Status::Blocked)
            && self.hosts[state.host].failed_before.contains(&state.step);
        let Some((_, chunk, _)) = self.job.state(state).filter(|_| is_left) else { return };
        outcome.comment += &format!("; it {SAID}");
        // The apply that follows the check of a plan will warn.
        if !matches!(self.options.intent, Intent::Verify) {
            let warning = Diagnostic::warning(format!("{} {SAID}", chunk.id))
                .at(chunk.location.clone())
                .help("--repeat-failed, or `repeat_failed: true` on the state, tries it again");
            self.job.fleet.warn_in_run(state.host, warning);
        }
    }

    /// Ends a state with an outcome of the controller's own.
    pub fn conclude(&mut self, state: StateRef, outcome: Outcome) {
        self.hosts[state.host].steps[state.step] = Progress::Finished;
        self.finish(state, outcome, None, Promise::default());
    }

    /// For a host that has no program at the moment, in a run that is stopping.
    pub fn skip_unstarted(&mut self, host: usize) {
        for step in 0..self.hosts[host].steps.len() {
            if matches!(self.hosts[host].steps[step], Progress::Ahead | Progress::Waiting) {
                let outcome = Outcome::new(Status::NotRun, "the run was stopped before its turn");
                self.conclude(StateRef { host, step }, outcome);
            }
        }
    }

    /// Gives up a host whose runner still speaks, but does not do as it should.
    pub fn disconnect(&mut self, host: usize, cause: &str, remedy: &str) {
        self.send(host, &ToRunner::Cancel);
        self.job.fleet.link(host).inspect(|link| link.hang_up());
        self.give_up(host, HostProblem::new(ProblemKind::Lost, cause, remedy));
    }

    /// Gives every state that the host has not reported an outcome, so that no other host waits.
    pub fn give_up(&mut self, host: usize, mut problem: HostProblem) {
        self.hosts[host].is_locked_out = problem.is_lockout();
        self.abandon_guard(host, &mut problem);
        let was_lost = problem.kind == ProblemKind::Lost;
        (self.emit)(Event::HostFailed { host, problem: problem.clone() });
        self.deactivate(host);
        self.hosts[host].keeps_lock = false;
        self.hosts[host].refusal = Some(problem.clone()).filter(|_| !was_lost);
        let mut steps = std::mem::take(&mut self.hosts[host].steps);
        // Unless it was held at a gate, its next state may have started without our knowing.
        if was_lost
            && !steps.iter().any(|step| matches!(step, Progress::Running | Progress::Waiting))
        {
            steps
                .iter_mut()
                .filter(|step| **step == Progress::Ahead)
                .take(1)
                .for_each(|step| *step = Progress::Running);
        }
        for (step, progress) in steps.into_iter().enumerate() {
            let outcome = match progress {
                Progress::Finished => continue,
                Progress::Running => {
                    Outcome::new(Status::Unknown, format!("outcome unknown: {}", problem.cause))
                }
                _ if was_lost => {
                    Outcome::new(Status::NotRun, "the host was lost before it reported this state")
                }
                _ => Outcome::new(Status::NotRun, problem.to_string()),
            };
            let cause = (outcome.status == Status::NotRun).then_some(Cause::Host(host));
            self.finish(StateRef { host, step }, outcome, cause, Promise::default());
        }
    }
}
