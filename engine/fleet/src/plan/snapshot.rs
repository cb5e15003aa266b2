//! Hashes of all that a dry run rested on, and the comparison of two dry runs.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use saltmarsh_model::promise::{Effect, Latitude, Promise};
use saltmarsh_model::{Digest, Map, Value};
use serde::{Deserialize, Serialize};

use super::Key;
use super::shown::look_alike;
use crate::Job;
use crate::functions::Function;
use crate::graph::{Role, StateRef};
use crate::report::{HostReport, Report, StateResult};

/// Goes up whenever the redactor starts to mask the same text in another way.
const MASKING: u32 = 1;

/// One for each host of the report.
#[derive(Serialize, Deserialize)]
pub struct Snapshot(Vec<HostSnapshot>);

#[derive(Serialize, Deserialize)]
struct HostSnapshot {
    /// Its entry in the inventory.
    entry: Digest,
    /// By top-level key.
    pillar: IndexMap<String, Digest>,
    states: Vec<StateSnapshot>,
    /// The `MASKING` of the release that made it.
    #[serde(default)]
    masking: u32,
}

#[derive(Serialize, Deserialize)]
struct StateSnapshot {
    /// Its arguments, sources and requisites.
    definition: Digest,
    /// What it would do, and to what.
    forecast: Digest,
    /// For a state in the controller: `forecast` as version 0.1.0 hashed it, from its changes.
    #[serde(skip)]
    released_forecast: Option<Digest>,
    latitude: Latitude,
}

/// Something that is no longer as it was when the plan was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Movement {
    pub host: Option<String>,
    pub what: String,
}

impl Movement {
    pub fn general(what: String) -> Self {
        Self { host: None, what }
    }
}

impl Snapshot {
    /// `report` is from a dry run of `job`.
    pub fn take(job: &Job, report: &Report, key: &Key) -> Self {
        // Hosts share most of their pillar. The job keeps each mapping at its address.
        let mut hashed = HashMap::new();
        let mut hash_pillar = |value: &Value| match value {
            Value::Map(map) => *hashed.entry(map.address()).or_insert_with(|| key.hash(value)),
            _ => key.hash(value),
        };
        let host = |(host, seen): (usize, &HostReport)| {
            let entry = job.fleet.host(host);
            let (access, sudo) = (&entry.access, entry.access.sudo);
            let reach = (
                access.local,
                &access.destination,
                &access.user,
                access.port,
                sudo,
                &access.sudo_user,
            );
            let mut pillar: Map = (job.hosts[host].prepared.iter())
                .flat_map(|prepared| prepared.facts.pillar.keys())
                .map(|name| (name.clone(), Value::Null))
                .collect();
            job.fleet.secrets().keys(&mut pillar, |_| false);
            let values = job.hosts[host].prepared.iter().flat_map(|it| it.facts.pillar.values());
            let state = |(step, result): (usize, &Option<StateResult>)| {
                let definition = job.state(StateRef { host, step }).map(|(_, _, work)| {
                    (&work.task, work.parallel, work.failhard, &job.graph.conditions[host][step])
                });
                let work = job.state(StateRef { host, step }).map(|(_, _, work)| work);
                let delegate = work.and_then(|work| work.placement.delegate());
                let forecast = result
                    .as_ref()
                    .map(|result| (&result.promise.effects, result.outcome.status.is_failure()));
                let latitude =
                    result.as_ref().map(|result| result.promise.latitude).unwrap_or_default();
                let in_controller =
                    (job.state(StateRef { host, step })).is_some_and(|(_, _, work)| {
                        matches!(work.function, Some(Function::Network(_)))
                    });
                #[allow(deprecated)]
                let released = result.as_ref().filter(|_| in_controller).map(|it| {
                    (Effect::of_changes(&it.outcome.changes), it.outcome.status.is_failure())
                });
                StateSnapshot {
                    released_forecast: released.is_some().then(|| key.hash(&released)),
                    definition: match delegate {
                        Some(delegate) => key.hash(&(definition, &job.fleet.host(delegate).id)),
                        None => key.hash(&definition),
                    },
                    forecast: key.hash(&forecast),
                    latitude,
                }
            };
            HostSnapshot {
                entry: key.hash(&(reach, &entry.groups, &entry.grains)),
                pillar: pillar
                    .keys()
                    .map(Value::to_string)
                    .zip(values.map(&mut hash_pillar))
                    .collect(),
                states: seen.results.iter().enumerate().map(state).collect(),
                masking: MASKING,
            }
        };
        Self(report.hosts.iter().enumerate().map(host).collect())
    }

    pub(super) fn fits(&self, report: &Report) -> bool {
        self.0
            .iter()
            .map(|host| host.states.len())
            .eq(report.hosts.iter().map(|host| host.results.len()))
    }

