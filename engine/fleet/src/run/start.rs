//! Hands a host its program.

use saltmarsh_model::program::{Mode, Program};
use saltmarsh_model::wire::{Controls, ToRunner};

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
        // A delegate's program may be empty, and then only takes the lock.
        let is_visited = self.job.hosts[host].is_delegate && self.job.hosts[host].problem.is_none();
        let has_steps = is_visited || !self.hosts[host].steps.is_empty();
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

    /// Also tells the runner how the program is to be run.
    pub fn program(&mut self, host: usize) -> Program {
        let (job, options) = (self.job, self.options);
        let intent = self.intent(host);
        let mut steps = job.steps(host, &self.watches);
        let is_delegate = job.hosts[host].is_delegate;
        let mode = if steps.is_empty() { options.intent.mode() } else { intent.mode() };
        let (mut expected, mut controls) = (Vec::new(), Controls::default());
        (controls.follow, controls.has_visits) = (job.fleet.is_followed(), is_delegate);
        for (number, step) in steps.iter_mut().enumerate() {
            let Some((_, _, work)) = job.state(StateRef { host, step: number }) else { continue };
            controls.repeated.extend(work.repeat_failed.then_some(number));
            controls.aggregated.extend(work.aggregates.then_some(number));
            match work.placement.delegate() {
                Some(_) => step.task = work.stand_in(),
                None => expected.extend(work.expected.iter().cloned()),
            }
        }
        controls.remember = job.remember();
        if controls.remember.is_some() {
            controls.terms = job.terms(host, &steps);
        }
        controls.highstate.clone_from(&job.hosts[host].highstate);
        self.guard(host, mode, &mut controls);
        if controls != Controls::default() {
            self.send(host, &ToRunner::Controls(Box::new(controls)));
        }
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
        let parallel = steps.iter().filter(|step| step.flow.parallel).count();
        self.hosts[host].max_requests =
            MAX_OTHER_REQUESTS + MAX_REQUESTS_PER_PARALLEL_STEP * parallel;
        self.hosts[host].max_pieces = expected.len() + 1;
        let locks = !matches!(if is_delegate { &options.intent } else { intent }, Intent::DryRun);
        Program {
            mode,
            holder: locks.then(|| options.holder.clone()),
            keep_lock: keep_lock || is_delegate && locks || matches!(intent, Intent::Verify),
            plan: options.plan.clone().filter(|_| locks),
            steps,
            finished: Vec::new(),
            expected,
        }
    }
}
