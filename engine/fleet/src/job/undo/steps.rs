//! Turns the hosts' routes into a job.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_host_states::UNDO;
use saltmarsh_model::history::{Errand, Section};
use saltmarsh_model::options::{DEFAULT_TIMEOUT, Rollout};
use saltmarsh_model::program::Supply;
use saltmarsh_model::{Chunk, Location, Map, Requisite, RequisiteKind};
use saltmarsh_network_states::UNDO_KEYS;

use super::CHECK;
use super::route::{Deed, Route, Routes};
use crate::functions::Function;
use crate::graph::{Batching, Graph, Returning, StateRef};
use crate::job::work::Work;
use crate::job::{Contents, JobHost, Placement, Prepared, host_states};
use crate::{Faults, Fleet};

/// One host's steps, each of which requires the one before.
pub struct Steps {
    host: usize,
    run: String,
    prepared: Prepared,
    checks: usize,
    /// How many steps have each ID and function, as a result's key must be unique.
    names: HashMap<(String, &'static str), usize>,
    /// For each deed, its last step.
    places: HashMap<usize, usize>,
}

impl Steps {
    pub fn new(fleet: &Fleet, host: usize, run: &str) -> Option<Self> {
        let contents = Arc::new(Contents::new(&Arc::default()));
        let prepared = Prepared::empty(fleet.reached(host)?.facts.clone(), contents);
        Some(Self {
            host,
            run: run.into(),
            prepared,
            checks: 0,
            names: HashMap::new(),
            places: HashMap::new(),
        })
    }

    pub fn check(&mut self, fleet: &Fleet, keeper: usize, errand: &Errand) {
        let id = match keeper == self.host {
            true => "changes since the run".into(),
            false => format!("changes on {} since the run", fleet.host(keeper).id),
        };
        self.add(id, CHECK, keeper, errand, DEFAULT_TIMEOUT);
        self.checks += 1;
    }

    /// Only the controller can tell whether etcd keys have changed since.
    pub fn check_keys(&mut self, route: &Route, restored: &BTreeMap<usize, Vec<usize>>) {
        for deed in route.deeds.iter().filter(|it| it.step.restores && it.step.has_keys) {
            let first =
                restored.get(&deed.keeper).and_then(|it| it.iter().min()).copied().unwrap_or(0);
            let errand = Errand::Check { run: deed.run.clone(), steps: vec![deed.place] };
            let id = format!("changes to the keys of {}", deed.step.note.id);
            self.add(id, CHECK, deed.keeper, &errand, DEFAULT_TIMEOUT);
            self.turn_to_keys(deed, first, true);
            self.checks += 1;
        }
    }

    /// Makes the last step one that runs in the controller.
    fn turn_to_keys(&mut self, deed: &Deed, first: usize, check: bool) {
        let Some(work) = self.prepared.works.last_mut() else { return };
        work.function = Some(Function::Network(&UNDO_KEYS));
        work.task.supply = Supply::Delegated { reacts: false };
        work.task.arguments = (Map::new().with("run", &deed.run).with("step", deed.place as u64))
            .with("first", first as u64)
            .with("check", check);
    }

    /// `restored` has, for each host, all of its remembered steps that the job takes back.
    pub fn follow(&mut self, route: &Route, restored: &BTreeMap<usize, Vec<usize>>) {
        for made in &route.moves {
            let (deed, place) = (&route.deeds[made.step], self.prepared.chunks.len());
            let first =
                restored.get(&deed.keeper).and_then(|it| it.iter().min()).copied().unwrap_or(0);
            let made_there = saltmarsh_model::history::Move { step: deed.place, ..*made };
            let errand = Errand::Make { run: deed.run.clone(), made: made_there, first };
            let (note, function) = (&deed.step.note, if made.reacts { "react" } else { "restore" });
            let timeout = Duration::from_secs(note.timeout).max(DEFAULT_TIMEOUT);
            self.add(note.id.clone(), function, deed.keeper, &errand, timeout);
            if deed.step.has_keys && !made.reacts {
                self.turn_to_keys(deed, first, false);
            }
            let mut rollout = note.section.as_ref().map(rollout);
            // The later run's rollout may have had other settings.
            if let Some(rollout) = rollout.as_mut().filter(|_| deed.run != self.run) {
                rollout.group += &format!(" of run {}", deed.run);
            }
            self.prepared.rollouts.extend(rollout.map(|it| (place, it)));
            self.places.insert(made.step, place);
        }
    }

