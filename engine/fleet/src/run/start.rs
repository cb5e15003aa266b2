//! Hands a host its program.

use saltmarsh_model::program::{Mode, Program};
use saltmarsh_model::wire::ToRunner;

use super::options::Intent;
use super::state::Run;
use crate::graph::StateRef;
use crate::{HostProblem, ProblemKind};

/// A running step has a few pieces of a file on order. This leaves ample room.
const MAX_REQUESTS_PER_PARALLEL_STEP: usize = 32;
/// For the step in the foreground, and for our own calls that read files which a dry run planned.
const MAX_OTHER_REQUESTS: usize = 512;

impl Run<'_> {
    pub fn start(&mut self, host: usize) {
        let has_steps = !self.hosts[host].steps.is_empty();
        let Some(link) = self.job.fleet.link(host).filter(|_| has_steps) else { return };
        if self.stopping {
            return self.skip_unstarted(host);
        }
        self.hosts[host].active = true;
        self.active_hosts += 1;
        match link.listen((host, self.link_events.clone())) {
            Ok(()) => {
                link.send(&ToRunner::Run(self.program(host)));
                self.repeat_gates(host);
            }
            Err(problem) => {
                self.give_up(host, HostProblem { kind: ProblemKind::Unreachable, ..problem });
            }
        }
    }

    pub fn program(&mut self, host: usize) -> Program {
        let (job, options) = (self.job, self.options);
        let intent = self.intent(host);
        let mode = intent.mode();
        let mut steps = job.steps(host, &self.watches);
        if let Intent::Keep(promises) = intent {
            // A step that the plan does not know may do nothing.
            let mut promises = promises.get(host).into_iter().flatten().cloned();
            steps
                .iter_mut()
                .for_each(|step| step.promise = Some(promises.next().unwrap_or_default()));
        }
        // Its journal is written again when watchers on other hosts have reacted.
        let is_watched =
            steps.iter().flat_map(|step| &step.watchers).any(|watcher| watcher.host.is_some());
        let is_owed = job.fleet.reached(host).is_some_and(|contact| !contact.debts.is_empty());
        let keep_lock = mode == Mode::Apply && (is_watched || is_owed);
        self.hosts[host].keeps_lock = keep_lock;
        let works = (0..steps.len()).filter_map(|step| job.state(StateRef { host, step }));
        let expected: Vec<_> =
            works.flat_map(|(_, _, work)| work.expected.iter().cloned()).collect();
        let parallel = steps.iter().filter(|step| step.flow.parallel).count();
        self.hosts[host].max_requests =
            MAX_OTHER_REQUESTS + MAX_REQUESTS_PER_PARALLEL_STEP * parallel;
        self.hosts[host].max_pieces = expected.len() + 1;
        let locks = !matches!(intent, Intent::DryRun);
        Program {
            mode,
            holder: locks.then(|| options.holder.clone()),
            keep_lock: keep_lock || matches!(intent, Intent::Verify),
            plan: options.plan.clone().filter(|_| locks),
            steps,
            finished: Vec::new(),
            expected,
        }
    }
}
