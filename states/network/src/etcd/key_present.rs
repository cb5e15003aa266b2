use std::sync::Arc;

use saltmarsh_model::arguments::{ArgumentError, ShowChanges};
use saltmarsh_model::kept_keys::{KeptKey, KeptKeys, mark};
use saltmarsh_model::{Map, Report, arguments};
use saltmarsh_network_modules::etcd::{EtcdAction, KeyPut, StoredKey};
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, Server, ServerResult};

use super::Connection;
use crate::contract::{perform, unless_preceded};
use crate::{RemoteDiff, RemoteState, Retry};

arguments! {
    /// Gives a key its value.
    ///
    /// ```yaml
    /// /config/colour:
    ///   etcd.key_present:
    ///     - value: blue
    /// ```
    pub struct KeyPresent {
        /// The key.
        name: String,
        /// Its value.
        value: String,
        /// If false, the old and new values are not shown.
        show_changes: ShowChanges = ShowChanges(true),
        connection: Connection,
    }
}

#[cfg_attr(test, derive(serde::Deserialize), serde(deny_unknown_fields))]
pub struct Observed {
    cluster: u64,
    #[cfg_attr(test, serde(default, deserialize_with = "crate::cases::stored_key"))]
    old: Option<StoredKey>,
    /// In a dry run: a state of another host would change it too.
    #[cfg_attr(test, serde(default))]
    is_contested: bool,
    #[cfg_attr(test, serde(skip))]
    server: Server,
    #[cfg_attr(test, serde(skip))]
    way_back: Option<KeptKeys>,
}

impl RemoteState for KeyPresent {
    const NAME: &'static str = "etcd.key_present";
    type Observed = Observed;

    fn validate(&self) -> Result<(), ArgumentError> {
        self.connection.validate()
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.connection.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let (session, way_back) = self.connection.session_and_way_back(host).await?;
        let (cluster, mut found) =
            session.scan(&self.name, false, host.overlay(), |key| key).await?;
        let wanted = Some(self.value.as_bytes());
        let is_contested = host
            .overlay()
            .is_some_and(|it| it.is_key_contested(cluster, &self.name, false, wanted));
        Ok(Observed {
            cluster,
            old: found.pop(),
            is_contested,
            server: Server::Etcd(session),
            way_back,
        })
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        let Observed { cluster, old, is_contested, .. } = observed;
        let cause = is_contested.then_some("another host's change to it");
        if old.as_ref().is_some_and(|old| old.value == self.value.as_bytes()) {
            return Ok(unless_preceded(
                RemoteDiff::unchanged(format!("{} has its value", self.name)),
                cause,
            ));
        }
        let shown = |value: &[u8]| match *self.show_changes {
            true => String::from_utf8_lossy(value).into_owned(),
            false => "<hidden>".to_owned(),
        };
        let change = Map::new()
            .with("old", old.as_ref().map(|old| shown(&old.value)))
            .with("new", shown(self.value.as_bytes()));
        let (key, value) = (self.name.clone(), self.value.clone());
        let keys = vec![KeyPut { key, value, old: old.as_ref().map(StoredKey::version) }];
        let put = EtcdAction::PutKeys { cluster: *cluster, keys };
        let changes = Map::new().with("value", change);
        let diff = RemoteDiff::change(format!("set {}", self.name), changes, vec![put.into()]);
        Ok(unless_preceded(diff, cause))
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let was = observed.old.map(|old| String::from_utf8(old.value)).transpose();
        if let (Some(way_back), Ok(was), false) = (observed.way_back, was, diff.actions.is_empty())
        {
            let keys = vec![KeptKey { key: self.name.clone(), was, goal: mark(Some(&self.value)) }];
            let kept =
                KeptKeys { cluster: observed.cluster, name: self.name.clone(), keys, ..way_back };
            actor.keep_keys(kept, None).await?;
        }
        perform(diff, observed.server, actor).await
    }
}
