//! States with `run_once` and `delegate_to`: how they are drawn, and what the oracle expects.

use fastrand::Rng;
use saltmarsh_fleet::graph::Role;
use saltmarsh_model::{Chunk, Reference, RemoteRequisite, RequisiteKind as Kind};

use crate::fleets::Fleet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Delegate(usize),
    Follows(usize),
}

/// Gives some states of a fleet one of the two keywords, or both.
pub fn draw(fleet: &mut Fleet, rng: &mut Rng) {
    let count = fleet.hosts.iter().map(|host| host.options.len()).max().unwrap_or(0);
    for id in (0..count).map(|rank| format!("s{rank}")) {
        let delegate = (rng.usize(0..3) == 0).then(|| rng.usize(0..fleet.hosts.len()));
        let is_once = rng.usize(0..3) == 0 && can_run_once(fleet, &id);
        let leader = fleet.hosts.iter().position(|host| host.role == Role::Target);
        for (number, host) in fleet.hosts.iter_mut().enumerate() {
            let Some(chunk) = host.chunks.iter().position(|chunk| chunk.id == id) else { continue };
            host.options[chunk]["run_once"] = is_once.into();
            if let Some(delegate) = delegate {
                host.options[chunk]["delegate_to"] = format!("h{delegate}").into();
            }
            let leader = leader.filter(|it| is_once && *it != number && host.role == Role::Target);
            let delegate = delegate.filter(|it| *it != number);
            let Some(placement) =
                leader.map(Placement::Follows).or(delegate.map(Placement::Delegate))
            else {
                continue;
            };
            // Its listener is placed as it is.
            let listener = host.chunks.iter().position(|it| it.id == format!("listener_{id}"));
            host.placements.extend([chunk].into_iter().chain(listener).map(|it| (it, placement)));
            if let Some(leader) = leader {
                host.options[chunk]["parallel"] = false.into();
                let written = host.chunks[chunk].clone();
                host.chunks[chunk] = following(&written, leader);
                host.written.insert(chunk, written);
                fleet.matches.insert(format!("h{leader}"), vec![leader]);
            }
        }
    }
}

/// A `prereq` on a follower is refused. What the others mean for one is left to the lab's tests.
fn can_run_once(fleet: &Fleet, id: &str) -> bool {
    fleet.hosts.iter().flat_map(|host| &host.chunks).all(|chunk| {
        let mut kinds = chunk.requisites.iter().map(|it| it.kind);
        let is_peeked =
            chunk.id == id && kinds.any(|it| matches!(it, Kind::Prereq | Kind::Prerequired));
        let sets_off = |it: &RemoteRequisite| it.inverted && it.reference.pattern == id;
        !is_peeked
            && chunk.id != format!("listener_{id}")
            && !chunk.remote_requisites.iter().any(sets_off)
    })
}

/// A follower waits for what it requires or watches, and for its leader, whose change it shares.
fn following(written: &Chunk, leader: usize) -> Chunk {
    let mut chunk = written.clone();
    let waits = |kind: &mut Kind| {
        *kind = if *kind == Kind::Watch { Kind::Require } else { *kind };
        matches!(kind, Kind::Require | Kind::RequireAny)
    };
    chunk.requisites.retain_mut(|it| waits(&mut it.kind));
    chunk.remote_requisites.retain_mut(|it| it.inverted || waits(&mut it.kind));
    chunk.remote_requisites.extend([Kind::Require, Kind::OnChanges].map(|kind| RemoteRequisite {
        kind,
        inverted: false,
        reference: Reference { module: "test".into(), pattern: written.id.clone() },
        hosts: format!("h{leader}"),
        need: None,
        location: Default::default(),
    }));
    chunk
}
