use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::kept_keys::{KeptKey, KeptKeys, mark};
use saltmarsh_model::{Map, Report, Value, arguments};
use saltmarsh_network_modules::etcd::{EtcdAction, KeyVersion, StoredKey};
use saltmarsh_network_modules::{RemoteAction, RemoteActor, RemoteObserver, Server, ServerResult};

use super::Connection;
use crate::contract::unless_preceded;
use crate::{RemoteDiff, RemoteState, Retry};

const DELETED: &str = "deleted keys";
/// The most bytes that are sent to the history.
const MAX_KEPT: usize = 32 << 20;

arguments! {
    /// Deletes a key.
    ///
    /// ```yaml
    /// /config/old/:
    ///   etcd.key_absent:
    ///     - prefix: true
    /// ```
    pub struct KeyAbsent {
        /// The key.
        name: String,
        /// Deletes every key that starts with `name`.
        prefix | recurse: bool = false,
        connection: Connection,
    }
}

#[cfg_attr(test, derive(serde::Deserialize), serde(deny_unknown_fields))]
pub struct Observed {
    cluster: u64,
    #[cfg_attr(test, serde(deserialize_with = "crate::cases::key_versions"))]
    keys: Vec<KeyVersion>,
    /// In a dry run: a state of another host would change it too.
    #[cfg_attr(test, serde(default))]
    is_contested: bool,
    #[cfg_attr(test, serde(skip))]
    server: Server,
    #[cfg_attr(test, serde(skip))]
    way_back: Option<KeptKeys>,
}

impl KeyAbsent {
    /// Has the host remember the keys, unless they are too large or not text. One that has changed
    /// since it was observed is not deleted, but observed again.
    async fn keep(&self, observed: &Observed, actor: &RemoteActor) -> ServerResult<()> {
        let (Server::Etcd(session), Some(way_back)) = (&observed.server, &observed.way_back) else {
            return Ok(());
        };
        let size = AtomicUsize::new(0);
        let keep = |StoredKey { key, value, .. }| {
            let own = key.len() + value.len();
            (size.fetch_add(own, Ordering::Relaxed) + own <= MAX_KEPT).then_some(())?;
            let (key, was) = (String::from_utf8(key).ok()?, String::from_utf8(value).ok()?);
            Some(KeptKey { key, was: Some(was), goal: mark(None::<&str>) })
        };
        let (cluster, keys) = session.scan(&self.name, self.prefix, None, keep).await?;
        let Some(keys) = keys.into_iter().collect() else { return Ok(()) };
        let (name, is_prefix) = (self.name.clone(), self.prefix);
        Ok(actor
            .keep_keys(KeptKeys { cluster, name, is_prefix, keys, ..way_back.clone() }, None)
            .await?)
    }
}

impl RemoteState for KeyAbsent {
    const NAME: &'static str = "etcd.key_absent";
    type Observed = Observed;

    fn validate(&self) -> Result<(), ArgumentError> {
        // As a prefix, it would be every key.
        if self.name.is_empty() {
            return Err(ArgumentError::new("name", "`name` cannot be empty"));
        }
        self.connection.validate()
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.connection.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let (session, way_back) = self.connection.session_and_way_back(host).await?;
        let (cluster, keys) =
            session.scan(&self.name, self.prefix, host.overlay(), |key| key.version()).await?;
        let is_contested = host
            .overlay()
            .is_some_and(|it| it.is_key_contested(cluster, &self.name, self.prefix, None));
        Ok(Observed { cluster, keys, is_contested, server: Server::Etcd(session), way_back })
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        let Observed { cluster, keys, is_contested, .. } = observed;
        let cause = is_contested.then_some("another host's change to it");
        if keys.is_empty() {
            return Ok(unless_preceded(
                RemoteDiff::unchanged(format!("{} is absent", self.name)),
                cause,
            ));
        }
        let changes = Map::new().with(DELETED, keys.len() as u64);
        let actions = EtcdAction::delete_keys(*cluster, keys).into_iter().map(Into::into).collect();
        let diff = RemoteDiff::change(format!("delete {}", self.name), changes, actions);
        Ok(unless_preceded(diff.destructive(), cause))
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        if !diff.actions.is_empty() {
            self.keep(&observed, actor).await?;
        }
        for action in &diff.actions {
            actor.perform(action, &observed.server).await?;
            if let RemoteAction::Etcd(EtcdAction::DeleteKeys { keys, .. }) = action {
                let earlier = actor.noted_changes().field(DELETED).and_then(Value::as_int);
                actor.note_change(DELETED, earlier.unwrap_or(0) + keys.len() as i128);
            }
        }
        Ok(diff.into())
    }
}
