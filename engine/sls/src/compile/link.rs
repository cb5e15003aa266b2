//! Resolves each requisite to the states that it names.

use std::collections::HashSet;

use saltmarsh_model::{Diagnostic, Location, RemoteRequisite, Requisite, RequisiteKind, wildcard};

use super::expand::States;
use super::requisite::{Item, Keyword};
use super::{Index, Problems};
use crate::limits;

/// Looking for a near name reads every state, so only the first few faults get one.
const SUGGESTIONS: usize = 20;

pub fn too_many_requisites(location: &Location) -> Diagnostic {
    let message = format!("a host has more than the limit of {} requisites", limits::REQUISITES);
    Diagnostic::error(message).at(location.clone())
}

pub fn link(states: &mut States, problems: &mut Problems) {
    let mut linker = Linker {
        index: Index::new(&states.chunks),
        local: Vec::new(),
        remote: Vec::new(),
        known: HashSet::new(),
        problems,
    };
    for (state, details) in states.details.iter().enumerate() {
        for (keyword, items) in &details.lists {
            let linked = items.iter().try_for_each(|item| linker.add(state, *keyword, item));
            if linker.problems.keep(linked).is_none() {
                return;
            }
        }
    }
    let Linker { local, remote, .. } = linker;
    for (state, requisite) in local {
        if let Some(chunk) = states.chunks.get_mut(state) {
            // Most have one, and these are kept for every state of a fleet.
            chunk.requisites.reserve_exact(usize::from(chunk.requisites.is_empty()));
            chunk.requisites.push(requisite);
        }
    }
    for (state, requisite) in remote {
        if let Some(chunk) = states.chunks.get_mut(state) {
            chunk.remote_requisites.push(requisite);
        }
    }
}

struct Linker<'a> {
    index: Index<'a>,
    /// Each with the state that it belongs to.
    local: Vec<(usize, Requisite)>,
    remote: Vec<(usize, RemoteRequisite)>,
    known: HashSet<(usize, RequisiteKind, usize)>,
    problems: &'a mut Problems,
}

impl Linker<'_> {
    fn add(&mut self, state: usize, keyword: Keyword, item: &Item) -> Result<(), Diagnostic> {
        let (kind, inverted) = match keyword {
            Keyword::Forward(kind) => (kind, false),
            Keyword::Inverted(kind) if !item.turned => (kind, true),
            _ => return Ok(()),
        };
        let location = &item.location;
        if let Some(remote) = &item.remote {
            let (reference, location) = (item.reference.clone(), location.clone());
            let (hosts, need) = (remote.hosts.clone(), remote.need);
            let requisite = RemoteRequisite { kind, inverted, reference, hosts, need, location };
            self.remote.push((state, requisite));
            return Ok(());
        }
        let found = self.index.find(&item.reference);
        if found.is_empty() {
            self.report_missing(kind, inverted, item);
        }
        if self.local.len() + found.len() > limits::REQUISITES {
            return Err(too_many_requisites(location));
        }
        for other in found {
            let (owner, target) = if inverted { (other, state) } else { (state, other) };
            self.connect(owner, kind, target, location);
            if kind == RequisiteKind::Prereq {
                self.connect(target, RequisiteKind::Prerequired, owner, location);
            }
        }
        Ok(())
    }

    fn connect(&mut self, owner: usize, kind: RequisiteKind, target: usize, location: &Location) {
        if self.known.insert((owner, kind, target)) {
            self.local.push((owner, Requisite { kind, target, location: location.clone() }));
        }
    }

    fn report_missing(&mut self, kind: RequisiteKind, inverted: bool, item: &Item) {
        let reference = &item.reference;
        let is_sls = reference.module == "sls";
        if is_sls && wildcard::is_pattern(&reference.pattern) {
            return;
        }
        let shown = if item.bare { reference.pattern.clone() } else { reference.to_string() };
        let keyword = format!("{}{}", kind.keyword(), if inverted { "_in" } else { "" });
        let message = format!("`{keyword}` names `{shown}`, which matches no state");
        // Salt lets these pass without a word, and trees depend on that.
        let tolerated = item.dispensable
            || inverted && is_sls
            || item.bare && (inverted || kind == RequisiteKind::Listen);
        let (mut problem, list) = match tolerated {
            true => (Diagnostic::warning(message), &mut self.problems.warnings),
            false => (Diagnostic::error(message), &mut self.problems.errors),
        };
        if let Some(near) = (list.len() < SUGGESTIONS).then(|| self.index.near(reference)).flatten()
        {
            problem = problem.help(format!("did you mean `{near}`?"));
        } else if is_sls {
            problem = problem.help("include that SLS, and see that it declares a state");
        }
        list.push(problem.at(item.location.clone()));
    }
}
