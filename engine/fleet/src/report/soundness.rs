//! A report or an event that was read from a file may name states that do not exist.

use petgraph::graphmap::DiGraphMap;

use super::Report;
use crate::event::{Cause, Event, GateOutline, HostOutline};
use crate::graph::StateRef;

impl Report {
    /// Whether `event` can come next.
    pub fn admits(&self, event: &Event) -> bool {
        match event {
            Event::Began { hosts, gates, .. } => {
                self.hosts.is_empty() && is_whole(&hosts.iter().collect::<Vec<_>>(), gates)
            }
            Event::Started(state)
            | Event::Waiting { state, .. }
            | Event::Progress { state, .. } => self.has(*state),
            Event::Finished { state, cause, .. } => {
                self.has(*state) && self.result(*state).is_none() && self.knows(*cause)
            }
            Event::HostFailed { host, .. } => *host < self.hosts.len(),
            Event::Stopping(_) => true,
        }
    }

    pub fn is_sound(&self) -> bool {
        let outlines: Vec<&HostOutline> = self.hosts.iter().map(|host| &host.outline).collect();
        let results = self.hosts.iter().enumerate().flat_map(|(host, report)| {
            report.results.iter().enumerate().filter_map(move |(step, result)| {
                Some((StateRef { host, step }, result.as_ref()?.cause?))
            })
        });
        let causes: DiGraphMap<StateRef, ()> =
            (results.clone())
                .filter_map(|(state, cause)| {
                    if let Cause::State(cause) = cause { Some((state, cause)) } else { None }
                })
                .collect();
        self.hosts.iter().all(|host| host.results.len() == host.outline.states.len())
            && is_whole(&outlines, &self.gates)
            && results.into_iter().all(|(_, cause)| self.knows(Some(cause)))
            && petgraph::algo::toposort(&causes, None).is_ok()
    }

    fn has(&self, state: StateRef) -> bool {
        self.hosts.get(state.host).is_some_and(|host| state.step < host.results.len())
    }

    fn knows(&self, cause: Option<Cause>) -> bool {
        cause.is_none_or(|cause| match cause {
            Cause::Host(host) => host < self.hosts.len(),
            Cause::State(state) => self.has(state) && self.result(state).is_some(),
        })
    }
}

fn is_whole(hosts: &[&HostOutline], gates: &[GateOutline]) -> bool {
    let exists =
        |state: &StateRef| hosts.get(state.host).is_some_and(|host| state.step < host.states.len());
    let looks_back = |host: &&HostOutline| {
        host.states
            .iter()
            .enumerate()
            .all(|(step, state)| state.requisites.iter().all(|&earlier| earlier < step))
    };
    hosts.iter().all(looks_back)
        && gates.iter().all(|gate| gate.members.iter().chain(&gate.waiters).all(exists))
}
