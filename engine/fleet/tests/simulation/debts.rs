//! Which reactions are due, worked out from the declarations and not from any journal.

use saltmarsh_fleet::graph::Role;
use saltmarsh_model::{Need, RemoteRequisite, RequisiteKind as Kind, Status};
use saltmarsh_runner::walk::Verdict;

use crate::fleets::Fleet;
use crate::rules::Truth;

/// A host and one of its chunks.
type State = (usize, usize);

struct Due {
    watcher: State,
    cause: State,
    onchanges: bool,
    is_from_earlier_run: bool,
}

/// Lasts over all the runs of one fleet.
#[derive(Default)]
pub struct Ledger {
    due: Vec<Due>,
    /// How often a state had to react to an earlier run's change: on its own host, and on another.
    pub late_reactions: [usize; 2],
}

impl Due {
    fn has_failed_cause(&self, truth: &Truth) -> bool {
        truth.results[self.cause.0][self.cause.1].is_some_and(|result| result.failed)
    }

    /// A change by a state that failed, or whose host was lost before it said so, may wait a run.
    fn is_binding(&self, truth: &Truth) -> bool {
        let (host, chunk) = self.cause;
        let is_known = host == self.watcher.0
            || truth.reported[host][chunk]
            || truth.reboots.contains(&self.cause);
        self.is_from_earlier_run || is_known && !self.has_failed_cause(truth)
    }
}

impl Ledger {
    pub fn next_run(&mut self) {
        self.due.iter_mut().for_each(|due| due.is_from_earlier_run = true);
    }

    pub fn is_empty(&self) -> bool {
        self.due.is_empty()
    }

    pub fn note_change(&mut self, fleet: &Fleet, cause: State) {
        for (watcher, kind) in watchers(fleet, cause) {
            let onchanges = kind == Kind::OnChanges;
            self.due.push(Due { watcher, cause, onchanges, is_from_earlier_run: false });
        }
    }

    pub fn check_verdict(&mut self, fleet: &Fleet, truth: &Truth, state: State, verdict: Verdict) {
        for due in self.due.iter().filter(|due| due.watcher == state && due.is_binding(truth)) {
            match verdict {
                Verdict::Run { watched_change, .. } => {
                    assert!(watched_change || due.onchanges, "a watcher does not react");
                    let late = &mut self.late_reactions[usize::from(due.cause.0 != state.0)];
                    *late += usize::from(due.is_from_earlier_run);
                }
                Verdict::Skip { kind: Kind::Listen, .. } => panic!("a listener does not react"),
                Verdict::Skip { kind: Kind::OnChanges, .. } if due.onchanges => {
                    let mut own = fleet.hosts[state.0].chunks[state.1].requisites.iter();
                    let has_failed = |chunk: usize| truth.results[state.0][chunk].unwrap().failed;
                    let is_excused =
                        own.any(|it| it.kind == Kind::OnChanges && has_failed(it.target));
                    let is_excused = is_excused
                        || due.is_from_earlier_run && follows_remote_failure(fleet, truth, state);
                    assert!(is_excused, "an onchanges state is skipped");
                }
                _ => {}
            }
        }
    }

    pub fn note_end(&mut self, truth: &Truth, state: State, status: Status, reacted: bool) {
        let is_paid = |due: &Due| match status {
            Status::Changed | Status::Unchanged => reacted || due.onchanges,
            // An `onchanges` state gets one try.
            Status::Failed | Status::TimedOut => due.onchanges,
            // Its other requisites say that it is not wanted.
            Status::Skipped | Status::Dormant => {
                due.is_binding(truth) && !due.has_failed_cause(truth)
            }
            _ => false,
        };
        self.due.retain(|due| due.watcher != state || !is_paid(due));
    }
}

/// As on its own host, an old debt waits while a state that it follows is not known to be sound.
fn follows_remote_failure(fleet: &Fleet, truth: &Truth, (host, chunk): State) -> bool {
    let follower = &fleet.hosts[host].chunks[chunk];
    let names = |it: &RemoteRequisite, inverted: bool, host: usize, id: &str| {
        (it.kind, it.inverted) == (Kind::OnChanges, inverted)
            && it.reference.pattern == id
            && fleet.matches[&it.hosts].contains(&host)
    };
    fleet.hosts.iter().enumerate().any(|(other, states)| {
        let mut own = follower.remote_requisites.iter();
        let is_absent = states.role == Role::Absent
            && own.any(|it| names(it, false, other, &it.reference.pattern));
        is_absent
            || states.chunks.iter().enumerate().any(|(place, cause)| {
                let is_followed = follower
                    .remote_requisites
                    .iter()
                    .any(|it| names(it, false, other, &cause.id))
                    || cause.remote_requisites.iter().any(|it| names(it, true, host, &follower.id));
                let is_sound = truth.reported[other][place]
                    && truth.results[other][place].is_some_and(|it| !it.failed && !it.pending);
                is_followed && !is_sound
            })
    })
}

/// The states that a change by `cause` alone must set off.
fn watchers(fleet: &Fleet, (host, chunk): State) -> Vec<(State, Kind)> {
    let changed = &fleet.hosts[host].chunks[chunk];
    let sets_off = |it: &&RemoteRequisite| match it.kind {
        Kind::OnChanges => matches!(it.need, None | Some(Need::Any | Need::Count(1))),
        kind => kind == Kind::Watch,
    };
    let names = |it: &RemoteRequisite, host: usize, id: &str| {
        it.reference.pattern == id && fleet.matches[&it.hosts].contains(&host)
    };
    let mut found = Vec::new();
    for (other, states) in fleet.hosts.iter().enumerate().filter(|(_, it)| it.role == Role::Target)
    {
        for (place, watcher) in states.chunks.iter().enumerate() {
            let local = watcher.requisites.iter().filter(|it| other == host && it.target == chunk);
            let local = local.map(|it| it.kind);
            let local =
                local.filter(|it| matches!(it, Kind::Watch | Kind::Listen | Kind::OnChanges));
            let own = watcher.remote_requisites.iter().filter(sets_off);
            let own = own.filter(|it| !it.inverted && names(it, host, &changed.id));
            let given = changed.remote_requisites.iter().filter(sets_off);
            let given = given.filter(|it| it.inverted && names(it, other, &watcher.id));
            let kinds = local.chain(own.chain(given).map(|it| it.kind));
            found.extend(kinds.map(|kind| ((other, place), kind)));
        }
    }
    found
}
