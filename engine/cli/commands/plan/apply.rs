//! `apply --plan` and `apply --confirm`: applying exactly what was reviewed.

use std::io::BufRead;
use std::path::Path;
use std::time::Instant;

use saltmarsh_fleet::Intent;
use saltmarsh_fleet::plan::{Approved, NotApplied, Plan};
use saltmarsh_model::Diagnostic;

use crate::arguments::{Format, Settings, States};
use crate::commands::session::Session;
use crate::commands::{CommandError, Context, in_project};
use crate::exit::Exit;
use crate::output::{Output, Style, summary};
use crate::project::{self, Purpose};
use crate::{config, places};

pub async fn apply_saved(
    file: &Path,
    typed: &States,
    verify: bool,
    mut flags: Settings,
    output: &Output,
) -> Result<Exit, CommandError> {
    let plan = Plan::open(file).map_err(Diagnostic::error)?;
    let states = typed.of_plan(&plan.origin)?;
    let state_folder = places::state_folder()?;
    if let Err(refusal) = plan.refuse_replay(&state_folder) {
        return explain(refusal, output);
    }
    // Its paths are relative, so that it also applies in another checkout of the same project.
    let is_here =
        plan.files.keys().any(|path| Path::new(path).is_relative() && Path::new(path).exists());
    if !is_here && plan.origin.folder.is_dir() {
        flags.make_paths_absolute();
        let entered = std::env::set_current_dir(&plan.origin.folder);
        entered.map_err(|error| {
            Diagnostic::error(format!("cannot enter {}: {error}", plan.origin.folder.display()))
        })?;
    }
    let settings = config::restore(flags.clone(), &States::without_own(plan.masked_settings()))?;
    let vault = project::vault(&settings, Purpose::Apply, output.secrets())?;
    let approved = match plan.approve(&vault, &state_folder) {
        Ok(approved) => approved,
        Err(refusal) => return explain(refusal, output),
    };
    let kept = plan.settings(&vault, &state_folder).map_err(Diagnostic::error)?;
    let settings = config::restore(flags, &States::without_own(kept))?;
    let apply = async |context: &mut Context<'_>| {
        let session = Session::compile(context, &states).await?;
        let exit = apply(approved, session, context).await?;
        crate::commands::verify::if_asked(verify, exit, context, &states).await
    };
    in_project(settings, Purpose::Apply, output, apply).await
}

pub async fn confirm(context: &mut Context<'_>, states: &States) -> Result<Exit, CommandError> {
    let session = Session::compile(context, states).await?;
    confirm_session(context, session).await
}

pub async fn confirm_session(
    context: &mut Context<'_>,
    mut session: Session,
) -> Result<Exit, CommandError> {
    let output = context.output;
    let planned = session.run(context, Intent::DryRun).await;
    if planned.stop.is_some() || !planned.any(|status| status.result().is_none()) {
        session.present(context, &planned);
        return Ok(Exit::of(&planned));
    }
    // Standard output is kept for the results of the apply, unless they are text too.
    let verbose = context.project.settings.verbose;
    let review = output.plan_text(&planned, &session.origin, session.started.elapsed(), verbose);
    if session.format == Format::Text {
        output.result(&review)
    } else {
        output.message(&review)
    }

    let question = match Exit::of(&planned) {
        Exit::Done => "Apply this plan? [y/N] ",
        _ => "This plan fails. Apply the rest in spite of that? [y/N] ",
    };
    output.message(output.text().put(Style::Strong, question));
    let read = tokio::task::spawn_blocking(|| std::io::stdin().lock().lines().next()?.ok());
    let answer = context.abandonable(async { Ok(read.await.ok().flatten()) }).await?;
    if !answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")) {
        output.message(output.text().plain("not applied; nothing was changed").end_line());
        return Ok(Exit::Interrupted);
    }

    session.started = Instant::now();
    apply(Approved::dry_run(&planned), session, context).await
}

async fn apply(
    approved: Approved<'_>,
    mut session: Session,
    context: &mut Context<'_>,
) -> Result<Exit, CommandError> {
    session.plan = approved.plan_id();
    let run = async |intent| session.run(context, intent).await;
    match approved.apply_with(&session.job, run).await {
        Ok(report) => {
            session.present(context, &report);
            crate::commands::undo::after_failure(context, &session, &report).await;
            Ok(Exit::of(&report))
        }
        Err(refusal) => explain(refusal, context.output),
    }
}

fn explain(refusal: NotApplied, output: &Output) -> Result<Exit, CommandError> {
    match refusal {
        NotApplied::Stale(moved) => Err(CommandError::Stale(moved)),
        NotApplied::Interrupted => Err(CommandError::Interrupted),
        NotApplied::Error(message) => Err(Diagnostic::error(message).into()),
        NotApplied::Unchecked(hosts) => {
            output.error("not every host could be checked against the plan; nothing was changed");
            for (id, problem) in &hosts {
                output.message(&summary::problem(output, id, problem));
            }
            Ok(Exit::Unreachable)
        }
    }
}