    /// What differs between the plan, which is `self` with `planned`, and a fresh dry run.
    pub fn compare(&self, planned: &Report, fresh: &Self, now: &Report) -> Vec<Movement> {
        let ids = |report: &Report| -> Vec<String> {
            report.hosts.iter().map(|host| host.outline.id.clone()).collect()
        };
        let (before, after) = (ids(planned), ids(now));
        if before != after {
            let (before, after) =
                (IndexSet::<_>::from_iter(before), IndexSet::<_>::from_iter(after));
            let added = after
                .iter()
                .filter(|id| !before.contains(*id))
                .map(|id| format!("{id} has been added to the inventory"));
            let removed = before
                .iter()
                .filter(|id| !after.contains(*id))
                .map(|id| format!("{id} has left the inventory"));
            let moved: Vec<Movement> = added.chain(removed).map(Movement::general).collect();
            return if moved.is_empty() {
                vec![Movement::general("the inventory is in another order".into())]
            } else {
                moved
            };
        }
        let mut moved = Vec::new();
        for ((old, planned), (new, now)) in
            self.0.iter().zip(&planned.hosts).zip(fresh.0.iter().zip(&now.hosts))
        {
            let found = compare_host((old, planned), (new, now));
            moved.extend(
                found.into_iter().map(|what| Movement { host: Some(now.outline.id.clone()), what }),
            );
        }
        if moved.is_empty() && planned.gates != now.gates {
            moved.push(Movement::general("the order between hosts has changed".into()));
        }
        moved
    }

    /// What each state may do: the effects of `now`, which equal the plan's, with the plan's latitude.
    pub fn promises(&self, now: &Report) -> Vec<Vec<Promise>> {
        let promise = |(state, result): (&StateSnapshot, &Option<StateResult>)| Promise {
            effects: result
                .as_ref()
                .map(|result| result.promise.effects.clone())
                .unwrap_or_default(),
            latitude: state.latitude,
        };
        self.0
            .iter()
            .zip(&now.hosts)
            .map(|(host, now)| host.states.iter().zip(&now.results).map(promise).collect())
            .collect()
    }
}

fn compare_host(
    (old, planned): (&HostSnapshot, &HostReport),
    (new, now): (&HostSnapshot, &HostReport),
) -> Vec<String> {
    let only = |what: &str| vec![what.to_owned()];
    match (planned.outline.role == Role::Target, now.outline.role == Role::Target) {
        (true, false) => return only("it is no longer in the target"),
        (false, true) => return only("it was not in the target"),
        _ if planned.problem.is_some() && now.problem.is_none() => {
            return only("it could not be reached for the plan");
        }
        _ => {}
    }
    let mut moved = Vec::new();
    if old.entry != new.entry {
        moved.push("its entry in the inventory has changed".to_owned());
    }
    let names =
        old.pillar.keys().chain(new.pillar.keys().filter(|name| !old.pillar.contains_key(*name)));
    let changed = names.filter(|name| old.pillar.get(*name) != new.pillar.get(*name));
    moved.extend(changed.map(|name| format!("the pillar `{name}` has changed")));

    let keys = |host: &HostReport| -> Vec<String> {
        host.outline.states.iter().map(|state| state.key()).collect()
    };
    let (before, after) = (keys(planned), keys(now));
    if before != after {
        let lone =
            |host: &HostReport, own: &[String], other: &[String], verb: &str| -> Vec<String> {
                let other: HashSet<&String> = other.iter().collect();
                let states =
                    host.outline.states.iter().zip(own).filter(|(_, key)| !other.contains(key));
                states
                    .map(|(state, _)| format!("the state {} ({}) {verb}", state.id, state.name))
                    .collect()
            };
        let differing =
            [lone(now, &after, &before, "is new"), lone(planned, &before, &after, "is gone")]
                .concat();
        moved.extend(if differing.is_empty() {
            only("its states are in another order")
        } else {
            differing
        });
        return moved;
    }
    let same_masking = old.masking == new.masking;
    for (step, (old, new)) in old.states.iter().zip(&new.states).enumerate() {
        let (id, before, after) =
            (&now.outline.states[step].id, &planned.results[step], &now.results[step]);
        if old.definition != new.definition {
            moved.push(format!("the arguments, source or requisites of {id} have changed"));
        } else if old.forecast != new.forecast && Some(old.forecast) != new.released_forecast
            || !look_alike(before, after, same_masking)
        {
            moved.push(format!("{id} has drifted: {}", describe_drift(before, after)));
        }
    }
    moved
}

fn describe_drift(before: &Option<StateResult>, after: &Option<StateResult>) -> String {
    let said = |result: &Option<StateResult>| -> String {
        result.iter().flat_map(|result| result.outcome.comment.lines().next()).collect()
    };
    match (said(before), said(after)) {
        (planned, now) if planned == now => {
            format!("\"{now}\" would no longer make the change that was shown")
        }
        (planned, now) => format!("the plan said \"{planned}\", and now it is \"{now}\""),
    }
}
