//! Answers the controller's questions, each on its own thread and within its deadline.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use saltmarsh_host_modules::extension::Extension;
use saltmarsh_host_modules::process::{Command, Dialogue};
use saltmarsh_host_modules::{Attempt, Host, Result, functions, network};
use saltmarsh_host_states::orphans::Ledger;
use saltmarsh_model::program::Mode;
use saltmarsh_model::wire::{FromRunner, HostCall, HostReply};
use saltmarsh_model::{Failure, Value};

use crate::link::Link;
use crate::run::{RunContext, StateAttempt, visit};
use crate::sync::locked;
use crate::visits::Follower;
use crate::{bounded, export, threads};
use saltmarsh_host_modules::history::Store;
use std::path::PathBuf;

const MAX_READ: usize = 256 * 1024;
const CANCEL_POLL: Duration = Duration::from_millis(200);

pub struct QuestionServer {
    link: Arc<Link>,
    folder: PathBuf,
    /// The host as it is outside any run.
    host: Arc<Host>,
    open: Mutex<HashMap<u64, Attempt>>,
    streams: Mutex<HashMap<u64, Arc<TcpStream>>>,
    /// Those that are not in an exchange.
    dialogues: Mutex<HashMap<u64, Dialogue>>,
}

impl QuestionServer {
    pub fn new(link: Arc<Link>, folder: PathBuf) -> Self {
        Self {
            link,
            folder,
            host: Arc::default(),
            open: Mutex::default(),
            streams: Mutex::default(),
            dialogues: Mutex::default(),
        }
    }

    pub fn is_busy(&self) -> bool {
        !locked(&self.open).is_empty()
    }

    pub fn withdraw(&self, id: u64) {
        locked(&self.open).get(&id).map(Attempt::cancel);
    }

    pub fn withdraw_all(&self) {
        locked(&self.open).values().for_each(Attempt::cancel);
    }

    /// During a run, `context` makes the answers agree with what its states see.
    pub fn answer(
        self: &Arc<Self>,
        id: u64,
        timeout: Duration,
        question: HostCall,
        context: Option<Arc<RunContext>>,
        visit: Option<u64>,
    ) {
        let attempt = match (&context, visit) {
            (Some(context), _) => {
                let step = match question {
                    HostCall::Nested { step, .. } => Some(step),
                    HostCall::Visit(_) => Some(0),
                    _ => None,
                };
                Attempt::new(
                    timeout,
                    context.supervisor(step.filter(|it| *it < context.steps.len())),
                )
            }
            (None, Some(visit)) => {
                Attempt::new(timeout, Arc::new(Follower(self.link.for_visit(visit))))
            }
            (None, None) => Attempt::unsupervised(timeout),
        };
        locked(&self.open).insert(id, attempt.clone());
        let questions = Arc::clone(self);
        let started = threads::start(move || {
            let worker = Arc::clone(&questions);
            let work = move |attempt: &_| worker.work(id, question, context, attempt);
            questions.close(id, bounded::within(&attempt, work));
        });
        started.unwrap_or_else(|failure| self.close(id, Err(failure)));
    }

    fn close(&self, id: u64, answer: Result<HostReply>) {
        self.link.send(FromRunner::Answer { id, answer });
        locked(&self.open).remove(&id);
    }

