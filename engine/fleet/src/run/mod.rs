//! Runs a job: hands each host its program, opens gates as the hosts report, and emits the events.

mod dial;
mod gates;
mod link_events;
mod reboots;
mod remote;
mod requests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use saltmarsh_model::program::{Mode, Program};
use saltmarsh_model::promise::Promise;
use saltmarsh_model::wire::{ControllerCall, HostCall, ToRunner};
use saltmarsh_model::{Outcome, Standing, Status};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use self::remote::Permission;
use crate::event::{Cause, Event, Stop};
use crate::graph::{Role, StateRef};
use crate::job::CrossHostWatches;
use crate::link::LinkEvent;
use crate::schedule::Scheduler;
use crate::{HostProblem, Job, ProblemKind};

const MAX_QUEUED_LINK_EVENTS: usize = 64;
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

pub enum Intent {
    DryRun,
    /// A dry run under the hosts' locks, which it keeps for the apply that follows.
    Verify,
    Apply,
    /// Each step may do only what its promise says.
    Keep(Vec<Vec<Promise>>),
}

impl Intent {
    pub fn mode(&self) -> Mode {
        if matches!(self, Self::Apply | Self::Keep(_)) { Mode::Apply } else { Mode::DryRun }
    }
}

pub struct RunOptions {
    pub intent: Intent,
    /// The id of the saved plan that is being verified or kept.
    pub plan: Option<String>,
    /// Who is running this and since when, for anyone who finds a host locked.
    pub holder: String,
    pub deadline: Option<Duration>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    Ahead,
    Waiting,
    Running,
    Finished,
}

#[derive(Default)]
struct HostRun {
    active: bool,
    keeps_lock: bool,
    steps: Vec<Progress>,
    /// How its finished steps stand, for a runner that takes over after a reboot.
    standings: Vec<(usize, Standing)>,
    reboot: Option<reboots::Reboot>,
    /// The requests of its runner that are being served.
    serving: HashMap<u64, AbortHandle>,
}

struct Run<'a> {
    job: &'a Arc<Job>,
    scheduler: Scheduler<'a>,
    watches: CrossHostWatches,
    hosts: Vec<HostRun>,
    active_hosts: usize,
    options: &'a RunOptions,
    stopping: bool,
    cancelling: bool,
    link_events: mpsc::Sender<(usize, LinkEvent)>,
    emit: &'a mut dyn FnMut(Event),
}

impl Job {
    /// Returns when every host has finished, or is lost.
    pub async fn run(
        self: &Arc<Self>,
        options: &RunOptions,
        stops: &mut mpsc::Receiver<Stop>,
        emit: &mut dyn FnMut(Event),
    ) {
        let emit = &mut |mut event: Event| {
            event.redact(self.fleet.secrets());
            emit(event);
        };
        emit(Event::Began {
            mode: options.intent.mode(),
            hosts: self.outline(),
            gates: self.gate_outlines(),
        });
        let (link_events, mut inbox) = mpsc::channel(MAX_QUEUED_LINK_EVENTS);
        let mut run = Run {
            job: self,
            scheduler: Scheduler::new(&self.graph.gates),
            watches: self.cross_host_watches(),
            hosts: Vec::new(),
            active_hosts: 0,
            options,
            stopping: false,
            cancelling: false,
            link_events,
            emit,
        };
        run.begin();

        let mut deadline = options.deadline.map(|deadline| tokio::time::Instant::now() + deadline);
        while run.active_hosts > 0 {
            let passed = OptionFuture::from(deadline.map(tokio::time::sleep_until));
            tokio::select! {
                biased;
                Some(stop) = stops.recv() => run.stop(stop),
                Some(()) = passed => {
                    deadline = None;
                    run.stop(Stop::Deadline);
                }
                Some((host, event)) = inbox.recv() => run.hear(host, event),
            }
        }
        drop(inbox);
        let holding = (0..run.hosts.len()).filter(|&host| run.hosts[host].keeps_lock);
        let links = holding.filter_map(|host| self.fleet.link(host));
        join_all(links.map(|link| link.ask(HostCall::ReleaseLock, RELEASE_TIMEOUT))).await;
    }
}

