//! The steps of `saltmarsh undo` for etcd keys. No SLS can name this function.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::kept_keys::{KeptKey, KeptKeys, KeysBack, KeysOf, mark};
use saltmarsh_model::{Failure, FailureKind, Map, Report, arguments};
use saltmarsh_network_modules::etcd::{EtcdAction, KeyPut, StoredKey};
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, Server, ServerError, ServerResult};

use super::Connection;
use crate::contract::perform;
use crate::{Function, RemoteDiff, RemoteState, Retry};

const MAX_NAMED: usize = 20;

#[doc(hidden)]
pub static UNDO_KEYS: Function = Function::new::<UndoKeys>();

arguments! {
    /// Gives the keys of one remembered step their old values, which it never shows.
    pub struct UndoKeys {
        /// The run.
        run: String,
        /// The step's place in the host's history of it.
        step: u32,
        /// The earliest step that goes back.
        first: u32,
        /// It only fails if a key has changed since.
        check: bool = false,
    }
}

pub struct Observed {
    /// With only the keys that are to change.
    kept: KeptKeys,
    now: HashMap<Vec<u8>, StoredKey>,
    server: Server,
}

impl UndoKeys {
    fn wanted(&self) -> KeysOf {
        KeysOf { run: self.run.clone(), step: self.step as usize, first: self.first as usize }
    }
}

fn connection(kept: &KeptKeys) -> ServerResult<Connection> {
    let mut arguments = Map::new().with("endpoints", kept.endpoints.clone());
    for (name, path) in [("ca", &kept.ca), ("cert", &kept.cert), ("key", &kept.key)] {
        path.iter().for_each(|path| arguments.set(name, path));
    }
    // Without endpoints, it could be given another host's certificate.
    if kept.endpoints.is_empty() {
        return Err(ServerError::fatal("the history of this state is damaged"));
    }
    Connection::parse(&arguments).map_err(|errors| ServerError::fatal(ArgumentError::join(&errors)))
}

fn changed_since(keys: &[String]) -> ServerError {
    let mut message = "changed since that run:".to_owned();
    message.extend(keys.iter().take(MAX_NAMED).map(|key| format!("\netcd key {key}")));
    if keys.len() > MAX_NAMED {
        message += &format!("\nand {} more", keys.len() - MAX_NAMED);
    }
    Failure { kind: FailureKind::Drifted, ..Failure::new(message) }.into()
}

impl RemoteState for UndoKeys {
    const NAME: &'static str = "undo";
    type Observed = Observed;

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(Duration::from_secs(30)))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Observed> {
        let KeysBack { mut kept, settled, ours } = host.kept_keys(self.wanted()).await?;
        let session = connection(&kept)?.session(host).await?;
        let (cluster, now) =
            session.scan(&kept.name, kept.is_prefix, host.overlay(), |it| it).await?;
        if cluster != kept.cluster {
            let message =
                format!("{} now belongs to another etcd cluster", kept.endpoints.join(", "));
            return Err(Failure { kind: FailureKind::Drifted, ..Failure::new(message) }.into());
        }
        let now = HashMap::from_iter(now.into_iter().map(|it| (it.key.clone(), it)));
        let (mut due, mut changed) = (Vec::new(), Vec::new());
        for ((key, settled), ours) in kept.keys.drain(..).zip(settled).zip(ours) {
            let own = mark(now.get(key.key.as_bytes()).map(|it: &StoredKey| &it.value));
            if !ours.contains(&own) {
                changed.push(key.key);
            } else if !settled.contains(&own) && !self.check {
                due.push(key);
            }
        }
        if !changed.is_empty() {
            return Err(changed_since(&changed));
        }
        Ok(Observed { kept: KeptKeys { keys: due, ..kept }, now, server: Server::Etcd(session) })
    }

    fn diff(&self, Observed { kept, now, .. }: &Observed) -> ServerResult<RemoteDiff> {
        if kept.keys.is_empty() {
            let words =
                if self.check { "its keys have not changed since" } else { "it is as it was" };
            return Ok(RemoteDiff::unchanged(words));
        }
        let (cluster, mut changes) = (kept.cluster, Map::new());
        let (mut actions, mut doomed) = (Vec::new(), Vec::new());
        for KeptKey { key, was, .. } in &kept.keys {
            let old = now.get(key.as_bytes()).map(StoredKey::version);
            changes
                .set(format!("etcd key {key}"), if was.is_some() { "restore" } else { "delete" });
            match was.clone() {
                // One at a time, as each value may be as large as a request can be.
                Some(value) => {
                    let keys = vec![KeyPut { key: key.clone(), value, old }];
                    actions.push(EtcdAction::PutKeys { cluster, keys });
                }
                None => doomed.extend(old),
            }
        }
        actions.extend(EtcdAction::delete_keys(cluster, &doomed));
        let diff = RemoteDiff::change(
            "take it back",
            changes,
            actions.into_iter().map(Into::into).collect(),
        );
        Ok(RemoteDiff { destructive: !doomed.is_empty(), ..diff })
    }

    async fn apply(
        &self,
        Observed { mut kept, now, server }: Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        for key in &mut kept.keys {
            key.goal = mark(key.was.as_ref());
            // It is a value that the run wrote or kept, and so is text.
            key.was =
                now.get(key.key.as_bytes()).map(|it| String::from_utf8_lossy(&it.value).into());
        }
        if !kept.keys.is_empty() {
            actor.keep_keys(kept, Some(self.wanted())).await?;
        }
        perform(diff, server, actor).await
    }
}
