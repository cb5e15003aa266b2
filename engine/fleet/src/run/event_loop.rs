//! The loop that takes in stops, the deadline and what the hosts report.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use saltmarsh_model::program::Mode;
use saltmarsh_model::wire::HostCall;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use super::options::{Intent, RunOptions};
use super::state::Run;
use crate::Job;
use crate::event::{Event, Stop};
use crate::stopwatch::Stopwatch;

const MAX_QUEUED_LINK_EVENTS: usize = 64;
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);
const OVERDUE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

impl Job {
    /// Returns when every host has finished, or is lost. Stops and the deadline are handled between
    /// calls of `emit`, so that must not block.
    pub async fn run(
        self: &Arc<Self>,
        options: &RunOptions,
        stops: &mut mpsc::Receiver<Stop>,
        emit: &mut dyn FnMut(Event),
    ) {
        let is_verifying = matches!(options.intent, Intent::Verify);
        let _timer = Stopwatch::start(if is_verifying { "verify" } else { "run" });
        let mut deadline = options.deadline.and_then(|limit| Instant::now().checked_add(limit));
        let emit = &mut |mut event: Event| {
            event.redact(self.fleet.secrets());
            emit(event);
        };
        emit(Event::Began {
            mode: options.intent.mode(),
            hosts: self.outline(),
            gates: self.gate_outlines(),
        });
        for (host, problem) in self.problems() {
            emit(Event::HostFailed { host, problem: problem.clone() });
        }
        let (link_events, mut inbox) = mpsc::channel(MAX_QUEUED_LINK_EVENTS);
        let mut run = Run::new(self, options, link_events, emit);
        // Each host hears of these gates with its program.
        run.scheduler.begin();

        let mut unstarted = 0..run.hosts.len();
        let mut overdue_check = interval(OVERDUE_CHECK_INTERVAL);
        overdue_check.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut has_concluded = false;
        while run.active_hosts > 0
            || !unstarted.is_empty()
            || !std::mem::replace(&mut has_concluded, true) && run.conclude_delegates()
        {
            // The clock is read here, as a timer fires late while the runtime is busy.
            if deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
                run.stop(Stop::Deadline);
            } else if let Ok(stop) = stops.try_recv() {
                run.stop(stop);
            } else if let Some(host) = unstarted.next() {
                // Starting a large fleet takes seconds, during which other tasks must get on.
                run.start(host);
                tokio::task::coop::consume_budget().await;
            } else {
                tokio::select! {
                    biased;
                    Some(stop) = stops.recv() => run.stop(stop),
                    Some(()) = OptionFuture::from(deadline.map(sleep_until)) => {}
                    _ = overdue_check.tick(), if run.cancelled_at.is_some() => {
                        run.disconnect_overdue();
                    }
                    Some((host, event)) = inbox.recv() => run.handle(host, event),
                }
            }
        }
        drop(inbox);
        let is_applied = options.intent.mode() == Mode::Apply;
        let is_held = |&host: &usize| {
            run.hosts[host].keeps_lock || is_applied && self.hosts[host].is_delegate
        };
        self.release_locks((0..run.hosts.len()).filter(is_held)).await;
    }

    pub(crate) async fn release_locks(&self, hosts: impl Iterator<Item = usize>) {
        let links = hosts.filter_map(|host| self.fleet.link(host));
        join_all(links.map(|link| link.ask(HostCall::ReleaseLock, RELEASE_TIMEOUT))).await;
    }
}
