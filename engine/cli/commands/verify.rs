//! `apply --verify`: a second plan, which must be empty.

use saltmarsh_fleet::Intent;
use saltmarsh_fleet::report::Report;
use saltmarsh_model::Status;
use tokio::sync::mpsc;

use super::session::Session;
use super::{CommandError, Context};
use crate::arguments::{Format, States};
use crate::exit::Exit;
use crate::output::summary::count;
use crate::project::Purpose;

/// `applied` is how the apply ended. Standard output keeps its results alone.
pub async fn if_asked(
    is_asked: bool,
    applied: Exit,
    context: &mut Context<'_>,
    states: &States,
) -> Result<Exit, CommandError> {
    if !is_asked || applied != Exit::Done {
        return Ok(applied);
    }
    let output = context.output;
    // Hosts have been changed by now, which the usual words and exit codes for errors deny.
    Ok(match plan_again(context, states).await {
        Ok(report) => judge(&report, context),
        Err(CommandError::Faults(faults)) => {
            output.faults(&faults, Some(&context.project.fleet.tree));
            output.error("the states were applied, but no longer compile");
            Exit::Failed
        }
        Err(_) => {
            output.error("interrupted; the states were applied, but not verified");
            Exit::Interrupted
        }
    })
}

/// With new connections, as grains and templates may differ after the apply.
async fn plan_again(context: &mut Context<'_>, states: &States) -> Result<Report, CommandError> {
    let output = context.output;
    let mut project = context.project.reopen(Purpose::Apply, output.secrets())?;
    project.settings.out = Some(Format::Text);
    context.project.fleet.close().await;
    let stops = std::mem::replace(&mut context.stops, mpsc::channel(1).1);
    let printed = project.fleet.watch_output(false);
    let mut context = Context { project: &project, output, stops, printed };
    let report = match Session::compile(&mut context, states).await {
        Ok(session) => Ok(session.run(&mut context, Intent::DryRun).await),
        Err(error) => Err(error),
    };
    project.fleet.close().await;
    report
}

fn judge(report: &Report, context: &Context<'_>) -> Exit {
    let output = context.output;
    let mut unsettled = 0;
    let mut lines = output.text();
    for host in report.targets() {
        for (outline, result) in host.outline.states.iter().zip(&host.results) {
            let Some(outcome) = result.as_ref().map(|result| &result.outcome) else { continue };
            if outcome.status.result().is_none() || outcome.status.is_root_failure() {
                unsettled += 1;
                let (id, said) =
                    (&host.outline.id, outcome.comment.lines().next().unwrap_or_default());
                lines.plain(&format!("  {id}: {}: {}: {said}", outline.id, outcome.status.word()));
                lines.end_line();
            }
        }
    }
    match Exit::of(report) {
        Exit::Interrupted => Exit::Interrupted,
        _ if unsettled > 0 => {
            output.error(&format!("not settled after the apply: {}", count(unsettled, "state")));
            output.message(lines.already_redacted());
            Exit::Failed
        }
        Exit::Done if !report.any(Status::is_failure) => {
            output.message(output.text().plain("verified: a second plan is empty").end_line());
            Exit::Done
        }
        exit => {
            output.error("the states were applied, but not every host could be verified");
            exit
        }
    }
}
