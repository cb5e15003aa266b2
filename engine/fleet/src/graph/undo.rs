//! The graph of an undo, whose steps name each other by their places.

use std::collections::HashMap;

use saltmarsh_model::program::{Condition, Source};
use saltmarsh_model::{Location, RequisiteKind};

use super::draft::Draft;
use super::rollouts::{self, Course};
use super::types::{Batching, Graph, HostStates, Member, Role, Rule, StateRef};
use super::{order, requisites};
use crate::{Faults, list_hosts};

pub struct Returning<'a> {
    pub hosts: &'a [HostStates<'a>],
    /// For each host, how many checks come before its moves.
    pub checks: Vec<usize>,
    /// Each reaction to other hosts, with the moves that it waits for, by host.
    pub waits: &'a [(StateRef, Vec<StateRef>)],
    pub batching: Option<Batching>,
}

impl Returning<'_> {
    pub fn graph(&self, is_reversed: bool) -> Result<Graph, Faults> {
        let (mut draft, mut gates) = (Draft::new(self.hosts), HashMap::new());
        requisites::add_local(&mut draft);
        for (waiter, awaited) in self.waits {
            let gate = *gates.entry(awaited).or_insert_with(|| gate(&mut draft, awaited));
            let condition = Condition::Requisite(RequisiteKind::Require, Source::Gate(gate));
            draft.add_condition(*waiter, condition);
        }
        let course = Course { is_reversed, exempt: self.checks.clone() };
        rollouts::add(&mut draft, self.batching, &course);
        std::mem::take(&mut draft.faults).or_else(())?;
        let orders = order::merge(&draft)?;
        Ok(draft.freeze(orders))
    }
}

fn gate(draft: &mut Draft<'_>, awaited: &[StateRef]) -> usize {
    let member = |states: &[StateRef]| Member {
        host: states[0].host,
        role: Role::Target,
        steps: states.iter().map(|it| it.step).collect(),
    };
    let members = Vec::from_iter(awaited.chunk_by(|a, b| a.host == b.host).map(member));
    let hosts = list_hosts(members.iter().map(|it| draft.hosts[it.host].id));
    let id = awaited.first().map_or("", |it| draft.chunk(*it).id.as_str());
    let rule = Rule::Requisite { kind: RequisiteKind::Require, needed: members.len() };
    draft.add_gate(rule, format!("the undo of {id} on {hosts}"), members, &Location::default())
}
