//! All states of all hosts as one graph, built by a few passes and then frozen.
//!
//! An edge between hosts goes through a gate, so N hosts that require M hosts cost N+M edges.

mod order;
mod requisites;
mod rollouts;

use std::collections::HashMap;

use petgraph::graph::{DiGraph, NodeIndex};
use saltmarsh_model::options::{Rollout, Share};
use saltmarsh_model::program::{Condition, Source};
use saltmarsh_model::{Chunk, Location, RequisiteKind};
use serde::{Deserialize, Serialize};

use crate::Faults;
use crate::stopwatch::Stopwatch;

/// A state: its host's place in the job, and its own place in that host's run order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StateRef {
    pub host: usize,
    pub step: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Target,
    /// Outside the target, but required: looked at and never changed.
    Observed,
    /// It could not be reached, so nothing required of it is met.
    Absent,
}

pub struct HostStates<'a> {
    pub id: &'a str,
    pub role: Role,
    pub chunks: &'a [Chunk],
    /// The chunks that are in a rollout.
    pub rollouts: &'a [(usize, Rollout)],
}

/// `--batch`: the whole run as one rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batching {
    pub batch: Share,
    pub max_fail: Share,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    State(StateRef),
    Gate(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Requisite(RequisiteKind),
    /// From a rollout's gate to a state of the batch that it lets in.
    Turn,
    /// Only an order: into a gate, or into a state whose `prereq` looks at what the gate guards.
    Before,
}

#[derive(Clone, Debug)]
pub struct Gate {
    pub rule: Rule,
    /// What is waited for, such as "file: config on db*".
    pub label: String,
    pub members: Vec<Member>,
    pub waiters: Vec<StateRef>,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    Requisite {
        kind: RequisiteKind,
        needed: usize,
    },
    /// A batch's turn: the members are the batch before it.
    Turn {
        rollout: String,
        max_fail: usize,
        previous: Option<usize>,
    },
}

/// One host's part in a gate.
#[derive(Clone, Debug)]
pub struct Member {
    pub host: usize,
    pub role: Role,
    pub steps: Vec<usize>,
}

pub struct Graph {
    pub dag: DiGraph<Node, Edge>,
    pub gates: Vec<Gate>,
    /// For each host, its chunks in the order in which they run.
    pub orders: Vec<Vec<usize>>,
    /// For each host, the conditions of each step.
    pub conditions: Vec<Vec<Vec<Condition>>>,
}

/// The graph while it grows. Until it is ordered, a "step" is a chunk's index.
struct Draft<'a> {
    hosts: &'a [HostStates<'a>],
    dag: DiGraph<Node, Edge>,
    /// Each host's states are consecutive nodes, from this one.
    first_nodes: Vec<usize>,
    gates: Vec<Gate>,
    gate_nodes: Vec<NodeIndex>,
    conditions: Vec<Vec<Vec<Condition>>>,
    faults: Faults,
}

impl Graph {
    /// `matches` holds, for each `hosts` expression, the hosts that it names.
    pub fn build(
        hosts: &[HostStates<'_>],
        matches: &HashMap<String, Vec<usize>>,
        batching: Option<Batching>,
    ) -> Result<Self, Faults> {
        let _timer = Stopwatch::start("graph");
        let mut draft = Draft::new(hosts);
        requisites::add_local(&mut draft);
        requisites::add_remote(&mut draft, matches);
        rollouts::add(&mut draft, batching);
        requisites::order_prereqs_after_gates(&mut draft);
        std::mem::take(&mut draft.faults).or_else(())?;
        let orders = order::merge(&draft)?;
        Ok(draft.freeze(orders))
    }
}

impl<'a> Draft<'a> {
    fn new(hosts: &'a [HostStates<'a>]) -> Self {
        let mut dag = DiGraph::new();
        let mut first_nodes = Vec::new();
        for (host, states) in hosts.iter().enumerate() {
            first_nodes.push(dag.node_count());
            for step in 0..states.chunks.len() {
                dag.add_node(Node::State(StateRef { host, step }));
            }
        }
        Self {
            hosts,
            dag,
            first_nodes,
            gates: Vec::new(),
            gate_nodes: Vec::new(),
            conditions: hosts.iter().map(|host| vec![Vec::new(); host.chunks.len()]).collect(),
            faults: Faults::default(),
        }
    }

