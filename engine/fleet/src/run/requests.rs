//! Serves what a runner asks for in the middle of its program.

use std::sync::Arc;

use saltmarsh_model::wire::{ByteBuf, LONGEST_PIECE, Piece, Reply, Request, ToRunner};
use saltmarsh_model::{Failure, Map};
use tokio::sync::mpsc;

use super::vantage::{HostVantage, deadline_after};
use crate::functions::Function;
use crate::graph::StateRef;
use crate::job::Supplier;
use crate::link::News;
use crate::members::{HostEnvironment, Phase};
use crate::{Job, blocking};

pub async fn serve(
    job: Arc<Job>,
    host: usize,
    id: u64,
    request: Request,
    news: mpsc::Sender<(usize, News)>,
) {
    let own_job = Arc::clone(&job);
    let reply = match request {
        Request::Pieces(pieces) => {
            blocking(move || read(&own_job, host, &pieces)).await.map(Reply::Pieces)
        }
        Request::Supply { step } => {
            let state = StateRef { host, step };
            let supplied = blocking(move || {
                let (_, _, work) = own_job.state(state).ok_or_else(no_such_step)?;
                supply(&own_job, state, work.function, &work.task.arguments)
            });
            supplied.await.map(|supplied| Reply::Supplied(supplied.into()))
        }
        Request::Delegate { step, mode, react, timeout, promise } => {
            let vantage = HostVantage::new(own_job, StateRef { host, step }, timeout, news);
            vantage.run(mode, react, promise).await.map(Reply::Outcome)
        }
    };
    if let Some(link) = job.fleet.link(host) {
        link.send(&ToRunner::Reply { id, reply });
    }
}

fn read(job: &Job, host: usize, pieces: &[Piece]) -> Result<Vec<ByteBuf>, Failure> {
    let total = pieces.iter().fold(0, |total: u64, piece| total.saturating_add(piece.length));
    let prepared = job.hosts[host].prepared.as_ref().filter(|_| total <= LONGEST_PIECE);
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
    let supplier = Supplier {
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
    supplier.supply(function, arguments)
}

pub fn no_such_step() -> Failure {
    Failure::new("the controller has no such state for this host")
}
