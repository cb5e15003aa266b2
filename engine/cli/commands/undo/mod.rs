//! `undo`, and what else reads the hosts' histories.

mod choice;
mod failure;
mod list;

pub use failure::after_failure;
pub use list::list;
use saltmarsh_fleet::undo::{Histories, Request};
use saltmarsh_fleet::{Intent, Job};
use saltmarsh_model::Diagnostic;

use super::session::Session;
use super::{CommandError, Context};
use crate::arguments::{Format, Undo};
use crate::exit::Exit;
use crate::output::{Style, summary};

pub async fn run(context: &mut Context<'_>, what: &Undo) -> Result<Exit, CommandError> {
    let (project, output) = (context.project, context.output);
    let (fleet, format) = (&project.fleet, project.settings.format(Format::REPORT)?);
    let (started, batching) = (std::time::Instant::now(), project.batching()?);
    let targets = context.abandonable(project.targets()).await?;
    // The last run may be the one that holds the locks.
    if !what.test && !what.confirm {
        super::locks::wait(context, &targets).await?;
    }
    let histories = read(context, &targets).await?;
    let records = choice::Local::new(project)?;
    let chosen = match &what.run {
        Some(wanted) => histories.find(wanted).map(|it| (it.run.clone(), false)),
        None => {
            context
                .abandonable(async { Ok(records.default_run(&histories, &targets).await) })
                .await?
        }
    };
    let (run, resumes) = match chosen {
        Ok(chosen) => chosen,
        Err(fault) => return refuse(context, &histories, fault),
    };

    let heading = histories.find(&run)?;
    let verb = if resumes { "going on with the undo of" } else { "undoing" };
    let line = format!("{verb} run {run}, {}", list::describe(heading));
    output.message(output.text().put(Style::Strong, &line).end_line());
    let scope = targets.iter().map(|&host| (host, 0)).collect();
    let request = Request {
        changed: records.changed(&run, &targets),
        run,
        scope,
        batching,
        skip: what.skip.clone(),
    };
    let job = context.abandonable(Job::undo(fleet, histories, &request)).await?;
    if job.is_idle() {
        output.warning("nothing that this run did to the targets can be taken back");
    }
    let mut session = Session::of_job(context, job, choice::title(&request.run), format).await?;
    session.started = started;
    if what.confirm {
        return super::plan::confirm_session(context, session).await;
    }
    let report = session.run(context, if what.test { Intent::DryRun } else { Intent::Apply }).await;
    session.present(context, &report);
    Ok(Exit::of(&report))
}

async fn read(context: &mut Context<'_>, hosts: &[usize]) -> Result<Histories, CommandError> {
    let count = summary::count(hosts.len(), "host");
    let _status = context.output.status(&format!("reading the history of {count}"));
    let project = context.project;
    context.abandonable(Histories::of(&project.fleet, hosts)).await
}

/// The run that is wanted may be on a host that did not answer.
fn refuse(
    context: &Context<'_>,
    histories: &Histories,
    fault: Diagnostic,
) -> Result<Exit, CommandError> {
    if histories.problems.is_empty() {
        return Err(fault.into());
    }
    context.output.faults(&fault.into(), None);
    Ok(show_problems(context, histories))
}

fn show_problems(context: &Context<'_>, histories: &Histories) -> Exit {
    for (&host, problem) in &histories.problems {
        let id = &context.project.fleet.host(host).id;
        context.output.message(&summary::problem(context.output, id, problem));
    }
    if histories.problems.is_empty() { Exit::Done } else { Exit::Unreachable }
}
