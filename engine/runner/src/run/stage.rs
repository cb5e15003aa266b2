//! What the threads of one run share.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use saltmarsh_host_modules::{Attempt, Host, Result, Supervisor};
use saltmarsh_host_states::loader;
use saltmarsh_model::Blob;
use saltmarsh_model::program::{Mode, Program, Step, Watcher};
use saltmarsh_model::promise::Promise;
use saltmarsh_model::wire::Notice;

use super::blobs::Blobs;
use crate::journal::Journal;
use crate::link::Link;
use crate::locked;

pub struct Stage {
    pub mode: Mode,
    pub steps: Vec<Step>,
    pub host: Arc<Host>,
    pub link: Arc<Link>,
    pub journal: Mutex<Journal>,
    /// For each running step, the watchers that it has put in debt.
    pub indebted: Mutex<HashMap<usize, Vec<Watcher>>>,
    /// Dry run: the latest state that has work to do. A guard cannot see that work.
    pub last_pending: Mutex<Option<String>>,
    /// Dry run: what each running step would do.
    pub promises: Mutex<HashMap<usize, Promise>>,
    blobs: Blobs,
    control: Mutex<Control>,
    drained: Condvar,
}

#[derive(Default)]
struct Control {
    draining: bool,
    cancelled: bool,
    attempts: HashMap<usize, Attempt>,
}

impl Stage {
    pub fn new(program: Program, journal: Journal, link: Arc<Link>) -> Self {
        let host = if program.mode == Mode::DryRun { Host::for_dry_run() } else { Host::default() };
        let service = |step: &Step| (loader(&step.task.function).service)(&step.task.arguments);
        host.expect_services(program.steps.iter().filter_map(service).collect());
        Self {
            mode: program.mode,
            steps: program.steps,
            host: Arc::new(host),
            link,
            journal: Mutex::new(journal),
            indebted: Mutex::default(),
            last_pending: Mutex::default(),
            promises: Mutex::default(),
            blobs: Blobs::new(program.expected),
            control: Mutex::default(),
            drained: Condvar::new(),
        }
    }

    pub fn supervisor(self: &Arc<Self>, step: Option<usize>) -> Arc<dyn Supervisor> {
        Arc::new(StepSupervisor { stage: Arc::clone(self), step })
    }

    /// Gives `work` an attempt at `step` that `cancel` can reach.
    pub fn with_attempt<T>(self: &Arc<Self>, step: usize, work: impl FnOnce(&Attempt) -> T) -> T {
        let attempt = Attempt::new(self.steps[step].task.timeout, self.supervisor(Some(step)));
        {
            let mut control = locked(&self.control);
            if control.cancelled {
                attempt.cancel();
            }
            control.attempts.insert(step, attempt.clone());
        }
        let result = work(&attempt);
        locked(&self.control).attempts.remove(&step);
        result
    }

    pub fn drain(&self) {
        locked(&self.control).draining = true;
        self.drained.notify_all();
    }

    pub fn cancel(&self) {
        let mut control = locked(&self.control);
        control.cancelled = true;
        control.attempts.values().for_each(Attempt::cancel);
    }

    pub fn is_cancelled(&self) -> bool {
        locked(&self.control).cancelled
    }

    /// Waits between two attempts. Returns false, early, if the run is stopping.
    pub fn pause(&self, duration: Duration) -> bool {
        drop(self.drained.wait_timeout_while(locked(&self.control), duration, |c| !c.draining));
        !locked(&self.control).draining
    }
}

struct StepSupervisor {
    stage: Arc<Stage>,
    step: Option<usize>,
}

impl Supervisor for StepSupervisor {
    fn copy_blob(&self, blob: Blob, sink: &mut dyn Write, attempt: &Attempt) -> Result<()> {
        let Stage { blobs, link, host, .. } = &*self.stage;
        blobs.copy(blob, sink, link, &host.observer(attempt))
    }

    fn show_progress(&self, text: &str) {
        if let Some(step) = self.step {
            self.stage.link.notify(Notice::Progress { step, text: text.to_owned() }, false);
        }
    }
}
