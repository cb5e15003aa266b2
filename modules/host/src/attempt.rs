//! One try at one state: its deadline, and its line to the engine.

use std::any::Any;
use std::io::Write;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use saltmarsh_model::action_log::Completion;
use saltmarsh_model::promise::Effect;
use saltmarsh_model::{Blob, Failure};

use crate::Result;
use crate::process::{Command, Shown};

/// What the engine does for a running state.
pub trait Supervisor: Send + Sync {
    /// Streams contents from the controller into `sink`.
    fn copy_blob(&self, blob: Blob, sink: &mut dyn Write, attempt: &Attempt) -> Result<()>;

    /// Shows the admin what the state is waiting for.
    fn show_progress(&self, text: &str);

    /// How much of what `command` prints is shown while it runs.
    fn shown_of(&self, _command: &Command) -> Shown {
        Shown::Nothing
    }

    fn show_output(&self, _lines: String) {}

    /// Where the state's actions are remembered, if they are.
    #[doc(hidden)]
    fn recording(&self) -> Option<crate::history::Recording> {
        None
    }

    /// Tells the admin of something that does not stop the state.
    fn warn(&self, _text: &str) {}

    /// Whether the state's actions are checked against a plan.
    fn keeps_promise(&self) -> bool {
        false
    }

    /// Called just before an action, which it may forbid. Returns its places in the action log.
    fn begin_action(&self, _effects: &[Effect]) -> Result<Range<usize>> {
        Ok(0..0)
    }

    /// `left` describes the action anew, so that each `before` is now what it left behind.
    fn end_action(&self, _places: Range<usize>, _: Completion, _left: &dyn Fn() -> Vec<Effect>) {}
}

#[derive(Clone)]
pub struct Attempt(Arc<Shared>);

struct Shared {
    /// The attempt that this one is a part of.
    whole: Option<Attempt>,
    limit: Duration,
    deadline: Instant,
    supervisor: Arc<dyn Supervisor>,
    status: Mutex<Status>,
    cancelled: Condvar,
}

#[derive(Default)]
struct Status {
    cancelled: bool,
    saw_absence: bool,
    doubt: Option<String>,
    running_commands: usize,
    waiting_for: Option<String>,
    options: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Attempt {
    pub fn new(timeout: Duration, supervisor: Arc<dyn Supervisor>) -> Self {
        Self::within(None, timeout, supervisor)
    }

    /// A part with an earlier deadline. It is cancelled with the whole.
    pub(crate) fn part(&self, timeout: Duration) -> Self {
        Self::within(
            Some(self.clone()),
            timeout.min(self.remaining()),
            Arc::clone(&self.0.supervisor),
        )
    }

    /// Says how this attempt's actions are to be done, where they have no field for it: which
    /// members of an archive count, or what a package manager is told. There is one of each type.
    pub fn set_option<T: Any + Send + Sync>(&self, option: T) {
        self.status().options.push(Arc::new(option));
    }

    pub(crate) fn option<T: Any + Clone + Default>(&self) -> T {
        let status = self.status();
        status.options.iter().rev().find_map(|it| it.downcast_ref().cloned()).unwrap_or_default()
    }

    fn within(whole: Option<Self>, timeout: Duration, supervisor: Arc<dyn Supervisor>) -> Self {
        Self(Arc::new(Shared {
            whole,
            limit: timeout,
            deadline: Instant::now() + timeout,
            supervisor,
            status: Mutex::default(),
            cancelled: Condvar::new(),
        }))
    }

    /// How long the attempt may take in all.
    pub fn limit(&self) -> Duration {
        self.0.limit
    }

    pub fn remaining(&self) -> Duration {
        self.0.deadline.saturating_duration_since(Instant::now())
    }

    pub fn cancel(&self) {
        self.status().cancelled = true;
        self.0.cancelled.notify_all();
    }

    pub fn is_cancelled(&self) -> bool {
        self.status().cancelled || self.0.whole.as_ref().is_some_and(Self::is_cancelled)
    }

    /// Fails once the attempt is over. Call it before each change: a thread that was given up
    /// inside a blocked system call must not carry on when that call returns.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() || self.remaining().is_zero() {
            return Err(Failure::stopped(self.waiting_for().unwrap_or_default()));
        }
        Ok(())
    }

    /// Sleeps, but not past the end of the attempt.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let duration = duration.min(self.remaining());
        drop(self.0.cancelled.wait_timeout_while(self.status(), duration, |s| !s.cancelled));
        self.check()
    }

    /// Says what the state is waiting for. If it then times out, this is the reason given.
    pub fn report_waiting(&self, text: impl Into<String>) {
        let text = text.into();
        if self.status().waiting_for.replace(text.clone()).as_ref() != Some(&text) {
            self.0.supervisor.show_progress(&text);
        }
    }

    pub fn waiting_for(&self) -> Option<String> {
        self.status().waiting_for.clone()
    }

    pub fn copy_blob(&self, blob: Blob, sink: &mut dyn Write) -> Result<()> {
        self.0.supervisor.copy_blob(blob, sink, self)
    }

    /// Notes that something was looked for and not found. In a dry run, an earlier command or
    /// package may yet bring it.
    pub fn note_absence(&self) {
        self.status().saw_absence = true;
    }

    /// Passes `found` on, noting it if it is nothing.
    pub fn noting<T>(&self, found: Option<T>) -> Option<T> {
        found.or_else(|| {
            self.note_absence();
            None
        })
    }

    pub fn saw_absence(&self) -> bool {
        self.status().saw_absence
    }

    /// In a dry run, the earlier state that may change something that this one has looked at.
    pub fn doubt(&self) -> Option<String> {
        self.status().doubt.clone()
    }

    pub fn note_doubt(&self, earlier: Option<String>) {
        if earlier.is_some() {
            self.status().doubt = earlier;
        }
    }

    pub(crate) fn supervisor(&self) -> &dyn Supervisor {
        &*self.0.supervisor
    }

    /// Whether a keeper is at work, which will answer by itself once the attempt is over.
    pub fn is_running_command(&self) -> bool {
        self.status().running_commands > 0
    }

    pub(crate) fn count_command<T>(&self, run: impl FnOnce() -> T) -> T {
        self.status().running_commands += 1;
        let result = run();
        self.status().running_commands -= 1;
        result
    }

    fn status(&self) -> MutexGuard<'_, Status> {
        self.0.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
