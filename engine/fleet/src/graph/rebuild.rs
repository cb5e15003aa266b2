//! Makes a graph out of the parts of finished ones. Their order of states is kept, so the new one
//! cannot deadlock either.

use petgraph::graph::{DiGraph, NodeIndex};
use saltmarsh_model::program::{Condition, Source};
use saltmarsh_model::{Location, RequisiteKind};

use super::types::{Edge, Gate, Graph, Member, Node, Rule, StateRef};

/// For each host and each of its old steps: the new step, if it has one.
pub type Places = Vec<Vec<Option<usize>>>;

impl Graph {
    /// The gates' waiters are worked out from the conditions.
    pub(crate) fn assemble(
        orders: Vec<Vec<usize>>,
        conditions: Vec<Vec<Vec<Condition>>>,
        mut gates: Vec<Gate>,
    ) -> Self {
        let mut dag = DiGraph::new();
        let mut first_nodes = Vec::new();
        for (host, order) in orders.iter().enumerate() {
            first_nodes.push(dag.node_count());
            for step in 0..order.len() {
                dag.add_node(Node::State(StateRef { host, step }));
            }
        }
        let node = |host: usize, step: usize| NodeIndex::new(first_nodes[host] + step);
        let gate_nodes = Vec::from_iter((0..gates.len()).map(|it| dag.add_node(Node::Gate(it))));
        for (gate, &own) in gates.iter_mut().zip(&gate_nodes) {
            gate.waiters.clear();
            for Member { host, steps, .. } in &gate.members {
                for &step in steps {
                    dag.add_edge(node(*host, step), own, Edge::Before);
                }
            }
            if let Rule::Turn { previous: Some(previous), .. } = gate.rule {
                dag.add_edge(gate_nodes[previous], own, Edge::Before);
            }
        }
        for (state, condition) in each_condition(&conditions) {
            let edge = match condition {
                Condition::Requisite(RequisiteKind::Prereq, Source::Step(_)) => continue,
                Condition::Requisite(kind, _) => Edge::Requisite(kind),
                Condition::Turn(_) => Edge::Turn,
            };
            let source = match condition.source() {
                Source::Step(step) => node(state.host, step),
                Source::Gate(gate) => {
                    if gates[gate].waiters.last() != Some(&state) {
                        gates[gate].waiters.push(state);
                    }
                    gate_nodes[gate]
                }
            };
            dag.add_edge(source, node(state.host, state.step), edge);
        }
        Self { dag, gates, orders, conditions }
    }

    /// Every requisite, with the state that has it.
    pub(crate) fn requisites(&self) -> impl Iterator<Item = (StateRef, RequisiteKind, Source)> {
        each_condition(&self.conditions).filter_map(|(state, condition)| match condition {
            Condition::Requisite(kind, source) => Some((state, kind, source)),
            Condition::Turn(_) => None,
        })
    }

    /// The graph with only the steps that are `kept`. One that is left out counts as having
    /// succeeded without a change.
    pub(crate) fn narrowed(&self, kept: &[Vec<bool>]) -> (Self, Places) {
        let places: Places = kept.iter().map(|kept| number(kept.iter().copied())).collect();
        let is_needed = |gate: &Gate| {
            matches!(gate.rule, Rule::Turn { .. })
                || gate.waiters.iter().any(|state| kept[state.host][state.step])
        };
        let gate_places = number(self.gates.iter().map(is_needed));
        let mut gates = Vec::new();
        for gate in self.gates.iter().filter(|gate| is_needed(gate)) {
            let mut gate = gate.clone();
            for Member { host, steps, .. } in &mut gate.members {
                *steps = steps.iter().filter_map(|&step| places[*host][step]).collect();
            }
            if let Rule::Turn { previous, .. } = &mut gate.rule {
                *previous = previous.and_then(|it| gate_places[it]);
            }
            gates.push(gate);
        }

        let quiet = Source::Gate(gates.len());
        let mut orders = vec![Vec::new(); kept.len()];
        let mut conditions = vec![Vec::new(); kept.len()];
        for (host, order) in self.orders.iter().enumerate() {
            let place = |source| match source {
                Source::Step(step) => places[host][step].map(Source::Step),
                Source::Gate(gate) => gate_places[gate].map(Source::Gate),
            };
            for (step, &chunk) in order.iter().enumerate().filter(|(step, _)| kept[host][*step]) {
                orders[host].push(chunk);
                conditions[host].push(narrow(&self.conditions[host][step], place, quiet));
            }
        }
        if each_condition(&conditions).any(|(_, condition)| condition.source() == quiet) {
            gates.push(Gate {
                // With no members, it opens at once: not failed, not changed and not pending.
                rule: Rule::Requisite { kind: RequisiteKind::OnChanges, needed: 1 },
                label: "states that are left out".into(),
                members: Vec::new(),
                waiters: Vec::new(),
                location: Location::default(),
            });
        }
        (Self::assemble(orders, conditions, gates), places)
    }
}

/// A state keeps one requisite of each kind that decides whether it runs or reacts. Otherwise it
/// would run unconditionally, or pay a debt without reacting.
fn narrow(
    conditions: &[Condition],
    place: impl Fn(Source) -> Option<Source>,
    quiet: Source,
) -> Vec<Condition> {
    use RequisiteKind::{OnFailAll, Prerequired, Require, RequireAny};
    let (mut narrowed, mut lost) = (Vec::new(), Vec::new());
    for &condition in conditions {
        match (condition, place(condition.source())) {
            (Condition::Requisite(kind, _), Some(source)) => {
                narrowed.push(Condition::Requisite(kind, source));
            }
            (Condition::Turn(_), Some(Source::Gate(gate))) => narrowed.push(Condition::Turn(gate)),
            (Condition::Requisite(Require | RequireAny | Prerequired, _), None) => {}
            (Condition::Requisite(kind, _), None) if !lost.contains(&kind) => lost.push(kind),
            _ => {}
        }
    }
    for kind in lost {
        let is_alike = |it: &Condition| matches!(*it, Condition::Requisite(own, _) if own == kind);
        if kind == OnFailAll || !narrowed.iter().any(is_alike) {
            narrowed.push(Condition::Requisite(kind, quiet));
        }
    }
    narrowed
}

/// Counts those that are kept.
fn number(kept: impl Iterator<Item = bool>) -> Vec<Option<usize>> {
    let mut numbers = 0..;
    kept.map(|is_kept| if is_kept { numbers.next() } else { None }).collect()
}

fn each_condition(all: &[Vec<Vec<Condition>>]) -> impl Iterator<Item = (StateRef, Condition)> {
    all.iter().enumerate().flat_map(|(host, steps)| {
        steps.iter().enumerate().flat_map(move |(step, conditions)| {
            conditions.iter().map(move |&condition| (StateRef { host, step }, condition))
        })
    })
}
