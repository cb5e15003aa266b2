//! Runs a state in the controller, looking out from its host.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use saltmarsh_model::action_log::ActionLog;
use saltmarsh_model::kept_keys::{KeptKeys, KeysBack, KeysOf};
use saltmarsh_model::program::{Mode, Supply, Task};
use saltmarsh_model::promise::{Effect, Promise};
use saltmarsh_model::wire::{ControllerReply, HostCall, HostReply, Notice};
use saltmarsh_model::{Chunk, Failure, Map, Outcome, RequisiteKind, Status, Value};
use saltmarsh_network_modules::{
    Controller, HostWriter, RemoteActor, RemoteObserver, Result, ServerOverlay, Stream,
};
use saltmarsh_network_states::Planned;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::python::PythonState;
use super::requests::Errand;
use super::supply::{deadline_after, no_such_step, supply};
use super::waiting::Waiting;
use crate::functions::Function;
use crate::graph::StateRef;
use crate::link::{Link, LinkEvent, wrong_answer};
use crate::{Job, joined, locked};

/// What a state may do, by the controller's own job.
#[derive(Clone)]
pub struct Permission {
    pub mode: Mode,
    /// When a plan is applied: all that the state may do.
    pub promise: Option<Promise>,
    /// What the states of a dry run so far would do to servers.
    pub overlay: ServerOverlay,
    /// It is only asked whether it would change, for a `prereq`.
    pub is_peek: bool,
}

/// Makes one attempt at `state`.
pub async fn attempt(errand: Errand, react: bool, timeout: Duration) -> ControllerReply {
    let Errand { job, state, permission, visit, link_events, writer_of_source, .. } = errand;
    let Permission { mode, promise, overlay, is_peek } = permission;
    let home = visit.map_or(state.host, |(delegate, _)| delegate);
    let found = job.state(state);
    let allowed = found.map_or(Duration::ZERO, |(_, _, work)| work.task.timeout.min(timeout));
    let needs_failure = found.is_some_and(|(_, chunk, _)| needs_failure(chunk));
    let host = Arc::new(RemoteHost {
        state,
        host: home,
        home,
        visit: visit.map(|(_, visit)| visit),
        deadline: deadline_after(allowed),
        carry: mode == Mode::DryRun && !is_peek && !needs_failure,
        overlay: (mode == Mode::DryRun).then(|| overlay.of_host(home)),
        link_events,
        waiting_for: Arc::default(),
        job,
    });
    let plugin = host.job.state(state).and_then(|(_, _, work)| work.plugin.as_deref());
    match (mode, plugin.map(|plugin| PythonState { host: &host, plugin, react })) {
        (Mode::DryRun, python) => {
            let announce = async {
                if let Some(writer) = writer_of_source.filter(|_| python.is_none()) {
                    let comment = format!("its source is known after {writer}");
                    return Ok((Outcome::new(Status::Undecided, comment), Vec::new()));
                }
                match python {
                    Some(python) => python.forecast().await,
                    None => host.plan(react).await?.announce(host.carry).await,
                }
            };
            let (result, effects) = match host.within_deadline(announce).await {
                Ok((outcome, effects)) => (Ok(outcome), effects),
                Err(failure) => (Err(failure), Vec::new()),
            };
            let promise = Promise { effects, ..Promise::default() };
            ControllerReply::Delegated { result, promise, log: Default::default() }
        }
        (Mode::Apply, Some(python)) => {
            let mut log = ActionLog::default();
            let result = host.within_deadline(python.converge(promise, &mut log)).await;
            ControllerReply::Delegated { result, promise: Promise::default(), log }
        }
        (Mode::Apply, None) => {
            let actor = RemoteActor::new(Arc::clone(&host) as Arc<dyn HostWriter>, promise);
            let converge = async { host.plan(react).await?.converge(&actor).await };
            let result = host.within_deadline(converge).await;
            let result = result.map_err(|failure| actor.with_noted_changes(failure));
            ControllerReply::Delegated {
                result,
                promise: Promise::default(),
                log: actor.into_log(),
            }
        }
    }
}

