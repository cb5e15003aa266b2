//! What each host did, or would do. Hosts with the same results are shown once.

use indexmap::IndexMap;
use saltmarsh_fleet::event::StateOutline;
use saltmarsh_fleet::report::{HostReport, Report};
use saltmarsh_model::{Outcome, Status};

use super::summary::count;
use super::{Output, Style, Text, changes};

/// A long row of blocked states says no more than its first few.
const BLOCKED_SHOWN: usize = 5;

pub fn write(output: &Output, report: &Report, verbose: bool) -> Text {
    let mut groups: IndexMap<Text, Vec<&str>> = IndexMap::new();
    for host in report.targets() {
        groups.entry(host_results(output, host, verbose)).or_default().push(&host.outline.id);
    }
    let mut text = output.text();
    for (body, hosts) in groups.iter().filter(|(body, _)| !body.is_empty()) {
        text.put(Style::Strong, &hosts.join(", "));
        if hosts.len() > 1 {
            text.put(Style::Faint, &format!("  ({} alike)", count(hosts.len(), "host")));
        }
        text.end_line().append(body).end_line();
    }
    text
}

fn host_results(output: &Output, host: &HostReport, verbose: bool) -> Text {
    let mut text = output.text();
    let (mut blocked, mut folded) = (0, 0);
    for (state, result) in host.states() {
        let shown = match result.outcome.status {
            _ if verbose => true,
            Status::Unchanged | Status::Skipped => false,
            Status::NotRun | Status::Abandoned => continue,
            Status::Blocked => {
                blocked += 1;
                if blocked > BLOCKED_SHOWN {
                    continue;
                }
                true
            }
            _ => true,
        };
        if shown {
            write_state(&mut text, state, &result.outcome);
        } else {
            folded += 1;
        }
    }
    if blocked > BLOCKED_SHOWN {
        text.block(2, Style::Wait, &format!("… {} more blocked", blocked - BLOCKED_SHOWN));
    }
    if folded > 0 && !text.is_empty() {
        text.block(2, Style::Faint, &format!("… {folded} unchanged"));
    }
    text
}

fn write_state(text: &mut Text, state: &StateOutline, outcome: &Outcome) {
    let status = outcome.status;
    let destroys = outcome.destructive && !status.is_failure();
    let (mark, style) = match status {
        _ if destroys => ("-", Style::Bad),
        Status::Changed | Status::WouldChange => ("~", Style::Change),
        Status::Undecided => ("?", Style::Wait),
        _ if status.is_root_failure() => ("✗", Style::Bad),
        _ if status.is_failure() => ("·", Style::Wait),
        _ => ("=", Style::Faint),
    };
    text.plain("  ")
        .put(style, mark)
        .plain(" ")
        .put(style, &state.id)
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
    text.end_line().block(6, Style::Plain, &outcome.comment);
    if let Some(caveat) = &outcome.caveat {
        text.block(6, Style::Wait, caveat);
    }
    if status != Status::Undecided {
        changes::write(text, &outcome.changes, 6);
    }
}
