//! The runner's life: greet, serve the controller, and stop the work when it goes silent.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use saltmarsh_host_modules::{Attempt, Host, files, grains, process, services};
use saltmarsh_model::program::{Mode, Program};
use saltmarsh_model::wire::lockout::Order;
use saltmarsh_model::wire::{
    self, Controls, FromRunner, Greeting, HostCall, HostReply, Notice, Refusal, ToRunner,
};
use saltmarsh_model::{Failure, Value};

use crate::applied;
use crate::input::Input;
use crate::journal::Journal;
use crate::link::Link;
use crate::lock::HostLock;
use crate::lockout::{Alarm, marks};
use crate::questions::QuestionServer;
use crate::run::{Run, failed};
use crate::visits::Visits;

const RECOVERY_TIMEOUT: Duration = Duration::from_secs(60);
const RELOAD_TIMEOUT: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(500);

struct Session {
    folder: PathBuf,
    link: Arc<Link>,
    inbox: Sender<Input>,
    questions: Arc<QuestionServer>,
    lock: Option<HostLock>,
    /// The lock is to go as soon as no visit needs it.
    is_released: bool,
    /// For the next program.
    controls: Controls,
    visits: Visits,
    run: Option<Run>,
    /// Whether the run is still going. A finished one is kept for its journal.
    running: bool,
    /// The controller waits to hear that the program is over.
    owes_done: bool,
    alarm: Option<Arc<Alarm>>,
    alone: bool,
}

pub fn serve(folder: &Path) -> io::Result<()> {
    let (inbox, inputs) = channel();
    let from_controller = inbox.clone();
    let link = Link::open(&greeting(folder), move |message| {
        let _ = from_controller.send(message.map_or(Input::ControllerGone, Input::Controller));
    })?;
    let questions = Arc::new(QuestionServer::new(Arc::clone(&link), folder.to_owned()));
    let folder = folder.to_owned();
    let mut session = Session {
        folder,
        link,
        inbox,
        questions,
        lock: None,
        is_released: false,
        controls: Controls::default(),
        visits: Visits::default(),
        run: None,
        running: false,
        owes_done: false,
        alarm: None,
        alone: false,
    };

    while !session.alone || session.running || session.questions.is_busy() || session.is_armed() {
        if let Ok(input) = inputs.recv_timeout(TICK) {
            session.take(input);
        }
        if session.link.silence() > wire::RUNNER_SILENCE_TIMEOUT {
            session.take(Input::ControllerGone);
        }
        session.advance();
    }
    Ok(())
}

fn greeting(folder: &Path) -> Greeting {
    let custom_grains = Some(Path::new("/etc/salt/grains")).filter(|path| path.is_file());
    // A journal that cannot be read is reported when a program needs it.
    let debts = Journal::open(folder).map(|journal| journal.debts()).unwrap_or_default();
    Greeting {
        grains: grains::collect(),
        boot: crate::startup::boot(),
        custom_grains: custom_grains.and_then(|path| std::fs::read(path).ok()).map(Into::into),
        has_ledger: saltmarsh_host_states::orphans::exists(folder),
        debts: debts.into_iter().filter(|debt| debt.watcher.host.is_some()).collect(),
    }
}

impl Session {
    fn take(&mut self, input: Input) {
        match (input, &mut self.run) {
            (Input::ControllerGone, run) => {
                self.alone = true;
                self.questions.withdraw_all();
                run.iter_mut().for_each(Run::cancel);
            }
            // A link that thaws too late must not start anything.
            (Input::Controller(_), _) if self.alone => {}
            (Input::Controller(message), _) => self.obey(message),
            (Input::Finished { step, outcome }, Some(run)) => run.finished(step, outcome, None),
            (Input::Peeked { step, outcome }, Some(run)) => run.peeked(step, outcome),
            (_, None) => {}
        }
    }

