//! Proves that a changed host still takes a new login.
//!
//! The runner asks for that at the end of its program and before a reboot, and holds the timer. At
//! the end of a host's part in a batch the controller tries by itself, and the next batch waits.

mod hint;
mod logins;
mod words;

use std::sync::Arc;
use std::time::Duration;

use logins::Logins;
use saltmarsh_model::program::Mode;
use saltmarsh_model::wire::lockout::{Found, Guard, Order, TookBack};
use saltmarsh_model::wire::{Controls, ToRunner};
use saltmarsh_model::{Outcome, Standing};
pub use words::earlier_lockout;

use super::state::{Progress, Run, Task};
use crate::graph::{Gate, Rule, StateRef};
use crate::link::LinkEvent;
use crate::schedule::Opened;
use crate::{HostProblem, locked};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a restored sshd may take to listen again.
const RECOVERY_TIME: Duration = Duration::from_secs(5);

pub struct Guarded {
    logins: Logins,
    /// Its steps in each batch that another follows.
    batches: Vec<Vec<usize>>,
    /// Finished, but kept from the scheduler until there is a proof.
    held: Vec<(StateRef, Standing)>,
    may_have_changed: bool,
    /// The logins that are being tried. Only the last number counts.
    trial: Option<(Purpose, Task)>,
    number: u64,
}

enum Purpose {
    Batch,
    Request(u64),
    Lost(HostProblem),
    TookBack(TookBack),
}

