//! Which states of a graph the globs keep.

use std::collections::{HashMap, HashSet};

use saltmarsh_model::program::{Condition, Source};
use saltmarsh_model::{Chunk, RequisiteKind, wildcard};

use super::{Filter, remarks};
use crate::Faults;
use crate::graph::{Gate, Graph, HostStates, Role, Rule, StateRef};

pub struct Choice {
    /// By host and step.
    pub kept: Vec<Vec<bool>>,
    pub remarks: Faults,
}

/// A graph with its chunks.
#[derive(Clone, Copy)]
pub struct States<'a> {
    pub graph: &'a Graph,
    pub hosts: &'a [HostStates<'a>],
}

/// How much a state brings along.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    None,
    /// What it requires, but not the other states that it watches.
    Required,
    AllRequisites,
}

impl Choice {
    /// `missing` names the targets that could not be reached, whose states are not known.
    pub fn make(
        graph: &Graph,
        hosts: &[HostStates<'_>],
        filter: &Filter,
        missing: &[&str],
    ) -> Result<Self, Faults> {
        let states = States { graph, hosts };
        let mut remarks = remarks::on_globs(states, filter, missing)?;
        let skipped: HashSet<StateRef> =
            states.all().filter(|&state| is_named(states.chunk(state), &filter.skip)).collect();
        let is_chosen = |&state: &StateRef| {
            hosts[state.host].role == Role::Target
                && !skipped.contains(&state)
                && (filter.only.is_empty() || is_named(states.chunk(state), &filter.only))
        };
        let named = Vec::from_iter(states.all().filter(is_chosen));
        let reacting = states.reacting_to(&named, &skipped);
        let claims = (reacting.into_iter().map(|state| (state, Claim::Required)))
            .chain(named.into_iter().map(|state| (state, Claim::AllRequisites)));
        let kept = states.with_requisites(claims.collect(), &skipped);
        remarks.merge(remarks::on_dependents(states, &kept, &skipped));
        remarks.merge(remarks::on_rollouts(states, &kept, &skipped));
        Ok(Self { kept, remarks })
    }
}

/// A listener goes by the ID of the state that listens.
pub fn declared_id(chunk: &Chunk) -> &str {
    chunk.id.strip_prefix("listener_").filter(|_| chunk.listener).unwrap_or(&chunk.id)
}

/// An ID may itself have brackets or a star, so it also matches as it is written.
pub fn is_named(chunk: &Chunk, globs: &[String]) -> bool {
    let id = declared_id(chunk);
    globs.iter().any(|glob| *glob == chunk.id || glob == id || wildcard::matches(glob, id))
}

pub fn members(gate: &Gate) -> impl Iterator<Item = StateRef> {
    let members = gate.members.iter();
    members.flat_map(|it| it.steps.iter().map(|&step| StateRef { host: it.host, step }))
}

fn is_reaction(kind: RequisiteKind) -> bool {
    !matches!(kind, RequisiteKind::Require | RequisiteKind::RequireAny | RequisiteKind::Prerequired)
}

impl<'a> States<'a> {
    pub fn all(self) -> impl Iterator<Item = StateRef> {
        let orders = self.graph.orders.iter().enumerate();
        orders.flat_map(|(host, order)| (0..order.len()).map(move |step| StateRef { host, step }))
    }

    pub fn chunk(self, state: StateRef) -> &'a Chunk {
        &self.hosts[state.host].chunks[self.graph.orders[state.host][state.step]]
    }

    /// `named`, and all that they can set off, directly or not.
    fn reacting_to(self, named: &[StateRef], skipped: &HashSet<StateRef>) -> HashSet<StateRef> {
        let mut local: HashMap<StateRef, Vec<StateRef>> = HashMap::new();
        for (state, kind, source) in self.graph.requisites() {
            if let (true, Source::Step(step)) = (is_reaction(kind), source) {
                local.entry(StateRef { step, ..state }).or_default().push(state);
            }
        }
        let mut gates: HashMap<StateRef, Vec<usize>> = HashMap::new();
        for (number, gate) in self.graph.gates.iter().enumerate() {
            if matches!(gate.rule, Rule::Requisite { kind, .. } if is_reaction(kind)) {
                members(gate).for_each(|state| gates.entry(state).or_default().push(number));
            }
        }
        let (mut found, mut passed, mut pending) = (HashSet::new(), HashSet::new(), named.to_vec());
        while let Some(state) = pending.pop() {
            let is_target = self.hosts[state.host].role == Role::Target;
            if is_target && !skipped.contains(&state) && found.insert(state) {
                pending.extend(local.remove(&state).unwrap_or_default());
                for gate in gates.remove(&state).unwrap_or_default() {
                    if passed.insert(gate) {
                        pending.extend(&self.graph.gates[gate].waiters);
                    }
                }
            }
        }
        found
    }

    fn with_requisites(
        self,
        mut pending: Vec<(StateRef, Claim)>,
        skipped: &HashSet<StateRef>,
    ) -> Vec<Vec<bool>> {
        let declaration = |state: StateRef| {
            let chunk = self.chunk(state);
            (state.host, &chunk.module, declared_id(chunk))
        };
        let mut declarations: HashMap<_, Vec<StateRef>> = HashMap::new();
        for state in self.all() {
            declarations.entry(declaration(state)).or_default().push(state);
        }
        let orders = self.graph.orders.iter();
        let mut claims = Vec::from_iter(orders.map(|order| vec![Claim::None; order.len()]));
        let mut passed = HashSet::new();
        while let Some((state, claim)) = pending.pop() {
            if skipped.contains(&state) || claims[state.host][state.step] >= claim {
                continue;
            }
            claims[state.host][state.step] = claim;
            for &condition in &self.graph.conditions[state.host][state.step] {
                let Condition::Requisite(kind, source) = condition else { continue };
                if is_reaction(kind) {
                    // A listener needs its state. And of the states that `names` makes, one alone
                    // would take over the debts of the others.
                    let others = declarations.remove(&declaration(state)).into_iter().flatten();
                    pending.extend(others.map(|other| (other, Claim::Required)));
                }
                match source {
                    _ if is_reaction(kind) && claim == Claim::Required => {}
                    Source::Step(step) => {
                        pending.push((StateRef { step, ..state }, Claim::AllRequisites));
                    }
                    Source::Gate(gate) if passed.insert(gate) => {
                        let members = members(&self.graph.gates[gate]);
                        pending.extend(members.map(|member| (member, Claim::AllRequisites)));
                    }
                    Source::Gate(_) => {}
                }
            }
        }
        claims.iter().map(|claims| claims.iter().map(|it| *it != Claim::None).collect()).collect()
    }
}
