//! The one place through which a host is changed.

use saltmarsh_model::action_log::Completion;
use saltmarsh_model::promise::Effect;
use saltmarsh_model::{Failure, FailureKind, Perform, Value};

use crate::files::{Contents, FileAction, StagedCommand};
use crate::functions::{self, Call};
use crate::history;
use crate::packages::Inventory;
use crate::process::{Command, Output};
use crate::{Action, Attempt, Observer, Result};

/// How long it may take to see what a failed action left, which may be after its deadline.
const REVIEW_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

/// Changes the host. A dry run never makes one.
pub struct Actor<'a> {
    pub observer: Observer<'a>,
}

impl Perform<Action> for Actor<'_> {
    fn perform(&self, action: &Action) -> Result<()> {
        Actor::perform(self, action)
    }
}

impl Actor<'_> {
    pub fn perform(&self, action: &Action) -> Result<()> {
        let host = &self.observer;
        self.logged(action, || match action {
            Action::Run(command) => command.run_checked(host.attempt).map(drop),
            Action::Script(script) => {
                script.run(host).and_then(|output| output.checked(&script.command)).map(drop)
            }
            Action::Check(check) => check.judge(host),
            Action::Assign(assignment) => assignment.command.run_checked(host.attempt).map(drop),
            Action::Call(call) => call_function(call, host).map(drop),
            Action::File(action) => {
                action.perform(host).and_then(|()| history::restore_attributes(action, host))
            }
            Action::Extract(extraction) => extraction.perform(host),
            Action::Account(action) => action.perform(host),
            Action::Package(action) => action.perform(host),
            Action::Service(action) => action.perform(host),
        })
    }

    /// Performs [`Action::Run`] for a state that judges the result itself.
    pub fn run(&self, command: &Command) -> Result<Output> {
        self.logged(&Action::Run(command.clone()), || command.run(self.observer.attempt))
    }

    /// Performs [`Action::Call`] for a state that reports the result.
    pub fn call(&self, call: &Call) -> Result<Value> {
        self.logged(&Action::Call(call.clone()), || call_function(call, &self.observer))
    }

    /// Performs [`Action::Script`] for a state that judges the result itself.
    pub fn run_script(&self, script: &StagedCommand) -> Result<Output> {
        self.logged(&Action::Script(script.clone()), || script.run(&self.observer))
    }

    /// Performs a write whose planned contents stand in for ones that only a real run can make,
    /// such as a new key.
    pub fn write_generated(&self, planned: &FileAction, generated: Vec<u8>) -> Result<()> {
        let mut write = planned.clone();
        let FileAction::Write { contents, .. } = &mut write else {
            return Err(Failure::new("only a write can have generated contents"));
        };
        *contents = Contents::Bytes(generated);
        self.logged_as(&planned.clone().into(), &write.clone().into(), || {
            write.perform(&self.observer)
        })
    }

    /// Checks `action` against the plan, logs it with what it replaces, and then performs it.
    pub(crate) fn logged<T>(
        &self,
        action: &Action,
        perform: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.logged_as(action, action, perform)
    }

    /// The plan knows `action`, and the history is told of the `real` one.
    fn logged_as<T>(
        &self,
        action: &Action,
        real: &Action,
        perform: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (host, supervisor) = (&self.observer, self.observer.attempt.supervisor());
        host.attempt.check()?;
        let effects = host.effects_to_log(action);
        let packages = matches!(action, Action::Package(_)).then(|| host.packages()).transpose()?;
        let places = supervisor.begin_action(&effects)?;
        // Asked after logging, so that an attempt that was given up leaves an entry or no change.
        let recording = supervisor.recording();
        let remembered = recording.as_ref().map_or(Ok(None), |it| it.before(real, host));
        let begun = (remembered.and_then(|begun| host.attempt.check().map(|()| begun)))
            .inspect_err(|_| {
                supervisor.end_action(places.clone(), Completion::NoChange, &Vec::new)
            })?;

        let result = perform();
        host.host.invalidate(action);
        let review = Attempt::unsupervised(REVIEW_TIMEOUT);
        let host = host.host.observer(&review);
        recording.zip(begun).into_iter().for_each(|(it, begun)| it.after(begun, &host));
        let left = || match action {
            Action::File(_) | Action::Extract(_) => host.effects_to_log(action),
            _ => Vec::new(),
        };
        let completion = match (action, &result) {
            (Action::Check(_), _) => Completion::NoChange,
            (_, Ok(_)) => Completion::Done,
            (Action::Package(_), Err(_)) => transaction_result(packages.as_deref(), &host),
            (_, Err(failure)) => failure_result(action, failure, &effects, &left()),
        };
        supervisor.end_action(places, completion, &left);
        result
    }
}

fn call_function(call: &Call, host: &Observer<'_>) -> Result<Value> {
    functions::call(&call.function, &call.arguments, &call.keywords, host)
}

fn transaction_result(before: Option<&Inventory>, host: &Observer<'_>) -> Completion {
    match (before, host.packages()) {
        (Some(before), Ok(after)) if before.0 == after.0 => Completion::NoChange,
        (Some(_), Ok(_)) => Completion::Partial,
        _ => Completion::Uncertain,
    }
}

fn failure_result(
    action: &Action,
    failure: &Failure,
    before: &[Effect],
    after: &[Effect],
) -> Completion {
    let is_known = before.iter().chain(after).all(|effect| effect.before.is_some());
    match action {
        Action::File(_) | Action::Extract(_) if before != after => Completion::Partial,
        // The owner may have been set, and then the mode refused.
        Action::File(FileAction::SetAccess { .. }) => Completion::Uncertain,
        Action::File(_) if is_known => Completion::NoChange,
        // The program could not be started.
        Action::Run(_) | Action::Script(_) | Action::Assign(_)
            if failure.kind == FailureKind::Missing =>
        {
            Completion::NoChange
        }
        _ => Completion::Uncertain,
    }
}
