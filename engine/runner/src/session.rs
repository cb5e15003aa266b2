//! The runner's life: greet, serve the controller, and stop the work when it goes silent.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use saltmarsh_host_modules::{Attempt, Host, files, grains, process};
use saltmarsh_model::program::{Mode, Program};
use saltmarsh_model::wire::{
    self, Controls, FromRunner, Greeting, HostCall, HostReply, Notice, Refusal, ToRunner,
};
use saltmarsh_model::{Failure, Value};

use crate::applied;
use crate::input::Input;
use crate::journal::Journal;
use crate::link::Link;
use crate::lock::HostLock;
use crate::questions::QuestionServer;
use crate::run::{Run, failed};
use crate::visits::Visits;

const RECOVERY_TIMEOUT: Duration = Duration::from_secs(60);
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
        alone: false,
    };

    while !session.alone || session.running || session.questions.is_busy() {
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
    let debts = Journal::open(folder).map(|journal| journal.debts().to_vec()).unwrap_or_default();
    Greeting {
        grains: grains::collect(),
        boot: crate::startup::boot(),
        custom_grains: custom_grains.and_then(|path| std::fs::read(path).ok()).map(Into::into),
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
                match self.visits.context(visit, &call, home.as_deref(), is_locked, &self.link) {
                    Ok(context) => self.questions.answer(id, timeout, *call, context, Some(visit)),
                    Err(failure) => self.link.send(FromRunner::Answer { id, answer: Err(failure) }),
                }
            }
            (ToRunner::Controls(controls), _) => self.controls = controls,
            (ToRunner::Ask { id, timeout, question }, run) => {
                let context = run.as_ref().filter(|_| self.running).map(Run::context);
                self.questions.answer(id, timeout, question, context, None);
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
        if self.is_released && self.visits.are_over() {
            self.run.iter().for_each(|run| run.context().host.release());
            (self.lock, self.is_released) = (None, false);
        }
    }

    fn start(&mut self, mut program: Program) -> Result<(), Refusal> {
        // A refused program must leave no earlier one for visits to go by.
        self.run.take_if(|_| !self.running);
        let controls = std::mem::take(&mut self.controls);
        program.holder.as_ref().map(|holder| self.take_lock(holder)).transpose()?;
        if program.mode == Mode::Apply && self.lock.is_none() {
            return Err(Refusal::Unready("a changing run needs the host's lock".into()));
        }
        let mut journal = Journal::open(&self.folder).map_err(Refusal::Unready)?;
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
        let run = Run::new(program, journal, Arc::clone(&self.link), self.inbox.clone());
        run.context().adopt(&controls, &self.folder);
        self.run = Some(run);
        self.running = true;
        Ok(())
    }

    fn advance(&mut self) {
        self.release_lock();
        let Some(run) = self.run.as_mut().filter(|_| self.running) else { return };
        if run.advance() {
            self.running = false;
            let (context, sealing) = (run.context(), Attempt::unsupervised(RECOVERY_TIMEOUT));
            context.recorder().inspect(|it| it.seal(&context.host.observer(&sealing)));
            run.context().host.release();
            if !run.keeps_lock() {
                self.lock = None;
            }
            self.link.notify(Notice::Done, true);
        }
    }
}
