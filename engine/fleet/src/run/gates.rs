//! Tells hosts what they wait for across the fleet: open gates, and debts that are paid.

use saltmarsh_model::program::{Debt, Source};
use saltmarsh_model::wire::ToRunner;
use saltmarsh_model::{Outcome, RequisiteKind};

use super::Run;
use crate::event::{Cause, Event};
use crate::graph::{Role, Rule, StateRef};
use crate::list_hosts;
use crate::schedule::Opened;

impl Run<'_> {
    pub(super) fn announce(&mut self, opened: Vec<Opened>) {
        for opened in opened {
            let Opened { gate, standing, .. } = opened;
            let message = ToRunner::Gate { gate, standing, reason: self.reason(&opened) };
            let mut hosts: Vec<usize> =
                self.job.graph.gates[gate].waiters.iter().map(|state| state.host).collect();
            hosts.dedup();
            hosts
                .into_iter()
                .filter(|&host| self.hosts[host].active)
                .for_each(|host| self.send(host, &message));
        }
    }

    /// Tells a new runner of the gates that had opened for the old one.
    pub(super) fn repeat_gates(&self, host: usize) {
        let gates =
            self.job.graph.conditions[host].iter().flatten().map(|condition| condition.source());
        for opened in gates.filter_map(|source| {
            if let Source::Gate(gate) = source { self.scheduler.opened(gate) } else { None }
        }) {
            self.send(
                host,
                &ToRunner::Gate {
                    gate: opened.gate,
                    standing: opened.standing,
                    reason: self.reason(&opened),
                },
            );
        }
    }

    pub(super) fn show_wait(&mut self, state: StateRef, gate: usize) {
        if self.scheduler.opened(gate).is_none() {
            let hosts = self
                .scheduler
                .awaited_hosts(gate)
                .map(|host| self.job.fleet.host(host).id.as_str());
            let (what, hosts) = (self.job.graph.gates[gate].label.clone(), list_hosts(hosts));
            (self.emit)(Event::Waiting { state, what, hosts });
        }
    }

    /// Notes the debts that a change has made, and has those that `state` has paid struck out.
    pub(super) fn settle_debts(&mut self, state: StateRef, outcome: &Outcome) {
        if self.hosts[state.host].keeps_lock && !outcome.changes.is_empty() {
            for (debtor, watcher) in self.watches.watchers.get(&state).into_iter().flatten() {
                let debts =
                    self.watches.debts.entry((debtor.host, watcher.identity.clone())).or_default();
                debts.push((state.host, Debt { watcher: watcher.clone(), cause: String::new() }));
            }
        }
        if self.watches.debts.is_empty() {
            return;
        }
        let debts =
            self.watches.debts.remove(&(state.host, self.job.identity(state))).unwrap_or_default();
        for (creditor, Debt { watcher, .. }) in debts {
            if self.hosts[creditor].keeps_lock && watcher.is_settled_by(outcome.status) {
                self.send(creditor, &ToRunner::Settle(watcher));
            }
        }
    }

    /// Why a gate blocks its waiters; otherwise just its name.
    fn reason(&self, opened: &Opened) -> String {
        let gate = &self.job.graph.gates[opened.gate];
        let blame = opened.culprit.map(|culprit| self.blame(culprit)).unwrap_or_default();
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