    fn node(&self, state: StateRef) -> NodeIndex {
        NodeIndex::new(self.first_nodes[state.host] + state.step)
    }

    fn chunk(&self, state: StateRef) -> &'a Chunk {
        &self.hosts[state.host].chunks[state.step]
    }

    fn states(&self) -> impl Iterator<Item = (StateRef, &'a Chunk)> + use<'a> {
        self.hosts.iter().enumerate().flat_map(|(host, states)| {
            states
                .chunks
                .iter()
                .enumerate()
                .map(move |(step, chunk)| (StateRef { host, step }, chunk))
        })
    }

    fn add_gate(
        &mut self,
        rule: Rule,
        label: String,
        members: Vec<Member>,
        location: &Location,
    ) -> usize {
        let gate = self.gates.len();
        let node = self.dag.add_node(Node::Gate(gate));
        for Member { host, steps, .. } in &members {
            for &step in steps {
                self.dag.add_edge(self.node(StateRef { host: *host, step }), node, Edge::Before);
            }
        }
        if let Rule::Turn { previous: Some(previous), .. } = rule {
            self.dag.add_edge(self.gate_nodes[previous], node, Edge::Before);
        }
        self.gate_nodes.push(node);
        self.gates.push(Gate {
            rule,
            label,
            members,
            waiters: Vec::new(),
            location: location.clone(),
        });
        gate
    }

    fn add_condition(&mut self, state: StateRef, condition: Condition) {
        self.conditions[state.host][state.step].push(condition);
        let source = match condition.source() {
            // Its target runs later, and has the edge as `Prerequired`.
            _ if matches!(condition, Condition::Requisite(RequisiteKind::Prereq, _)) => return,
            Source::Step(step) => self.node(StateRef { step, ..state }),
            Source::Gate(gate) => {
                self.gates[gate].waiters.push(state);
                self.gate_nodes[gate]
            }
        };
        let edge = match condition {
            Condition::Requisite(kind, _) => Edge::Requisite(kind),
            Condition::Turn(_) => Edge::Turn,
        };
        self.dag.add_edge(source, self.node(state), edge);
    }

    /// Renumbers every state from its chunk's index to its place in the run order.
    fn freeze(mut self, orders: Vec<Vec<usize>>) -> Graph {
        let places: Vec<Vec<usize>> = orders.iter().map(|order| invert(order)).collect();
        let renumber = |state: &mut StateRef| state.step = places[state.host][state.step];
        for node in self.dag.node_weights_mut() {
            if let Node::State(state) = node {
                renumber(state);
            }
        }
        for gate in &mut self.gates {
            gate.waiters.iter_mut().for_each(renumber);
            for Member { host, steps, .. } in &mut gate.members {
                steps.iter_mut().for_each(|step| *step = places[*host][*step]);
            }
        }
        for (host, by_chunk) in self.conditions.iter_mut().enumerate() {
            for condition in by_chunk.iter_mut().flatten() {
                if let Condition::Requisite(_, Source::Step(step)) = condition {
                    *step = places[host][*step];
                }
            }
            *by_chunk =
                orders[host].iter().map(|&chunk| std::mem::take(&mut by_chunk[chunk])).collect();
        }
        Graph { dag: self.dag, gates: self.gates, orders, conditions: self.conditions }
    }
}

fn invert(order: &[usize]) -> Vec<usize> {
    let mut places = vec![0; order.len()];
    for (place, &chunk) in order.iter().enumerate() {
        places[chunk] = place;
    }
    places
}
