//! Runs a state whose work Python does, and serves what that asks of us.
//!
//! Its own `test=True` is its forecast. Under a plan it is asked again, and runs only if the
//! forecast is still the one that was approved.

use std::sync::Arc;

use saltmarsh_host_modules::functions::Call;
use saltmarsh_model::action_log::{ActionLog, Completion};
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::program::Mode;
use saltmarsh_model::promise::{Effect, Latitude, Promise};
use saltmarsh_model::{Failure, Map, Outcome, Status, Value};
use saltmarsh_network_modules::{HostWriter, RemoteObserver, Result};

use super::remote::RemoteHost;
use super::supply::{facts_at, no_such_step};
use crate::functions::Function;
use crate::job::Plugin;
use crate::python::{Callback, Conversation, Turn};
use crate::registry;

pub struct PythonState<'a> {
    pub host: &'a RemoteHost,
    pub plugin: &'a Plugin,
    pub react: bool,
}

/// What a state function returns in Salt.
struct Returned {
    result: Option<bool>,
    changes: Map,
    comment: String,
    through_salt: bool,
}

impl Returned {
    fn read(mut done: Map) -> Self {
        let through_salt = done.field("through_salt").is_some();
        let comment = done.take("comment").unwrap_or_default().to_string();
        Self {
            result: done.field("result").and_then(Value::as_bool),
            changes: done.field("changes").and_then(Value::as_map).cloned().unwrap_or_default(),
            comment: if through_salt { format!("through salt-call: {comment}") } else { comment },
            through_salt,
        }
    }

    fn unless_failed(self) -> Result<Self> {
        match self.result {
            Some(false) => Err(Failure::new(self.comment).with_changes(self.changes)),
            _ => Ok(self),
        }
    }
}

