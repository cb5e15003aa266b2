//! Renders and downloads for a state at its turn.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::{Failure, Map};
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
    let (Some((prepared, _, work)), Some(Function::Host(function))) = (job.state(state), function)
    else {
        return Err(no_such_step());
    };
    let (own_job, deadline) = (Arc::clone(job), deadline_after(work.task.timeout).into_std());
    let facts = match work.reload.and_then(|reload| prepared.reloads.get(reload)) {
        Some(reloaded) => {
            reloaded.get_or_init(|| job.fleet.reload_pillar(state.host)).await.clone()?
        }
        None => prepared.facts.clone(),
    };
    let rendered = job.fleet.render_late(state.host, facts, move |scope, environment| {
        let (prepared, chunk, _) = own_job.state(state).ok_or_else(no_such_step)?;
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
            hashed: Default::default(),
            expected: Default::default(),
            fault: Default::default(),
        };
        resources.supply(function, &arguments)
    });
    rendered.await
}

pub fn no_such_step() -> Failure {
    Failure::new("the controller has no such state for this host")
}
