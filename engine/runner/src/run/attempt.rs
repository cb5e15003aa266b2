//! One attempt at one state: guards, observe, diff, and then apply or forecast.

use std::borrow::Cow;
use std::collections::BTreeSet;

use saltmarsh_host_modules::{Action, Attempt, Observer, Result};
use saltmarsh_host_states::{Diff, Loaded, loader};
use saltmarsh_model::action_log::ActionLog;
use saltmarsh_model::program::{Mode, Supply, Task};
use saltmarsh_model::promise::Effect;
use saltmarsh_model::wire::orphans::LISTED;
use saltmarsh_model::wire::{ControllerCall, ControllerReply, Notice};
use saltmarsh_model::{Failure, FailureKind, Outcome, Status};

use super::call::StepCall;
use super::context::RunContext;
use super::forecast::Forecast;
use super::guards::{self, Ruling};
use crate::link::wrong_reply;
use crate::sync::locked;
use saltmarsh_host_modules::history;
use saltmarsh_model::action_log::Completion;

const NOTING_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);

pub struct StateAttempt<'a> {
    context: &'a RunContext,
    /// For a nested state, the step that it is a part of.
    step: usize,
    task: &'a Task,
    mode: Mode,
    /// `None` for a state that runs as part of one in the controller.
    call: Option<&'a StepCall>,
    forecast: Forecast<'a>,
}

impl<'a> StateAttempt<'a> {
    pub fn step(context: &'a RunContext, call: &'a StepCall) -> Self {
        let (step, task) = (call.step, &context.steps[call.step].task);
        let mode = if call.peek { Mode::DryRun } else { context.mode };
        let forecast = Forecast::new(context, step, task, Some(call), !call.peek && !call.unlikely);
        Self { context, step, task, mode, call: Some(call), forecast }
    }

    /// With `carry`, the later states of a dry run see its effects.
    pub fn nested(
        context: &'a RunContext,
        step: usize,
        task: &'a Task,
        mode: Mode,
        carry: bool,
    ) -> Self {
        let forecast = Forecast::new(context, step, task, None, carry);
        Self { context, step, task, mode, call: None, forecast }
    }

    pub fn run(&mut self, attempt: &Attempt) -> Result<Outcome> {
        if let Supply::Refused(reason) = &self.task.supply {
            return Err(Failure::new(reason));
        }
        let host = self.context.host.observer(attempt);
        if let Some(ledger) = self.context.ledger.get().filter(|_| self.task.function == LISTED) {
            return Ok(Outcome::new(Status::Unchanged, ledger.describe(self.task, &host)));
        }
        let result = self.guarded(&host);
        match self.mode {
            Mode::Apply => self.checked(result.map_err(|it| self.with_log(it)), &host),
            Mode::DryRun => self.forecast.qualified(result, attempt),
        }
    }

    /// After a dry run, what the state would do.
    pub fn into_effects(self) -> Vec<Effect> {
        self.forecast.into_effects()
    }

    fn guarded(&mut self, host: &Observer<'_>) -> Result<Outcome> {
        let guards = self.task.guards.as_deref();
        let delegate = |place| self.ask_guard(place, host.attempt);
        match guards.map_or(Ok(Ruling::Run), |guards| guards::rule(guards, &delegate, host))? {
            Ruling::Run => {}
            Ruling::Skip(reason) => return Ok(Outcome::new(Status::Unchanged, reason)),
            Ruling::CannotStart { failure, needs } => {
                self.forecast.guard_needs(needs.as_deref(), host.attempt);
                return Err(failure);
            }
        }
        match (&self.task.supply, self.call) {
            (Supply::Delegated { reacts }, Some(call)) => {
                self.delegate(call, *reacts, host.attempt)
            }
            _ => self.converge(host),
        }
    }

    fn ask_guard(&self, place: usize, attempt: &Attempt) -> Result<bool> {
        let request = ControllerCall::Guard { step: self.step, place };
        match self.context.link.request(request).wait(attempt)? {
            ControllerReply::Holds(holds) => Ok(holds),
            _ => Err(wrong_reply()),
        }
    }

