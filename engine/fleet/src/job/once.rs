//! `run_once`: one host runs the state, and the others follow its result.
//!
//! A follower's state becomes one that requires the leader's and changes if that does. So it has
//! the gates, the debts and the forecasts of any requisite between hosts.

use std::collections::HashMap;
use std::sync::Arc;

use saltmarsh_model::RequisiteKind::{self, *};
use saltmarsh_model::{Chunk, Diagnostic, Reference, RemoteRequisite};

use super::work::Work;
use super::{JobHost, Placement, Prepared};
use crate::{Faults, Fleet};

/// A command may differ from host to host. Only `names` makes several states of one ID.
fn key(chunk: &Chunk, work: &Work) -> (String, String, Option<String>) {
    (chunk.module.clone(), chunk.id.clone(), work.shares_id.then(|| chunk.name.clone()))
}

/// `matches` gains an expression for each leader.
pub fn elect(
    fleet: &Fleet,
    hosts: &mut [JobHost],
    matches: &mut HashMap<String, Vec<usize>>,
) -> Result<(), Faults> {
    let (mut leaders, mut faults) = (HashMap::new(), Faults::default());
    for (host, entry) in hosts.iter_mut().enumerate().filter(|(_, entry)| entry.targeted) {
        let Some(Prepared { chunks, works, .. }) = entry.prepared.as_mut().and_then(Arc::get_mut)
        else {
            continue;
        };
        for (place, work) in works.iter_mut().enumerate().filter(|(_, it)| it.run_once) {
            let leader = *leaders.entry(key(&chunks[place], work)).or_insert(host);
            if leader != host {
                let expression = format!("{} (run_once)", fleet.host(leader).id);
                follow(&mut chunks[place], work, leader, &expression);
                matches.insert(expression, vec![leader]);
            }
        }
        faults.add(&fleet.host(host).id, refuse_prereqs(chunks, works));
    }
    faults.or_else(())
}

fn follow(chunk: &mut Chunk, work: &mut Work, leader: usize, expression: &str) {
    // Whether it is set off is the leader's to decide. A failure here still holds this host back.
    let still_waits = |kind: &mut RequisiteKind| {
        *kind = match *kind {
            Watch => Require,
            WatchAny => RequireAny,
            other => other,
        };
        matches!(kind, Require | RequireAny)
    };
    chunk.requisites.retain_mut(|it| still_waits(&mut it.kind));
    chunk.remote_requisites.retain_mut(|it| it.inverted || still_waits(&mut it.kind));
    let pattern = if work.shares_id { &chunk.name } else { &chunk.id };
    let requisite = |kind| RemoteRequisite {
        kind,
        inverted: false,
        reference: Reference { module: chunk.module.clone(), pattern: pattern.clone() },
        hosts: expression.to_owned(),
        need: None,
        location: chunk.location.clone(),
    };
    let requisites = [Require, if chunk.listener { Listen } else { OnChanges }].map(requisite);
    chunk.remote_requisites.extend(requisites);
    work.task = work.stand_in();
    (work.task.retry, work.plugin, work.expected) = Default::default();
    (work.placement, work.parallel, work.repeat_failed) =
        (Placement::Follows(leader), false, false);
}

/// Such a state would have to run on every host before the leader's, and nothing makes it.
fn refuse_prereqs(chunks: &[Chunk], works: &[super::Shared<Work>]) -> Vec<Diagnostic> {
    let requisites = chunks.iter().flat_map(|chunk| &chunk.requisites);
    let on_follower = requisites.filter(|requisite| {
        requisite.kind == Prereq
            && matches!(works[requisite.target].placement, Placement::Follows(_))
    });
    let refuse = |requisite: &saltmarsh_model::Requisite| {
        let id = &chunks[requisite.target].id;
        Diagnostic::error(format!("`prereq` names {id}, which runs once and on another host"))
            .at(requisite.location.clone())
            .help("give this state `run_once` too, or `require_in` with `hosts`")
    };
    on_follower.map(refuse).collect()
}
