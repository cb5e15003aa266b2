//! The handle through which a state in the controller observes its host and its servers.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use saltmarsh_model::kept_keys::{KeysBack, KeysOf};
use saltmarsh_model::promise::Effect;
use saltmarsh_model::{Map, Outcome, Value};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Result, ServerOverlay};

/// Marks a session that has no way to change its server.
#[derive(Clone, Copy, Debug)]
pub struct ReadOnly;

/// Marks a session that can. Only the [`RemoteActor`](crate::RemoteActor) makes one.
#[derive(Clone, Copy, Debug)]
pub struct ReadWrite;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Looks out from the host. The engine drops a state's future when its deadline passes.
#[async_trait]
pub trait RemoteObserver: Send + Sync {
    /// The host's id in the inventory.
    fn id(&self) -> &str;

    /// The ids of all hosts, in inventory order.
    fn inventory(&self) -> Vec<String>;

    /// Looks out from another host, inside the target or not. It cannot `forecast`, and a dry
    /// run's planned effects there cannot be relied on.
    async fn peer(&self, id: &str) -> Result<Arc<dyn RemoteObserver>>;

    /// The host and arguments of every state of this function in the run, this one included.
    fn counterparts(&self) -> Vec<(String, Map)>;

    /// The same for any function.
    fn states_of(&self, _function: &str) -> Vec<(String, Map)> {
        Vec::new()
    }

    /// A TCP connection from the host, which also resolves the name.
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Stream>>;

    /// Calls a template function, such as `pillar.get`, `mine.get` or `cmd.run_all`.
    async fn call(&self, function: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value>;

    /// Calls a function that the host itself answers, such as `cmd.run_all`. Unlike with `call`,
    /// a failure keeps its kind, and dropping the future ends the work.
    async fn ask(&self, function: &str, keywords: Map) -> Result<Value>;

    /// A file of the host. In a dry run, as the planned effects would leave it.
    async fn read_file(&self, path: &Path) -> Result<Option<Vec<u8>>>;

    /// What `file.managed` would write, given these of its arguments: a source, a template.
    async fn read_source(&self, _arguments: Map) -> Result<Vec<u8>> {
        Err(saltmarsh_model::Failure::new("this host has no sources"))
    }

    /// Says that the state has read a secret, so that a plan's hashes must not allow guesses.
    fn note_secret(&self) {}

    /// The id of the host whose state this is. With `delegate_to`, it is not [`Self::id`].
    fn owner(&self) -> &str {
        self.id()
    }

    /// What a host state such as `file.managed` would do.
    async fn forecast(&self, function: &str, arguments: Map) -> Result<Outcome>;

    /// The same, with its effects. With `carry`, the later states of a dry run see them.
    async fn forecast_effects(
        &self,
        function: &str,
        arguments: Map,
        _carry: bool,
    ) -> Result<(Outcome, Vec<Effect>)> {
        Ok((self.forecast(function, arguments).await?, Vec::new()))
    }

    /// Says that this state will make a file that a dry run cannot show. A later state that
    /// misses it is then "known after" this one.
    async fn note_unforeseen(&self) -> Result<()> {
        Ok(())
    }

    /// The old values of etcd keys, from the host's history.
    #[doc(hidden)]
    async fn kept_keys(&self, _wanted: KeysOf) -> Result<KeysBack> {
        Err(saltmarsh_model::Failure::new("this host has no history"))
    }

    /// In a dry run: what its states so far would do to servers.
    fn overlay(&self) -> Option<&ServerOverlay> {
        None
    }

    /// The state's `timeout`.
    fn limit(&self) -> Duration;

    fn remaining(&self) -> Duration;

    fn controller(&self) -> Result<Arc<dyn crate::Controller>> {
        Err(saltmarsh_model::Failure::new("this run has no project folder"))
    }

    /// Shows a warning at the end of the run, whatever the state's outcome.
    fn warn(&self, _text: String) {}

    /// Says what the state is waiting for. If it then times out, this is the reason given.
    fn report_waiting(&self, text: String);
}
