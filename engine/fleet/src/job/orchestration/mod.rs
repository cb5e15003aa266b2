//! Salt's orchestrate files, lowered into one job.
//!
//! `file` renders one into a list of stages, whose arguments `stage` and `function` read. `targets`
//! finds their hosts, `part` compiles each as a job of its own, and `joined` puts those end to end.

mod controller;
mod file;
mod function;
mod gates;
mod joined;
mod part;
mod runner;
mod stage;
mod targets;

use std::collections::HashMap;
use std::sync::Arc;

use joined::Joined;
pub(super) use joined::Repeat;
use saltmarsh_model::Diagnostic;
use stage::{Stage, Task};

use super::{Doubts, Filter, Job, Request};
use crate::stopwatch::Stopwatch;
use crate::{Faults, Fleet};

impl Job {
    /// As [`Self::compile`], for a request whose selection is an orchestrate file. Its stages reach
    /// only the request's targets, and `filter` chooses among them.
    pub async fn orchestrate(
        fleet: &Arc<Fleet>,
        request: &Request,
        filter: &Filter,
    ) -> Result<Self, Faults> {
        let _timer = Stopwatch::start("compile");
        let (stages, mut remarks) = file::read(fleet, &request.selection, filter).await?;
        match lower(fleet, request, stages, &mut remarks).await {
            Ok(joined) => {
                remarks.merge(fleet.take_warnings().into());
                joined.into_job(fleet, remarks).settle_memory()?.reach_delegates().await
            }
            Err(mut faults) => {
                faults.merge(remarks);
                Err(faults)
            }
        }
    }
}

async fn lower(
    fleet: &Arc<Fleet>,
    request: &Request,
    stages: Vec<Stage>,
    remarks: &mut Faults,
) -> Result<Joined, Faults> {
    let targets = targets::find(fleet, &stages, &request.targets, remarks).await?;
    let mut joined = Joined::new(fleet, targets.reached, targets.problems);
    let is_rendered = |stage: &Stage| matches!(stage.task, Task::States(..));
    let last_rendered = stages.iter().rposition(is_rendered);
    let last_stages: HashMap<usize, usize> = (targets.by_stage.iter().enumerate())
        .flat_map(|(stage, hosts)| hosts.iter().map(move |&host| (host, stage)))
        .collect();
    let mut faults = Faults::default();
    for (number, (stage, hosts)) in stages.into_iter().zip(&targets.by_stage).enumerate() {
        let stage = Arc::new(stage);
        let part = part::compile(fleet, &stage, hosts, request.batching, &joined, remarks).await;
        // The later stages are still compiled, so that all faults show at once.
        let part = part.map_err(|found| faults.merge(Doubts::judge_all(fleet, found))).ok();
        if last_rendered.is_some_and(|last| number < last)
            && let Some(what) = part.as_ref().and_then(part::Part::changes_facts)
        {
            remarks.add_general(stale_facts(&stage, what));
        }
        joined.add(fleet, &stage, part, |host| last_stages.get(&host) == Some(&number));
    }
    faults.or_else(joined)
}

fn stale_facts(stage: &Stage, what: &str) -> Diagnostic {
    let message = format!("`{}` may change {what}, which later stages will not see", stage.id);
    Diagnostic::warning(message)
        .at(stage.location.clone())
        .note("every stage is targeted and rendered before the first one runs")
        .help("if they need the new values, run them as a second orchestration")
}
