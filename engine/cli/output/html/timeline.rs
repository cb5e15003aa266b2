//! When each state ran, a row for each host.

use std::collections::HashSet;
use std::time::Duration;

use saltmarsh_fleet::graph::StateRef;
use saltmarsh_fleet::report::Report;
use saltmarsh_model::duration::describe;

use super::{class, escape, hosts_attribute};
use crate::output::{Style, Text};

/// A state that changed nothing is drawn only if it took this share of the run.
const VISIBLE_SHARE: f64 = 0.002;
const CRITICAL_SHARE: f64 = 0.01;

pub fn write(report: &Report) -> String {
    let total = report.duration().max(Duration::from_millis(1));
    let critical: HashSet<StateRef> = report.critical_path().into_iter().collect();
    let bar = |state: StateRef| {
        let (span, status) = (report.span(state)?, report.result(state)?.outcome.status);
        let (left, width) =
            (span.start.div_duration_f64(total), (span.end - span.start).div_duration_f64(total));
        let style = Style::of(status);
        (width >= VISIBLE_SHARE || style == Style::Change || style == Style::Bad).then(|| {
            let critical = if critical.contains(&state) { " critical" } else { "" };
            let title = escape(&format!("{}: {}, {}", report.outline(state).id, status.word(), describe(span.end - span.start)));
            let (class, left, width) = (class(style), left * 100.0, width * 100.0);
            format!("<i class=\"{class}{critical}\" style=\"left:{left:.2}%;width:{width:.2}%\" title=\"{title}\"></i>")
        })
    };
    let rows = report.hosts.iter().enumerate().filter(|(_, host)| !host.results.is_empty()).map(|(host, seen)| {
        let bars: String = (0..seen.results.len()).filter_map(|step| bar(StateRef { host, step })).collect();
        let (hosts, id) = (hosts_attribute([seen.outline.id.as_str()]), escape(&seen.outline.id));
        format!("<div class=\"row\" {hosts}><span>{id}</span><div class=\"track\">{bars}</div></div>\n")
    });
    let axis: String =
        (0..=4).map(|quarter| format!("<div>{}</div>", describe(total / 4 * quarter))).collect();
    let axis = format!(
        "<div class=\"row faint\"><span>outlined: critical path</span><div class=\"axis\">{axis}</div></div>"
    );
    format!("<div class=\"panel\">{axis}\n{}</div>", rows.collect::<String>())
}

/// The states on it that took a real share of the time, and those where it changes host.
pub fn critical_path(report: &Report) -> Text {
    let (path, total) = (report.critical_path(), report.duration());
    let mut text = Text::default();
    for (place, &state) in path.iter().enumerate() {
        let took = report.span(state).map(|span| span.end - span.start).unwrap_or_default();
        let crosses =
            path[place.saturating_sub(1)..].iter().take(3).any(|other| other.host != state.host);
        if crosses || took >= total.mul_f64(CRITICAL_SHARE) {
            let (id, host) = (&report.outline(state).id, &report.hosts[state.host].outline.id);
            text.put(Style::Strong, &format!("{:>7}", describe(took)))
                .plain(&format!("  {id} on {host}"))
                .end_line();
        }
    }
    text
}
