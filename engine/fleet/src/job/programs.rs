//! Cuts each host's program out of the graph.

use std::collections::HashMap;

use saltmarsh_model::identity::Identity;
use saltmarsh_model::program::{Condition, Debt, Flow, Source, Step, Supply, Watcher};
use saltmarsh_model::{Chunk, RequisiteKind};

use super::work::Work;
use super::{Job, Prepared};
use crate::graph::{Role, Rule, StateRef};

/// Which states watch states of other hosts, and what they owe them.
#[derive(Default)]
pub struct CrossHostWatches {
    /// For each state that a gate waits for, its watchers beyond that gate.
    pub watchers: HashMap<StateRef, Vec<(StateRef, Watcher)>>,
    /// By the host and identity of the state that owes them: each debt, and whose journal has it.
    pub debts: HashMap<(usize, String), Vec<(usize, Debt)>>,
}

impl Job {
    /// The state's chunk and work. A state exists only on a prepared host.
    pub(crate) fn state(&self, state: StateRef) -> Option<(&Prepared, &Chunk, &Work)> {
        let prepared = self.hosts.get(state.host)?.prepared.as_deref()?;
        let chunk = *self.graph.orders[state.host].get(state.step)?;
        Some((prepared, &prepared.chunks[chunk], &prepared.works[chunk]))
    }

    /// The name of a state in journals. It has the `name` only if it must, so that mending a
    /// command loses no debt.
    pub(crate) fn identity(&self, state: StateRef) -> String {
        let Some((_, chunk, work)) = self.state(state) else { return String::new() };
        // Each stage that has the state owes its own reactions. A plain run inherits them all.
        if let Some(repeat) =
            self.repeats.get(&(state.host, self.graph.orders[state.host][state.step]))
        {
            let is_secret = self.fleet.secrets().text(&repeat.id) != repeat.id;
            let name = if work.shares_id { chunk.name.as_str() } else { "" };
            let name = format!("{name} in {}", repeat.stage);
            return Identity::write(&chunk.module, &repeat.id, is_secret, Some(&name));
        }
        let is_secret = self.fleet.secrets().text(&chunk.id) != chunk.id;
        Identity::write(&chunk.module, &chunk.id, is_secret, work.shares_id.then_some(&chunk.name))
    }

    pub(crate) fn cross_host_watches(&self) -> CrossHostWatches {
        let mut watches = CrossHostWatches::default();
        for gate in &self.graph.gates {
            let as_watcher = |waiter: &StateRef| match gate.rule {
                Rule::Requisite { kind, .. } => Some((*waiter, self.watcher(*waiter, kind)?)),
                Rule::Turn { .. } => None,
            };
            let watching: Vec<(StateRef, Watcher)> =
                gate.waiters.iter().filter_map(as_watcher).collect();
            for member in &gate.members {
                let seen_from_member = watching.iter().map(|(waiter, watcher)| {
                    // Even on the member's own host, as only the controller sees which members failed.
                    let host = Some(self.fleet.host(waiter.host).id.clone());
                    (*waiter, Watcher { host, ..watcher.clone() })
                });
                for &step in &member.steps {
                    let state = StateRef { host: member.host, step };
                    watches.watchers.entry(state).or_default().extend(seen_from_member.clone());
                }
            }
        }

        // A debt can be struck out only on a host that this run may change.
        let targets = (0..self.hosts.len()).filter(|&host| self.hosts[host].role() == Role::Target);
        let places: HashMap<&String, usize> =
            targets.clone().map(|host| (&self.fleet.host(host).id, host)).collect();
        let mut identities: HashMap<usize, Vec<Identity>> = HashMap::new();
        for creditor in targets {
            for debt in self.fleet.reached(creditor).map_or(&[][..], |contact| &contact.debts) {
                if let Some(&debtor) = debt.watcher.host.as_ref().and_then(|id| places.get(id)) {
                    let cause = format!("{} on {}", debt.cause, self.fleet.host(creditor).id);
                    let state = |step| StateRef { host: debtor, step };
                    let identities = identities.entry(debtor).or_insert_with(|| {
                        let steps = 0..self.graph.orders[debtor].len();
                        steps.map(|step| Identity::read(&self.identity(state(step)))).collect()
                    });
                    for heir in Identity::read(&debt.watcher.identity).heirs(identities) {
                        let owed = watches.debts.entry((debtor, self.identity(state(heir))));
                        let debt = Debt { watcher: debt.watcher.clone(), cause: cause.clone() };
                        owed.or_default().push((creditor, debt));
                    }
                }
            }
        }
        watches
    }

    pub(crate) fn steps(&self, host: usize, watches: &CrossHostWatches) -> Vec<Step> {
        let conditions = &self.graph.conditions[host];
        let mut steps: Vec<Step> = (0..conditions.len())
            .filter_map(|step| self.step(StateRef { host, step }, watches))
            .collect();
        for (step, conditions) in conditions.iter().enumerate() {
            for condition in conditions {
                if let Condition::Requisite(kind, Source::Step(watched)) = *condition {
                    steps[watched].watchers.extend(self.watcher(StateRef { host, step }, kind));
                }
            }
        }
        steps
    }

    fn step(&self, state: StateRef, watches: &CrossHostWatches) -> Option<Step> {
        let (_, chunk, work) = self.state(state)?;
        let identity = self.identity(state);
        let debts = watches.debts.get(&(state.host, identity.clone()));
        let beyond = watches.watchers.get(&state);
        let mut task = work.task.clone();
        // Those of a state in Python tell a dry run what it is about.
        if matches!(task.supply, Supply::Delegated { .. }) && work.plugin.is_none() {
            task.arguments = Default::default();
        }
        Some(Step {
            // The runner writes it in its journal.
            id: self.fleet.secrets().text(&chunk.id).into(),
            identity,
            flow: Flow {
                conditions: self.graph.conditions[state.host][state.step].clone(),
                parallel: work.parallel,
                failhard: work.failhard,
                listener: chunk.listener,
            },
            task,
            watchers: (beyond.into_iter().flatten().map(|(_, watcher)| watcher))
                .chain(self.left_out_watchers.get(&state).into_iter().flatten())
                .cloned()
                .collect(),
            owed: debts.and_then(|debts| debts.first()).map(|(_, debt)| debt.cause.clone()),
            awaited: beyond.is_some(),
            promise: None,
        })
    }

    /// `state` as a watcher, if a requisite of this kind makes it react.
    pub(super) fn watcher(&self, state: StateRef, kind: RequisiteKind) -> Option<Watcher> {
        use RequisiteKind::{Listen, OnChanges, OnChangesAny, Watch, WatchAny};
        let onchanges = matches!(kind, OnChanges | OnChangesAny);
        let reacts =
            matches!(kind, Watch | WatchAny | Listen) && self.state(state)?.2.function?.reacts();
        (onchanges || reacts).then(|| Watcher {
            host: None,
            identity: self.identity(state),
            onchanges,
        })
    }
}
