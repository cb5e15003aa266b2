//! What `kubernetes.tainted` and `kubernetes.untainted` have in common.

use std::sync::Arc;

use saltmarsh_model::Map;
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_network_modules::kubernetes::{ApiSession, KubernetesAction, TaintEdit, no_node};
use saltmarsh_network_modules::{RemoteObserver, Result, Server};

use super::{Access, planned_intents};
use crate::RemoteDiff;
use crate::contract::unless_preceded;

/// kubectl's `key=value:Effect` would match no taint, and so always count as removed.
pub fn check_key(key: &str) -> std::result::Result<(), ArgumentError> {
    let fits = |letter: char| letter.is_ascii_alphanumeric() || "-_./".contains(letter);
    let is_key = key.chars().all(fits) && key.ends_with(|last: char| last.is_ascii_alphanumeric());
    let message = format!("`{key}` is not the key of a taint; give `value` and `effect` apart");
    is_key.then_some(()).ok_or(ArgumentError::new("key", message))
}

pub struct Taints {
    session: ApiSession,
    edit: TaintEdit,
    found: Vec<String>,
    /// In a dry run: an earlier state would change a taint with this key.
    is_upset: bool,
}

impl Taints {
    pub async fn observe(
        edit: TaintEdit,
        access: &Access,
        host: &Arc<dyn RemoteObserver>,
    ) -> Result<Self> {
        let session = access.open(Arc::clone(host)).await?;
        let node = session.node(&edit.node).await?.ok_or_else(|| no_node(&edit.node))?;
        let found = edit.found_on(&node);
        if found != edit.goal() {
            session.check_taint(&edit, &node).await?;
        }
        let is_upset =
            planned_intents(&**host, &session).iter().any(|it| it.upsets(&edit.intent()));
        Ok(Self { session, edit, found, is_upset })
    }

    pub fn diff(&self) -> RemoteDiff {
        let Self { session, edit, found, is_upset } = self;
        let (node, old, new) = (&edit.node, found.join(", "), edit.goal().concat());
        let mut diff = RemoteDiff::unchanged(match (edit.wanted, old == new) {
            (true, true) => format!("{node} has the taint {new}"),
            (true, false) => format!("taint {node} with {new}"),
            (false, true) => format!("{node} has no such taint"),
            (false, false) => format!("take the taint {old} off {node}"),
        });
        if old != new {
            let [old, new] = [old, new].map(|side| Some(side).filter(|it| !it.is_empty()));
            diff.changes.set("taint", Map::new().with("old", old).with("new", new));
            diff.destructive = edit.wanted && edit.effect.is_some_and(|effect| effect.evicts());
            let (server, edit, found) = (session.server().to_owned(), edit.clone(), found.clone());
            diff.actions.push(KubernetesAction::EditTaints { server, edit, found }.into());
        }
        unless_preceded(diff, is_upset.then_some("an earlier change to that taint"))
    }

    pub fn server(self) -> Server {
        Server::Kubernetes(self.session)
    }
}
