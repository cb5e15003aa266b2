//! The one place through which a state in the controller changes anything.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use saltmarsh_model::action_log::{ActionLog, Completion};
use saltmarsh_model::kept_keys::{KeptKeys, KeysOf};
use saltmarsh_model::promise::{Checker, Effect, Latitude, Promise};
use saltmarsh_model::{Failure, Map, Outcome, Value};

use crate::etcd::EtcdSession;
use crate::kubernetes::{ApiSession, Progress};
use crate::{RemoteAction, RemoteObserver, Result, ServerError, ServerResult, http};

/// Applies host states, for a [`RemoteActor`]. The runner checks and logs their actions.
#[async_trait]
pub trait HostWriter: RemoteObserver {
    /// Applies a host state such as `service.running`.
    async fn perform(&self, function: &str, arguments: Map) -> Result<Outcome>;

    /// Applies `file.managed` with these contents, which may be large.
    async fn write_file(&self, arguments: Map, contents: Vec<u8>) -> Result<Outcome>;

    /// Has the host remember etcd keys, before they change.
    #[doc(hidden)]
    async fn keep_keys(&self, _keys: KeptKeys, _undoes: Option<KeysOf>) -> Result<()> {
        Ok(())
    }
}

/// The server that an action is for.
#[derive(Clone, Default)]
pub enum Server {
    #[default]
    None,
    Etcd(EtcdSession),
    Kubernetes(ApiSession),
}

/// What came of an action.
pub enum Reply {
    Done,
    /// Another client changed a key after it was observed, so nothing was written.
    /// [`RemoteActor::perform`] turns this into [`ServerError::NotYet`].
    Conflict,
    Host(Outcome),
    Eviction(Progress),
    Http(http::Response),
}

/// Checks each action against the promise, logs it and performs it. A dry run never gets one.
pub struct RemoteActor {
    host: Arc<dyn HostWriter>,
    /// `None` if there is no plan, or it left this state open.
    promise: Option<Checker>,
    log: Mutex<ActionLog>,
    changes: Mutex<Map>,
    has_acted: AtomicBool,
    had_conflict: AtomicBool,
}

impl RemoteActor {
    pub fn new(host: Arc<dyn HostWriter>, promise: Option<Promise>) -> Self {
        // A key is held to its value even after a command, so no lesser latitude is given.
        let promise = promise.filter(|promise| promise.latitude != Latitude::Open);
        let promise = promise.map(|it| Checker::new(&Promise { latitude: Latitude::Exact, ..it }));
        Self {
            host,
            promise,
            log: Mutex::default(),
            changes: Mutex::default(),
            has_acted: AtomicBool::new(false),
            had_conflict: AtomicBool::new(false),
        }
    }

    pub fn observer(&self) -> Arc<dyn RemoteObserver> {
        Arc::clone(&self.host) as _
    }

    pub async fn perform(&self, action: &RemoteAction, server: &Server) -> ServerResult<Reply> {
        self.check(&action.effects())?;
        // The runner logs what is done on the host.
        let logged = match action {
            RemoteAction::Host(_) | RemoteAction::Write(_) | RemoteAction::IfNeeded(_) => {
                Vec::new()
            }
            RemoteAction::Kubernetes(action) => vec![action.log_entry()],
            RemoteAction::Etcd(_) | RemoteAction::Http(_) | RemoteAction::Save(_) => {
                action.effects()
            }
        };
        let places = locked(&self.log).begin(logged);
        let (reply, completion) = self.dispatch(action, server).await;
        locked(&self.log).end(places, completion);
        self.has_acted.fetch_or(completion != Completion::NoChange, Ordering::Relaxed);
        if let Ok(Reply::Conflict) = reply {
            self.had_conflict.store(true, Ordering::Relaxed);
            return Err(ServerError::not_yet("another client changed the same keys meanwhile"));
        }
        reply
    }

    /// Keys that change without this cannot be taken back.
    #[doc(hidden)]
    pub async fn keep_keys(&self, keys: KeptKeys, undoes: Option<KeysOf>) -> Result<()> {
        self.host.keep_keys(keys, undoes).await
    }

