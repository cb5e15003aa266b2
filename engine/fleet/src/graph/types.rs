//! The finished graph, and what it is built from.

use petgraph::graph::DiGraph;
use saltmarsh_model::options::{Rollout, Share};
use saltmarsh_model::program::Condition;
use saltmarsh_model::{Chunk, Location, RequisiteKind};
use serde::{Deserialize, Serialize};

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