/// A plan assumes that nothing fails.
pub fn needs_failure(chunk: &Chunk) -> bool {
    use RequisiteKind::{OnFail, OnFailAll, OnFailAny};
    chunk.requisites.iter().any(|it| matches!(it.kind, OnFail | OnFailAny | OnFailAll))
}

#[derive(Clone)]
pub struct RemoteHost {
    pub job: Arc<Job>,
    pub state: StateRef,
    /// Its home, or a peer.
    host: usize,
    /// The state's own host, or its delegate.
    home: usize,
    visit: Option<u64>,
    deadline: Instant,
    /// Whether the later states of a dry run are to see what this one would do.
    carry: bool,
    /// `None` in a real run.
    overlay: Option<ServerOverlay>,
    link_events: mpsc::Sender<(usize, LinkEvent)>,
    waiting_for: Arc<Mutex<Waiting>>,
}

impl RemoteHost {
    async fn plan(self: &Arc<Self>, react: bool) -> Result<Box<dyn Planned>> {
        let (_, _, work) = self.job.state(self.state).ok_or_else(no_such_step)?;
        let Some(Function::Network(function)) = work.function else { return Err(no_such_step()) };
        let state = (function.load)(&work.task.arguments)?;
        state.plan(Arc::clone(self) as Arc<dyn RemoteObserver>, react).await
    }

    async fn within_deadline<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let result = tokio::time::timeout_at(self.deadline, work).await;
        result.unwrap_or_else(|_| Err(Failure::stopped(locked(&self.waiting_for).latest.clone())))
    }

    fn link(&self) -> Result<&Arc<Link>> {
        self.job.fleet.link(self.host).ok_or_else(no_such_step)
    }

    /// On a delegate, the state is the one step of its visit.
    fn at_step(&self, call: impl FnOnce(usize) -> HostCall) -> HostCall {
        match self.visit {
            Some(visit) => HostCall::Guest { visit, call: Box::new(call(0)) },
            None => call(self.state.step),
        }
    }

    pub(super) async fn supply(&self, function: &str, arguments: Map) -> Result<Vec<u8>> {
        if self.host != self.home {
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
        carry: bool,
    ) -> Result<(Outcome, Vec<Effect>)> {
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
        let call = self.at_step(|step| HostCall::Nested { step, task, mode, carry });
        match self.link()?.ask(call, timeout).await? {
            HostReply::Nested { outcome, effects } => Ok((outcome, effects)),
            _ => Err(wrong_answer()),
        }
    }
}

#[async_trait]
impl RemoteObserver for RemoteHost {
    fn id(&self) -> &str {
        &self.job.fleet.host(self.host).id
    }

    fn inventory(&self) -> Vec<String> {
        (0..self.job.fleet.size()).map(|host| self.job.fleet.host(host).id.clone()).collect()
    }

    async fn peer(&self, id: &str) -> Result<Arc<dyn RemoteObserver>> {
        let fleet = Arc::clone(&self.job.fleet);
        let host = (0..fleet.size()).find(|&host| fleet.host(host).id == id);
        let host = host.ok_or_else(|| Failure::new(format!("`{id}` is not in the inventory")))?;
        // In a task of its own, so that a host is tried once even if this state times out.
        joined(tokio::spawn(async move { fleet.reach(host).await })).await?;
        let overlay = self.overlay.as_ref().map(|overlay| overlay.of_host(host));
        Ok(Arc::new(Self { host, overlay, ..self.clone() }))
    }

    fn counterparts(&self) -> Vec<(String, Map)> {
        let Some((_, _, own)) = self.job.state(self.state) else { return Vec::new() };
        self.states_of(&own.task.function)
    }

