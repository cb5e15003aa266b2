//! What an admin should know about the states that are left out.

use std::collections::HashSet;
use std::fmt::Display;

use indexmap::{IndexMap, IndexSet};
use saltmarsh_model::program::Source;
use saltmarsh_model::{Diagnostic, Location, Severity, near_name, wildcard};

use super::Filter;
use super::choice::{States, declared_id, is_named, members};
use crate::graph::{Role, Rule, StateRef};
use crate::{Faults, list_hosts};

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// A glob that matches nothing is an error, as a slip in `--skip` would run the very state that
/// it was to spare.
pub fn on_globs(states: States<'_>, filter: &Filter, missing: &[&str]) -> Result<Faults, Faults> {
    let (mut errors, mut warnings) = (Faults::default(), Faults::default());
    let is_target = |state: &StateRef| states.hosts[state.host].role == Role::Target;
    let has_targets = states.hosts.iter().any(|host| host.role == Role::Target);
    for (flag, globs) in [("--only", &filter.only), ("--skip", &filter.skip)] {
        let all = || states.all().filter(|state| flag == "--skip" || is_target(state));
        for glob in globs.iter().filter(|_| has_targets) {
            if all().any(|state| is_named(states.chunk(state), std::slice::from_ref(glob))) {
                continue;
            }
            let message = format!("`{flag} {glob}` matches the ID of no state");
            let mut fault = Diagnostic::error(message).help(hint(states, glob));
            if !missing.is_empty() {
                let hosts = list_hosts(missing.iter().copied());
                fault = fault.note(format!("the states of {hosts} are not known"));
            }
            match flag == "--only" && !missing.is_empty() {
                true => warnings.add_general(Diagnostic { severity: Severity::Warning, ..fault }),
                false => errors.add_general(fault),
            }
        }
    }
    errors.or_else(warnings)
}

fn hint(states: States<'_>, glob: &str) -> String {
    let chunks = || states.all().map(|state| states.chunk(state));
    let ids = IndexSet::<&str>::from_iter(chunks().map(declared_id));
    let stem = glob.trim_matches('*');
    let by_name = || chunks().find(|it| wildcard::matches(glob, &it.name)).map(declared_id);
    let by_part = || ids.iter().copied().find(|id| !stem.is_empty() && id.contains(stem));
    // A slip in the part before a star is found among the IDs' beginnings.
    let by_beginning = || {
        let prefix = glob.strip_suffix('*')?;
        near_name(prefix, ids.iter().filter_map(|id| id.get(..prefix.len())))
    };
    let near = by_name().or_else(|| near_name(stem, ids.iter().copied())).or_else(by_part);
    match near.map(str::to_owned).or_else(|| by_beginning().map(|it| format!("{it}*"))) {
        Some(near) if near != glob => format!("did you mean `{near}`?"),
        _ => "`show graph` lists the IDs of the target's states".to_owned(),
    }
}

/// For each ID that is skipped, the states that stay and have a requisite on it.
pub fn on_dependents(
    states: States<'_>,
    kept: &[Vec<bool>],
    skipped: &HashSet<StateRef>,
) -> Faults {
    let is_kept = |state: &StateRef| kept[state.host][state.step];
    let mut found = IndexMap::<&str, (&Location, IndexSet<_>)>::new();
    let mut note = |state: StateRef, dependent| {
        let chunk = states.chunk(state);
        found.entry(&chunk.id).or_insert((&chunk.location, IndexSet::new())).1.insert(dependent);
    };
    for (state, kind, source) in states.graph.requisites().filter(|it| is_kept(&it.0)) {
        if let Source::Step(step) = source
            && skipped.contains(&StateRef { step, ..state })
        {
            note(StateRef { step, ..state }, (declared_id(states.chunk(state)), kind.keyword()));
        }
    }
    for gate in &states.graph.gates {
        let Rule::Requisite { kind, .. } = gate.rule else { continue };
        let waiters = gate.waiters.iter().filter(|state| is_kept(state));
        let ids = IndexSet::<&str>::from_iter(waiters.map(|&it| declared_id(states.chunk(it))));
        for member in members(gate).filter(|member| skipped.contains(member)) {
            ids.iter().for_each(|&id| note(member, (id, kind.keyword())));
        }
    }
    let mut remarks = Faults::default();
    for (id, (location, dependents)) in found {
        let dependents = list(dependents.iter().map(|(id, keyword)| format!("{id} ({keyword})")));
        let message = format!("`{id}` is skipped, and these depend on it: {dependents}");
        let note = "they stay in the run, and take it as having succeeded without a change";
        remarks.add_general(Diagnostic::warning(message).at(location.clone()).note(note));
    }
    remarks
}

/// A rollout that has lost its health check goes on where it would have stopped.
pub fn on_rollouts(states: States<'_>, kept: &[Vec<bool>], skipped: &HashSet<StateRef>) -> Faults {
    let mut groups: IndexMap<&str, (bool, IndexSet<&str>)> = IndexMap::new();
    for (host, own) in states.hosts.iter().enumerate().filter(|it| it.1.role == Role::Target) {
        let steps = states.graph.orders[host].iter().enumerate();
        let steps = IndexMap::<usize, usize>::from_iter(steps.map(|(step, &chunk)| (chunk, step)));
        for (chunk, rollout) in own.rollouts {
            let (step, (runs, lost)) = (steps[chunk], groups.entry(&rollout.group).or_default());
            *runs |= kept[host][step];
            if !kept[host][step] && !skipped.contains(&StateRef { host, step }) {
                lost.insert(&own.chunks[*chunk].id);
            }
        }
    }
    let mut remarks = Faults::default();
    for (group, (runs, lost)) in groups {
        if runs && !lost.is_empty() {
            let message = format!("the rollout {group} goes on without {}", list(lost));
            let help = "name them with --only too, if they check a batch before the next enters";
            remarks.add_general(Diagnostic::warning(message).help(help));
        }
    }
    remarks
}
