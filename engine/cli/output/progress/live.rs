//! The lines that are redrawn on a terminal.

use std::collections::BTreeMap;

use console::Term;
use saltmarsh_fleet::graph::StateRef;
use saltmarsh_fleet::report::Report;
use saltmarsh_model::duration::describe;

use super::Activity;
use crate::output::summary::count;
use crate::output::{Output, Style, Text};

const MAX_LINES: usize = 20;
const BAR: usize = 12;

pub struct Screen<'a> {
    output: &'a Output,
    drawn: usize,
}

impl<'a> Screen<'a> {
    pub fn new(output: &'a Output) -> Self {
        Self { output, drawn: 0 }
    }

    /// Lines are cut to the terminal's size, as one that wrapped or scrolled could not be erased.
    pub fn draw(&mut self, lines: &[Text]) {
        let output = self.output;
        // The terminal is paused or slow, and the frame would be out of date when it was shown.
        if output.stderr.is_behind() {
            return;
        }
        let (rows, columns) = Term::stderr().size();
        let lines = &lines[..lines.len().min(usize::from(rows).saturating_sub(1))];
        let mut frame = self.eraser();
        for line in lines {
            let line = line
                .clone()
                .already_redacted()
                .render(output.colour_messages, &output.secrets)
                .replace('\t', " ");
            frame += &console::truncate_str(&line, usize::from(columns).saturating_sub(1), "…");
            frame.push('\n');
        }
        output.write_stderr(frame);
        self.drawn = lines.len();
    }

    pub fn clear(&mut self) {
        if self.drawn > 0 {
            self.output.write_stderr(self.eraser());
        }
    }

    fn eraser(&mut self) -> String {
        match std::mem::take(&mut self.drawn) {
            0 => String::new(),
            drawn => format!("\r\x1b[{drawn}A\x1b[J"),
        }
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.clear();
    }
}

/// In a large fleet, only the hosts that have been at one state the longest.
pub fn lines(
    output: &Output,
    report: &Report,
    finished: &[usize],
    busy: &BTreeMap<StateRef, Activity>,
) -> Vec<Text> {
    let total = |host: usize| report.hosts[host].results.len();
    let activity = |host| {
        busy.range(StateRef { host, step: 0 }..StateRef { host: host + 1, step: 0 }).next_back()
    };
    let mut hosts: Vec<usize> = (0..finished.len()).filter(|&host| total(host) > 0).collect();
    let (all, done) =
        (hosts.len(), hosts.iter().filter(|&&host| finished[host] == total(host)).count());
    if all > MAX_LINES {
        hosts.retain(|&host| finished[host] < total(host));
        hosts.sort_by_cached_key(|&host| {
            activity(host).map_or((true, None), |(_, a)| (a.note.is_some(), Some(a.since)))
        });
        hosts.truncate(MAX_LINES);
        hosts.sort_unstable();
    }

    let id = |host: usize| &report.hosts[host].outline.id;
    let width =
        hosts.iter().map(|&host| id(host).chars().count()).max().unwrap_or_default().min(32);
    let mut lines = vec![
        output.text().put(Style::Strong, &format!("{done} of {} done", count(all, "host"))).clone(),
    ];
    for host in hosts {
        let filled = BAR * finished[host] / total(host);
        let mut line = output.text();
        line.plain(&format!("  {:width$} ", id(host)));
        line.put(Style::Added, &"━".repeat(filled)).put(Style::Faint, &"─".repeat(BAR - filled));
        line.plain(&format!(" {}/{}", finished[host], total(host)));
        if let Some((state, activity)) = activity(host) {
            let age = std::time::Duration::from_secs(activity.since.elapsed().as_secs());
            line.plain("  ").plain(&report.outline(*state).id);
            line.put(
                Style::Faint,
                &if age.is_zero() { String::new() } else { format!(" {}", describe(age)) },
            );
            line.plain("  ").put(Style::Wait, activity.note.as_deref().unwrap_or_default());
            if let (None, Some(printed)) = (&activity.note, &activity.printed) {
                line.put(Style::Faint, printed);
            }
        }
        lines.push(line);
    }
    lines
}
