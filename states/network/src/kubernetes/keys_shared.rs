use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, Map, Report, arguments};
use saltmarsh_network_modules::kubernetes::new_encryption_config;
use saltmarsh_network_modules::{
    HostState, RemoteAction, RemoteActor, RemoteObserver, Result, Server, ServerError,
    ServerResult, host,
};

use crate::etcd::Connection;
use crate::files::{Placement, require_absolute};
use crate::{RemoteDiff, RemoteState, Retry};

const SIGNING_KEY: &str = "sa.key";
const ENCRYPTION_CONFIG: &str = "encryption.yaml";
/// Every API server writes this when it first starts.
const SIGN_OF_USE: &str = "/registry/namespaces/default";

arguments! {
    /// Gives every API server the two keys that they must share: `sa.key`, which signs the tokens
    /// of service accounts, and `encryption.yaml`, whose key encrypts Secrets in etcd.
    ///
    /// A host that lacks one gets a copy from another, through the controller's memory. The first
    /// of `hosts` in the inventory makes new ones, but only if all can be reached, none has them,
    /// and etcd holds no cluster yet. Put the state in a rollout, for hosts to take turns.
    ///
    /// ```yaml
    /// /etc/kubernetes/pki:
    ///   kubernetes.keys_shared:
    ///     - hosts: [cp1, cp2, cp3]
    ///     - rollout: {group: keys}
    /// ```
    pub struct KeysShared {
        /// The folder for the two files, on all hosts.
        name: PathBuf,
        /// Inventory ids.
        hosts: Vec<String>,
        etcd: Connection,
    }
}

pub enum Origin {
    New,
    /// In a dry run, that host may be yet to make it.
    CopyFrom(String),
}

impl KeysShared {
    /// Where a key is to come from, or `None` if the host has it.
    async fn origin(
        &self,
        host: &Arc<dyn RemoteObserver>,
        path: &Path,
    ) -> ServerResult<Option<Origin>> {
        let ids = host::in_inventory_order(&**host, "host", &self.hosts)?;
        let hashes =
            join_all(ids.iter().map(|id| async { hash(&*host.peer(id).await?, path).await })).await;
        let holders =
            ids.iter().zip(&hashes).filter_map(|(id, it)| Some((id, it.as_ref().ok()?.as_ref()?)));
        let (holders, shown) = (holders.collect::<Vec<_>>(), path.display());

        if let Some((first, key)) = holders.first() {
            if let Some((other, _)) = holders.iter().find(|(_, theirs)| theirs != key) {
                return Err(ServerError::fatal(format!(
                    "{shown} differs between {first} and {other}; move away the one that the cluster does not use"
                )));
            }
            let has_it = holders.iter().any(|(id, _)| *id == host.id());
            return Ok((!has_it).then(|| Origin::CopyFrom((*first).clone())));
        }
        if let Some((id, failure)) =
            ids.iter().zip(&hashes).find_map(|(id, it)| Some((id, it.as_ref().err()?)))
        {
            return Err(ServerError::fatal(format!(
                "no new {shown} is made while {id} cannot be inspected: {failure}"
            )));
        }
        if let Some(founder) = ids.first().filter(|id| *id != host.id()) {
            return Ok(Some(Origin::CopyFrom(founder.clone())));
        }
        let (_, found) =
            self.etcd.session(host).await?.scan(SIGN_OF_USE, false, None, drop).await?;
        match found.is_empty() {
            true => Ok(Some(Origin::New)),
            false => Err(ServerError::fatal(format!(
                "no host has {shown}, but etcd holds a cluster that was made with it; put it back from a backup"
            ))),
        }
    }

    fn action(&self, file: &str, origin: &Origin) -> RemoteAction {
        let (path, private) = (self.name.join(file), Placement::with_mode("0400"));
        match origin {
            Origin::CopyFrom(_) => private.write_generated(&path, "another host's copy"),
            Origin::New if file == ENCRYPTION_CONFIG => private.write_generated(&path, "a new key"),
            // The API server cannot read an EC key in the form that we write.
            Origin::New => {
                let key = Map::new().with("name", host::shown(&path)).with("algo", "rsa");
                HostState::new("x509.private_key_managed", key).into()
            }
        }
    }
}

impl RemoteState for KeysShared {
    const NAME: &'static str = "kubernetes.keys_shared";
    /// The keys that the host lacks.
    type Observed = Vec<(&'static str, Origin)>;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        if self.hosts.is_empty() {
            return Err(ArgumentError::new("hosts", "argument `hosts` is required"));
        }
        require_absolute("name", &self.name).and(self.etcd.validate())
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.etcd.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        if !self.hosts.iter().any(|id| id == host.id()) {
            return Err(ServerError::fatal(format!("{} is not among `hosts`", host.id())));
        }
        let mut lacking = Vec::new();
        for file in [SIGNING_KEY, ENCRYPTION_CONFIG] {
            lacking.extend(self.origin(host, &self.name.join(file)).await?.map(|it| (file, it)));
        }
        Ok(lacking)
    }

    fn diff(&self, lacking: &Self::Observed) -> ServerResult<RemoteDiff> {
        let changes = lacking.iter().map(|(file, origin)| match origin {
            Origin::New => (*file, "a new key".to_owned()),
            Origin::CopyFrom(id) => (*file, format!("copied from {id}")),
        });
        let actions = lacking.iter().map(|(file, origin)| self.action(file, origin)).collect();
        Ok(RemoteDiff::change("share the API servers' keys", changes.collect(), actions))
    }

    async fn apply(
        &self,
        lacking: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        for (file, origin) in lacking {
            let contents = match &origin {
                Origin::New if file == SIGNING_KEY => Vec::new(), // the host makes it
                Origin::New => new_encryption_config()?.into_bytes(),
                Origin::CopyFrom(id) => {
                    let copy =
                        host::read(&*actor.observer().peer(id).await?, &self.name.join(file))
                            .await?;
                    copy.ok_or_else(|| {
                        Failure::new(format!("{id} is to make {file}, and has not yet"))
                    })?
                }
            };
            actor
                .perform(&self.action(file, &origin).with_contents(contents), &Server::None)
                .await?;
        }
        Ok(diff.into())
    }
}

/// By hash, so that a key leaves its host only when another needs it.
async fn hash(host: &dyn RemoteObserver, path: &Path) -> Result<Option<String>> {
    if !host::ask_about(host, "file.file_exists", path).await?.is_truthy() {
        return Ok(None);
    }
    Ok(Some(host::ask_about(host, "file.get_hash", path).await?.to_string()))
}
