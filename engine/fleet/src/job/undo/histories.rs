//! What the hosts remember, and which run `undo` means.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use saltmarsh_model::Diagnostic;
use saltmarsh_model::history::{Answer, Heading, Question, Summary};
use saltmarsh_model::wire::{HostCall, HostReply};

use crate::link::wrong_answer;
use crate::{Faults, Fleet, HostProblem, ProblemKind};

/// A host hashes every file that the run wrote.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);

/// By the hosts' places in the inventory.
#[derive(Default)]
pub struct Histories {
    /// Each host's runs, the oldest first.
    pub runs: BTreeMap<usize, Vec<Summary>>,
    pub problems: BTreeMap<usize, HostProblem>,
}

impl Histories {
    pub async fn of(fleet: &Arc<Fleet>, hosts: &[usize]) -> Result<Self, Faults> {
        let mut histories = Self::default();
        histories.add(fleet, hosts).await?;
        Ok(histories)
    }

    pub(super) async fn add(&mut self, fleet: &Arc<Fleet>, hosts: &[usize]) -> Result<(), Faults> {
        let is_new = |it: &&usize| !self.runs.contains_key(it) && !self.problems.contains_key(it);
        let reached = fleet.grains(&Vec::from_iter(hosts.iter().filter(is_new).copied())).await;
        reached.faults.or_else(())?;
        self.problems.extend(reached.problems);
        let read = async |host: usize| {
            // The pillar tells which secrets to mask. A broken one must not stand in the way back.
            let _ = fleet.facts(host).await;
            (host, ask(fleet, host, Question::Runs).await)
        };
        for (host, answer) in join_all(reached.found.iter().map(|it| read(it.0))).await {
            match answer {
                Ok(Answer::Runs(runs)) => drop(self.runs.insert(host, runs)),
                Ok(_) => drop(self.problems.insert(host, unreadable(wrong_answer().message))),
                Err(problem) => drop(self.problems.insert(host, problem)),
            }
        }
        Ok(())
    }

    pub fn run(&self, host: usize, id: &str) -> Option<&Summary> {
        self.runs.get(&host)?.iter().find(|it| it.heading.run == id)
    }

    /// Each run with the hosts that remember it, the newest first.
    pub fn by_run(&self) -> Vec<(&Heading, Vec<(usize, &Summary)>)> {
        let mut runs: BTreeMap<&str, (&Heading, Vec<_>)> = BTreeMap::new();
        for (&host, summaries) in &self.runs {
            for summary in summaries {
                let entry =
                    runs.entry(&summary.heading.run).or_insert((&summary.heading, Vec::new()));
                entry.1.push((host, summary));
            }
        }
        let mut runs = Vec::from_iter(runs.into_values());
        runs.sort_by_key(|(it, _)| std::cmp::Reverse((it.started, &it.run)));
        runs
    }

    /// By its id, or the start of it.
    pub fn find(&self, wanted: &str) -> Result<&Heading, Diagnostic> {
        let mut found = Vec::from_iter(self.by_run().into_iter().map(|it| it.0));
        let is_whole = found.iter().any(|it| it.run == wanted);
        found.retain(|it| it.run == wanted || !is_whole && it.run.starts_with(wanted));
        let fault = match found.as_slice() {
            [heading] if !wanted.is_empty() => return Ok(heading),
            [] => format!("no targeted host remembers a run `{wanted}`"),
            several => format!("`{wanted}` does not name one run: it fits {}", several.len()),
        };
        Err(Diagnostic::error(fault).help("`saltmarsh runs list --hosts` shows them"))
    }

    /// The last run that changed anything. A host's own order counts for more than the clocks.
    pub fn latest(&self) -> Option<&Heading> {
        let runs = self.by_run();
        let is_last = |(host, it): &(usize, &Summary)| {
            self.runs[host].last().is_some_and(|last| last.heading.run == it.heading.run)
        };
        let last_everywhere = runs.iter().find(|(_, hosts)| hosts.iter().all(is_last));
        last_everywhere.or(runs.first()).map(|it| it.0)
    }

    /// Whether an undo of `run` has anything left to do, or may have on a host that cannot tell.
    pub async fn remains(&self, fleet: &Fleet, run: &str) -> bool {
        let hosts = self.runs.keys().filter(|&&host| self.run(host, run).is_some());
        let answers = hosts.map(|&host| ask(fleet, host, Question::Remains { run: run.into() }));
        let is_done = |answer: &_| matches!(answer, Ok(Answer::Remains(false)));
        !self.problems.is_empty() || !join_all(answers).await.iter().all(is_done)
    }
}

pub(super) async fn ask(
    fleet: &Fleet,
    host: usize,
    question: Question,
) -> Result<Answer, HostProblem> {
    let link = fleet.link(host).ok_or_else(|| unreadable("it is not connected".into()))?;
    match link.ask(HostCall::History(question), ANSWER_TIMEOUT).await {
        Ok(HostReply::History(answer)) => Ok(answer),
        Ok(_) => Err(unreadable(wrong_answer().message)),
        Err(failure) => Err(unreadable(failure.message)),
    }
}

pub(super) fn unreadable(cause: String) -> HostProblem {
    let remedy = "mend that and undo again, or leave the host out of the target";
    HostProblem::new(ProblemKind::Unready, format!("its history cannot be used: {cause}"), remedy)
}
