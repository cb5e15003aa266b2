//! The graph while the passes add to it.

use petgraph::graph::{DiGraph, NodeIndex};
use saltmarsh_model::program::{Condition, Source};
use saltmarsh_model::{Chunk, Location, RequisiteKind};

use super::types::{Edge, Gate, Graph, HostStates, Member, Node, Rule, StateRef};
use crate::Faults;

/// Until it is ordered, a "step" is a chunk's index.
pub struct Draft<'a> {
    pub hosts: &'a [HostStates<'a>],
    pub dag: DiGraph<Node, Edge>,
    /// Each host's states are consecutive nodes, from this one.
    pub first_nodes: Vec<usize>,
    pub gates: Vec<Gate>,
    pub gate_nodes: Vec<NodeIndex>,
    pub conditions: Vec<Vec<Vec<Condition>>>,
    pub faults: Faults,
}

impl<'a> Draft<'a> {
    pub fn new(hosts: &'a [HostStates<'a>]) -> Self {
        // Sized ahead, as a large fleet would waste much on room to grow.
        let chunks = || hosts.iter().flat_map(|host| host.chunks);
        let edges = chunks().map(|chunk| chunk.requisites.len()).sum();
        let mut dag = DiGraph::with_capacity(chunks().count(), edges);
        let room = |chunk: &Chunk| Vec::with_capacity(chunk.requisites.len());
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
            conditions: hosts.iter().map(|host| host.chunks.iter().map(room).collect()).collect(),
            faults: Faults::default(),
        }
    }

    pub fn node(&self, state: StateRef) -> NodeIndex {
        NodeIndex::new(self.first_nodes[state.host] + state.step)
    }

    pub fn chunk(&self, state: StateRef) -> &'a Chunk {
        &self.hosts[state.host].chunks[state.step]
    }

    pub fn states(&self) -> impl Iterator<Item = (StateRef, &'a Chunk)> + use<'a> {
        self.hosts.iter().enumerate().flat_map(|(host, states)| {
            states
                .chunks
                .iter()
                .enumerate()
                .map(move |(step, chunk)| (StateRef { host, step }, chunk))
        })
    }

    pub fn add_gate(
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

    pub fn add_condition(&mut self, state: StateRef, condition: Condition) {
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
    pub fn freeze(mut self, orders: Vec<Vec<usize>>) -> Graph {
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
