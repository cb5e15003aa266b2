//! The closing summary: root failures first, each with what it blocked, and then the counts.

use std::collections::HashSet;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use saltmarsh_fleet::event::{Cause, StateOutline, Stop};
use saltmarsh_fleet::graph::StateRef;
use saltmarsh_fleet::plan::Movement;
use saltmarsh_fleet::report::{HostReport, Report, RootCause};
use saltmarsh_fleet::{HostProblem, list_hosts};
use saltmarsh_model::duration::describe;
use saltmarsh_model::program::Mode;
use saltmarsh_model::wire::orphans::{LISTED, PRUNED};
use saltmarsh_model::{Outcome, Status};

use super::{Output, Style, Text, as_left, listing};

const CHAIN_SHOWN: usize = 8;
const DESTRUCTIVE_SHOWN: usize = 10;
const ORPHANS_SHOWN: usize = 30;
const COUNTED: [&[Status]; 11] = [
    &[Status::Failed],
    &[Status::TimedOut],
    &[Status::Cancelled],
    &[Status::Unknown],
    &[Status::Drifted],
    &[Status::Blocked],
    &[Status::NotRun, Status::Abandoned],
    &[Status::Changed],
    &[Status::WouldChange],
    &[Status::Undecided],
    &[Status::Unchanged, Status::Skipped],
];

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn problem(output: &Output, hosts: &str, problem: &HostProblem) -> Text {
    let mut text = output.text();
    text.put(Style::Bad, &format!("{hosts}: {}", problem.label()))
        .plain(": ")
        .plain(&output.secrets.text(&problem.cause))
        .end_line();
    text.block(4, Style::Plain, &output.secrets.text(&problem.remedy)).already_redacted();
    text
}

/// Each once, with the hosts that it is true of.
pub fn movements(output: &Output, moved: &[Movement]) -> Text {
    let mut grouped: IndexMap<&str, Vec<&str>> = IndexMap::new();
    moved.iter().for_each(|movement| {
        grouped.entry(&movement.what).or_default().extend(movement.host.as_deref())
    });
    let mut text = output.text();
    for (what, hosts) in grouped {
        let hosts = if hosts.is_empty() { String::new() } else { list_hosts(hosts) + ": " };
        text.plain("  ").put(Style::Strong, &hosts).plain(what).end_line();
    }
    text.put(Style::Faint, "  make a new plan, and review it").end_line();
    text
}

pub fn write(output: &Output, report: &Report, elapsed: Duration) -> Text {
    let mut text = output.text();
    let title = if report.mode == Mode::DryRun { "Summary of the dry run" } else { "Summary" };
    text.put(Style::Strong, title).end_line();
    text.append(&root_causes(output, report));
    if report.mode == Mode::DryRun {
        write_destructive(&mut text, report);
    }
    write_orphans(&mut text, report);
    text.append(&counts(output, report, elapsed)).already_redacted();
    text
}

/// In a long plan, they are easy to scroll past.
fn write_destructive(text: &mut Text, report: &Report) {
    let mut found: IndexMap<(&str, &str), IndexSet<&str>> = IndexMap::new();
    for host in report.targets() {
        for (state, result) in host.states().filter(|(_, result)| result.outcome.destructive) {
            let what = result.outcome.comment.lines().next().unwrap_or_default();
            found.entry((&state.id, what)).or_default().insert(&host.outline.id);
        }
    }
    for ((id, what), hosts) in found.iter().take(DESTRUCTIVE_SHOWN) {
        let hosts = list_hosts(hosts.iter().copied());
        text.plain("  ").put(Style::Bad, &format!("{hosts}: {id} is destructive")).plain("  ");
        text.plain(&console::truncate_str(what, 200, "…")).end_line();
    }
    if let Some(more @ 1..) = found.len().checked_sub(DESTRUCTIVE_SHOWN) {
        text.block(2, Style::Bad, &format!("and {}", count(more, "more destructive change")));
    }
}

/// Those that stay on their hosts. The others are changes like any.
fn write_orphans(text: &mut Text, report: &Report) {
    let mut found: IndexMap<(&str, &str), Vec<&str>> = IndexMap::new();
    let mut is_pruned = false;
    for host in report.targets() {
        for (state, result) in
            host.states().filter(|(state, it)| is_left_orphan(state, &it.outcome))
        {
            found.entry((&state.id, &result.outcome.comment)).or_default().push(&host.outline.id);
            is_pruned |= state.function == PRUNED;
        }
    }
    for ((id, comment), hosts) in found.iter().take(ORPHANS_SHOWN) {
        let hosts = list_hosts(hosts.iter().copied());
        text.plain("  ").put(Style::Wait, &format!("{hosts}: {id} is no longer declared"));
        text.plain("  ").plain(comment).end_line();
    }
    if let Some(more @ 1..) = found.len().checked_sub(ORPHANS_SHOWN) {
        text.block(2, Style::Wait, &format!("and {more} more, which --verbose lists"));
    }
    if !found.is_empty() {
        let hint = if is_pruned { "" } else { "--prune removes these, and " };
        text.block(4, Style::Faint, &format!("{hint}--forget stops listing them"));
    }
}

fn is_left_orphan(state: &StateOutline, outcome: &Outcome) -> bool {
    outcome.status == Status::Unchanged
        && (state.function == LISTED
            || state.function == PRUNED && outcome.comment.starts_with("kept"))
}

