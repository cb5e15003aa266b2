//! Makes an attempt at a delegated state on its delegate, and serves what it asks for there.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::program::{Flow, Mode, Step, Task as Work};
use saltmarsh_model::wire::{ControllerCall, ControllerReply, HostCall, HostReply, Notice, Visit};
use saltmarsh_model::{Diagnostic, Failure};

use super::requests::Errand;
use super::state::Task;
use super::supply::{deadline_after, no_such_step};
use crate::link::{Guest, wrong_answer};

/// A step has a few pieces of a file on order. This leaves ample room.
const MAX_REQUESTS: usize = 64;

pub async fn attempt(
    errand: Errand,
    delegate: usize,
    react: bool,
    timeout: Duration,
) -> Result<ControllerReply, Failure> {
    let Errand { job, state, permission, .. } = &errand;
    let (_, chunk, work) = job.state(*state).ok_or_else(no_such_step)?;
    let link = job.fleet.link(delegate).ok_or_else(|| Failure::new("it cannot be reached"))?;
    let (identity, terms) = job.terms_of_visit(*state);
    let step = Step {
        id: job.fleet.secrets().text(&chunk.id).into(),
        identity,
        flow: Flow { conditions: Vec::new(), parallel: false, failhard: false, listener: false },
        task: Work { retry: None, ..work.task.clone() },
        watchers: Vec::new(),
        owed: None,
        awaited: false,
        promise: permission.promise.clone(),
    };
    let visit = Visit {
        step,
        mode: errand.run_mode,
        peek: permission.is_peek,
        react,
        unlikely: permission.mode == Mode::DryRun && super::remote::needs_failure(chunk),
        after: errand.last_pending.clone(),
        visitor: (job.fleet.host(state.host).id.clone(), state.step),
        terms,
    };
    let guest = Guest::new(link);
    let at_delegate = Errand { visit: Some((delegate, guest.visit)), ..errand.clone() };
    let mut serving: HashMap<u64, Task> = HashMap::new();
    let hear = |notice| {
        match notice {
            Notice::Request { id, request } => {
                serving.retain(|_, task| !task.is_finished());
                let is_batch = matches!(&request, ControllerCall::Pieces(it) if it.len() > 1);
                if serving.len() >= MAX_REQUESTS || is_batch {
                    return Err(Failure::new("the runner asked for too much at once"));
                }
                let serve = at_delegate.clone().serve(Arc::clone(link), id, request);
                serving.insert(id, Task::spawn(serve));
            }
            Notice::Withdraw { id } => drop(serving.remove(&id)),
            Notice::Progress { text, .. } => errand.show_progress(text),
            Notice::Output { text, .. } => job.fleet.show_output(state.host, state.step, text),
            Notice::Warning { text, .. } => {
                let warning = Diagnostic::warning(format!("{}: {text}", chunk.id));
                job.fleet.warn_in_run(delegate, warning);
            }
            _ => return Err(wrong_answer()),
        }
        Ok(())
    };
    let allowed = deadline_after(work.task.timeout.min(timeout)) - tokio::time::Instant::now();
    match guest.ask(HostCall::Visit(Box::new(visit)), allowed, hear).await? {
        HostReply::Visited { result, promise, log } => {
            Ok(ControllerReply::Delegated { result, promise, log })
        }
        _ => Err(wrong_answer()),
    }
}
