//! What the controller knows during a run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::Standing;
use saltmarsh_model::program::Watcher;
use saltmarsh_model::wire::ToRunner;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::options::{Intent, RunOptions};
use crate::event::Event;
use crate::graph::Role;
use crate::job::CrossHostWatches;
use crate::link::LinkEvent;
use crate::schedule::Scheduler;
use crate::{HostProblem, Job};

pub struct Run<'a> {
    pub job: &'a Arc<Job>,
    pub options: &'a RunOptions,
    pub scheduler: Scheduler<'a>,
    pub watches: CrossHostWatches,
    pub server_overlay: saltmarsh_network_modules::ServerOverlay,
    /// The debts made in this run, by the host and identity of the state that owes them: whose
    /// journal has each. Those of earlier runs are in `watches`.
    pub new_debts: HashMap<(usize, String), Vec<(usize, Watcher)>>,
    /// For each debt and the host whose journal has it: how many states have yet to pay it.
    pub debtors: HashMap<(usize, Watcher), usize>,
    pub hosts: Vec<HostRun>,
    pub active_hosts: usize,
    pub stopping: bool,
    /// When the running states were told to end.
    pub cancelled_at: Option<Instant>,
    pub link_events: mpsc::Sender<(usize, LinkEvent)>,
    pub emit: &'a mut dyn FnMut(Event),
}

#[derive(Default)]
pub struct HostRun {
    /// It has a program, and has neither finished it nor been given up.
    pub active: bool,
    pub keeps_lock: bool,
    pub is_locked_out: bool,
    /// Why it did not start its program.
    pub refusal: Option<HostProblem>,
    pub steps: Vec<Progress>,
    /// The `onchanges` steps that failed in an earlier run, and are not tried again.
    pub failed_before: HashSet<usize>,
    /// How its finished steps stand, for a runner that takes over after a reboot.
    pub standings: Vec<(usize, Standing)>,
    pub reboot: Option<Reboot>,
    pub guarded: Option<super::lockout::Guarded>,
    /// While it is down for a reboot: the debts in its journal that have been paid meanwhile.
    pub paid_while_down: Option<Vec<Watcher>>,
    /// The requests of its runner that are being served.
    pub serving: HashMap<u64, Task>,
    /// The most requests that its program can have open.
    pub max_requests: usize,
    /// The most pieces that its program can need in one request.
    pub max_pieces: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Progress {
    #[default]
    Ahead,
    Waiting,
    Running,
    Finished,
}

pub struct Reboot {
    pub step: usize,
    /// Tells the boot that is ending from the next.
    pub boot: String,
    pub began: Instant,
    pub timeout: Duration,
    /// Set once the host is down.
    pub waiting: Option<Task>,
}

/// A task that ends when this is dropped, and so never outlives its run.
pub struct Task(AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl<'a> Run<'a> {
    pub fn new(
        job: &'a Arc<Job>,
        options: &'a RunOptions,
        link_events: mpsc::Sender<(usize, LinkEvent)>,
        emit: &'a mut dyn FnMut(Event),
    ) -> Self {
        let host = |order: &Vec<usize>| HostRun {
            steps: vec![Progress::Ahead; order.len()],
            ..HostRun::default()
        };
        let (watches, mut debtors) = (job.cross_host_watches(), HashMap::new());
        for (creditor, debt) in watches.debts.values().flatten() {
            *debtors.entry((*creditor, debt.watcher.clone())).or_default() += 1;
        }
        Self {
            job,
            options,
            scheduler: Scheduler::new(&job.graph.gates),
            watches,
            debtors,
            server_overlay: Default::default(),
            new_debts: HashMap::new(),
            hosts: job.graph.orders.iter().map(host).collect(),
            active_hosts: 0,
            stopping: false,
            cancelled_at: None,
            link_events,
            emit,
        }
    }

    /// A host outside the target is only looked at.
    pub fn intent(&self, host: usize) -> &'a Intent {
        let is_target = self.job.hosts[host].role() == Role::Target;
        if is_target { &self.options.intent } else { &Intent::DryRun }
    }

    pub fn send(&self, host: usize, message: &ToRunner) {
        if let Some(link) = self.job.fleet.link(host) {
            link.send(message);
        }
    }

    pub fn deactivate(&mut self, host: usize) {
        let run = &mut self.hosts[host];
        self.active_hosts -= usize::from(std::mem::take(&mut run.active));
        run.serving.clear();
        run.reboot = None;
    }
}
