//! `run` of a function that changes hosts. It is a run of one `module.run` state, so it takes the
//! hosts' locks and has a timeout.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use saltmarsh_model::{Chunk, Location, Map, Outcome, Status, Value};
use saltmarsh_sls::Compiled;

use super::doubts::Doubts;
use super::{Job, JobHost, admit, host_states, prepare};
use crate::graph::Graph;
use crate::report::Report;
use crate::{Call, Faults, Fleet, Gathered, Intent, RunOptions};

impl Job {
    /// Calls a function of `module.run` on `targets`. `holder` is the name on their locks.
    pub async fn call(
        fleet: &Arc<Fleet>,
        targets: &[usize],
        call: &Call,
        timeout: Duration,
        holder: String,
    ) -> Gathered<Result<Value, String>> {
        let mut gathered =
            Gathered { found: Vec::new(), problems: Vec::new(), faults: Faults::default() };
        let job = match Self::of_chunk(fleet, targets, chunk(call, timeout)).await {
            Ok(job) => Arc::new(job),
            Err(faults) => return Gathered { faults, ..gathered },
        };
        let options = RunOptions { intent: Intent::Apply, plan: None, holder, deadline: None };
        let (_stop, mut stops) = tokio::sync::mpsc::channel(1);
        let mut report = Report::default();
        job.run(&options, &mut stops, &mut |event| report.absorb(event, SystemTime::now())).await;
        for (host, seen) in report.hosts.into_iter().enumerate() {
            let outcome = seen.results.into_iter().flatten().next().map(|it| it.outcome);
            match (seen.problem, outcome) {
                (Some(problem), _) => gathered.problems.push((host, problem)),
                (None, Some(outcome)) => gathered.found.push((host, answer(outcome))),
                (None, None) => {}
            }
        }
        gathered
    }

    async fn of_chunk(fleet: &Arc<Fleet>, targets: &[usize], chunk: Chunk) -> Result<Self, Faults> {
        let files = Arc::default();
        let prepared = fleet
            .render(targets, move |fleet, host, scope| {
                let compiled = Compiled { chunks: vec![chunk.clone()], warnings: Vec::new() };
                Ok(prepare(fleet, host, scope, compiled, &files, &Doubts::default()))
            })
            .await;
        let mut hosts: Vec<JobHost> = (0..fleet.size()).map(|_| JobHost::default()).collect();
        targets.iter().for_each(|&host| hosts[host].targeted = true);
        let mut remarks = Faults::default();
        admit(fleet, &mut hosts, prepared, &mut remarks)?;
        let graph = Graph::build(&host_states(fleet, &hosts), &HashMap::new(), None)?;
        Ok(Self::new(fleet, hosts, graph, remarks))
    }
}

fn chunk(Call { function, arguments, keywords }: &Call, timeout: Duration) -> Chunk {
    let arguments = Map::new()
        .with("name", function.as_str())
        .with("args", arguments.clone())
        .with("kwargs", keywords.clone())
        .with("timeout", format!("{}ms", timeout.as_millis()));
    Chunk {
        id: function.clone(),
        module: "module".into(),
        function: "run".into(),
        name: function.clone(),
        arguments,
        location: Location { file: "the command line".into(), line: 0, column: 0 },
        ..Chunk::default()
    }
}

fn answer(mut outcome: Outcome) -> Result<Value, String> {
    match outcome.status {
        Status::Changed | Status::Unchanged => Ok(outcome.changes.take("ret").unwrap_or_default()),
        _ => Err(outcome.comment),
    }
}
