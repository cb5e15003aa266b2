//! A job as its events and reports describe it.

use std::collections::HashSet;
use std::sync::Arc;

use saltmarsh_model::program::Source;

use super::Job;
use crate::event::{GateOutline, HostOutline, StateOutline};
use crate::graph::{Gate, Member, Role, Rule, StateRef};

impl Job {
    pub fn outline(&self) -> Vec<HostOutline> {
        // Of the exact size, as there is one for each state of the fleet.
        let states = |host: usize, count: usize| {
            let mut states = Vec::with_capacity(count);
            states
                .extend((0..count).filter_map(|step| self.state_outline(StateRef { host, step })));
            states
        };
        let outline = |(host, order): (usize, &Vec<usize>)| HostOutline {
            id: self.fleet.host(host).id.clone(),
            role: if self.hosts[host].targeted { Role::Target } else { self.hosts[host].role() },
            states: states(host, order.len()),
        };
        self.graph.orders.iter().enumerate().map(outline).collect()
    }

    pub(crate) fn gate_outlines(&self) -> Vec<GateOutline> {
        let stage_gates: HashSet<usize> =
            self.stages.iter().flat_map(|stage| &stage.gates).map(|(gate, _)| *gate).collect();
        let states = |member: &Member| {
            member
                .steps
                .iter()
                .map(|&step| StateRef { host: member.host, step })
                .collect::<Vec<_>>()
        };
        // The gates between an orchestration's stages are not batches of a rollout.
        let is_batch = |number| !stage_gates.contains(&number);
        let outline = |(number, gate): (usize, &Gate)| GateOutline {
            label: gate.label.clone(),
            rollout: if let Rule::Turn { rollout, .. } = &gate.rule
                && is_batch(number)
            {
                Some(rollout.clone())
            } else {
                None
            },
            members: gate.members.iter().flat_map(states).collect(),
            waiters: gate.waiters.clone(),
        };
        self.graph.gates.iter().enumerate().map(outline).collect()
    }

    fn state_outline(&self, state: StateRef) -> Option<StateOutline> {
        let (_, chunk, _) = self.state(state)?;
        let sources = self.graph.conditions[state.host][state.step]
            .iter()
            .map(|condition| condition.source());
        let earlier = |source| match source {
            Source::Step(step) if step < state.step => Some(step),
            _ => None,
        };
        let mut requisites: Vec<usize> = sources.filter_map(earlier).collect();
        requisites.shrink_to_fit();
        Some(StateOutline {
            id: chunk.id.clone(),
            name: chunk.name.clone(),
            function: if chunk.listener {
                format!("{}.mod_watch", chunk.module)
            } else {
                chunk.full_function()
            },
            sls: Arc::clone(&chunk.sls),
            location: chunk.location.clone(),
            requisites,
        })
    }
}
