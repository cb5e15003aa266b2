use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Map, Report, Value, arguments};
use saltmarsh_network_modules::etcd::{EtcdAction, KeyVersion};
use saltmarsh_network_modules::{RemoteAction, RemoteActor, RemoteObserver, Server, ServerResult};

use super::Connection;
use crate::contract::unless_preceded;
use crate::{RemoteDiff, RemoteState, Retry};

const DELETED: &str = "deleted keys";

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
        let session = self.connection.session(host).await?;
        let (cluster, keys) =
            session.scan(&self.name, self.prefix, host.overlay(), |key| key.version()).await?;
        let is_contested = host
            .overlay()
            .is_some_and(|it| it.is_key_contested(cluster, &self.name, self.prefix, None));
        Ok(Observed { cluster, keys, is_contested, server: Server::Etcd(session) })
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
