//! Compiles one stage as a job of its own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use saltmarsh_model::options::Share;
use saltmarsh_model::{Chunk, Diagnostic, Map, Reference, Severity};
use saltmarsh_sls::{Compiled, Facts, Index, Scope, Selection, merge};

use super::file::placed;
use super::joined::Joined;
use super::stage::{Stage, Task};
use crate::graph::{Batching, Graph, Role};
use crate::hosts::{HostEnvironment, Phase};
use crate::job::prepare::{ContentsByHost, prepare_with};
use crate::job::{
    Doubts, JobHost, Prepared, admit, host_states, match_expressions, observed, once,
};
use crate::{Faults, Fleet, list_hosts};

pub struct Part {
    /// The stage's own hosts, reached or not.
    pub members: Vec<usize>,
    /// One for each host of the inventory.
    pub hosts: Vec<JobHost>,
    pub graph: Graph,
    /// For a host of other stages whose states this one requires: the step that has already run
    /// each of the chunks that it has in `graph`.
    pub earlier: HashMap<usize, Vec<usize>>,
}

impl Part {
    /// What it may change that templates and targets read.
    pub fn changes_facts(&self) -> Option<&'static str> {
        let own = self.members.iter().flat_map(|&host| &self.hosts[host].prepared);
        own.flat_map(|it| it.chunks.iter().zip(&it.works)).find_map(|(chunk, work)| {
            let keys = work.task.arguments.keys().filter_map(|key| key.as_str());
            let called = keys.chain([chunk.name.as_str()]).filter(|_| chunk.module == "module");
            let called = Vec::from_iter(called.filter(|it| crate::registry::changes_host(it)));
            if chunk.module == "grains" || called.iter().any(|it| it.starts_with("grains.")) {
                Some("grains")
            } else if called.contains(&"mine.send") {
                Some("the mine")
            } else {
                work.reloads_pillar.then_some("the pillar")
            }
        })
    }
}

/// `batching` is the run's, for a stage that has none of its own.
pub async fn compile(
    fleet: &Arc<Fleet>,
    stage: &Arc<Stage>,
    members: &[usize],
    batching: Option<Batching>,
    joined: &Joined,
    remarks: &mut Faults,
) -> Result<Part, Faults> {
    let is_wait = matches!(stage.task, Task::Wait(_));
    let rebooted: HashSet<usize> =
        members.iter().copied().filter(|&host| is_wait && joined.has_rebooted(host)).collect();
    let unexpected = members.iter().filter(|it| is_wait && joined.is_up(**it));
    let unexpected = unexpected.filter(|host| !rebooted.contains(host));
    let unexpected = list_hosts(unexpected.map(|&host| fleet.host(host).id.as_str()));
    if !unexpected.is_empty() {
        let message = format!("no earlier stage has a `system.reboot` for {unexpected}");
        let note = "each must go down while this stage waits, and not before";
        remarks.add_general(Diagnostic::warning(message).at(stage.location.clone()).note(note));
    }

    let (own, contents, rebooted) = (Arc::clone(stage), joined.contents(), Arc::new(rebooted));
    let compiled = fleet.render(members, move |fleet, host, scope| {
        prepare_host(fleet, host, scope, &own, rebooted.contains(&host), &contents)
            .map_err(|all| all.into_iter().map(|it| placed(it, Some(&own.location))).collect())
    });
    let mut hosts: Vec<JobHost> = (0..fleet.size()).map(|_| JobHost::default()).collect();
    members.iter().for_each(|&host| hosts[host].targeted = true);
    admit(fleet, &mut hosts, compiled.await, remarks)?;
    let mut matches = match_expressions(fleet, &hosts).await?;
    once::elect(fleet, &mut hosts, &mut matches)?;

    let selection = match &stage.task {
        Task::States(_, run) => run.selection.clone(),
        _ => Selection::Highstate,
    };
    let (in_run, outside): (IndexMap<_, _>, IndexMap<_, _>) =
        observed::wanted(&hosts, &matches).into_iter().partition(|it| joined.is_target(it.0));
    let required =
        observed::compile(fleet, outside.into_iter().collect(), &selection, joined.contents());
    admit(fleet, &mut hosts, required.await, remarks)?;

    let found = in_run.iter().filter(|(host, _)| joined.is_up(**host));
    let found: Vec<_> = found.map(|(&host, it)| (host, earlier_states(joined, host, it))).collect();
    let mut states = host_states(fleet, &hosts);
    for (host, (_, chunks)) in &found {
        (states[*host].role, states[*host].chunks) = (Role::Observed, chunks);
    }
    let graph = Graph::build(&states, &matches, batches(stage, batching))?;
    let earlier = found.into_iter().map(|(host, (steps, _))| (host, steps)).collect();
    Ok(Part { members: members.to_vec(), hosts, graph, earlier })
}

