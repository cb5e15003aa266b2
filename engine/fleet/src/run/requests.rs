//! Serves what a runner asks for in the middle of its program.

use std::sync::Arc;

use saltmarsh_model::wire::{ByteBuf, ControllerCall, ControllerReply, MAX_PIECE, Piece, ToRunner};
use saltmarsh_model::{Failure, Map};
use tokio::sync::mpsc;

use super::remote::{Permission, attempt, deadline_after};
use crate::functions::Function;
use crate::graph::StateRef;
use crate::hosts::{HostEnvironment, Phase};
use crate::job::StateResources;
use crate::link::LinkEvent;
use crate::{Job, blocking};

pub async fn serve(
    job: Arc<Job>,
    host: usize,
    id: u64,
    request: ControllerCall,
    permission: Permission,
    link_events: mpsc::Sender<(usize, LinkEvent)>,
) {
    let own_job = Arc::clone(&job);
    let reply = match request {
        ControllerCall::Pieces(pieces) => {
            blocking(move || read(&own_job, host, &pieces)).await.map(ControllerReply::Pieces)
        }
        ControllerCall::Supply { step } => {
            let state = StateRef { host, step };
            let supplied = blocking(move || {
                let (_, _, work) = own_job.state(state).ok_or_else(no_such_step)?;
                supply(&own_job, state, work.function, &work.task.arguments)
            });
            supplied.await.map(|supplied| ControllerReply::Supplied(supplied.into()))
        }
        ControllerCall::Attempt { step, react, timeout, .. } => {
            let state = StateRef { host, step };
            Ok(attempt(own_job, state, permission, react, timeout, link_events).await)
        }
        ControllerCall::Delegate { step, react, timeout, .. } => {
            let state = StateRef { host, step };
            match attempt(own_job, state, permission, react, timeout, link_events).await {
                ControllerReply::Delegated { result, .. } => result.map(ControllerReply::Outcome),
                other => Ok(other),
            }
        }
    };
    if let Some(link) = job.fleet.link(host) {
        link.send(&ToRunner::Reply { id, reply });
    }
}

fn read(job: &Job, host: usize, pieces: &[Piece]) -> Result<Vec<ByteBuf>, Failure> {
    let total = pieces.iter().fold(0, |total: u64, piece| total.saturating_add(piece.length));
    let prepared = job.hosts[host].prepared.as_ref().filter(|_| total <= MAX_PIECE);
    let prepared = prepared.ok_or_else(|| Failure::new("the runner asked for too much at once"))?;
    pieces.iter().map(|piece| prepared.contents.read(*piece).map(Into::into)).collect()
}

/// Supplies `function` on behalf of `state`, with the host as it is now. It blocks.
pub fn supply(
    job: &Job,
    state: StateRef,
    function: Option<Function>,
    arguments: &Map,
) -> Result<Vec<u8>, Failure> {
    let (Some((prepared, chunk, work)), Some(Function::Host(function))) =
        (job.state(state), function)
    else {
        return Err(no_such_step());
    };
    let environment = HostEnvironment::new(&job.fleet, state.host, Phase::States);
    let resources = StateResources {
        tree: &job.fleet.tree,
        scope: &job.fleet.scope(prepared.facts.clone(), Arc::clone(&environment)),
        environment: &environment,
        contents: &prepared.contents,
        chunks: &prepared.chunks,
        chunk,
        deadline: Some(deadline_after(work.task.timeout).into_std()),
        expected: Default::default(),
        fault: Default::default(),
    };
    resources.supply(function, arguments)
}

pub fn no_such_step() -> Failure {
    Failure::new("the controller has no such state for this host")
}