    fn work(
        &self,
        id: u64,
        question: HostCall,
        context: Option<Arc<RunContext>>,
        attempt: &Attempt,
    ) -> Result<HostReply> {
        let host = context.as_ref().map_or(&self.host, |context| &context.host).observer(attempt);
        let value = match question {
            HostCall::Call { function, arguments, keywords } => {
                functions::call(&function, &arguments, &keywords, &host)?
            }
            HostCall::CallExtension { file, program, function, arguments, keywords } => {
                Extension { file, function }.call(
                    program.into_vec(),
                    arguments,
                    &keywords,
                    &host,
                )?
            }
            HostCall::History(question) => {
                let answer = Store::in_folder(&self.folder).answer(question, attempt)?;
                return Ok(HostReply::History(answer));
            }
            HostCall::Login(login) => {
                return Ok(HostReply::Login(crate::lockout::marks::answer(&self.folder, &login)));
            }
            HostCall::Orphans(highstate) => {
                let (ledger, own) =
                    (Ledger::new(&self.folder, Some(highstate), None), Host::default());
                return ledger.orphans(&own.observer(attempt)).map(HostReply::Orphans);
            }
            HostCall::ReadFile(path) => host.read_file(&path)?.map_or(Value::Null, Value::Bytes),
            HostCall::Nested { step, task, mode, carry } => {
                let is_allowed = |context: &&Arc<RunContext>| match mode {
                    Mode::DryRun => step < context.steps.len(),
                    Mode::Apply => context.is_acting(step),
                };
                let context = context.as_ref().filter(is_allowed).ok_or_else(no_run)?;
                let mut nested = StateAttempt::nested(context, step, &task, mode, carry);
                let outcome = nested.run(attempt)?;
                return Ok(HostReply::Nested { outcome, effects: nested.into_effects() });
            }
            HostCall::KeepKeys { step, keys, undoes } => {
                let context =
                    context.as_ref().filter(|it| it.is_acting(step)).ok_or_else(no_run)?;
                if let Some(undone) = undoes {
                    Store::in_folder(&self.folder).keys(&undone, attempt)?;
                }
                context.recording(step).map_or(Ok(()), |it| it.keep_keys(*keys, &host))?;
                Value::Null
            }
            HostCall::KeptKeys(wanted) => {
                let keys = Store::in_folder(&self.folder).keys(&wanted, attempt)?;
                return Ok(HostReply::Keys(keys.into()));
            }
            HostCall::Unforeseen { step } => {
                let context = context.as_ref().ok_or_else(no_run)?;
                if context.mode == Mode::DryRun {
                    context.host.note_unforeseen(&context.steps.get(step).ok_or_else(no_run)?.id);
                }
                Value::Null
            }
            HostCall::Perform { task, mode, .. } => {
                let is_allowed =
                    |it: &&Arc<RunContext>| mode == Mode::DryRun && !it.steps.is_empty();
                let context = context.as_ref().filter(is_allowed).ok_or_else(no_run)?;
                let mut nested = StateAttempt::nested(context, 0, &task, mode, false);
                return nested.run(attempt).map(HostReply::Outcome);
            }
            HostCall::Dial { host, port } => {
                let stream = network::connect(&host, port, attempt)?;
                let tuned = (stream.set_nodelay(true))
                    .and_then(|()| stream.set_read_timeout(Some(CANCEL_POLL)))
                    .and_then(|()| stream.set_write_timeout(Some(CANCEL_POLL)));
                tuned.map_err(|error| Failure::io("cannot set up the connection", &error))?;
                locked(&self.streams).insert(id, Arc::new(stream));
                return Ok(HostReply::Stream(id));
            }
            HostCall::Receive { stream } => {
                let mut bytes = vec![0; MAX_READ];
                let count = self.transfer(stream, attempt, |mut stream| stream.read(&mut bytes))?;
                bytes.truncate(count);
                Value::Bytes(bytes)
            }
            HostCall::Send { stream, bytes } => {
                let mut rest = bytes.as_slice();
                while !rest.is_empty() {
                    rest =
                        &rest[self.transfer(stream, attempt, |mut stream| stream.write(rest))?..];
                }
                Value::Null
            }
            HostCall::Hangup { stream } => {
                locked(&self.streams).remove(&stream).map(|stream| stream.shutdown(Shutdown::Both));
                let dialogue = locked(&self.dialogues).remove(&stream);
                drop(dialogue);
                Value::Null
            }
            HostCall::Visit(visit) => {
                return Ok(visit::attempt(context.as_ref().ok_or_else(no_run)?, &visit, attempt));
            }
            HostCall::DescribeFile(path) => return export::describe(&path).map(HostReply::File),
            HostCall::ReadPiece { path, offset, length } => {
                Value::Bytes(export::read(&path, offset, length)?)
            }
            // The session answers these.
            HostCall::ReleaseLock | HostCall::Lock { .. } | HostCall::Guest { .. } => Value::Null,
            HostCall::Start { command } => {
                let mut words = command.into_iter();
                let program = words.next().unwrap_or_default().into();
                let command = Command { program, cwd: Some("/".into()), ..Command::default() };
                let dialogue = Dialogue::start(command.args(words))?;
                locked(&self.dialogues).insert(id, dialogue);
                return Ok(HostReply::Stream(id));
            }
            HostCall::Exchange { stream, message, step } => Value::Bytes(self.exchange(
                stream,
                &message,
                context.as_deref().zip(step),
                attempt,
            )?),
        };
        Ok(HostReply::Value(value))
    }

    fn exchange(
        &self,
        stream: u64,
        message: &[u8],
        step: Option<(&RunContext, (usize, Mode))>,
        attempt: &Attempt,
    ) -> Result<Vec<u8>> {
        let dialogue = locked(&self.dialogues).remove(&stream);
        let mut dialogue = dialogue.ok_or_else(|| Failure::new("its process has ended"))?;
        if let Some((context, (step, mode))) = step {
            if mode == Mode::Apply && !context.is_acting(step) {
                return Err(no_run());
            }
            context.hand_over(step, mode);
        }
        let answer = dialogue.exchange(message, attempt);
        if let Some((context, (_, Mode::Apply))) = step {
            context.host.forget();
        }
        answer.inspect(|_| drop(locked(&self.dialogues).insert(stream, dialogue)))
    }

    fn transfer(
        &self,
        stream: u64,
        attempt: &Attempt,
        mut operation: impl FnMut(&TcpStream) -> std::io::Result<usize>,
    ) -> Result<usize> {
        let stream = locked(&self.streams).get(&stream).cloned();
        let stream = stream.ok_or_else(|| Failure::new("the connection is closed"))?;
        loop {
            match operation(&stream) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => attempt.check()?,
                result => return result.map_err(|error| Failure::new(error.to_string())),
            }
        }
    }
}

fn no_run() -> Failure {
    Failure::new("no run that may do this is in progress")
}
