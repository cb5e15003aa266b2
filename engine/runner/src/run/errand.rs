//! One attempt at one state: guards, observe, diff, and then apply or forecast.

use std::borrow::Cow;

use saltmarsh_host_modules::{Attempt, Observer, Result};
use saltmarsh_host_states::{Diff, Loaded};
use saltmarsh_model::program::{Mode, Supply, Task};
use saltmarsh_model::promise::{Effect, Promise};
use saltmarsh_model::wire::{ControllerCall, ControllerReply, Notice};
use saltmarsh_model::{Failure, FailureKind, Outcome, Status};

use super::{Call, Stage, guards};
use crate::link::wrong_reply;
use crate::locked;

pub struct Errand<'a> {
    pub(super) stage: &'a Stage,
    pub(super) id: &'a str,
    pub(super) task: &'a Task,
    mode: Mode,
    /// `None` for a state that runs as part of one in the controller.
    pub(super) call: Option<&'a Call>,
    pub carry: bool,
    pub effects: std::cell::RefCell<Vec<Effect>>,
}

impl<'a> Errand<'a> {
    pub fn step(stage: &'a Stage, call: &'a Call) -> Self {
        let step = &stage.steps[call.step];
        let mode = if call.peek { Mode::DryRun } else { stage.mode };
        Self {
            stage,
            id: &step.id,
            task: &step.task,
            mode,
            call: Some(call),
            carry: true,
            effects: Default::default(),
        }
    }

    pub fn nested(stage: &'a Stage, id: &'a str, task: &'a Task, mode: Mode) -> Self {
        Self { stage, id, task, mode, call: None, carry: true, effects: Default::default() }
    }

    pub fn attempt(&self, attempt: &Attempt) -> Result<Outcome> {
        if let Supply::Refused(reason) = &self.task.supply {
            return Err(Failure::new(reason));
        }
        let host = self.stage.host.observer(attempt);
        let result = self.guarded(&host);
        match self.mode {
            Mode::Apply => self.checked(result, &host),
            Mode::DryRun => self.qualified(result, attempt),
        }
    }

    fn guarded(&self, host: &Observer<'_>) -> Result<Outcome> {
        if let Some(guards) = &self.task.guards
            && let Some(objection) = guards::objection(guards, host)?
        {
            return Ok(Outcome::new(Status::Unchanged, objection));
        }
        match (&self.task.supply, self.call) {
            (Supply::Delegated { reacts }, Some(call)) => {
                self.delegate(call, *reacts, host.attempt)
            }
            _ => self.converge(host),
        }
    }

    fn converge(&self, host: &Observer<'_>) -> Result<Outcome> {
        let function = saltmarsh_host_states::loader(&self.task.function);
        let state = (function.load)(&self.task.arguments, &self.supplied(host.attempt)?)?;
        let react = function.reacts && self.call.is_some_and(|call| call.react);
        let diff = if react { state.plan_reaction(host)? } else { state.plan(host)? };
        match self.mode {
            Mode::Apply => self.apply(&*state, diff, function.reboots, host),
            Mode::DryRun => Ok(self.forecast(diff, host)),
        }
    }

    fn supplied(&self, attempt: &Attempt) -> Result<Cow<'a, [u8]>> {
        match (&self.task.supply, self.call) {
            (Supply::Ready(supplied), _) => Ok(Cow::Borrowed(supplied)),
            (Supply::Late, Some(&Call { step, .. })) => {
                match self.stage.link.request(ControllerCall::Supply { step }).wait(attempt)? {
                    ControllerReply::Supplied(supplied) => Ok(Cow::Owned(supplied.into_vec())),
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
        if !diff.is_empty() {
            self.promise().map_or(Ok(()), |promise| promise.check(&host.effects(&diff.actions)))?;
            self.announce_change()?;
        }
        if let Some(&Call { step, .. }) = self.call.filter(|_| reboots) {
            // This runner will not live to strike the debt out, and one reboot must not lead to another.
            let identity = &self.stage.steps[step].identity;
            locked(&self.stage.journal)
                .strike_out(|watcher| watcher.host.is_none() && watcher.identity == *identity);
            self.stage.link.notify(Notice::Rebooting { step, boot: crate::startup::boot() }, true);
            self.stage.link.flush();
        }
        let destructive = diff.destructive;
        let report = state.apply(diff, &self.stage.host.actor(host.attempt))?;
        Ok(Outcome { destructive, ..Outcome::applied(report.comment, report.changes) })
    }

    /// Whatever happens next, the controller knows which state was at work, and the journal
    /// knows who must react.
    fn announce_change(&self) -> Result<()> {
        let Some(&Call { step, .. }) = self.call else { return Ok(()) };
        self.stage.link.flush();
        let watchers = &self.stage.steps[step].watchers;
        if !watchers.is_empty() {
            let new = (locked(&self.stage.journal).record(watchers, self.id))
                .map_err(|error| Failure::new(format!("cannot write the journal: {error}")))?;
            locked(&self.stage.indebted).entry(step).or_default().extend(new);
        }
        Ok(())
    }

    fn promise(&self) -> Option<&Promise> {
        self.stage.steps[self.call?.step].promise.as_ref()
    }

    fn delegate(&self, call: &Call, reacts: bool, attempt: &Attempt) -> Result<Outcome> {
        if self.mode == Mode::Apply {
            self.announce_change()?;
        }
        let (step, peek, react) = (call.step, call.peek, reacts && call.react);
        let request = ControllerCall::Attempt { step, peek, react, timeout: attempt.remaining() };
        match self.stage.link.request(request).wait(attempt)? {
            ControllerReply::Delegated { result, promise, .. } => {
                self.note_promise(promise);
                result
            }
            _ => Err(wrong_reply()),
        }
    }

    /// Lets `check_cmd` decide the result.
    fn checked(&self, result: Result<Outcome>, host: &Observer<'_>) -> Result<Outcome> {
        let guards = self.task.guards.as_ref().filter(|guards| !guards.check_cmd.is_empty());
        let (guards, outcome) = match (guards, result) {
            (Some(guards), Ok(outcome)) => (guards, outcome),
            (
                Some(guards),
                Err(Failure { kind: FailureKind::Other | FailureKind::Missing, message, changes }),
            ) => {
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
