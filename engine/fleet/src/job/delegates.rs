//! `delegate_to`: reaches the hosts that other hosts' states run on, and orders the visits.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::NodeIndex;
use saltmarsh_model::RequisiteKind;
use saltmarsh_model::program::Condition;

use super::Job;
use crate::Faults;
use crate::functions::Function;
use crate::graph::{Edge, Gate, Graph, Member, Node, Role, Rule, StateRef};

/// What these do does not rest on what another host's visit has left.
const SIDE_BY_SIDE: [&str; 4] = ["cmd", "loop", "module", "test"];

impl Job {
    pub(super) async fn reach_delegates(mut self) -> Result<Self, Faults> {
        let states = (self.graph.orders.iter().enumerate())
            .flat_map(|(host, order)| (0..order.len()).map(move |step| StateRef { host, step }));
        let delegates: BTreeSet<usize> =
            states.filter_map(|state| self.state(state)?.2.placement.delegate()).collect();
        if delegates.is_empty() {
            return Ok(self);
        }
        let reached = self.fleet.grains(&Vec::from_iter(delegates.iter().copied())).await;
        reached.faults.or_else(())?;
        delegates.into_iter().for_each(|host| self.hosts[host].is_delegate = true);
        for (host, problem) in reached.problems {
            self.hosts[host].problem.get_or_insert(problem);
        }
        self.order_visits();
        Ok(self)
    }

    /// The hosts that a real run locks.
    pub fn changed_hosts(&self) -> Vec<usize> {
        let is_changed = |&host: &usize| self.hosts[host].targeted || self.hosts[host].is_delegate;
        (0..self.hosts.len()).filter(is_changed).collect()
    }

    /// Lets the visits to one host go one after another, in the same order in every run. Else two
    /// that edit one file could not keep to their plan.
    fn order_visits(&mut self) {
        let mut last_visits: HashMap<usize, (StateRef, NodeIndex)> = HashMap::new();
        for (state, node) in total_order(&self.graph) {
            let Some(delegate) = self.takes_turns_on(state) else { continue };
            let last = last_visits.insert(delegate, (state, node));
            let Some((before, before_node)) = last.filter(|(it, _)| it.host != state.host) else {
                continue;
            };
            let label = format!("its turn on {}", self.fleet.host(delegate).id);
            let location = self.state(state).map(|(_, chunk, _)| chunk.location.clone());
            let Graph { dag, gates, conditions, .. } = &mut self.graph;
            let gate_node = dag.add_node(Node::Gate(gates.len()));
            dag.add_edge(before_node, gate_node, Edge::Before);
            dag.add_edge(gate_node, node, Edge::Turn);
            conditions[state.host][state.step].push(Condition::Turn(gates.len()));
            gates.push(Gate {
                rule: Rule::Turn { rollout: label.clone(), max_fail: usize::MAX, previous: None },
                label,
                members: vec![Member {
                    host: before.host,
                    role: Role::Target,
                    steps: vec![before.step],
                }],
                waiters: vec![state],
                location: location.unwrap_or_default(),
            });
        }
    }

    fn takes_turns_on(&self, state: StateRef) -> Option<usize> {
        let (_, chunk, work) = self.state(state)?;
        // A `prereq` waits for its target's gates, and has an earlier place in the order.
        let is_peeked_at = chunk.requisites.iter().any(|it| it.kind == RequisiteKind::Prerequired);
        let edits = matches!(work.function, Some(Function::Host(_)))
            && !SIDE_BY_SIDE.contains(&chunk.module.as_str());
        work.placement.delegate().filter(|_| edits && !is_peeked_at)
    }
}

/// An order that every edge and every host's own order agree with. The hosts advance side by side.
fn total_order(Graph { dag, .. }: &Graph) -> Vec<(StateRef, NodeIndex)> {
    let state_at = |node| if let Node::State(state) = dag[node] { Some(state) } else { None };
    let nodes: HashMap<StateRef, NodeIndex> =
        dag.node_indices().filter_map(|node| Some((state_at(node)?, node))).collect();
    let has_earlier = |node| usize::from(state_at(node).is_some_and(|state| state.step > 0));
    let count = |node| dag.neighbors_directed(node, Incoming).count() + has_earlier(node);
    let mut unmet: Vec<usize> = dag.node_indices().map(count).collect();
    let entry = |node| Reverse((state_at(node).map(|state| (state.step, state.host)), node));
    let mut ready: BinaryHeap<_> =
        dag.node_indices().filter(|node| unmet[node.index()] == 0).map(entry).collect();
    let mut order = Vec::new();
    while let Some(Reverse((_, node))) = ready.pop() {
        let state = state_at(node);
        order.extend(state.map(|state| (state, node)));
        let own_next = state.and_then(|it| nodes.get(&StateRef { step: it.step + 1, ..it }));
        for next in dag.neighbors_directed(node, Outgoing).chain(own_next.copied()) {
            unmet[next.index()] -= 1;
            ready.extend((unmet[next.index()] == 0).then(|| entry(next)));
        }
    }
    order
}
