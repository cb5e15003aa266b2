//! `--wait-lock`.

use std::sync::OnceLock;
use std::time::Instant;

use saltmarsh_model::duration::describe;

use super::{CommandError, Context};
use crate::origin;

/// The limit is for all the waits of one command together.
static FIRST_WAIT: OnceLock<Instant> = OnceLock::new();

/// Returns with the locks of `hosts` taken, or when the time is up.
pub async fn wait(context: &mut Context<'_>, hosts: &[usize]) -> Result<(), CommandError> {
    let (project, output) = (context.project, context.output);
    let Some(limit) = project.settings.wait_lock else { return Ok(()) };
    let limit = project.settings.deadline.map_or(limit, |deadline| deadline.min(limit));
    let left = limit.saturating_sub(FIRST_WAIT.get_or_init(Instant::now).elapsed());
    let mut has_reported = false;
    let report = |host: usize, holder: &str| {
        if !std::mem::replace(&mut has_reported, true) {
            let (id, limit) = (&project.fleet.host(host).id, describe(limit));
            let line = format!("{id}: waiting up to {limit} for the lock, held by {holder}");
            output.message(output.text().plain(&line).end_line());
        }
    };
    let holder = origin::holder();
    let wait = project.fleet.wait_for_locks(hosts, &holder, left, report);
    context
        .abandonable(async {
            wait.await;
            Ok(())
        })
        .await
}
