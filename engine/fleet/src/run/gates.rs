//! Tells hosts when a gate that they wait at has opened, and why it blocks them if it does.

use std::collections::BTreeSet;

use saltmarsh_model::RequisiteKind;
use saltmarsh_model::program::Source;
use saltmarsh_model::wire::ToRunner;

use super::state::Run;
use crate::event::{Cause, Event};
use crate::graph::{Role, Rule, StateRef};
use crate::list_hosts;
use crate::schedule::Opened;

impl Run<'_> {
    pub fn announce(&mut self, opened: Vec<Opened>) {
        self.scheduler.decide_stages(&self.job.stages);
        for opened in opened {
            // A stage's verdict has replaced what its gates said.
            let opened = self.scheduler.opened(opened.gate).unwrap_or(opened);
            let (gate, message) = (opened.gate, self.gate_message(&opened));
            let mut hosts: Vec<usize> =
                self.job.graph.gates[gate].waiters.iter().map(|state| state.host).collect();
            hosts.dedup();
            hosts
                .into_iter()
                .filter(|&host| self.hosts[host].active)
                .for_each(|host| self.send(host, &message));
        }
    }

    /// Tells a runner of the gates that opened before it got its program.
    pub fn repeat_gates(&mut self, host: usize) {
        self.scheduler.decide_stages(&self.job.stages);
        let conditions = self.job.graph.conditions[host].iter().flatten();
        let gates = conditions.filter_map(|condition| match condition.source() {
            Source::Gate(gate) => Some(gate),
            Source::Step(_) => None,
        });
        let gates: BTreeSet<usize> = gates.collect();
        for opened in gates.into_iter().filter_map(|gate| self.scheduler.opened(gate)) {
            self.send(host, &self.gate_message(&opened));
        }
    }

    fn gate_message(&self, opened: &Opened) -> ToRunner {
        ToRunner::Gate { gate: opened.gate, standing: opened.standing, reason: self.reason(opened) }
    }

    pub fn show_wait(&mut self, state: StateRef, gate: usize) {
        if self.scheduler.opened(gate).is_none() {
            let hosts = self
                .scheduler
                .awaited_hosts(gate)
                .map(|host| self.job.fleet.host(host).id.as_str());
            let (what, hosts) = (self.job.graph.gates[gate].label.clone(), list_hosts(hosts));
            (self.emit)(Event::Waiting { state, what, hosts });
        }
    }

    /// Why a gate blocks its waiters; otherwise just its name.
    fn reason(&self, opened: &Opened) -> String {
        let gate = &self.job.graph.gates[opened.gate];
        let blame = opened.culprit.map(|culprit| self.blame(culprit)).unwrap_or_default();
        if let Some((stage, ground)) = self.scheduler.stage_at(opened.gate) {
            let [stage, ground] =
                [stage, ground.unwrap_or(stage)].map(|it| &self.job.stages[it].id);
            return match opened.culprit {
                Some(_) => format!("stage {stage} cannot run, as stage {ground} failed: {blame}"),
                None => format!("stage {ground}"),
            };
        }
        match &gate.rule {
            _ if !opened.standing.failed => gate.label.clone(),
            Rule::Requisite { kind: RequisiteKind::OnFail, .. } => gate.label.clone(),
            Rule::Requisite { needed, .. } if gate.members.len() > 1 => {
                let (label, hosts) = (&gate.label, gate.members.len());
                format!("its requisite {label} must hold on {needed} of {hosts} hosts, but {blame}")
            }
            Rule::Requisite { .. } => format!("its requisite {} is not met: {blame}", gate.label),
            Rule::Turn { rollout, max_fail, .. } => {
                format!(
                    "{rollout} stopped: {blame}; failed hosts: {}, max_fail: {max_fail}",
                    opened.failures
                )
            }
        }
    }

    fn blame(&self, culprit: Cause) -> String {
        match culprit {
            Cause::Host(host) => format!("{} could not be reached", self.job.fleet.host(host).id),
            Cause::State(StateRef { host, .. }) if self.hosts[host].is_locked_out => {
                format!("{} took no new login", self.job.fleet.host(host).id)
            }
            Cause::State(state) => {
                let id = self.job.state(state).map_or("", |(_, chunk, _)| &chunk.id);
                let host = &self.job.fleet.host(state.host).id;
                match self.job.hosts[state.host].role() {
                    Role::Observed => {
                        format!("{id} does not hold on {host}, which is outside the target")
                    }
                    _ => format!("{id} did not succeed on {host}"),
                }
            }
        }
    }
}
