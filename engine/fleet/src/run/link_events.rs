//! Takes in what the runners report.

use saltmarsh_model::Status;
use saltmarsh_model::program::Source;
use saltmarsh_model::wire::{Notice, Refusal};

use super::state::{Progress, Reboot, Run};
use crate::event::{Cause, Event, Stop};
use crate::graph::StateRef;
use crate::link::LinkEvent;
use crate::{HostProblem, ProblemKind};

impl Run<'_> {
    pub fn handle(&mut self, host: usize, event: LinkEvent) {
        match event {
            _ if !self.hosts[host].active => {}
            LinkEvent::Lost(problem) => {
                if !self.await_return(host) && self.inquire(host, &problem).is_none() {
                    self.give_up(host, problem);
                }
            }
            LinkEvent::Returned(result) => self.returned(host, result),
            LinkEvent::LoggedIn(number, found) => self.logged_in(host, number, found),
            LinkEvent::Notices(notices) => {
                for notice in notices {
                    if self.hosts[host].active && self.notice(host, notice).is_none() {
                        let cause = "its runner sent a notice that does not fit its program";
                        self.disconnect(host, cause, "please report this");
                    }
                }
            }
        }
    }

    /// `None` if the notice makes no sense: a host is not trusted to name only what exists.
    fn notice(&mut self, host: usize, notice: Notice) -> Option<()> {
        match notice {
            Notice::Started { step } => {
                let state = self.mark(host, step, Progress::Running)?;
                (self.emit)(Event::Started(state));
            }
            Notice::Waiting { step, gate } => {
                let state = self.mark(host, step, Progress::Waiting)?;
                self.job.graph.gates.get(gate)?;
                self.show_wait(state, gate);
            }
            Notice::Progress { step, text } => {
                // Work that was given up may speak after its state has finished.
                if *self.hosts[host].steps.get(step)? == Progress::Running {
                    (self.emit)(Event::Progress { state: StateRef { host, step }, text });
                }
            }
            Notice::Output { step, text } => {
                if *self.hosts[host].steps.get(step)? == Progress::Running {
                    self.job.fleet.show_output(host, step, text);
                }
            }
            Notice::Warning { step, text } => {
                let (_, chunk, _) = self.job.state(StateRef { host, step })?;
                let warning = saltmarsh_model::Diagnostic::warning(format!("{}: {text}", chunk.id));
                self.job.fleet.warn_in_run(host, warning.at(chunk.location.clone()));
            }
            Notice::FailedBefore { step } => {
                self.hosts[host].steps.get(step)?;
                self.hosts[host].failed_before.insert(step);
            }
            Notice::Finished { step, outcome, blocked_by, promise } => {
                let cause = match blocked_by {
                    None => None,
                    Some(Source::Gate(gate)) => match self.scheduler.opened(gate)?.culprit {
                        Some(Cause::State(it)) if self.hosts[it.host].is_locked_out => {
                            Some(Cause::Host(it.host))
                        }
                        culprit => culprit,
                    },
                    Some(Source::Step(step)) => {
                        (*self.hosts[host].steps.get(step)? == Progress::Finished).then_some(())?;
                        Some(Cause::State(StateRef { host, step }))
                    }
                };
                let state = self.mark(host, step, Progress::Finished)?;
                if outcome.status == Status::Drifted
                    && !self.stopping
                    && !self.job.is_undo_check(state)
                {
                    self.stop(Stop::Drift);
                }
                self.finish(state, outcome, cause, promise);
            }
            Notice::Rebooting { step, boot } => {
                let timeout = self.job.state(StateRef { host, step })?.2.task.timeout;
                self.release_held(host, false);
                self.hosts[host].reboot = Some(Reboot {
                    step,
                    boot,
                    began: tokio::time::Instant::now(),
                    timeout,
                    waiting: None,
                });
            }
            Notice::Prove(request) => self.prove(host, request)?,
            Notice::Unproven(note) => self.unproven(host, note)?,
            Notice::TookBackEarlier(note) => {
                self.job.fleet.warn_in_run(host, super::lockout::earlier_lockout(&note));
            }
            Notice::Request { id, request } => self.accept(host, id, request)?,
            Notice::Withdraw { id } => drop(self.hosts[host].serving.remove(&id)),
            Notice::Refused(refusal) => self.give_up(host, refused(refusal)),
            Notice::Done => {
                self.hosts[host]
                    .steps
                    .iter()
                    .all(|step| *step == Progress::Finished)
                    .then_some(())?;
                self.release_held(host, false);
                self.deactivate(host);
            }
        }
        Some(())
    }

    fn mark(&mut self, host: usize, step: usize, progress: Progress) -> Option<StateRef> {
        *self.hosts[host].steps.get_mut(step).filter(|now| **now != Progress::Finished)? = progress;
        Some(StateRef { host, step })
    }
}

fn refused(refusal: Refusal) -> HostProblem {
    let (kind, cause, remedy) = match refusal {
        Refusal::Locked { holder } => (
            ProblemKind::Locked,
            format!("the lock is held by {holder}"),
            "wait for that run to end, or let --wait-lock do so",
        ),
        Refusal::Replay => (
            ProblemKind::Replay,
            "this plan has already been applied to it".into(),
            "make a new plan",
        ),
        Refusal::Unready(cause) => (ProblemKind::Unready, cause, "mend that, and run again"),
    };
    HostProblem::new(kind, cause, remedy)
}
