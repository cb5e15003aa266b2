//! A compiled job, and the runs that a command makes of it.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use saltmarsh_fleet::event::Stop;
use saltmarsh_fleet::graph::StateRef;
use saltmarsh_fleet::record::{Recorder, Records};
use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::stored::Origin;
use saltmarsh_fleet::{Intent, Job, RunOptions};
use saltmarsh_model::Diagnostic;
use saltmarsh_model::program::Mode;

use super::{CommandError, Context};
use crate::arguments::{Format, States};
use crate::exit::Exit;
use crate::output::{Progress, json, summary};
use crate::{config, origin, places};

const TICK: Duration = Duration::from_millis(100);
const KEPT_RUNS: usize = 200;

pub struct Session {
    pub job: Arc<Job>,
    pub origin: Origin,
    pub format: Format,
    /// The id of the saved plan that is being applied.
    pub plan: Option<String>,
    /// The deadline counts from here.
    pub started: Instant,
    holder: String,
}

impl Session {
    pub async fn compile(context: &mut Context<'_>, states: &States) -> Result<Self, CommandError> {
        Self::compile_for(false, context, states).await
    }

    /// As in Salt's JSON, each host has a list of errors if the input does not compile.
    pub async fn compile_for(
        is_saved: bool,
        context: &mut Context<'_>,
        states: &States,
    ) -> Result<Self, CommandError> {
        let (project, output) = (context.project, context.output);
        let format = project.settings.format(Format::REPORT)?;
        let (started, holder) = (Instant::now(), origin::holder());
        let mut targets = Vec::new();
        let work = async {
            targets = project.targets().await?;
            let _ahead =
                (!is_saved).then(|| project.fleet.prepare_ahead(&targets, states.selection()));
            let _status = output.status(&format!(
                "connecting to {} and compiling",
                summary::count(targets.len(), "host")
            ));
            let (job, origin) = tokio::join!(
                super::compile::job(project, states, targets.clone()),
                origin::of(project, states)
            );
            Ok((job?, origin?))
        };
        let bounded = async {
            let Some(deadline) = project.settings.deadline else { return work.await };
            let late = Diagnostic::error("the deadline passed before any state could start");
            tokio::time::timeout(deadline, work).await.unwrap_or(Err(late.into()))
        };
        let compiled = context.abandonable(bounded).await;
        if let (Err(CommandError::Faults(faults)), Format::Json | Format::Yaml) =
            (&compiled, format)
        {
            let ids = targets.iter().map(|&host| project.fleet.host(host).id.as_str());
            output.data(format, &json::errors(faults, ids, output.secrets()));
        }
        let (job, mut origin) = compiled?;
        output.faults(&job.remarks, Some(&project.fleet.tree));
        config::redact(&mut origin.settings, output.secrets());
        Ok(Self { job: Arc::new(job), origin, format, plan: None, started, holder })
    }

    /// For a job that no SLS gave. `words` stand for its states in the record.
    pub async fn of_job(
        context: &Context<'_>,
        job: Job,
        words: String,
        format: Format,
    ) -> Result<Self, CommandError> {
        let (project, output) = (context.project, context.output);
        let mut origin = origin::of(project, &States::named(vec![words])).await?;
        output.faults(&job.remarks, Some(&project.fleet.tree));
        config::redact(&mut origin.settings, output.secrets());
        let (started, holder) = (Instant::now(), origin::holder());
        Ok(Self { job: Arc::new(job), origin, format, plan: None, started, holder })
    }

    /// Shows the run's progress and, if it may change hosts, records it.
    pub async fn run(&self, context: &mut Context<'_>, intent: Intent) -> Report {
        let output = context.output;
        // If this is interrupted, the run must end as one that was interrupted at its start.
        let is_interrupted = !matches!(intent, Intent::DryRun)
            && super::locks::wait(context, &self.job.changed_hosts()).await.is_err();
        self.job.remember_as(&self.origin.id, &self.origin.who);
        let (stop, mut at_once) = tokio::sync::mpsc::channel(1);
        let _ = stop.try_send(Stop::Drain);
        let warn =
            |error: String| output.warning(&format!("this run is not being recorded: {error}"));
        let recorder = self.start_record(context, &intent).map_err(warn).ok().flatten();
        let deadline = context
            .project
            .settings
            .deadline
            .map(|limit| limit.saturating_sub(self.started.elapsed()));
        let options =
            RunOptions { intent, plan: self.plan.clone(), holder: self.holder.clone(), deadline };

        let seen = RefCell::new((Report::default(), Progress::new(output), recorder));
        let (printed, follow) =
            (RefCell::new(&mut context.printed), context.project.settings.follow);
        let show_printed = |report: &Report, progress: &mut Progress<'_>| {
            while let Ok((host, step, text)) = printed.borrow_mut().try_recv() {
                progress.printed(StateRef { host, step }, &text, follow, report);
            }
        };
        let mut emit = |event| {
            let (report, progress, recorder) = &mut *seen.borrow_mut();
            let now = SystemTime::now();
            if let Some(Err(error)) = recorder.as_mut().map(|recorder| recorder.note(&event, now)) {
                warn(error.to_string());
                *recorder = None;
            }
            show_printed(report, progress);
            progress.show(&event, report);
            report.absorb(event, now);
        };
        let tick = async {
            loop {
                tokio::time::sleep(TICK).await;
                let (report, progress, _) = &mut *seen.borrow_mut();
                show_printed(report, progress);
                progress.tick(report);
            }
        };
        let stops = if is_interrupted { &mut at_once } else { &mut context.stops };
        tokio::select! {
            () = self.job.run(&options, stops, &mut emit) => {}
            () = tick => {}
        }
        let (report, progress, recorder) = seen.into_inner();
        drop(progress);
        let fleet = &context.project.fleet;
        output.faults(&fleet.take_run_warnings(), Some(&fleet.tree));
        if let Some(Err(error)) = recorder.map(|recorder| recorder.finish(Exit::of(&report) as u8))
        {
            warn(error.to_string());
        }
        report
    }

    pub fn present(&self, context: &Context<'_>, report: &Report) {
        let verbose = context.project.settings.verbose;
        context.output.report(self.format, report, &self.origin, self.started.elapsed(), verbose);
    }

    fn start_record(
        &self,
        context: &Context<'_>,
        intent: &Intent,
    ) -> Result<Option<Recorder>, String> {
        let keep = context.project.settings.keep_runs.unwrap_or(KEPT_RUNS);
        if intent.mode() == Mode::DryRun || keep == 0 {
            return Ok(None);
        }
        let records = Records::in_folder(&places::state_folder().map_err(|fault| fault.message)?);
        records
            .start(&self.origin, self.plan.as_deref(), keep)
            .map(|recorder| Some(recorder.with_events(self.job.events())))
            .map_err(|error| error.to_string())
    }
}
