//! Runs a step to its outcome: each attempt within its timeout, as often as `retry` says.

use std::sync::Arc;
use std::time::Instant;

use saltmarsh_model::duration::describe;
use saltmarsh_model::program::Mode;
use saltmarsh_model::wire::Notice;
use saltmarsh_model::{Failure, FailureKind, Outcome, Status};

use super::{Call, Errand, Stage};
use crate::{bounded, locked};

pub fn run(stage: &Arc<Stage>, call: &Call) -> Outcome {
    let started = Instant::now();
    let step = &stage.steps[call.step];
    let real = stage.mode == Mode::Apply && !call.peek;
    let mut outcome = attempt_once(stage, call);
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
        stage.link.notify(Notice::Progress { step: call.step, text }, false);
        if !stage.pause(pause) {
            break;
        }
        let earlier = std::mem::replace(&mut outcome, attempt_once(stage, call));
        // What an earlier attempt changed is still a change, and its watchers must hear of it.
        if outcome.status == Status::Unchanged && !earlier.changes.is_empty() {
            outcome = Outcome { status: Status::Changed, changes: earlier.changes, ..outcome };
        }
        made += 1;
    }
    if made > 1 {
        outcome.comment += &format!(" (after {made} attempts)");
    }
    if real {
        update_journal(stage, call.step, &outcome);
    }
    Outcome { duration: started.elapsed(), ..outcome }
}

fn attempt_once(stage: &Arc<Stage>, call: &Call) -> Outcome {
    let (own_stage, own_call) = (Arc::clone(stage), call.clone());
    let work = move |attempt: &_| Errand::step(&own_stage, &own_call).attempt(attempt);
    let Failure { kind, message, changes } =
        match stage.with_attempt(call.step, |attempt| bounded::within(attempt, work)) {
            Ok(outcome) => return outcome,
            Err(failure) => failure,
        };
    let timeout = describe(stage.steps[call.step].task.timeout);
    let (status, comment) = match kind {
        FailureKind::Stopped if stage.is_cancelled() => {
            (Status::Cancelled, format!("cancelled: {message}"))
        }
        FailureKind::Stopped => (Status::TimedOut, format!("timed out after {timeout}: {message}")),
        FailureKind::Drifted => (Status::Drifted, message),
        FailureKind::Missing | FailureKind::Other => (Status::Failed, message),
    };
    Outcome { changes, ..Outcome::new(status, comment.trim_end_matches([':', ' '])) }
}

/// Strikes out what the step has paid, and the debts that it recorded for a change it never made.
fn update_journal(stage: &Stage, step: usize, outcome: &Outcome) {
    let identity = &stage.steps[step].identity;
    let indebted = locked(&stage.indebted).remove(&step).unwrap_or_default();
    let untouched = outcome.changes.is_empty()
        && matches!(outcome.status, Status::Unchanged | Status::Failed | Status::Drifted);
    let failed = matches!(outcome.status, Status::Failed | Status::TimedOut);
    locked(&stage.journal).strike_out(|watcher| {
        let own = watcher.host.is_none() && watcher.identity == *identity;
        own && watcher.is_settled_by(outcome.status)
            || indebted.contains(watcher) && (untouched || failed && watcher.onchanges)
    });
}
