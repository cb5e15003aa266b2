//! Renders and downloads for a state at its turn.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::options::Guard;
use saltmarsh_model::{Failure, Map};
use saltmarsh_sls::Facts;
use tokio::time::Instant;

use crate::Job;
use crate::functions::Function;
use crate::graph::StateRef;
use crate::job::StateResources;

/// The runner holds the real deadline. We stop just before it, to say what we were waiting for.
const HEAD_START: Duration = Duration::from_millis(250);

pub fn deadline_after(allowed: Duration) -> Instant {
    Instant::now() + allowed.saturating_sub(HEAD_START.min(allowed / 4))
}

/// Supplies `function` on behalf of `state`, with the host as it is now.
pub async fn supply(
    job: &Arc<Job>,
    state: StateRef,
    function: Option<Function>,
    arguments: Map,
) -> Result<Vec<u8>, Failure> {
    let (Some((_, _, work)), Some(Function::Host(function))) = (job.state(state), function) else {
        return Err(no_such_step());
    };
    let (own_job, deadline) = (Arc::clone(job), deadline_after(work.task.timeout).into_std());
    let facts = facts_at(job, state).await?;
    let rendered = job.fleet.render_late(state.host, facts, move |scope, environment| {
        let (prepared, chunk, work) = own_job.state(state).ok_or_else(no_such_step)?;
        // The state is one that Python has called, with arguments of its own.
        if work.plugin.is_some() {
            environment.distrust();
        }
        let resources = StateResources {
            tree: &own_job.fleet.tree,
            secrets: own_job.fleet.secrets(),
            scope,
            environment,
            contents: &prepared.contents,
            chunks: &prepared.chunks,
            works: &prepared.works,
            chunk,
            turn: Some((state.step, deadline)),
            elsewhere: work.placement.delegate(),
            found: Default::default(),
        };
        resources.supply(function, &arguments)
    });
    rendered.await
}

/// The grains and the pillar that `state` sees.
pub async fn facts_at(job: &Job, state: StateRef) -> Result<Facts, Failure> {
    let (prepared, _, work) = job.state(state).ok_or_else(no_such_step)?;
    match work.reload.and_then(|reload| prepared.reloads.get(reload)) {
        Some(reloaded) => {
            reloaded.get_or_init(|| job.fleet.reload_pillar(state.host)).await.clone()
        }
        None => Ok(prepared.facts.clone()),
    }
}

/// Calls the function of a guard that the runner cannot answer.
pub async fn guard_holds(job: &Job, state: StateRef, place: usize) -> Result<bool, Failure> {
    let guards = job.state(state).and_then(|(_, _, work)| work.task.guards.as_deref());
    let guard = guards.and_then(|it| it.onlyif.iter().chain(&it.unless).nth(place));
    let Some(Guard::Function { name, arguments, keywords, get_return }) = guard.cloned() else {
        return Err(no_such_step());
    };
    let name = name.strip_prefix(Guard::DELEGATED).ok_or_else(no_such_step)?;
    let facts = facts_at(job, state).await?;
    let value = job.fleet.call_late(state.host, facts, name.into(), arguments, keywords).await?;
    Ok(Guard::holds_for(name, &value, get_return.as_deref()))
}

pub fn no_such_step() -> Failure {
    Failure::new("the controller has no such state for this host")
}
