//! Random fleets. Every host has the same states, in an order of its own.

use std::collections::HashMap;

use fastrand::Rng;
use saltmarsh_fleet::Faults;
use saltmarsh_fleet::graph::{Batching, Graph, HostStates, Role};
use saltmarsh_model::options::{Rollout, Share};
use saltmarsh_model::{Chunk, Need, Reference, RemoteRequisite, Requisite, RequisiteKind as Kind};

use crate::placements::{self, Placement};

pub struct Host {
    pub id: String,
    pub role: Role,
    pub chunks: Vec<Chunk>,
    pub rollouts: Vec<(usize, Rollout)>,
    /// For each chunk that is no listener, the arguments that the oracle does not read.
    pub options: Vec<serde_json::Value>,
    /// The chunks whose work is done on another host.
    pub placements: HashMap<usize, Placement>,
    /// The chunks that are written otherwise than the oracle reads them.
    pub written: HashMap<usize, Chunk>,
}

pub struct Fleet {
    pub hosts: Vec<Host>,
    pub matches: HashMap<String, Vec<usize>>,
    /// For the group `web`, and for `--batch`.
    pub rollout: Batching,
    pub batching: Option<Batching>,
}

impl Fleet {
    pub fn random(rng: &mut Rng) -> Self {
        let (size, states) = (rng.usize(1..=7), rng.usize(1..=6));
        let batching = |rng: &mut Rng| Batching {
            batch: if rng.bool() {
                Share::Hosts(rng.usize(1..=3))
            } else {
                Share::Percent(rng.usize(1..=100))
            },
            max_fail: Share::Hosts(rng.usize(0..=2)),
        };
        let rollout = batching(rng);
        // Rollouts and strict requisites block so much that some debts would hardly ever arise.
        let is_watchful = rng.usize(0..3) == 0;
        let section = rng.usize(0..states)..if is_watchful { 0 } else { rng.usize(0..=states) };
        let mut matches = HashMap::new();
        for group in ["a", "b", "c"] {
            let one = rng.usize(0..size);
            matches.insert(
                group.to_owned(),
                (0..size).filter(|&host| host == one || rng.bool()).collect(),
            );
        }
        let host = |number| {
            let role = [Role::Absent, Role::Observed]
                .get(rng.usize(0..14))
                .copied()
                .unwrap_or(Role::Target);
            let mut ranks: Vec<usize> =
                (0..if role == Role::Absent { 0 } else { states }).collect();
            if rng.bool() {
                rng.shuffle(&mut ranks);
            }
            let settings = Rollout {
                group: "web".into(),
                batch: Some(rollout.batch),
                max_fail: Some(rollout.max_fail),
            };
            let in_section = (0..ranks.len()).filter(|&chunk| section.contains(&ranks[chunk]));
            let rollouts = in_section.map(|chunk| (chunk, settings.clone())).collect();
            let options = |_| {
                let (parallel, failhard) = (rng.usize(0..5) == 0, rng.usize(0..10) == 0);
                serde_json::json!({"name": "true", "parallel": parallel, "failhard": failhard})
            };
            let options = ranks.iter().map(options).collect();
            let chunks = chunks(rng, &ranks, is_watchful);
            let (id, placements, written) = (format!("h{number}"), HashMap::new(), HashMap::new());
            let mut host = Host { id, role, chunks, rollouts, options, placements, written };
            add_listeners(rng, &mut host);
            host
        };
        let hosts = (0..size).map(host).collect();
        let batching = (rng.usize(0..8) == 0).then(|| batching(rng));
        let mut fleet = Self { hosts, matches, rollout, batching };
        if rng.bool() {
            placements::draw(&mut fleet, rng);
        }
        fleet
    }

    pub fn graph(&self) -> Result<Graph, Faults> {
        let states = self.hosts.iter().map(|Host { id, role, chunks, rollouts, .. }| HostStates {
            id,
            role: *role,
            chunks,
            rollouts,
        });
        Graph::build(&states.collect::<Vec<_>>(), &self.matches, self.batching)
    }
}

/// A listener runs last, and is in the rollout of the state that declares it.
fn add_listeners(rng: &mut Rng, host: &mut Host) {
    let declared = host.chunks.len();
    for place in 0..declared {
        let target = rng.usize(0..6 * declared);
        if target >= declared || target == place {
            continue;
        }
        let rollout = host.rollouts.iter().find(|(chunk, _)| *chunk == place).cloned();
        host.rollouts.extend(rollout.map(|(_, rollout)| (host.chunks.len(), rollout)));
        host.chunks.push(Chunk {
            id: format!("listener_{}", host.chunks[place].id),
            listener: true,
            requisites: vec![Requisite {
                kind: Kind::Listen,
                target,
                location: Default::default(),
            }],
            ..Chunk::default()
        });
    }
}

/// Requisites point to states of lower rank, so that only rollouts and prereqs make cycles.
fn chunks(rng: &mut Rng, ranks: &[usize], is_watchful: bool) -> Vec<Chunk> {
    let chunk = |rank| Chunk { id: format!("s{rank}"), module: "test".into(), ..Chunk::default() };
    let mut chunks: Vec<Chunk> = ranks.iter().map(chunk).collect();
    let edge = |kind, target| Requisite { kind, target, location: Default::default() };
    for (place, &rank) in ranks.iter().enumerate() {
        for target in (0..place).filter(|&target| ranks[target] < rank) {
            let kinds = [
                Kind::Require,
                Kind::Watch,
                Kind::OnChanges,
                Kind::OnFail,
                Kind::RequireAny,
                Kind::Prerequired,
            ];
            let Some(&kind) = kinds.get(rng.usize(0..18)) else { continue };
            chunks[place].requisites.push(edge(kind, target));
            if kind == Kind::Prerequired {
                chunks[target].requisites.push(edge(Kind::Prereq, place));
            }
        }
        let inverted = rng.usize(0..5) == 0;
        let named = if inverted { rank + 1..ranks.len() } else { 0..rank };
        if !named.is_empty() && (is_watchful || rng.usize(0..3) == 0) {
            chunks[place].remote_requisites.push(RemoteRequisite {
                kind: [Kind::Require, Kind::Require, Kind::Watch, Kind::OnChanges, Kind::OnFail]
                    [rng.usize(if is_watchful { 2..4 } else { 0..5 })],
                inverted,
                reference: Reference {
                    module: "test".into(),
                    pattern: format!("s{}", rng.usize(named)),
                },
                hosts: ["a", "b", "c"][rng.usize(0..3)].into(),
                need: [
                    None,
                    Some(Need::All),
                    Some(Need::Any),
                    Some(Need::Majority),
                    Some(Need::Count(1)),
                ][if is_watchful { 2 } else { rng.usize(0..5) }],
                location: Default::default(),
            });
        }
    }
    chunks
}
