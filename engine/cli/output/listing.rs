//! What a report has to tell, in the sections that text, Markdown and HTML all show.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use saltmarsh_fleet::event::{GateOutline, StateOutline};
use saltmarsh_fleet::graph::{Role, StateRef};
use saltmarsh_fleet::list_hosts;
use saltmarsh_fleet::report::{HostReport, Report};
use saltmarsh_model::duration::describe;
use saltmarsh_model::program::Mode;
use saltmarsh_model::{Outcome, Status};

use super::summary::count;
use super::{Style, Text, as_left, changes, sequence, tense};

/// A long row of blocked states says no more than its first few.
const BLOCKED_SHOWN: usize = 5;
const BATCHES_SHOWN: usize = 12;

/// One state's result, as it is shown.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Entry {
    pub kind: Kind,
    pub style: Style,
    /// Its mark and its ID.
    pub label: String,
    /// The rest of its first line.
    pub remarks: Text,
    pub body: Text,
}

/// In the order of their claim on a reviewer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Failure,
    Destructive,
    Diff,
    Other,
    Blocked,
}

/// Results that follow each other on just these hosts.
pub struct Section<'a> {
    pub hosts: Vec<&'a str>,
    pub entries: Vec<Entry>,
}

impl Entry {
    pub fn headline(&self) -> Text {
        Text::default().put(self.style, &self.label).append(&self.remarks).clone()
    }
}

impl Section<'_> {
    /// With at most `lines` under each entry.
    pub fn text(&self, lines: usize) -> Text {
        let mut text = Text::default();
        for entry in &self.entries {
            text.plain("  ").append(&entry.headline()).end_line();
            text.append(&entry.body.first_lines(lines));
            if let Some(more @ 1..) = entry.body.lines().count().checked_sub(lines) {
                let more = count(more, "more line");
                text.block(6, Style::Wait, &format!("[{more}: see `saltmarsh show plan`]"));
            }
        }
        text
    }
}

/// A state that holds now, but may not at its turn, is not known to be unchanged.
pub fn status(outcome: &Outcome) -> Status {
    match outcome.status {
        Status::Unchanged | Status::Skipped | Status::Dormant if outcome.caveat.is_some() => {
            Status::Undecided
        }
        status => status,
    }
}

/// Each result once, under the hosts that have it, in the order in which they happen.
pub fn sections(report: &Report, verbose: bool) -> Vec<Section<'_>> {
    // A host may have the same result twice, as from `names`. The number tells those apart.
    let mut entries: IndexSet<(Entry, usize)> = IndexSet::new();
    let mut numbered = |host: &HostReport| {
        let mut own = HashSet::new();
        let mut number = |entry: Entry| {
            let mut numbers = (0..).map(|repeat| entries.insert_full((entry.clone(), repeat)).0);
            numbers.find(|number| own.insert(*number))
        };
        let found = host_entries(host, report.mode, verbose).into_iter();
        Vec::from_iter(found.map(|entry| number(entry?)))
    };
    let steps = Vec::from_iter(report.hosts.iter().map(&mut numbered));
    let mut sections: Vec<Section> = Vec::new();
    for (number, hosts) in sequence::merge(&steps, &report.gates) {
        let hosts = Vec::from_iter(hosts.iter().map(|&it| report.hosts[it].outline.id.as_str()));
        let entry = entries[number].0.clone();
        match sections.last_mut().filter(|last| last.hosts == hosts) {
            Some(last) => last.entries.push(entry),
            None => sections.push(Section { hosts, entries: vec![entry] }),
        }
    }
    sections
}

pub fn heading(hosts: &[&str]) -> String {
    match hosts.len() {
        1 => hosts.concat(),
        many @ ..=20 => format!("{} ({many} hosts)", hosts.join(", ")),
        many => format!("{} ({many} hosts)", list_hosts(hosts.iter().copied())),
    }
}

/// One for each step, and perhaps one more that stands for the rest of the blocked.
fn host_entries(host: &HostReport, mode: Mode, verbose: bool) -> Vec<Option<Entry>> {
    let (mut entries, mut blocked) = (vec![None; host.results.len()], 0);
    if host.outline.role != Role::Target {
        return entries;
    }
    for (step, (state, result)) in host.outline.states.iter().zip(&host.results).enumerate() {
        let Some(outcome) = result.as_ref().map(|result| &result.outcome) else { continue };
        blocked += usize::from(outcome.status == Status::Blocked);
        let shown = match outcome.status {
            _ if outcome.caveat.is_some() => true,
            Status::Dormant => false,
            Status::Unchanged | Status::Skipped | Status::NotRun | Status::Abandoned => verbose,
            Status::Blocked => verbose || blocked <= BLOCKED_SHOWN,
            _ => true,
        };
        entries[step] = shown.then(|| entry(state, outcome, mode, verbose));
    }
    if blocked > BLOCKED_SHOWN && !verbose {
        let label = format!("… {} more blocked", blocked - BLOCKED_SHOWN);
        let (remarks, body) = Default::default();
        entries.push(Some(Entry { kind: Kind::Blocked, style: Style::Wait, label, remarks, body }));
    }
    entries
}

fn entry(state: &StateOutline, outcome: &Outcome, mode: Mode, timed: bool) -> Entry {
    let status = status(outcome);
    let destroys = outcome.destructive && !status.is_failure();
    let plain = if changes::has_diff(&outcome.changes) { Kind::Diff } else { Kind::Other };
    let (mark, style, kind) = match status {
        _ if destroys => ("-", Style::Bad, Kind::Destructive),
        Status::Changed | Status::WouldChange => ("~", Style::Change, plain),
        _ if status.is_root_failure() => ("✗", Style::Bad, Kind::Failure),
        _ if status.is_failure() => ("·", Style::Wait, Kind::Blocked),
        Status::Undecided => ("?", Style::Wait, plain),
        _ => ("=", Style::Faint, plain),
    };
    let mut remarks = Text::default();
    remarks.plain("  ").put(Style::Faint, &state.function);
    if destroys {
        remarks.plain("  ").put(Style::Bad, "destructive");
    } else if status.is_failure() {
        remarks.plain("  ").put(style, status.word());
        remarks.plain("  ").put(Style::Faint, &state.location.to_string());
    }
    if timed {
        remarks.plain("  ").put(Style::Faint, &describe(outcome.duration));
    }
    let mut body = Text::default();
    // A failure quotes what a program printed. Other comments may quote a command line.
    let comment = outcome.comment.as_str();
    body.block(
        6,
        Style::Plain,
        &if status.is_failure() { as_left(comment) } else { comment.into() },
    );
    let caveat = outcome.caveat.as_deref().filter(|caveat| !outcome.comment.ends_with(caveat));
    body.block(6, Style::Wait, caveat.unwrap_or_default());
    if mode == Mode::Apply {
        changes::write(&mut body, &outcome.changes, 6);
    } else if outcome.changes.field("known after").is_none() {
        changes::write(&mut body, &tense::planned(&outcome.changes, &outcome.comment), 6);
    } else {
        changes::write_intent(&mut body, &outcome.changes, 6);
    }
    Entry { kind, style, label: format!("{mark} {}", state.id), remarks, body }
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
                let ids: IndexSet<&str> =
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