impl PythonState<'_> {
    /// What the state would do, and the effect that stands for all of it.
    pub async fn forecast(&self) -> Result<(Outcome, Vec<Effect>)> {
        let returned = self.run(Mode::DryRun).await?.unless_failed()?;
        let Returned { result, changes, comment, through_salt } = returned;
        if result.is_some() && changes.is_empty() {
            return Ok((Outcome::new(Status::Unchanged, comment), Vec::new()));
        }
        self.host.note_unforeseen().await?;
        let by = if through_salt { "salt-call with test=True" } else { "its own test=True" };
        let caveat = matches!(self.plugin, Plugin::State { .. })
            .then(|| format!("{}{by}", Outcome::FORECAST_BY));
        let effects = vec![self.effect(&changes)?];
        Ok((Outcome { changes, caveat, ..Outcome::new(Status::WouldChange, comment) }, effects))
    }

    pub async fn converge(&self, promise: Option<Promise>, log: &mut ActionLog) -> Result<Outcome> {
        if let Some(promise) = promise.filter(|it| it.latitude != Latitude::Open) {
            let (outcome, effects) = self.forecast().await?;
            if effects.is_empty() {
                return Ok(outcome);
            }
            promise.check(&effects)?;
        }
        let entry = log.begin([self.effect(&Map::new())?]);
        let returned = self.run(Mode::Apply).await?;
        let completion = match returned.result {
            _ if returned.changes.is_empty() => Completion::NoChange,
            Some(false) => Completion::Partial,
            _ => Completion::Done,
        };
        log.end(entry, completion);
        returned.unless_failed().map(|it| Outcome::applied(it.comment, it.changes))
    }

    fn effect(&self, changes: &Map) -> Result<Effect> {
        let job = &self.host.job;
        let (_, _, work) = job.state(self.host.state).ok_or_else(no_such_step)?;
        let code = job.fleet.tree.plugins().map_err(|it| Failure::new(it.to_string()))?.digest();
        let goal = format!("{code} {:?} {changes:?}", work.task.arguments);
        Ok(Effect::new(format!("state {}", work.task.function), "apply", goal))
    }

    async fn run(&self, mode: Mode) -> Result<Returned> {
        let RemoteHost { job, state, .. } = self.host;
        let (_, chunk, work) = job.state(*state).ok_or_else(no_such_step)?;
        let request = match self.plugin {
            Plugin::State { optional } => (Map::new().with("do", "state"))
                .with("function", &work.task.function)
                .with("arguments", work.task.arguments.clone())
                .with("optional", optional.clone())
                .with("id", &chunk.id)
                .with("sls", &*chunk.sls)
                .with("environment", crate::job::environment::of(chunk, &job.fleet.tree))
                .with("react", self.react)
                .with("is_listener", chunk.listener),
            Plugin::Functions { waits: true, .. } if !self.react => {
                let comment = "runs only when a watched state changes";
                return Ok(Returned::read(
                    Map::new().with("result", true).with("comment", comment),
                ));
            }
            Plugin::Functions { calls, .. } => {
                let calls = Value::from_iter(calls.iter().map(describe));
                Map::new().with("do", "functions").with("calls", calls)
            }
        };
        let request = request.with("test", mode == Mode::DryRun).with("refresh", true);
        let facts = facts_at(job, *state).await?;
        let mut conversation =
            Conversation::new(&job.fleet, state.host, facts, self.host.remaining())
                .for_step(state.step, mode);
        let mut turn = conversation.begin(request).await?;
        loop {
            let answer = match turn {
                Turn::Done(done) => return Ok(Returned::read(done)),
                Turn::Raised(raised) => return Err(Failure::new(raised.message)),
                Turn::Callback(callback) => self.serve(callback, mode).await,
            };
            turn = conversation.resume(answer.map_err(|failure| failure.message)).await?;
        }
    }

    async fn serve(&self, callback: Callback, mode: Mode) -> Result<Value> {
        let Callback { is_state, function, arguments, mut keywords, test } = callback;
        // A plug-in that ignores `test` still changes nothing through us in a dry run.
        let mode = if test { Mode::DryRun } else { mode };
        if is_state {
            match &arguments[..] {
                [] => {}
                [name] => keywords.set("name", name.clone()),
                _ => return Err(Failure::new("give all arguments but the first by name")),
            }
            let name = keywords.field("name").cloned().unwrap_or_default();
            return Ok(as_salt_returns(self.nested(&function, keywords, mode).await)
                .with("name", name)
                .into());
        }
        if registry::changes_host(&function) {
            let given = Value::from_iter(arguments.into_iter().chain([keywords.into()]));
            let call = Map::new().with("name", &function).with(&function, given);
            let answer = self.nested("module.run", call, mode).await?.changes.take(&function);
            // In Salt these answer with their changes, even if there are none.
            let is_idle = function.starts_with("pkg.") && answer == Some(true.into());
            return Ok(if is_idle { Map::new().into() } else { answer.unwrap_or_default() });
        }
        let RemoteHost { job, state, .. } = self.host;
        let (facts, timeout) = (facts_at(job, *state).await?, self.host.remaining());
        Arc::clone(&job.fleet)
            .render_late(state.host, facts, move |_, environment| {
                environment
                    .call_back(&function, arguments, keywords, timeout, false)
                    .map_err(Failure::new)
            })
            .await
    }

    async fn nested(&self, name: &str, arguments: Map, mode: Mode) -> Result<Outcome> {
        let Some(function @ Function::Host(_)) = Function::find(name) else {
            return Err(Failure::new("Python can call only the states that run on a host"));
        };
        function
            .validate(&arguments)
            .map_err(|errors| Failure::new(ArgumentError::join(&errors)))?;
        match mode {
            Mode::DryRun => self.host.forecast(name, arguments).await,
            Mode::Apply => self.host.perform(name, arguments).await,
        }
    }
}

fn describe(call: &Call) -> Map {
    (Map::new().with("label", &call.label).with("function", &call.function))
        .with("arguments", Value::List(call.arguments.clone()))
        .with("keywords", call.keywords.clone())
}

fn as_salt_returns(outcome: Result<Outcome>) -> Map {
    let (result, changes, comment) = match outcome {
        Ok(outcome) => (outcome.status.result(), outcome.changes, outcome.comment),
        Err(failure) => (Some(false), failure.changes, failure.message),
    };
    Map::new().with("result", result).with("changes", changes).with("comment", comment)
}
