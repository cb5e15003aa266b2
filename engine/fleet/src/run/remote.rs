//! Runs a state in the controller, looking out from its host.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use saltmarsh_model::program::{Mode, Supply, Task};
use saltmarsh_model::promise::{Effect, Promise};
use saltmarsh_model::wire::{ControllerReply, HostCall, HostReply, Notice};
use saltmarsh_model::{Failure, Map, Outcome, Value};
use saltmarsh_network_modules::{Hands, Result, Stream, Vantage};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::supply::{deadline_after, no_such_step, supply};
use crate::functions::Function;
use crate::graph::StateRef;
use crate::link::{Link, LinkEvent, wrong_answer};
use crate::{Job, joined, locked};

/// What a state may do, by the controller's own job.
pub struct Permission {
    pub mode: Mode,
    /// When a plan is applied: all that the state may do.
    pub promise: Option<Promise>,
}

/// Makes one attempt at `state`.
#[allow(deprecated)]
pub async fn attempt(
    job: Arc<Job>,
    state: StateRef,
    Permission { mode, promise }: Permission,
    react: bool,
    timeout: Duration,
    link_events: mpsc::Sender<(usize, LinkEvent)>,
) -> ControllerReply {
    let result = HostVantage::new(job, state, timeout, link_events).run(mode, react, promise).await;
    let effects = result.iter().flat_map(|it| Effect::of_changes(&it.changes)).collect();
    let promise = Promise { effects, ..Promise::default() };
    ControllerReply::Delegated { result, promise, log: Default::default() }
}

#[derive(Clone)]
pub struct HostVantage {
    job: Arc<Job>,
    state: StateRef,
    /// The state's own host, or a peer.
    host: usize,
    deadline: Instant,
    link_events: mpsc::Sender<(usize, LinkEvent)>,
    waiting_for: Arc<Mutex<String>>,
}

impl HostVantage {
    pub fn new(
        job: Arc<Job>,
        state: StateRef,
        timeout: Duration,
        link_events: mpsc::Sender<(usize, LinkEvent)>,
    ) -> Arc<Self> {
        let allowed =
            job.state(state).map_or(Duration::ZERO, |(_, _, work)| work.task.timeout.min(timeout));
        let deadline = deadline_after(allowed);
        Arc::new(Self {
            job,
            state,
            host: state.host,
            deadline,
            link_events,
            waiting_for: Arc::default(),
        })
    }

    #[allow(deprecated)]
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
        self.job.fleet.link(self.host).ok_or_else(no_such_step)
    }

    async fn host_state(&self, function: &str, arguments: Map, mode: Mode) -> Result<Outcome> {
        let supplied = self.supply(function, arguments.clone()).await?;
        self.send_state(function, arguments, supplied, mode).await
    }

    async fn supply(&self, function: &str, arguments: Map) -> Result<Vec<u8>> {
        if self.host != self.state.host {
            return Err(Failure::new("a state can only look at other hosts"));
        }
        supply(&self.job, self.state, Function::find(function), arguments).await
    }

    async fn send_state(
        &self,
        function: &str,
        arguments: Map,
        supplied: Vec<u8>,
        mode: Mode,
    ) -> Result<Outcome> {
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
        let call = HostCall::Nested { step: self.state.step, task, mode, carry: true };
        match self.link()?.ask(call, timeout).await? {
            HostReply::Nested { outcome, .. } => Ok(outcome),
            _ => Err(wrong_answer()),
        }
    }
}

#[async_trait]
impl Vantage for HostVantage {
    fn id(&self) -> &str {
        &self.job.fleet.host(self.host).id
    }

    fn inventory(&self) -> Vec<String> {
        (0..self.job.fleet.size()).map(|host| self.job.fleet.host(host).id.clone()).collect()
    }

    async fn peer(&self, id: &str) -> Result<Arc<dyn Vantage>> {
        let fleet = Arc::clone(&self.job.fleet);
        let host = (0..fleet.size()).find(|&host| fleet.host(host).id == id);
        let host = host.ok_or_else(|| Failure::new(format!("`{id}` is not in the inventory")))?;
        // In a task of its own, so that a host is tried once even if this state times out.
        joined(tokio::spawn(async move { fleet.reach(host).await })).await?;
        Ok(Arc::new(Self { host, ..self.clone() }))
    }

    fn counterparts(&self) -> Vec<(String, Map)> {
        let Some((_, _, own)) = self.job.state(self.state) else { return Vec::new() };
        let hosts = self.job.hosts.iter().enumerate();
        let hosts = hosts.filter(|(index, host)| host.targeted || *index == self.state.host);
        let mut found = Vec::new();
        for (index, prepared) in
            hosts.filter_map(|(index, it)| Some((index, it.prepared.as_ref()?)))
        {
            let alike =
                prepared.works.iter().filter(|work| work.task.function == own.task.function);
            let id = &self.job.fleet.host(index).id;
            found.extend(alike.map(|work| (id.clone(), work.task.arguments.clone())));
        }
        found
    }

    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Stream>> {
        let stream =
            super::dial::dial(Arc::clone(self.link()?), host.to_owned(), port, self.remaining());
        Ok(Box::new(stream.await?))
    }

    async fn call(&self, function: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value> {
        let (fleet, host, function) = (Arc::clone(&self.job.fleet), self.host, function.to_owned());
        let facts = fleet.facts(host).await;
        let facts = facts.map_err(|_| Failure::new(format!("{} has no pillar", self.id())))?;
        fleet.call_late(host, facts, function, arguments, keywords).await
    }

    async fn ask(&self, function: &str, keywords: Map) -> Result<Value> {
        let question =
            HostCall::Call { function: function.into(), arguments: Vec::new(), keywords };
        match self.link()?.ask(question, self.remaining()).await? {
            HostReply::Value(value) => Ok(value),
            _ => Err(wrong_answer()),
        }
    }

    async fn read_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match self.link()?.ask(HostCall::ReadFile(path.to_owned()), self.remaining()).await? {
            HostReply::Value(Value::Bytes(contents)) => Ok(Some(contents)),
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
            let _ = self.link_events.try_send((self.state.host, LinkEvent::Notice(notice)));
        }
    }
}

#[async_trait]
impl Hands for HostVantage {
    async fn perform(&self, function: &str, arguments: Map) -> Result<Outcome> {
        self.host_state(function, arguments, Mode::Apply).await
    }

    async fn write_file(&self, arguments: Map, contents: Vec<u8>) -> Result<Outcome> {
        const FUNCTION: &str = "file.managed";
        // The host fetches supplied contents in pieces, so they are kept out of the one message.
        let whole = arguments.clone().with("contents", Value::Bytes(contents));
        let supplied = self.supply(FUNCTION, whole).await?;
        self.send_state(FUNCTION, arguments.with("show_changes", false), supplied, Mode::Apply)
            .await
    }
}
