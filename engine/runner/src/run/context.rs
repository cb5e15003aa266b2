//! What the threads of one run share.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use saltmarsh_host_modules::process::{Command, Shown};
use saltmarsh_host_modules::{Attempt, Host, Result, Supervisor};
use saltmarsh_host_states::loader;
use saltmarsh_host_states::orphans::Ledger;
use saltmarsh_model::action_log::Completion;
use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::program::{Mode, Program, Step, Task};
use saltmarsh_model::promise::Effect;
use saltmarsh_model::wire::{Controls, Notice};
use saltmarsh_model::{Blob, Failure, Outcome};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::blobs::Blobs;
use super::debts::Debts;
use super::memory::Memory;
use super::outlook::Outlook;
use super::record::StepRecord;
use super::turns::Turns;
use super::unfulfilled::Unfulfilled;
use crate::link::Link;
use crate::lockout::Alarm;
use crate::sync::locked;
use saltmarsh_host_modules::history::{Recorder, Recording, Store};
use std::path::Path;

pub struct RunContext {
    pub mode: Mode,
    pub steps: Vec<Step>,
    pub host: Arc<Host>,
    pub link: Arc<Link>,
    pub(super) debts: Mutex<Debts>,
    pub(super) outlook: Mutex<Outlook>,
    /// The steps that failed, or were blocked, with work of the plan's left undone.
    pub(super) unfulfilled: Mutex<Unfulfilled>,
    /// Only if some step is parallel, or other hosts' states come to visit.
    pub(super) turns: OnceLock<Arc<Turns>>,
    /// Added to a step's number, so that a visit is told from a step when they take turns.
    pub(super) first_turn: usize,
    pub(super) follows: AtomicBool,
    pub(super) memory: OnceLock<Memory>,
    pub alarm: OnceLock<Arc<Alarm>>,
    pub ledger: OnceLock<Ledger>,
    /// The steps that may share a package transaction.
    pub(super) aggregated: OnceLock<HashSet<usize>>,
    /// What a joint transaction has done for steps whose turn has not come yet.
    pub(super) advances: Mutex<HashMap<usize, Advance>>,
    /// For each step that is at work in a real run.
    records: Mutex<HashMap<usize, StepRecord>>,
    blobs: Blobs,
    control: Mutex<Control>,
    drained: Condvar,
}

pub(super) struct Advance {
    pub outcome: Outcome,
    /// If not, the step still makes an attempt of its own, and adds these changes to that.
    pub is_final: bool,
}

#[derive(Default)]
struct Control {
    draining: bool,
    cancelled: bool,
    attempts: HashMap<usize, Attempt>,
}

impl RunContext {
    pub(super) fn new(program: Program, debts: Debts, link: Arc<Link>) -> Self {
        let host = if program.mode == Mode::DryRun { Host::for_dry_run() } else { Host::default() };
        let service = |step: &Step| (loader(&step.task.function).service)(&step.task.arguments);
        host.expect_services(program.steps.iter().filter_map(service).collect());
        let context = Self::on(Arc::new(host), program, debts, link);
        if context.steps.iter().any(|step| step.flow.parallel) {
            context.turns.get_or_init(Arc::default);
        }
        context
    }

    pub(super) fn on(host: Arc<Host>, program: Program, debts: Debts, link: Arc<Link>) -> Self {
        Self {
            mode: program.mode,
            turns: OnceLock::new(),
            first_turn: 0,
            follows: AtomicBool::new(false),
            memory: OnceLock::new(),
            alarm: OnceLock::new(),
            ledger: OnceLock::new(),
            steps: program.steps,
            host,
            link,
            debts: Mutex::new(debts),
            outlook: Mutex::default(),
            unfulfilled: Mutex::default(),
            aggregated: OnceLock::new(),
            advances: Mutex::default(),
            records: Mutex::default(),
            blobs: Blobs::new(program.expected),
            control: Mutex::default(),
            drained: Condvar::new(),
        }
    }

    /// Call it before the first step starts.
    pub fn adopt(&self, controls: &Controls, folder: &Path) {
        if let Some(remember) = controls.remember.clone() {
            let recorder = Arc::new(Recorder::new(Store::in_folder(folder), remember));
            let terms = controls.terms.iter().cloned().collect();
            self.memory.get_or_init(|| Memory { recorder, terms, visitor: None });
        }
        let run = controls.remember.as_ref().map(|it| it.heading.run.clone());
        self.ledger.get_or_init(|| Ledger::new(folder, controls.highstate.clone(), run));
        self.follows.store(controls.follow, Ordering::Relaxed);
        self.aggregated.get_or_init(|| controls.aggregated.iter().copied().collect());
        if controls.has_visits {
            self.turns.get_or_init(Arc::default);
        }
    }

    pub fn recorder(&self) -> Option<&Arc<Recorder>> {
        self.memory.get().map(|memory| &memory.recorder)
    }

    pub fn recording(&self, step: usize) -> Option<Recording> {
        Some(self.memory.get()?.recording(step, self.steps.get(step)?))
    }

    pub fn supervisor(self: &Arc<Self>, step: Option<usize>) -> Arc<dyn Supervisor> {
        Arc::new(StepSupervisor { context: Arc::clone(self), step, is_acting: false.into() })
    }