    /// Performs them in order, but for those that are only permitted.
    pub async fn perform_all(&self, actions: &[RemoteAction], server: &Server) -> ServerResult<()> {
        for action in actions {
            self.perform(action, server).await?;
        }
        Ok(())
    }

    async fn dispatch(
        &self,
        action: &RemoteAction,
        server: &Server,
    ) -> (ServerResult<Reply>, Completion) {
        let on_host = |result: Result<Outcome>| match result {
            Ok(outcome) if outcome.changes.is_empty() => {
                (Ok(Reply::Host(outcome)), Completion::NoChange)
            }
            Ok(outcome) => (Ok(Reply::Host(outcome)), Completion::Done),
            Err(failure) => (Err(failure.into()), Completion::Uncertain),
        };
        let refuse = |cause: &str| (Err(ServerError::fatal(cause)), Completion::NoChange);
        match (action, server) {
            (RemoteAction::Etcd(action), Server::Etcd(session)) => {
                action.perform(&session.writable()).await
            }
            (RemoteAction::Kubernetes(action), Server::Kubernetes(session)) => {
                action.perform(&session.writable()).await
            }
            (RemoteAction::Etcd(_) | RemoteAction::Kubernetes(_), _) => {
                refuse("there is no session with the server that is to be changed")
            }
            // The `http` states only ask, so a request never counts as a change.
            (RemoteAction::Http(request), _) => {
                let response = http::send(&*self.host, (**request).clone()).await;
                (response.map(Reply::Http).map_err(Into::into), Completion::NoChange)
            }
            (RemoteAction::Host(state), _) => {
                on_host(self.host.perform(state.function, state.arguments.clone()).await)
            }
            (RemoteAction::Write(file), _) => match file.contents.clone() {
                Some(contents) => on_host(self.host.write_file(file.arguments(), contents).await),
                None => refuse("the file's contents were not generated"),
            },
            (RemoteAction::Save(file), _) => match file.perform().await {
                Ok(()) => (Ok(Reply::Done), Completion::Done),
                Err(failure) => (Err(failure.into()), Completion::NoChange),
            },
            (RemoteAction::IfNeeded(_), _) => (Ok(Reply::Done), Completion::NoChange),
        }
    }

    /// Fails before the first of `actions` if a later one is sure to be refused, so that a state
    /// does not stop a service, say, and then find that it may not write its settings.
    pub async fn check_ahead(&self, actions: &[RemoteAction]) -> Result<()> {
        if self.promise.is_none() {
            return Ok(());
        }
        for action in actions.iter().filter(|it| !matches!(it, RemoteAction::IfNeeded(_))) {
            self.check(&action.effects())?;
            if let RemoteAction::Write(file) = action {
                let write =
                    self.host.forecast_effects("file.managed", file.forecast_arguments(), false);
                self.check(&write.await?.1)?;
            }
        }
        Ok(())
    }

    fn check(&self, effects: &[Effect]) -> Result<()> {
        let Some(promise) = &self.promise else { return Ok(()) };
        effects.iter().try_for_each(|effect| promise.check(effect, false))
    }

    /// Puts what was performed in the state's own words, for a failure or a timeout to report.
    pub fn note_change(&self, key: &str, value: impl Into<Value>) {
        locked(&self.changes).set(key, value);
    }

    pub fn noted_changes(&self) -> Map {
        locked(&self.changes).clone()
    }

    /// `failure`, with the changes that were noted.
    pub fn with_noted_changes(&self, mut failure: Failure) -> Failure {
        failure.changes.extend(self.noted_changes());
        failure
    }

    /// Whether an action may have changed something since this was last asked.
    pub fn take_has_acted(&self) -> bool {
        self.has_acted.swap(false, Ordering::Relaxed)
    }

    /// Whether an action has lost a race since this was last asked.
    pub fn take_had_conflict(&self) -> bool {
        self.had_conflict.swap(false, Ordering::Relaxed)
    }

    /// The actions against servers.
    pub fn into_log(self) -> ActionLog {
        self.log.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