pub(super) fn counts(output: &Output, report: &Report, elapsed: Duration) -> Text {
    let mut text = output.text();
    let mut tallies: IndexMap<Text, Vec<&str>> = IndexMap::new();
    for host in report.targets() {
        tallies.entry(tally(output, host)).or_default().push(&host.outline.id);
    }
    let rows: Vec<(String, Text)> =
        tallies.into_iter().map(|(tally, hosts)| (list_hosts(hosts), tally)).collect();
    let width =
        rows.iter().map(|(hosts, _)| hosts.chars().count()).max().unwrap_or_default().min(40);
    for (hosts, tally) in rows {
        text.plain(&format!("  {hosts:width$}  ")).append(&tally).end_line();
    }

    let states = report.targets().map(|host| statuses(host).count()).sum();
    let (states, hosts) = (count(states, "state"), count(report.targets().count(), "host"));
    text.put(Style::Faint, &format!("  {states} on {hosts} in {}", describe(elapsed)));
    match report.stop {
        Some(Stop::Deadline) => text.put(Style::Bad, "; stopped by the deadline"),
        Some(Stop::Drift) => text.put(Style::Bad, "; stopped, as the plan no longer holds"),
        Some(_) => text.put(Style::Bad, "; interrupted"),
        None => &mut text,
    }
    .end_line()
    .already_redacted();
    text
}

pub(super) fn root_causes(output: &Output, report: &Report) -> Text {
    let mut text = output.text();
    // The same failure on many hosts is one entry.
    let mut groups: IndexMap<Text, (Vec<&str>, RootCause)> = IndexMap::new();
    for cause in report.root_causes() {
        let (Cause::State(StateRef { host, .. }) | Cause::Host(host)) = cause.root;
        let id = report.hosts[host].outline.id.as_str();
        let group = groups.entry(describe_root(output, report, cause.root, ""));
        let (hosts, all) = group
            .or_insert_with(|| (Vec::new(), RootCause { blocked: Vec::new(), ..cause.clone() }));
        hosts.push(id);
        all.blocked.extend(cause.blocked);
        if all.chain.len() < cause.chain.len() {
            (all.root, all.chain) = (cause.root, cause.chain);
        }
    }
    for (hosts, cause) in groups.into_values() {
        text.plain("  ").append(&describe_root(output, report, cause.root, &list_hosts(hosts)));
        write_blocked(&mut text, report, &cause);
    }
    text
}

fn describe_root(output: &Output, report: &Report, root: Cause, hosts: &str) -> Text {
    let mut text = output.text();
    match root {
        Cause::Host(host) => {
            report.hosts[host].problem.iter().for_each(|found| text = problem(output, hosts, found))
        }
        Cause::State(state) => {
            let (outline, outcome) =
                (report.outline(state), report.result(state).map(|result| &result.outcome));
            let word = outcome.map(|outcome| outcome.status).filter(|status| status.is_failure());
            let word = word.map_or("does not hold, and is outside the target", Status::word);
            text.put(Style::Bad, &format!("{hosts}: {} {word}", outline.id));
            text.put(Style::Faint, &format!("  {}  {}", outline.function, outline.location))
                .end_line();
            text.block(4, Style::Plain, &outcome.map(gist).unwrap_or_default());
        }
    }
    text
}

/// The start of the comment, and a command's last complaint.
fn gist(outcome: &Outcome) -> String {
    let stderr = outcome.changes.field("stderr").and_then(|stderr| stderr.as_str()?.lines().last());
    let stderr = stderr.map(as_left);
    let comment = as_left(&outcome.comment);
    let lines =
        comment.lines().take(3).chain(stderr.as_deref().filter(|line| !comment.contains(line)));
    lines.map(|line| console::truncate_str(line, 400, "…")).collect::<Vec<_>>().join("\n")
}

fn write_blocked(text: &mut Text, report: &Report, cause: &RootCause) {
    if cause.blocked.is_empty() {
        return;
    }
    let name = |state: &StateRef| {
        format!("{} on {}", report.outline(*state).id, report.hosts[state.host].outline.id)
    };
    let root = match &cause.root {
        Cause::State(state) => name(state),
        Cause::Host(host) => report.hosts[*host].outline.id.clone(),
    };
    let mut chain: Vec<String> =
        std::iter::once(root).chain(cause.chain.iter().map(name)).collect();
    if chain.len() > CHAIN_SHOWN {
        chain.splice(CHAIN_SHOWN / 2..chain.len() - CHAIN_SHOWN / 2, ["…".to_owned()]);
    }
    let hosts = cause.blocked.iter().map(|state| state.host).collect::<HashSet<_>>().len();
    let blocked =
        format!("blocked {} on {}: ", count(cause.blocked.len(), "state"), count(hosts, "host"));
    text.plain("    ").put(Style::Wait, &blocked).plain(&chain.join(" → ")).end_line();
}

/// Without the listeners that are sure to hear nothing.
fn statuses(host: &HostReport) -> impl Iterator<Item = Status> {
    let all = host.outline.states.iter().zip(&host.results).filter(|it| it.0.function != LISTED);
    let all = all.filter_map(|(_, result)| Some(listing::status(&result.as_ref()?.outcome)));
    all.filter(|status| *status != Status::Dormant)
}

fn tally(output: &Output, host: &HostReport) -> Text {
    let problem = host.problem.iter().map(|problem| (Style::Bad, problem.label()));
    let counts = COUNTED.iter().filter_map(|alike| {
        let number = statuses(host).filter(|status| alike.contains(status)).count();
        (number > 0).then(|| (Style::of(alike[0]), format!("{number} {}", alike[0].word())))
    });
    let destructive = host.states().filter(|(_, result)| result.outcome.destructive).count();
    let destructive = (destructive > 0).then(|| (Style::Bad, format!("{destructive} destructive")));
    let mut text = output.text();
    for (style, part) in problem.chain(counts).chain(destructive) {
        let separator = if text.is_empty() { "" } else { ", " };
        text.plain(separator).put(style, &part);
    }
    if text.is_empty() {
        text.put(Style::Faint, "no states");
    }
    text
}
