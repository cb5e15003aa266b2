//! The end of `check`: which hosts can run, and what stops the rest.

use std::cmp::Reverse;
use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use saltmarsh_fleet::{Faults, is_unchecked, list_hosts};
use saltmarsh_model::{Location, Map, Severity, Value};
use saltmarsh_secrets::Secrets;

use crate::output::summary::count;
use crate::output::{Style, Text};

/// How many obstacles the text names. JSON has them all.
const SHOWN: usize = 10;

/// Each host is in one of the three lists, in inventory order.
pub struct Migration {
    can_run: Vec<String>,
    /// Nothing is known to stop them, but a part of their states could not be checked.
    not_checked: Vec<String>,
    stopped: Vec<String>,
    /// Most hosts first.
    obstacles: Vec<Obstacle>,
    /// The functions that go through `salt-call`, each with its hosts. Most hosts first.
    needs_salt: Vec<(String, Vec<String>)>,
}

/// The errors with one message.
struct Obstacle {
    message: String,
    hosts: Vec<String>,
    places: IndexSet<Location>,
}

impl Migration {
    /// `faults` are those met in compiling for `hosts`. One that names no host stops them all.
    pub fn of(
        hosts: &[String],
        faults: &Faults,
        mut needs_salt: Vec<(String, Vec<String>)>,
        secrets: &Secrets,
    ) -> Self {
        let (mut stopped, mut doubtful) = (HashSet::new(), HashSet::new());
        let mut by_message = IndexMap::<_, (HashSet<&String>, IndexSet<Location>)>::new();
        for (fault, named) in &faults.0 {
            let named = if named.is_empty() { hosts } else { named };
            if is_unchecked(fault) {
                doubtful.extend(named);
            } else if fault.severity == Severity::Error {
                stopped.extend(named);
                let mut fault = fault.clone();
                secrets.diagnostic(&mut fault);
                let (own, places) = by_message.entry(fault.message).or_default();
                own.extend(named);
                places.extend(fault.labels.first().map(|label| label.location.clone()));
            }
        }
        let those = |wanted: &dyn Fn(&String) -> bool| {
            Vec::from_iter(hosts.iter().filter(|host| wanted(host)).cloned())
        };
        let obstacle = |(message, (own, places)): (_, (HashSet<_>, _))| Obstacle {
            message,
            hosts: those(&|host| own.contains(host)),
            places,
        };
        let mut obstacles = Vec::from_iter(by_message.into_iter().map(obstacle));
        obstacles.retain(|it| !it.hosts.is_empty());
        obstacles.sort_by_key(|it| Reverse((it.hosts.len(), it.places.len())));
        needs_salt.sort_by_key(|(_, hosts)| Reverse(hosts.len()));
        Self {
            needs_salt,
            can_run: those(&|host| !stopped.contains(host) && !doubtful.contains(host)),
            not_checked: those(&|host| !stopped.contains(host) && doubtful.contains(host)),
            stopped: those(&|host| stopped.contains(host)),
            obstacles,
        }
    }

    pub fn write(&self, text: &mut Text) {
        let all = count(self.can_run.len() + self.not_checked.len() + self.stopped.len(), "host");
        for (hosts, style, words) in [
            (&self.can_run, Style::Good, "can run"),
            (&self.not_checked, Style::Wait, "may run, but could not be checked in full"),
            (&self.stopped, Style::Bad, "cannot run"),
        ] {
            if !hosts.is_empty() {
                let named = list_hosts(hosts.iter().map(String::as_str));
                text.put(style, &format!("{} of {all} {words}", hosts.len()));
                text.plain(&format!(": {named}")).end_line();
            }
        }
        let width = self.obstacles.first().map_or(0, |it| count(it.hosts.len(), "host").len());
        for Obstacle { message, hosts, places } in self.obstacles.iter().take(SHOWN) {
            let message = message.lines().next().unwrap_or_default();
            text.plain(&format!("  {:width$}  {message}", count(hosts.len(), "host")));
            match (places.first(), places.len()) {
                (None, _) => {}
                (Some(first), 1) => _ = text.put(Style::Faint, &format!(" ({first})")),
                (Some(first), all) => {
                    text.put(Style::Faint, &format!(" ({first} and {} more)", all - 1));
                }
            }
            text.end_line();
        }
        if let Some(more @ 1..) = self.obstacles.len().checked_sub(SHOWN) {
            text.plain(&format!("  and {more} more, which `--out json` lists")).end_line();
        }
        if !self.needs_salt.is_empty() {
            text.put(Style::Wait, "These still need Salt on the host:").end_line();
        }
        for (function, hosts) in &self.needs_salt {
            text.plain(&format!("  {function} ({})", count(hosts.len(), "host"))).end_line();
        }
    }

    pub fn data(&self) -> Map {
        let obstacle = |it: &Obstacle| {
            let places = Value::from_iter(it.places.iter().map(ToString::to_string));
            let obstacle = Map::new().with("message", &it.message);
            obstacle.with("hosts", it.hosts.clone()).with("places", places)
        };
        Map::new()
            .with("can_run", self.can_run.clone())
            .with("not_checked", self.not_checked.clone())
            .with("cannot_run", self.stopped.clone())
            .with("obstacles", Value::from_iter(self.obstacles.iter().map(obstacle)))
            .with("needs_salt", Map::from_iter(self.needs_salt.clone()))
    }
}
