//! Serves what a runner asks for in the middle of its program.

use std::sync::Arc;

use saltmarsh_model::program::Mode;
use saltmarsh_model::wire::{ControllerCall, ControllerReply, MAX_PIECE, Piece, ToRunner};
use saltmarsh_model::{Failure, shortage};
use tokio::sync::mpsc;

use super::options::Intent;
use super::remote::{Permission, attempt};
use super::state::{Run, Task};
use super::supply::{guard_holds, no_such_step, supply};
use crate::Job;
use crate::graph::StateRef;
use crate::link::{Link, LinkEvent};
use crate::workers::Lane;

impl Run<'_> {
    /// `None` if the runner asks for more at once than its program can need.
    pub fn accept(&mut self, host: usize, id: u64, request: ControllerCall) -> Option<()> {
        let (job, link) = (Arc::clone(self.job), Arc::clone(self.job.fleet.link(host)?));
        let (permission, link_events) = (self.permission(host, &request), self.link_events.clone());
        let run = &mut self.hosts[host];
        if run.serving.len() >= run.max_requests {
            run.serving.retain(|_, task| !task.is_finished());
        }
        let pieces = if let ControllerCall::Pieces(pieces) = &request { pieces.len() } else { 0 };
        if run.serving.len() >= run.max_requests || pieces > run.max_pieces {
            return None;
        }
        let serve = async move {
            let reply = match request {
                ControllerCall::Pieces(pieces) => {
                    match send_pieces(job, host, id, pieces, &link).await {
                        Ok(()) => return,
                        Err(failure) => Err(failure),
                    }
                }
                request => Box::pin(answer(job, host, request, permission, link_events)).await,
            };
            link.send_within_budget(ToRunner::Reply { id, reply }).await;
        };
        run.serving.insert(id, Task::spawn(serve));
        Some(())
    }

    /// What a state that runs in the controller may do. A runner can only ask for less.
    fn permission(&self, host: usize, call: &ControllerCall) -> Permission {
        let overlay = self.server_overlay.of_host(host);
        let (ControllerCall::Attempt { step, peek: false, .. }
        | ControllerCall::Delegate { step, mode: Mode::Apply, .. }) = call
        else {
            return Permission { mode: Mode::DryRun, promise: None, overlay, is_peek: true };
        };
        let intent = self.intent(host);
        let promise = match intent {
            Intent::Keep(promises) => {
                Some(promises.get(host).and_then(|it| it.get(*step)).cloned().unwrap_or_default())
            }
            _ => None,
        };
        Permission { mode: intent.mode(), promise, overlay, is_peek: false }
    }
}

/// Nothing is read until there is room for it in the budget.
async fn send_pieces(
    job: Arc<Job>,
    host: usize,
    id: u64,
    pieces: Vec<Piece>,
    link: &Arc<Link>,
) -> Result<(), Failure> {
    let total = pieces.iter().fold(0, |total: u64, piece| total.saturating_add(piece.length));
    let prepared = job.hosts[host].prepared.clone().filter(|_| total <= MAX_PIECE);
    let prepared = prepared.ok_or_else(|| Failure::new("the runner asked for too much at once"))?;
    let (reservation, own_link) = (link.reserve(total as usize).await, Arc::clone(link));
    let read = job.fleet.workers.run(Lane::Disk, move || {
        let contents = pieces.iter().map(|piece| prepared.contents.read(*piece).map(Into::into));
        let reply = Ok(ControllerReply::Pieces(contents.collect::<Result<_, _>>()?));
        Ok::<_, Failure>((own_link.encode(&ToRunner::Reply { id, reply }), reservation))
    });
    let (frame, reservation) =
        read.await.map_err(|error| Failure::new(shortage::explain(&error)))??;
    link.send_frame(frame, reservation);
    Ok(())
}

/// Answers a request about one step.
async fn answer(
    job: Arc<Job>,
    host: usize,
    request: ControllerCall,
    permission: Permission,
    link_events: mpsc::Sender<(usize, LinkEvent)>,
) -> Result<ControllerReply, Failure> {
    let (ControllerCall::Supply { step }
    | ControllerCall::Guard { step, .. }
    | ControllerCall::Attempt { step, .. }
    | ControllerCall::Delegate { step, .. }) = request
    else {
        return Err(no_such_step());
    };
    let state = StateRef { host, step };
    let (prepared, _, work) = job.state(state).ok_or_else(no_such_step)?;
    // What was rendered for an earlier attempt is no longer needed.
    prepared.contents.release(step);
    match request {
        ControllerCall::Attempt { react, timeout, .. } => {
            Ok(attempt(job, state, permission, react, timeout, link_events).await)
        }
        ControllerCall::Delegate { react, timeout, .. } => {
            match attempt(job, state, permission, react, timeout, link_events).await {
                ControllerReply::Delegated { result, .. } => result.map(ControllerReply::Outcome),
                other => Ok(other),
            }
        }
        ControllerCall::Guard { place, .. } => {
            guard_holds(&job, state, place).await.map(ControllerReply::Holds)
        }
        _ => {
            let supplied = supply(&job, state, work.function, work.task.arguments.clone()).await?;
            Ok(ControllerReply::Supplied(supplied.into()))
        }
    }
}
