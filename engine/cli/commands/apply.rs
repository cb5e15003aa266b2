//! `apply`, `apply --test` and `plan`.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::{Job, RunOptions};
use saltmarsh_model::program::Mode;
use saltmarsh_sls::Selection;

use super::{Context, Halt};
use crate::arguments::Format;
use crate::output::{Progress, json, results, summary};

const TICK: Duration = Duration::from_millis(100);

pub async fn run(
    context: &mut Context<'_>,
    selection: Selection,
    mode: Mode,
) -> Result<Report, Halt> {
    let (project, output) = (context.project, context.output);
    let format = project.format(&[Format::Text, Format::Json, Format::Yaml])?;
    let started = Instant::now();
    let holder = holder();

    let job = compile(context, selection, format).await?;
    output.faults(&job.remarks, Some(&project.fleet.tree));
    let deadline =
        project.settings.deadline.map(|deadline| deadline.saturating_sub(started.elapsed()));
    let report = follow(context, &Arc::new(job), &RunOptions { mode, holder, deadline }).await;

    let closing = summary::write(output, &report, started.elapsed());
    if format == Format::Text {
        output.result(&results::write(output, &report, project.settings.verbose));
        output.result(&closing);
    } else {
        output.data(format, &json::Results(&report));
        output.message(&closing);
    }
    Ok(report)
}

/// As in Salt's JSON, each host has a list of errors if the input does not compile.
async fn compile(
    context: &mut Context<'_>,
    selection: Selection,
    format: Format,
) -> Result<Job, Halt> {
    let (project, output) = (context.project, context.output);
    let mut targets = Vec::new();
    let work = async {
        let request = project.request(selection).await?;
        targets.clone_from(&request.targets);
        let _status = output.status(&format!(
            "connecting to {} and compiling",
            summary::count(targets.len(), "host")
        ));
        Job::compile(&project.fleet, &request).await
    };
    let bounded = async {
        let Some(deadline) = project.settings.deadline else { return work.await };
        let late =
            saltmarsh_model::Diagnostic::error("the deadline passed before any state could start");
        tokio::time::timeout(deadline, work).await.unwrap_or(Err(late.into()))
    };
    let job = context.abandonable(bounded).await;
    if let (Err(Halt::Faults(faults)), Format::Json | Format::Yaml) = (&job, format) {
        let ids = targets.iter().map(|&host| project.fleet.host(host).id.as_str());
        output.data(format, &json::errors(faults, ids));
    }
    job
}

/// Runs the job, showing its progress.
async fn follow(context: &mut Context<'_>, job: &Arc<Job>, options: &RunOptions) -> Report {
    let seen = RefCell::new((Report::default(), Progress::new(context.output)));
    let mut emit = |event| {
        let (report, progress) = &mut *seen.borrow_mut();
        progress.show(&event, report);
        report.absorb(event, SystemTime::now());
    };
    let tick = async {
        loop {
            tokio::time::sleep(TICK).await;
            let (report, progress) = &mut *seen.borrow_mut();
            progress.tick(report);
        }
    };
    tokio::select! {
        () = job.run(options, &mut context.stops, &mut emit) => {}
        () = tick => {}
    }
    seen.into_inner().0
}

/// "ann@laptop (pid 4242) since 2026-01-31 09:30:00 UTC".
fn holder() -> String {
    let named =
        ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let user = named.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()));
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let since = jiff::Timestamp::now().strftime("%F %T UTC");
    format!("{user}@{machine} (pid {}) since {since}", std::process::id())
}