/// As in Salt, only `failhard` keeps a batch from following one that has failed.
fn batches(stage: &Stage, of_run: Option<Batching>) -> Option<Batching> {
    let (Task::States(hosts, _) | Task::Function(hosts, _)) = &stage.task else { return None };
    let max_fail = Share::Hosts(if stage.failhard { 0 } else { usize::MAX });
    hosts.batch.map(|batch| Batching { batch, max_fail }).or(of_run)
}

/// The steps that `references` name in the host's earlier stages, and a bare chunk for each. Of a
/// state that has run twice, the last run counts.
fn earlier_states(
    joined: &Joined,
    host: usize,
    references: &[Reference],
) -> (Vec<usize>, Vec<Chunk>) {
    let (chunks, order) = joined.states(host);
    let index = Index::new(chunks);
    let named: HashSet<usize> = references.iter().flat_map(|it| index.find(it)).collect();
    let steps = order.iter().enumerate().filter(|(_, chunk)| named.contains(chunk));
    let last: IndexMap<_, _> = steps.map(|(step, &it)| (chunks[it].key(), (step, it))).collect();
    let bare = |chunk: &Chunk| Chunk {
        requisites: Vec::new(),
        remote_requisites: Vec::new(),
        ..chunk.clone()
    };
    last.into_values().map(|(step, chunk)| (step, bare(&chunks[chunk]))).unzip()
}

fn prepare_host(
    fleet: &Arc<Fleet>,
    host: usize,
    scope: &Scope,
    stage: &Stage,
    has_rebooted: bool,
    contents: &ContentsByHost,
) -> Result<Prepared, Vec<Diagnostic>> {
    let prepare = |scope: &Scope, compiled| {
        prepare_with(fleet, host, scope, compiled, contents.of(host), &Doubts::default())
    };
    let with_facts = |facts| fleet.scope(facts, HostEnvironment::new(fleet, host, Phase::States));
    let (scope, chunk) = match &stage.task {
        Task::States(_, run) if run.pillar.is_empty() => {
            return Ok(prepare(scope, run.compile(fleet, scope)?));
        }
        Task::States(_, run) => {
            let scope = with_facts(facts_with(fleet, host, &scope.facts, &run.pillar)?);
            let prepared = prepare(&scope, run.compile(fleet, &scope)?);
            let mut states = prepared.chunks.iter().zip(&prepared.works);
            if let Some((chunk, _)) = states.find(|(_, work)| work.reloads_pillar) {
                let fault = Diagnostic::error("`reload_pillar` would lose the stage's `pillar`");
                return Err(vec![fault.at(chunk.location.clone())]);
            }
            return Ok(prepared);
        }
        Task::Function(_, function) => {
            let (function, arguments) = function.state(fleet, scope);
            (scope.clone(), stage.chunk(function, arguments))
        }
        Task::Wait(wait) => {
            let arguments = Map::new().with("name", &wait.name);
            // Without a reboot of ours, it is a reboot whose command someone else has given.
            let (function, arguments) = match has_rebooted {
                true => ("test.nop", arguments.with("comment", "the host is back")),
                false => ("system.reboot", arguments.with("command", "true")),
            };
            (scope.clone(), stage.chunk(function, arguments))
        }
        Task::Own(chunk, facts) => (with_facts(facts.clone()), Chunk::clone(chunk)),
        _ => return Ok(prepare(scope, Compiled::default())),
    };
    // A fault in the orchestrate file itself stops the run before it starts.
    let prepared = prepare(&scope, Compiled { chunks: vec![chunk], warnings: Vec::new() });
    match prepared.remarks.iter().any(|it| it.severity == Severity::Error) {
        true => Err(prepared.remarks),
        false => Ok(prepared),
    }
}

/// A stage's `pillar` counts as `--pillar` does, and over it.
fn facts_with(
    fleet: &Arc<Fleet>,
    host: usize,
    usual: &Facts,
    overrides: &Map,
) -> Result<Facts, Vec<Diagnostic>> {
    let bare = fleet.reached(host).map_or(usual, |contact| &contact.facts).clone();
    let mut given = fleet.given_pillar().clone();
    merge(&mut given, overrides);
    let scope = fleet.scope(bare, HostEnvironment::new(fleet, host, Phase::Pillar));
    Ok(Facts { pillar: Arc::new(fleet.tree.pillar(&scope, &given)?), ..usual.clone() })
}
