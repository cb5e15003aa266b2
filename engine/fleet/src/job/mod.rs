//! A request compiled for the whole fleet: every host's states, and the graph that joins them.

mod accumulated;
mod alike;
mod contents;
mod declared;
mod delegates;
mod doubts;
mod downloads;
pub(crate) mod environment;
mod memory;
mod observed;
mod once;
mod orchestration;
mod orphans;
mod outline;
mod partial;
mod placement;
mod plugin;
mod prepare;
mod programs;
mod resources;
pub mod review;
mod single;
pub mod undo;
mod unknown;
mod work;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use alike::Shared;
pub(crate) use contents::Contents;
use doubts::Doubts;
pub use doubts::is_unchecked;
use indexmap::IndexMap;
pub use orphans::{Orphans, Treatment};
pub use partial::Filter;
pub(crate) use placement::Placement;
pub(crate) use plugin::Plugin;
pub(crate) use prepare::{Prepared, prepare};
pub(crate) use programs::CrossHostWatches;
pub(crate) use resources::StateResources;
use saltmarsh_model::{Diagnostic, Location, Severity};
use saltmarsh_sls::{Scope, Selection};

use crate::graph::{Batching, Graph, HostStates, Role, StateRef};
use crate::schedule::stages::Stage;
use crate::stopwatch::Stopwatch;
use crate::{Faults, Fleet, HostProblem};

#[derive(Clone, Debug)]
pub struct Request {
    pub selection: Selection,
    /// Places in the inventory.
    pub targets: Vec<usize>,
    pub batching: Option<Batching>,
}

pub struct Job {
    pub(crate) fleet: Arc<Fleet>,
    /// One for each host of the inventory.
    pub(crate) hosts: Vec<JobHost>,
    pub graph: Graph,
    /// What does not stop the run: warnings, and errors that will fail only their own state.
    pub remarks: Faults,
    left_out_watchers: partial::LeftOutWatchers,
    /// Those of an orchestration.
    pub(crate) stages: Vec<Stage>,
    /// By host and chunk.
    repeats: HashMap<(usize, usize), orchestration::Repeat>,
    memory: memory::Memory,
    /// A state in the controller has found a secret in its source.
    pub(crate) has_read_secret: AtomicBool,
}

#[derive(Default)]
pub(crate) struct JobHost {
    pub targeted: bool,
    /// States of other hosts run on it.
    pub is_delegate: bool,
    pub problem: Option<HostProblem>,
    pub prepared: Option<Arc<Prepared>>,
    pub highstate: Option<saltmarsh_model::wire::orphans::Highstate>,
}

impl JobHost {
    pub fn role(&self) -> Role {
        match (&self.prepared, self.targeted) {
            (None, _) => Role::Absent,
            (Some(_), true) => Role::Target,
            (Some(_), false) => Role::Observed,
        }
    }
}

impl Job {
    /// Changes nothing on any host. If it fails, nothing may run.
    pub async fn compile(fleet: &Arc<Fleet>, request: &Request) -> Result<Self, Faults> {
        Self::compile_part(fleet, request, &Filter::default()).await
    }

    /// As [`Self::compile`], with only the states that `filter` keeps.
    pub async fn compile_part(
        fleet: &Arc<Fleet>,
        request: &Request,
        filter: &Filter,
    ) -> Result<Self, Faults> {
        let _timer = Stopwatch::start("compile");
        let contents = Arc::new(prepare::ContentsByHost::default());
        let (selection, own_files) = (request.selection.clone(), Arc::clone(&contents.files));
        let mut compiled = fleet
            .render(&request.targets, move |fleet, host, scope| {
                compile_host(fleet, host, scope, &selection, &own_files)
            })
            .await;
        compiled.faults = Doubts::judge_all(fleet, compiled.faults);

        let mut hosts: Vec<JobHost> = (0..fleet.size()).map(|_| JobHost::default()).collect();
        request.targets.iter().for_each(|&host| hosts[host].targeted = true);
        let mut remarks = Faults::from(fleet.take_warnings());
        if let Err(mut faults) = admit(fleet, &mut hosts, compiled, &mut remarks) {
            faults.merge(remarks);
            return Err(faults);
        }
        if request.selection == Selection::Highstate {
            orphans::add(fleet, &mut hosts, filter, &mut remarks).await?;
        }
        let mut matches = match_expressions(fleet, &hosts).await?;
        once::elect(fleet, &mut hosts, &mut matches)?;
        let wanted = observed::wanted(&hosts, &matches);
        let mut required = observed::compile(fleet, wanted, &request.selection, contents).await;
        required.faults = Doubts::judge_all(fleet, required.faults);
        if let Err(mut faults) = admit(fleet, &mut hosts, required, &mut remarks) {
            faults.merge(remarks);
            return Err(faults);
        }

        match Graph::build(&host_states(fleet, &hosts), &matches, request.batching) {
            Ok(graph) => {
                Self::new(fleet, hosts, graph, remarks)
                    .narrow(filter)?
                    .settle_memory()?
                    .reach_delegates()
                    .await
            }
            // A state that another host requires may be among those that could not be checked.
            Err(_) if hosts.iter().flat_map(|it| &it.prepared).any(|it| it.is_partial) => {
                Err(remarks)
            }
            Err(mut faults) => {
                faults.merge(remarks);
                Err(faults)
            }
        }
    }

