//! Shows a run as it goes: a redrawn line for each host on a terminal, plain lines in a pipe.

mod live;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use saltmarsh_fleet::event::{Event, Stop};
use saltmarsh_fleet::graph::{Role, StateRef};
use saltmarsh_fleet::report::Report;
use saltmarsh_model::Status;
use saltmarsh_model::duration::describe;
use saltmarsh_model::program::Mode;

use super::{Output, Style};

/// In a pipe, a slow state is mentioned after this long, and again each time its age has doubled.
const FIRST_MENTION: Duration = Duration::from_secs(5);

pub struct Progress<'a> {
    output: &'a Output,
    /// The states that are running or waiting.
    busy: BTreeMap<StateRef, Activity>,
    /// For each host, how many of its states have finished.
    finished: Vec<usize>,
    screen: Option<live::Screen<'a>>,
}

struct Activity {
    since: Instant,
    /// What it waits for.
    note: Option<String>,
    /// The last line that its command has printed.
    printed: Option<String>,
    next_mention: Duration,
}

impl<'a> Progress<'a> {
    pub fn new(output: &'a Output) -> Self {
        Self {
            output,
            busy: BTreeMap::new(),
            finished: Vec::new(),
            screen: output.live.then(|| live::Screen::new(output)),
        }
    }

    /// `report` has every event before this one.
    pub fn show(&mut self, event: &Event, report: &Report) {
        match event {
            Event::Began { hosts, .. } => self.finished = vec![0; hosts.len()],
            Event::Started(state) => drop(self.busy.insert(*state, Activity::new())),
            Event::Waiting { state, what, hosts } => {
                self.note(*state, format!("waiting on {hosts} for {what}"), report)
            }
            Event::Progress { state, text } => self.note(*state, text.clone(), report),
            Event::Finished { state, outcome, .. } => {
                self.busy.remove(state);
                self.finished[state.host] += 1;
                let status = outcome.status;
                let is_news =
                    status.is_root_failure() || status == Status::Changed && self.screen.is_none();
                if is_news
                    && report.mode == Mode::Apply
                    && report.hosts[state.host].outline.role == Role::Target
                {
                    let said = format!("{} ({})", status.word(), describe(outcome.duration));
                    self.state_line(*state, Style::of(status), &said, report);
                }
            }
            Event::HostFailed { host, problem } => {
                let id = &report.hosts[*host].outline.id;
                self.line(Style::Bad, &format!("{id}: {}: {}", problem.label(), problem.cause));
            }
            Event::Stopping(stop) => self.line(Style::Change, stopping(*stop)),
        }
    }

    /// With `follow` every line is shown, and else the last one beside its state.
    pub fn printed(&mut self, state: StateRef, text: &str, follow: bool, report: &Report) {
        if follow {
            let (host, id) = (&report.hosts[state.host].outline.id, &report.outline(state).id);
            self.screen.iter_mut().for_each(live::Screen::clear);
            self.output.follow(&format!("{host}: {id}"), text);
        } else if let Some(activity) = self.busy.get_mut(&state) {
            activity.printed = text.lines().next_back().map(|line| line.trim().to_owned());
        }
    }

    pub fn tick(&mut self, report: &Report) {
        if let Some(screen) = &mut self.screen {
            return screen.draw(&live::lines(self.output, report, &self.finished, &self.busy));
        }
        let mut slow = Vec::new();
        for (state, activity) in &mut self.busy {
            if activity.since.elapsed() >= activity.next_mention && activity.note.is_none() {
                let said = activity.printed.as_ref().map(|line| format!(": {line}"));
                let age = describe(activity.next_mention);
                slow.push((*state, format!("running for {age}{}", said.unwrap_or_default())));
                activity.next_mention *= 2;
            }
        }
        slow.into_iter()
            .for_each(|(state, said)| self.state_line(state, Style::Faint, &said, report));
    }

    fn note(&mut self, state: StateRef, note: String, report: &Report) {
        if self.screen.is_none() {
            self.state_line(state, Style::Wait, &note, report);
        }
        self.busy.entry(state).or_insert_with(Activity::new).note = Some(note);
    }

    fn state_line(&mut self, state: StateRef, style: Style, said: &str, report: &Report) {
        let (host, id) = (&report.hosts[state.host].outline.id, &report.outline(state).id);
        self.line(style, &format!("{host}: {id}: {said}"));
    }

    fn line(&mut self, style: Style, line: &str) {
        self.screen.iter_mut().for_each(live::Screen::clear);
        let Output { stderr, colour_messages, secrets, .. } = self.output;
        let mut text = self.output.text();
        stderr.offer(
            text.put(style, line).end_line().already_redacted().render(*colour_messages, secrets),
        );
    }
}

impl Output {
    /// Lines that `source` has printed, which are redacted already.
    pub fn follow(&self, source: &str, lines: &str) {
        let mut text = self.text();
        for line in lines.lines().filter(|line| !line.is_empty()) {
            text.put(Style::Faint, &format!("{source} | ")).plain(line).end_line();
        }
        self.stderr.offer(text.already_redacted().render(self.colour_messages, &self.secrets));
    }
}

impl Activity {
    fn new() -> Self {
        Self { since: Instant::now(), note: None, printed: None, next_mention: FIRST_MENTION }
    }
}

fn stopping(stop: Stop) -> &'static str {
    match stop {
        Stop::Drain => "interrupted: running states will finish; press Ctrl-C again to cancel them",
        Stop::Cancel => "cancelling the running states; a package transaction is left to finish",
        Stop::Drift => {
            "a state cannot keep to the plan: running states will finish, and no more start"
        }
        Stop::Deadline => "the deadline has passed: cancelling the running states",
    }
}
