//! Stops a run early, whether or not the runners cooperate.

use std::time::Duration;

use saltmarsh_model::wire::ToRunner;
use tokio::time::Instant;

use super::state::{Progress, Run};
use crate::event::{Event, Stop};
use crate::graph::StateRef;

/// How long a runner may take to end its commands and report.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);

impl Run<'_> {
    pub fn stop(&mut self, stop: Stop) {
        self.stopping = true;
        let cancels = matches!(stop, Stop::Cancel | Stop::Deadline);
        let message = if cancels { ToRunner::Cancel } else { ToRunner::Drain };
        // The hosts are told first, as whoever takes the events may be slow.
        for host in (0..self.hosts.len()).filter(|&host| self.hosts[host].active) {
            self.send(host, &message);
        }
        (self.emit)(Event::Stopping(stop));
        if cancels {
            self.cancelled_at.get_or_insert_with(Instant::now);
            self.abandon_reboots();
        }
    }

    /// Gives up the hosts that should have ended by now since the run was cancelled.
    pub fn disconnect_overdue(&mut self) {
        let Some(waited) = self.cancelled_at.map(|at| at.elapsed()) else { return };
        for host in 0..self.hosts.len() {
            if self.hosts[host].active && waited > self.time_to_end(host) {
                let cause = "its runner did not stop when it was told to";
                self.disconnect(host, cause, "check what still runs on the host");
            }
        }
    }

    /// A package transaction is ended only by its own timeout, so any running state gets that long.
    fn time_to_end(&self, host: usize) -> Duration {
        let steps = self.hosts[host].steps.iter().enumerate();
        let running = steps.filter(|(_, progress)| **progress == Progress::Running);
        let states = running.filter_map(|(step, _)| self.job.state(StateRef { host, step }));
        let longest = states.map(|(_, _, work)| work.task.timeout).max();
        // Until the silence timeout, a host that says nothing may only be on a slow link.
        let idle = saltmarsh_model::wire::CONTROLLER_SILENCE_TIMEOUT;
        longest.unwrap_or(idle).saturating_add(CANCEL_TIMEOUT)
    }
}
