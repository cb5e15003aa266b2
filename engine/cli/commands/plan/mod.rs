//! `plan` and `show plan`: making a plan, and reading it.

mod apply;

use std::path::Path;

pub use apply::{apply_saved, confirm, confirm_session};
use saltmarsh_fleet::Intent;
use saltmarsh_fleet::plan::Plan;
use saltmarsh_fleet::report::Report;
use saltmarsh_model::Diagnostic;

use super::session::Session;
use super::{CommandError, Context};
use crate::arguments::{Format, Settings, States};
use crate::exit::Exit;
use crate::output::{Output, Style};
use crate::project::Project;
use crate::{config, places};

pub async fn make(
    context: &mut Context<'_>,
    states: &States,
    file: Option<&Path>,
) -> Result<Exit, CommandError> {
    let session = Session::compile_for(file.is_some(), context, states).await?;
    let report = session.run(context, Intent::DryRun).await;
    session.present(context, &report);
    let exit = Exit::of_plan(&report);
    if let Some(file) = file.filter(|_| report.stop.is_none()) {
        // The file may be standard output, where it must follow the report.
        if !context.output.flush() {
            return Ok(Exit::Interrupted);
        }
        assemble(context.project, &session, report)?.save(file).map_err(|error| {
            Diagnostic::error(format!("cannot save the plan to {}: {error}", file.display()))
        })?;
        let file = file.display();
        let hint = match exit {
            Exit::Done | Exit::Changes => {
                format!("saved; apply exactly this with: saltmarsh apply --plan {file}")
            }
            _ => format!("saved to {file}, but this plan fails: mend that, and plan again"),
        };
        context
            .output
            .message(context.output.text().put(Style::Faint, &hint).end_line().already_redacted());
    }
    Ok(exit)
}

pub fn show(file: &Path, settings: &Settings, output: &Output) -> Result<Exit, CommandError> {
    let format = settings.format(Format::REPORT)?;
    let plan = Plan::open(file).map_err(Diagnostic::error)?;
    output.stored_report(format, &plan.report, &plan.origin, settings.verbose);
    Ok(Exit::Done)
}

fn assemble(project: &Project, session: &Session, report: Report) -> Result<Plan, Diagnostic> {
    let settings = &project.settings;
    let named = [
        &settings.config,
        &project.lock_file,
        &settings.ssh_config,
        &settings.inventory.clone().filter(|_| !settings.local),
    ];
    let named = named.into_iter().flatten().map(|path| path.display().to_string());
    let (origin, recipients) = (session.origin.clone(), || places::recipients(&project.folder));
    let state_folder = places::state_folder()?;
    let (job, vault) = (&session.job, &project.vault);
    let mut plan = Plan::assemble(job, report, origin, named, vault, recipients, &state_folder)?;
    plan.seal_settings(config::to_map(settings), vault, &state_folder)
        .map_err(Diagnostic::error)?;
    Ok(plan)
}
