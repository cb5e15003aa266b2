//! `on_failure: undo`: after a run, takes back the hosts that have failed.

use std::collections::BTreeMap;

use saltmarsh_fleet::event::Stop;
use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::undo::Request;
use saltmarsh_fleet::{Intent, Job, list_hosts};

use super::choice;
use crate::arguments::Format;
use crate::commands::session::Session;
use crate::commands::{CommandError, Context};
use crate::exit::Exit;
use crate::output::Style;

/// The run keeps its exit code, and standard output keeps its results alone unless they are text.
pub async fn after_failure(context: &mut Context<'_>, session: &Session, report: &Report) {
    let (failed, output) = (session.job.failed_sections(report), context.output);
    if failed.is_empty() {
        return;
    }
    let undone = match report.stop {
        Some(Stop::Drain | Stop::Cancel) => Err(CommandError::Interrupted),
        _ => take_back(context, session, report, failed).await,
    };
    let cause = match undone {
        Ok(Exit::Done) => return,
        Ok(Exit::Interrupted) | Err(CommandError::Interrupted) => "interrupted",
        Err(CommandError::Faults(faults)) => {
            output.faults(&faults, None);
            "the undo could not start"
        }
        _ => "the undo failed",
    };
    output.error(&format!(
        "{cause}, so not every failed host has gone back; `saltmarsh undo {} --target HOST` takes back all that the run did there",
        session.origin.id
    ));
}

async fn take_back(
    context: &mut Context<'_>,
    applied: &Session,
    report: &Report,
    failed: Vec<(usize, usize)>,
) -> Result<Exit, CommandError> {
    let (project, output, run) = (context.project, context.output, &applied.origin.id);
    let (fleet, hosts) = (&project.fleet, applied.job.changed_hosts());
    let histories = super::read(context, &hosts).await?;
    let reached = hosts.iter().filter(|it| histories.runs.contains_key(it));
    let mut scope = BTreeMap::from_iter(reached.map(|&host| (host, Request::ONLY_REACTS)));
    // A host that the stopped rollout kept out has nothing to take back.
    let has_run = |&(host, from): &(usize, usize)| {
        let mut outcomes =
            report.hosts[host].results[from..].iter().flatten().map(|it| &it.outcome);
        outcomes.any(|it| it.status.is_root_failure() || !it.changes.is_empty())
    };
    let failed = Vec::from_iter(failed.into_iter().filter(has_run));
    if failed.is_empty() {
        return Ok(Exit::Done);
    }
    scope.extend(failed.iter().copied());
    let failed = Vec::from_iter(failed.into_iter().map(|it| it.0));
    let ids = list_hosts(failed.iter().map(|&host| fleet.host(host).id.as_str()));
    let line = format!("on_failure: taking back {ids}");
    output.message(output.text().put(Style::Strong, &line).end_line());

    let changed = choice::changed(fleet, report, &failed);
    let request = Request { run: run.clone(), scope, batching: None, changed, skip: Vec::new() };
    let job = context.abandonable(Job::undo(fleet, histories, &request)).await?;
    if job.is_idle() {
        output.message(output.text().plain("there is nothing to take back").end_line());
        return Ok(Exit::Done);
    }
    let session = Session::of_job(context, job, choice::title(run), Format::Text).await?;
    let undone = session.run(context, Intent::Apply).await;
    let text = output.report_text(&undone, session.started.elapsed(), project.settings.verbose);
    if applied.format == Format::Text {
        output.result(&text)
    } else {
        output.message(&text)
    }
    Ok(Exit::of(&undone))
}
