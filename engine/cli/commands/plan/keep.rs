//! `apply --plan` and `apply --confirm`: applying exactly what was reviewed.

use std::io::BufRead;
use std::path::Path;
use std::time::Instant;

use saltmarsh_fleet::plan::{Key, Movement, Plan, Snapshot};
use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::{Intent, ProblemKind};
use saltmarsh_model::Diagnostic;
use saltmarsh_model::promise::Promise;

use crate::arguments::{Format, Settings, States};
use crate::commands::session::Session;
use crate::commands::{Context, Halt, in_project};
use crate::exit::Exit;
use crate::output::{Output, Style, summary};
use crate::project::{self, Purpose};
use crate::{config, places};

pub async fn apply_saved(file: &Path, mut flags: Settings, output: &Output) -> Result<Exit, Halt> {
    let plan = Plan::open(file).map_err(Diagnostic::error)?;
    let state_folder = places::state_folder()?;
    if plan.was_applied(&state_folder) {
        return Err(replayed());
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
    let settings = config::restore(flags, &plan.origin.settings)?;
    let vault = project::vault(&settings, Purpose::Apply, output.secrets())?;
    let key = plan.seal.key(&vault, &state_folder).map_err(Diagnostic::error)?;
    let moved = plan.moved_files(&key);
    if !moved.is_empty() {
        return Err(Halt::Stale(moved));
    }

    let apply = async |context: &mut Context<'_>| {
        let mut session =
            Session::compile(context, &States { names: plan.origin.states.clone() }).await?;
        session.plan = Some(plan.origin.id.clone());
        let Some(promises) =
            verify(context, &session, (&plan.report, &plan.snapshot), &key).await?
        else {
            return Ok(Exit::Unreachable);
        };
        let claimed = plan.claim(&state_folder);
        if !claimed.map_err(|error| {
            Diagnostic::error(format!("cannot note the plan as applied: {error}"))
        })? {
            return Err(replayed());
        }
        Ok(keep(context, &session, promises).await)
    };
    in_project(settings, Purpose::Apply, output, apply).await
}

pub async fn confirm(context: &mut Context<'_>, states: &States) -> Result<Exit, Halt> {
    let output = context.output;
    let mut session = Session::compile(context, states).await?;
    let planned = session.run(context, Intent::DryRun).await;
    if planned.stop.is_some() || !planned.any(|status| status.result().is_none()) {
        session.present(context, &planned);
        return Ok(Exit::of(&planned));
    }
    // Standard output is kept for the results of the apply, unless they are text too.
    let review =
        output.report_text(&planned, session.started.elapsed(), context.project.settings.verbose);
    if session.format == Format::Text {
        output.result(&review)
    } else {
        output.message(&review)
    }

    output.message(output.text().put(Style::Strong, "Apply this plan? [y/N] "));
    let read = tokio::task::spawn_blocking(|| std::io::stdin().lock().lines().next()?.ok());
    let answer = context.abandonable(async { Ok(read.await.ok().flatten()) }).await?;
    if !answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")) {
        output.message(output.text().plain("not applied; nothing was changed").end_line());
        return Ok(Exit::Interrupted);
    }

    session.started = Instant::now();
    let key = Key::fleeting();
    let snapshot = Snapshot::take(&session.job, &planned, &key);
    match verify(context, &session, (&planned, &snapshot), &key).await? {
        Some(promises) => Ok(keep(context, &session, promises).await),
        None => Ok(Exit::Unreachable),
    }
}

/// Locks the hosts, and makes the dry run again. `None` if a host of the plan cannot be checked.
async fn verify(
    context: &mut Context<'_>,
    session: &Session,
    (planned, snapshot): (&Report, &Snapshot),
    key: &Key,
) -> Result<Option<Vec<Vec<Promise>>>, Halt> {
    let now = session.run(context, Intent::Verify).await;
    if now.stop.is_some() {
        return Err(Halt::Interrupted);
    }
    let was_missing =
        |id: &str| planned.hosts.iter().any(|host| host.outline.id == id && host.problem.is_some());
    let problems = now
        .hosts
        .iter()
        .filter_map(|host| Some((host.outline.id.as_str(), host.problem.as_ref()?)));
    let problems: Vec<_> = problems.filter(|(id, _)| !was_missing(id)).collect();
    if problems.iter().any(|(_, problem)| problem.kind == ProblemKind::Replay) {
        return Err(replayed());
    }
    if !problems.is_empty() {
        let output = context.output;
        output.error("not every host could be checked against the plan; nothing was changed");
        problems
            .into_iter()
            .for_each(|(id, problem)| output.message(&summary::problem(output, id, problem)));
        return Ok(None);
    }
    match snapshot.compare(planned, &Snapshot::take(&session.job, &now, key), &now) {
        moved if moved.is_empty() => Ok(Some(snapshot.promises(&now))),
        moved => Err(Halt::Stale(moved)),
    }
}

async fn keep(context: &mut Context<'_>, session: &Session, promises: Vec<Vec<Promise>>) -> Exit {
    let report = session.run(context, Intent::Keep(promises)).await;
    session.present(context, &report);
    Exit::of(&report)
}

fn replayed() -> Halt {
    Halt::Stale(vec![Movement::general(
        "it has already been applied, and cannot be replayed".into(),
    )])
}
