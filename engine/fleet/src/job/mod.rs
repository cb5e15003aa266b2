//! A request compiled for the whole fleet: every host's states, and the graph that joins them.

mod contents;
mod declared;
mod downloads;
mod observed;
mod outline;
mod prepare;
mod programs;
mod resources;
mod unknown;
mod work;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use contents::Contents;
use indexmap::IndexMap;
pub(crate) use prepare::{Prepared, prepare};
pub(crate) use programs::CrossHostWatches;
pub(crate) use resources::StateResources;
use saltmarsh_model::{Diagnostic, Location};
use saltmarsh_sls::{Selection, Target};

use crate::graph::{Batching, Graph, HostStates, Role};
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
}

#[derive(Default)]
pub(crate) struct JobHost {
    pub targeted: bool,
    pub problem: Option<HostProblem>,
    pub prepared: Option<Arc<Prepared>>,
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
        let _timer = Stopwatch::start("compile");
        let files = Arc::new(contents::Files::default());
        let (selection, own_files) = (request.selection.clone(), Arc::clone(&files));
        let compiled = fleet
            .render(&request.targets, move |fleet, host, scope| {
                let compiled = fleet.tree.compile(scope, &selection)?;
                Ok(prepare(fleet, host, scope, compiled, &own_files))
            })
            .await;

        let mut hosts: Vec<JobHost> = (0..fleet.size()).map(|_| JobHost::default()).collect();
        request.targets.iter().for_each(|&host| hosts[host].targeted = true);
        let mut remarks = Faults::from(fleet.take_mine_warnings());
        if let Err(mut faults) = admit(fleet, &mut hosts, compiled, &mut remarks) {
            faults.merge(remarks);
            return Err(faults);
        }
        let matches = match_expressions(fleet, &hosts).await?;
        let required = observed::compile(fleet, &hosts, &matches, &request.selection, files).await;
        admit(fleet, &mut hosts, required, &mut remarks)?;

        let states = hosts.iter().enumerate().map(|(index, host)| HostStates {
            id: &fleet.host(index).id,
            role: host.role(),
            chunks: host.prepared.as_ref().map_or(&[], |prepared| &prepared.chunks),
            rollouts: host.prepared.as_ref().map_or(&[], |prepared| &prepared.rollouts),
        });
        match Graph::build(&states.collect::<Vec<_>>(), &matches, request.batching) {
            Ok(graph) => Ok(Self { fleet: Arc::clone(fleet), hosts, graph, remarks }),
            Err(mut faults) => {
                faults.merge(remarks);
                Err(faults)
            }
        }
    }

    /// Whether any state has a secret argument, or hides its diff and so has secret contents.
    pub fn hides_changes(&self) -> bool {
        let mut works =
            self.hosts.iter().flat_map(|host| &host.prepared).flat_map(|prepared| &prepared.works);
        works.any(|work| work.is_sensitive)
    }

    /// The hosts that were needed and could not be reached.
    pub fn problems(&self) -> impl Iterator<Item = (usize, &HostProblem)> {
        self.hosts
            .iter()
            .enumerate()
            .filter_map(|(index, host)| Some((index, host.problem.as_ref()?)))
    }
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
    let chunks = hosts.iter().flat_map(|host| &host.prepared).flat_map(|prepared| &prepared.chunks);
    let expressions: IndexMap<&str, &Location> = (chunks
        .flat_map(|chunk| &chunk.remote_requisites))
    .map(|requisite| (requisite.hosts.as_str(), &requisite.location))
    .collect();
    let mut matches = HashMap::new();
    for (expression, location) in expressions {
        let target = Target::parse(expression)
            .map_err(|cause| Diagnostic::error(cause).at(location.clone()))?;
        matches.insert(expression.to_owned(), fleet.matching(&Arc::new(target)).await?);
    }
    Ok(matches)
}
