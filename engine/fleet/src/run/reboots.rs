//! A host that goes down because a state rebooted it is waited for, and then goes on.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::duration::describe;
use saltmarsh_model::wire::ToRunner;
use saltmarsh_model::{Map, Outcome, Status};

use super::state::{Progress, Reboot, Run, Task};
use crate::event::Event;
use crate::graph::StateRef;
use crate::link::LinkEvent;
use crate::{Fleet, HostProblem, ProblemKind};

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

impl Run<'_> {
    /// Returns false if the host's loss was not expected.
    pub fn await_return(&mut self, host: usize) -> bool {
        let run = &mut self.hosts[host];
        let is_due = |reboot: &&mut Reboot| {
            run.steps[reboot.step] == Progress::Running && self.cancelled_at.is_none()
        };
        let Some(reboot) = run.reboot.as_mut().filter(is_due) else { return false };
        let (fleet, link_events, boot) =
            (Arc::clone(&self.job.fleet), self.link_events.clone(), reboot.boot.clone());
        let left = reboot.timeout.saturating_sub(reboot.began.elapsed());
        reboot.waiting = Some(Task::spawn(async move {
            let returned = LinkEvent::Returned(reconnect(&fleet, host, &boot, left).await);
            let _ = link_events.send((host, returned)).await;
        }));
        // The next runner numbers its requests afresh.
        run.serving.clear();
        run.paid_while_down = Some(Vec::new());
        let text = format!("waiting up to {} for the host to come back", describe(reboot.timeout));
        (self.emit)(Event::Progress { state: StateRef { host, step: reboot.step }, text });
        true
    }

    pub fn returned(&mut self, host: usize, result: Result<(), String>) {
        let Some(Reboot { step, began, timeout, .. }) = self.hosts[host].reboot.take() else {
            return;
        };
        let outcome = match &result {
            Ok(()) => Outcome {
                destructive: true,
                ..Outcome::applied("reboot the host", Map::new().with("reboot", true))
            },
            Err(cause) => Outcome::new(
                Status::TimedOut,
                format!("timed out after {}: {cause}", describe(timeout)),
            ),
        };
        self.conclude(StateRef { host, step }, Outcome { duration: began.elapsed(), ..outcome });
        for step in 0..self.hosts[host].steps.len() {
            if self.hosts[host].steps[step] == Progress::Running {
                let outcome = Outcome::new(Status::Unknown, "the host rebooted while it ran");
                self.conclude(StateRef { host, step }, outcome);
            }
        }
        if self.stopping {
            self.skip_unstarted(host);
        }
        let listening =
            self.job.fleet.link(host).map(|link| link.listen((host, self.link_events.clone())));
        if !matches!((result, listening), (Ok(()), Some(Ok(())))) {
            return self.give_up(
                host,
                HostProblem::unreachable(
                    "it did not come back from its reboot",
                    "look at its console",
                ),
            );
        }
        let mut program = self.program(host);
        (program.plan, program.finished) = (None, self.hosts[host].standings.clone());
        self.send(host, &ToRunner::Run(program));
        // A runner opens its journal only when it gets a program.
        for watcher in self.hosts[host].paid_while_down.take().into_iter().flatten() {
            self.send(host, &ToRunner::Settle(watcher));
        }
        self.repeat_gates(host);
    }

    /// Stops waiting for the hosts that are down.
    pub fn abandon_reboots(&mut self) {
        for host in 0..self.hosts.len() {
            if self.hosts[host].reboot.as_ref().is_some_and(|reboot| reboot.waiting.is_some()) {
                self.give_up(
                    host,
                    HostProblem::new(
                        ProblemKind::Lost,
                        "it was still rebooting",
                        "run again when it is back",
                    ),
                );
            }
        }
    }
}

/// sshd may still answer while the host goes down, so only a new boot counts.
async fn reconnect(
    fleet: &Fleet,
    host: usize,
    old_boot: &str,
    limit: Duration,
) -> Result<(), String> {
    let mut reason = "the host did not come back".to_owned();
    let keep_trying = async {
        loop {
            match fleet.reconnect(host, old_boot).await {
                Ok(true) => return,
                Ok(false) => reason = "the host is reachable, but has not rebooted".into(),
                Err(problem) => reason = format!("the host did not come back: {}", problem.cause),
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    };
    tokio::time::timeout(limit, keep_trying).await.map_err(|_| reason)
}