    fn states_of(&self, function: &str) -> Vec<(String, Map)> {
        let hosts = self.job.hosts.iter().enumerate();
        let hosts = hosts.filter(|(index, host)| host.targeted || *index == self.state.host);
        let mut found = Vec::new();
        for (index, prepared) in
            hosts.filter_map(|(index, it)| Some((index, it.prepared.as_ref()?)))
        {
            let alike = prepared.works.iter().filter(|work| work.task.function == function);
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
        let facts = fleet.facts(if host == self.home { self.state.host } else { host }).await;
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

    async fn read_source(&self, arguments: Map) -> Result<Vec<u8>> {
        super::source::read(self, arguments).await
    }

    fn note_secret(&self) {
        self.job.has_read_secret.store(true, Ordering::Relaxed);
    }

    fn owner(&self) -> &str {
        &self.job.fleet.host(self.state.host).id
    }

    async fn forecast(&self, function: &str, arguments: Map) -> Result<Outcome> {
        Ok(self.forecast_effects(function, arguments, false).await?.0)
    }

    async fn forecast_effects(
        &self,
        function: &str,
        arguments: Map,
        carry: bool,
    ) -> Result<(Outcome, Vec<Effect>)> {
        let supplied = self.supply(function, arguments.clone()).await?;
        self.send_state(function, arguments, supplied, Mode::DryRun, carry).await
    }

    async fn note_unforeseen(&self) -> Result<()> {
        if self.carry && self.host == self.home {
            let call = self.at_step(|step| HostCall::Unforeseen { step });
            self.link()?.ask(call, self.remaining()).await?;
        }
        Ok(())
    }

    async fn kept_keys(&self, wanted: KeysOf) -> Result<KeysBack> {
        match self.link()?.ask(HostCall::KeptKeys(wanted), self.remaining()).await? {
            HostReply::Keys(keys) => Ok(*keys),
            _ => Err(wrong_answer()),
        }
    }

    fn overlay(&self) -> Option<&ServerOverlay> {
        self.overlay.as_ref()
    }

    fn limit(&self) -> Duration {
        self.job.state(self.state).map_or(Duration::ZERO, |(_, _, work)| work.task.timeout)
    }

    fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn controller(&self) -> Result<Arc<dyn Controller>> {
        let project = self.job.fleet.project.get().cloned();
        Ok(project.ok_or_else(|| Failure::new("this run has no project folder"))?)
    }

    fn warn(&self, text: String) {
        let Some((_, chunk, _)) = self.job.state(self.state) else { return };
        let warning = saltmarsh_model::Diagnostic::warning(text).at(chunk.location.clone());
        self.job.fleet.warn_in_run(self.state.host, warning);
    }

    fn report_waiting(&self, text: String) {
        if locked(&self.waiting_for).is_news(&text, Instant::now()) {
            let notice = Notice::Progress { step: self.state.step, text };
            // Progress may be dropped when the run is busy.
            let _ = self.link_events.try_send((self.state.host, LinkEvent::Notices(vec![notice])));
        }
    }
}

#[async_trait]
impl HostWriter for RemoteHost {
    async fn perform(&self, function: &str, arguments: Map) -> Result<Outcome> {
        let supplied = self.supply(function, arguments.clone()).await?;
        Ok(self.send_state(function, arguments, supplied, Mode::Apply, false).await?.0)
    }

    async fn keep_keys(&self, keys: KeptKeys, undoes: Option<KeysOf>) -> Result<()> {
        if self.job.remember().is_none() {
            return Ok(());
        }
        let call = self.at_step(|step| HostCall::KeepKeys { step, keys: keys.into(), undoes });
        self.link()?.ask(call, self.remaining()).await.map(drop)
    }

    async fn write_file(&self, arguments: Map, contents: Vec<u8>) -> Result<Outcome> {
        const FUNCTION: &str = "file.managed";
        // The host fetches supplied contents in pieces, so they are kept out of the one message.
        let whole = arguments.clone().with("contents", Value::Bytes(contents));
        let supplied = self.supply(FUNCTION, whole).await?;
        let arguments = arguments.with("show_changes", false);
        Ok(self.send_state(FUNCTION, arguments, supplied, Mode::Apply, false).await?.0)
    }
}