    fn obey(&mut self, message: ToRunner) {
        match (message, &mut self.run) {
            (ToRunner::Run(program), _) => {
                if let Err(refusal) = self.start(program) {
                    self.link.notify(Notice::Refused(refusal), true);
                }
            }
            (ToRunner::Ask { id, question: HostCall::ReleaseLock, .. }, _) => {
                self.is_released = true;
                self.release_lock();
                self.link
                    .send(FromRunner::Answer { id, answer: Ok(HostReply::Value(Value::Null)) });
            }
            (ToRunner::Ask { id, question: HostCall::Lock { holder }, .. }, _) => {
                let answer = match self.take_lock(&holder) {
                    Ok(()) => Ok(HostReply::Locked(Ok(greeting(&self.folder)))),
                    Err(Refusal::Locked { holder }) => Ok(HostReply::Locked(Err(holder))),
                    Err(_) => Err(Failure::new("the lock cannot be taken")),
                };
                self.link.send(FromRunner::Answer { id, answer });
            }
            (ToRunner::Ask { id, timeout, question: HostCall::Guest { visit, call } }, run) => {
                let (home, is_locked) = (run.as_ref().map(Run::context), self.lock.is_some());
                let is_locked = is_locked && !self.alarm.as_ref().is_some_and(|it| it.has_failed());
                match self.visits.context(visit, &call, home.as_deref(), is_locked, &self.link) {
                    Ok(context) => self.questions.answer(id, timeout, *call, context, Some(visit)),
                    Err(failure) => self.link.send(FromRunner::Answer { id, answer: Err(failure) }),
                }
            }
            (ToRunner::Controls(controls), _) => self.controls = *controls,
            (ToRunner::Ask { id, timeout, question }, run) => {
                let context = run.as_ref().filter(|_| self.running).map(Run::context);
                self.questions.answer(id, timeout, question, context, None);
            }
            (ToRunner::Lockout(order), _) => {
                self.owes_done |= matches!(order, Order::Conclude);
                self.alarm.iter().for_each(|alarm| alarm.obey(&order));
            }
            (ToRunner::Debug, _) => {
                let link = Arc::clone(&self.link);
                process::report_commands(move |line| link.send(FromRunner::Debug(line)));
            }
            (ToRunner::Withdraw { id }, _) => self.questions.withdraw(id),
            (ToRunner::Gate { gate, standing, reason }, Some(run)) => {
                run.open(gate, standing, reason)
            }
            (ToRunner::Drain, Some(run)) => run.drain(),
            (ToRunner::Cancel, Some(run)) => run.cancel(),
            (ToRunner::Settle(watcher), Some(run)) => run.settle(&watcher),
            _ => {}
        }
    }

    fn take_lock(&mut self, holder: &str) -> Result<(), Refusal> {
        self.is_released = false;
        if self.lock.is_none()
            && self.lock.insert(HostLock::take(&self.folder, holder)?).follows_killed_run
        {
            files::remove_leftovers();
        }
        Ok(())
    }

    /// A visit that was withdrawn may still be finishing a package transaction.
    fn release_lock(&mut self) {
        if self.is_released && self.visits.are_over() && !self.is_armed() {
            if let Some(context) = self.run.as_ref().map(Run::context) {
                // Visits go on after the host's own program has ended.
                let sealing = Attempt::unsupervised(RECOVERY_TIMEOUT);
                context.recorder().inspect(|it| it.seal(&context.host.observer(&sealing)));
                context.host.release();
            }
            (self.lock, self.is_released) = (None, false);
        }
    }

