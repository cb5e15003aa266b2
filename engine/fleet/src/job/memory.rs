//! What a job asks its hosts to remember, and where it relies on that.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::history::{Heading, Remember, Section, Terms};
use saltmarsh_model::options::{Rollout, Share, Undoing};
use saltmarsh_model::program::{Condition, Step};
use saltmarsh_model::{Diagnostic, Map, RequisiteKind};

use super::Job;
use crate::graph::{Gate, Role, Rule, StateRef};
use crate::report::Report;
use crate::{Faults, locked};

const RUNS: usize = 10;
const MEGABYTES: usize = 256;
const WHOLE_RUN: &str = "--batch";

/// A state's own words on undo.
#[derive(Clone, Default, PartialEq, serde::Serialize)]
pub struct Keywords {
    keeps_nothing: bool,
    command: Option<String>,
    /// The `on_failure` of its rollout.
    undoes_section: Option<bool>,
}

#[derive(Default)]
pub struct Memory {
    /// The run that this job takes back.
    pub undoes: Option<String>,
    /// Without one, the hosts remember nothing.
    heading: Mutex<Option<Heading>>,
    batching: Option<Section>,
    sections: Vec<Section>,
    /// For each state in a rollout, a place in `sections`.
    places: HashMap<StateRef, usize>,
    /// The sections with `on_failure: undo`.
    guarded: HashSet<usize>,
    /// The identities and terms of the delegated states whose hosts have been given their programs.
    visits: Mutex<HashMap<StateRef, (String, Terms)>>,
}

impl Keywords {
    pub fn extract(arguments: &mut Map) -> Result<Option<Box<Self>>, Vec<ArgumentError>> {
        let Undoing { undoable, undo } = Undoing::extract(arguments)?;
        let refusal = match &undo {
            Some(_) if !undoable => Some("`undo` and `undoable: false` exclude each other"),
            Some(command) if command.trim().is_empty() => Some("`undo` must be a command"),
            _ => None,
        };
        if let Some(refusal) = refusal {
            return Err(vec![ArgumentError::new("undo", refusal)]);
        }
        let undoes_section = arguments.field("rollout").and_then(Rollout::undoes_on_failure);
        let keywords = Self { keeps_nothing: !undoable, command: undo, undoes_section };
        Ok((keywords != Self::default()).then(|| keywords.into()))
    }
}