    /// From now on, `step` may act.
    pub(super) fn open_record(&self, step: usize) {
        let record = || StepRecord::new(self.steps[step].promise.as_ref());
        locked(&self.records).entry(step).or_insert_with(record);
    }

    pub(super) fn close_record(&self, step: usize) -> StepRecord {
        locked(&self.records).remove(&step).unwrap_or_default()
    }

    pub fn is_acting(&self, step: usize) -> bool {
        locked(&self.records).contains_key(&step)
    }

    /// Notes that another program does the step's work. In a dry run it cannot see what earlier
    /// states would do. In a real one the controller has checked its forecast against the plan, and
    /// the states that it calls are a part of that.
    pub fn hand_over(&self, step: usize, mode: Mode) {
        match (self.mode, mode) {
            (Mode::DryRun, _) => {
                let mut outlook = locked(&self.outlook);
                let earlier = outlook.last_pending.clone();
                outlook.nested_doubts.extend(earlier.map(|earlier| (step, earlier)));
            }
            (Mode::Apply, Mode::Apply) => self.record(step, StepRecord::allow_any_action),
            (Mode::Apply, Mode::DryRun) => {}
        }
    }

    /// A step that is not at work has an empty record.
    pub(super) fn record<T>(&self, step: usize, work: impl FnOnce(&mut StepRecord) -> T) -> T {
        work(locked(&self.records).get_mut(&step).unwrap_or(&mut StepRecord::default()))
    }

    /// Gives `work` an attempt at `step` that `cancel` can reach.
    pub fn with_attempt<T>(self: &Arc<Self>, step: usize, work: impl FnOnce(&Attempt) -> T) -> T {
        self.with_attempt_of(step, self.steps[step].task.timeout, work)
    }

    pub(super) fn with_attempt_of<T>(
        self: &Arc<Self>,
        step: usize,
        timeout: Duration,
        work: impl FnOnce(&Attempt) -> T,
    ) -> T {
        let attempt = Attempt::new(timeout, self.supervisor(Some(step)));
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
    context: Arc<RunContext>,
    step: Option<usize>,
    /// In the middle of an action. What guards and observations print is never shown.
    is_acting: AtomicBool,
}

impl StepSupervisor {
    /// A reboot needs no proof of its own, as the controller logs in after it.
    fn note_change(&self) {
        let Some((alarm, step)) = self.context.alarm.get().zip(self.step) else { return };
        if !loader(&self.context.steps[step].task.function).reboots {
            alarm.note_change();
        }
    }
}

impl Supervisor for StepSupervisor {
    fn copy_blob(&self, blob: Blob, sink: &mut dyn Write, attempt: &Attempt) -> Result<()> {
        let RunContext { blobs, link, host, .. } = &*self.context;
        blobs.copy(blob, sink, link, &host.observer(attempt))
    }

    fn recording(&self) -> Option<Recording> {
        self.context.recording(self.step?)
    }

    fn warn(&self, text: &str) {
        if let Some(step) = self.step {
            self.context.link.notify(Notice::Warning { step, text: text.to_owned() }, true);
        }
    }

    fn keeps_promise(&self) -> bool {
        self.step.is_some_and(|step| self.context.steps[step].promise.is_some())
    }

    fn begin_action(&self, effects: &[Effect]) -> Result<Range<usize>> {
        self.is_acting.store(true, Ordering::Relaxed);
        self.note_change();
        let mut records = locked(&self.context.records);
        let record = self.step.and_then(|step| records.get_mut(&step));
        record.ok_or_else(|| Failure::stopped("the state is over"))?.begin(effects)
    }

    fn end_action(
        &self,
        places: Range<usize>,
        completion: Completion,
        left: &dyn Fn() -> Vec<Effect>,
    ) {
        self.is_acting.store(false, Ordering::Relaxed);
        self.note_change();
        let Some(step) = self.step else { return };
        // Looking again costs time, and only a retry under a plan needs it.
        let is_needed = self.keeps_promise() && self.context.steps[step].task.retry.is_some();
        let left = if is_needed { left() } else { Vec::new() };
        self.context.record(step, |record| record.end(places, completion, left));
    }

    fn shown_of(&self, command: &Command) -> Shown {
        let step = self.step.filter(|_| self.is_acting.load(Ordering::Relaxed));
        let Some(Task { function, arguments, .. }) = step.map(|it| &self.context.steps[it].task)
        else {
            return Shown::Nothing;
        };
        let is_hidden =
            arguments.field("hide_output").is_some_and(|it| bool::from_argument(it) != Ok(false));
        match command.protected || function.starts_with("cmd.") && !is_hidden {
            true if self.context.follows.load(Ordering::Relaxed) => Shown::Everything,
            true => Shown::LastLine,
            false => Shown::Nothing,
        }
    }

    fn show_output(&self, text: String) {
        if let Some(step) = self.step {
            self.context.link.notify(Notice::Output { step, text }, true);
        }
    }

    fn show_progress(&self, text: &str) {
        if let Some(step) = self.step {
            self.context.link.notify(Notice::Progress { step, text: text.to_owned() }, false);
        }
    }
}