    fn add(
        &mut self,
        id: String,
        function: &'static str,
        keeper: usize,
        errand: &Errand,
        timeout: Duration,
    ) {
        let count =
            *self.names.entry((id.clone(), function)).and_modify(|it| *it += 1).or_insert(1);
        let location = Location { file: format!("run {}", self.run).into(), line: 0, column: 0 };
        let after =
            |target| Requisite { kind: RequisiteKind::Require, target, location: location.clone() };
        let requisites = self.prepared.chunks.len().checked_sub(1).map(after).into_iter().collect();
        self.prepared.chunks.push(Chunk {
            name: if count == 1 { id.clone() } else { format!("{id} ({count})") },
            id,
            sls: UNDO.name.into(),
            module: UNDO.name.into(),
            function: function.into(),
            requisites,
            location,
            ..Chunk::default()
        });
        let mut work = Work::plain(UNDO.name.into(), Map::new());
        work.function = Some(Function::Host(&UNDO));
        work.placement =
            if keeper == self.host { Placement::Own } else { Placement::Delegate(keeper) };
        work.task.timeout = timeout;
        work.task.supply = postcard::to_stdvec(errand)
            .map_or_else(|error| Supply::Refused(error.to_string()), Supply::Ready);
        self.prepared.works.push(work.into());
    }
}

pub fn rollout(Section { group, batch, max_fail }: &Section) -> Rollout {
    let share = |text: &Option<String>| text.as_ref()?.parse().ok();
    Rollout { group: group.clone(), batch: share(batch), max_fail: share(max_fail) }
}

/// Gives `hosts` their steps, and joins them.
pub fn join(
    fleet: &Fleet,
    hosts: &mut [JobHost],
    steps: BTreeMap<usize, Steps>,
    routes: &Routes,
    batching: Option<Batching>,
) -> Result<Graph, Faults> {
    let state = |host: usize, deed: usize| {
        Some(StateRef { host, step: *steps.get(&host)?.places.get(&deed)? })
    };
    let mut waits = Vec::new();
    for (&host, route) in routes {
        for (&reaction, deeds) in &route.awaited {
            let mut awaited = Vec::from_iter(deeds.iter().filter_map(|it| state(it.0, it.1)));
            awaited.sort();
            awaited.dedup();
            waits.extend(
                state(host, reaction).filter(|_| !awaited.is_empty()).map(|it| (it, awaited)),
            );
        }
    }
    let checks =
        Vec::from_iter((0..hosts.len()).map(|it| steps.get(&it).map_or(0, |it| it.checks)));
    for (host, steps) in steps {
        hosts[host].prepared = Some(Arc::new(steps.prepared));
    }
    // The last host goes first, unless it is to react to an earlier one.
    let graph = |hosts: &[JobHost]| {
        let returning = Returning {
            hosts: &host_states(fleet, hosts),
            checks: checks.clone(),
            waits: &waits,
            batching,
        };
        returning.graph(true).or_else(|_| returning.graph(false))
    };
    graph(hosts).or_else(|_| {
        // The hosts of one rollout react to each other, so they go through it a second time.
        for (&host, route) in routes {
            let Some(prepared) = hosts[host].prepared.as_mut().and_then(Arc::get_mut) else {
                continue;
            };
            let first_late = prepared.chunks.len().saturating_sub(route.awaited.len());
            let late = prepared.rollouts.iter_mut().filter(|it| it.0 >= first_late);
            late.for_each(|it| it.1.group += ", reactions");
        }
        graph(hosts)
    })
}