impl Run<'_> {
    /// Call it with the controls complete but for this.
    pub fn guard(&mut self, host: usize, mode: Mode, controls: &mut Controls) {
        let (fleet, settings) = (&self.job.fleet, self.job.fleet.compatibility());
        let undoes = settings.undo_on_lockout;
        if mode != Mode::Apply
            || fleet.host(host).access.local
            || !(undoes || settings.warn_of_lockout)
        {
            return;
        }
        let timeout = settings.lockout_timeout.unwrap_or(DEFAULT_TIMEOUT);
        // `run` of a function keeps no history, so it can only be proven.
        let undoes = undoes && controls.remember.is_some();
        controls.guard = Some(Guard { timeout, undoes });
        let run = controls.remember.as_ref().filter(|_| undoes).map(|it| it.heading.run.clone());
        let batches = self.job.graph.gates.iter().filter(|gate| ends_batch(gate));
        let own = batches.flat_map(|gate| &gate.members).filter(|member| member.host == host);
        self.hosts[host].guarded.get_or_insert_with(|| Guarded {
            logins: Logins {
                fleet: Arc::clone(fleet),
                host,
                run,
                timeout,
                refusal: Arc::default(),
            },
            batches: own.map(|member| member.steps.clone()).collect(),
            held: Vec::new(),
            may_have_changed: false,
            trial: None,
            number: 0,
        });
    }

    /// Tells the scheduler of a finished state, unless that would let the next batch in unproven.
    pub fn finish_or_hold(&mut self, state: StateRef, outcome: &Outcome) -> Vec<Opened> {
        let (run, standing) = (&mut self.hosts[state.host], outcome.standing());
        let Some(guarded) = &mut run.guarded else { return self.scheduler.finish(state, standing) };
        guarded.may_have_changed |= standing.changed || outcome.status.is_root_failure();
        let is_finished = |step: &usize| run.steps[*step] == Progress::Finished;
        let is_ended =
            |it: &Vec<usize>| it.iter().rev().all(is_finished) && it.contains(&state.step);
        if !guarded.may_have_changed || !guarded.batches.iter().any(is_ended) {
            return self.scheduler.finish(state, standing);
        }
        guarded.held.push((state, standing));
        // At the end of its program the runner asks by itself.
        let is_asking = matches!(guarded.trial, Some((Purpose::Request(_), _)));
        if !is_asking && run.steps.iter().any(|step| *step != Progress::Finished) {
            self.try_logins(state.host, Purpose::Batch);
        }
        Vec::new()
    }

    pub fn release_held(&mut self, host: usize, has_failed: bool) {
        let Some(guarded) = &mut self.hosts[host].guarded else { return };
        guarded.trial = None;
        for (state, standing) in std::mem::take(&mut guarded.held) {
            let failed = standing.failed || has_failed;
            let opened = self.scheduler.finish(state, Standing { failed, ..standing });
            self.announce(opened);
        }
    }

    /// These three return `None` if the host is not guarded.
    pub fn prove(&mut self, host: usize, request: u64) -> Option<()> {
        self.try_logins(host, Purpose::Request(request))
    }

    pub fn inquire(&mut self, host: usize, problem: &HostProblem) -> Option<()> {
        let run = &mut self.hosts[host];
        let is_told = matches!(run.guarded.as_ref()?.trial, Some((Purpose::TookBack(_), _)));
        run.serving.clear();
        if is_told { Some(()) } else { self.try_logins(host, Purpose::Lost(problem.clone())) }
    }

    pub fn unproven(&mut self, host: usize, note: Option<TookBack>) -> Option<()> {
        let logins = self.hosts[host].guarded.as_ref()?.logins.clone();
        match note {
            Some(note) => self.try_logins(host, Purpose::TookBack(note))?,
            None => self.give_up(host, words::not_undone(&logins)),
        }
        Some(())
    }

    fn try_logins(&mut self, host: usize, purpose: Purpose) -> Option<()> {
        let guarded = self.hosts[host].guarded.as_mut()?;
        guarded.number += 1;
        let (mut logins, number, events) =
            (guarded.logins.clone(), guarded.number, self.link_events.clone());
        let (is_lost, is_told) =
            (matches!(purpose, Purpose::Lost(_)), matches!(purpose, Purpose::TookBack(_)));
        let request = if let Purpose::Request(request) = purpose { Some(request) } else { None };
        if is_told {
            // The admin needs the reason for the undo, and not that for a later refusal.
            logins.refusal = Arc::default();
        }
        let task = Task::spawn(async move {
            let limit = if is_told { RECOVERY_TIME } else { logins.timeout };
            let found = if is_lost {
                logins.inquire().await
            } else {
                logins.first(limit, request, is_told).await
            };
            let _ = events.send((host, LinkEvent::LoggedIn(number, found))).await;
        });
        guarded.trial = Some((purpose, task));
        Some(())
    }

    pub fn logged_in(&mut self, host: usize, number: u64, found: Option<Found>) {
        let Some(guarded) = self.hosts[host].guarded.as_mut().filter(|it| it.number == number)
        else {
            return;
        };
        let (Some((purpose, _)), logins) = (guarded.trial.take(), guarded.logins.clone()) else {
            return;
        };
        match (purpose, found) {
            (Purpose::Batch, Some(_)) => {
                locked(&logins.refusal).take();
                self.release_held(host, false);
            }
            // The runner has the last word, as its time may have run out meanwhile.
            (Purpose::Request(request), Some(_)) => {
                self.send(host, &ToRunner::Lockout(Order::Proven(request)))
            }
            (Purpose::Batch | Purpose::Request(_), None) => {
                self.send(host, &ToRunner::Lockout(Order::Unproven))
            }
            (Purpose::TookBack(note), found) => {
                self.give_up(host, words::undone(&logins, &note, found.is_some()))
            }
            (Purpose::Lost(_), Some(Found::TookBack(note))) => {
                self.give_up(host, words::undone(&logins, &note, true))
            }
            (Purpose::Lost(lost), Some(_)) => self.give_up(host, words::kept(lost)),
            (Purpose::Lost(_), None) => self.give_up(host, words::not_undone(&logins)),
        }
    }

    /// A delegate may have been changed since its own program ended. Returns whether there is any.
    pub fn conclude_delegates(&mut self) -> bool {
        for host in (0..self.hosts.len()).filter(|&host| self.job.hosts[host].is_delegate) {
            let link = self.job.fleet.link(host).filter(|_| self.hosts[host].guarded.is_some());
            let Some(link) = link else { continue };
            self.hosts[host].active = true;
            self.active_hosts += 1;
            match link.problem() {
                Some(problem) => drop(self.inquire(host, &problem)),
                None => link.send(&ToRunner::Lockout(Order::Conclude)),
            }
        }
        self.active_hosts > 0
    }

    /// For a host that is given up. Without a proof it will go back, and the admin must know.
    pub fn abandon_guard(&mut self, host: usize, problem: &mut HostProblem) {
        let (run, link) = (&self.hosts[host], self.job.fleet.link(host));
        let Some(guarded) = &run.guarded else { return };
        if link.is_some_and(|it| it.is_hung_up()) && guarded.logins.run.is_some() {
            problem.remedy += "; unless its changes were proven, it takes this run back by itself";
        }
        self.release_held(host, true);
        self.hosts[host].guarded = None;
    }
}

/// The turns of visits to a delegate are gates of the same kind, which no failure closes.
fn ends_batch(gate: &Gate) -> bool {
    matches!(gate.rule, Rule::Turn { .. }) && !gate.label.starts_with("its turn on ")
}