    fn start(&mut self, mut program: Program) -> Result<(), Refusal> {
        if self.is_armed() {
            return Err(Refusal::Unready("the last run still waits for a new login".into()));
        }
        self.alarm = None;
        // A refused program must leave no earlier one for visits to go by.
        self.run.take_if(|_| !self.running);
        let controls = std::mem::take(&mut self.controls);
        program.holder.as_ref().map(|holder| self.take_lock(holder)).transpose()?;
        if program.mode == Mode::Apply && self.lock.is_none() {
            return Err(Refusal::Unready("a changing run needs the host's lock".into()));
        }
        let mut journal = Journal::open(&self.folder).map_err(Refusal::Unready)?;
        if controls.guard.as_ref().is_some_and(|it| it.undoes) && controls.remember.is_none() {
            let cause = "`lockout: undo` needs a history of runs, and this run keeps none";
            return Err(Refusal::Unready(cause.into()));
        }
        if let Some(plan) = &program.plan {
            if applied::contains(&self.folder, plan).map_err(Refusal::Unready)? {
                return Err(Refusal::Replay);
            } else if program.mode == Mode::Apply {
                applied::add(&self.folder, plan).map_err(Refusal::Unready)?;
            }
        }
        if program.mode == Mode::Apply {
            let (host, attempt) = (Host::default(), Attempt::unsupervised(RECOVERY_TIMEOUT));
            let recovered = host.observer(&attempt).recover_files();
            recovered.map_err(|failure| Refusal::Unready(failure.message))?;
        }
        for step in failed::recall(&mut journal, &mut program, &controls.repeated) {
            self.link.notify(Notice::FailedBefore { step }, false);
        }
        self.tell_of_earlier_lockout(program.mode);
        self.alarm = controls.guard.clone().map(|guard| {
            let heading = controls.remember.clone().unwrap_or_default().heading;
            Arc::new(Alarm::new(guard, heading, &self.folder, &journal, Arc::clone(&self.link)))
        });
        if program.mode == Mode::Apply {
            services::put_off_reloads();
        }
        let run = Run::new(program, journal, Arc::clone(&self.link), self.inbox.clone());
        run.context().adopt(&controls, &self.folder);
        if let Some(alarm) = &self.alarm {
            run.context().alarm.get_or_init(|| Arc::clone(alarm));
        }
        self.run = Some(run);
        self.running = true;
        Ok(())
    }

    /// Every run is told, until one that changes hosts has been.
    fn tell_of_earlier_lockout(&self, mode: Mode) {
        let Some(note) = marks::read_note(&self.folder) else { return };
        self.link.notify(Notice::TookBackEarlier(note), true);
        if mode == Mode::Apply {
            marks::remove_note(&self.folder);
        }
    }

    /// An alarm that undoes nothing has nobody to tell once the controller is gone.
    fn is_armed(&self) -> bool {
        self.alarm.as_ref().is_some_and(|alarm| alarm.is_armed() && (alarm.undoes() || !self.alone))
    }

    fn advance(&mut self) {
        self.release_lock();
        let failed = self.alarm.clone().filter(|alarm| alarm.has_failed());
        if let Some(run) = self.run.as_mut().filter(|_| self.running) {
            match &failed {
                Some(alarm) if alarm.undoes() => run.cancel(),
                Some(_) => run.drain(),
                None => {}
            }
            if !run.advance() {
                return;
            }
            (self.running, self.owes_done) = (false, true);
            let (context, sealing) = (run.context(), Attempt::unsupervised(RECOVERY_TIMEOUT));
            if context.mode == Mode::Apply {
                // A warning needs a state to belong to.
                let last = context.supervisor(context.steps.len().checked_sub(1));
                let attempt = Attempt::new(RELOAD_TIMEOUT, Arc::clone(&last));
                if services::finish_reloads(&attempt).is_err() {
                    last.warn("systemd's reload at the end of the run timed out");
                }
            }
            context.recorder().inspect(|it| it.seal(&context.host.observer(&sealing)));
            if context.mode == Mode::Apply {
                // It is tried again by the next highstate.
                let _ = context.ledger.get().map(|it| it.settle(&context.host.observer(&sealing)));
            }
            context.host.release();
        }
        if let Some(alarm) = failed {
            self.end_unproven(&alarm);
        } else if self.is_armed() {
            // Without a controller, the last visit must end before the time starts.
            let is_due = if self.alone { !self.questions.is_busy() } else { self.owes_done };
            if is_due {
                self.alarm.iter().for_each(|alarm| alarm.ask_for_proof());
            }
        } else if std::mem::take(&mut self.owes_done) {
            if !self.run.as_ref().is_some_and(Run::keeps_lock) {
                self.lock = None;
            }
            self.link.notify(Notice::Done, true);
        }
    }

    fn end_unproven(&mut self, alarm: &Alarm) {
        self.questions.withdraw_all();
        if self.questions.is_busy() {
            return;
        }
        // The run goes too, so that no late message can write its journal again.
        let context = self.run.take().map(|run| run.context());
        context.iter().for_each(|context| context.host.release());
        let recorder = context.as_ref().and_then(|it| it.recorder()).filter(|_| alarm.undoes());
        let note = recorder.map(|recorder| alarm.take_back(recorder));
        (self.alarm, self.lock, self.owes_done) = (None, None, false);
        self.link.notify(Notice::Unproven(note), true);
    }
}
