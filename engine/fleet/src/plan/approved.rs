//! Applies exactly what was reviewed: locks the hosts, makes the dry run again, compares the two,
//! and only then lets each state do what was announced.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use saltmarsh_model::shortage;
use saltmarsh_secrets::Vault;
use tokio::sync::mpsc;

use super::saved::Plan;
use super::seal::Key;
use super::snapshot::{Movement, Snapshot};
use crate::event::{Event, Stop};
use crate::report::Report;
use crate::{HostProblem, Intent, Job, ProblemKind, RunOptions};

/// A dry run that may be applied, once.
pub struct Approved<'a> {
    report: &'a Report,
    key: Key,
    /// For a saved plan: it, and the folder where it is noted as applied.
    saved: Option<(&'a Plan, &'a Path)>,
}

/// Why a plan was not applied. No host has been changed.
#[derive(Debug)]
pub enum NotApplied {
    /// Something has changed since the plan was made, or it has been applied before.
    Stale(Vec<Movement>),
    /// These hosts, by id, could not be checked against the plan.
    Unchecked(Vec<(String, HostProblem)>),
    /// The check was stopped, or ran past the deadline.
    Interrupted,
    /// The controller could not do its own part.
    Error(String),
}

impl NotApplied {
    fn replay() -> Self {
        let what = "it has already been applied, and cannot be replayed";
        Self::Stale(vec![Movement::general(what.into())])
    }
}

impl Plan {
    /// Makes the checks that need no host: the plan is unused, it opens, and its files are as they
    /// were. Their paths are relative to the current folder.
    pub fn approve<'a>(
        &'a self,
        vault: &Vault,
        state_folder: &'a Path,
    ) -> Result<Approved<'a>, NotApplied> {
        self.refuse_replay(state_folder)?;
        let key = self.seal.key(vault, state_folder).map_err(NotApplied::Error)?;
        let moved = self.changed_files(&key).map_err(NotApplied::Error)?;
        if !moved.is_empty() {
            return Err(NotApplied::Stale(moved));
        }
        Ok(Approved { report: &self.report, key, saved: Some((self, state_folder)) })
    }

    pub fn refuse_replay(&self, state_folder: &Path) -> Result<(), NotApplied> {
        if self.was_applied(state_folder) { Err(NotApplied::replay()) } else { Ok(()) }
    }
}

impl<'a> Approved<'a> {
    /// `report` is from a dry run of the very job that will be applied.
    pub fn dry_run(report: &'a Report) -> Self {
        Self { report, key: Key::fleeting(), saved: None }
    }

    /// What [`RunOptions::plan`] must be, so that each host takes a saved plan only once.
    pub fn plan_id(&self) -> Option<String> {
        self.saved.map(|(plan, _)| plan.origin.id.clone())
    }

    /// `emit` gets the events of the check, and then those of the apply. The deadline is for both.
    pub async fn apply(
        self,
        job: &Arc<Job>,
        holder: &str,
        deadline: Option<Duration>,
        stops: &mut mpsc::Receiver<Stop>,
        emit: &mut dyn FnMut(&Event),
    ) -> Result<Report, NotApplied> {
        let (plan, started) = (self.plan_id(), Instant::now());
        let run = async |intent| {
            let deadline = deadline.map(|limit| limit.saturating_sub(started.elapsed()));
            let options =
                RunOptions { intent, plan: plan.clone(), holder: holder.into(), deadline };
            let mut report = Report::default();
            let mut absorb = |event| {
                emit(&event);
                report.absorb(event, SystemTime::now());
            };
            job.run(&options, stops, &mut absorb).await;
            report
        };
        self.apply_with(job, run).await
    }

    /// As [`Self::apply`], for a caller that records or shows its runs. `run` must call
    /// [`Job::run`] with the given intent and with [`Self::plan_id`].
    pub async fn apply_with(
        self,
        job: &Job,
        mut run: impl AsyncFnMut(Intent) -> Report,
    ) -> Result<Report, NotApplied> {
        let now = run(Intent::Verify).await;
        match self.verify(job, &now) {
            Ok(intent) => {
                drop(now);
                Ok(run(intent).await)
            }
            Err(refusal) => {
                let is_locked = |&host: &usize| now.hosts[host].problem.is_none();
                job.release_locks((0..now.hosts.len()).filter(is_locked)).await;
                Err(refusal)
            }
        }
    }

    /// Compares `now` with the plan, and notes a saved one as applied.
    fn verify(&self, job: &Job, now: &Report) -> Result<Intent, NotApplied> {
        if now.stop.is_some() {
            return Err(NotApplied::Interrupted);
        }
        let unchecked = self.new_problems(now);
        if unchecked.iter().any(|(_, problem)| problem.kind == ProblemKind::Replay) {
            return Err(NotApplied::replay());
        } else if !unchecked.is_empty() {
            return Err(NotApplied::Unchecked(unchecked));
        }
        let unsaved;
        let snapshot = match self.saved {
            Some((plan, _)) => &plan.snapshot,
            None => {
                unsaved = Snapshot::take(job, self.report, &self.key);
                &unsaved
            }
        };
        let moved = snapshot.compare(self.report, &Snapshot::take(job, now, &self.key), now);
        if !moved.is_empty() {
            return Err(NotApplied::Stale(moved));
        }
        match self.saved.map_or(Ok(true), |(plan, state_folder)| plan.claim(state_folder)) {
            Ok(true) => Ok(Intent::Keep(snapshot.promises(now))),
            Ok(false) => Err(NotApplied::replay()),
            Err(error) => Err(NotApplied::Error(format!(
                "cannot note the plan as applied: {}",
                shortage::explain(&error)
            ))),
        }
    }

    /// A host that was already missing from the plan does not hold it up.
    fn new_problems(&self, now: &Report) -> Vec<(String, HostProblem)> {
        let missing = self.report.hosts.iter().filter(|host| host.problem.is_some());
        let missing: std::collections::HashSet<_> = missing.map(|host| &host.outline.id).collect();
        let hosts = now.hosts.iter().filter(|host| !missing.contains(&host.outline.id));
        hosts.filter_map(|host| Some((host.outline.id.clone(), host.problem.clone()?))).collect()
    }
}
