//! Keeps a run from locking its admin out.
//!
//! From its first change until a new login has been proven, the runner is *armed*: it keeps the
//! lock, outlives its session, and in the end takes the run back. The time runs only while it waits
//! for a proof, so a long state does not count.

pub mod marks;
mod survival;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use saltmarsh_host_modules::history::{Firewall, Recorder, undo_alone};
use saltmarsh_host_modules::{Attempt, Result};
use saltmarsh_model::Failure;
use saltmarsh_model::history::Heading;
use saltmarsh_model::program::Debt;
use saltmarsh_model::wire::Notice;
use saltmarsh_model::wire::lockout::{Guard, Order, TookBack};

use crate::journal::Journal;
use crate::link::Link;
use crate::sync::locked;

const REBOOT_POLL: Duration = Duration::from_millis(50);

pub struct Alarm {
    guard: Guard,
    heading: Heading,
    folder: PathBuf,
    link: Arc<Link>,
    /// The journal as the run found it.
    debts: Vec<Debt>,
    failed: Vec<String>,
    /// From just before the first change.
    firewall: Mutex<Option<Firewall>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Goes up with every change. A request for a proof has its value for a number.
    changes: u64,
    proven: u64,
    request: Option<Request>,
    /// The session is about to end with the host, and that is no lock-out.
    is_rebooting: bool,
    has_failed: bool,
}

struct Request {
    number: u64,
    since: Instant,
    /// The file that the new login removes, unless the disk had no room for it.
    mark: Option<PathBuf>,
}

impl Alarm {
    pub fn new(
        guard: Guard,
        heading: Heading,
        folder: &Path,
        journal: &Journal,
        link: Arc<Link>,
    ) -> Self {
        marks::remove_stale(folder);
        let (debts, failed) = (journal.debts(), journal.failed().to_vec());
        let (firewall, state) = Default::default();
        Self { guard, heading, folder: folder.into(), link, debts, failed, firewall, state }
    }

    pub fn undoes(&self) -> bool {
        self.guard.undoes
    }

    /// Call it before anything that may change the host.
    pub fn prepare(&self) {
        if self.guard.undoes {
            let mut firewall = locked(&self.firewall);
            if firewall.is_none() {
                survival::leave_session();
            }
            firewall.get_or_insert_default().keep();
            survival::ignore_signals(!locked(&self.state).is_rebooting);
        }
    }

    /// Call it both before and after a change, so that no proof covers one that is under way.
    pub fn note_change(&self) {
        let mut state = locked(&self.state);
        state.changes += 1;
        survival::ignore_signals(self.guard.undoes && !state.is_rebooting);
    }

    pub fn is_armed(&self) -> bool {
        let state = locked(&self.state);
        state.has_failed || state.changes > state.proven && !state.is_rebooting
    }

    /// Does nothing while an earlier request is open.
    pub fn ask_for_proof(&self) {
        let mut state = locked(&self.state);
        if state.request.is_none() && !state.has_failed {
            let number = state.changes;
            let mark =
                self.guard.undoes.then(|| marks::set(&self.folder, &self.heading.run, number));
            state.request = Some(Request { number, since: Instant::now(), mark: mark.flatten() });
            self.link.notify(Notice::Prove(number), true);
        }
    }

    pub fn obey(&self, order: &Order) {
        let mut state = locked(&self.state);
        match *order {
            Order::Proven(number) => {
                if let Some(request) = state.request.take_if(|it| it.number == number) {
                    request.withdraw();
                    state.prove(number);
                }
            }
            Order::Unproven => {
                state.request.take().map(Request::withdraw);
                state.has_failed = true;
            }
            Order::Extend => state.request.iter_mut().for_each(|it| it.since = Instant::now()),
            Order::Conclude => {}
        }
    }

    /// Looks at the open request first, which a login may have answered, or time run out on.
    pub fn has_failed(&self) -> bool {
        let mut state = locked(&self.state);
        let is_over = |it: &mut Request| {
            it.since.elapsed() > self.guard.timeout
                || it.mark.as_ref().is_some_and(|it| !it.exists())
        };
        if let Some(request) = state.request.take_if(is_over) {
            let number = request.number;
            if request.withdraw() { state.has_failed = true } else { state.prove(number) }
        }
        state.has_failed
    }

    /// A reboot ends this runner, and with it the way back.
    pub fn prove_before_reboot(&self, attempt: &Attempt) -> Result<()> {
        while self.is_armed() {
            if self.has_failed() {
                return Err(Failure::new("not rebooted, as the host takes no new login"));
            } else if self.is_armed() {
                self.ask_for_proof();
                attempt.sleep(REBOOT_POLL)?;
            }
        }
        locked(&self.state).is_rebooting = true;
        survival::ignore_signals(false);
        Ok(())
    }

    pub fn reboot_failed(&self) {
        locked(&self.state).is_rebooting = false;
    }

    /// The caller holds the lock, and nothing else is at work.
    pub fn take_back(&self, recorder: &Recorder) -> TookBack {
        let Heading { run, who, .. } = self.heading.clone();
        let mut note = TookBack { run, who, is_finished: false, left: Vec::new() };
        marks::write_note(&self.folder, &note);
        let firewall = locked(&self.firewall).take().unwrap_or_default();
        // First, as the undo may need the network, or remove the tools. And last, as a command
        // that it repeats may load the rules again.
        let refused = firewall.restore();
        let undone = undo_alone(recorder, &marks::undo_id(&note.run));
        note.left.extend(refused.into_iter().chain(firewall.restore()));
        note.left.dedup();
        match undone {
            Ok(left) => {
                self.strike_out_void_debts(&left);
                note.left.extend(left);
                note.is_finished = true;
            }
            Err(failure) => note.left.push(failure.message),
        }
        marks::write_note(&self.folder, &note);
        note
    }

    /// Nothing need react to a change that is gone. A debt that the run paid stays paid.
    fn strike_out_void_debts(&self, left: &[String]) {
        let Ok(mut journal) = Journal::open(&self.folder) else { return };
        let stands = |debt: &&Debt| {
            self.debts.iter().any(|old| old.cause == debt.cause)
                || left.iter().any(|words| words.starts_with(&format!("{}: ", debt.cause)))
        };
        // If the disk refuses, the worst that follows is one restart too many.
        let _ = journal.replace(journal.debts().iter().filter(stands).cloned().collect());
        let failed = journal.failed().iter().filter(|it| self.failed.contains(it));
        let _ = journal.replace_failed(failed.cloned().collect());
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        locked(&self.state).request.take().map(Request::withdraw);
    }
}

impl State {
    fn prove(&mut self, number: u64) {
        self.proven = number;
        if self.changes == number {
            survival::ignore_signals(false);
        }
    }
}

impl Request {
    /// Returns false if a login came first.
    fn withdraw(self) -> bool {
        self.mark.is_none_or(|mark| !marks::is_gone(&std::fs::remove_file(mark)))
    }
}