impl Job {
    /// From now on, the hosts remember this job's changes as the run `id`.
    #[doc(hidden)]
    pub fn remember_as(&self, id: &str, who: &str) {
        *locked(&self.memory.heading) = Some(Heading {
            run: id.into(),
            who: who.into(),
            started: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_secs()),
            undoes: self.memory.undoes.clone(),
            batching: self.memory.batching.clone(),
        });
    }

    /// The hosts that `on_failure: undo` takes back after `report`, each with its first step to go.
    #[doc(hidden)]
    pub fn failed_sections(&self, report: &Report) -> Vec<(usize, usize)> {
        let first_to_go = |host: usize| {
            // Such a host has taken the whole run back by itself.
            let is_locked_out = report.hosts[host].problem.iter().any(|it| it.is_lockout());
            if is_locked_out && self.fleet.compatibility().undo_on_lockout {
                return None;
            }
            let has_failed = |state: &StateRef| {
                report.result(*state).is_some_and(|it| it.outcome.status.is_failure())
            };
            let mut states = (0..self.graph.orders[host].len()).map(|step| StateRef { host, step });
            if self.undoes_whole_run() {
                return states.any(|it| has_failed(&it)).then_some(0);
            }
            let failed =
                states.clone().filter(has_failed).filter_map(|it| self.guarded_section(it));
            let failed: HashSet<usize> = failed.collect();
            states.position(|it| self.guarded_section(it).is_some_and(|it| failed.contains(&it)))
        };
        let targets = (0..self.hosts.len()).filter(|&host| self.hosts[host].role() == Role::Target);
        targets.filter_map(|host| Some((host, first_to_go(host)?))).collect()
    }

    pub(crate) fn remember(&self) -> Option<Remember> {
        let settings = self.fleet.compatibility();
        let megabytes = settings.history_megabytes.unwrap_or(MEGABYTES) as u64;
        let remember = Remember {
            heading: locked(&self.memory.heading).clone()?,
            runs: settings.history_runs.unwrap_or(RUNS),
            size: megabytes.saturating_mul(1 << 20),
        };
        (remember.runs > 0 || self.memory.undoes.is_some()).then_some(remember)
    }

    /// Those of a host's `steps` that are not the default ones.
    pub(crate) fn terms(&self, host: usize, steps: &[Step]) -> Vec<(usize, Terms)> {
        let mut is_relied_on =
            self.fleet.compatibility().undo_on_lockout || self.undoes_whole_run();
        let mut all = Vec::new();
        for (number, step) in steps.iter().enumerate() {
            let state = StateRef { host, step: number };
            let Some((_, _, work)) = self.state(state) else { continue };
            // What follows the start of a section goes back with it.
            is_relied_on |= self.guarded_section(state).is_some();
            let keywords = work.undoing.as_deref();
            let terms = Terms {
                keeps_nothing: keywords.is_some_and(|it| it.keeps_nothing),
                is_relied_on,
                command: keywords.and_then(|it| it.command.clone()),
                section: self.memory.places.get(&state).map(|&it| self.memory.sections[it].clone()),
                delegate: work.placement.delegate().map(|it| self.fleet.host(it).id.clone()),
                ..Terms::default()
            };
            if terms.delegate.is_some() {
                let is_watcher = step.flow.conditions.iter().any(sets_off);
                let abroad = Terms { is_watcher, watchers: step.watchers.clone(), ..terms.clone() };
                locked(&self.memory.visits).insert(state, (step.identity.clone(), abroad));
            }
            all.extend((terms != Terms::default()).then_some((number, terms)));
        }
        all
    }

    /// The identity and the terms that a delegated state has on its delegate.
    pub(crate) fn terms_of_visit(&self, state: StateRef) -> (String, Terms) {
        locked(&self.memory.visits).get(&state).cloned().unwrap_or_default()
    }

    /// An undo's first steps on a host look for changes. What they find stops only that host.
    pub(crate) fn is_undo_check(&self, state: StateRef) -> bool {
        self.memory.undoes.is_some()
            && self.state(state).is_some_and(|it| it.1.function == super::undo::CHECK)
    }

    /// Finds the sections, and lets those that are undone on failure stop at the first.
    pub(super) fn settle_memory(mut self) -> Result<Self, Faults> {
        self.find_rollouts()?;
        self.find_batches();
        let (settings, is_whole) = (self.fleet.compatibility(), self.undoes_whole_run());
        let is_relied_on = is_whole || settings.undo_on_lockout || !self.memory.guarded.is_empty();
        if is_relied_on
            && (settings.history_runs == Some(0) || settings.history_megabytes == Some(0))
        {
            let setting = if settings.history_runs == Some(0) { "runs" } else { "size" };
            let needs = if settings.undo_on_lockout { "lockout" } else { "on_failure" };
            let message = format!("`{needs}: undo` needs a history, and `history_{setting}` is 0");
            return Err(Diagnostic::error(message).into());
        }
        for gate in self.batch_gates() {
            let is_guarded = is_whole || self.is_guarded(&self.graph.gates[gate]);
            if let Rule::Turn { rollout, max_fail, .. } = &mut self.graph.gates[gate].rule
                && is_guarded
                && std::mem::take(max_fail) > 0
            {
                self.remarks.add_general(Diagnostic::warning(format!(
                    "{rollout} stops at the first failure in spite of `max_fail`, as `on_failure` is `undo`"
                )));
            }
        }
        Ok(self)
    }

    fn is_guarded(&self, gate: &Gate) -> bool {
        let Rule::Turn { rollout, .. } = &gate.rule else { return false };
        let mut groups = self.memory.guarded.iter().map(|&it| &self.memory.sections[it].group);
        // An orchestration may add its stage to the name.
        groups.any(|group| rollout.contains(&format!("rollout {group}")))
            && gate.waiters.iter().all(|it| self.guarded_section(*it).is_some())
    }

    fn find_rollouts(&mut self) -> Result<(), Faults> {
        let (mut groups, mut said) = (HashMap::new(), HashMap::new());
        let targets = self.hosts.iter().enumerate().filter(|(_, it)| it.targeted);
        for (host, prepared) in targets.filter_map(|(host, it)| Some((host, it.prepared.as_ref()?)))
        {
            let (memory, mut by_chunk) = (&mut self.memory, HashMap::new());
            for (chunk, Rollout { group, batch, max_fail }) in &prepared.rollouts {
                let place = *groups.entry(group).or_insert_with(|| {
                    let group = self.fleet.secrets().text(group).into();
                    memory.sections.push(Section { group, ..Section::default() });
                    memory.sections.len() - 1
                });
                let section = &mut memory.sections[place];
                section.batch = section.batch.take().or(batch.map(|it| it.to_string()));
                section.max_fail = section.max_fail.take().or(max_fail.map(|it| it.to_string()));
                by_chunk.insert(*chunk, place);
                let keywords = prepared.works[*chunk].undoing.as_ref();
                let Some(undoes) = keywords.and_then(|it| it.undoes_section) else { continue };
                let location = prepared.chunks[*chunk].location_of("rollout");
                let (first, first_location) = *said.entry(place).or_insert((undoes, location));
                if first != undoes {
                    let fault = Diagnostic::error(
                        "the states of one rollout group disagree on `on_failure`",
                    );
                    return Err(fault
                        .at(location.clone())
                        .label(first_location.clone(), "it is first set here")
                        .into());
                }
                memory.guarded.extend(undoes.then_some(place));
            }
            for (step, chunk) in self.graph.orders[host].iter().enumerate() {
                memory.places.extend(by_chunk.get(chunk).map(|&it| (StateRef { host, step }, it)));
            }
        }
        Ok(())
    }

    /// `--batch`, and the batches of an orchestration's stages, are known only by their gates.
    fn find_batches(&mut self) {
        let (gates, memory, mut stages) = (self.batch_gates(), &mut self.memory, HashMap::new());
        for gate in gates.into_iter().map(|it| &self.graph.gates[it]) {
            let Rule::Turn { rollout, max_fail, .. } = &gate.rule else { continue };
            let section = || Section {
                group: self.fleet.secrets().text(rollout).into(),
                batch: Some(Share::Hosts(gate.members.len()).to_string()),
                max_fail: Some(max_fail.to_string()),
            };
            if rollout == WHOLE_RUN {
                memory.batching.get_or_insert_with(section);
            } else if rollout.starts_with("stage ") {
                let place = *stages.entry(rollout).or_insert_with(|| {
                    memory.sections.push(section());
                    memory.sections.len() - 1
                });
                let members = gate.members.iter().flat_map(|member| {
                    member.steps.iter().map(|&step| StateRef { host: member.host, step })
                });
                for state in members.chain(gate.waiters.iter().copied()) {
                    memory.places.entry(state).or_insert(place);
                }
            }
        }
    }

    fn batch_gates(&self) -> Vec<usize> {
        let between_stages: HashSet<usize> =
            self.stages.iter().flat_map(|stage| &stage.gates).map(|(gate, _)| *gate).collect();
        let is_turn = |gate: &usize| matches!(self.graph.gates[*gate].rule, Rule::Turn { .. });
        (0..self.graph.gates.len())
            .filter(|it| is_turn(it) && !between_stages.contains(it))
            .collect()
    }

    /// An undo that fails is repeated, and never undone by itself.
    fn undoes_whole_run(&self) -> bool {
        self.fleet.compatibility().undo_on_failure && self.memory.undoes.is_none()
    }

    fn guarded_section(&self, state: StateRef) -> Option<usize> {
        self.memory.places.get(&state).copied().filter(|it| self.memory.guarded.contains(it))
    }
}

fn sets_off(condition: &Condition) -> bool {
    use RequisiteKind::{Listen, OnChanges, OnChangesAny, Watch, WatchAny};
    matches!(
        condition,
        Condition::Requisite(Watch | WatchAny | OnChanges | OnChangesAny | Listen, _)
    )
}
