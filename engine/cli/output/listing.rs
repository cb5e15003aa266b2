//! What a report has to tell, in the sections that text, Markdown and HTML all show.

use indexmap::IndexMap;
use saltmarsh_fleet::event::{GateOutline, StateOutline};
use saltmarsh_fleet::graph::StateRef;
use saltmarsh_fleet::list_hosts;
use saltmarsh_fleet::report::{HostReport, Report};
use saltmarsh_fleet::stored::Origin;
use saltmarsh_model::duration::describe;
use saltmarsh_model::program::Mode;
use saltmarsh_model::{Outcome, Status};

use super::summary::count;
use super::{Style, Text, changes};

/// A long row of blocked states says no more than its first few.
const BLOCKED_SHOWN: usize = 5;
const BATCHES_SHOWN: usize = 12;

/// The results that just these hosts have in common.
pub struct Section<'a> {
    pub hosts: Vec<&'a str>,
    pub body: Text,
}

/// Each result is shown once, under the hosts that have it.
pub fn sections(report: &Report, verbose: bool) -> Vec<Section<'_>> {
    let mut entries: IndexMap<Text, Vec<&str>> = IndexMap::new();
    for host in report.targets() {
        for entry in host_entries(host, verbose) {
            let hosts = entries.entry(entry).or_default();
            if hosts.last() != Some(&host.outline.id.as_str()) {
                hosts.push(&host.outline.id);
            }
        }
    }
    let mut sections: IndexMap<Vec<&str>, Text> = IndexMap::new();
    for (entry, hosts) in entries {
        sections.entry(hosts).or_default().append(&entry);
    }
    let mut sections: Vec<Section> =
        sections.into_iter().map(|(hosts, body)| Section { hosts, body }).collect();
    sections.sort_by_key(|section| std::cmp::Reverse(section.hosts.len()));
    sections
}

pub fn heading(hosts: &[&str]) -> String {
    match hosts.len() {
        1 => hosts.concat(),
        many @ ..=20 => format!("{} ({many} hosts)", hosts.join(", ")),
        many => format!("{} ({many} hosts)", list_hosts(hosts.iter().copied())),
    }
}

fn host_entries(host: &HostReport, verbose: bool) -> Vec<Text> {
    let (mut entries, mut blocked) = (Vec::new(), 0);
    for (state, result) in host.outline.states.iter().zip(&host.results) {
        let Some(outcome) = result.as_ref().map(|result| &result.outcome) else { continue };
        blocked += usize::from(outcome.status == Status::Blocked);
        let shown = match outcome.status {
            _ if outcome.caveat.is_some() => true,
            Status::Dormant => false,
            Status::Unchanged | Status::Skipped | Status::NotRun | Status::Abandoned => verbose,
            Status::Blocked => verbose || blocked <= BLOCKED_SHOWN,
            _ => true,
        };
        entries.extend(shown.then(|| entry(state, outcome, verbose)));
    }
    if blocked > BLOCKED_SHOWN && !verbose {
        entries.push(
            Text::default()
                .block(2, Style::Wait, &format!("… {} more blocked", blocked - BLOCKED_SHOWN))
                .clone(),
        );
    }
    entries
}

fn entry(state: &StateOutline, outcome: &Outcome, timed: bool) -> Text {
    let status = outcome.status;
    let destroys = outcome.destructive && !status.is_failure();
    let (mark, style) = match status {
        _ if destroys => ("-", Style::Bad),
        Status::Changed | Status::WouldChange => ("~", Style::Change),
        _ if status.is_root_failure() => ("✗", Style::Bad),
        _ if status.is_failure() => ("·", Style::Wait),
        _ if status == Status::Undecided || outcome.caveat.is_some() => ("?", Style::Wait),
        _ => ("=", Style::Faint),
    };
    let mut text = Text::default();
    text.plain("  ")
        .put(style, &format!("{mark} {}", state.id))
        .plain("  ")
        .put(Style::Faint, &state.function);
    if destroys {
        text.plain("  ").put(Style::Bad, "destructive");
    } else if status.is_failure() {
        text.plain("  ")
            .put(style, status.word())
            .plain("  ")
            .put(Style::Faint, &state.location.to_string());
    }
    if timed {
        text.plain("  ").put(Style::Faint, &describe(outcome.duration));
    }
    text.end_line().block(6, Style::Plain, &outcome.comment);
    text.block(6, Style::Wait, outcome.caveat.as_deref().unwrap_or_default());
    if outcome.changes.field("known after").is_none() {
        changes::write(&mut text, &outcome.changes, 6);
    }
    text
}

/// For a plan: who waits for whom, and the batches of each rollout.
pub fn order(report: &Report) -> Text {
    let hosts = |states: &[StateRef]| {
        let mut hosts: Vec<usize> = states.iter().map(|state| state.host).collect();
        hosts.dedup();
        list_hosts(hosts.into_iter().map(|host| report.hosts[host].outline.id.as_str()))
    };
    let mut text = Text::default();
    let mut rollouts: IndexMap<&str, Vec<&GateOutline>> = IndexMap::new();
    for gate in report.gates.iter().filter(|_| report.mode == Mode::DryRun) {
        match &gate.rollout {
            Some(rollout) => rollouts.entry(rollout).or_default().push(gate),
            None if gate.members.is_empty() => {}
            None => {
                let ids: indexmap::IndexSet<&str> =
                    gate.waiters.iter().map(|state| report.outline(*state).id.as_str()).collect();
                let waits = format!(
                    "{} on {} waits for {}",
                    list_hosts(ids),
                    hosts(&gate.waiters),
                    gate.label
                );
                text.plain("  ").plain(&waits).end_line();
            }
        }
    }
    for (rollout, gates) in rollouts {
        let batches = gates
            .iter()
            .take(1)
            .map(|gate| &gate.members)
            .chain(gates.iter().map(|gate| &gate.waiters));
        text.plain(&format!("  {rollout}, in {} batches:", gates.len() + 1)).end_line();
        for (batch, number) in batches.zip(1..=BATCHES_SHOWN) {
            text.plain(&format!("    batch {number}: {}", hosts(batch))).end_line();
        }
        if gates.len() >= BATCHES_SHOWN {
            text.plain(&format!("    and {} more", gates.len() + 1 - BATCHES_SHOWN)).end_line();
        }
    }
    text
}

pub fn title(report: &Report, origin: &Origin) -> String {
    let kind = if report.mode == Mode::DryRun { "Plan" } else { "Run" };
    format!("{kind} of {} on {}", origin.states.join(", "), count(report.targets().count(), "host"))
}

pub fn byline(origin: &Origin) -> String {
    let dirty = if origin.dirty { " with uncommitted changes" } else { "" };
    let commit = origin
        .commit
        .as_ref()
        .map(|commit| format!(", commit {commit:.12}{dirty}"))
        .unwrap_or_default();
    format!("{}, by {} at {}{commit}", origin.id, origin.who, origin.time)
}
