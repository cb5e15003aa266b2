//! Of the earlier states whose effects are not all known, those that may bring what a state lacks.
//!
//! This only chooses the names in a caveat. Whether there is one is decided elsewhere.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use saltmarsh_host_modules::packages::PackageAction;
use saltmarsh_host_modules::{Action, is_for_packages};
use saltmarsh_model::Value;
use saltmarsh_model::program::{Source, Step};

use super::reason::enumerate;

/// A shorter part of a package's name would be found in anything.
const SHORTEST_STEM: usize = 3;
/// Parts that say nothing of what a package is for.
const GENERAL_STEMS: [&str; 6] = ["server", "client", "common", "utils", "tools", "service"];

/// In order of how likely each is to bring something.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// It starts a service, or what it does is not known yet.
    #[default]
    Other,
    Command,
    Installation,
}

#[derive(Default)]
struct Work {
    kind: Kind,
    /// Its packages and services, in lower case.
    names: Vec<String>,
}

#[derive(Default)]
pub struct Bringers {
    steps: Vec<usize>,
    work: HashMap<usize, Work>,
}

impl Bringers {
    pub fn note_actions(&mut self, step: usize, actions: &[Action]) {
        for action in actions {
            let (kind, names) = match action {
                Action::Package(PackageAction::Install { packages, .. }) => {
                    (Kind::Installation, packages.iter().map(|it| &it.name).collect())
                }
                Action::Service(service) => (Kind::Other, vec![&service.name]),
                Action::Run(_)
                | Action::Script(_)
                | Action::Call(_)
                | Action::Assign(_)
                | Action::Extract(_) => (Kind::Command, Vec::new()),
                _ => continue,
            };
            let work = self.work.entry(step).or_default();
            work.kind = work.kind.max(kind);
            work.names.extend(names.into_iter().map(|name| name.to_ascii_lowercase()));
        }
    }

    /// The step has ended, and may do more than the plan can tell.
    pub fn admit(&mut self, step: usize) {
        self.work.entry(step).or_default();
        self.steps.push(step);
    }

    /// The IDs of those that may bring what `step` lacks, which `lack` may describe.
    pub fn likeliest(&self, steps: &[Step], step: usize, lack: &str) -> Option<String> {
        let task = &steps[step].task;
        let name = task.arguments.field("name").and_then(Value::as_str).unwrap_or_default();
        let is_unpackaged = task.function.starts_with("file.") && !is_for_packages(name.as_ref());
        let module = task.function.split('.').next().unwrap_or_default();
        self.best(steps, step, &format!("{module} {name} {lack}"), |kind| match kind {
            Kind::Installation if is_unpackaged => Some(Kind::Other),
            kind => Some(kind),
        })
    }

    /// The same among installations, for a path.
    pub fn package_for(&self, steps: &[Step], step: usize, path: &Path) -> Option<String> {
        let installs = |kind| Some(kind).filter(|kind| *kind == Kind::Installation);
        self.best(steps, step, &path.to_string_lossy(), installs)
    }

    /// One that `step` requires, or whose package or service `about` names, comes first. Where
    /// nothing tells them apart, all are named.
    fn best(
        &self,
        steps: &[Step],
        step: usize,
        about: &str,
        counts_as: impl Fn(Kind) -> Option<Kind>,
    ) -> Option<String> {
        let (required, about) = (requisites(steps, step), about.to_ascii_lowercase());
        let words: HashSet<&str> = stems(&about).collect();
        let rank = |&earlier: &usize| {
            let work = self.work.get(&earlier)?;
            let naming = work.names.iter().map(|name| naming(name, &about, &words)).max();
            let ties = naming.unwrap_or(0) + 2 * u8::from(required.contains(&earlier));
            Some(((ties, counts_as(work.kind)?), steps[earlier].id.as_str()))
        };
        let ranked = Vec::from_iter(self.steps.iter().rev().filter_map(rank));
        let best = ranked.iter().map(|(rank, _)| *rank).max()?;
        let mut seen = HashSet::new();
        let ids = ranked.iter().filter(|(rank, id)| *rank == best && seen.insert(*id));
        Some(enumerate(&Vec::from_iter(ids.map(|(_, id)| *id)), "or"))
    }
}

/// 2 if `about` has all of a package's name, and 1 if one has a word that starts one of the other's.
fn naming(name: &str, about: &str, words: &HashSet<&str>) -> u8 {
    let is_akin = |stem: &str| {
        let starts = |long: &str, short: &str| short.len() > 4 && long.starts_with(short);
        words.iter().any(|word| *word == stem || starts(word, stem) || starts(stem, word))
    };
    if about.contains(name) && stems(name).any(|stem| words.contains(stem)) {
        2
    } else {
        u8::from(stems(name).any(is_akin))
    }
}

fn stems(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|character: char| !character.is_ascii_alphabetic());
    words.filter(|word| word.len() >= SHORTEST_STEM && !GENERAL_STEMS.contains(word))
}

/// All that `step` waits for on its host, at any distance.
fn requisites(steps: &[Step], step: usize) -> HashSet<usize> {
    let (mut found, mut pending) = (HashSet::new(), vec![step]);
    while let Some(step) = pending.pop() {
        for condition in &steps[step].flow.conditions {
            match condition.source() {
                Source::Step(earlier) if earlier < step && found.insert(earlier) => {
                    pending.push(earlier);
                }
                _ => {}
            }
        }
    }
    found
}
