//! One topological order for the fleet.
//!
//! Each host arrives in Salt's order, and keeps it. Only when hosts would wait for each other for
//! ever is a state that one of them needs pulled forward. Every host then follows the same total
//! order, so a run cannot deadlock.

use std::collections::HashSet;

use indexmap::IndexSet;
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::NodeIndex;
use saltmarsh_model::Diagnostic;

use super::draft::Draft;
use super::types::{Node, StateRef};

struct Merge<'a> {
    draft: &'a Draft<'a>,
    /// For each node, how many of its predecessors have no place yet.
    unmet: Vec<usize>,
    placed: Vec<bool>,
    /// For each host, its first state that may have no place yet.
    cursors: Vec<usize>,
    orders: Vec<Vec<usize>>,
    /// Hosts that may be able to go on.
    awake: Vec<usize>,
}

/// For each host, its chunks in run order.
pub fn merge(draft: &Draft<'_>) -> Result<Vec<Vec<usize>>, Diagnostic> {
    let (dag, hosts) = (&draft.dag, draft.hosts.len());
    let mut merge = Merge {
        draft,
        unmet: dag
            .node_indices()
            .map(|node| dag.neighbors_directed(node, Incoming).count())
            .collect(),
        placed: vec![false; dag.node_count()],
        cursors: vec![0; hosts],
        orders: vec![Vec::new(); hosts],
        awake: (0..hosts).collect(),
    };
    for &gate in &draft.gate_nodes {
        if merge.unmet[gate.index()] == 0 && !merge.placed[gate.index()] {
            merge.place(gate);
        }
    }
    for host in 0..hosts {
        while merge.advance_all(host).is_some() {
            let state = merge.pull_for(host)?;
            merge.place(draft.node(state));
        }
    }
    Ok(merge.orders)
}

impl Merge<'_> {
    /// Lets every host go as far as it can. Returns where `host` is stuck, if it is.
    fn advance_all(&mut self, host: usize) -> Option<NodeIndex> {
        while let Some(awake) = self.awake.pop() {
            while let Some(head) = self.head(awake).filter(|head| self.unmet[head.index()] == 0) {
                self.place(head);
            }
        }
        self.head(host)
    }

    fn head(&mut self, host: usize) -> Option<NodeIndex> {
        while self.cursors[host] < self.draft.hosts[host].chunks.len() {
            let node = self.draft.node(StateRef { host, step: self.cursors[host] });
            if !self.placed[node.index()] {
                return Some(node);
            }
            self.cursors[host] += 1;
        }
        None
    }

    fn place(&mut self, node: NodeIndex) {
        let dag = &self.draft.dag;
        let mut ready = vec![node];
        while let Some(node) = ready.pop() {
            self.placed[node.index()] = true;
            if let Node::State(state) = dag[node] {
                self.orders[state.host].push(state.step);
            }
            for next in dag.neighbors_directed(node, Outgoing) {
                self.unmet[next.index()] -= 1;
                match dag[next] {
                    _ if self.unmet[next.index()] > 0 => {}
                    Node::Gate(_) => ready.push(next),
                    Node::State(state) => self.awake.push(state.host),
                }
            }
        }
    }

    /// Follows the chain of waiting hosts until it forms a cycle, and picks a state on that cycle.
    fn pull_for(&mut self, mut host: usize) -> Result<StateRef, Diagnostic> {
        let mut seen = HashSet::from([host]);
        loop {
            let head = self.draft.node(StateRef { host, step: self.cursors[host] });
            let needed = self.ready_ancestor(head)?;
            host = needed.host;
            if !seen.insert(host) {
                return Ok(needed);
            }
        }
    }

    fn ready_ancestor(&self, mut node: NodeIndex) -> Result<StateRef, Diagnostic> {
        let dag = &self.draft.dag;
        let mut path = IndexSet::new();
        loop {
            let (first_visit, is_new) = path.insert_full(node);
            let unplaced =
                dag.neighbors_directed(node, Incoming).filter(|n| !self.placed[n.index()]);
            match (unplaced.min(), dag[node]) {
                (Some(earliest), _) if is_new => node = earliest,
                (None, Node::State(state)) => return Ok(state),
                _ => return Err(self.cycle(path.iter().skip(first_visit).copied().collect())),
            }
        }
    }

    /// Each node of `cycle` waits for the next.
    fn cycle(&self, cycle: Vec<NodeIndex>) -> Diagnostic {
        let draft = self.draft;
        let name = |node: NodeIndex| match draft.dag[node] {
            Node::State(state) => {
                format!("{} on {}", draft.chunk(state).id, draft.hosts[state.host].id)
            }
            Node::Gate(gate) => draft.gates[gate].label.clone(),
        };
        let is_shown = |node: &NodeIndex| match draft.dag[*node] {
            Node::State(_) => true,
            Node::Gate(gate) => matches!(draft.gates[gate].rule, super::Rule::Turn { .. }),
        };
        let shown: Vec<NodeIndex> = cycle.into_iter().filter(is_shown).collect();
        let round: Vec<String> = shown.iter().chain(shown.first()).copied().map(name).collect();
        let mut fault = Diagnostic::error("these states wait for each other in a cycle");
        for (node, pair) in shown.iter().zip(round.windows(2)) {
            if let Node::State(state) = draft.dag[*node] {
                let location = draft.chunk(state).location.clone();
                fault = fault.label(location, format!("{} waits for {}", pair[0], pair[1]));
            }
        }
        fault.note(format!("the cycle: {}", round.join(" -> ")))
    }
}