    fn converge(&mut self, host: &Observer<'_>) -> Result<Outcome> {
        let function = loader(&self.task.function);
        let state: Box<dyn Loaded + 'a> =
            match self.context.ledger.get().and_then(|it| it.step(self.task)) {
                Some(orphan) => Box::new(orphan),
                None => (function.load)(&self.task.arguments, &self.supplied(host.attempt)?)?,
            };
        let react = function.reacts && self.call.is_some_and(|call| call.react);
        let plan = || if react { state.plan_reaction(host) } else { state.plan(host) };
        let mut diff = plan().inspect_err(|_| self.forecast.note_intent(&*state, host))?;
        if self.mode == Mode::DryRun {
            let may_react =
                function.reacts && !react && self.call.is_some_and(|it| it.caveat.is_some());
            let reaction = may_react.then(|| state.plan_reaction(host).ok()).flatten();
            let limit = self.context.recorder().map(|recorder| recorder.limit());
            if let Some(path) = limit.and_then(|it| history::too_large(&diff.actions, it, host)) {
                diff.comment +=
                    &format!(" (not undoable: {} is too large to keep)", path.display());
            }
            return self.forecast.stand_in(diff, reaction, host);
        }

        // Only a diff that was made during the state's turn is sure to overwrite nobody's work.
        let (mut held, mut _turn) = (BTreeSet::new(), None);
        while let Some(turns) = self.context.turns.get() {
            let known = held.len();
            held.extend(diff.actions.iter().flat_map(Action::resources));
            if held.len() == known {
                break;
            }
            _turn = None;
            _turn = Some(turns.take(self.context.first_turn + self.step, &held, host.attempt)?);
            diff = plan()?;
        }
        self.apply(&*state, diff, function.reboots, host)
    }

