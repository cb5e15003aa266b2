//! One request to a helper, with the callbacks that it leads to.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::program::Mode;
use saltmarsh_model::wire::{HostCall, HostReply};
use saltmarsh_model::{Diagnostic, Failure, Location, Map, Value, shortage};
use saltmarsh_sls::Facts;
use tokio::time::Instant;

use super::encoding::{flag, read_line, take_list, take_map, text, write_line};
use super::files;
use super::helpers::{Helper, Idle};
use crate::Fleet;
use crate::hosts::{HostEnvironment, Phase};
use crate::link::wrong_answer;
use crate::workers::Lane;

/// The variable of an Ansible inventory that names a host's Python.
const INTERPRETER: &str = "ansible_python_interpreter";

/// Dropped before its end, it ends the helper and all that the helper has started.
pub struct Conversation {
    fleet: Arc<Fleet>,
    host: usize,
    facts: Facts,
    on_controller: bool,
    deadline: Instant,
    step: Option<(usize, Mode)>,
    helper: Option<Helper>,
}

pub enum Turn {
    Done(Map),
    Raised(Raised),
    /// The helper waits for [`Conversation::resume`].
    Callback(Callback),
}

/// An exception, with its traceback.
pub struct Raised {
    pub message: String,
    location: Option<Location>,
}

/// A call of one of our own functions.
pub struct Callback {
    pub is_state: bool,
    pub function: String,
    pub arguments: Vec<Value>,
    pub keywords: Map,
    /// `__opts__['test']`, which a plug-in may set for a while.
    pub test: bool,
}

impl Raised {
    pub(super) fn read(reply: &Map) -> Self {
        let line = reply.field("line").and_then(Value::as_int).and_then(|it| it.try_into().ok());
        let location = line.map(|line| Location::new(text(reply, "file"), line, 0));
        Self { message: text(reply, "failed").to_owned(), location }
    }

    /// `make` is `Diagnostic::error` or `Diagnostic::warning`.
    pub fn diagnostic(self, make: impl FnOnce(String) -> Diagnostic) -> Diagnostic {
        let (cause, frames) = self.message.split_once('\n').unwrap_or((&self.message, ""));
        let fault = frames.lines().take(1).fold(make(cause.into()), |it, _| it.note(frames.trim()));
        self.location.into_iter().fold(fault, Diagnostic::at)
    }
}

impl Conversation {
    pub fn new(fleet: &Arc<Fleet>, host: usize, facts: Facts, timeout: Duration) -> Self {
        let (fleet, deadline) = (Arc::clone(fleet), Instant::now() + timeout);
        Self { fleet, host, facts, on_controller: false, deadline, step: None, helper: None }
    }

    pub(super) fn on_controller(self, on_controller: bool) -> Self {
        Self { on_controller, ..self }
    }

    pub fn for_step(self, step: usize, mode: Mode) -> Self {
        Self { step: Some((step, mode)), ..self }
    }

    pub(super) fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub async fn begin(&mut self, mut request: Map) -> Result<Turn, Failure> {
        let mut helper = match self.idle().take() {
            Some(helper) => helper,
            None => self.start_helper().await?,
        };
        let known = helper.facts.replace(self.facts.clone());
        let Facts { grains, pillar, .. } = &self.facts;
        if !known
            .is_some_and(|it| Arc::ptr_eq(&it.grains, grains) && Arc::ptr_eq(&it.pillar, pillar))
        {
            request.set("facts", self.describe_facts());
        }
        let message = helper.encode(request, &self.fleet, self.on_controller)?;
        self.helper = Some(helper);
        self.next(message).await
    }

    pub async fn resume(&mut self, answer: Result<Value, String>) -> Result<Turn, Failure> {
        self.next(answer_line(answer)?).await
    }

    fn idle(&self) -> &Idle {
        match self.on_controller {
            true => &self.fleet.controller_python.idle,
            false => &self.fleet.python(self.host).idle,
        }
    }

    async fn start_helper(&self) -> Result<Helper, Failure> {
        let (link, python) = match self.on_controller {
            true => (self.fleet.controller_python.link(&self.fleet).await?, ""),
            false => {
                let link =
                    self.fleet.link(self.host).ok_or_else(|| Failure::new("no host is connected"));
                let named = text(&self.fleet.host(self.host).variables, INTERPRETER);
                (Arc::clone(link?), if named.starts_with('/') { named } else { "" })
            }
        };
        Helper::start(link, python, self.remaining()).await
    }

    fn describe_facts(&self) -> Map {
        let phase = if self.on_controller { Phase::Pillar } else { Phase::States };
        let environment = HostEnvironment::new(&self.fleet, self.host, phase);
        let opts = self
            .fleet
            .tree
            .opts(&self.fleet.scope(self.facts.clone(), environment), self.on_controller);
        let Facts { grains, pillar, .. } = &self.facts;
        Map::new()
            .with("grains", Map::clone(grains))
            .with("pillar", Map::clone(pillar))
            .with("opts", opts)
    }

    async fn next(&mut self, mut message: Vec<u8>) -> Result<Turn, Failure> {
        loop {
            let Helper { link, stream, .. } = self.helper.as_ref().ok_or_else(wrong_answer)?;
            let call =
                HostCall::Exchange { stream: *stream, message: message.into(), step: self.step };
            let mut reply = match link.ask(call, self.remaining()).await? {
                HostReply::Value(Value::Bytes(line)) => read_line(&line)?,
                _ => return Err(wrong_answer()),
            };
            message = match text(&reply, "ask") {
                "" => return Ok(self.finish(reply)),
                "source" | "files" => answer_line(self.read_files(reply).await)?,
                kind => {
                    return Ok(Turn::Callback(Callback {
                        is_state: kind == "state",
                        function: text(&reply, "function").to_owned(),
                        test: flag(&reply, "test"),
                        arguments: take_list(&mut reply, "arguments"),
                        keywords: take_map(&mut reply, "keywords"),
                    }));
                }
            };
        }
    }

    async fn read_files(&self, wanted: Map) -> Result<Value, String> {
        let fleet = Arc::clone(&self.fleet);
        let read = self.fleet.workers.run(Lane::Disk, move || match text(&wanted, "ask") {
            "source" => files::source(&fleet.tree, text(&wanted, "path")),
            _ => files::for_salt(&fleet.tree, text(&wanted, "url")),
        });
        read.await.map_err(|error| shortage::explain(&error))?
    }

    fn finish(&mut self, mut reply: Map) -> Turn {
        for line in take_list(&mut reply, "log") {
            tracing::debug!("{}: Python {line}", self.facts.id);
        }
        if let Some(helper) = self.helper.take().filter(|_| flag(&reply, "is_free")) {
            self.idle().put(helper);
        }
        match reply.field("failed") {
            Some(_) => Turn::Raised(Raised::read(&reply)),
            None => Turn::Done(take_map(&mut reply, "done")),
        }
    }
}

fn answer_line(answer: Result<Value, String>) -> Result<Vec<u8>, Failure> {
    let (key, value) =
        answer.map_or_else(|cause| ("failed", cause.into()), |value| ("done", value));
    let mut line = Vec::new();
    write_line(Map::new().with(key, value), &mut line).map(|()| line)
}
