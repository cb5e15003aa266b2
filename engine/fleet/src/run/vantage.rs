//! Runs a state in the controller, looking out from its host.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use saltmarsh_model::program::{Mode, Supply, Task};
use saltmarsh_model::promise::{Effect, Promise};
use saltmarsh_model::wire::{Answer, Notice, Question};
use saltmarsh_model::{Failure, Map, Outcome, Value};
use saltmarsh_network_modules::{Hands, Result, Stream, Vantage};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::requests::{no_such_step, supply};
use crate::functions::Function;
use crate::graph::StateRef;
use crate::link::{Link, News};
use crate::members::{HostEnvironment, Phase};
use crate::{Job, blocking, locked};

/// The runner holds the real deadline. We stop just before it, to say what we were waiting for.
const HEAD_START: Duration = Duration::from_millis(250);

pub fn deadline_after(allowed: Duration) -> Instant {
    Instant::now() + allowed.saturating_sub(HEAD_START.min(allowed / 4))
}

pub struct HostVantage {
    job: Arc<Job>,
    state: StateRef,
    deadline: Instant,
    news: mpsc::Sender<(usize, News)>,
    waiting_for: Mutex<String>,
}

impl HostVantage {
    pub fn new(
        job: Arc<Job>,
        state: StateRef,
        timeout: Duration,
        news: mpsc::Sender<(usize, News)>,
    ) -> Arc<Self> {
        let allowed =
            job.state(state).map_or(Duration::ZERO, |(_, _, work)| work.task.timeout.min(timeout));
        let deadline = deadline_after(allowed);
        Arc::new(Self { job, state, deadline, news, waiting_for: Mutex::default() })
    }

    pub async fn run(
        self: Arc<Self>,
        mode: Mode,
        react: bool,
        promise: Option<Promise>,
    ) -> Result<Outcome> {
        let (_, _, work) = self.job.state(self.state).ok_or_else(no_such_step)?;
        let Some(Function::Network(function)) = work.function else { return Err(no_such_step()) };
        let state = (function.load)(&work.task.arguments)?;
        let converge = async {
            let planned = state.plan(Arc::clone(&self) as Arc<dyn Vantage>, react).await?;
            match mode {
                Mode::DryRun => Ok(planned.forecast()),
                Mode::Apply => {
                    promise.map_or(Ok(()), |promise| {
                        promise.check(&Effect::of_changes(&planned.forecast().changes))
                    })?;
                    planned.apply(Arc::clone(&self) as Arc<dyn Hands>).await
                }
            }
        };
        let result = tokio::time::timeout_at(self.deadline, converge).await;
        result.unwrap_or_else(|_| Err(Failure::stopped(locked(&self.waiting_for).clone())))
    }

    fn link(&self) -> Result<&Arc<Link>> {
        self.job.fleet.link(self.state.host).ok_or_else(no_such_step)
    }

    async fn host_state(&self, function: &str, arguments: Map, mode: Mode) -> Result<Outcome> {
        let (job, state, found) = (Arc::clone(&self.job), self.state, Function::find(function));
        let own_arguments = arguments.clone();
        let supplied = blocking(move || supply(&job, state, found, &own_arguments)).await?;
        let timeout = self.remaining();
        let supply = Supply::Ready(supplied);
        let task = Box::new(Task {
            function: function.into(),
            arguments,
            supply,
            timeout,
            retry: None,
            guards: None,
        });
        let id = self.job.state(state).map(|(_, chunk, _)| chunk.id.clone()).unwrap_or_default();
        match self.link()?.ask(Question::Perform { id, task, mode }, timeout).await? {
            Answer::Outcome(outcome) => Ok(outcome),
            _ => Err(Failure::new("the host's answer does not fit the question")),
        }
    }
}

#[async_trait]
impl Vantage for HostVantage {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Stream>> {
        let stream =
            super::dial::dial(Arc::clone(self.link()?), host.to_owned(), port, self.remaining());
        Ok(Box::new(stream.await?))
    }

    async fn call(&self, function: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value> {
        let (job, state, function) = (Arc::clone(&self.job), self.state, function.to_owned());
        blocking(move || {
            let (prepared, ..) = job.state(state).ok_or_else(no_such_step)?;
            let environment = HostEnvironment::new(&job.fleet, state.host, Phase::States);
            let scope = job.fleet.scope(prepared.facts.clone(), environment);
            job.fleet.tree.call(&scope, &function, arguments, keywords).map_err(Failure::new)
        })
        .await
    }

    async fn read_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match self.link()?.ask(Question::ReadFile(path.to_owned()), self.remaining()).await? {
            Answer::Value(Value::Bytes(contents)) => Ok(Some(contents)),
            _ => Ok(None),
        }
    }

    async fn forecast(&self, function: &str, arguments: Map) -> Result<Outcome> {
        self.host_state(function, arguments, Mode::DryRun).await
    }

    fn limit(&self) -> Duration {
        self.job.state(self.state).map_or(Duration::ZERO, |(_, _, work)| work.task.timeout)
    }

    fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn report_waiting(&self, text: String) {
        if std::mem::replace(&mut *locked(&self.waiting_for), text.clone()) != text {
            let notice = Notice::Progress { step: self.state.step, text };
            // Progress may be dropped when the run is busy.
            let _ = self.news.try_send((self.state.host, News::Notice(notice)));
        }
    }
}

#[async_trait]
impl Hands for HostVantage {
    async fn perform(&self, function: &str, arguments: Map) -> Result<Outcome> {
        self.host_state(function, arguments, Mode::Apply).await
    }
}