    fn new(fleet: &Arc<Fleet>, hosts: Vec<JobHost>, graph: Graph, remarks: Faults) -> Self {
        Self {
            fleet: Arc::clone(fleet),
            hosts,
            graph,
            remarks,
            left_out_watchers: HashMap::new(),
            stages: Vec::new(),
            repeats: HashMap::new(),
            memory: Default::default(),
            has_read_secret: Default::default(),
        }
    }

    /// Whether any state has a secret argument, or hides its diff and so has secret contents.
    pub fn hides_changes(&self) -> bool {
        let mut works =
            self.hosts.iter().flat_map(|host| &host.prepared).flat_map(|prepared| &prepared.works);
        works.any(|work| work.is_sensitive) || self.has_read_secret.load(Ordering::Relaxed)
    }

    /// The states with `fire_event`, each with its host and the end of its tag.
    pub fn events(&self) -> HashMap<StateRef, String> {
        let steps = self.graph.orders.iter().enumerate();
        let states =
            steps.flat_map(|(host, it)| (0..it.len()).map(move |step| StateRef { host, step }));
        let event = |state: StateRef| {
            let tag = self.fleet.secrets().text(self.state(state)?.2.event.as_deref()?);
            Some((state, format!("{}/{tag}", self.fleet.host(state.host).id)))
        };
        states.filter_map(event).collect()
    }

    /// The hosts that were needed and could not be reached.
    pub fn problems(&self) -> impl Iterator<Item = (usize, &HostProblem)> {
        self.hosts
            .iter()
            .enumerate()
            .filter_map(|(index, host)| Some((index, host.problem.as_ref()?)))
    }
}

fn host_states<'a>(fleet: &'a Fleet, hosts: &'a [JobHost]) -> Vec<HostStates<'a>> {
    let states = hosts.iter().enumerate().map(|(index, host)| HostStates {
        id: &fleet.host(index).id,
        role: host.role(),
        chunks: host.prepared.as_ref().map_or(&[], |prepared| &prepared.chunks),
        rollouts: host.prepared.as_ref().map_or(&[], |prepared| &prepared.rollouts),
    });
    states.collect()
}

/// Without a host to run on, it goes on past errors, to find all that would stop the host.
fn compile_host(
    fleet: &Arc<Fleet>,
    host: usize,
    scope: &Scope,
    selection: &Selection,
    files: &Arc<contents::Files>,
) -> Result<Prepared, Vec<Diagnostic>> {
    if fleet.touches_hosts() {
        let compiled = fleet.tree.compile(scope, selection)?;
        return Ok(prepare(fleet, host, scope, compiled, files, &Doubts::default()));
    }
    let survey = fleet.tree.survey(scope, selection)?;
    let doubts = Doubts::of(fleet, host, survey.guessed_files, survey.guessed_top);
    let mut faults = Vec::from_iter(survey.errors.into_iter().map(|it| doubts.judge(it, false)));
    let is_broken = faults.iter().any(|fault| fault.severity == Severity::Error);
    let is_partial = !faults.is_empty();
    let prepared = prepare(fleet, host, scope, survey.compiled, files, &doubts);
    faults.extend(prepared.remarks);
    if is_broken { Err(faults) } else { Ok(Prepared { remarks: faults, is_partial, ..prepared }) }
}

fn admit(
    fleet: &Fleet,
    hosts: &mut [JobHost],
    gathered: crate::Gathered<Prepared>,
    remarks: &mut Faults,
) -> Result<(), Faults> {
    for (host, mut prepared) in gathered.found {
        remarks.add(&fleet.host(host).id, std::mem::take(&mut prepared.remarks));
        hosts[host].prepared = Some(Arc::new(prepared));
    }
    for (host, problem) in gathered.problems {
        hosts[host].problem = Some(problem);
    }
    gathered.faults.or_else(())
}

/// For each `hosts` expression in the targets' states, the hosts that it names.
async fn match_expressions(
    fleet: &Arc<Fleet>,
    hosts: &[JobHost],
) -> Result<HashMap<String, Vec<usize>>, Faults> {
    let chunks = hosts.iter().flat_map(|host| &host.prepared).flat_map(|it| it.chunks.iter());
    let expressions: IndexMap<&str, &Location> = (chunks
        .flat_map(|chunk| &chunk.remote_requisites))
    .map(|requisite| (requisite.hosts.as_str(), &requisite.location))
    .collect();
    let mut matches = HashMap::new();
    for (expression, location) in expressions {
        let target = fleet
            .tree
            .target(expression)
            .map_err(|cause| Diagnostic::error(cause).at(location.clone()))?;
        matches.insert(expression.to_owned(), fleet.matching(&Arc::new(target)).await?);
    }
    Ok(matches)
}
