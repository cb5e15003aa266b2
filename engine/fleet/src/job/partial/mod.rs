//! `--only` and `--skip`: a job with some of its states left out.
//!
//! Only the graph is narrowed. The chunks stay, so a folder with `clean` still spares the file of
//! a state that is left out.

mod choice;
mod remarks;

use std::collections::{HashMap, HashSet};

pub(super) use choice::Choice;
use indexmap::IndexSet;
use saltmarsh_model::Diagnostic;
use saltmarsh_model::program::{Source, Watcher};

use super::Job;
use crate::Faults;
use crate::graph::{Rule, StateRef};

/// Globs of state IDs. By default nothing is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    pub only: Vec<String>,
    pub skip: Vec<String>,
    #[doc(hidden)]
    pub orphans: Option<super::Orphans>,
}

impl Filter {
    pub fn new(only: Vec<String>, skip: Vec<String>) -> Self {
        Self { only, skip, orphans: None }
    }

    pub fn is_empty(&self) -> bool {
        self.only.is_empty() && self.skip.is_empty()
    }
}

/// For a state of the run, its watchers that are left out. A change makes them owe a reaction.
pub type LeftOutWatchers = HashMap<StateRef, Vec<Watcher>>;

impl Job {
    pub(super) fn narrow(mut self, filter: &Filter) -> Result<Self, Faults> {
        if filter.is_empty() {
            return Ok(self);
        }
        let hosts = super::host_states(&self.fleet, &self.hosts);
        let is_missing = |&(host, _): &(usize, _)| self.hosts[host].targeted;
        let missing = Vec::from_iter(self.problems().filter(is_missing).map(|it| hosts[it.0].id));
        let Choice { kept, mut remarks } = Choice::make(&self.graph, &hosts, filter, &missing)?;
        let (watchers, owing) = self.left_out_watchers(&kept);
        if !owing.is_empty() {
            let message = format!(
                "these states are left out, but react to states of this run: {}",
                remarks::list(&owing)
            );
            let note = "a reaction that becomes due waits for the next run that has them";
            remarks.add_general(Diagnostic::warning(message).note(note));
        }

        let (graph, places) = self.graph.narrowed(&kept);
        let moved = |(StateRef { host, step }, watchers)| {
            Some((StateRef { host, step: places[host][step]? }, watchers))
        };
        self.left_out_watchers = watchers.into_iter().filter_map(moved).collect();
        let members = graph.gates.iter().flat_map(|gate| &gate.members);
        let awaited: HashSet<usize> = members.map(|member| member.host).collect();
        for (index, host) in self.hosts.iter_mut().enumerate() {
            if !host.targeted && !awaited.contains(&index) {
                host.problem = None;
            }
        }
        self.graph = graph;
        self.remarks.merge(remarks);
        Ok(self)
    }

    /// Also returns their IDs.
    fn left_out_watchers(&self, kept: &[Vec<bool>]) -> (LeftOutWatchers, IndexSet<&str>) {
        let is_out = |state: &StateRef| !kept[state.host][state.step];
        let (mut watchers, mut ids) = (LeftOutWatchers::new(), IndexSet::new());
        let mut note = |watched: StateRef, state: StateRef, watcher: Watcher| {
            if !is_out(&watched) && self.hosts[watched.host].targeted {
                watchers.entry(watched).or_default().push(watcher);
                ids.extend(self.state(state).map(|(_, chunk, _)| chunk.id.as_str()));
            }
        };
        for (state, kind, source) in self.graph.requisites().filter(|it| is_out(&it.0)) {
            if let (Source::Step(step), Some(watcher)) = (source, self.watcher(state, kind)) {
                note(StateRef { step, ..state }, state, watcher);
            }
        }
        for gate in &self.graph.gates {
            let Rule::Requisite { kind, .. } = gate.rule else { continue };
            for &state in gate.waiters.iter().filter(|state| is_out(state)) {
                let Some(watcher) = self.watcher(state, kind) else { continue };
                let host = Some(self.fleet.host(state.host).id.clone());
                for watched in choice::members(gate) {
                    note(watched, state, Watcher { host: host.clone(), ..watcher.clone() });
                }
            }
        }
        (watchers, ids)
    }
}