impl<'a> Run<'a> {
    fn begin(&mut self) {
        let job = self.job;
        for (host, problem) in job.problems() {
            (self.emit)(Event::HostFailed { host, problem: problem.clone() });
        }
        let mut lost = Vec::new();
        for (host, order) in job.graph.orders.iter().enumerate() {
            self.hosts
                .push(HostRun { steps: vec![Progress::Ahead; order.len()], ..HostRun::default() });
            let Some(link) = job.fleet.link(host).filter(|_| !order.is_empty()) else { continue };
            self.hosts[host].active = true;
            self.active_hosts += 1;
            match link.listen((host, self.link_events.clone())) {
                Ok(()) => link.send(&ToRunner::Run(self.program(host))),
                Err(problem) => lost.push((host, problem)),
            }
        }
        let opened = self.scheduler.begin();
        self.announce(opened);
        for (host, problem) in lost {
            self.give_up(host, HostProblem { kind: ProblemKind::Unreachable, ..problem });
        }
    }

    /// A host outside the target is only looked at.
    fn intent(&self, host: usize) -> &'a Intent {
        let is_target = self.job.hosts[host].role() == Role::Target;
        if is_target { &self.options.intent } else { &Intent::DryRun }
    }

    /// What a state that runs in the controller may do. A runner can only ask for less.
    fn permission(&self, host: usize, call: &ControllerCall) -> Permission {
        let (ControllerCall::Attempt { step, peek: false, .. }
        | ControllerCall::Delegate { step, mode: Mode::Apply, .. }) = call
        else {
            return Permission { mode: Mode::DryRun, promise: None };
        };
        let intent = self.intent(host);
        let promise = match intent {
            Intent::Keep(promises) => {
                Some(promises.get(host).and_then(|it| it.get(*step)).cloned().unwrap_or_default())
            }
            _ => None,
        };
        Permission { mode: intent.mode(), promise }
    }

    fn program(&mut self, host: usize) -> Program {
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
        let expected = works.flat_map(|(_, _, work)| work.expected.iter().cloned()).collect();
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

    fn stop(&mut self, stop: Stop) {
        self.stopping = true;
        (self.emit)(Event::Stopping(stop));
        let message = if matches!(stop, Stop::Drain | Stop::Drift) {
            ToRunner::Drain
        } else {
            ToRunner::Cancel
        };
        for host in (0..self.hosts.len()).filter(|&host| self.hosts[host].active) {
            self.send(host, &message);
        }
        if matches!(message, ToRunner::Cancel) {
            self.cancelling = true;
            self.abandon_reboots();
        }
    }

    fn send(&self, host: usize, message: &ToRunner) {
        if let Some(link) = self.job.fleet.link(host) {
            link.send(message);
        }
    }

    fn finish(
        &mut self,
        state: StateRef,
        outcome: Outcome,
        cause: Option<Cause>,
        promise: Promise,
    ) {
        self.hosts[state.host].standings.push((state.step, outcome.standing()));
        self.settle_debts(state, &outcome);
        let opened = self.scheduler.finish(state, outcome.standing());
        (self.emit)(Event::Finished { state, outcome, cause, promise });
        self.announce(opened);
    }

    fn retire(&mut self, host: usize) {
        self.hosts[host].active = false;
        self.hosts[host].serving.drain().for_each(|(_, task)| task.abort());
        self.active_hosts -= 1;
    }

    /// Gives every state that the host has not reported an outcome, so that no other host waits.
    fn give_up(&mut self, host: usize, problem: HostProblem) {
        let was_lost = problem.kind == ProblemKind::Lost;
        (self.emit)(Event::HostFailed { host, problem: problem.clone() });
        self.retire(host);
        self.hosts[host].keeps_lock = false;
        let mut steps = std::mem::take(&mut self.hosts[host].steps);
        // Unless it was held at a gate, its next state may have started unheard.
        if was_lost
            && !steps.iter().any(|step| matches!(step, Progress::Running | Progress::Waiting))
        {
            steps
                .iter_mut()
                .filter(|step| **step == Progress::Ahead)
                .take(1)
                .for_each(|step| *step = Progress::Running);
        }
        for (step, progress) in steps.into_iter().enumerate() {
            let outcome = match progress {
                Progress::Finished => continue,
                Progress::Running => {
                    Outcome::new(Status::Unknown, format!("outcome unknown: {}", problem.cause))
                }
                _ if was_lost => {
                    Outcome::new(Status::NotRun, "the host was lost before it reported this state")
                }
                _ => Outcome::new(Status::NotRun, problem.to_string()),
            };
            let cause = (outcome.status == Status::NotRun).then_some(Cause::Host(host));
            self.finish(StateRef { host, step }, outcome, cause, Promise::default());
        }
    }
}
