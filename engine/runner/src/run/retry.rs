//! Runs a step to its outcome: each attempt within its timeout, as often as `retry` says.

use std::sync::Arc;
use std::time::Instant;

use saltmarsh_model::duration::describe;
use saltmarsh_model::program::Mode;
use saltmarsh_model::wire::Notice;
use saltmarsh_model::{Failure, FailureKind, Map, Outcome, Status};

use super::aggregate;
use super::attempt::StateAttempt;
use super::call::StepCall;
use super::context::{Advance, RunContext};
use super::record::StepRecord;
use crate::bounded;
use crate::sync::locked;

pub fn run(context: &Arc<RunContext>, call: &StepCall) -> Outcome {
    let started = Instant::now();
    let step = &context.steps[call.step];
    let real = context.mode == Mode::Apply && !call.peek;
    if real {
        context.open_record(call.step);
    }
    aggregate::lead(context, call);
    let advance = locked(&context.advances).remove(&call.step);
    let mut outcome = match advance {
        None => attempt_once(context, call),
        Some(Advance { outcome, is_final: true }) => outcome,
        Some(Advance { outcome: joint, .. }) => {
            let uncertain = context.record(call.step, |record| record.uncertain_changes());
            context.record(call.step, StepRecord::start_attempt);
            after_retries(attempt_once(context, call), joint.changes, uncertain)
        }
    };
    // What the earlier attempts changed, and what they may have.
    let (mut earlier, mut uncertain) = (Map::new(), Map::new());
    let mut made = 1;
    while let Some(retry) = step.task.retry.as_ref().filter(|_| real) {
        if outcome.status.result() == Some(retry.until)
            || made >= retry.attempts
            || outcome.status == Status::Drifted
        {
            break;
        }
        let pause = retry.pause(made, fastrand::f64());
        let (attempts, said) = (retry.attempts, &outcome.comment);
        let text =
            format!("attempt {made} of {attempts}: {said}; trying again in {}", describe(pause));
        context.link.notify(Notice::Progress { step: call.step, text }, false);
        if !context.pause(pause) {
            break;
        }
        earlier.extend(outcome.changes);
        uncertain.extend(context.record(call.step, |record| record.uncertain_changes()));
        context.record(call.step, StepRecord::start_attempt);
        outcome = attempt_once(context, call);
        made += 1;
    }
    if made > 1 {
        outcome = after_retries(outcome, earlier, uncertain);
        outcome.comment += &format!(" (after {made} attempts)");
    }
    if real {
        conclude(context, call.step, &outcome);
    }
    Outcome { duration: started.elapsed(), ..outcome }
}

/// The outcome of a step that had a share in a transaction, if the run stopped before its turn.
pub fn left_over(context: &RunContext, step: usize) -> Option<Outcome> {
    let Advance { outcome, .. } = locked(&context.advances).remove(&step)?;
    conclude(context, step, &outcome);
    Some(outcome)
}

fn conclude(context: &RunContext, step: usize, outcome: &Outcome) {
    // A state that succeeds has the last word on whether its actions changed anything.
    let may_have_changed = context.close_record(step).may_have_changed();
    let has_changed =
        !outcome.changes.is_empty() || outcome.status.is_failure() && may_have_changed;
    locked(&context.debts).conclude(step, &context.steps[step], outcome.status, has_changed);
}

/// What an earlier attempt changed is still a change, and its watchers must hear of it.
fn after_retries(last: Outcome, mut changes: Map, uncertain: Map) -> Outcome {
    changes.extend(last.changes);
    if changes.is_empty() && last.status == Status::Unchanged {
        changes = uncertain;
    }
    let is_change = last.status == Status::Unchanged && !changes.is_empty();
    Outcome { status: if is_change { Status::Changed } else { last.status }, changes, ..last }
}

fn attempt_once(context: &Arc<RunContext>, call: &StepCall) -> Outcome {
    let (own_context, own_call) = (Arc::clone(context), call.clone());
    let work = move |attempt: &_| StateAttempt::step(&own_context, &own_call).run(attempt);
    let Failure { kind, message, mut changes } =
        match context.with_attempt(call.step, |attempt| bounded::within(attempt, work)) {
            Ok(outcome) => return outcome,
            Err(failure) => failure,
        };
    // An attempt that was given up could not say what it had done.
    if changes.is_empty() && !call.peek {
        changes = context.record(call.step, |record| record.changes_after_failure(Map::new()));
    }
    let timeout = describe(context.steps[call.step].task.timeout);
    let (status, comment) = match kind {
        FailureKind::Stopped if context.is_cancelled() => {
            (Status::Cancelled, format!("cancelled: {message}"))
        }
        FailureKind::Stopped => (Status::TimedOut, format!("timed out after {timeout}: {message}")),
        FailureKind::Drifted => (Status::Drifted, message),
        FailureKind::Missing | FailureKind::Other => (Status::Failed, message),
    };
    Outcome { changes, ..Outcome::new(status, comment.trim_end_matches([':', ' '])) }
}