    fn supplied(&self, attempt: &Attempt) -> Result<Cow<'a, [u8]>> {
        match (&self.task.supply, self.call) {
            (Supply::Ready(supplied), _) => Ok(Cow::Borrowed(supplied)),
            (Supply::Late, Some(&StepCall { step, .. })) => {
                match self.context.link.request(ControllerCall::Supply { step }).wait(attempt)? {
                    ControllerReply::Supplied(supplied) => Ok(Cow::Owned(supplied.into_vec())),
                    ControllerReply::KnownAfter(earlier) => {
                        attempt.note_doubt(Some(earlier));
                        Err(Failure::missing("its source may yet be written"))
                    }
                    _ => Err(wrong_reply()),
                }
            }
            _ => Err(Failure::new("the controller did not supply this state")),
        }
    }

    fn apply(
        &self,
        state: &dyn Loaded,
        diff: Diff,
        reboots: bool,
        host: &Observer<'_>,
    ) -> Result<Outcome> {
        let Self { context, step, .. } = *self;
        if !diff.is_empty() {
            self.check_whole(&diff, host)?;
            self.announce_change()?;
        }
        let alarm = context.alarm.get().filter(|_| reboots && self.call.is_some());
        alarm.map(|alarm| alarm.prove_before_reboot(host.attempt)).transpose()?;
        if reboots && self.call.is_some() {
            // This runner will not live to strike the debt out, and one reboot must not lead to another.
            locked(&context.debts).forgive(&context.steps[step]);
            context.link.notify(Notice::Rebooting { step, boot: crate::startup::boot() }, true);
            context.link.flush();
        }
        let destructive = diff.destructive;
        let report =
            self.noting(diff, host, |diff| state.apply(diff, &context.host.actor(host.attempt)));
        alarm.filter(|_| !host.attempt.is_cancelled()).inspect(|alarm| alarm.reboot_failed());
        let report = report?;
        Ok(Outcome { destructive, ..Outcome::applied(report.comment, report.changes) })
    }

    /// Enters what `work` makes in the ledger. A ledger that fails does not fail the state.
    pub(super) fn noting<T>(
        &self,
        diff: Diff,
        host: &Observer<'_>,
        work: impl FnOnce(Diff) -> T,
    ) -> T {
        let ledger = self.context.ledger.get().filter(|_| self.call.is_some());
        let Some(ledger) = ledger.filter(|_| !diff.actions.is_empty()) else { return work(diff) };
        let touched = ledger.before(self.task, &diff.actions, host);
        let result = work(diff);
        // The state's own time may be over.
        let (review, id) =
            (Attempt::unsupervised(NOTING_TIMEOUT), &self.context.steps[self.step].id);
        let noted = touched
            .and_then(|it| ledger.after(it, id, self.task, &self.context.host.observer(&review)));
        if let Err(failure) = noted {
            let text = format!("what it made is not noted for --prune: {failure}");
            self.context.link.notify(Notice::Warning { step: self.step, text }, false);
        }
        result
    }

    /// Each action is checked again when its moment comes. This keeps a state from starting on
    /// work that it may not finish.
    pub(super) fn check_whole(&self, diff: &Diff, host: &Observer<'_>) -> Result<()> {
        let Some(promise) = &self.context.steps[self.step].promise else { return Ok(()) };
        for action in &diff.actions {
            // A transaction that cannot be worked out is a failure, and no drift.
            if let Action::Package(transaction) = action {
                host.package_consequences(transaction)?;
            }
        }
        let effects = host.effects(&diff.actions);
        host.attempt.check()?;
        let checked = self.context.record(self.step, |record| record.check(&effects));
        let Err(drift) = checked else { return Ok(()) };
        // If the plan foresaw that the state would fail, that is what happens.
        host.foresee_refusal(&diff.actions)?;
        // A link that was to be removed leads the state to another path than the promised one.
        let concerned = [effects.as_slice(), &promise.effects].concat();
        Err(locked(&self.context.unfulfilled).explain(&concerned, drift))
    }

    /// Whatever happens next, the controller knows which state was at work, and the journal
    /// knows who must react.
    pub(super) fn announce_change(&self) -> Result<()> {
        self.context.link.flush();
        self.context.alarm.get().inspect(|alarm| alarm.prepare());
        let step = &self.context.steps[self.step];
        if self.call.is_none() || step.watchers.is_empty() {
            return Ok(());
        }
        let incurred = locked(&self.context.debts).incur(self.step, step);
        incurred.map_err(|error| Failure::new(format!("cannot write the journal: {error}")))
    }

    fn delegate(&mut self, call: &StepCall, reacts: bool, attempt: &Attempt) -> Result<Outcome> {
        let (step, peek, react) = (call.step, call.peek, reacts && call.react);
        let mut unheard = ActionLog::default();
        if self.mode == Mode::Apply {
            self.announce_change()?;
            unheard.begin([Effect::new(format!("state {}", self.task.function), "apply", "")]);
        }
        let request = ControllerCall::Attempt { step, peek, react, timeout: attempt.remaining() };
        let (result, log) = match self.context.link.request(request).wait(attempt) {
            Ok(ControllerReply::Delegated { result, promise, log }) => {
                self.forecast.adopt(promise);
                (result, log)
            }
            // Without the controller's log, nobody knows how far it came.
            other => (other.and_then(|_| Err(wrong_reply())), unheard),
        };
        // A plug-in changes the host out of the actor's sight.
        self.context.alarm.get().filter(|_| log.may_have_changed()).inspect(|it| it.note_change());
        if let Some(recording) = self.context.recording(step).filter(|_| log.may_have_changed()) {
            let is_here = recording.note.delegate.is_none();
            let done =
                log.entries().iter().filter(|it| is_here && it.completion != Completion::NoChange);
            let lasting = done.map(|it| format!("{} {}", it.effect.verb, it.effect.subject));
            recording.note_foreign(lasting.collect(), &self.context.host.observer(attempt));
        }
        self.context.record(step, |record| record.append(log));
        result
    }

    /// Adds what the attempt had performed by the time it failed.
    fn with_log(&self, mut failure: Failure) -> Failure {
        if self.call.is_some() {
            let reported = std::mem::take(&mut failure.changes);
            failure.changes =
                self.context.record(self.step, |it| it.changes_after_failure(reported));
        }
        failure
    }

    /// Lets `check_cmd` decide the result.
    fn checked(&self, result: Result<Outcome>, host: &Observer<'_>) -> Result<Outcome> {
        let guards = self.task.guards.as_ref().filter(|guards| !guards.check_cmd.is_empty());
        let (guards, outcome) = match (guards, result) {
            (Some(guards), Ok(outcome)) => (guards, outcome),
            (
                Some(guards),
                Err(Failure {
                    kind: FailureKind::Other | FailureKind::Missing,
                    message,
                    mut changes,
                }),
            ) => {
                if changes.is_empty() {
                    changes = self.context.record(self.step, |record| record.uncertain_changes());
                }
                let comment = format!("{message}, but check_cmd accepted the result");
                (guards, Outcome::applied(comment, changes))
            }
            (_, result) => return result,
        };
        match guards::failed_check(guards, host) {
            Ok(None) => Ok(outcome),
            Ok(Some(complaint)) => Err(Failure::new(complaint).with_changes(outcome.changes)),
            Err(failure) => Err(failure.with_changes(outcome.changes)),
        }
    }
}
